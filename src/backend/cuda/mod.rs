//! The back end that computes on an NVIDIA card. `primitives` stands on `libraries`, and both on `runtime`.

mod libraries;
mod primitives;
mod runtime;

pub use libraries::nccl;
pub use runtime::{
    Argument, Card, DeviceBlock, Effort, Fence, IS_CACHING, Launch, PROPERTIES, ReplayCounts, Route, ScriptKernel,
    Stopwatch, Stream, StreamKind, Users, driver, is_replay_default, loader, pinned, probe_cache,
};
