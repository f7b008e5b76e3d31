//! Cards, streams, memory and kernels. `docs/architecture.md` shows how they stand to each other.

pub mod alarm;
mod arena;
mod card;
mod compile;
pub mod driver;
mod fitness;
mod kernel;
#[cfg(test)]
pub mod kernel_tests;
mod loaded;
pub mod loader;
pub mod params;
pub mod pinned;
mod pool;
mod queue;
mod script_kernel;
mod shared_object;
mod sleep;
mod stopwatch;
pub mod stream;
mod texture;
mod transfer;

pub use arena::Usage;
pub use card::{Card, PROPERTIES};
pub use compile::probe_cache;
pub use kernel::{Header, Kernel, Launch, MAX_THREADS, WARP};
pub use params::Width;
pub(crate) use params::params;
pub use pool::{DeviceBlock, IS_CACHING, Users};
pub use queue::{Effort, Fence, Library, Queue, ReplayCounts, Route, StreamKind, is_replay_default};
pub use script_kernel::{Argument, ScriptKernel};
pub use stopwatch::Stopwatch;
pub use stream::Stream;
