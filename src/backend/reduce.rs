//! The primitives that work slice by slice: reductions, scans, normalisations and histograms.

use super::{View, ViewMut};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::layout::{Axis, Dims, Walk};

/// What is made of a slice `x`. `y` is its partner in the second input, or zeros if there is none.
///
/// `kernels/reduce/folds.cuh` has the same names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    Sum,
    Product,
    /// The sum of `x * conj(y)`.
    Dot,
    /// How often `x` differs from `y`.
    Count,
    /// The first NaN if there is one, else the first of the smallest.
    Min,
    Max,
    /// The sum of the squared distances from the mean.
    Spread,
    /// The logarithm of the sum of `exp(x)`, for real floating-point types.
    LogSumExp,
    /// This and the other norms are of `x - y`.
    OneNorm,
    TwoNorm,
    PowerNorm,
    MinNorm,
    MaxNorm,
}

/// A fold, and what is then done to its value.
#[derive(Clone, Copy, Debug)]
pub struct Reduction {
    pub fold: Fold,
    /// Of a `PowerNorm`.
    pub power: f64,
    /// Divides a `Spread`, or a `Sum` that is not of integers.
    pub divisor: f64,
    /// Whether a `Spread` gives its square root.
    pub root: bool,
    /// Makes a norm give the factor that brings it down to this, or 1 if it is no larger.
    pub limit: Option<f64>,
}

impl Reduction {
    pub const fn of(fold: Fold) -> Reduction {
        Reduction { fold, power: 1.0, divisor: 1.0, root: false, limit: None }
    }

    pub fn norm(power: f64) -> Reduction {
        let fold = match power {
            0.0 => Fold::Count,
            1.0 => Fold::OneNorm,
            2.0 => Fold::TwoNorm,
            f64::INFINITY => Fold::MaxNorm,
            f64::NEG_INFINITY => Fold::MinNorm,
            _ => Fold::PowerNorm,
        };
        Reduction { power, ..Reduction::of(fold) }
    }

    /// The type of its value for elements of `dtype`.
    pub fn value_type(&self, dtype: DType) -> DType {
        match self.fold {
            Fold::Sum | Fold::Product | Fold::Dot | Fold::Min | Fold::Max => dtype,
            _ => dtype.part(),
        }
    }

