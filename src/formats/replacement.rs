//! Saving so that a failure leaves the old file whole: the new one is written beside it and renamed over it.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, OFlags, XattrFlags};
use tempfile::TempPath;

use super::as_final;
use crate::error::Result;

const ACCESS_LIST: &str = "system.posix_acl_access";

/// Dropping this without `commit` removes the new file.
pub struct Replacement {
    file: File,
    finish: Finish,
}

enum Finish {
    /// The new file has no name until then, where the file system allows, so a killed process leaves nothing.
    Rename { draft: Option<TempPath>, target: PathBuf, replaces_data: bool },
    /// Whoever has this file open must find the new contents in it.
    CopyInto(File),
    /// A device, a pipe or the process's output, which is written as it is.
    Stream,
}

impl Replacement {
    pub fn begin(path: &Path) -> Result<Replacement> {
        match own_stream(&destination(path)?)? {
            Some(file) => Ok(Replacement { file, finish: Finish::Stream }),
            None => Replacement::of_contents(path),
        }
    }

    /// As `begin`, but replaces even a file that the process's output goes to.
    pub fn of_contents(path: &Path) -> Result<Replacement> {
        // Opening it also refuses a file that may not be written, which a rename would not.
        let old = match OpenOptions::new().write(true).open(path) {
            Ok(file) if !file.metadata()?.is_file() => return Ok(Replacement { file, finish: Finish::Stream }),
            Ok(file) => Some(file),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error.into()),
        };
        let target = destination(path)?;
        let old = match old {
            Some(old) if is_descriptor(&target) => {
                return Ok(Replacement { file: tempfile::tempfile()?, finish: Finish::CopyInto(old) });
            }
            old => old,
        };
        let (file, draft) = new_draft(folder_of(&target), if old.is_some() { 0o600 } else { 0o666 })?;
        let mut replaces_data = false;
        if let Some(old) = old {
            replaces_data = old.metadata()?.len() > 0;
            copy_access(&old, &file)?;
        }
        Ok(Replacement { file, finish: Finish::Rename { draft, target, replaces_data } })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Whether what has been written is out of reach.
    pub fn is_stream(&self) -> bool {
        matches!(self.finish, Finish::Stream)
    }

    /// Commits what `write` writes, if that succeeds.
    pub fn with(self, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
        let mut writer = BufWriter::new(&self.file);
        write(&mut writer).map_err(|error| if self.is_stream() { as_final(error) } else { error })?;
        writer.flush()?;
        drop(writer);
        self.commit()
    }

    pub fn commit(mut self) -> Result<()> {
        match self.finish {
            Finish::Stream => {}
            Finish::CopyInto(mut old) => {
                self.file.rewind()?;
                let len = io::copy(&mut self.file, &mut old)?;
                old.set_len(len)?;
            }
            Finish::Rename { draft, target, replaces_data } => {
                // Otherwise a power cut could lose both files.
                if replaces_data {
                    self.file.sync_data()?;
                }
                let draft = draft.map_or_else(|| name_draft(&self.file, folder_of(&target)), Ok)?;
                draft.persist(target).map_err(io::Error::from)?;
            }
        }
        Ok(())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Whether it is an entry of `/proc/PID/fd`, which leads to an open file and not to a name.
fn is_descriptor(path: &Path) -> bool {
    path.starts_with("/proc") && folder_of(path).ends_with("fd")
}

/// Where the links that the path ends in lead, so that they stay links.
fn destination(path: &Path) -> Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut target = std::path::absolute(path)?;
    // A loop of them fails to open.
    for _ in 0..MAX_LINKS {
        let Ok(link) = fs::read_link(&target) else { break };
        target = folder_of(&target).canonicalize()?.join(target.file_name().unwrap_or_default());
        if is_descriptor(&target) {
            break;
        }
        target = target.with_file_name(link);
    }
    Ok(target)
}

/// A copy of our descriptor at that path, unless it is a file that may be opened again and started afresh.
fn own_stream(path: &Path) -> Result<Option<File>> {
    let is_own = is_descriptor(path) && fs::canonicalize("/proc/self").is_ok_and(|own| path.starts_with(own));
    let number = path.file_name().and_then(|name| name.to_str()?.parse::<RawFd>().ok());
    let Some(number) = number.filter(|_| is_own) else { return Ok(None) };
    // SAFETY: `destination` has just found it open, and it is only copied.
    let file = File::from(unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned()?);
    let appends = rustix::fs::fcntl_getfl(&file).map_err(io::Error::from)?.contains(OFlags::APPEND);
    if file.metadata()?.is_file() && !appends && !matches!(number, libc::STDOUT_FILENO | libc::STDERR_FILENO) {
        return Ok(None);
    }
    // SAFETY: null means every stream. What the script has printed comes first.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    Ok(Some(file))
}

fn draft_names() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("rcutorch-").suffix(".partial");
    builder
}

fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn new_draft(folder: &Path, mode: u32) -> io::Result<(File, Option<TempPath>)> {
    let mut options = OpenOptions::new();
    options.write(true).mode(mode);
    match options.clone().custom_flags(libc::O_TMPFILE).open(folder) {
        Ok(file) if descriptor_path(&file).exists() => Ok((file, None)),
        _ => {
            let (file, name) = draft_names().make_in(folder, |name| options.create_new(true).open(name))?.into_parts();
            Ok((file, Some(name)))
        }
    }
}

fn name_draft(file: &File, folder: &Path) -> io::Result<TempPath> {
    let link = |name: &Path| Ok(rustix::fs::linkat(CWD, descriptor_path(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?);
    Ok(draft_names().make_in(folder, link)?.into_temp_path())
}

/// Keeps the owner, the group and the permissions, as far as this user and this file system can.
fn copy_access(old: &File, new: &File) -> io::Result<()> {
    let about = old.metadata()?;
    let keeps_group = fchown(new, None, Some(about.gid())).is_ok();
    let _ = fchown(new, Some(about.uid()), None);
    let mut list = vec![0; 1 << 16];
    let _ = match rustix::fs::fgetxattr(old, ACCESS_LIST, &mut list[..]) {
        Ok(len) => rustix::fs::fsetxattr(new, ACCESS_LIST, &list[..len], XattrFlags::empty()),
        Err(_) => rustix::fs::fremovexattr(new, ACCESS_LIST),
    };
    // Another group gets no more than everybody had.
    let mode = if keeps_group { about.mode() } else { about.mode() & (!0o070 | about.mode() << 3) };
    let _ = new.set_permissions(Permissions::from_mode(mode));
    Ok(())
}
