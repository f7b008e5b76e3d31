//! The header of a NumPy file: a magic string, a version, and a Python dictionary.

use crate::dtype::DType;
use crate::error::{Error, Result, bail, ensure};
use crate::formats::encoding::{Encoding, Stored};
use crate::formats::payload::Source;
use crate::layout::Dims;

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// The magic string, the version, and version 1's length.
const PREFIX_BYTES: usize = MAGIC.len() + 4;

const MAX_HEADER_BYTES: usize = 1 << 20;

/// NumPy leaves room for the first size to grow to so many digits, and then aligns the data.
const GROWTH_DIGITS: usize = 21;
const ALIGNMENT: usize = 64;

const CODES: [(&str, Stored); 15] = [
    ("u1", Stored::Plain(DType::Byte)),
    ("i1", Stored::Plain(DType::Char)),
    ("i2", Stored::Plain(DType::Short)),
    ("i4", Stored::Plain(DType::Int)),
    ("i8", Stored::Plain(DType::Long)),
    ("f2", Stored::Plain(DType::Half)),
    ("f4", Stored::Plain(DType::Float)),
    ("f8", Stored::Plain(DType::Double)),
    ("c8", Stored::Plain(DType::ZFloat)),
    ("c16", Stored::Plain(DType::ZDouble)),
    ("b1", Stored::Bool),
    ("?", Stored::Bool),
    ("u2", Stored::U16),
    ("u4", Stored::U32),
    ("u8", Stored::U64),
];

pub struct Header {
    /// The type, such as `<f4`.
    pub description: String,
    pub fortran_order: bool,
    pub sizes: Dims,
}

impl Header {
    pub fn read(source: &mut Source) -> Result<Header> {
        let magic = source.bytes(MAGIC.len(), "an npy header")?;
        ensure!(magic == MAGIC, "not an npy file: it does not start with \\x93NUMPY");
        let length = match source.bytes(2, "the header")?[..] {
            [1, 0] => source.number(2, "the header")?,
            [2 | 3, 0] => source.number(4, "the header")?,
            ref version => bail!("npy version {}.{} is not supported", version[0], version[1]),
        };
        ensure!(length <= MAX_HEADER_BYTES, "the header claims {length} bytes, above the limit of {MAX_HEADER_BYTES}");
        Literal(&String::from_utf8_lossy(&source.bytes(length, "the header")?)).header()
    }

    /// That of a row-major array.
    pub fn of(stored: Stored, sizes: &[usize]) -> Header {
        let (code, _) = CODES.iter().find(|(_, known)| *known == stored).expect("bfloat16 has been widened");
        let order = if stored.dtype().size() == 1 { '|' } else { '<' };
        Header { description: format!("{order}{code}"), fortran_order: false, sizes: Dims::from_slice(sizes) }
    }

    /// Byte for byte as NumPy writes it.
    pub fn standard(&self) -> Vec<u8> {
        let text = self.dictionary();
        let growth = self.sizes.first().map_or(0, |size| GROWTH_DIGITS - size.to_string().len());
        padded(&text, (PREFIX_BYTES + text.len() + growth + 2).next_multiple_of(ALIGNMENT))
    }

    /// The same in exactly `bytes`, if it fits.
    pub fn fitted(&self, bytes: usize) -> Option<Vec<u8>> {
        let text = self.dictionary();
        (PREFIX_BYTES + text.len() + 1..=usize::from(u16::MAX)).contains(&bytes).then(|| padded(&text, bytes))
    }

    fn dictionary(&self) -> String {
        let (description, order) = (&self.description, if self.fortran_order { "True" } else { "False" });
        let shape = self.sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        let comma = if self.sizes.len() == 1 { "," } else { "" };
        format!("{{'descr': '{description}', 'fortran_order': {order}, 'shape': ({shape}{comma}), }}")
    }

    /// The type without its byte order.
    pub fn code(&self) -> &str {
        self.description.strip_prefix(['<', '>', '|', '=']).unwrap_or(&self.description)
    }

    pub fn is_big_endian(&self) -> bool {
        self.description.starts_with('>')
    }

    pub fn encoding(&self) -> Result<Encoding> {
        let Some(&(_, stored)) = CODES.iter().find(|(code, _)| *code == self.code()) else {
            let problem = "is not supported: a tensor holds only booleans and numbers of up to 64 bits";
            return Err(Error::unsupported(format_args!("the type '{:.40}' {problem}", self.description)));
        };
        Ok(Encoding { stored, big_endian: self.is_big_endian() })
    }
}

fn padded(text: &str, bytes: usize) -> Vec<u8> {
    let mut header = [MAGIC, &[1, 0], &((bytes - PREFIX_BYTES) as u16).to_le_bytes(), text.as_bytes()].concat();
    header.resize(bytes - 1, b' ');
    header.push(b'\n');
    header
}

/// The part of a Python literal that is still to be read.
struct Literal<'a>(&'a str);

impl<'a> Literal<'a> {
    fn header(&mut self) -> Result<Header> {
        let (mut description, mut fortran_order, mut sizes) = (None, None, None);
        self.sequence("{", "}", |literal| {
            let key = literal.string()?;
            literal.expect(":")?;
            match key {
                "descr" if literal.skip("[") => return Err(Error::unsupported("structured arrays are not supported")),
                "descr" => description = Some(literal.string()?),
                "fortran_order" => fortran_order = Some(literal.boolean()?),
                "shape" => sizes = Some(literal.sizes()?),
                _ => bail!("the header is damaged: it has the unknown key '{key:.40}'"),
            }
            Ok(())
        })?;
        ensure!(self.0.trim_start().is_empty(), "{}", self.unexpected("its end"));
        let (Some(description), Some(fortran_order), Some(sizes)) = (description, fortran_order, sizes) else {
            bail!("the header is damaged: it lacks one of 'descr', 'fortran_order' and 'shape'");
        };
        Ok(Header { description: description.to_owned(), fortran_order, sizes })
    }

    fn sequence(&mut self, open: &str, close: &str, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(open)?;
        while !self.skip(close) {
            item(self)?;
            if !self.skip(",") {
                return self.expect(close);
            }
        }
        Ok(())
    }

    fn sizes(&mut self) -> Result<Dims> {
        let mut sizes = Dims::new();
        self.sequence("(", ")", |literal| {
            let rest = literal.0.trim_start_matches(|c: char| c.is_ascii_digit());
            let digits = &literal.0[..literal.0.len() - rest.len()];
            sizes.push(digits.parse().map_err(|_| literal.unexpected("a size"))?);
            // Python 2 marked its long integers.
            literal.0 = rest.strip_prefix('L').unwrap_or(rest);
            Ok(())
        })?;
        Ok(sizes)
    }

    fn string(&mut self) -> Result<&'a str> {
        let quote = ["'", "\""].into_iter().find(|quote| self.skip(quote));
        let (text, rest) =
            quote.and_then(|quote| self.0.split_once(quote)).ok_or_else(|| self.unexpected("a string"))?;
        self.0 = rest;
        Ok(text)
    }

    fn boolean(&mut self) -> Result<bool> {
        if self.skip("True") { Ok(true) } else { self.expect("False").map(|()| false) }
    }

    /// Passes over spaces, and then over the token if it comes next.
    fn skip(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.skip(token) { Ok(()) } else { Err(self.unexpected(&format!("'{token}'"))) }
    }

    fn unexpected(&self, expected: &str) -> Error {
        let excerpt: String = self.0.trim().chars().take(24).collect();
        Error::invalid(format_args!("the header is damaged: {expected} expected at {excerpt:?}"))
    }
}
