//! NCCL's collectives: among the cards of this process, which are a `Clique`, and among processes, the `World`.

mod api;
mod clique;
mod watch;
mod world;

pub use clique::Clique;
pub use world::World;

use std::ffi::c_int;

use crate::backend::cuda::runtime::driver::sys::CUstream;
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;
use api::{Api, Communicator, DataType, Operator};

/// With NCCL's numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Sum = 0,
    Product = 1,
    Max = 2,
    Min = 3,
    Mean = 4,
}

/// Ranks count from 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Collective {
    AllReduce(Reduction),
    /// Only the root's target is written.
    Sum {
        root: usize,
    },
    Broadcast {
        root: usize,
    },
    /// Each target has all the sources, in the order of their ranks.
    AllGather,
    /// Each target has its rank's part of the result.
    ReduceScatter(Reduction),
}

/// One rank's operands: contiguous, of one type that the collective `travels_as`, and either apart or the same.
#[derive(Clone, Copy)]
pub struct Buffers<'a> {
    pub source: View<'a>,
    pub target: ViewMut<'a>,
}

impl Collective {
    pub fn reduction(self) -> Option<Reduction> {
        match self {
            Collective::AllReduce(reduction) | Collective::ReduceScatter(reduction) => Some(reduction),
            Collective::Sum { .. } => Some(Reduction::Sum),
            Collective::Broadcast { .. } | Collective::AllGather => None,
        }
    }

    /// NCCL has no arithmetic for shorts.
    pub fn travels_as(self, dtype: DType) -> DType {
        if dtype == DType::Short && self.reduction().is_some() { DType::Int } else { dtype }
    }

    /// # Safety
    /// The buffers must be on the communicator's card, which is bound, and have the sizes that the collective needs.
    unsafe fn enqueue(self, api: &Api, buffers: Buffers, own: Communicator, stream: CUstream) -> Result<()> {
        let Buffers { source, target } = buffers;
        // What is only moved goes as bytes, and a complex number as its two parts.
        let unit = if self.reduction().is_some() { source.dtype.part() } else { DType::Byte };
        let count = source.count().min(target.count()) * (source.dtype.size() / unit.size());
        let (from, to, unit) = (source.address.pointer(), target.address.pointer(), data_type(unit));
        let how = self.reduction().unwrap_or(Reduction::Sum) as Operator;
        // SAFETY: the caller's promise.
        api.check(unsafe {
            match self {
                Collective::AllReduce(_) => (api.all_reduce)(from, to, count, unit, how, own, stream),
                Collective::Sum { root } => (api.reduce)(from, to, count, unit, how, root as c_int, own, stream),
                Collective::Broadcast { root } => (api.broadcast)(from, to, count, unit, root as c_int, own, stream),
                Collective::AllGather => (api.all_gather)(from, to, count, unit, own, stream),
                Collective::ReduceScatter(_) => (api.reduce_scatter)(from, to, count, unit, how, own, stream),
            }
        })
    }
}

fn data_type(dtype: DType) -> DataType {
    match dtype {
        DType::Char => 0,
        DType::Byte => 1,
        DType::Int => 2,
        DType::Long => 4,
        DType::Half => 6,
        DType::Float => 7,
        DType::Double => 8,
        DType::BFloat16 => 9,
        DType::Short | DType::ZFloat | DType::ZDouble => unreachable!("it travels as another type"),
    }
}
