//! Filling a storage from a file that holds its elements as they are in memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

use super::Storage;
use crate::backend::host::threads;
use crate::context::Context;
use crate::error::Result;

/// Threads read whole huge pages, so that no two fault the same one in.
const PART_BYTES: usize = 2 << 20;

impl Storage {
    /// Reads `count` elements from byte `position` of the file, whose cursor stays where it is.
    pub fn fill_from_file(&self, ctx: &Context, offset: usize, count: usize, file: &File, position: u64) -> Result<()> {
        let Some((on, address, bytes)) = self.open_range(ctx, offset, count)? else { return Ok(()) };
        if let Some(stream) = on.stream() {
            return stream.upload_in_parallel(address, bytes, &|start, chunk| {
                Ok(file.read_exact_at(chunk, position + start as u64)?)
            });
        }
        let failure = OnceLock::new();
        threads::for_ranges(bytes.div_ceil(PART_BYTES), 1, &|parts| {
            let (start, end) = (parts.start * PART_BYTES, bytes.min(parts.end * PART_BYTES));
            // SAFETY: the door has checked the range, which is in host memory, and the parts are apart.
            let target = unsafe { std::slice::from_raw_parts_mut((address + start) as *mut u8, end - start) };
            if let Err(error) = file.read_exact_at(target, position + start as u64) {
                failure.get_or_init(|| error);
            }
        });
        failure.into_inner().map_or(Ok(()), |error| Err(error.into()))
    }
}
