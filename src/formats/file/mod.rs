//! Torch7's files: typed values in binary or ASCII, on disk, in memory or through a pipe.

mod channel;
mod memory;
mod stdio;
mod text;
mod values;

use std::fs::OpenOptions;
use std::io::SeekFrom;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use self::channel::Channel;
use self::memory::Memory;
use self::stdio::Stdio;
use super::replacement::Replacement;
use crate::context::Context;
use crate::error::{Error, Result, bail, ensure};
use crate::memory::Storage;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Both,
}

impl Access {
    pub fn from_mode(mode: &str) -> Result<Access> {
        match mode {
            "r" => Ok(Access::Read),
            "w" => Ok(Access::Write),
            "rw" => Ok(Access::Both),
            _ => bail!("file mode should be 'r','w' or 'rw', not '{mode}'"),
        }
    }
}

/// The switches that scripts set and ask about.
#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub binary: bool,
    pub no_spacing: bool,
    pub big_endian: bool,
    /// Longs take four bytes.
    pub short_longs: bool,
    /// Failures only set `has_error`.
    pub quiet: bool,
    pub has_error: bool,
    /// In text, the last values that were read had no line break after them.
    is_line_open: bool,
}

pub struct File {
    /// The path or the command.
    pub name: Option<PathBuf>,
    pub access: Access,
    pub flags: Flags,
    channel: Option<Box<dyn Channel>>,
    replacement: Option<Replacement>,
}

impl File {
    fn new(name: Option<&Path>, access: Access, channel: impl Channel + 'static) -> File {
        let (name, flags) = (name.map(Path::to_owned), Flags::default());
        File { name, access, flags, channel: Some(Box::new(channel)), replacement: None }
    }

    pub fn disk(path: &Path, access: Access) -> Result<File> {
        let (reads, writes) = (access != Access::Write, access != Access::Read);
        let file = OpenOptions::new().read(reads).write(writes).create(writes).truncate(!reads).open(path)?;
        Ok(File::new(Some(path), access, Stdio::over(file, access)?))
    }

    /// A file to write that takes the place of the one at `path` only on `commit`.
    pub fn replacing(path: &Path) -> Result<File> {
        let replacement = Replacement::begin(path)?;
        let channel = Stdio::over(replacement.file().try_clone()?, Access::Write)?;
        Ok(File { replacement: Some(replacement), ..File::new(Some(path), Access::Write, channel) })
    }

    pub fn pipe(command: &Path, access: Access) -> Result<File> {
        Ok(File::new(Some(command), access, Stdio::pipe(command.as_os_str().as_bytes(), access)?))
    }

    pub fn memory(ctx: &Context, storage: Option<&Storage>, access: Access) -> Result<File> {
        let channel = storage.map_or_else(|| Memory::new(ctx), |storage| Memory::over(ctx, storage))?;
        Ok(File::new(None, access, channel))
    }

    pub fn is_open(&self) -> bool {
        self.channel.is_some()
    }

    /// Misuse is an error even when the file is quiet.
    fn channel(&mut self, needed: Option<Access>) -> Result<&mut dyn Channel> {
        let Some(channel) = self.channel.as_deref_mut() else { bail!("attempt to use a closed file") };
        match (needed, self.access) {
            (Some(Access::Read), Access::Write) => bail!("attempt to read in a write-only file"),
            (Some(Access::Write), Access::Read) => bail!("attempt to write in a read-only file"),
            _ => Ok(channel),
        }
    }

    /// Records a failure, and lets it through unless the file is quiet.
    fn report<T: Default>(&mut self, outcome: Result<T>) -> Result<T> {
        self.flags.has_error |= outcome.is_err();
        outcome.or_else(|error| if self.flags.quiet { Ok(T::default()) } else { Err(error) })
    }

    pub fn seek(&mut self, to: SeekFrom) -> Result<u64> {
        let outcome = self.channel(None)?.seek(to);
        self.report(outcome)
    }

    pub fn synchronize(&mut self) -> Result<()> {
        let outcome = self.channel(None)?.flush();
        self.report(outcome)
    }

    pub fn stop_buffering(&mut self) -> Result<()> {
        self.synchronize()?;
        self.channel(None).map(Channel::stop_buffering)
    }

    pub fn close(&mut self) -> Result<()> {
        let outcome = self.synchronize();
        (self.channel, self.replacement) = (None, None);
        outcome
    }

    /// Closes the file, and puts it in its place if it was made by `replacing`.
    pub fn commit(&mut self) -> Result<()> {
        let replacement = self.replacement.take();
        self.close()?;
        ensure!(!self.flags.has_error, "a write has failed");
        replacement.map_or(Ok(()), Replacement::commit)
    }

    /// A memory file's storage, cut to its bytes and the zero after them.
    pub fn storage(&mut self, ctx: &Context) -> Result<Storage> {
        let channel = self.channel(None)?;
        let storage = channel.storage().cloned().ok_or_else(|| Error::invalid("only a MemoryFile has a storage"))?;
        let len = channel.seek(SeekFrom::Current(0))? + channel.left()?.unwrap_or(0);
        storage.resize(ctx, len as usize + 1).map(|()| storage)
    }
}
