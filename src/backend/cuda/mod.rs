//! The back end that computes on an NVIDIA card. `primitives` stands on `libraries`, and both on `runtime`.

mod libraries;
mod primitives;
mod runtime;

pub use runtime::{
    Argument, Card, DeviceBlock, Fence, Launch, PROPERTIES, ScriptKernel, Stopwatch, Stream, StreamKind, USES_SLABS,
    driver, loader, pinned, probe_cache,
};
