//! Local response normalisation across the planes of pictures.

use super::planes::Planes;
use super::shaped;
use crate::backend::nn::response_norm::Window;
use crate::context::Context;
use crate::error::{Result, Shape, ensure};
use crate::ops::output::Output;
use crate::ops::planes_last;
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
        let dim = input.rank() - 3;
        let planes = Planes::around(input.sizes(), dim);
        let [before, after] = [(self.size - 1) / 2, self.size / 2].map(|reach| reach.min(planes.channels() - 1));
        let window = Window { before, after, floor: self.k, gain: self.alpha / self.size as f64, power: self.beta };

        let grad_output = grad_output.map(|gradient| shaped(ctx, "gradOutput", gradient, input.sizes())).transpose()?;
        let operands = [input, grad_output.as_deref().unwrap_or(input)];
        let innermost = input.hidden_planes_dim().filter(|&own| own == dim && ctx.keeps_planes_last(input.class()));
        let output = Output::arranged(ctx, result, input.class(), input.sizes(), &operands, innermost)?;
        let [x, gradient] = planes_last::operands(ctx, operands, innermost)?;
        let in_planes = |x: &Tensor| if innermost.is_some() { planes.last_in(x) } else { planes.of(ctx, x) };
        let (x, gradient) = (in_planes(&x)?, grad_output.as_ref().map(|_| in_planes(&gradient)).transpose()?);
        let (target, on) = (in_planes(&output)?, ctx.on(x.class())?);
        let gradient = gradient.as_ref().map(|gradient| on.read(gradient)).transpose()?;
        // SAFETY: all are contiguous, of the call's class and in these planes, and an `Output` is apart.
        unsafe { on.response_norm(window, on.write(&target)?, on.read(&x)?, gradient)? };
        output.commit(ctx)
    }
}
