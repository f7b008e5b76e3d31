//! Activities as the primitives of layers take them: contiguous, in samples, channels and positions.

use crate::context::Context;
use crate::error::Result;
use crate::layout::Layout;
use crate::ops::copy::contiguous;
use crate::tensor::Tensor;

#[derive(Clone, Copy)]
pub struct Planes(pub [usize; 3]);

impl Planes {
    /// `dim` is that of the channels.
    pub fn around(sizes: &[usize], dim: usize) -> Planes {
        Planes([sizes[..dim].iter().product(), sizes[dim], sizes[dim + 1..].iter().product()])
    }

    pub fn channels(self) -> usize {
        self.0[1]
    }

    /// A view of `x`, which is packed with its channels innermost. Each position counts as a sample.
    pub fn last_in(self, x: &Tensor) -> Result<Tensor> {
        let Planes([samples, channels, positions]) = self;
        Ok(x.with_layout(Layout::contiguous(x.layout().offset(), &[samples * positions, channels, 1])?))
    }

    /// A view of `x`, which has as many elements, or of a copy if that is not contiguous.
    pub fn of(self, ctx: &Context, x: &Tensor) -> Result<Tensor> {
        let x = contiguous(ctx, x)?;
        Ok(x.with_layout(Layout::contiguous(x.layout().offset(), &self.0)?))
    }
}
