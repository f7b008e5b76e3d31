//! NumPy's archives: zip files of npy files.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::mem::ManuallyDrop;
use std::path::Path;

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::payload::Source;
use super::replacement::replace;
use super::{NamedTensors, npy};
use crate::class::Device;
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::tensor::Tensor;

/// Deflate cannot expand its input more than so many times.
const MAX_DEFLATE_RATIO: u64 = 1032;

/// Members from this size get 64-bit fields. It is well below 2^32, since deflate can make data longer.
const LARGE_MEMBER_BYTES: usize = 1 << 31;

fn zip_error(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => error.into(),
        other => Error::invalid(other),
    }
}

pub fn load(ctx: &Context, path: &Path, device: Device) -> Result<NamedTensors> {
    let file = File::open(path)?;
    let mut unclaimed = file.metadata()?.len();
    let mut archive = ZipArchive::new(BufReader::new(file))
        .map_err(|error| Error::invalid(format_args!("not an npz file, or cut short: {}", zip_error(error))))?;
    let mut tensors = NamedTensors::new();
    for number in 0..archive.len() {
        let member = archive.by_index(number).map_err(zip_error)?;
        let name = member.name().map_err(zip_error)?.into_owned();
        // Archivers add these when a folder of npy files is zipped.
        if member.is_dir() || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store") {
            continue;
        }
        let ratio = if member.compression() == CompressionMethod::Stored { 1 } else { MAX_DEFLATE_RATIO };
        let (packed, size) = (member.compressed_size(), member.size());
        ensure!(packed <= unclaimed && size / ratio <= packed, "{name} claims more bytes than the archive holds");
        unclaimed -= packed;
        let tensor = read_member(ctx, member, size, device).map_err(|error| error.in_file(name.as_ref()))?;
        tensors.push((name.strip_suffix(".npy").unwrap_or(&name).to_owned(), tensor));
    }
    Ok(tensors)
}

fn read_member(ctx: &Context, mut member: impl Read, size: u64, device: Device) -> Result<Tensor> {
    let tensor = npy::read(ctx, &mut Source::stream(&mut member, size), device)?;
    // The checksum is compared on reaching the end.
    let rest = io::copy(&mut member.take(size), &mut io::sink())?;
    ensure!(rest < size, "it is longer than the archive says");
    Ok(tensor)
}

pub fn save(ctx: &Context, path: &Path, tensors: &NamedTensors, compress: bool) -> Result<()> {
    let method = if compress { CompressionMethod::Deflated } else { CompressionMethod::Stored };
    replace(path, |writer| {
        // Dropped after a failure, it would try to finish the archive and complain on stderr.
        let mut archive = ManuallyDrop::new(ZipWriter::new(writer));
        for (name, tensor) in tensors {
            ensure!(!name.contains('\0'), "NumPy cannot read the name {name:?}");
            let is_large = tensor.count() * tensor.dtype().size() >= LARGE_MEMBER_BYTES;
            let options = SimpleFileOptions::default().compression_method(method).large_file(is_large);
            archive.start_file(format!("{name}.npy"), options).map_err(zip_error)?;
            npy::write(ctx, tensor, &mut *archive)?;
        }
        archive.flush()?;
        ManuallyDrop::into_inner(archive).finish().map(drop).map_err(zip_error)
    })
}
