//! The bytes of a `MemoryFile`: a CharStorage that has a zero after them.

use std::io::SeekFrom;

use super::channel::Channel;
use crate::class::Class;
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, ensure};
use crate::memory::Storage;

const CLASS: Class = Class::host(DType::Char);

pub struct Memory {
    storage: Storage,
    len: usize,
    position: usize,
}

impl Memory {
    pub fn new(ctx: &Context) -> Result<Memory> {
        let storage = Storage::new(ctx, CLASS, 1)?;
        storage.set(ctx, 0, Scalar::ZERO)?;
        Ok(Memory { storage, len: 0, position: 0 })
    }

    pub fn over(ctx: &Context, storage: &Storage) -> Result<Memory> {
        ensure!(storage.class() == CLASS, "torch.CharStorage expected, got {}", storage.class().storage_name());
        let len = storage.len().saturating_sub(1);
        let is_terminated = storage.len() > 0 && storage.get(ctx, len)? == Scalar::ZERO;
        ensure!(is_terminated, "provided CharStorage must be terminated by 0");
        Ok(Memory { storage: storage.clone(), len, position: 0 })
    }
}

impl Channel for Memory {
    fn read(&mut self, ctx: &Context, bytes: &mut [u8]) -> Result<usize> {
        let count = bytes.len().min(self.len - self.position);
        self.storage.read_bytes(ctx, self.position, &mut bytes[..count])?;
        self.position += count;
        Ok(count)
    }

    fn read_while(&mut self, ctx: &Context, take: &mut dyn FnMut(u8) -> bool) -> Result<()> {
        let mut ahead = [0; 64];
        while self.position < self.len {
            let ahead = &mut ahead[..(self.len - self.position).min(64)];
            self.storage.read_bytes(ctx, self.position, ahead)?;
            let taken = ahead.iter().take_while(|&&byte| take(byte)).count();
            self.position += taken;
            if taken < ahead.len() {
                break;
            }
        }
        Ok(())
    }

    /// Growing once for a large storage leaves no smaller blocks behind. Pages that are never written cost nothing.
    fn expect(&mut self, ctx: &Context, bytes: usize) -> Result<()> {
        let end = self.position + bytes;
        if end >= self.storage.len() {
            self.storage.resize(ctx, (end + 1 + end / 8).max(2 * self.storage.len()))?;
        }
        Ok(())
    }

    fn write(&mut self, ctx: &Context, bytes: &[u8]) -> Result<()> {
        let end = self.position + bytes.len();
        self.expect(ctx, bytes.len())?;
        self.storage.write_bytes(ctx, self.position, bytes)?;
        if end > self.len {
            self.storage.write_bytes(ctx, end, &[0])?;
            self.len = end;
        }
        self.position = end;
        Ok(())
    }

    fn seek(&mut self, to: SeekFrom) -> Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => (self.position as u64).checked_add_signed(step),
            SeekFrom::End(step) => (self.len as u64).checked_add_signed(step),
        };
        match position {
            Some(position) if position <= self.len as u64 => self.position = position as usize,
            _ => bail!("unable to seek past the end, which is at position {}", self.len + 1),
        }
        Ok(self.position as u64)
    }

    fn left(&mut self) -> Result<Option<u64>> {
        Ok(Some((self.len - self.position) as u64))
    }

    fn storage(&self) -> Option<&Storage> {
        Some(&self.storage)
    }
}
