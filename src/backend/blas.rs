//! The matrix product primitive, and the copies that a back end makes around a library's version of it.

use super::View;
use super::memory::{Block, Memory};
use super::pointwise::{Op, Pointwise, Program, Step, table};
use crate::dtype::{Complex64, DType, Scalar};
use crate::error::Result;

/// A batch of matrices, under the rules of `View`. The stride of a dimension of size 1 means nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Matrices {
    pub dtype: DType,
    pub address: usize,
    /// Batches, rows and columns.
    pub sizes: [usize; 3],
    pub strides: [usize; 3],
}

impl Matrices {
    pub fn transposed(self) -> Matrices {
        let swapped = |[batches, rows, columns]: [usize; 3]| [batches, columns, rows];
        Matrices { sizes: swapped(self.sizes), strides: swapped(self.strides), ..self }
    }

    /// Whether the elements of each row are neighbours.
    pub fn has_dense_rows(&self) -> bool {
        self.strides[2] == 1 || self.sizes[2] == 1
    }

    /// Room for the same shape in `dtype`, row by row.
    pub fn packed(&self, on: &dyn Memory, dtype: DType) -> Result<(Matrices, Block)> {
        let [batches, rows, columns] = self.sizes;
        let block = on.allocate((batches * rows * columns).saturating_mul(dtype.size()))?;
        Ok((
            Matrices { dtype, address: block.address(), sizes: self.sizes, strides: [rows * columns, columns, 1] },
            block,
        ))
    }

    /// Sets these to `scale * source`. The two are the same elements or apart.
    pub fn assign(&self, on: &dyn Pointwise, scale: Scalar, source: &Matrices) -> Result<()> {
        let is_copy = scale.to::<Complex64>() == Complex64::ONE;
        let op: &'static Op = if is_copy { &table::COPY } else { &table::MUL_VALUE };
        let operands = match self == source {
            true if is_copy => return Ok(()),
            true => &[self.view()][..],
            false => &[self.view(), source.view()],
        };
        let step = Step { op, dtype: self.dtype.compute(), output: 0, inputs: [operands.len() as u8 - 1, 0, 0] };
        let scalars = &[[scale, Scalar::ZERO]];
        on.pointwise(&Program { operands, steps: &[step], scalars, serial_dims: &[], unstored: 0 })
    }

    fn view(&self) -> View<'_> {
        View { dtype: self.dtype, address: self.address, sizes: &self.sizes, strides: &self.strides }
    }
}

/// `result = alpha * left * right + beta * addend`, batch by batch, all in one type.
///
/// The result overlaps neither itself nor a factor. The addend is the result, or apart from it.
#[derive(Clone, Copy)]
pub struct Product {
    pub result: Matrices,
    pub left: Matrices,
    pub right: Matrices,
    pub addend: Option<Matrices>,
    pub alpha: Scalar,
    pub beta: Scalar,
    /// Whether a card may round single precision factors to TF32.
    pub allows_tf32: bool,
}

impl Product {
    /// The same work, with every matrix transposed.
    pub fn transposed(&self) -> Product {
        Product {
            result: self.result.transposed(),
            left: self.right.transposed(),
            right: self.left.transposed(),
            addend: self.addend.map(Matrices::transposed),
            ..*self
        }
    }

    /// The same work, turned so that a result that is a vector is a row, and any other lies along its rows.
    pub fn row_major(&self) -> Product {
        let ([_, rows, columns], [_, down, across]) = (self.result.sizes, self.result.strides);
        if rows > 1 && (columns == 1 || down < across) { self.transposed() } else { *self }
    }

    /// The length of the sums.
    pub fn depth(&self) -> usize {
        self.left.sizes[2]
    }
}

pub trait Blas {
    fn product(&self, product: &Product) -> Result<()>;
}
