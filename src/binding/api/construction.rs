//! Making, resizing, filling and converting tensors.

use super::prelude::*;
use crate::backend::host::filled as filled_with;
use crate::binding::call::{Integers, integers, sizes};
use crate::binding::lua;
use crate::context::Executor;
use crate::dtype::{Element, with_dtype};
use crate::error::{bail, ensure};
use crate::layout::{Dims, Layout, MAX_RANK};
use crate::ops::{copy, pointwise, shape};

functions! { |ctx, call|
    native new_tensor { (class: Class, args: Rest) => construct(ctx, class, args) }
    /// Makes `x` view what the constructor would give for these arguments.
    method set { (x: Receiver, args: Rest) => construct(ctx, x.class(), args).map(|tensor| *x = tensor) }
    /// Gives `x` these sizes, contiguous unless they are its own or strides are given. Its storage grows if it must.
    method resize {
        (x: Receiver, sizes: Sizes) => x.resize(ctx, sizes),
        (x: Receiver) => x.resize(ctx, &[]),
        (x: Receiver, sizes: AnyStorage, strides: Option<AnyStorage>) => {
            let layout = geometry(ctx, x.layout().offset(), &call.args[1..], false)?;
            if strides.is_some() { x.set_layout(ctx, layout) } else { x.resize(ctx, layout.sizes()) }
        },
    }
    /// Resizes `x` to the sizes of another tensor.
    method resizeAs { (x: Receiver, template: AnyTensor) => x.resize(ctx, template.sizes()) }

    /// Sets every element.
    maths fill { (x: Receiver, value: Scalar) => pointwise::fill(ctx, x, value) }
    /// Sets every element to 0.
    maths zero { (x: Receiver) => pointwise::fill(ctx, x, Scalar::ZERO) }
    /// A tensor of zeros.
    maths zeros { (res: Dst, sizes: Sizes) => filled(ctx, res, sizes, Scalar::ZERO) }
    /// A tensor of ones.
    maths ones { (res: Dst, sizes: Sizes) => filled(ctx, res, sizes, Scalar::ONE) }

    /// Copies the elements of a tensor of any class and shape with as many, in row-major order.
    method copy { (x: Receiver, source: AnyTensor) => copy::copy(ctx, x, source) }
    /// A contiguous copy.
    method clone { (x: Tensor) -> "Tensor" => copy::clone(ctx, x) }
    /// `x` itself if it is contiguous, else a copy that is.
    method contiguous {
        (x: Tensor) -> "Tensor" => if x.is_contiguous() { Ok(Value::Argument(0)) } else { copy::clone(ctx, x).map(Value::from) },
    }
    /// The name of the class; or `x` in another class, copied unless that is its own.
    method type {
        (x: Tensor, name: Option<Class>) -> "string|Tensor" => match name {
            Some(class) => convert(ctx, x, class),
            None => Ok(x.class().to_string().into()),
        },
    }
    /// `x` in the class of another tensor.
    method typeAs { (x: Tensor, template: AnyTensor) -> "Tensor" => convert(ctx, x, template.class()) }
    /// A copy with other sizes, one of which may be -1.
    maths reshape { (res: Out, x: Tensor, sizes: SignedSizes) => shape::reshape(ctx, res, x, sizes) }
    /// Copies of `x` side by side, so many along each dimension.
    maths repeatTensor { (res: Out, x: Tensor, repeats: Sizes) => shape::repeat(ctx, res, x, repeats) }
}

fn filled(ctx: &Context, result: &mut Tensor, sizes: &[usize], value: Scalar) -> Result<()> {
    result.resize_result(ctx, sizes)?;
    pointwise::fill(ctx, result, value)
}

fn convert(ctx: &Context, x: &Tensor, class: Class) -> Result<Value> {
    if class == x.class() { Ok(Value::Argument(0)) } else { Ok(copy::converted(ctx, x, class)?.into_owned().into()) }
}

fn construct(ctx: &Context, class: Class, args: &[Arg]) -> Result<Tensor> {
    let (mut tensor, layout) = match args {
        [] => return Ok(Tensor::empty(class)),
        // What follows a table or a tensor is ignored, as in Torch7.
        [Arg::Table(table), ..] => return from_table(ctx, class, *table),
        [Arg::Tensor(_, own), ..] if *own == class => return args[0].tensor(),
        // For LongTensor, as in Torch7, a LongStorage is the data and not the sizes.
        [Arg::Storage(userdata, own), rest @ ..]
            if *own == class && !rest.first().is_some_and(Arg::is_long_storage) =>
        {
            let whole = Tensor::of_storage(&userdata.storage()?)?;
            let [offset, rest @ ..] = rest else { return Ok(whole) };
            (whole, geometry(ctx, offset.position("storage offset")?, rest, true)?)
        }
        [first, ..] if first.is_long_storage() || first.as_real().is_some() => {
            (Tensor::empty(class), geometry(ctx, 0, args, false)?)
        }
        [Arg::Tensor(_, own)] => bail!("a {class} cannot view a {own}: copy it with :{}()", class.conversion()),
        [first, ..] => return Err(first.unexpected(&format!("sizes, a table, a {class} or its storage"))),
    };
    tensor.set_layout(ctx, layout)?;
    Ok(tensor)
}

