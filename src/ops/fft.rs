//! Fourier transforms over any dimensions, and the shifts that centre them.
//!
//! The primitive takes the last few dimensions of a contiguous tensor, or on a card the first few, so each pass puts
//! its dimensions there first.

use super::complex::part_view;
use super::copy::{copy, copy_on};
use super::pointwise;
use super::remap::roll;
use crate::backend::fft::Direction;
use crate::backend::pointwise::table::{MUL_VALUE, SCALE};
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, ensure};
use crate::layout::Dims;
use crate::tensor::Tensor;

/// Which direction is divided by the number of points. The names are NumPy's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Norm {
    Backward,
    Forward,
    /// Both, by its square root.
    Ortho,
}

pub struct Transform {
    /// In any order, but a real transform halves the last.
    pub dims: Dims,
    pub direction: Direction,
    pub norm: Norm,
}

impl Transform {
    /// Complex to complex. A real `x` counts as complex.
    pub fn complex(&self, ctx: &Context, result: &mut Tensor, x: &Tensor) -> Result<()> {
        x.layout().check_dims(&self.dims)?;
        result.resize_result(ctx, x.sizes())?;
        let spectrum = self.passes(ctx, x.clone(), &self.dims, result.dtype(), Some(result))?;
        self.deliver(ctx, result, &spectrum, x.sizes())
    }

    /// Real to complex, keeping the half of the last dimension that decides the rest.
    pub fn halving(&self, ctx: &Context, result: &mut Tensor, x: &Tensor) -> Result<()> {
        ensure!(!x.dtype().is_complex(), "a real tensor expected, got {}", x.class());
        let halved = self.halved_dim(x)?;
        let mut sizes = Dims::from_slice(x.sizes());
        sizes[halved] = sizes[halved] / 2 + 1;
        result.resize_result(ctx, &sizes)?;
        let (rest, first) = self.dims.split_at(self.dims.len().saturating_sub(ctx.on(x.class())?.fft_rank()));
        let pass = Pass { dims: first, from: result.dtype().part(), to: result.dtype(), sizes: &sizes };
        let partial = pass.run(ctx, x, self.direction, Some(&*result).filter(|_| rest.is_empty()))?;
        let spectrum = self.passes(ctx, partial, rest, result.dtype(), Some(result))?;
        self.deliver(ctx, result, &spectrum, x.sizes())
    }

    /// Undoes `halving`. The halved dimension gets `length`, by default the even one of the two that fit.
    pub fn doubling(&self, ctx: &Context, result: &mut Tensor, z: &Tensor, length: Option<usize>) -> Result<()> {
        let halved = self.halved_dim(z)?;
        let (mut sizes, half) = (Dims::from_slice(z.sizes()), z.sizes()[halved]);
        let length = length.unwrap_or((2 * half - 2).max(1));
        ensure!(length > 0 && length / 2 + 1 == half, "{half} frequencies do not come from a length of {length}");
        sizes[halved] = length;
        result.resize_result(ctx, &sizes)?;

        let (complex, (rest, last)) = (z.dtype().complex(), self.dims.split_at(self.dims.len() - 1));
        let mut partial = self.passes(ctx, z.clone(), rest, complex, None)?;
        if partial.is_set_to(z) {
            partial = copy_on(ctx, ctx.device_for(z.class()), complex, z)?;
        }
        // These frequencies are their own mirror images, and cuFFT takes it on trust that they are real.
        for frequency in std::iter::once(0).chain(length.is_multiple_of(2).then_some(half - 1)) {
            pointwise::fill(ctx, &part_view(&partial.narrow(halved, frequency, 1)?, 1)?, Scalar::ZERO)?;
        }
        let pass = Pass { dims: last, from: complex, to: complex.part(), sizes: &sizes };
        let signal = pass.run(ctx, &partial, self.direction, Some(result))?;
        self.deliver(ctx, result, &signal, &sizes)
    }

    fn halved_dim(&self, x: &Tensor) -> Result<usize> {
        x.layout().check_dims(&self.dims)?;
        ensure!(!self.dims.is_empty(), "a real transform needs at least one dimension");
        Ok(self.dims[self.dims.len() - 1])
    }

