//! Moving numbers between planes, where each lies apart, and lines, where neighbouring planes lie side by side.

use std::ops::Range;

use crate::line::{Line, Real};

/// A batch of pictures, each of whose planes is contiguous.
#[derive(Clone, Copy)]
pub struct Batch<T> {
    pub start: *mut T,
    /// Of samples, planes, rows and columns.
    pub sizes: [usize; 4],
    /// From one sample to the next, and from one plane to the next.
    pub strides: [usize; 2],
}

/// Up to a line's worth of planes. The last stands in for any that are missing, so that spare lanes repeat its numbers.
#[derive(Clone, Copy)]
pub struct Sheaf<T> {
    pub start: *mut T,
    pub stride: usize,
    pub planes: usize,
}

/// Part of a plane.
pub struct Rectangle {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl<T: Real> Batch<T> {
    /// How many lines hold a number from each plane.
    pub fn sheaves(&self) -> usize {
        self.sizes[1].div_ceil(T::LANES)
    }

    /// Copies a rectangle of a sheaf of a sample to its lines, in row-major order, or else back from them.
    ///
    /// # Safety
    /// The rectangle lies within the batch, and there is a line for each of its positions.
    pub unsafe fn exchange<L: Line<Real = T>, const TO_LINES: bool>(
        &self,
        [sample, sheaf]: [usize; 2],
        Rectangle { rows, columns }: &Rectangle,
        lines: *mut L,
    ) {
        let ([_, planes, _, width], first) = (self.sizes, sheaf * T::LANES);
        let (runs, length) = if columns.len() == width { (1, rows.len() * width) } else { (rows.len(), columns.len()) };
        for run in 0..runs {
            let offset =
                sample * self.strides[0] + first * self.strides[1] + (rows.start + run) * width + columns.start;
            let sheaf =
                Sheaf { start: self.start.wrapping_add(offset), stride: self.strides[1], planes: planes - first };
            // SAFETY: the caller's promise.
            unsafe { sheaf.exchange::<L, TO_LINES>(length, lines.add(run * length)) };
        }
    }
}

impl<T: Real> Sheaf<T> {
    /// Copies the first numbers of each plane to as many lines, or else back from them.
    ///
    /// # Safety
    /// Both are live. Spare lanes that go back repeat the last plane's.
    pub unsafe fn exchange<L: Line<Real = T>, const TO_LINES: bool>(self, length: usize, lines: *mut L) {
        let in_plane =
            move |lane: usize, at: usize| self.start.wrapping_add(lane.min(self.planes - 1) * self.stride + at);
        let in_line = move |at: usize, lane: usize| lines.wrapping_add(at).cast::<T>().wrapping_add(lane);
        if length < T::LANES / 2 {
            for (at, lane) in (0..length).flat_map(|at| (0..T::LANES).map(move |lane| (at, lane))) {
                let (plane, line) = (in_plane(lane, at), in_line(at, lane));
                // SAFETY: the caller's promise.
                unsafe { if TO_LINES { *line = *plane } else { *plane = *line } };
            }
            return;
        }
        L::enabled(
            #[inline(always)]
            move || {
                let half = T::LANES / 2;
                for lane in [0, half] {
                    // The last square overlaps the one before it.
                    for at in (0..length).step_by(half).map(|at| at.min(length - half)) {
                        let (plane, line) = (|n| in_plane(lane + n, at), |n| in_line(at + n, lane));
                        // SAFETY: the caller's promise.
                        unsafe { if TO_LINES { L::turn(|n| plane(n), line) } else { L::turn(|n| line(n), plane) } };
                    }
                }
            },
        );
    }
}
