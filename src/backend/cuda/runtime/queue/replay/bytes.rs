//! Small sets and copies as launches of a kernel, so that they need not end a run.

use super::run::Run;
use crate::backend::cuda::runtime::driver::sys;
use crate::backend::cuda::runtime::params::Packed;
use crate::backend::cuda::runtime::queue::command::MAX_WRITE_BYTES;
use crate::backend::cuda::runtime::queue::{Command, Route};
use crate::backend::cuda::runtime::{Card, Header, Kernel, Launch, params};
use crate::backend::{Address, AddressMut};
use crate::error::Result;

/// Beyond this the driver's own ways are quicker.
const MAX_BYTES: usize = 1 << 20;

const THREADS: usize = 128;
const WORD_BYTES: usize = size_of::<u64>();

#[derive(Clone, PartialEq, Eq, Hash)]
struct BytesKernel {
    /// Whether its parameters hold all the bytes, and not one word that is repeated.
    carries_data: bool,
}

impl BytesKernel {
    fn words(&self) -> usize {
        if self.carries_data { MAX_WRITE_BYTES / WORD_BYTES } else { 1 }
    }
}

params! {
    struct Params(kernel: BytesKernel) {
        target: PtrMut("u8"),
        source: Option<Ptr>("u8"),
        bytes: u32,
        is_carried: bool,
        /// Zeros if there is a source.
        words: u64[kernel.words()],
    }
}

impl Kernel for BytesKernel {
    type Params<'a> = Params<'a>;

    fn file(&self) -> &'static str {
        "common/bytes.cu"
    }

    fn specialise(&self, _: &mut Header) {}
}

#[derive(Clone, Copy)]
enum Content<'a> {
    Repeated(u8),
    At(Address<'a>),
    Carried(&'a [u8]),
}

/// A command that the kernel can do.
pub struct Move<'a> {
    target: AddressMut<'a>,
    content: Content<'a>,
    bytes: usize,
}

impl<'a> Move<'a> {
    pub fn of(command: &Command<'a>) -> Option<Move<'a>> {
        let (target, content, bytes) = match *command {
            Command::Set { target, value, bytes } => (target, Content::Repeated(value), bytes),
            Command::Copy { target, source, bytes, route: Route::WithinCard | Route::ToMailbox } => {
                (target, Content::At(source), bytes)
            }
            Command::Write { target, data } => (target, Content::Carried(data), data.len()),
            _ => return None,
        };
        (1..=MAX_BYTES).contains(&bytes).then_some(Move { target, content, bytes })
    }

    /// Tells its kernel from all others. The function itself is not compiled until a graph wants it.
    pub fn signature(&self) -> u64 {
        1 + u64::from(self.kernel().carries_data)
    }

    fn kernel(&self) -> BytesKernel {
        BytesKernel { carries_data: matches!(self.content, Content::Carried(_)) }
    }
}

/// The two kernels, once they are loaded.
#[derive(Default)]
pub struct Movers([Option<sys::CUfunction>; 2]);

impl Movers {
    /// Adds the launch to a run. The card must be bound.
    pub fn add(&mut self, card: &'static Card, work: &Move, run: &mut Run) -> Result<()> {
        let kernel = work.kernel();
        let function = match &mut self.0[usize::from(kernel.carries_data)] {
            Some(function) => *function,
            missing => *missing.insert(card.function(&kernel.source(), &kernel.entry())?),
        };
        let (mut words, mut source) = ([0u64; MAX_WRITE_BYTES / WORD_BYTES], None);
        match work.content {
            Content::Repeated(value) => words[0] = u64::from_ne_bytes([value; WORD_BYTES]),
            Content::At(address) => source = Some(address),
            Content::Carried(data) => bytemuck::cast_slice_mut(&mut words)[..data.len()].copy_from_slice(data),
        }
        let (bytes, is_carried) = (work.bytes as u32, kernel.carries_data);
        let params = Params { target: work.target, source, bytes, is_carried, words: &words[..kernel.words()] };
        let launch = Launch::new(work.bytes.div_ceil(WORD_BYTES * THREADS), THREADS);
        run.add_launch(function, launch, false, Packed::new().fill(&kernel, &params));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn compiles() {
        let kernels = [false, true].map(|carries_data| super::BytesKernel { carries_data });
        crate::backend::cuda::runtime::kernel_tests::assert_compiles(kernels);
    }
}
