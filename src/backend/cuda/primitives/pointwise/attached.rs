//! A program that another kernel runs on its way through a matrix, so that it needs no launch and no pass of its own.

use smallvec::SmallVec;

use super::body::{Access, Addresses, Body, Numbers};
use crate::backend::cuda::primitives::unit::{PACK_BYTES, Unit};
use crate::backend::cuda::runtime::{Stream, Width, params};
use crate::backend::pointwise::Program;
use crate::backend::{Address, View};

params! {
    /// What `kernels/pointwise/attached.cuh` works on.
    pub struct Attached(body: Body) {
        operands: Addresses(body),
        /// From one row to the next.
        pitch: Index[body.operands.len()],
        scalars: Numbers(body),
    }
}

/// The operands of a program, if there is one, and those that the kernel itself reads. Their rows are dense.
pub struct Attachment<'a> {
    program: Option<&'a Program<'a>>,
    operands: SmallVec<[View<'a>; 8]>,
    pitches: SmallVec<[usize; 8]>,
    wanted: u64,
}

impl<'a> Attachment<'a> {
    pub fn new(program: Option<&'a Program<'a>>) -> Attachment<'a> {
        let operands = SmallVec::from_slice(program.map_or(&[], |program| program.operands));
        let pitches = operands.iter().map(|view: &View| view.strides[0]).collect();
        Attachment { program, operands, pitches, wanted: 0 }
    }

    /// The number of the operand that has this matrix's elements once the program has run. The matrix is one of the
    /// program's operands, or apart from those that it writes.
    pub fn want(&mut self, matrix: View<'a>) -> usize {
        let is_same = |known: &View| {
            known.address == matrix.address
                && known.dtype == matrix.dtype
                && (known.strides[0] == matrix.strides[0] || matrix.sizes[0] == 1)
        };
        let number = self.operands.iter().position(is_same).unwrap_or_else(|| {
            self.operands.push(matrix);
            self.pitches.push(matrix.strides[0]);
            self.operands.len() - 1
        });
        self.wanted |= 1 << number;
        number
    }

    /// Whether a kernel that counts in 32 bits can run it on packs of `lanes`.
    pub fn fits(&self, columns: usize, lanes: usize) -> bool {
        Width::reaching(self.reach()) == Width::U32 && lanes <= self.lanes(columns)
    }

    /// The most elements that make an aligned pack in every operand that moves from row to row.
    pub fn lanes(&self, columns: usize) -> usize {
        let moving = self.operands.iter().filter(|view| view.strides[0] != 0);
        moving.map(|view| lanes_of(view, columns)).fold(Unit::dividing([columns]).0.min(PACK_BYTES / 2), usize::min)
    }

    /// The largest offset in any operand.
    pub fn reach(&self) -> usize {
        self.operands.iter().map(|view| view.sizes[0] * view.strides[0].max(view.sizes[1])).fold(0, usize::max)
    }

    pub fn body(&self, lanes: usize) -> Body {
        let access = |view: &View| match view.address.is_aligned_to(PACK_BYTES.min(lanes * view.dtype.size())) {
            true => Access::Aligned,
            false => Access::Adjacent,
        };
        Body {
            steps: SmallVec::from_slice(self.program.map_or(&[], |program| program.steps)),
            operands: self.operands.iter().map(|view| (view.dtype, access(view))).collect(),
            repeated: self.pitches.iter().enumerate().map(|(operand, &pitch)| u64::from(pitch == 0) << operand).sum(),
            wanted: self.wanted,
            ..Body::default()
        }
    }

    /// For a kernel that has just made the values of the operand at this address.
    pub fn body_given(&self, address: Address, lanes: usize) -> Body {
        let is_given = |(operand, view): (usize, &View)| u64::from(view.address == address) << operand;
        Body { given: self.operands.iter().enumerate().map(is_given).sum(), ..self.body(lanes) }
    }

    pub fn params<'p>(&'p self, stream: &'p Stream) -> Attached<'p> {
        let scalars = Numbers(self.program.map_or(&[], |program| program.scalars), stream);
        Attached { operands: Addresses(&self.operands), pitch: &self.pitches, scalars }
    }
}

fn lanes_of(view: &View, columns: usize) -> usize {
    let size = view.dtype.size();
    Unit::dividing([view.address.get(), view.strides[0] * size, columns * size]).0 / size
}
