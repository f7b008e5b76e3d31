//! Open files. All handles of one file in the process share its state, so each sees what the others write.
//!
//! The crate's writer leaves a valid file only when it is closed. So it is closed after each write, which is a
//! *commit*, and opened again for the next. That takes longer as the file grows, so commits are then spaced out.

use std::cell::RefCell;
use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock, RwLockWriteGuard};
use rust_hdf5::{FileLocking, H5File, LibverBound};

use super::reservation::Reservation;
use crate::error::{Error, Result, bail, ensure};
use crate::formats::as_final;

/// Commits may take this long in all, and beyond that one part in `COMMIT_SHARE` of the time that passes.
const COMMIT_ALLOWANCE: Duration = Duration::from_secs(1);
const COMMIT_SHARE: u32 = 10;

static OPEN: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Read,
    Update,
    UpdateOrCreate,
    Replace,
    Create,
}

struct Shared {
    path: PathBuf,
    /// Holds the lock that other HDF5 programs honour.
    file: File,
    identity: (u64, u64),
    state: RwLock<State>,
}

struct State {
    /// Opened when it is needed. A writer that is dropped commits.
    library: Option<H5File>,
    reservation: Reservation,
    /// When the commits so far will have been paid for.
    paid_at: Instant,
}

impl State {
    fn is_writing(&self) -> bool {
        self.library.as_ref().is_some_and(H5File::is_writable)
    }

    fn commit(&mut self) -> Result<()> {
        self.charged(|state| {
            let outcome = state.library.take().map_or(Ok(()), H5File::close_no_sync);
            state.reservation.release();
            Ok(outcome?)
        })
    }

    fn charged<T>(&mut self, work: impl FnOnce(&mut State) -> T) -> T {
        let start = Instant::now();
        let outcome = work(self);
        self.paid_at = self.paid_at.max(start) + start.elapsed() * COMMIT_SHARE;
        outcome
    }
}

impl Shared {
    fn of(path: PathBuf, file: File) -> Result<Arc<Shared>> {
        let (identity, mut open) = (identity(&file.metadata()?), OPEN.lock());
        open.retain(|shared| shared.strong_count() > 0);
        if let Some(shared) = open.iter().filter_map(Weak::upgrade).find(|shared| shared.is(&path, identity)) {
            return Ok(shared);
        }
        locked(|| file.try_lock_shared(), "writing")?;
        let state = RwLock::new(State { library: None, reservation: Reservation::default(), paid_at: Instant::now() });
        let shared = Arc::new(Shared { path, file, identity, state });
        open.push(Arc::downgrade(&shared));
        Ok(shared)
    }

    /// The crate opens files by name, so one that has been renamed is another file.
    fn is(&self, path: &Path, identity: (u64, u64)) -> bool {
        self.identity == identity && self.path == path
    }

    fn open_library(
        &self,
        open: impl FnOnce(rust_hdf5::H5FileOptions, &Path) -> rust_hdf5::Result<H5File>,
    ) -> Result<H5File> {
        let is_there = self.path.metadata().is_ok_and(|found| identity(&found) == self.identity);
        ensure!(is_there, "the file has been moved or removed since it was opened");
        Ok(open(H5File::options().no_locking(), &self.path)?)
    }

    fn lock_to_write(&self) -> Result<()> {
        locked(|| self.file.try_lock(), "reading or writing").inspect_err(|_| self.lock_to_read())
    }

    fn lock_to_read(&self) {
        let _ = locked(|| self.file.try_lock_shared(), "writing");
    }

    /// Makes it an empty file, in the format that every version of the C library reads.
    fn start_afresh(&self) -> Result<()> {
        let mut state = self.state.write();
        self.lock_to_write()?;
        state.commit()?;
        state.library = Some(self.open_library(|options, path| options.libver(LibverBound::Earliest).create(path))?);
        state.commit()
    }
}

