//! Collectives on Cuda tensors, among the processes of a world or among the cards of this one.
//!
//! A call that has launched one must not be repeated, so what fails after that is never "out of memory".

use std::cell::RefCell;
use std::rc::Rc;

use super::copy::{copy, copy_on};
use crate::backend::cuda::nccl::{Buffers, Clique, Collective, Reduction, World};
use crate::backend::cuda::{Stream, StreamKind};
use crate::class::Device;
use crate::context::{Context, Executor};
use crate::error::{Error, Result, bail, ensure};
use crate::layout::Dims;
use crate::tensor::Tensor;

const NEED: &str = "NCCL needs";

pub fn reduction(name: &str) -> Result<Reduction> {
    Ok(match name {
        "sum" => Reduction::Sum,
        "mean" => Reduction::Mean,
        "prod" => Reduction::Product,
        "max" => Reduction::Max,
        "min" => Reduction::Min,
        _ => bail!("the reduction is sum, mean, prod, max or min, not '{name}'"),
    })
}

fn check_operand(collective: Collective, x: &Tensor, ranks: usize) -> Result<()> {
    let class = x.class();
    ensure!(class.cuda, "a Cuda tensor expected, got a {class}");
    if let Collective::Sum { root } | Collective::Broadcast { root } = collective {
        ensure!(root < ranks, "invalid root: there are {ranks} to choose from");
    }
    match collective.reduction() {
        Some(Reduction::Mean) => ensure!(!class.dtype.is_integer(), "a {class} cannot hold a mean"),
        Some(Reduction::Sum) | None => {}
        Some(_) => ensure!(!class.dtype.is_complex(), "a {class} has only sums and means"),
    }
    x.check_bounds()
}

fn check_result(result: &Tensor, x: &Tensor) -> Result<()> {
    ensure!(result.class() == x.class(), "the result is a {}, but the input a {}", result.class(), x.class());
    ensure!(!result.overlaps_itself(), "the result is expanded, so it cannot be written");
    result.check_bounds()
}

/// An input and its result as NCCL takes them, which nearly always is as they are.
struct Packed<'a> {
    source: Tensor,
    target: Tensor,
    result: &'a Tensor,
}

