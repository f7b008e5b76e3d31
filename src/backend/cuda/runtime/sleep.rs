//! Holding a stream up, which lets scripts test their ordering of streams.

use super::{Effort, Header, Kernel, Launch, Stream, params};
use crate::error::Result;

#[derive(Clone, PartialEq, Eq, Hash)]
struct SleepKernel;

params! {
    struct Params(kernel: SleepKernel) {
        cycles: i64,
    }
}

impl Kernel for SleepKernel {
    type Params<'a> = Params<'a>;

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

    pub fn spin(&self, cycles: usize) -> Result<()> {
        self.queue().expect(Effort::LONG);
        self.launch(&SleepKernel, Launch::new(1, 1), &Params { cycles: cycles as i64 })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn compiles() {
        crate::backend::cuda::runtime::kernel_tests::assert_compiles([super::SleepKernel]);
    }
}
