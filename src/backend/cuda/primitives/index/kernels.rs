//! The specialisations of the index kernels.

use crate::backend::cuda::primitives::unit::Unit;
use crate::backend::cuda::runtime::{Header, Kernel, Width};
use crate::dtype::DType;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Verb {
    Take,
    Put,
    /// Of this real type.
    Add(DType),
    Fill,
    /// The first pass of a put by claims.
    Claim,
}

/// How positions that name the same place are kept in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// It does not matter.
    Any,
    /// They fall to one thread.
    Serial,
    /// By a claim for each place.
    Claimed,
    /// By claims in a hash table.
    Hashed,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct IndexKernel {
    pub verb: Verb,
    pub order: Order,
    pub unit: Unit,
    pub lanes: usize,
    pub rank: usize,
    pub unroll: usize,
    pub in_strips: bool,
    pub width: Width,
}

impl Kernel for IndexKernel {
    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "index/direct.cu"
    }

    fn specialise(&self, header: &mut Header) {
        match self.verb {
            Verb::Take => header.define("TAKE", 1),
            Verb::Put => header.define("PUT", 1),
            Verb::Add(dtype) => header.define("ADD", 1).dtype("Term", dtype),
            Verb::Fill => header.define("FILL", 1),
            Verb::Claim => header.define("CLAIM", 1),
        }
        .define("IS_SERIAL", u8::from(self.order == Order::Serial))
        .define("HAS_CLAIMS", u8::from(matches!(self.order, Order::Claimed | Order::Hashed)))
        .define("IN_STRIPS", u8::from(self.in_strips))
        .constant("IS_HASHED", self.order == Order::Hashed)
        .alias("Unit", self.unit.cuda_name())
        .alias("Index", self.width.cuda_name())
        .constant("RANK", self.rank)
        .constant("LANES", self.lanes)
        .constant("UNROLL", self.unroll);
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct StagedKernel {
    /// Or else it puts.
    pub takes: bool,
    pub unit: Unit,
    pub rank: usize,
    pub width: Width,
}

impl Kernel for StagedKernel {
    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "index/staged.cu"
    }

    fn specialise(&self, header: &mut Header) {
        header.alias("Unit", self.unit.cuda_name()).alias("Index", self.width.cuda_name());
        header.constant("TAKES", self.takes).constant("RANK", self.rank);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn every_verb_and_order_compiles() {
        use DType::*;
        let sums = [(Byte, 1), (Short, 8), (Long, 16), (Half, 2), (Half, 16), (Float, 8), (Float, 16), (Double, 8)];
        let moves = [
            (Verb::Take, Order::Any, 16, Width::U64),
            (Verb::Fill, Order::Any, 2, Width::U32),
            (Verb::Put, Order::Serial, 1, Width::U32),
            (Verb::Claim, Order::Hashed, 8, Width::U64),
            (Verb::Put, Order::Claimed, 4, Width::U32),
        ];
        let all = sums.map(|(dtype, bytes)| (Verb::Add(dtype), Order::Any, bytes, Width::U32)).into_iter().chain(moves);
        assert_compiles(all.map(|(verb, order, bytes, width)| IndexKernel {
            verb,
            order,
            unit: Unit(bytes),
            lanes: 2,
            rank: 2,
            unroll: 2,
            in_strips: order == Order::Claimed,
            width,
        }));
        assert_compiles([true, false].map(|takes| StagedKernel { takes, unit: Unit(4), rank: 1, width: Width::U32 }));
    }
}
