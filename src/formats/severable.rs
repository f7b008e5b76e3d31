//! A writer that can be cut off from its file, for encoders that go on writing when they are dropped.

use std::cell::Cell;
use std::io::{self, Seek, SeekFrom, Write};

/// Passes bytes on until it is cut, and from then on only counts them. The sink must be at its start.
pub struct Severable<'a, W> {
    sink: W,
    is_cut: &'a Cell<bool>,
    position: u64,
    end: u64,
}

impl<'a, W> Severable<'a, W> {
    pub fn new(sink: W, is_cut: &'a Cell<bool>) -> Self {
        Severable { sink, is_cut, position: 0, end: 0 }
    }
}

impl<W: Write> Write for Severable<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = if self.is_cut.get() { bytes.len() } else { self.sink.write(bytes)? };
        self.position += count as u64;
        self.end = self.end.max(self.position);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.is_cut.get() { Ok(()) } else { self.sink.flush() }
    }
}

impl<W: Seek> Seek for Severable<'_, W> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            _ if !self.is_cut.get() => self.sink.seek(to)?,
            SeekFrom::Start(position) => position,
            SeekFrom::Current(step) => self.position.saturating_add_signed(step),
            SeekFrom::End(step) => self.end.saturating_add_signed(step),
        };
        Ok(self.position)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        Ok(self.position)
    }
}
