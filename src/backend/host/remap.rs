//! Flipping, rolling and padding on the host, a stretch of a row at a time.

use std::ops::Range;

use bytemuck::Pod;

use super::strided::with_size;
use super::{Host, threads};
use crate::backend::remap::{Border, Remap, Remapping, Side};
use crate::error::Result;

/// Positions of the result that read the source in even steps, or are outside it.
struct Stretch {
    from: usize,
    step: isize,
    length: usize,
}

impl Stretch {
    /// The longest that starts at a position of the result.
    #[inline]
    fn at(position: usize, side: &Side, border: Border) -> Stretch {
        let (from, step, length) = match border.period(side.length) {
            Some(period) => match (position + side.phase(period)) % period {
                phase if phase < side.length => (phase, 1, side.length - phase),
                phase => (border.mirror(side.length) - phase, -1, period - phase),
            },
            None => match position.checked_sub(side.origin) {
                None => (0, 0, side.origin - position),
                Some(from) if from < side.length => (from, 1, side.length - from),
                Some(_) => (side.length - 1, 0, side.size - position),
            },
        };
        Stretch { from, step, length }
    }

    fn is_outside(&self) -> bool {
        self.step == 0
    }
}

impl Remapping for Host {
    unsafe fn remap(&self, remap: &Remap) -> Result<()> {
        let sides = remap.sides();
        threads::for_ranges(remap.result.count(), threads::GRAIN, &|positions| {
            with_size!(remap.result.dtype.size(), T => copy_part::<T>(remap, &sides, positions));
        });
        Ok(())
    }
}

fn copy_part<T: Pod>(remap: &Remap, sides: &[Side], positions: Range<usize>) {
    let (inner, outer) = sides.split_last().expect("there is a side");
    let constant: Option<T> = match remap.border {
        Border::Constant(value) => {
            Some(bytemuck::pod_read_unaligned(&value.to_bytes(remap.result.dtype)[..size_of::<T>()]))
        }
        _ => None,
    };
    for row in positions.start / inner.size..positions.end.div_ceil(inner.size) {
        let (mut rest, mut offset, mut is_outside) = (row, 0, false);
        for side in outer.iter().rev() {
            let stretch = Stretch::at(rest % side.size, side, remap.border);
            (rest, offset) = (rest / side.size, offset + stretch.from * side.stride);
            is_outside |= stretch.is_outside();
        }
        let start = row * inner.size;
        let (mut column, end) = (positions.start.saturating_sub(start), inner.size.min(positions.end - start));
        while column < end {
            let stretch = Stretch::at(column, inner, remap.border);
            let length = stretch.length.min(end - column);
            // SAFETY: the result is contiguous and this part is one thread's. A stretch stays within the source.
            unsafe {
                let to = remap.result.address.pointer::<T>().add(start + column);
                let to = std::slice::from_raw_parts_mut(to, length);
                let from = remap.source.address.pointer::<T>().add(offset + stretch.from * inner.stride);
                match (constant.filter(|_| is_outside || stretch.is_outside()), stretch.step * inner.stride as isize) {
                    (Some(value), _) => to.fill(value),
                    (_, 1) => to.copy_from_slice(std::slice::from_raw_parts(from, length)),
                    (_, -1) => to.iter_mut().enumerate().for_each(|(i, slot)| *slot = *from.sub(i)),
                    (_, step) => to.iter_mut().zip(0..).for_each(|(slot, i)| *slot = *from.offset(i * step)),
                }
            }
            column += length;
        }
    }
}