    /// Complex passes over `dims`. The last one writes straight into `result` if it can.
    fn passes(
        &self,
        ctx: &Context,
        mut x: Tensor,
        dims: &[usize],
        dtype: DType,
        result: Option<&Tensor>,
    ) -> Result<Tensor> {
        let mut dims: Dims = dims.iter().copied().filter(|&dim| x.sizes()[dim] > 1).collect();
        dims.sort_unstable();
        let mut groups = dims.rchunks(ctx.on(x.class())?.fft_rank());
        while let Some(dims) = groups.next() {
            let pass = Pass { dims, from: dtype, to: dtype, sizes: x.sizes() };
            x = pass.run(ctx, &x, self.direction, result.filter(|_| groups.len() == 0))?;
        }
        Ok(x)
    }

    /// Scales `values` into `result`, which they may be already. `sizes` are those of the whole signal.
    fn deliver(&self, ctx: &Context, result: &Tensor, values: &Tensor, sizes: &[usize]) -> Result<()> {
        let points = self.dims.iter().map(|&dim| sizes[dim]).product::<usize>() as f64;
        let divisor = match (self.norm, self.direction) {
            (Norm::Ortho, _) => points.sqrt(),
            (Norm::Forward, Direction::Forward) | (Norm::Backward, Direction::Inverse) => points,
            _ if result.is_set_to(values) => return Ok(()),
            _ => return copy(ctx, result, values),
        };
        let (device, dtype) = (ctx.device_for(result.class()), result.dtype());
        let op = if dtype.is_complex() { &SCALE } else { &MUL_VALUE };
        pointwise::run(ctx, device, op, dtype.compute(), result, &[values], &[divisor.recip().into()])
    }
}

/// One call of the primitive, from one type to another.
struct Pass<'a> {
    dims: &'a [usize],
    from: DType,
    to: DType,
    /// Of its output.
    sizes: &'a [usize],
}

impl Pass<'_> {
    /// The output is `result` where that suits, and else new.
    fn run(&self, ctx: &Context, x: &Tensor, direction: Direction, result: Option<&Tensor>) -> Result<Tensor> {
        let others = (0..x.rank()).filter(|dim| !self.dims.contains(dim));
        let signals_last: Dims = others.chain(self.dims.iter().copied()).collect();
        let device = ctx.device_for(x.class());
        let leads = self.dims.iter().copied().eq(0..self.dims.len()) && self.from == self.to && x.is_contiguous();
        let is_interleaved = leads && ctx.on_device(device)?.fft_interleaves();
        // How the primitive's operands lie in memory.
        let order = if is_interleaved { (0..x.rank()).collect() } else { signals_last.clone() };
        let permuted = |tensor: &Tensor, order| tensor.layout().permute(order).map(|layout| tensor.with_layout(layout));
        let arranged = |tensor: &Tensor| permuted(tensor, &order);

        let offered =
            result.filter(|result| result.sizes() == self.sizes && (result.is_set_to(x) || !result.overlaps(x)));
        let target = match offered.map(arranged).transpose()?.filter(|target| is_ready(target, self.to)) {
            Some(target) => target,
            None => Tensor::on(ctx, device, self.to, &order.iter().map(|&dim| self.sizes[dim]).collect::<Dims>())?,
        };
        let source = match arranged(x)? {
            source if is_ready(&source, self.from) => source,
            source if self.from == self.to => copy(ctx, &target, &source).map(|()| target.clone())?,
            source => copy_on(ctx, device, self.from, &source)?,
        };
        let turned = |x: &Tensor| if is_interleaved { permuted(x, &signals_last) } else { Ok(x.clone()) };
        let (spectra, signals) = (turned(&target)?, turned(&source)?);
        let on = ctx.on_device(device)?;
        // SAFETY: both are ready, and either the same or apart.
        unsafe { on.fft(&on.write(&spectra)?, &on.read(&signals)?, self.dims.len(), direction) }?;

        let mut back = order.clone();
        order.iter().enumerate().for_each(|(place, &dim)| back[dim] = place);
        Ok(target.with_layout(target.layout().permute(&back)?))
    }
}

/// Whether the primitive can work on a tensor as it is.
fn is_ready(x: &Tensor, dtype: DType) -> bool {
    let address = x.storage().and_then(|storage| storage.locate(x.layout().offset(), 1).ok());
    x.dtype() == dtype && x.is_contiguous() && address.is_some_and(|at| at.is_multiple_of(dtype.complex().size()))
}

/// Rolls each of `dims` by half its size: forward, the first element goes to the middle.
pub fn shift(ctx: &Context, result: &mut Tensor, x: &Tensor, dims: &[usize], direction: Direction) -> Result<()> {
    x.layout().check_dims(dims)?;
    let sign = if direction == Direction::Forward { 1 } else { -1 };
    roll(ctx, result, x, dims.iter().map(|&dim| (dim, sign * (x.sizes()[dim] / 2) as i64)))
}
