//! Matrix products.

use super::prelude::*;
use crate::ops::blas::{self, Update};
use crate::ops::matmul::matmul;
use crate::ops::reduce::only_element;

type Batch = Ranked<3>;

functions! { |ctx, call|
    /// The product of a matrix and a vector.
    maths mv { (res: Out, a: Matrix, b: Vector) => blas::mv(ctx, res, Update::NONE, a, b) }
    /// The product of two matrices.
    maths mm { (res: Out, a: Matrix, b: Matrix) => blas::mm(ctx, res, Update::NONE, a, b) }
    /// The products of two batches of matrices, pair by pair.
    maths bmm { (res: Out, a: Batch, b: Batch) => blas::bmm(ctx, res, Update::NONE, a, b) }
    /// The product of the last two dimensions, with the others broadcast. A vector is a row on the left and a column on
    /// the right, so two give a number. Nothing is conjugated.
    maths matmul {
        (a: Vector, b: Vector) -> "number" => only_element(ctx, &matmul(ctx, a, b)?),
        (a: Tensor, b: Tensor) -> "Tensor" => matmul(ctx, a, b),
    }
    /// The outer product of two vectors. A complex `b` is conjugated.
    maths ger { (res: Out, a: Vector, b: Vector) => blas::ger(ctx, res, Update::NONE, a, b) }
    /// The outer product of two vectors, with nothing conjugated.
    maths geru { (res: Out, a: Vector, b: Vector) => blas::geru(ctx, res, Update::NONE, a, b) }
    /// `beta * x + alpha * mv(a, b)`.
    maths addmv {
        (res: Dst, x: RankedSrc<1>, alpha: Scalar = 1, a: Matrix, b: Vector) =>
            blas::mv(ctx, res, Update::new(Scalar::ONE, x, alpha), a, b),
        (res: Dst, beta: Scalar, x: RankedSrc<1>, alpha: Scalar = 1, a: Matrix, b: Vector) =>
            blas::mv(ctx, res, Update::new(beta, x, alpha), a, b),
    }
    /// `beta * x + alpha * mm(a, b)`.
    maths addmm {
        (res: Dst, x: RankedSrc<2>, alpha: Scalar = 1, a: Matrix, b: Matrix) =>
            blas::mm(ctx, res, Update::new(Scalar::ONE, x, alpha), a, b),
        (res: Dst, beta: Scalar, x: RankedSrc<2>, alpha: Scalar = 1, a: Matrix, b: Matrix) =>
            blas::mm(ctx, res, Update::new(beta, x, alpha), a, b),
    }
    /// `beta * x + alpha * ger(a, b)`.
    maths addr {
        (res: Dst, x: RankedSrc<2>, alpha: Scalar = 1, a: Vector, b: Vector) =>
            blas::ger(ctx, res, Update::new(Scalar::ONE, x, alpha), a, b),
        (res: Dst, beta: Scalar, x: RankedSrc<2>, alpha: Scalar = 1, a: Vector, b: Vector) =>
            blas::ger(ctx, res, Update::new(beta, x, alpha), a, b),
    }
    /// `beta * x + alpha * geru(a, b)`.
    maths addru {
        (res: Dst, x: RankedSrc<2>, alpha: Scalar = 1, a: Vector, b: Vector) =>
            blas::geru(ctx, res, Update::new(Scalar::ONE, x, alpha), a, b),
        (res: Dst, beta: Scalar, x: RankedSrc<2>, alpha: Scalar = 1, a: Vector, b: Vector) =>
            blas::geru(ctx, res, Update::new(beta, x, alpha), a, b),
    }
    /// `beta * x + alpha * bmm(a, b)`.
    maths baddbmm {
        (res: Dst, x: RankedSrc<3>, alpha: Scalar = 1, a: Batch, b: Batch) =>
            blas::bmm(ctx, res, Update::new(Scalar::ONE, x, alpha), a, b),
        (res: Dst, beta: Scalar, x: RankedSrc<3>, alpha: Scalar = 1, a: Batch, b: Batch) =>
            blas::bmm(ctx, res, Update::new(beta, x, alpha), a, b),
    }
    /// `beta * x + alpha * p`, where `p` is the sum of the matrices of `bmm(a, b)`.
    maths addbmm {
        (res: Dst, x: RankedSrc<2>, alpha: Scalar = 1, a: Batch, b: Batch) =>
            blas::summed_bmm(ctx, res, Update::new(Scalar::ONE, x, alpha), a, b),
        (res: Dst, beta: Scalar, x: RankedSrc<2>, alpha: Scalar = 1, a: Batch, b: Batch) =>
            blas::summed_bmm(ctx, res, Update::new(beta, x, alpha), a, b),
    }

    /// Lets large single precision products, convolutions and RNNs on a GPU round their factors to TF32, which is
    /// faster, or forbids it. With nil, as at first unless RCUTORCH_TF32 is set, only cudnn's layers do.
    rcutorch setTF32 {
        (allowed: Option<bool>) => {
            ctx.allows_tf32.set(allowed);
            Ok(())
        },
    }
    /// Whether products may use TF32.
    rcutorch getTF32 { () -> "boolean" => Ok(ctx.allows_tf32.get().unwrap_or(false)) }
}