fn identity(metadata: &std::fs::Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// A file system that has no locks is no obstacle.
fn locked(lock: impl FnOnce() -> Result<(), TryLockError>, purpose: &str) -> Result<()> {
    if FileLocking::from_env() != FileLocking::Disabled && matches!(lock(), Err(TryLockError::WouldBlock)) {
        bail!("another program has it open for {purpose}");
    }
    Ok(())
}

/// `os.exit` drops nothing.
extern "C" fn commit_all() {
    for shared in OPEN.lock().iter().filter_map(Weak::upgrade) {
        if let Err(error) = shared.state.write().commit() {
            eprintln!("hdf5: {}", error.in_file(&shared.path));
        }
    }
}

pub struct Handle {
    path: PathBuf,
    /// None once it is closed.
    shared: RefCell<Option<Arc<Shared>>>,
    /// The file, opened for writing, unless the mode forbids that.
    writable: RefCell<Option<File>>,
}

impl Handle {
    pub fn open(path: &Path, mode: Mode) -> Result<Handle> {
        let mut options = OpenOptions::new();
        options.read(true).write(mode != Mode::Read).create_new(mode == Mode::Create);
        options.create(matches!(mode, Mode::UpdateOrCreate | Mode::Replace));
        // Opening a pipe would wait.
        let file = options.custom_flags(libc::O_NONBLOCK).open(path)?;
        let metadata = file.metadata()?;
        ensure!(metadata.is_file(), "not a regular file");
        let writable = (mode != Mode::Read).then(|| file.try_clone()).transpose()?;
        let shared = Shared::of(path.canonicalize()?, file)?;
        if mode == Mode::Replace || mode != Mode::Read && metadata.len() == 0 {
            shared.start_afresh()?;
        } else {
            // What an earlier handle has read may be out of date.
            shared.state.write().commit()?;
        }
        let handle =
            Handle { path: std::path::absolute(path)?, shared: Some(shared).into(), writable: writable.into() };
        handle.read(|_, _| Ok(())).map(|()| handle)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn shared(&self) -> Result<Arc<Shared>> {
        self.shared.borrow().clone().ok_or_else(|| Error::invalid("the file is closed"))
    }

    pub fn close(&self) -> Result<()> {
        let (Some(shared), Some(_)) = (self.shared.take(), self.writable.take()) else { return Ok(()) };
        let mut state = shared.state.write();
        let outcome = state.commit();
        shared.lock_to_read();
        outcome
    }

    /// `work` also gets the file itself.
    pub(super) fn read<T>(&self, work: impl FnOnce(&H5File, &File) -> Result<T>) -> Result<T> {
        let shared = self.shared()?;
        let mut state = shared.state.read();
        if state.library.is_none() {
            drop(state);
            let mut own = shared.state.write();
            if own.library.is_none() {
                own.library = Some(own.charged(|_| shared.open_library(|options, path| options.open(path)))?);
            }
            state = RwLockWriteGuard::downgrade(own);
        }
        work(state.library.as_ref().expect("it is open"), &shared.file)
    }

    /// `work` may add so many bytes of elements. It must undo what it has done if it fails.
    pub(super) fn write(&self, bytes: u64, work: impl FnOnce(&H5File) -> Result<()>) -> Result<()> {
        static AT_EXIT: Once = Once::new();
        let (shared, writable) = (self.shared()?, self.writable.borrow());
        let Some(file) = &*writable else { bail!("the file is open for reading only") };
        // SAFETY: the function takes no arguments, and runs at the latest when the module is unloaded.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(commit_all) });
        let mut state = shared.state.write();
        if !state.is_writing() {
            shared.lock_to_write()?;
        }
        let outcome = state.reservation.extend(file, bytes).and_then(|()| {
            if !state.is_writing() {
                state.library = Some(state.charged(|_| shared.open_library(|options, path| options.open_rw(path)))?);
            }
            work(state.library.as_ref().expect("it is open"))
        });
        let is_due = outcome.is_err()
            || state.reservation.is_excessive()
            || state.paid_at <= Instant::now() + COMMIT_ALLOWANCE * COMMIT_SHARE;
        let committed = if is_due { state.commit() } else { Ok(()) };
        outcome.and(committed).map_err(as_final)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            eprintln!("hdf5: {}", error.in_file(&self.path));
        }
    }
}
