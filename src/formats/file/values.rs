//! Reading and writing a `File`'s numbers, storages and strings.

use super::channel::Channel;
use super::{Access, File, Flags, text};
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, ensure};
use crate::formats::as_final;
use crate::formats::encoding::{Encoding, Stored};
use crate::formats::payload::reserve;
use crate::memory::Storage;
use crate::tensor::Tensor;

/// Elements are converted so many bytes at a time, and no larger claim is believed without a look at the file.
const BATCH_BYTES: usize = 64 << 10;

/// Lua's own limit.
const MAX_STRING_BYTES: usize = 0x7fff_ff00;

fn short_read(read: usize, wanted: usize) -> Error {
    Error::invalid(format_args!("read error: read {read} blocks instead of {wanted}"))
}

fn check_short_longs(longs: &[u8]) -> Result<()> {
    for long in longs.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)) {
        ensure!(i32::try_from(long).is_ok(), "the long {long} does not fit in 4 bytes, as b32 and longSize(4) ask");
    }
    Ok(())
}

/// A channel with the flags that say how elements of one type are spelt in it.
struct Codec<'a> {
    ctx: &'a Context,
    channel: &'a mut dyn Channel,
    flags: &'a mut Flags,
    dtype: DType,
}

impl Codec<'_> {
    /// There is none for numbers that are written as text. Bytes and chars never are.
    fn encoding(&self) -> Option<Encoding> {
        let is_short = self.dtype == DType::Long && self.flags.short_longs;
        let stored = if is_short { Stored::I32 } else { Stored::Plain(self.dtype) };
        (self.flags.binary || self.dtype.size() == 1).then_some(Encoding { stored, big_endian: self.flags.big_endian })
    }

    fn is_spaced(&self) -> bool {
        !self.flags.binary && !self.flags.no_spacing
    }

    /// `count`, or fewer if the rest of the file cannot hold so many.
    fn credible(&mut self, count: usize) -> Result<usize> {
        let left = if count > BATCH_BYTES / self.dtype.size() { self.channel.left()? } else { None };
        Ok(left.map_or(count, |left| count.min(left as usize / self.encoding().map_or(1, Encoding::width))))
    }

    /// Returns how many elements it found.
    fn read(&mut self, elements: &mut [u8]) -> Result<usize> {
        let (size, part) = (self.dtype.size(), self.dtype.part());
        let count = elements.len() / size;
        if let Some(encoding) = self.encoding() {
            let found = self.channel.read(self.ctx, &mut elements[..count * encoding.width()])? / encoding.width();
            return encoding.decode(&mut elements[..found * size]).map(|()| found);
        }
        for (index, number) in elements.chunks_exact_mut(part.size()).enumerate() {
            let Some(value) = text::scan(self.ctx, self.channel, part)? else { return Ok(index * part.size() / size) };
            number.copy_from_slice(&value.to_bytes(part)[..part.size()]);
        }
        Ok(count)
    }

    fn read_storage(&mut self, storage: &Storage) -> Result<usize> {
        if self.encoding().is_some_and(Encoding::is_plain) && self.channel.read_directly(self.ctx, storage)? {
            return Ok(storage.len());
        }
        let (mut found, mut offered) = (0, 0);
        storage.fill_from(self.ctx, 0, storage.len(), &mut |chunk| {
            if found == offered {
                found += self.read(chunk)?;
            }
            offered += chunk.len() / storage.dtype().size();
            Ok(())
        })?;
        Ok(found)
    }

    /// Reads up to `limit` bytes, and takes memory only as they arrive.
    fn read_bytes(&mut self, limit: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < limit {
            let (start, batch) = (bytes.len(), BATCH_BYTES.min(limit - bytes.len()));
            reserve(&mut bytes, batch)?;
            bytes.resize(start + batch, 0);
            let found = self.channel.read(self.ctx, &mut bytes[start..])?;
            bytes.truncate(start + found);
            if found < batch {
                break;
            }
        }
        Ok(bytes)
    }

    /// Passes the line break that ends the values of one call, and tells if some were missing.
    fn finish_reading(&mut self, found: usize, wanted: usize) -> Result<()> {
        if self.is_spaced() && wanted > 0 {
            self.flags.is_line_open = self.channel.read_if(self.ctx, &mut |byte| byte == b'\n')?.is_none();
        }
        if found == wanted { Ok(()) } else { Err(short_read(found, wanted)) }
    }

    /// `is_first` tells that these are the first elements of their call.
    fn write(&mut self, elements: &[u8], mut is_first: bool) -> Result<()> {
        let (encoding, part) = (self.encoding(), self.dtype.part());
        if encoding.is_some_and(Encoding::is_plain) {
            return self.channel.write(self.ctx, elements);
        }
        for batch in elements.chunks(BATCH_BYTES) {
            let mut bytes = Vec::new();
            if let Some(encoding) = encoding {
                if encoding.stored == Stored::I32 {
                    check_short_longs(batch)?;
                }
                batch.chunks(self.dtype.size()).for_each(|element| bytes.extend(&element[..encoding.width()]));
                encoding.reorder(&mut bytes);
            } else {
                for number in batch.chunks(part.size()) {
                    if !std::mem::take(&mut is_first) && self.is_spaced() {
                        bytes.push(b' ');
                    }
                    text::print(&mut bytes, part, Scalar::from_bytes(part, number));
                }
            }
            self.channel.write(self.ctx, &bytes)?;
        }
        Ok(())
    }

    fn finish_writing(&mut self, count: usize) -> Result<usize> {
        if self.is_spaced() && count > 0 {
            self.channel.write(self.ctx, b"\n")?;
        }
        Ok(count)
    }

    /// Writing may move a memory file's storage, so it cannot be an operand as well.
    fn check_apart(&self, storage: &Storage) -> Result<()> {
        let Some(own) = self.channel.storage() else { return Ok(()) };
        let overlaps = Tensor::of_storage(own)?.overlaps(&Tensor::of_storage(storage)?);
        ensure!(!overlaps, "a MemoryFile cannot read into or write its own storage");
        Ok(())
    }
}

