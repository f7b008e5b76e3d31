//! Local response normalisation across the planes of pictures.

use super::check_count;
use super::planes::Planes;
use crate::backend::nn::response_norm::Window;
use crate::context::Context;
use crate::error::{Result, Shape, ensure};
use crate::ops::output::Output;
use crate::tensor::Tensor;

/// `x / (k + alpha / size * the sum of the squares of the nearest size planes) ^ beta`.
pub struct Response {
    pub size: usize,
    pub alpha: f64,
    pub beta: f64,
    pub k: f64,
}

impl Response {
    /// Sets `result` to the output, or with a `grad_output` to the gradient of the input.
    pub fn run(&self, ctx: &Context, result: &mut Tensor, input: &Tensor, grad_output: Option<&Tensor>) -> Result<()> {
        ensure!(matches!(input.rank(), 3 | 4), "Input must be 3D or 4D, not {}", Shape(input.sizes()));
        ensure!(self.size > 0, "size must be at least 1");
        grad_output.map_or(Ok(()), |gradient| check_count("gradOutput", gradient, input.sizes()))?;
        let planes = Planes::around(input.sizes(), input.rank() - 3);
        let [before, after] = [(self.size - 1) / 2, self.size / 2].map(|reach| reach.min(planes.channels() - 1));
        let window = Window { before, after, floor: self.k, gain: self.alpha / self.size as f64, power: self.beta };

        let (x, gradient) = (planes.of(ctx, input)?, grad_output.map(|gradient| planes.of(ctx, gradient)).transpose()?);
        let output = Output::contiguous(ctx, result, x.class(), input.sizes(), &[&x, gradient.as_ref().unwrap_or(&x)])?;
        let (target, on) = (planes.of(ctx, &output)?, ctx.on(x.class())?);
        let gradient = gradient.as_ref().map(|gradient| on.read(gradient)).transpose()?;
        // SAFETY: all are contiguous, of the call's class and in these planes, and an `Output` is apart.
        unsafe { on.response_norm(window, on.write(&target)?, on.read(&x)?, gradient)? };
        output.commit(ctx)
    }
}
