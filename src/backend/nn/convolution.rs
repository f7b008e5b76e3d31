//! The convolution of neural networks: one relation among three arrays, any of which is worked out from the others.

use crate::backend::memory::{Block, Memory};
use crate::backend::pointwise::{Operands, Pointwise, table::COPY};
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

/// Tensor cores load this many bytes at a time, so a card copies an array that starts elsewhere.
pub const ALIGNMENT: usize = 16;

/// How a window moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slide {
    pub stride: usize,
    /// Zeros at each end.
    pub padding: usize,
    /// From one tap to the next.
    pub dilation: usize,
}

impl Slide {
    pub const STEP: Slide = Slide { stride: 1, padding: 0, dilation: 1 };
}

/// The response is the cross-correlation of the image with the filter. Each has two dimensions before three axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Samples × planes.
    Image,
    /// The response's planes × the image's planes in one group.
    Filter,
    /// Samples × planes.
    Response,
}

/// How a card chooses among its ways to convolve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Search {
    /// The likeliest to be quick, of those that give the same bits every time.
    Repeatable,
    Likeliest,
    /// The likeliest, though it needs much memory.
    Roomy,
    /// The quickest in a trial.
    Timed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pass {
    /// An image or a filter is worked out as a gradient, given that of the response.
    pub result: Role,
    pub slides: [Slide; 3],
    pub search: Search,
    pub allows_tf32: bool,
    /// Whether the host may go through a transform that rounds. Not for Cuda classes, which behave as on a card.
    pub allows_winograd: bool,
}

impl Pass {
    /// The image, the filter and the response.
    pub fn by_role<T>(&self, result: T, [first, second]: [T; 2]) -> [T; 3] {
        match self.result {
            Role::Image => [result, first, second],
            Role::Filter => [first, result, second],
            Role::Response => [first, second, result],
        }
    }
}

pub trait Convolve {
    /// Overwrites `result`. `operands` are the other two arrays, in the order of `Role`.
    ///
    /// # Safety
    /// The three have one floating type, and sizes that agree with each other and the slides, none above `i32::MAX`.
    /// The result overlaps neither itself nor an operand.
    unsafe fn convolve(&self, pass: &Pass, result: ViewMut, operands: [View; 2]) -> Result<()>;

    /// Makes later passes search for their plans again.
    fn forget_plans(&self) -> Result<()> {
        Ok(())
    }
}

/// Room for an array in a type or a layout that a back end computes in.
pub struct StandIn {
    block: Block,
    dtype: DType,
    sizes: [usize; 5],
    strides: [usize; 5],
}

impl StandIn {
    /// The strides leave no gaps.
    pub fn new(on: &dyn Memory, dtype: DType, sizes: [usize; 5], strides: [usize; 5]) -> Result<StandIn> {
        let block = on.allocate(sizes.iter().product::<usize>().saturating_mul(dtype.size()))?;
        Ok(StandIn { block, dtype, sizes, strides })
    }

    pub fn view(&self) -> ViewMut<'_> {
        View { dtype: self.dtype, address: self.block.address(), sizes: &self.sizes, strides: &self.strides }
    }
}

/// Runs `work` with each array, or else with its stand-in, which is copied from an operand or to the result.
///
/// # Safety
/// As for `Convolve::convolve`. The stand-ins are in the order of `Role`, and have their arrays' sizes.
pub unsafe fn with_stand_ins(
    on: &dyn Pointwise,
    pass: &Pass,
    (result, operands): (ViewMut, [View; 2]),
    stand_ins: &[Option<StandIn>; 3],
    work: impl FnOnce(ViewMut, [View; 2]) -> Result<()>,
) -> Result<()> {
    // SAFETY: the caller's promise, and a stand-in is apart from everything.
    let copy = |target: ViewMut, source: View| unsafe {
        on.pointwise(&Operands::new(&COPY, source.dtype, target, &[source], &[]).program(&[]))
    };
    let mut others = (0..3).filter(|&role| role != pass.result as usize).map(|role| stand_ins[role].as_ref());
    let mut operands = operands;
    for (operand, stand_in) in operands.iter_mut().zip(&mut others) {
        if let Some(stand_in) = stand_in {
            copy(stand_in.view(), *operand)?;
            *operand = stand_in.view().read_only();
        }
    }
    match &stand_ins[pass.result as usize] {
        Some(stand_in) => work(stand_in.view(), operands).and_then(|()| copy(result, stand_in.view().read_only())),
        None => work(result, operands),
    }
}

/// The sizes or the strides of one of the arrays.
pub fn five(numbers: &[usize]) -> [usize; 5] {
    std::array::from_fn(|dim| numbers[dim])
}

/// Strides without gaps, for dimensions that lie in this order from the innermost.
pub fn dense_strides(sizes: &[usize], order: [usize; 5]) -> [usize; 5] {
    let (mut strides, mut stride) = ([0; 5], 1);
    for dim in order {
        strides[dim] = stride;
        stride *= sizes[dim];
    }
    strides
}

pub const ROW_MAJOR: [usize; 5] = [4, 3, 2, 1, 0];
pub const PLANES_LAST: [usize; 5] = [1, 4, 3, 2, 0];
