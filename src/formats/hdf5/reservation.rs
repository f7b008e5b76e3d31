//! Room on the disk, made sure of before a write. A commit rewrites headers in place, so it must not stop half way.

use std::fs::File;
use std::io;

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

use crate::error::{Result, bail};

/// More than the headers of a small file, and than those of one more member.
const BASE_BYTES: u64 = 64 << 10;
const MEMBER_BYTES: u64 = 4 << 10;

/// The headers that a commit moves are at most all of the file, and are taken to be no more than this.
const MAX_MOVED: u64 = 16 << 20;

/// Blocks beyond the end of a file, for the writes since its last commit.
#[derive(Default)]
pub struct Reservation {
    file: Option<File>,
    /// What the file's length may have become.
    end: u64,
}

impl Reservation {
    /// For one more write, of so many bytes of elements.
    pub fn extend(&mut self, file: &File, bytes: u64) -> Result<()> {
        let mut more = bytes.saturating_add(MEMBER_BYTES);
        if self.file.is_none() {
            (self.end, self.file) = (file.metadata()?.len(), Some(file.try_clone()?));
            more = more.saturating_add(BASE_BYTES + self.end.min(MAX_MOVED));
        }
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: it fills that struct.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        let (start, end) = (self.end, self.end.saturating_add(more));
        self.end = end;
        let outcome = if end > limit.rlim_cur {
            Err(Errno::FBIG)
        } else {
            fallocate(file, FallocateFlags::KEEP_SIZE, start, more)
        };
        match outcome {
            Err(cause @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) => {
                bail!("no room for {more} more bytes: {}", io::Error::from(cause))
            }
            // Not every file system can promise room.
            _ => Ok(()),
        }
    }

    /// Whether it is so far beyond what the writes have used that it should be given back.
    pub fn is_excessive(&self) -> bool {
        const MAX_UNUSED: u64 = 256 << 20;
        let len = self.file.as_ref().and_then(|file| file.metadata().ok()).map(|metadata| metadata.len());
        len.is_some_and(|len| self.end.saturating_sub(len) > MAX_UNUSED.max(len))
    }

    /// Cutting a file to its length frees the blocks beyond.
    pub fn release(&mut self) {
        if let Some(file) = self.file.take() {
            let _ = file.metadata().and_then(|metadata| file.set_len(metadata.len()));
        }
    }
}
