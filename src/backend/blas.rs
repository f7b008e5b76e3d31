//! The matrix product primitive, and the copies that a back end makes around a library's version of it.

use super::memory::{Block, Memory};
use super::pointwise::{Op, Operands, Pointwise, Program, table};
use super::{Access, Address, Reads, View, Writes};
use crate::dtype::{Complex64, DType, Scalar};
use crate::error::Result;

/// A batch of matrices, under the rules of `View`. The stride of a dimension of size 1 means nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Matrices<'a, A = Reads> {
    pub dtype: DType,
    pub address: Address<'a, A>,
    /// Batches, rows and columns.
    pub sizes: [usize; 3],
    pub strides: [usize; 3],
}

pub type MatricesMut<'a> = Matrices<'a, Writes>;

impl<'a, A: Access> Matrices<'a, A> {
    pub fn transposed(self) -> Self {
        let swapped = |[batches, rows, columns]: [usize; 3]| [batches, columns, rows];
        Matrices { sizes: swapped(self.sizes), strides: swapped(self.strides), ..self }
    }

    /// Whether the elements of each row are neighbours.
    pub fn has_dense_rows(&self) -> bool {
        self.strides[2] == 1 || self.sizes[2] == 1
    }

    pub fn read_only(self) -> Matrices<'a> {
        Matrices { dtype: self.dtype, address: self.address.read_only(), sizes: self.sizes, strides: self.strides }
    }

    pub fn view(&self) -> View<'_, A> {
        View { dtype: self.dtype, address: self.address, sizes: &self.sizes, strides: &self.strides }
    }
}

impl MatricesMut<'_> {
    /// Sets these to `scale * source`.
    ///
    /// # Safety
    /// Both must be live on that back end, of one shape, and the same elements or apart.
    pub unsafe fn assign(&self, on: &dyn Pointwise, scale: Scalar, source: &Matrices) -> Result<()> {
        let is_copy = scale.to::<Complex64>() == Complex64::ONE;
        if is_copy && self.read_only() == *source {
            return Ok(());
        }
        let op: &'static Op = if is_copy { &table::COPY } else { &table::MUL_VALUE };
        let operands = Operands::new(op, self.dtype.compute(), self.view(), &[source.view()], &[scale]);
        // SAFETY: the caller's promise.
        unsafe { on.pointwise(&operands.program(&[])) }
    }
}

/// Scratch for matrices that lie row by row.
pub struct Packed {
    block: Block,
    dtype: DType,
    sizes: [usize; 3],
}

impl Packed {
    pub fn new(on: &dyn Memory, dtype: DType, sizes: [usize; 3]) -> Result<Packed> {
        let bytes = sizes.iter().product::<usize>().saturating_mul(dtype.size());
        Ok(Packed { block: on.allocate_briefly(bytes)?, dtype, sizes })
    }

    pub fn matrices(&self) -> MatricesMut<'_> {
        let Packed { ref block, dtype, sizes: sizes @ [_, rows, columns] } = *self;
        Matrices { dtype, address: block.address(), sizes, strides: [rows * columns, columns, 1] }
    }
}

/// `result = alpha * left * right + beta * addend`, batch by batch, all in one type.
///
/// The result overlaps neither itself nor a factor. The addend is the result, or apart from it.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    pub result: MatricesMut<'a>,
    pub left: Matrices<'a>,
    pub right: Matrices<'a>,
    pub addend: Option<Matrices<'a>>,
    pub alpha: Scalar,
    pub beta: Scalar,
    /// Whether a card may round single precision factors to TF32.
    pub allows_tf32: bool,
}

impl Product<'_> {
    /// The same work, with every matrix transposed.
    pub fn transposed(&self) -> Self {
        Product {
            result: self.result.transposed(),
            left: self.right.transposed(),
            right: self.left.transposed(),
            addend: self.addend.map(Matrices::transposed),
            ..*self
        }
    }

    /// The same work, turned so that a result that is a vector is a row, and any other lies along its rows.
    pub fn row_major(&self) -> Self {
        let ([_, rows, columns], [_, down, across]) = (self.result.sizes, self.result.strides);
        if rows > 1 && (columns == 1 || down < across) { self.transposed() } else { *self }
    }

    /// The length of the sums.
    pub fn depth(&self) -> usize {
        self.left.sizes[2]
    }

    /// Multiplies halves by way of copies in single precision, and rounds once.
    ///
    /// # Safety
    /// As `Blas::product`.
    pub unsafe fn in_floats(&self, on: &(impl Blas + Memory)) -> Result<()> {
        let widened = |sizes| Packed::new(on, DType::Float, sizes);
        let copies = [widened(self.left.sizes)?, widened(self.right.sizes)?, widened(self.result.sizes)?];
        let [left, right, result] = copies.each_ref().map(Packed::matrices);
        // SAFETY: the caller's promise, and each copy has the shape of what it stands for.
        unsafe {
            left.assign(on, Scalar::ONE, &self.left)?;
            right.assign(on, Scalar::ONE, &self.right)?;
            self.addend.map(|addend| result.assign(on, Scalar::ONE, &addend)).transpose()?;
            let (left, right, addend) =
                (left.read_only(), right.read_only(), self.addend.and(Some(result.read_only())));
            on.product(&Product { result, left, right, addend, ..*self })?;
            self.result.assign(on, Scalar::ONE, &result.read_only())
        }
    }
}

/// Whether a card's own kernel, which adds the addend as it goes, finishes a product in about the time that cuBLAS
/// takes to choose and start one.
pub fn is_small(outputs: usize, depth: usize) -> bool {
    /// What finding and storing an output costs, in multiplications.
    const OUTPUT_COST: usize = 16;
    outputs.saturating_mul(depth + OUTPUT_COST) <= 1 << 23
}

/// That kernel shares no sum between blocks, so a few outputs with long sums would leave the card idle.
pub fn is_thin(outputs: usize, depth: usize) -> bool {
    outputs < 1024 && depth > 1 << 13
}

pub trait Blas: Pointwise {
    unsafe fn product(&self, product: &Product) -> Result<()>;

    /// Runs a product, and then a program on its result.
    ///
    /// # Safety
    /// As `product`, for one that is `row_major`, of one batch, in a floating type. The program has no flaw, and its
    /// operands are real matrices of the result's sizes with dense rows. One is the result. It writes no other operand
    /// of the product.
    unsafe fn product_then(&self, product: &Product, after: &Program) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.product(product).and_then(|()| self.pointwise(after)) }
    }
}
