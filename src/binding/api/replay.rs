//! Switching replay, and its counts.

use super::prelude::*;

functions! { |ctx, call|
    /// Turns on or off the launching of repeated work as CUDA graphs.
    rcutorch setReplay { (enabled: bool) => ctx.devices.set_replay(enabled) }
    /// Whether replay is on.
    rcutorch getReplay { () -> "boolean" => Ok(ctx.devices.is_replaying()) }
    /// Counts of this state's commands (`direct`, `replayed`, `patched`) and graphs (`built`, `kept`, `launches`,
    /// `failures`), and `lastFailure`. Work that still waits is not counted.
    rcutorch replayStats { () -> "table" => Ok(stats(ctx)) }
}

fn stats(ctx: &Context) -> Value {
    let counts = ctx.devices.replay_counts();
    Value::record([
        ("direct", counts.direct.into()),
        ("replayed", counts.replayed.into()),
        ("patched", counts.patched.into()),
        ("built", counts.built.into()),
        ("kept", counts.kept.into()),
        ("launches", counts.launches.into()),
        ("failures", counts.failures.into()),
        ("lastFailure", counts.last_failure.into()),
    ])
}
