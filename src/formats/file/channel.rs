//! Where a `File`'s bytes are.

use std::io::SeekFrom;

use crate::context::Context;
use crate::error::Result;
use crate::memory::Storage;

pub trait Channel {
    /// Fills `bytes` unless the data ends first, and returns how many it read.
    fn read(&mut self, ctx: &Context, bytes: &mut [u8]) -> Result<usize>;

    /// Gives `take` the next bytes, and leaves unread the first that it refuses.
    fn read_while(&mut self, ctx: &Context, take: &mut dyn FnMut(u8) -> bool) -> Result<()>;

    /// Reads the next byte if it passes the test, and leaves it otherwise.
    fn read_if(&mut self, ctx: &Context, test: &mut dyn FnMut(u8) -> bool) -> Result<Option<u8>> {
        let mut byte = [0];
        let mut passes = false;
        self.read_while(ctx, &mut |next| {
            passes = test(next);
            false
        })?;
        Ok((passes && self.read(ctx, &mut byte)? == 1).then_some(byte[0]))
    }

    /// Fills a whole storage with the next bytes if there is a quicker way than `read`, and tells whether it has.
    fn read_directly(&mut self, _: &Context, _: &Storage) -> Result<bool> {
        Ok(false)
    }

    /// Tells that about so many bytes will be written next.
    fn expect(&mut self, _: &Context, _bytes: usize) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, ctx: &Context, bytes: &[u8]) -> Result<()>;

    /// Returns the new position.
    fn seek(&mut self, to: SeekFrom) -> Result<u64>;

    /// The bytes from here to the end, where that is known.
    fn left(&mut self) -> Result<Option<u64>>;

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn stop_buffering(&mut self) {}

    /// The storage that holds the bytes, if one does.
    fn storage(&self) -> Option<&Storage> {
        None
    }
}
