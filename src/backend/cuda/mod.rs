//! The back end that computes on an NVIDIA card. `primitives` stands on `libraries`, and both on `runtime`.

mod libraries;
mod primitives;
mod runtime;

pub use runtime::{
    Argument, Card, DeviceBlock, Fence, IS_CACHING, Launch, PROPERTIES, Route, ScriptKernel, Stopwatch, Stream,
    StreamKind, Users, driver, loader, pinned, probe_cache,
};
