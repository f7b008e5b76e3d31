//! Result parameters. A handler changes a copy of the caller's tensor, which replaces that only if it succeeds.

use std::cell::Ref;

use super::call::ABSENT;
use super::held::{Finished, Held};
use super::lua::Arg;
use crate::class::Class;
use crate::error::Result;
use crate::ops::pointwise::Destination;
use crate::tensor::Tensor;

/// A result that is copied before the handler runs, and the position of its argument.
pub struct Written(Tensor, u8);

impl Written {
    #[inline(always)]
    pub fn new(arg: &Arg, position: u8, class: Class) -> Result<Written> {
        Ok(Written(if position == ABSENT { Tensor::empty(class) } else { arg.tensor()? }, position))
    }
}

impl<'h> Held<'h> for Written {
    type Lent = &'h mut Tensor;

    #[inline]
    fn lend(&'h mut self) -> &'h mut Tensor {
        &mut self.0
    }

    #[inline(always)]
    fn release(self) -> Option<Finished> {
        Some(Finished { copy: Some(self.0), position: self.1 })
    }
}

/// A result that is copied only once the handler resizes it.
pub enum Lent<'a> {
    Given(Ref<'a, Tensor>, u8),
    Copied(Written),
}

impl<'a> Lent<'a> {
    #[inline(always)]
    pub fn new(arg: &Arg<'a>, position: u8, class: Class) -> Result<Lent<'a>> {
        match arg {
            Arg::Tensor(userdata, _) => Ok(Lent::Given(userdata.tensor()?, position)),
            _ => Written::new(arg, position, class).map(Lent::Copied),
        }
    }
}

impl Destination for Lent<'_> {
    #[inline(always)]
    fn tensor(&self) -> &Tensor {
        match self {
            Lent::Given(tensor, _) => tensor,
            Lent::Copied(written) => &written.0,
        }
    }

    fn tensor_mut(&mut self) -> &mut Tensor {
        match self {
            Lent::Copied(written) => &mut written.0,
            Lent::Given(tensor, position) => {
                *self = Lent::Copied(Written(Tensor::clone(tensor), *position));
                self.tensor_mut()
            }
        }
    }
}

impl<'h, 'a: 'h> Held<'h> for Lent<'a> {
    type Lent = &'h mut Lent<'a>;

    #[inline]
    fn lend(&'h mut self) -> &'h mut Lent<'a> {
        self
    }

    #[inline(always)]
    fn release(self) -> Option<Finished> {
        match self {
            Lent::Given(_, position) => Some(Finished { copy: None, position }),
            Lent::Copied(written) => written.release(),
        }
    }
}
