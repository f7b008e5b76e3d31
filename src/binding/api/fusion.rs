//! Switching fusion, and what `rcutorch.fuse` is made of.

use super::prelude::*;

functions! { |ctx, call|
    /// Turns automatic fusion on or off. A sequence is fused once it has been seen `sightings` times.
    rcutorch setFusion {
        (enabled: bool, sightings: Option<usize>) => {
            ctx.set_fusion(enabled, sightings.map(|count| count.try_into().unwrap_or(u32::MAX)))
        },
    }
    /// Whether automatic fusion is on.
    rcutorch getFusion { () -> "boolean" => Ok(ctx.fusion.is_enabled()) }

    /// Has convolutions keep their results channels-last always, never, or with `nil` where a card gains by it.
    rcutorch setChannelsLast {
        (enabled: Option<bool>) => {
            ctx.channels_last.is_enabled.set(enabled);
            Ok(())
        },
    }
    /// What `setChannelsLast` or `RCUTORCH_CHANNELS_LAST` has chosen, if anything.
    rcutorch getChannelsLast { () -> "boolean?" => Ok(ctx.channels_last.is_enabled.get().map_or(Value::Nil, Value::from)) }

    native reorderings { () => Ok(ctx.channels_last.reorderings.get()) }
    native launch_waiting { () => if ctx.fusion.is_tracing() { Ok(()) } else { ctx.flush() } }
    native is_tracing { () => Ok(ctx.fusion.is_tracing()) }
    native begin_trace { () => ctx.begin_trace() }
    native end_trace { (succeeded: bool) => ctx.end_trace(succeeded) }
    native keep {
        (x: AnyTensor) => {
            x.storage().inspect(|storage| ctx.fusion.keep(storage));
            Ok(())
        },
        (s: AnyStorage) => {
            ctx.fusion.keep(s);
            Ok(())
        },
    }
}
