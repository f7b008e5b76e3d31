//! Reductions, scans, normalisations and histograms.

use super::prelude::*;
use crate::backend::reduce::{Fold, Normalisation, Reduction, Scan};
use crate::ops::reduce::{self, Variance};

functions! { |ctx, call|
    /// The sum of all elements, or the sums along a dimension or a list of them.
    maths sum {
        (x: Tensor) -> "number" => reduce::fold_all(ctx, Fold::Sum, x),
        (res: Out, x: Tensor, dims: DimList) => reduce::sum(ctx, res, x, dims),
    }
    /// The product of all elements, or the products along dimensions.
    maths prod {
        (x: Tensor) -> "number" => reduce::fold_all(ctx, Fold::Product, x),
        (res: Out, x: Tensor, dims: DimList) => reduce::over(ctx, &Reduction::of(Fold::Product), res, x, dims),
    }
    /// The mean of all elements, or the means along dimensions.
    maths mean for INEXACT {
        (x: Tensor) -> "number" => reduce::mean_all(ctx, x),
        (res: Out, x: Tensor, dims: DimList) => reduce::mean(ctx, res, x, dims),
    }
    /// The means of integers are doubles, unless a result of another floating-point type is given.
    maths mean for INTEGER {
        (x: Tensor) -> "number" => reduce::mean_all(ctx, x),
        (res: OutFractions, x: Tensor, dims: DimList) => reduce::mean(ctx, res, x, dims),
    }
    /// The smallest element, or the smallest along a dimension and where each first occurs. NaN wins.
    /// A list of dimensions gives only the values.
    maths min {
        (x: Tensor) -> "number" => reduce::fold_all(ctx, Fold::Min, x),
        (values: Out, indices: OutIndices, x: Tensor, dim: Dim) => {
            reduce::extremes(ctx, Fold::Min, values, indices, x, dim)
        },
        (values: Out, x: Tensor, dims: DimList) => reduce::over(ctx, &Reduction::of(Fold::Min), values, x, dims),
    }
    /// The largest element, or the largest along a dimension and where each first occurs. NaN wins.
    /// A list of dimensions gives only the values.
    maths max {
        (x: Tensor) -> "number" => reduce::fold_all(ctx, Fold::Max, x),
        (values: Out, indices: OutIndices, x: Tensor, dim: Dim) => {
            reduce::extremes(ctx, Fold::Max, values, indices, x, dim)
        },
        (values: Out, x: Tensor, dims: DimList) => reduce::over(ctx, &Reduction::of(Fold::Max), values, x, dims),
    }
    /// Where the smallest element first occurs: in row-major order, or along a dimension. NaN wins.
    maths argmin for REAL {
        (x: Tensor) -> "integer" => reduce::place_of(ctx, Fold::Min, x),
        (x: Tensor, dim: Dim) -> "LongTensor" => reduce::places_of(ctx, Fold::Min, x, dim),
    }
    /// As `argmin`, for the largest.
    maths argmax for REAL {
        (x: Tensor) -> "integer" => reduce::place_of(ctx, Fold::Max, x),
        (x: Tensor, dim: Dim) -> "LongTensor" => reduce::places_of(ctx, Fold::Max, x, dim),
    }
    /// The logarithm of the sum of `exp(x)`, over all elements or along dimensions. Large elements do not overflow.
    maths logsumexp for REAL {
        (x: Tensor) -> "number" => reduce::log_sum_exp_all(ctx, x),
        (x: Tensor, dims: DimList) -> "Tensor" => reduce::log_sum_exp(ctx, x, dims),
    }
    /// The variance of all elements, or along dimensions. It divides by n - 1, or by n if `biased`. It is real.
    maths var for INEXACT {
        (x: Tensor, biased: bool = false) -> "number" => reduce::variance_all(ctx, x, Variance { biased, root: false }),
        (res: OutReal, x: Tensor, dims: DimList, biased: bool = false) => {
            reduce::variance(ctx, res, x, dims, Variance { biased, root: false })
        },
    }
    /// A result that is given may be complex.
    maths var for COMPLEX {
        (res: Receiver, x: Tensor, dims: DimList, biased: bool = false) => {
            reduce::variance(ctx, res, x, dims, Variance { biased, root: false })
        },
    }
    /// The standard deviation: the square root of `var`.
    maths std for INEXACT {
        (x: Tensor, biased: bool = false) -> "number" => reduce::variance_all(ctx, x, Variance { biased, root: true }),
        (res: OutReal, x: Tensor, dims: DimList, biased: bool = false) => {
            reduce::variance(ctx, res, x, dims, Variance { biased, root: true })
        },
    }
    /// A result that is given may be complex.
    maths std for COMPLEX {
        (res: Receiver, x: Tensor, dims: DimList, biased: bool = false) => {
            reduce::variance(ctx, res, x, dims, Variance { biased, root: true })
        },
    }

    /// The p-norm of all elements, or along dimensions. 0 counts those that are not 0; `math.huge` is the largest.
    maths norm for FLOAT {
        (x: Tensor, p: f64 = 2) -> "number" => reduce::norm_all(ctx, x, p),
        (res: Out, x: Tensor, p: f64, dims: DimList) => reduce::norm(ctx, res, x, p, dims),
    }
    /// Of a complex tensor, only when `p` is given. The result along a dimension is complex unless `res` is real.
    maths norm for COMPLEX {
        (x: Tensor, p: f64) -> "number" => reduce::norm_all(ctx, x, p),
        (res: Out, x: Tensor, p: f64, dims: DimList) => reduce::norm(ctx, res, x, p, dims),
        (res: OutReal, x: Tensor, p: f64, dims: DimList) => reduce::norm(ctx, res, x, p, dims),
    }
    /// The p-norm of all elements.
    maths normall for INEXACT { (x: Tensor, p: f64 = 2) -> "number" => reduce::norm_all(ctx, x, p) }
    /// The p-norms along a dimension that counts from 0.
    maths normDim for COMPLEX { (res: Out, x: Tensor, p: f64, dim: usize) => reduce::norm(ctx, res, x, p, &[dim]) }
    /// The p-norm of `x - y`.
    maths dist for INEXACT { (x: Tensor, y: Tensor, p: f64 = 2) -> "number" => reduce::dist(ctx, x, y, p) }
    /// Scales down each sub-tensor along `dim` whose p-norm is above `maxnorm`, to that norm.
    maths renorm for INEXACT {
        (res: Dst, x: Src, p: f64, dim: Dim, maxnorm: f64) => reduce::renorm(ctx, res, x, p, dim, maxnorm),
    }

    /// The sum of the products of two tensors' elements. Complex `y` is conjugated.
    maths dot { (x: Tensor, y: Tensor) -> "number" => reduce::dot(ctx, x, y) }
    /// The sum of a matrix's diagonal.
    maths trace { (x: Tensor) -> "number" => reduce::trace(ctx, x) }
    /// Whether two tensors have the same sizes and elements. NaN equals nothing.
    maths equal { (x: Tensor, y: Tensor) -> "boolean" => reduce::equal(ctx, x, y) }
    /// Whether no element is 0.
    maths all { (x: Tensor) -> "boolean" => reduce::has_some(ctx, x, true).map(|has_zero| !has_zero) }
    /// Whether some element is not 0.
    maths any { (x: Tensor) -> "boolean" => reduce::has_some(ctx, x, false) }

    /// Along dimensions, a mask of the slices in which none is.
    maths all { (x: Tensor, dims: DimList) -> "ByteTensor" => reduce::truth(ctx, x, dims, true) }
    /// Along dimensions, a mask of the slices that have such an element.
    maths any { (x: Tensor, dims: DimList) -> "ByteTensor" => reduce::truth(ctx, x, dims, false) }

    /// The running sums along a dimension.
    maths cumsum { (res: Out, x: Tensor, dim: Dim = 1) => reduce::scan(ctx, Scan::Sum, res, x, dim) }
    /// The running products along a dimension.
    maths cumprod { (res: Out, x: Tensor, dim: Dim = 1) => reduce::scan(ctx, Scan::Product, res, x, dim) }

    /// `exp(x)` over its sum along a dimension, the last by default. Large elements do not overflow.
    maths softmax for FLOAT {
        (res: Out, x: Tensor, dim: Option<Dim>) => reduce::normalise(ctx, Normalisation::Softmax, res, x, dim),
    }
    /// The logarithm of `softmax`, accurate where that is too small to hold.
    maths logSoftmax for FLOAT {
        (res: Out, x: Tensor, dim: Option<Dim>) => reduce::normalise(ctx, Normalisation::LogSoftmax, res, x, dim),
    }
    /// `(x - mean) / sqrt(variance + epsilon) * weight + bias` along the last dimension, with the biased variance.
    maths layerNorm for FLOAT {
        (res: Out, x: Tensor, weight: Tensor, bias: Tensor, epsilon: f64 = 1e-5) => {
            reduce::layer_norm(ctx, res, x, Some([weight, bias]), epsilon)
        },
        (x: Tensor, epsilon: f64 = 1e-5) -> "Tensor" => {
            let mut res = Tensor::empty(x.class());
            reduce::layer_norm(ctx, &mut res, x, None, epsilon).map(|()| res)
        },
    }

    /// Counts the elements in each of `bins` even steps from `low` to `high`, or over their range if those are equal.
    /// The counts of integers and halves are Longs.
    maths histc for REAL {
        (res: OutCounts, x: Tensor, bins: usize = 100, low: f64 = 0, high: f64 = 0) => {
            reduce::histc(ctx, res, x, bins, [low, high])
        },
    }
    /// As `histc`, with a row of counts for each row of a matrix.
    maths bhistc for REAL {
        (res: OutCounts, x: Tensor, bins: usize = 100, low: f64 = 0, high: f64 = 0) => {
            reduce::bhistc(ctx, res, x, bins, [low, high])
        },
    }
}
