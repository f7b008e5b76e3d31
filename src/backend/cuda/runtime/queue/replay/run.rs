//! Commands in a form that can wait, be compared, and be issued more than once.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

use crate::backend::cuda::runtime::Launch;
use crate::backend::cuda::runtime::driver::{check, sys};
use crate::backend::cuda::runtime::queue::command::launch_kernel;
use crate::backend::cuda::runtime::queue::keyed::KeyedCall;
use crate::error::Result;

pub enum Step {
    /// Its one struct of arguments is that range of the run's.
    Launch {
        function: sys::CUfunction,
        launch: Launch,
        is_early: bool,
        arguments: Range<usize>,
    },
    Call(Box<KeyedCall>),
}

#[derive(Default)]
pub struct Run {
    pub steps: Vec<Step>,
    pub arguments: Vec<u8>,
}

impl Run {
    #[inline]
    pub fn add_launch(&mut self, function: sys::CUfunction, launch: Launch, is_early: bool, arguments: &[u8]) {
        let start = self.arguments.len();
        self.arguments.extend_from_slice(arguments);
        self.steps.push(Step::Launch { function, launch, is_early, arguments: start..self.arguments.len() });
    }

    pub fn clear(&mut self) {
        self.steps.clear();
        self.arguments.clear();
    }

    /// Moves the commands into a run that has no room to spare, and keeps its own room.
    pub fn take(&mut self) -> Run {
        Run { steps: self.steps.drain(..).collect(), arguments: self.arguments.drain(..).collect() }
    }

    /// Tells it from other runs with this hash, whose kernels have other arguments.
    pub fn exact_hash(&self, hash: u64) -> u64 {
        FxBuildHasher.hash_one((hash, self.arguments.as_slice()))
    }

    pub fn calls(&self) -> impl Iterator<Item = &KeyedCall> {
        self.steps.iter().filter_map(|step| if let Step::Call(call) = step { Some(&**call) } else { None })
    }

    /// # Safety
    /// As `Queue::submit`, for one of its own steps. A call's library must be set to the stream.
    pub unsafe fn issue(&self, step: &Step, stream: sys::CUstream, may_be_early: bool) -> Result<()> {
        match step {
            Step::Launch { function, launch, is_early, arguments } => {
                let pointer = self.arguments[arguments.clone()].as_ptr().cast_mut().cast();
                // SAFETY: the caller's promise.
                check(unsafe { launch_kernel(*function, *launch, *is_early && may_be_early, &mut [pointer], stream) })
            }
            Step::Call(call) => (call.run)(stream),
        }
    }
}
