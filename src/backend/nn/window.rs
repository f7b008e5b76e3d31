//! Pooling, resampling and padding: each element of the output combines a box of the input, its window.

use crate::backend::{View, ViewMut};
use crate::error::Result;

/// Where the window of an output position lies along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// `size` taps, `dilation` apart, from `position * stride - padding`. Taps outside the input are left out.
    Sliding,
    /// All that the position overlaps when the output is stretched over the input.
    Adaptive,
    /// `size` taps, from starts that a random number of each plane shifts.
    Fractional,
    Nearest,
    /// The two nearest elements, weighted, with the corners of input and output aligned.
    Linear,
    /// The element `padding` back. Past an edge these three take nothing, the edge, and the mirror image.
    Zeros,
    Replicate,
    Reflect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    Sum,
    Mean,
    /// A mean that counts the taps in the padding too.
    PaddedMean,
    /// The first of the largest, where NaN is larger than any number.
    Max(Numbering),
}

/// How an index names the element that won.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numbering {
    /// Its row-major position in the plane, from 1. A window without elements has 0.
    Positions,
    /// Its tap along each axis, from 0. Of several axes each has a byte, the first the lowest. Only 32 bits count.
    Taps,
}

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub input: usize,
    pub output: usize,
    pub size: usize,
    pub stride: usize,
    pub padding: isize,
    pub dilation: usize,
}

impl Axis {
    /// Stands for an axis that is not there, under any rule.
    pub const UNIT: Axis = Axis { input: 1, output: 1, size: 1, stride: 1, padding: 0, dilation: 1 };

    /// Elements from a window's first tap to its last, both included.
    pub fn extent(&self) -> usize {
        (self.size - 1) * self.dilation + 1
    }
}

/// Input and output lie without gaps, whatever their views' strides: `planes` × the three axes × `features`.
#[derive(Clone, Copy, Debug)]
pub struct Windows {
    pub rule: Rule,
    pub combine: Combine,
    pub planes: usize,
    /// The last `rank` are in use, and the others `Axis::UNIT`.
    pub axes: [Axis; 3],
    pub rank: usize,
    pub features: usize,
}

impl Windows {
    /// Elements in a plane of the input, and of the output.
    pub fn plane_counts(&self) -> [usize; 2] {
        let count = |size: fn(&Axis) -> usize| self.features * self.axes.iter().map(size).product::<usize>();
        [count(|axis| axis.input), count(|axis| axis.output)]
    }
}

pub trait Window {
    /// Sets each element of `output` from its window, and for a maximum its index, if there are `indices`.
    ///
    /// # Safety
    /// The views hold floats of one type, and `indices` Longs, as many as `windows` says. What is written overlaps
    /// nothing. The fractional rule has `samples`: for each plane, a number for each axis from the last to the first.
    /// Sliding windows start before the input's end, fractional ones fit it, and a reflection is shorter than it.
    unsafe fn gather(
        &self,
        windows: &Windows,
        input: View,
        samples: Option<View>,
        output: ViewMut,
        indices: Option<ViewMut>,
    ) -> Result<()>;

    /// The gradient of `gather`, summed in a fixed order. An index that names no element gives nothing.
    ///
    /// # Safety
    /// As for `gather`. A maximum has `indices`, which may hold anything.
    unsafe fn spread(&self, windows: &Windows, from: View, indices: Option<View>, into: ViewMut) -> Result<()>;
}