impl<'a> Packed<'a> {
    fn new(ctx: &Context, collective: Collective, result: &'a Tensor, x: &Tensor) -> Result<Packed<'a>> {
        let (device, dtype) = (x.device(ctx), collective.travels_as(x.dtype()));
        let is_ready = |tensor: &Tensor| tensor.is_contiguous() && tensor.dtype() == dtype;
        let source = if is_ready(x) { x.clone() } else { copy_on(ctx, device, dtype, x)? };
        let target = match result {
            _ if result.is_set_to(x) => source.clone(),
            _ if is_ready(result) && !result.overlaps(&source) => result.clone(),
            _ => Tensor::on(ctx, device, dtype, result.sizes())?,
        };
        Ok(Packed { source, target, result })
    }

    fn buffers<'e>(&'e self, on: &'e Executor) -> Result<Buffers<'e>> {
        on.gpu(NEED)?.card.bind()?;
        Ok(Buffers { source: on.read(&self.source)?, target: on.write(&self.target)? })
    }

    fn unpack(&self, ctx: &Context) -> Result<()> {
        match self.target.is_set_to(self.result) {
            true => Ok(()),
            false => copy(ctx, self.result, &self.target).map_err(Error::device),
        }
    }
}

fn home(world: &World) -> Device {
    Device::Card(world.card.ordinal as u8)
}

fn check_at_home(ctx: &Context, tensor: &Tensor) -> Result<()> {
    let Some(home) = World::get().map(home) else { return Ok(()) };
    let device = tensor.device(ctx);
    ensure!(device == home, "a tensor is on {device}, but the process has joined with {home}");
    Ok(())
}

/// Gathering and scattering are along the first dimension. A process that has joined no others only copies.
pub fn among_processes(ctx: &Context, collective: Collective, result: &mut Tensor, x: &Tensor) -> Result<()> {
    let ranks = World::get().map_or(1, |world| world.size);
    check_operand(collective, x, ranks).and_then(|()| check_result(result, x))?;
    check_at_home(ctx, x).and_then(|()| check_at_home(ctx, result))?;
    let mut sizes = Dims::from_slice(x.sizes());
    match (collective, sizes.first_mut()) {
        (Collective::AllGather, Some(rows)) => *rows = rows.saturating_mul(ranks),
        (Collective::ReduceScatter(_), Some(rows)) => {
            ensure!(rows.is_multiple_of(ranks), "{rows} rows cannot be split evenly among {ranks} processes");
            *rows /= ranks;
        }
        _ => {}
    }
    result.resize_result(ctx, &sizes)?;
    let Some(world) = World::get().filter(|_| !x.is_empty()) else {
        return if result.is_set_to(x) { Ok(()) } else { copy(ctx, result, x) };
    };
    let packed = Packed::new(ctx, collective, result, x)?;
    let on = ctx.on_device(home(world))?;
    // SAFETY: both are on the world's card, and the result has just been given its size.
    unsafe { world.run(on.gpu(NEED)?, collective, &[packed.buffers(&on)?]) }?;
    drop(on);
    packed.unpack(ctx)
}

/// A stream that scripts cannot name, and that runs beside the one which keeps it.
struct Beside(Stream);

fn beside(stream: &Stream) -> Result<Rc<Beside>> {
    stream.handle(|| Stream::new(stream.card, StreamKind::NonBlocking, Some(stream)).map(Beside))
}

/// Averages each tensor over the processes, beside the current stream's later work, until `await_averages`.
pub fn start_averages(ctx: &Context, tensors: &[Tensor]) -> Result<()> {
    let Some(world) = World::get() else { return Ok(()) };
    let mean = Collective::AllReduce(Reduction::Mean);
    for x in tensors {
        check_operand(mean, x, world.size).and_then(|()| check_at_home(ctx, x))?;
        ensure!(x.is_contiguous(), "a contiguous tensor expected");
    }
    let on = ctx.on_device(home(world))?;
    let (stream, mut all) = (on.gpu(NEED)?, Vec::new());
    let Beside(other) = &*beside(stream)?;
    for x in tensors {
        all.push(Buffers { source: on.read(x)?, target: on.write(x)? });
        let allocation = x.storage().expect("the door refuses an empty tensor").allocation();
        allocation.users().map(|users| users.admit(other.queue())).transpose()?;
    }
    other.queue().wait_for(&stream.queue().fence()?)?;
    // SAFETY: each is on the world's card and is its own result, and its block knows of the other stream.
    unsafe { world.run(other, mean, &all) }
}

/// Puts the current stream's later work after the averages. The host goes on.
pub fn await_averages(ctx: &Context) -> Result<()> {
    let Some(world) = World::get() else { return Ok(()) };
    let on = ctx.on_device(home(world))?;
    let stream = on.gpu(NEED)?;
    stream.queue().wait_for(&beside(stream)?.0.queue().fence()?)
}

/// Each input must be on a card of its own, with its result, which has the right number of elements already.
pub fn check_among_cards(ctx: &Context, collective: Collective, results: &[Tensor], inputs: &[Tensor]) -> Result<()> {
    let ([first, ..], ranks) = (inputs, inputs.len()) else { bail!("the list of inputs is empty") };
    ensure!(results.len() == ranks, "there are {ranks} inputs, but {} outputs", results.len());
    for (rank, (result, x)) in results.iter().zip(inputs).enumerate() {
        check_operand(collective, x, ranks).and_then(|()| check_result(result, x))?;
        ensure!(x.class() == first.class(), "the inputs are a {} and a {}", first.class(), x.class());
        if x.count() != first.count() {
            return Err(Error::shapes("the inputs differ in size", first.sizes(), x.sizes()));
        }
        let fits = match collective {
            Collective::AllGather => x.count().checked_mul(ranks) == Some(result.count()),
            Collective::ReduceScatter(_) => result.count().checked_mul(ranks) == Some(x.count()),
            _ => result.count() == x.count(),
        };
        if !fits {
            return Err(Error::shapes("an output does not fit its input", result.sizes(), x.sizes()));
        }
        let device = x.device(ctx);
        let is_alone = inputs[..rank].iter().all(|other| other.device(ctx) != device);
        ensure!(x.is_empty() || is_alone, "two inputs are on {device}");
        ensure!(x.is_empty() || result.device(ctx) == device, "input and output not on same device");
    }
    Ok(())
}

/// The cliques whose first card is this stream's. Connecting one takes seconds.
#[derive(Default)]
struct Cliques(RefCell<Vec<Rc<Clique>>>);

fn clique_of(ctx: &Context, streams: &[&Stream]) -> Result<Rc<Clique>> {
    let cards: Vec<_> = streams.iter().map(|stream| stream.card).collect();
    let keeper = ctx.devices.numbered_stream(cards[0].ordinal as u8, 0)?.expect("the cards are real");
    let Cliques(known) = &*keeper.handle(|| Ok(Cliques::default()))?;
    let has_them =
        |clique: &&Rc<Clique>| clique.cards().map(|card| card.ordinal).eq(cards.iter().map(|card| card.ordinal));
    if let Some(clique) = known.borrow().iter().find(has_them) {
        return Ok(clique.clone());
    }
    Clique::new(&cards).map(|clique| known.borrow_mut().push_mut(Rc::new(clique)).clone())
}

/// Runs in the current stream of each card.
pub fn among_cards(ctx: &Context, collective: Collective, results: &[Tensor], inputs: &[Tensor]) -> Result<()> {
    check_among_cards(ctx, collective, results, inputs)?;
    if inputs[0].is_empty() {
        return Ok(());
    }
    let pack = |(result, x)| Packed::new(ctx, collective, result, x);
    let packed = results.iter().zip(inputs).map(pack).collect::<Result<Vec<_>>>()?;
    let executors = inputs.iter().map(|x| ctx.on_device(x.device(ctx))).collect::<Result<Vec<_>>>()?;
    let streams = executors.iter().map(|on| on.gpu(NEED)).collect::<Result<Vec<_>>>()?;
    let buffers = packed.iter().zip(&executors).map(|(own, on)| own.buffers(on)).collect::<Result<Vec<_>>>()?;
    let clique = clique_of(ctx, &streams)?;
    // SAFETY: the checks above are those that it asks for.
    unsafe { clique.run(collective, &streams.into_iter().zip(buffers).collect::<Vec<_>>()) }?;
    drop(executors);
    packed.iter().try_for_each(|own| own.unpack(ctx))
}
