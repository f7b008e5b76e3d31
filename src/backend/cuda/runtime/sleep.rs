//! Holding a stream up, which lets scripts test their ordering of streams.

use super::{Header, Kernel, Launch, Params, Stream};
use crate::error::Result;

#[derive(Clone, PartialEq, Eq, Hash)]
struct SleepKernel;

impl Kernel for SleepKernel {
    fn file(&self) -> &'static str {
        "common/sleep.cu"
    }

    fn specialise(&self, _: &mut Header) {}
}

impl Stream {
    /// Scripts time their first sleep to learn the clock rate, so compiling must not be part of it.
    pub fn prepare_sleep(&self) -> Result<()> {
        self.card.within(|| self.function(&SleepKernel, 0).map(drop))
    }

    pub fn sleep(&self, cycles: usize) -> Result<()> {
        self.launch(&SleepKernel, Launch::new(1, 1), Params::new().push(cycles))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn compiles() {
        crate::backend::cuda::runtime::kernel_tests::assert_compiles([super::SleepKernel]);
    }
}