    /// The widest type of its value's kind, in which `reduce_all` gives it.
    pub fn total_type(&self, dtype: DType) -> DType {
        match self.value_type(dtype) {
            own if own.is_integer() => DType::Long,
            own if own.is_complex() => DType::ZDouble,
            _ => DType::Double,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scan {
    Sum,
    Product,
}

#[derive(Clone, Copy, Debug)]
pub enum Normalisation<'a> {
    Softmax,
    LogSoftmax,
    /// To mean 0 and variance 1, and then by a weight and a bias: contiguous vectors as long as a slice.
    Layer {
        affine: Option<[View<'a>; 2]>,
        epsilon: f64,
    },
}

/// Each of these combines elements in an order that only the layouts decide.
pub trait Reduce {
    /// `results` are the values and, for `Min` and `Max` along one dimension, their positions from 1 as Longs.
    /// They have the sizes of `x`, but 1 along the dimensions that are reduced.
    unsafe fn reduce(&self, reduction: &Reduction, x: View, results: &[ViewMut]) -> Result<()>;

    /// One or two inputs of one shape and type. Waits for the value.
    unsafe fn reduce_all(&self, reduction: &Reduction, inputs: &[View]) -> Result<Scalar>;

    /// Whether the inputs are equal somewhere, or else whether they differ somewhere. They are as for `reduce_all`,
    /// and one input is compared with 0.
    unsafe fn somewhere(&self, are_equal: bool, inputs: &[View]) -> Result<bool> {
        // SAFETY: the caller's promise.
        let differing = unsafe { self.reduce_all(&Reduction::of(Fold::Count), inputs) }?.to::<i64>() as usize;
        Ok(if are_equal { differing < inputs[0].count() } else { differing > 0 })
    }
}

/// `result` has the shape and type of `x`, and is `x` itself or apart from it.
pub trait Scanning {
    unsafe fn scan(&self, scan: Scan, result: ViewMut, x: View, dim: usize) -> Result<()>;
}

/// `result` has the shape and type of `x`, and is `x` itself or apart from it.
pub trait Normalise {
    unsafe fn normalise(&self, normalisation: Normalisation, result: ViewMut, x: View, dim: usize) -> Result<()>;
}

pub trait Histogram {
    /// Adds each row of the matrix `x` to its row of `counts`, a contiguous matrix of Longs whose columns divide
    /// `range` evenly. Bins are worked out in `binning_type`.
    unsafe fn histogram(&self, counts: ViewMut, x: View, range: [f64; 2]) -> Result<()>;
}

/// Floats keep their precision, so that an element that was set to a bin's edge, such as 0.7, lies on it.
pub fn binning_type(dtype: DType) -> DType {
    if dtype.is_integer() { DType::Double } else { dtype.compute() }
}

/// Positions split into slices. Both walks are merged, and follow the memory of their first operand.
pub struct Slices {
    /// From slice to slice.
    pub outer: Walk,
    /// Within a slice.
    pub inner: Walk,
}

impl Slices {
    #[inline(always)]
    fn unset() -> Slices {
        Slices { outer: Walk::point(0), inner: Walk::point(0) }
    }

    /// For `reduce`. The outer operands are `x`, the values and the positions; the inner one is `x`.
    #[inline(always)]
    pub fn reduced_to(x: &View, results: &[ViewMut]) -> Slices {
        let (values, positions, mut slices) = (&results[0], &results[results.len() - 1], Slices::unset());
        let sizes: Dims =
            x.sizes.iter().zip(values.sizes).map(|(&all, &kept)| if kept == 1 { all } else { 1 }).collect();
        slices.outer.set(values.sizes, [x.strides, values.strides, positions.strides]).order_by(0).merge();
        slices.inner.set(&sizes, [x.strides]).order_by(0).merge();
        slices
    }

    /// For `reduce_all`: one slice, with the outer operands of `reduced_to`. It is in row-major order, or in that of memory.
    #[inline(always)]
    pub fn whole(inputs: &[View], is_row_major: bool) -> Slices {
        let mut slices = Slices::unset();
        slices.outer.set(&[1], [&[0][..]; 3]);
        let inner = slices.inner.set(inputs[0].sizes, inputs.iter().map(|view| view.strides));
        if is_row_major { inner } else { inner.order_by(0) }.merge();
        slices
    }

    /// The lines along one dimension of views of one shape.
    #[inline(always)]
    pub fn along(views: &[View], dim: usize) -> Slices {
        let (mut slices, mut sizes) = (Slices::unset(), Dims::from_slice(views[0].sizes));
        slices.inner.set(&sizes[dim..=dim], views.iter().map(|view| &view.strides[dim..])).merge();
        sizes[dim] = 1;
        slices.outer.set(&sizes, views.iter().map(|view| view.strides)).order_by(0).merge();
        slices
    }

    /// The innermost axis within a slice.
    pub fn run(&self) -> &Axis {
        &self.inner.axes()[self.inner.rank() - 1]
    }

    /// The innermost axis from slice to slice.
    pub fn across(&self) -> &Axis {
        &self.outer.axes()[self.outer.rank() - 1]
    }

    /// Whether slices are lines that lie closer to each other than their own elements do.
    pub fn are_columns(&self) -> bool {
        self.inner.rank() == 1 && (1..self.run().strides[0]).contains(&self.across().strides[0])
    }

    /// The largest position or offset, for choosing an index width.
    pub fn reach(&self) -> usize {
        (self.outer.reach() + self.inner.reach()).max(self.outer.count() * self.inner.count())
    }
}
