//! Telling what a file is from its first bytes, for when it has been given to the wrong loader.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};

const HEAD_BYTES: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Npy,
    Npz,
    Safetensors,
    T7,
    Hdf5,
    Picture,
    Pickle,
    Gzip,
    LfsPointer,
}

impl Kind {
    /// A pipe is not looked at, since it cannot be read again.
    fn of(path: &Path) -> Option<Kind> {
        let mut head = Vec::new();
        path.is_file().then(|| File::open(path).ok())??.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
        let starts = |prefixes: &[&[u8]]| prefixes.iter().any(|prefix| head.starts_with(prefix));
        Some(match head[..] {
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Kind::Safetensors,
            // A table or an instance, as the first object.
            [3 | 4, 0, 0, 0, 1, 0, 0, 0, ..] | [b'3' | b'4', b'\n', b'1', b'\n', ..] => Kind::T7,
            [b'P', b'K', 3, 4, ..] if head.windows(9).any(|name| name == b"/data.pkl") => Kind::Pickle,
            [b'P', b'K', 3, 4, ..] => Kind::Npz,
            [0x80, 2..=5, ..] => Kind::Pickle,
            [0x1f, 0x8b, 8, ..] => Kind::Gzip,
            _ if starts(&[super::npy::MAGIC]) => Kind::Npy,
            _ if starts(&[b"\x89HDF\r\n"]) => Kind::Hdf5,
            _ if starts(&[b"\x89PNG\r\n", b"\xff\xd8\xff"]) => Kind::Picture,
            _ if starts(&[b"version https://git-lfs"]) => Kind::LfsPointer,
            _ => return None,
        })
    }

    fn advice(self) -> &'static str {
        match self {
            Kind::Npy => "it is an npy file: read it with rcutorch.loadnpy",
            Kind::Npz => "it is a zip archive: read an npz with rcutorch.loadnpz",
            Kind::Safetensors => "it is a safetensors file: read it with rcutorch.loadsafetensors",
            Kind::T7 => "it is a t7 file: read it with torch.load",
            Kind::Hdf5 => "it is an HDF5 file: read it with hdf5.open",
            Kind::Picture => "it is a picture: read it with image.load",
            Kind::Pickle => "it is a Python pickle, such as PyTorch saves: save it as safetensors or npz there",
            Kind::Gzip => "it is compressed: unpack it with gunzip",
            Kind::LfsPointer => "it is only a Git LFS pointer: fetch the file with git lfs pull",
        }
    }

    /// What to do with a file that is of another kind than this one.
    pub fn advice_for(self, path: &Path) -> Option<&'static str> {
        Kind::of(path).filter(|&found| found != self).map(Kind::advice)
    }

    /// Names the file in the error of this kind's loader. If the file is of another kind, that is the error.
    pub fn explain<T>(self, path: &Path, loaded: Result<T>) -> Result<T> {
        loaded.map_err(|error| self.advice_for(path).map_or(error, Error::invalid).in_file(path))
    }
}
