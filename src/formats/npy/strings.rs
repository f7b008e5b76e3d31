//! NumPy's arrays of strings: cells of one width that hold bytes (`S`) or UTF-32 (`U`), padded with zeros.

use std::io::{self, Read, Write};

use super::header::Header;
use crate::error::{Error, Result, ensure};
use crate::formats::payload::{Source, reserve};
use crate::layout::{Dims, Layout};

/// In two blocks, however many there are, so that running out of memory can be an error.
#[derive(Default)]
pub struct Strings {
    /// All of them, end to end.
    pub text: Vec<u8>,
    pub ends: Vec<f64>,
    pub shape: Dims,
    pub fortran_order: bool,
}

impl Strings {
    pub fn push(&mut self, string: &[u8]) -> Result<()> {
        ensure!(!string.ends_with(&[0]), "NumPy would lose the zero byte at the end of a string");
        reserve(&mut self.text, string.len())?;
        reserve(&mut self.ends, 1)?;
        self.text.extend(string);
        self.ends.push(self.text.len() as f64);
        Ok(())
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.text[std::mem::replace(start, end as usize)..end as usize]))
    }

    /// Gives none for an array of another type. Unicode becomes UTF-8.
    pub(in crate::formats) fn read(source: &mut Source, header: &Header) -> Result<Option<Strings>> {
        let (unit, length) = match header.code().split_at_checked(1).map(|(kind, rest)| (kind, rest.parse::<u32>())) {
            Some(("S" | "a", Ok(length))) => (1, length as usize),
            Some(("U", Ok(length))) => (4, length as usize),
            _ => return Ok(None),
        };
        let count = if header.sizes.is_empty() { 1 } else { Layout::contiguous(0, &header.sizes)?.count() };
        if length == 0 && count > 1 {
            return Err(Error::unsupported("its strings have no width"));
        }
        source.require((count as u64).saturating_mul((unit * length) as u64), "an array of strings")?;
        let mut strings =
            Strings { shape: header.sizes.clone(), fortran_order: header.fortran_order, ..Self::default() };
        for _ in 0..count {
            let mut cell = source.bytes(unit * length, "a string")?;
            if unit == 4 {
                to_utf8(&mut cell, header.is_big_endian())?;
            }
            strings.push(&cell[..cell.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)])?;
        }
        Ok(Some(strings))
    }

    /// No fewer than the bytes of its cells.
    pub(in crate::formats) fn most_bytes(&self) -> usize {
        (4 * self.iter().map(<[u8]>::len).max().unwrap_or(0).max(1)).saturating_mul(self.ends.len())
    }

    /// Writes Unicode if they are all UTF-8, and bytes otherwise.
    pub(in crate::formats) fn write(&self, writer: &mut dyn Write) -> Result<()> {
        let is_unicode = self.iter().all(|string| str::from_utf8(string).is_ok());
        let characters = |string| str::from_utf8(string).unwrap_or_default().chars();
        let length = |string| if is_unicode { characters(string).count() } else { <[u8]>::len(string) };
        let longest = self.iter().map(length).max().unwrap_or(0).max(1);
        let (kind, unit) = if is_unicode { ("<U", 4) } else { ("|S", 1) };
        let (description, sizes) = (format!("{kind}{longest}"), self.shape.clone());
        let mut writer = io::BufWriter::new(writer);
        writer.write_all(&Header { description, fortran_order: self.fortran_order, sizes }.standard())?;
        for string in self.iter() {
            match is_unicode {
                true => characters(string).try_for_each(|c| writer.write_all(&u32::from(c).to_le_bytes()))?,
                false => writer.write_all(string)?,
            }
            io::copy(&mut io::repeat(0).take((unit * (longest - length(string))) as u64), &mut writer)?;
        }
        Ok(writer.into_inner().map(drop).map_err(io::IntoInnerError::into_error)?)
    }
}

/// In place, since no character gets longer.
fn to_utf8(cell: &mut Vec<u8>, is_big_endian: bool) -> Result<()> {
    let mut len = 0;
    for index in 0..cell.len() / 4 {
        let bytes = cell.as_chunks().0[index];
        let number = if is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) };
        let character = char::from_u32(number)
            .ok_or_else(|| Error::unsupported(format_args!("a string holds {number:#x}, which is not a character")))?;
        len += character.encode_utf8(&mut cell[len..]).len();
    }
    cell.truncate(len);
    Ok(())
}
