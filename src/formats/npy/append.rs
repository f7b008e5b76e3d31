//! Adding rows to an npy file, which other processes may be doing too.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use super::header::Header;
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::formats::lock::Lock;
use crate::formats::payload::{self, Array, Source};
use crate::formats::replacement::Replacement;
use crate::layout::Layout;

/// How a header ends while rows are being added. To readers it is padding. It tells what a killed append left behind,
/// which may go, from other data after the array.
const UNDER_WAY: &[u8; 2] = b"\t\n";

/// Adds to the file's array along the first dimension. A missing or empty file has an empty array.
pub fn append(ctx: &Context, path: &Path, rows: &Array) -> Result<()> {
    loop {
        let before = fs::metadata(path);
        if before.as_ref().is_ok_and(|about| !about.is_file()) {
            return super::save(ctx, path, rows);
        }
        let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)?;
        let _lock = Lock::to_write(&file).map_err(|error| Error::invalid(format_args!("cannot lock it: {error}")))?;
        let about = file.metadata()?;
        // Whoever held the lock may have put another file in its place.
        if !fs::metadata(path).is_ok_and(|now| (now.dev(), now.ino()) == (about.dev(), about.ino())) {
            continue;
        }
        if about.len() > 0 {
            return append_locked(ctx, path, &file, rows);
        }
        return start(ctx, path, rows).inspect_err(|_| {
            if before.is_err() {
                let _ = fs::canonicalize(path).and_then(fs::remove_file);
            }
        });
    }
}

fn start(ctx: &Context, path: &Path, rows: &Array) -> Result<()> {
    Replacement::of_contents(path)?.with(|writer| super::write(ctx, rows, writer))
}

fn append_locked(ctx: &Context, path: &Path, mut file: &File, rows: &Array) -> Result<()> {
    let (mut source, tensor) = (Source::over(file.try_clone()?)?, &rows.tensor);
    let old = Header::read(&mut source)?;
    let (encoding, sizes) = (old.encoding()?, if old.sizes.is_empty() { &[1] } else { &old.sizes[..] });
    let (data, bytes) = (source.position(), (Layout::contiguous(0, sizes)?.count() * encoding.width()) as u64);
    source.require(bytes, "its array")?;
    let mut ending = [0; UNDER_WAY.len()];
    let ending_at = data - ending.len() as u64;
    file.read_exact_at(&mut ending, ending_at)?;
    let end = data + bytes;
    ensure!(
        source.left() == Some(bytes) || ending == *UNDER_WAY,
        "cannot append to a file that has more after its array, which ends at byte {end}"
    );
    if tensor.is_empty() {
        return Ok(());
    } else if bytes == 0 {
        return start(ctx, path, rows);
    }
    let stored = rows.stored().without_bfloat16();
    let is_same_type = encoding.stored == stored && (!encoding.big_endian || encoding.width() == 1);
    ensure!(is_same_type, "cannot append a {} to an array of another type or byte order", tensor.class());
    ensure!(!old.fortran_order || sizes.len() == 1, "cannot append to an array in Fortran order");
    if sizes[1..] != tensor.sizes()[1..] {
        return Err(Error::shapes("only the first size may differ when appending", sizes, tensor.sizes()));
    }
    let mut new = Header::of(stored, sizes);
    new.sizes[0] += tensor.sizes()[0];

    let is_padded = ending.iter().all(u8::is_ascii_whitespace);
    let Some(header) = new.fitted(data as usize).filter(|_| is_padded) else {
        return Replacement::of_contents(path)?.with(|writer| {
            writer.write_all(&new.standard())?;
            file.seek(SeekFrom::Start(data))?;
            io::copy(&mut file.take(bytes), writer)?;
            payload::write(ctx, tensor, stored, writer)
        });
    };
    // The shape changes last, so the file holds the old array until it holds the new one.
    file.write_all_at(UNDER_WAY, ending_at)?;
    file.set_len(end)?;
    file.seek(SeekFrom::Start(end))?;
    if let Err(error) = payload::write(ctx, tensor, stored, &mut file) {
        file.set_len(end)?;
        file.write_all_at(&ending, ending_at)?;
        return Err(error);
    }
    Ok(file.write_all_at(&header, 0)?)
}
