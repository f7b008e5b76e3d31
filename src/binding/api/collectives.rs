//! What `rcutorch.distributed` and the package `nccl` are made of.

use std::time::Duration;

use super::prelude::*;
use crate::backend::cuda::loader;
use crate::backend::cuda::nccl::{Collective, Reduction, World};
use crate::binding::lua;
use crate::class::Device;
use crate::error::{Error, bail, ensure};
use crate::ops::collective::{self, among_processes, reduction};

functions! { |ctx, call|
    native init { (rank: usize, size: usize, address: Text, seconds: f64) => join(ctx, rank, size, address, seconds) }
    native setTimeout { (seconds: f64) => timeout(seconds).map(|timeout| _ = World::get().inspect(|world| world.set_timeout(timeout))) }
    native allReduce {
        (x: Receiver, how: Option<Text>) => in_place(ctx, Collective::AllReduce(reduction(how.unwrap_or("sum"))?), x),
    }
    native broadcast { (x: Receiver, root: Option<usize>) => in_place(ctx, Collective::Broadcast { root: root.unwrap_or(0) }, x) }
    native allGather { (res: Out, x: Tensor) => among_processes(ctx, Collective::AllGather, res, x) }
    native reduceScatter {
        (res: Out, x: Tensor, how: Option<Text>) => {
            among_processes(ctx, Collective::ReduceScatter(reduction(how.unwrap_or("sum"))?), res, x)
        },
    }
    native start_averages { (list: Table) => collective::start_averages(ctx, &tensors(list)?) }
    native await_averages { () => collective::await_averages(ctx) }

    native load_nccl { () => loader::NCCL.require().map(drop) }
    native nccl {
        (name: Text, outputs: Table, inputs: Table, root: Position) => {
            // The host back end has no NCCL, and Lua does the work after these checks.
            let run = if ctx.devices.are_real()? { collective::among_cards } else { collective::check_among_cards };
            run(ctx, named(name, root)?, &tensors(outputs)?, &tensors(inputs)?)
        },
    }
}

fn join(ctx: &Context, rank: usize, size: usize, address: &str, seconds: f64) -> Result<()> {
    ensure!(rank < size && i32::try_from(size).is_ok(), "there is no rank {rank} among {size} processes");
    let on = ctx.on_device(Device::Card(ctx.devices.current()))?;
    World::join(on.gpu("several processes each need")?.card, rank, size, address, timeout(seconds)?)
}

fn timeout(seconds: f64) -> Result<Duration> {
    const MONTH: f64 = 30.0 * 24.0 * 3600.0;
    ensure!(seconds > 0.0 && seconds <= MONTH, "the time-out must be above 0 and at most {MONTH} s, not {seconds}");
    Duration::try_from_secs_f64(seconds).map_err(Error::invalid)
}

fn in_place(ctx: &Context, collective: Collective, x: &mut Tensor) -> Result<()> {
    let source = x.clone();
    among_processes(ctx, collective, x, &source)
}

fn tensors(list: lua::Table) -> Result<Vec<Tensor>> {
    list.items(|item| item.tensor())
}

fn named(name: &str, root: usize) -> Result<Collective> {
    Ok(match name {
        "allReduce" => Collective::AllReduce(Reduction::Sum),
        "reduce" => Collective::Sum { root },
        "bcast" => Collective::Broadcast { root },
        "allGather" => Collective::AllGather,
        "reduceScatter" => Collective::ReduceScatter(Reduction::Sum),
        _ => bail!("there is no collective {name}"),
    })
}
