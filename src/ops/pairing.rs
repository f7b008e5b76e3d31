//! Running a pointwise formula on operands of one count: bringing them to one shape, and making aliasing harmless.

use std::cell::OnceCell;
use std::mem::MaybeUninit;

use smallvec::SmallVec;

use super::paired::Paired;
use crate::backend::host::Lanes;
use crate::backend::host::strided::{Patch, convert, copy_patch};
use crate::backend::pointwise::table::COPY;
use crate::backend::pointwise::{MAX_INPUTS, Op};
use crate::backend::{Access, View};
use crate::class::Device;
use crate::context::{Context, Executor, Work};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::layout::{Dims, Layout, contiguous_strides, independent_dims, same};
use crate::tensor::Tensor;

/// Sets each element of `result` to the formula, computed in `dtype`. The inputs have as many elements, in any
/// shape, and pair with it in row-major order.
pub fn run(
    ctx: &Context,
    device: Device,
    op: &'static Op,
    dtype: DType,
    result: &Tensor,
    inputs: &[&Tensor],
    scalars: &[Scalar],
) -> Result<()> {
    assert!(inputs.len() == op.inputs.len() && inputs.iter().all(|x| x.count() == result.count()));
    let is_done = || run_directly(op, dtype, result, inputs, scalars).or_else(|| copy_directly(op, result, inputs));
    if result.is_empty() || device == Device::Host && is_done().is_some() {
        return Ok(());
    }
    let formula = Formula { ctx, device, op, dtype, scalars, statement: None };
    if device != Device::Host
        && Paired::is_needed(result, inputs)
        && let Some(Paired { operands, claim }) = Paired::new(ctx, result, inputs)?
    {
        formula.run(&operands[0], &operands[1..].iter().collect::<SmallVec<[&Tensor; MAX_INPUTS]>>())?;
        claim.into_iter().for_each(|claim| claim.commit(ctx));
        return Ok(());
    }
    formula.run(result, inputs)
}

/// As `run`, for operands of the result's shape that are apart from it and lie as the primitive should see them.
pub fn run_arranged(
    ctx: &Context,
    op: &'static Op,
    result: &Tensor,
    inputs: &[&Tensor],
    scalars: &[Scalar],
) -> Result<()> {
    assert!(inputs.len() == op.inputs.len() && inputs.iter().all(|x| same(x.sizes(), result.sizes())));
    let (device, dtype) = (ctx.device_for(result.class()), result.dtype().compute());
    Formula { ctx, device, op, dtype, scalars, statement: None }.submit(result, inputs)
}

/// As `run`, for a script's own code on the current card. The first input is the result.
pub fn run_statement(ctx: &Context, op: &'static Op, code: &str, inputs: &[&Tensor]) -> Result<()> {
    let result = inputs[0];
    assert!(inputs.len() == op.inputs.len() && inputs.iter().all(|x| x.count() == result.count()));
    let (device, dtype) = (ctx.device_for(result.class()), result.dtype().compute());
    let formula = Formula { ctx, device, op, dtype, scalars: &[], statement: Some(code) };
    if result.is_empty() { Ok(()) } else { formula.run(result, inputs) }
}

/// Runs the commonest small host calls with no planning: contiguous operands of the formula's own types, each the
/// result itself or apart from it, and perhaps a short mask. It declines any other.
#[inline(always)]
fn run_directly(op: &'static Op, dtype: DType, result: &Tensor, inputs: &[&Tensor], scalars: &[Scalar]) -> Option<()> {
    let (count, value_type) = (result.count(), op.value_type(dtype));
    let output = Executor::host_run(result, value_type).filter(|_| count <= Lanes::DIRECT)?;
    let (input_bytes, output_bytes) = (count * dtype.size(), count * value_type.size());
    let (mut addresses, mut converted) = ([0; MAX_INPUTS], MaybeUninit::<[u128; 64]>::uninit());
    for (number, x) in inputs.iter().enumerate() {
        if x.dtype() != dtype && number == inputs.len() - 1 && input_bytes <= size_of_val(&converted) {
            let mask = Executor::host_run(x, DType::Byte)?;
            addresses[number] = converted.as_mut_ptr() as usize;
            // SAFETY: the door has checked the run, and the buffer has room for it.
            unsafe { convert((addresses[number], dtype), (mask, DType::Byte), count) };
            break;
        }
        let is_quick = count < Lanes::SHORT || Lanes::suits_in_place(dtype, number) && !addresses.contains(&output);
        let may_be_result = input_bytes == output_bytes && is_quick;
        addresses[number] = Executor::host_run(x, dtype).filter(|&input| {
            input + input_bytes <= output || output + output_bytes <= input || input == output && may_be_result
        })?;
    }
    // SAFETY: the door has checked each run, and they have the types and the overlaps that lanes allow.
    unsafe { Lanes::run(op, dtype, scalars, count, output, addresses) };
    Some(())
}

/// As `run_directly`, for a copy between small strided vectors or matrices of one type, in different storages.
#[inline]
fn copy_directly(op: &'static Op, target: &Tensor, inputs: &[&Tensor]) -> Option<()> {
    /// Both then fit the cache, whatever the order of the loops.
    const MAX_COUNT: usize = 1024;
    let source = *inputs.first().filter(|_| op == &COPY && target.count() <= MAX_COUNT)?;
    let is_plain = same(target.sizes(), source.sizes()) && !target.overlaps_itself();
    let ((to, shape), (from, _)) = (patch_of(target, source.dtype())?, patch_of(source, source.dtype())?);
    // SAFETY: the door has checked both, which have one type and shape, and are apart.
    (is_plain && !target.storage()?.may_alias(source.storage()?))
        .then(|| unsafe { copy_patch(to, from, shape, source.dtype().size()) })
}

