//! Pointwise programs on a card: `plan` lays one over the threads, and `source` is the kernel that follows the plan.

pub mod attached;
mod body;
mod plan;
mod source;

use smallvec::SmallVec;

use crate::backend::cuda::runtime::{Launch, Stream};
use crate::backend::pointwise::{Pointwise, Program};
use crate::error::Result;
pub use body::{Access, Body};
use body::{Addresses, Numbers};
use plan::{RowPlan, Shape, TilePlan};
use source::{Params, PointwiseKernel, Rows, Scheme, Serial, THREADS, Tiles};

impl Pointwise for Stream {
    unsafe fn pointwise(&self, program: &Program) -> Result<()> {
        let mut shape = Shape::new(program);
        match shape.transposed_axis() {
            None => launch_rows(self, &shape, &RowPlan::new(&shape)),
            Some(axis) => {
                let down = shape.outer.remove(axis);
                launch_tiles(self, &shape, &TilePlan::new(&shape, down))
            }
        }
    }
}

fn launch_rows(stream: &Stream, shape: &Shape, plan: &RowPlan) -> Result<()> {
    let serial = shape.serial.as_ref();
    let scheme = Scheme::Rows {
        lanes: plan.lanes as u8,
        unroll: plan.unroll as u8,
        shifted: plan.is_shifted,
        serial_rank: serial.map_or(0, |serial| serial.rank() as u8),
    };
    let rows = |is_backwards| Rows {
        packs: plan.packs,
        length: shape.inner.size,
        is_backwards,
        step: &shape.inner.strides,
        packs_in_each: Some(plan.packs_per_row),
        serial: serial.map(|offsets| Serial { repeats: offsets.count(), offsets }),
    };
    let kernel = kernel(shape, scheme, plan.repeated, |operand| plan.access(shape, operand));
    let params = |is_backwards| Params { rows: Some(rows(is_backwards)), ..params(stream, shape) };
    stream.launch_either_way(&kernel, Launch::new(plan.blocks(), THREADS), params)
}

fn launch_tiles(stream: &Stream, shape: &Shape, plan: &TilePlan) -> Result<()> {
    let scheme = Scheme::Tiles { width: plan.width as u16, height: plan.height as u16 };
    let tiles = Tiles {
        columns: shape.inner.size,
        rows: plan.down.size,
        column_step: &shape.inner.strides,
        row_step: &plan.down.strides,
        across: plan.tiles_across,
        down: plan.tiles_down,
    };
    let kernel = kernel(shape, scheme, 0, |operand| plan.access(shape, operand));
    stream.launch(
        &kernel,
        Launch::new(plan.blocks(shape), THREADS),
        &Params { tiles: Some(tiles), ..params(stream, shape) },
    )
}

#[inline]
fn kernel(shape: &Shape, scheme: Scheme, repeated: u64, access: impl Fn(usize) -> Access) -> PointwiseKernel {
    let program = shape.program;
    let body = Body {
        steps: SmallVec::from_slice(program.steps),
        operands: program.operands.iter().enumerate().map(|(operand, view)| (view.dtype, access(operand))).collect(),
        unstored: program.unstored,
        repeated,
        wanted: 0,
        given: 0,
        statement: program.statement.map(Box::from),
    };
    PointwiseKernel { body, scheme, rank: shape.outer.rank() as u8, width: shape.width, leader: shape.leader as u8 }
}

/// What rows and tiles have in common.
#[inline]
fn params<'a>(stream: &'a Stream, shape: &'a Shape) -> Params<'a> {
    let (operands, scalars) = (Addresses(shape.program.operands), Numbers(shape.program.scalars, stream));
    Params { operands, rows: None, tiles: None, outer: &shape.outer, scalars }
}
