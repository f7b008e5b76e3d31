//! Turning a pointwise program into the header and the parameters of its kernel.

use super::body::{Addresses, Body, Numbers};
use crate::backend::cuda::runtime::{Header, Kernel, Width, params};

pub const THREADS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scheme {
    Rows { lanes: u8, unroll: u8, shifted: bool, serial_rank: u8 },
    Tiles { width: u16, height: u16 },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PointwiseKernel {
    pub body: Body,
    pub scheme: Scheme,
    pub rank: u8,
    pub width: Width,
    pub leader: u8,
}

impl PointwiseKernel {
    fn serial_rank(&self) -> usize {
        if let Scheme::Rows { serial_rank, .. } = self.scheme { serial_rank.into() } else { 0 }
    }
}

params! {
    pub struct Params(kernel: PointwiseKernel) {
        operands: Addresses(&kernel.body),
        rows: Rows(kernel) if matches!(kernel.scheme, Scheme::Rows { .. }),
        tiles: Tiles(kernel) if matches!(kernel.scheme, Scheme::Tiles { .. }),
        /// The axes outside a row or a tile.
        outer: Offsets(kernel.rank.into(), kernel.body.operands.len()),
        scalars: Numbers(&kernel.body),
    }

    pub struct Rows(kernel: PointwiseKernel) {
        /// In all rows.
        packs: Index,
        length: Index,
        is_backwards: bool,
        step: Index[kernel.body.operands.len()],
        packs_in_each: Divider if kernel.rank > 0,
        serial: Serial(kernel) if kernel.serial_rank() > 0,
    }

    /// The positions that one thread visits in order.
    pub struct Serial(kernel: PointwiseKernel) {
        repeats: Index,
        offsets: Offsets(kernel.serial_rank(), kernel.body.operands.len()),
    }

    /// The plane that tiles cover.
    pub struct Tiles(kernel: PointwiseKernel) {
        columns: Index,
        rows: Index,
        column_step: Index[kernel.body.operands.len()],
        row_step: Index[kernel.body.operands.len()],
        /// By the tiles along each side.
        across: Divider,
        down: Divider,
    }
}

impl Kernel for PointwiseKernel {
    type Params<'a> = Params<'a>;

    /// So that a step gives the same bits alone, fused with others, and on the host.
    const CONTRACT: bool = false;
    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        match self.scheme {
            Scheme::Rows { .. } => "pointwise/rows.cu",
            Scheme::Tiles { .. } => "pointwise/tiles.cu",
        }
    }

    fn width(&self) -> Width {
        self.width
    }

    fn has_script_code(&self) -> bool {
        self.body.statement.is_some()
    }

    fn specialise(&self, header: &mut Header) {
        self.body.declare(header);
        header.constant("THREADS", THREADS).define("RANK", self.rank);
        match self.scheme {
            Scheme::Rows { lanes, unroll, shifted, serial_rank } => header
                .constant("LANES", lanes)
                .constant("UNROLL", unroll)
                .constant("SHIFTED", shifted)
                .constant("LEADER", self.leader)
                .define("LEADER_BASE", format_args!("base{}", self.leader))
                .define("SERIAL_RANK", serial_rank),
            Scheme::Tiles { width, height } => {
                header.constant("LANES", 1).constant("TILE_WIDTH", width).constant("TILE_HEIGHT", height)
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::super::body::Access;
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;
    use crate::backend::pointwise::{Step, layers, table};
    use crate::dtype::DType;

    const PLAIN: Scheme = Scheme::Rows { lanes: 1, unroll: 1, shifted: false, serial_rank: 0 };

    #[test]
    fn every_formula_compiles_for_every_type() {
        assert_compiles(DType::ALL.map(|dtype| {
            let ops = table::OPS.iter().chain(layers::OPS).filter(|op| op.types.contains(dtype));
            let steps = ops.map(|op| Step { op, dtype: dtype.compute(), output: 0, inputs: [0, 1, 2, 1, 2] }).collect();
            let operands = [(dtype, Access::Strided); 3].into_iter().collect();
            let body = Body { steps, operands, ..Body::default() };
            PointwiseKernel { body, scheme: PLAIN, rank: 0, width: Width::U32, leader: 0 }
        }));
    }

    #[test]
    fn every_scheme_compiles() {
        let step = Step { op: &table::ADDCMUL_SCALED, dtype: DType::Float, output: 0, inputs: [1, 2, 3, 0, 0] };
        let schemes = [
            (Scheme::Rows { lanes: 4, unroll: 2, shifted: true, serial_rank: 0 }, Access::Aligned, Width::U64),
            (Scheme::Rows { lanes: 1, unroll: 1, shifted: false, serial_rank: 2 }, Access::Strided, Width::U32),
            (Scheme::Tiles { width: 64, height: 32 }, Access::Transposed, Width::U32),
        ];
        assert_compiles(schemes.map(|(scheme, access, width)| {
            let operands = [Access::Adjacent, access, Access::Broadcast, Access::Strided].map(|a| (DType::Half, a));
            let operands = operands.into_iter().collect();
            let body = Body { steps: [step].into(), operands, repeated: 0b100, ..Body::default() };
            PointwiseKernel { body, scheme, rank: 2, width, leader: 0 }
        }));
    }
}
