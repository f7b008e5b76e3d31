//! Joining on the host. Threads take tiles of the result, so that they share any mix of pieces evenly.

use super::strided::{Patch, copy_patch};
use super::{Host, threads};
use crate::backend::cat::{Cat, Join};
use crate::error::Result;
use crate::layout::Dims;

/// A tile stays in cache while thin pieces fill it in turn.
const TILE_BYTES: usize = 128 << 10;

/// The tiles that are worth another thread.
const GRAIN: usize = 4;

impl Cat for Host {
    unsafe fn cat(&self, join: &Join) -> Result<()> {
        let Some((rows, inner)) = join.as_rows() else {
            // SAFETY: the caller's promise.
            return unsafe { join.copy_each(self) };
        };
        let (size, mut columns) = (join.result.dtype.size(), 0);
        let mut end_of = |piece| {
            columns += join.length_of(piece) * inner;
            columns
        };
        let ends: Dims = join.pieces.iter().map(&mut end_of).collect();
        let width = columns.min(TILE_BYTES / size);
        let (height, across) = (TILE_BYTES / size / width, columns.div_ceil(width));

        let copy_tile = |tile: usize| {
            let (top, mut left) = (tile / across * height, tile % across * width);
            let (height, right) = (height.min(rows - top), columns.min(left + width));
            let first = ends.partition_point(|&end| end <= left);
            for (piece, &end) in join.pieces[first..].iter().zip(&ends[first..]) {
                let (length, stop) = (join.length_of(piece) * inner, end.min(right));
                let target = Patch::packed(join.result.address.get() + (top * columns + left) * size, columns);
                let source = Patch::packed(piece.address.get() + (top * length + left + length - end) * size, length);
                // SAFETY: this is the part of the tile that the piece covers, and no other tile has it.
                unsafe { copy_patch(target, source, [height, stop - left], size) };
                if stop == right {
                    break;
                }
                left = stop;
            }
        };
        threads::for_ranges(rows.div_ceil(height) * across, GRAIN, &|tiles| tiles.for_each(copy_tile));
        Ok(())
    }
}