impl File {
    /// Runs `work`, whose failure a quiet file only records.
    fn transfer<T: Default>(
        &mut self,
        ctx: &Context,
        access: Access,
        dtype: DType,
        work: impl FnOnce(&mut Codec) -> Result<T>,
    ) -> Result<T> {
        let mut flags = self.flags;
        let outcome = work(&mut Codec { ctx, channel: self.channel(Some(access))?, flags: &mut flags, dtype });
        self.flags = flags;
        self.report(outcome.map_err(as_final))
    }

    /// A quiet file gives 0 if there is none.
    pub fn read_number(&mut self, ctx: &Context, dtype: DType) -> Result<Scalar> {
        let bytes = self.transfer(ctx, Access::Read, dtype, |codec| {
            let mut bytes = [0; 16];
            let found = codec.read(&mut bytes[..dtype.size()])?;
            codec.finish_reading(found, 1).map(|()| bytes)
        })?;
        Ok(Scalar::from_bytes(dtype, &bytes))
    }

    /// Returns how many elements were read, which only a quiet file lets be fewer than the storage holds.
    pub fn read_into(&mut self, ctx: &Context, storage: &Storage) -> Result<usize> {
        let mut found = 0;
        self.transfer(ctx, Access::Read, storage.dtype(), |codec| {
            codec.check_apart(storage)?;
            found = codec.read_storage(storage)?;
            codec.finish_reading(found, storage.len())
        })?;
        Ok(found)
    }

    /// Resizes the storage to the next `count` elements, after checking that the file can hold so many.
    pub fn read_resizing(&mut self, ctx: &Context, storage: &Storage, count: usize) -> Result<()> {
        let credible = self.transfer(ctx, Access::Read, storage.dtype(), |codec| codec.credible(count))?;
        if credible < count {
            let problem = format!("read error: {count} blocks are wanted, but the file has room for {credible}");
            self.report::<()>(Err(Error::invalid(problem)))?;
        }
        storage.resize(ctx, credible)?;
        storage.resize(ctx, self.read_into(ctx, storage)?)
    }

    pub fn write_number(&mut self, ctx: &Context, dtype: DType, value: Scalar) -> Result<usize> {
        self.transfer(ctx, Access::Write, dtype, |codec| {
            codec.write(&value.to_bytes(dtype)[..dtype.size()], true)?;
            codec.finish_writing(1)
        })
    }

