//! NumPy's archives: zip files of npy files.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::npy::{self, Header, Strings};
use super::payload::{Array, Source};
use super::replacement::Replacement;
use super::request::Request;
use super::severable::Severable;
use crate::backend::host::check_room;
use crate::context::Context;
use crate::error::{Error, Result, ensure};

/// Deflate cannot expand its input more than so many times.
const MAX_DEFLATE_RATIO: u64 = 1032;

/// Members from this size get 64-bit fields. It is well below 2^32, since deflate can make data longer.
const LARGE_MEMBER_BYTES: usize = 1 << 31;

/// The least that a member takes of an archive, and about the most that it takes of memory besides its elements.
const MEMBER_FILE_BYTES: u64 = 76;
const MEMBER_MEMORY_BYTES: usize = 2048;

pub enum Member {
    Numbers(Array),
    Strings(Strings),
}

/// By name. An error here is the reason why a sound member cannot be loaded.
pub type Loaded = Vec<(String, Result<Member>)>;

fn zip_error(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => error.into(),
        other => Error::invalid(other),
    }
}

pub fn load(ctx: &Context, path: &Path, request: &Request) -> Result<Loaded> {
    let file = open_seekable(path)?;
    let mut unclaimed = file.metadata()?.len();
    check_room(claimed_members(&file, unclaimed) * MEMBER_MEMORY_BYTES)?;
    let mut archive = ZipArchive::new(BufReader::new(file))
        .map_err(|error| Error::invalid(format_args!("not an npz file, or cut short: {}", zip_error(error))))?;
    request.check_names(archive.file_names().flatten().map(|name| stem(&name).to_owned()))?;
    let mut members = Loaded::new();
    for number in 0..archive.len() {
        let member = archive.by_index(number).map_err(zip_error)?;
        let name = member.name().map_err(zip_error)?.into_owned();
        // Archivers add these when a folder of npy files is zipped.
        if member.is_dir()
            || name.starts_with("__MACOSX/")
            || name.ends_with(".DS_Store")
            || !request.wants(stem(&name))
        {
            continue;
        }
        let ratio = if member.compression() == CompressionMethod::Stored { 1 } else { MAX_DEFLATE_RATIO };
        let (packed, size) = (member.compressed_size(), member.size());
        ensure!(packed <= unclaimed && size / ratio <= packed, "{name} claims more bytes than the archive holds");
        unclaimed -= packed;
        ensure!(!name.ends_with("/data.pkl"), "not an npz file but a checkpoint of PyTorch");
        let member = read_member(ctx, BufReader::new(member), size, stem(&name) != name, request)
            .map_err(|error| error.in_file(name.as_ref()))?;
        members.push((stem(&name).to_owned(), member));
    }
    Ok(members)
}

fn stem(name: &str) -> &str {
    name.strip_suffix(".npy").unwrap_or(name)
}

/// An archive is read from its end, so one from a pipe is copied to a temporary file.
fn open_seekable(path: &Path) -> Result<File> {
    let file = File::open(path)?;
    if file.metadata()?.is_file() {
        return Ok(file);
    }
    let (mut pipe, mut copy) = (BufReader::new(file), tempfile::tempfile()?);
    ensure!(pipe.fill_buf()?.starts_with(b"P"), "not an npz file");
    io::copy(&mut pipe, &mut copy)?;
    Ok(copy)
}

/// What the 64-bit record near the end of a large archive says, or else the short one at the very end.
fn claimed_members(file: &File, len: u64) -> usize {
    let mut tail = [0; 98];
    let _ = file.read_exact_at(&mut tail, len.saturating_sub(98));
    let field = if tail.starts_with(b"PK\x06\x06") { &tail[32..40] } else { &tail[86..88] };
    field.iter().rfold(0, |count, &byte| count << 8 | u64::from(byte)).min(len / MEMBER_FILE_BYTES) as usize
}

fn read_member(
    ctx: &Context,
    mut member: impl BufRead,
    size: u64,
    is_named_npy: bool,
    request: &Request,
) -> Result<Result<Member>> {
    let outcome = match is_named_npy || member.fill_buf()?.starts_with(npy::MAGIC) {
        true => read_array(ctx, &mut Source::stream(&mut member, size), request),
        false => Err(Error::unsupported("it is not an npy file")),
    };
    let outcome = match outcome {
        Err(error) if !error.is_unsupported() => return Err(error),
        outcome => outcome,
    };
    // The checksum is compared on reaching the end.
    let rest = io::copy(&mut member.take(size.saturating_add(1)), &mut io::sink())?;
    ensure!(rest <= size, "it is longer than the archive says");
    Ok(outcome)
}

fn read_array(ctx: &Context, source: &mut Source, request: &Request) -> Result<Member> {
    let header = Header::read(source)?;
    Ok(match Strings::read(source, &header)? {
        Some(strings) => Member::Strings(strings),
        None => Member::Numbers(npy::read(ctx, source, &header, request)?),
    })
}

pub fn save(ctx: &Context, path: &Path, members: &[(String, Member)], compress: bool) -> Result<()> {
    for (name, _) in members {
        ensure!(!name.contains('\0'), "NumPy cannot read the name {name:?}");
    }
    let method = if compress { CompressionMethod::Deflated } else { CompressionMethod::Stored };
    let replacement = Replacement::begin(path)?;
    let (is_stream, has_failed) = (replacement.is_stream(), Cell::new(false));
    replacement.with(|writer| {
        let writer = Severable::new(writer, &has_failed);
        match is_stream {
            true => write_whole(ctx, ZipWriter::new_stream(writer), members, method, &has_failed),
            false => write_whole(ctx, ZipWriter::new(writer), members, method, &has_failed),
        }
    })
}

fn write_whole(
    ctx: &Context,
    mut archive: ZipWriter<impl Write + Seek>,
    members: &[(String, Member)],
    method: CompressionMethod,
    has_failed: &Cell<bool>,
) -> Result<()> {
    // Dropped after a failure, the writer would finish the archive as if it were whole, or complain on stderr.
    write(ctx, &mut archive, members, method).inspect_err(|_| has_failed.set(true))?;
    archive.finish().map(drop).map_err(zip_error)
}

fn write(
    ctx: &Context,
    archive: &mut ZipWriter<impl Write + Seek>,
    members: &[(String, Member)],
    method: CompressionMethod,
) -> Result<()> {
    for (name, member) in members {
        let bytes = match member {
            Member::Numbers(array) => array.tensor.count() * array.stored().without_bfloat16().dtype().size(),
            Member::Strings(strings) => strings.most_bytes(),
        };
        let options = SimpleFileOptions::default().compression_method(method).large_file(bytes >= LARGE_MEMBER_BYTES);
        archive.start_file(format!("{name}.npy"), options).map_err(zip_error)?;
        match member {
            Member::Numbers(array) => npy::write(ctx, array, &mut *archive)?,
            Member::Strings(strings) => strings.write(&mut *archive)?,
        }
    }
    Ok(archive.flush()?)
}
