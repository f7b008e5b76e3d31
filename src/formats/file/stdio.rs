//! The bytes of a `DiskFile` or `PipeFile`: a C stream, since C flushes those when a script calls `os.exit`.

use std::ffi::{CString, c_int};
use std::fs;
use std::io::{self, SeekFrom};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::ptr::NonNull;

use super::Access;
use super::channel::Channel;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::Storage;

/// From this many bytes, a storage is worth reading around the stream's buffer.
const DIRECT_BYTES: usize = 1 << 20;

unsafe extern "C" {
    fn getc_unlocked(stream: *mut libc::FILE) -> c_int;
}

pub struct Stdio {
    /// Open until this is dropped, which is all that the C calls below need.
    stream: NonNull<libc::FILE>,
    /// The stream's descriptor, which the stream closes.
    file: ManuallyDrop<fs::File>,
    close: unsafe extern "C" fn(*mut libc::FILE) -> c_int,
    is_writing: bool,
}

fn last_error() -> Error {
    io::Error::last_os_error().into()
}

impl Stdio {
    pub fn over(file: fs::File, access: Access) -> Result<Stdio> {
        let mode = match access {
            Access::Read => c"r",
            Access::Write => c"w",
            Access::Both => c"r+",
        };
        // SAFETY: the descriptor is open, and is given up below once the stream has it.
        let stdio = unsafe { Stdio::adopt(libc::fdopen(file.as_raw_fd(), mode.as_ptr()), libc::fclose) }?;
        let _ = file.into_raw_fd();
        Ok(stdio)
    }

    /// Runs a command line in the shell.
    pub fn pipe(command: &[u8], access: Access) -> Result<Stdio> {
        let command = CString::new(command).map_err(Error::invalid)?;
        let mode = if access == Access::Read { c"r" } else { c"w" };
        // SAFETY: both strings end in a zero, and `pclose` goes with `popen`.
        unsafe { Stdio::adopt(libc::popen(command.as_ptr(), mode.as_ptr()), libc::pclose) }
    }

    /// # Safety
    /// `stream` must be null or newly opened, and `close` the function that closes it.
    unsafe fn adopt(stream: *mut libc::FILE, close: unsafe extern "C" fn(*mut libc::FILE) -> c_int) -> Result<Stdio> {
        let stream = NonNull::new(stream).ok_or_else(last_error)?;
        // SAFETY: the descriptor is open as long as the stream, and this file never closes it.
        let file = ManuallyDrop::new(unsafe { fs::File::from_raw_fd(libc::fileno(stream.as_ptr())) });
        Ok(Stdio { stream, file, close, is_writing: false })
    }

    /// The stream, after the seek that C asks for between reading and writing.
    fn turned(&mut self, is_writing: bool) -> *mut libc::FILE {
        if std::mem::replace(&mut self.is_writing, is_writing) != is_writing {
            // SAFETY: the stream is open. A pipe refuses, and has only one direction.
            unsafe { libc::fseeko(self.stream.as_ptr(), 0, libc::SEEK_CUR) };
        }
        self.stream.as_ptr()
    }

    /// Tells a failure from the end of the data, and forgets either, since the file may still grow.
    fn check_short_read(&mut self) -> Result<()> {
        // SAFETY: the stream is open.
        unsafe {
            let failure = (libc::ferror(self.stream.as_ptr()) != 0).then(last_error);
            libc::clearerr(self.stream.as_ptr());
            failure.map_or(Ok(()), Err)
        }
    }

    fn position(&self) -> Result<u64> {
        // SAFETY: the stream is open.
        u64::try_from(unsafe { libc::ftello(self.stream.as_ptr()) }).map_err(|_| last_error())
    }
}

impl Channel for Stdio {
    fn read(&mut self, _: &Context, bytes: &mut [u8]) -> Result<usize> {
        // SAFETY: the stream is open, and the length is the slice's.
        let count = unsafe { libc::fread(bytes.as_mut_ptr().cast(), 1, bytes.len(), self.turned(false)) };
        if count < bytes.len() {
            self.check_short_read()?;
        }
        Ok(count)
    }

    fn read_while(&mut self, _: &Context, take: &mut dyn FnMut(u8) -> bool) -> Result<()> {
        let stream = self.turned(false);
        // SAFETY: the stream is open, is this thread's alone, and always takes one byte back.
        while let Ok(byte) = u8::try_from(unsafe { getc_unlocked(stream) }) {
            if !take(byte) {
                // SAFETY: as above.
                unsafe { libc::ungetc(byte.into(), stream) };
                return Ok(());
            }
        }
        self.check_short_read()
    }

    fn read_directly(&mut self, ctx: &Context, storage: &Storage) -> Result<bool> {
        let bytes = storage.len() * storage.dtype().size();
        if bytes < DIRECT_BYTES || self.left()?.is_none_or(|left| left < bytes as u64) {
            return Ok(false);
        }
        storage.fill_from_file(ctx, 0, storage.len(), &self.file, self.position()?)?;
        self.seek(SeekFrom::Current(bytes as i64)).map(|_| true)
    }

    fn write(&mut self, _: &Context, bytes: &[u8]) -> Result<()> {
        // SAFETY: the stream is open, and the length is the slice's.
        let count = unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.turned(true)) };
        if count == bytes.len() { Ok(()) } else { Err(last_error()) }
    }

    fn seek(&mut self, to: SeekFrom) -> Result<u64> {
        let (offset, origin) = match to {
            SeekFrom::Current(0) => return self.position(),
            SeekFrom::Current(step) => (step, libc::SEEK_CUR),
            SeekFrom::Start(position) => (position as i64, libc::SEEK_SET),
            SeekFrom::End(step) => (step, libc::SEEK_END),
        };
        // SAFETY: the stream is open.
        if unsafe { libc::fseeko(self.stream.as_ptr(), offset, origin) } != 0 {
            return Err(Error::invalid(format_args!("unable to seek: {}", last_error())));
        }
        self.position()
    }

    fn left(&mut self) -> Result<Option<u64>> {
        self.flush()?;
        let metadata = self.file.metadata()?;
        metadata.is_file().then(|| Ok(metadata.len().saturating_sub(self.position()?))).transpose()
    }

    fn flush(&mut self) -> Result<()> {
        // SAFETY: the stream is open.
        if self.is_writing && unsafe { libc::fflush(self.stream.as_ptr()) } != 0 { Err(last_error()) } else { Ok(()) }
    }

    fn stop_buffering(&mut self) {
        // SAFETY: the stream is open, and gets no buffer of ours.
        unsafe { libc::setvbuf(self.stream.as_ptr(), std::ptr::null_mut(), libc::_IONBF, 0) };
    }
}

impl Drop for Stdio {
    fn drop(&mut self) {
        // SAFETY: the stream is open, and nothing uses it after this.
        unsafe { (self.close)(self.stream.as_ptr()) };
    }
}
