//! Locks on whole files, among processes and threads. They are not `flock`'s, which the user may be holding for us.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

pub struct Lock<'a>(&'a File);

impl Lock<'_> {
    pub fn to_read(file: &File) -> io::Result<Lock<'_>> {
        set(file, libc::F_RDLCK).map(|()| Lock(file))
    }

    pub fn to_write(file: &File) -> io::Result<Lock<'_>> {
        set(file, libc::F_WRLCK).map(|()| Lock(file))
    }
}

impl Drop for Lock<'_> {
    /// Closing the file would not do, if another thread has forked meanwhile.
    fn drop(&mut self) {
        let _ = set(self.0, libc::F_UNLCK);
    }
}

fn set(file: &File, kind: libc::c_int) -> io::Result<()> {
    // SAFETY: the struct is plain numbers, and zeros mean the whole file.
    let range = libc::flock { l_type: kind as libc::c_short, ..unsafe { std::mem::zeroed() } };
    // SAFETY: the descriptor is open, and the command takes such a struct.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLKW, &range) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
