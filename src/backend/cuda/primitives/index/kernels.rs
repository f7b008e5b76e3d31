//! The specialisations of the index kernels.

use crate::backend::cuda::primitives::unit::Unit;
use crate::backend::cuda::runtime::{Header, Kernel, MAX_THREADS, Width, params};
use crate::backend::index::{DENSE, INDICES, TABLE};
use crate::dtype::DType;

pub const THREADS: usize = 256;

/// The columns that threads take of one row before they go on to the next, if the kernel is `in_strips`.
pub const STRIP: usize = 64;

/// The operands that a walk with claims has after those of `Lookup::walk`.
pub const TURN: usize = DENSE + 1;
pub const SLICE: usize = DENSE + 2;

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

params! {
    /// Of a `Lookup`.
    pub struct Operands {
        /// The dense tensor if units are taken, and else the table.
        target: PtrMut("Unit"),
        indices: Ptr("i64"),
        /// The other of the two. A fill has none.
        source: Option<Ptr>("Unit"),
        limit: usize,
        fault: Fault,
    }

    pub struct DirectParams(kernel: IndexKernel) {
        value: Raw("Unit", kernel.unit.0) if kernel.verb == Verb::Fill,
        operands: Operands,
        count: Index,
        step: Index,
        length: Index,
        /// Between the lanes of a row.
        spread: Divider,
        walk: Offsets(kernel.rank, kernel.operands()),
        serial: Serial if kernel.order == Order::Serial,
        claims: Claims if kernel.has_claims(),
        strips: Strips if kernel.in_strips,
    }

    /// The axis that each thread goes along.
    pub struct Serial {
        turns: Index,
        per_turn: Index[DENSE + 1],
    }

    pub struct Claims {
        /// For each place, the latest turn that named it; if hashed, then each slot's place plus one. Zeros at first.
        turns: PtrMut("Index"),
        slots: usize,
    }

    pub struct Strips {
        columns: Index,
        rows: Divider,
    }

    pub struct StagedParams(kernel: StagedKernel) {
        operands: Operands,
        /// Of a row.
        length: Index,
        /// The length of a block's part of a row.
        share: Index,
        shares: Divider,
        step: Index,
        slots: u32,
        rows: Offsets(kernel.rank, DENSE + 1),
    }
}

fn declare_operands(header: &mut Header) -> &mut Header {
    header.constant("TABLE", TABLE).constant("INDICES", INDICES).constant("DENSE", DENSE)
}

impl IndexKernel {
    fn has_claims(&self) -> bool {
        matches!(self.order, Order::Claimed | Order::Hashed)
    }

    fn operands(&self) -> usize {
        1 + if self.has_claims() { SLICE } else { DENSE }
    }
}

impl Kernel for IndexKernel {
    type Params<'a> = DirectParams<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "index/direct.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        declare_operands(header).constant("TURN", TURN).constant("SLICE", SLICE).constant("OPERANDS", self.operands());
        match self.verb {
            Verb::Take => header.define("TAKE", 1),
            Verb::Put => header.define("PUT", 1),
            Verb::Add(dtype) => header.define("ADD", 1).dtype("Term", dtype),
            Verb::Fill => header.define("FILL", 1),
            Verb::Claim => header.define("CLAIM", 1),
        }
        .define("IS_SERIAL", u8::from(self.order == Order::Serial))
        .define("HAS_CLAIMS", u8::from(self.has_claims()))
        .define("IN_STRIPS", u8::from(self.in_strips))
        .constant("IS_HASHED", self.order == Order::Hashed)
        .alias("Unit", self.unit.cuda_name())
        .constant("THREADS", THREADS)
        .constant("STRIP", STRIP)
        .constant("LANES", self.lanes)
        .constant("UNROLL", self.unroll);
    }
}

/// What a block keeps in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    /// The slice of the table that it takes from.
    Slice,
    /// For each place, the last column that puts there.
    Winners,
    /// The same in a hash table, for few columns.
    HashedWinners,
}

impl Stage {
    const ALL: [Stage; 3] = [Stage::Slice, Stage::Winners, Stage::HashedWinners];
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct StagedKernel {
    pub stage: Stage,
    pub unit: Unit,
    pub rank: usize,
    pub width: Width,
}

impl Kernel for StagedKernel {
    type Params<'a> = StagedParams<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "index/staged.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        declare_operands(header).alias("Unit", self.unit.cuda_name());
        header.enumeration("Stage", &Stage::ALL).constant("STAGE", format_args!("{:?}", self.stage));
        header.constant("MAX_THREADS", MAX_THREADS);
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
        let sums = sums.into_iter().chain([(BFloat16, 2), (BFloat16, 8), (BFloat16, 16)]);
        let moves = [
            (Verb::Take, Order::Any, 16, Width::U64),
            (Verb::Fill, Order::Any, 2, Width::U32),
            (Verb::Put, Order::Serial, 1, Width::U32),
            (Verb::Claim, Order::Hashed, 8, Width::U64),
            (Verb::Put, Order::Claimed, 4, Width::U32),
        ];
        let all = sums.map(|(dtype, bytes)| (Verb::Add(dtype), Order::Any, bytes, Width::U32)).chain(moves);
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
        assert_compiles(Stage::ALL.map(|stage| StagedKernel { stage, unit: Unit(4), rank: 1, width: Width::U32 }));
    }
}