#[inline(always)]
fn patch_of(x: &Tensor, dtype: DType) -> Option<(Patch, [usize; 2])> {
    let (shape, [down, across]) = match (x.sizes(), x.strides()) {
        (&[length], &[step]) => ([1, length], [0, step]),
        (&[rows, columns], &[down, across]) => ([rows, columns], [down, across]),
        _ => return None,
    };
    Some((Patch { address: Executor::host_start(x, dtype)?, down, across }, shape))
}

#[derive(Clone, Copy)]
struct Formula<'a> {
    ctx: &'a Context,
    device: Device,
    op: &'static Op,
    dtype: DType,
    scalars: &'a [Scalar],
    statement: Option<&'a str>,
}

impl Formula<'_> {
    #[inline(never)]
    fn run(&self, result: &Tensor, inputs: &[&Tensor]) -> Result<()> {
        let suits = |x: &&Tensor| same(x.sizes(), result.sizes()) || x.is_contiguous() && !x.overlaps(result);
        let has_one_shape = || inputs.iter().all(suits);
        if (are_flat(result, inputs) || has_one_shape()) && !inputs.iter().any(|x| is_in_the_way(x, result)) {
            return self.submit(result, inputs);
        }
        // Where no shape suits them all, the result's strides decide, and inputs are copied to suit.
        let suits_all = |sizes: &&[usize]| [result].iter().chain(inputs).all(|x| x.reshaped(sizes).is_some());
        let sizes = [result].iter().chain(inputs).map(|x| x.sizes()).find(suits_all).unwrap_or(result.sizes());
        let result = result.reshaped(sizes).expect("the sizes suit it, or are its own");
        let usable = |x: &&Tensor| match x.reshaped(sizes) {
            Some(view) if !is_in_the_way(&view, &result) => Ok(view),
            _ => self.copy_in_shape(x, sizes),
        };
        let inputs = inputs.iter().map(usable).collect::<Result<Vec<_>>>()?;
        self.submit(&result, &inputs.iter().collect::<Vec<_>>())
    }

    fn copy_in_shape(&self, x: &Tensor, sizes: &[usize]) -> Result<Tensor> {
        let copy = Tensor::on(self.ctx, self.device, x.dtype(), x.sizes())?;
        Formula { op: &COPY, dtype: x.dtype(), scalars: &[], statement: None, ..*self }.submit(&copy, &[x])?;
        Ok(copy.with_layout(Layout::contiguous(0, sizes)?))
    }

    /// The operands are flat, or each input has the result's shape or is contiguous. No input is in the way.
    fn submit(&self, result: &Tensor, inputs: &[&Tensor]) -> Result<()> {
        let on = self.ctx.without_flush(self.device)?;
        let (count, packed) = ([result.count()], OnceCell::<Dims>::new());
        let length = are_flat(result, inputs).then_some(&count);
        let output = flattened(on.write(result)?, length);
        let mut views = [output.read_only(); MAX_INPUTS];
        for (view, x) in views.iter_mut().zip(inputs) {
            *view = flattened(on.read(x)?, length);
            if length.is_none() && !same(view.sizes, output.sizes) {
                (view.sizes, view.strides) =
                    (output.sizes, &packed.get_or_init(|| contiguous_strides(output.sizes))[..]);
            }
        }
        let serial_dims = &if result.overlaps_itself() { serial_dims(result, inputs)? } else { Dims::new() };
        let (Formula { op, dtype, scalars, statement, .. }, views) = (*self, &views[..inputs.len()]);
        // SAFETY: the views have one shape, and overlap the output only as the same view or along the serial dimensions.
        unsafe { on.submit(&Work { op, dtype, scalars, result, inputs, output, views, serial_dims, statement }) }
    }
}

#[inline]
fn are_flat(result: &Tensor, inputs: &[&Tensor]) -> bool {
    result.is_contiguous() && inputs.iter().all(|x| x.is_contiguous())
}

#[inline]
fn flattened<'a, A: Access>(view: View<'a, A>, length: Option<&'a [usize; 1]>) -> View<'a, A> {
    length.map_or(view, |sizes| View { sizes, strides: &[1], ..view })
}

/// Whether writing the result could change elements of `x` before they are read. A result that overlaps itself is
/// written in order instead, as in Torch7.
#[inline]
fn is_in_the_way(x: &Tensor, result: &Tensor) -> bool {
    x.overlaps_in_part(result) && !result.overlaps_itself()
}

/// The dimensions of a result that overlaps itself which must be visited one position at a time.
fn serial_dims(result: &Tensor, inputs: &[&Tensor]) -> Result<Dims> {
    result.check_work()?;
    let is_entangled = inputs.iter().any(|x| x.overlaps_in_part(result));
    let parallel = if is_entangled { Dims::new() } else { independent_dims(result.sizes(), result.strides()) };
    Ok((0..result.rank()).filter(|dim| !parallel.contains(dim)).collect())
}
