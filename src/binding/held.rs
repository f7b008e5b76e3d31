//! Holding arguments while a handler runs, and storing its results afterwards.

use super::call::{ABSENT, Call, Outcome, Returned};
use super::lua::Arg;
use crate::error::Result;
use crate::memory::Storage;
use crate::tensor::Tensor;

/// What is kept of an argument while the handler runs.
pub trait Held<'h>: Sized {
    type Lent;

    fn lend(&'h mut self) -> Self::Lent;

    /// Lets go of the argument. A result is handed on, to be stored once no operand is borrowed.
    #[inline(always)]
    fn release(self) -> Option<Finished> {
        None
    }
}

/// Held as it is handed over.
pub struct Plain<T>(pub T);

impl<T: Copy> Held<'_> for Plain<T> {
    type Lent = T;

    #[inline]
    fn lend(&mut self) -> T {
        self.0
    }
}

/// Handed over as what it points to.
pub struct Borrowed<T>(pub T);

impl<'h, T: std::ops::Deref<Target: 'h>> Held<'h> for Borrowed<T> {
    type Lent = &'h T::Target;

    #[inline]
    fn lend(&'h mut self) -> &'h T::Target {
        &self.0
    }
}

impl<'h> Held<'h> for Storage {
    type Lent = &'h Storage;

    fn lend(&'h mut self) -> &'h Storage {
        self
    }
}

impl<'h, T: Held<'h>> Held<'h> for Option<T> {
    type Lent = Option<T::Lent>;

    #[inline]
    fn lend(&'h mut self) -> Option<T::Lent> {
        self.as_mut().map(T::lend)
    }
}

/// A result whose handler has succeeded.
pub struct Finished {
    pub copy: Option<Tensor>,
    pub position: u8,
}

impl Finished {
    #[inline(always)]
    pub fn store(self, call: &Call, outcome: &mut Outcome) -> Result<()> {
        let Finished { copy, position } = self;
        let Some(Arg::Tensor(userdata, _)) = call.args.get(usize::from(position)).filter(|_| position != ABSENT) else {
            if let Some(tensor) = copy {
                outcome.results.push(Returned::New(tensor));
            }
            return Ok(());
        };
        outcome.results.push(Returned::Argument(position));
        let Some(tensor) = copy else { return Ok(()) };
        if call.ctx.fusion.is_tracing() {
            call.ctx.fusion.keep_if_adopted(userdata.tensor()?.storage(), tensor.storage());
        }
        userdata.set_tensor(tensor)
    }
}