/// Reads LongStorages of sizes and strides, or numbers: sizes, or sizes and strides in turn.
fn geometry(ctx: &Context, offset: usize, args: &[Arg], in_turn: bool) -> Result<Layout> {
    let (wanted, strides): (Integers, Integers) = match args {
        [first, Arg::Nil] if first.is_long_storage() => (integers(ctx, &args[..1])?, Integers::new()),
        [first, second] if first.is_long_storage() => {
            ensure!(second.is_long_storage(), "{}", second.unexpected("torch.LongStorage"));
            let (sizes, strides) = (integers(ctx, &args[..1])?, integers(ctx, &args[1..])?);
            ensure!(sizes.len() == strides.len(), "provided stride and size are inconsistent");
            (sizes, strides)
        }
        [first, ..] if in_turn && !first.is_long_storage() => {
            let every_other = |start| args.iter().skip(start).step_by(2).map(Arg::integer).collect::<Result<_>>();
            (every_other(0)?, every_other(1)?)
        }
        _ => (integers(ctx, args)?, Integers::new()),
    };
    let sizes = sizes(&wanted)?;
    // A missing or negative stride is the one that packs its dimension tightly.
    let mut filled = Dims::from_elem(1, sizes.len());
    for dim in (0..sizes.len()).rev() {
        let tight = sizes.get(dim + 1).map_or(1, |size| size.saturating_mul(filled[dim + 1]));
        filled[dim] = strides.get(dim).and_then(|&stride| usize::try_from(stride).ok()).unwrap_or(tight);
    }
    Layout::new(offset, &sizes, &filled)
}

pub(super) fn from_table(ctx: &Context, class: Class, table: lua::Table) -> Result<Tensor> {
    let mut sizes = Dims::new();
    measure(Arg::Table(table), &mut sizes)?;
    let tensor = Tensor::new(ctx, class, &sizes)?;
    let length = tensor.count() * class.dtype.size();
    if let Some(start) = Executor::host_run(&tensor, class.dtype) {
        // SAFETY: the door has checked the run, which nothing else knows yet.
        let mut bytes = unsafe { std::slice::from_raw_parts_mut(start as *mut u8, length) };
        return flatten(Arg::Table(table), &sizes, class, &mut bytes).map(|()| tensor);
    }
    let mut bytes = filled_with(0, length)?;
    flatten(Arg::Table(table), &sizes, class, &mut &mut bytes[..])?;
    tensor.storage().map(|storage| storage.write_bytes(ctx, 0, &bytes)).transpose()?;
    Ok(tensor)
}

/// Follows the first item of each level.
fn measure(arg: Arg, sizes: &mut Dims) -> Result<()> {
    let Arg::Table(table) = arg else { return Ok(()) };
    ensure!(sizes.len() < MAX_RANK, "a tensor has at most {MAX_RANK} dimensions, but the tables nest deeper");
    sizes.push(table.len());
    table.item(1, |item| measure(item, sizes))
}

/// Fills the start of `bytes`, and leaves the rest there.
fn flatten(arg: Arg, sizes: &[usize], class: Class, bytes: &mut &mut [u8]) -> Result<()> {
    let size_of_one = class.dtype.size();
    match (arg, sizes) {
        (Arg::Table(table), [size, inner @ ..]) => {
            ensure!(table.len() == *size, "invalid tensor sizes: a table has {} items, not {size}", table.len());
            const BATCH: usize = 32;
            let mut numbers = [0.0; BATCH];
            for skipped in (0..*size).step_by(BATCH) {
                let numbers = &mut numbers[..BATCH.min(size - skipped)];
                if inner.is_empty() && table.numbers(skipped, numbers)? {
                    let places = bytes.split_off_mut(..numbers.len() * size_of_one).expect("the sizes are checked");
                    with_dtype!(class.dtype, T => for (place, number) in places.chunks_exact_mut(size_of::<T>()).zip(numbers) {
                        place.copy_from_slice(bytemuck::bytes_of(&number.cast::<T>()));
                    });
                    continue;
                }
                for number in skipped + 1..=skipped + numbers.len() {
                    table.item(number, |item| flatten(item, inner, class, bytes))?;
                }
            }
            Ok(())
        }
        (_, []) => {
            let Ok(value) = arg.scalar(class.dtype) else {
                bail!("invalid element (not a number): {}", arg.type_name())
            };
            let place = bytes.split_off_mut(..size_of_one).expect("the sizes are checked");
            place.copy_from_slice(&value.to_bytes(class.dtype)[..size_of_one]);
            Ok(())
        }
        _ => bail!("invalid tensor definition: {}", arg.unexpected("table")),
    }
}
