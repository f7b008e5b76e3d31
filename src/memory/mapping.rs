//! Host storages that are files mapped into memory.

use std::fs::OpenOptions;
use std::path::{Path, PathBuf};

use memmap2::MmapOptions;

use super::Storage;
use crate::backend::Address;
use crate::backend::memory::Block;
use crate::class::Device;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::layout::MAX_ELEMENTS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Changes stay in this process.
    Private,
    /// Changes go to the file, which is created or lengthened as needed.
    File,
    /// As `File`, for a POSIX shared memory object, which is removed when the storage goes.
    SharedMemory,
}

struct Unlink(PathBuf);

impl Drop for Unlink {
    fn drop(&mut self) {
        // Another storage over the same object may have removed it already.
        let _ = std::fs::remove_file(&self.0);
    }
}

impl Storage {
    /// Maps `len` elements, or the whole file if `len` is 0.
    pub fn mapped(path: &Path, dtype: DType, sharing: Sharing, len: usize) -> Result<Storage> {
        map(path, dtype, sharing, len).map_err(|error| error.in_file(path))
    }
}

fn map(name: &Path, dtype: DType, sharing: Sharing, len: usize) -> Result<Storage> {
    ensure!(len < MAX_ELEMENTS, "size {len} overflows");
    let path = match sharing {
        Sharing::SharedMemory => {
            let object = name.strip_prefix("/").unwrap_or(name);
            ensure!(object.file_name() == Some(object.as_os_str()), "a shared memory name is one word, not a path");
            Path::new("/dev/shm").join(object)
        }
        _ => name.to_owned(),
    };
    let shared = sharing != Sharing::Private;
    let file = OpenOptions::new().read(true).write(shared).create(shared).truncate(false).open(&path)?;
    let held = file.metadata()?.len() as usize / dtype.size();
    let len = if len == 0 { held } else { len };
    ensure!(shared || len <= held, "the file holds {held} elements, fewer than the {len} asked for");

    let mut options = MmapOptions::new();
    options.len(len * dtype.size());
    // SAFETY: sharing the file with other programs is what the caller asked for.
    let mut mapping = unsafe { if shared { options.map_mut(&file) } else { options.map_copy(&file) } }?;
    if len > held {
        file.set_len((len * dtype.size()) as u64)?;
    }
    let (address, unlink) = (mapping.as_mut_ptr() as usize, (sharing == Sharing::SharedMemory).then(|| Unlink(path)));
    // SAFETY: the block owns the mapping, which has `len` elements of the file behind it.
    unsafe {
        Storage::over(
            Block::Owned { address: Address::new(address), _owner: Box::new((mapping, unlink)) },
            Device::Host,
            dtype,
            len,
        )
    }
}
