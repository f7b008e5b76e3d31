//! Whether a group's steps can run within a kernel that goes through a matrix, and how that kernel sees them.

use smallvec::SmallVec;

use super::{Group, Operand};
use crate::backend::blas::Matrices;
use crate::backend::pointwise::{Program, Step};
use crate::dtype::DType;
use crate::error::Result;
use crate::memory::Storage;
use crate::tensor::Tensor;

/// The most steps, and the most operands, that leave such a kernel its registers.
const MAX_ATTACHED: usize = 8;

/// For each operand, as a matrix with dense rows, the distance between those.
pub type Pitches = SmallVec<[usize; MAX_ATTACHED]>;

impl Group {
    pub fn uses(&self, storage: &Storage) -> bool {
        self.operands_of(storage).next().is_some()
    }

    pub fn writes(&self, storage: &Storage) -> bool {
        self.operands_of(storage).any(|(_, operand)| operand.is_written)
    }

    fn operands_of(&self, storage: &Storage) -> impl Iterator<Item = (usize, &Operand)> {
        let root = storage.root().0.identity();
        self.operands.iter().enumerate().filter(move |(_, operand)| operand.root == root)
    }

    /// For a pass that reads these contiguous matrices. The steps must write at least one, and each whole or not at all.
    pub fn pitches_before(&self, matrices: &[&Tensor]) -> Option<Pitches> {
        let (sizes, dtype, mut writes_one) = (&matrices[0].sizes()[..2], matrices[0].dtype(), false);
        let pitches = self.pitches(sizes, dtype)?;
        for x in matrices {
            let (storage, offset) = (x.storage()?, x.layout().offset());
            for (number, operand) in self.operands_of(storage).filter(|(_, operand)| operand.is_written) {
                let whole = (storage.locate(offset, x.count()).ok()?, dtype, sizes[1]);
                writes_one = ((operand.address, operand.dtype, pitches[number]) == whole).then_some(true)?;
            }
        }
        writes_one.then_some(pitches)
    }

    /// For a kernel that writes this one matrix. The steps must use all of it, and no other part of its storage.
    pub fn pitches_after(&self, matrix: &Matrices, storage: &Storage) -> Option<Pitches> {
        let ([_, rows, columns], dtype) = (matrix.sizes, matrix.dtype);
        let computed = [dtype, self.steps.first()?.dtype].into_iter().find(|dtype| dtype.is_float())?;
        let pitches = self.pitches(&[rows, columns], computed).filter(|_| matrix.has_dense_rows())?;
        let is_whole = |(number, operand): (usize, &Operand)| {
            (operand.address, operand.dtype) == (matrix.address.get(), dtype)
                && (rows == 1 || pitches[number] == matrix.strides[1])
        };
        (self.uses(storage) && self.operands_of(storage).all(is_whole)).then_some(pitches)
    }

    fn pitches(&self, sizes: &[usize], dtype: DType) -> Option<Pitches> {
        let is_plain = |step: &Step| step.dtype == dtype.compute() && step.flaw().is_none();
        let is_short = (1..=MAX_ATTACHED).contains(&self.steps.len()) && self.operands.len() <= MAX_ATTACHED;
        if !is_short || self.count != sizes[0] * sizes[1] || !self.steps.iter().all(is_plain) {
            return None;
        }
        let pitch = |operand: &Operand| match &self.strides_under(operand, sizes)?[..] {
            _ if operand.dtype.is_complex() || operand.dtype.size() > dtype.compute().size() => None,
            [] => Some(sizes[1]),
            &[pitch, 1] => Some(pitch),
            _ => None,
        };
        self.operands.iter().map(pitch).collect()
    }

    /// Shows `run` the group as one program over matrices of these sizes.
    pub fn as_matrices(
        &self,
        sizes: &[usize],
        pitches: &Pitches,
        run: impl FnOnce(&Program) -> Result<()>,
    ) -> Result<()> {
        let strides: SmallVec<[[usize; 2]; MAX_ATTACHED]> = pitches.iter().map(|&pitch| [pitch, 1]).collect();
        self.as_program(sizes, |operand| &strides[operand], 0, run)
    }
}