    pub fn write_storage(&mut self, ctx: &Context, storage: &Storage) -> Result<usize> {
        self.transfer(ctx, Access::Write, storage.dtype(), |codec| {
            codec.check_apart(storage)?;
            codec.channel.expect(ctx, storage.len() * codec.encoding().map_or(1, Encoding::width))?;
            let mut is_first = true;
            storage.drain_to(ctx, 0, storage.len(), &mut |chunk| codec.write(chunk, std::mem::take(&mut is_first)))?;
            codec.finish_writing(storage.len())
        })
    }

    /// The next byte, which stays unread.
    pub fn peek(&mut self, ctx: &Context) -> Result<Option<u8>> {
        self.transfer(ctx, Access::Read, DType::Byte, |codec| {
            let mut next = None;
            codec.channel.read_while(ctx, &mut |byte| {
                next = Some(byte);
                false
            })?;
            Ok(next)
        })
    }

    /// Whether the data ends where a line break should follow the last values read. Part of a number reads as one.
    pub fn ends_inside_line(&mut self, ctx: &Context) -> Result<bool> {
        Ok(std::mem::take(&mut self.flags.is_line_open) && self.peek(ctx)?.is_none())
    }

    /// All that is left, which must be something.
    pub fn read_rest(&mut self, ctx: &Context) -> Result<Vec<u8>> {
        self.transfer(ctx, Access::Read, DType::Char, |codec| {
            let bytes = codec.read_bytes(MAX_STRING_BYTES)?;
            ensure!(bytes.len() < MAX_STRING_BYTES, "the rest of the file is too long for a Lua string");
            if bytes.is_empty() { Err(short_read(0, 1)) } else { Ok(bytes) }
        })
    }

    /// The next line, without its line break.
    pub fn read_line(&mut self, ctx: &Context) -> Result<Vec<u8>> {
        self.transfer(ctx, Access::Read, DType::Char, |codec| {
            let (mut line, mut is_ended, mut room) = (Vec::new(), false, Ok(()));
            codec.channel.read_while(ctx, &mut |byte| {
                is_ended = byte == b'\n';
                if line.len() == line.capacity() {
                    room = reserve(&mut line, 64);
                }
                let goes_on = !is_ended && room.is_ok() && line.len() < MAX_STRING_BYTES;
                line.extend(goes_on.then_some(byte));
                goes_on
            })?;
            room?;
            ensure!(line.len() < MAX_STRING_BYTES, "the line is too long for a Lua string");
            if is_ended {
                codec.channel.read(ctx, &mut [0])?;
            }
            if line.is_empty() && !is_ended { Err(short_read(0, 1)) } else { Ok(line) }
        })
    }

    pub fn write_string(&mut self, ctx: &Context, bytes: &[u8]) -> Result<usize> {
        self.transfer(ctx, Access::Write, DType::Char, |codec| codec.write(bytes, true).map(|()| bytes.len()))
    }

    /// A string as t7 has it: its length as an int, and then its chars.
    pub fn read_counted(&mut self, ctx: &Context) -> Result<Vec<u8>> {
        let length = self.transfer(ctx, Access::Read, DType::Int, |codec| {
            let mut length = [0; 4];
            let found = codec.read(&mut length)?;
            // The chars start right after one line break, so nothing may have been added there.
            let is_edited = codec.is_spaced() && codec.channel.read_if(ctx, &mut |byte| byte != b'\n')?.is_some();
            ensure!(!is_edited, "a string's length is not a line of its own: were spaces or CR LF line breaks added?");
            codec.finish_reading(found, 1)?;
            let length = i32::from_le_bytes(length);
            usize::try_from(length).map_err(|_| Error::invalid(format_args!("a string has the length {length}")))
        })?;
        self.transfer(ctx, Access::Read, DType::Char, |codec| {
            let credible = codec.credible(length)?;
            ensure!(credible == length, "read error: a string has the length {length}, but {credible} bytes are left");
            let bytes = codec.read_bytes(length)?;
            codec.finish_reading(bytes.len(), length).map(|()| bytes)
        })
    }

    pub fn write_counted(&mut self, ctx: &Context, bytes: &[u8]) -> Result<()> {
        self.write_number(ctx, DType::Int, Scalar::Int(bytes.len() as i64))?;
        self.transfer(ctx, Access::Write, DType::Char, |codec| {
            codec.write(bytes, true)?;
            codec.finish_writing(bytes.len()).map(drop)
        })
    }
}
