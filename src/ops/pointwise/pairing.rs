//! Bringing operands of one count to one shape, and making aliasing harmless.

use smallvec::SmallVec;

use crate::backend::View;
use crate::backend::host::Lanes;
use crate::backend::pointwise::{MAX_INPUTS, MAX_SCALARS, Op, Program, Step};
use crate::class::Device;
use crate::context::{Context, Executor};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::layout::{Dims, independent_dims, same};
use crate::ops::copy::copy_on;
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
    given: &[Scalar],
) -> Result<()> {
    if result.is_empty() || device == Device::Host && run_directly(op, dtype, result, inputs, given).is_some() {
        return Ok(());
    }
    run_as_program(ctx, device, op, dtype, result, inputs, given)
}

/// Runs the commonest small host calls with no planning: contiguous operands of the formula's own types, each the
/// result itself or apart from it. It declines any other.
#[inline(always)]
fn run_directly(op: &'static Op, dtype: DType, result: &Tensor, inputs: &[&Tensor], scalars: &[Scalar]) -> Option<()> {
    let (count, value_type) = (result.count(), op.value_type(dtype));
    let output = Executor::host_run(result, value_type).filter(|_| count <= Lanes::DIRECT)?;
    let (input_bytes, output_bytes) = (count * dtype.size(), count * value_type.size());
    let may_be_result = input_bytes == output_bytes && count < Lanes::SHORT;
    let mut addresses = [0; MAX_INPUTS];
    for (address, x) in addresses.iter_mut().zip(inputs) {
        *address = Executor::host_run(x, dtype).filter(|&input| {
            input + input_bytes <= output || output + output_bytes <= input || input == output && may_be_result
        })?;
    }
    // SAFETY: the door has checked each run, and they have the types and the overlaps that lanes allow.
    unsafe { Lanes::run(op, dtype, scalars, count, output, addresses) };
    Some(())
}

#[inline(never)]
fn run_as_program(
    ctx: &Context,
    device: Device,
    op: &'static Op,
    dtype: DType,
    result: &Tensor,
    inputs: &[&Tensor],
    given: &[Scalar],
) -> Result<()> {
    let again = |result: &Tensor, inputs: &[Tensor]| {
        run(ctx, device, op, dtype, result, &inputs.iter().collect::<SmallVec<[_; MAX_INPUTS]>>(), given)
    };
    let flat = result.is_contiguous() && inputs.iter().all(|x| x.is_contiguous());
    if !flat && !inputs.iter().all(|x| same(x.sizes(), result.sizes())) {
        let (result, inputs) = in_one_shape(ctx, device, result, inputs)?;
        return again(&result, &inputs);
    }

    let on = ctx.without_flush(device)?;
    let count = [result.count()];
    let paired = |view| if flat { View { sizes: &count, strides: &[1], ..view } } else { view };
    let output = paired(on.write(result)?);
    let (mut operands, mut known) = ([output; 1 + MAX_INPUTS], 1);
    let Some(mut storages) = result.storage().map(|storage| [storage; 1 + MAX_INPUTS]) else { return Ok(()) };
    let mut step = Step { op, dtype, output: 0, inputs: [0; MAX_INPUTS] };
    let mut is_entangled = false;
    for (number, x) in inputs.iter().enumerate() {
        let input = paired(on.read(x)?);
        let is_same =
            |other: &View| other.dtype == input.dtype && other.footprint().is_identical_to(&input.footprint());
        step.inputs[number] = operands[..known].iter().position(is_same).unwrap_or_else(|| {
            is_entangled |= input.footprint().overlaps(&output.footprint());
            (operands[known], storages[known]) = (input, x.storage().unwrap_or(storages[0]));
            known += 1;
            known - 1
        }) as u8;
    }

    let mut serial_dims = Dims::new();
    if result.overlaps_itself() {
        result.check_work()?;
        let parallel = if is_entangled { Dims::new() } else { independent_dims(result.sizes(), result.strides()) };
        serial_dims.extend((0..result.rank()).filter(|dim| !parallel.contains(dim)));
    } else if is_entangled {
        let apart = |(x, &operand): (&&Tensor, &u8)| match operand != 0 && x.overlaps(result) {
            true => copy_on(ctx, device, x.dtype(), x),
            false => Ok((*x).clone()),
        };
        return again(result, &inputs.iter().zip(&step.inputs).map(apart).collect::<Result<Vec<_>>>()?);
    }
    let scalars: [Scalar; MAX_SCALARS] = std::array::from_fn(|i| given.get(i).copied().unwrap_or(Scalar::ZERO));
    let (operands, steps, scalars) = (&operands[..known], &[step], &[scalars]);
    on.submit(&Program { operands, steps, scalars, serial_dims: &serial_dims, unstored: 0 }, &storages[..known])
}

/// Views of all the operands in the shape of one of them. Where strides allow none, inputs are copied.
fn in_one_shape(ctx: &Context, device: Device, result: &Tensor, inputs: &[&Tensor]) -> Result<(Tensor, Vec<Tensor>)> {
    let all_in = |x: &&Tensor| {
        Some((result.reshaped(x.sizes())?, inputs.iter().map(|y| y.reshaped(x.sizes())).collect::<Option<_>>()?))
    };
    if let Some(views) = std::iter::once(&result).chain(inputs).find_map(all_in) {
        return Ok(views);
    }
    let in_result_shape = |x: &&Tensor| match x.reshaped(result.sizes()) {
        Some(view) => Ok(view),
        None => {
            let copy = Tensor::on(ctx, device, x.dtype(), result.sizes())?;
            crate::ops::copy::copy(ctx, &copy, x).map(|()| copy)
        }
    };
    Ok((result.clone(), inputs.iter().map(in_result_shape).collect::<Result<_>>()?))
}
