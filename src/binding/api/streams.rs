//! Streams, events and BLAS handles.

use super::prelude::*;
use crate::backend::cuda::StreamKind;
use crate::binding::lua;
use crate::context::{Event, StreamId};
use crate::ops::devices;

impl Named for Event {
    const CLASS: &'static str = "cutorch.Event";
}

functions! { |ctx, call|
    /// Makes streams 1 to `count` available on every device. Non-blocking ones run beside the default stream too.
    cutorch reserveStreams {
        (count: usize, nonblocking: Option<bool>) => {
            let kind = if nonblocking == Some(true) { StreamKind::NonBlocking } else { StreamKind::Blocking };
            ctx.devices.reserve_streams(count, kind)
        },
    }
    /// How many streams there are besides the default one.
    cutorch getNumStreams { () -> "integer" => Ok(ctx.devices.stream_count()) }
    /// The current stream; 0 is the default one.
    cutorch getStream { () -> "integer" => Ok(ctx.devices.current_stream()) }
    /// Chooses the current stream of every device.
    cutorch setStream { (stream: i64) => ctx.set_stream(ctx.devices.stream_number(stream)?) }
    /// Goes back to the default stream.
    cutorch setDefaultStream { () => ctx.set_stream(0) }
    /// Waits for a stream of the current device, and raises any error that its work has left.
    cutorch streamSynchronize { (stream: i64) => ctx.wait_for_stream(stream_on(ctx, ctx.devices.current(), stream)?) }
    /// Puts a stream's later work after what the listed streams of the current device hold now.
    cutorch streamWaitFor {
        (stream: i64, streams: Table) => {
            let card = ctx.devices.current();
            ctx.order_after(stream_on(ctx, card, stream)?, &streams_on(ctx, card, streams)?)
        },
    }
    /// As `streamWaitFor`, with a list of streams under each device's number.
    cutorch streamWaitForMultiDevice {
        (device: i64, stream: i64, streams: Table) => {
            ctx.order_after(stream_on(ctx, ctx.devices.ordinal(device)?, stream)?, &streams_by_device(ctx, streams)?)
        },
    }
    /// Puts the later work of each listed stream of the current device after what all of them hold now.
    cutorch streamBarrier { (streams: Table) => ctx.barrier(&streams_on(ctx, ctx.devices.current(), streams)?) }
    /// As `streamBarrier`, with a list of streams under each device's number.
    cutorch streamBarrierMultiDevice { (streams: Table) => ctx.barrier(&streams_by_device(ctx, streams)?) }
    /// Keeps the current stream busy for a number of clock cycles.
    cutorch _sleep { (cycles: usize) => devices::sleep(ctx, cycles) }

    /// Makes BLAS handles 1 to `count` available. The choice changes nothing, as each stream has its own.
    cutorch reserveBlasHandles { (count: usize) => ctx.devices.reserve_blas_handles(count) }
    /// How many BLAS handles there are.
    cutorch getNumBlasHandles { () -> "integer" => Ok(ctx.devices.blas_handles().0) }
    /// The current BLAS handle.
    cutorch getBlasHandle { () -> "integer" => Ok(ctx.devices.blas_handles().1) }
    /// Chooses the current BLAS handle.
    cutorch setBlasHandle { (handle: i64) => ctx.devices.set_blas_handle(handle) }

    native Event { () => ctx.record_event(ctx.current_stream()).map(Event::into_value) }
    native waitOn { (event: Object<Event>) => ctx.wait_on_event(ctx.current_stream(), event) }
}

fn stream_on(ctx: &Context, card: u8, number: i64) -> Result<StreamId> {
    Ok((card, ctx.devices.stream_number(number)?))
}

/// The values of the table, whatever their keys.
fn streams_on(ctx: &Context, card: u8, numbers: lua::Table) -> Result<Vec<StreamId>> {
    let mut streams = Vec::new();
    numbers.for_each(|_, number| stream_on(ctx, card, number.integer()?).map(|stream| streams.push(stream)))?;
    Ok(streams)
}

fn streams_by_device(ctx: &Context, lists: lua::Table) -> Result<Vec<StreamId>> {
    let mut streams = Vec::new();
    lists.for_each(|device, list| match list {
        Arg::Table(list) => {
            streams_on(ctx, ctx.devices.ordinal(device.integer()?)?, list).map(|more| streams.extend(more))
        }
        other => Err(other.unexpected("a list of streams")),
    })?;
    Ok(streams)
}
