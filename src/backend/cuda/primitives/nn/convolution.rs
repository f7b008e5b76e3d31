//! Convolution on a card, by cuDNN.
//!
//! Its quick engines want three aligned arrays without gaps, with their planes all first or all last. Any other is
//! copied, which also keeps the plans to one for each shape.

use super::depthwise;
use super::thin_convolution::Thin;
use crate::backend::cuda::libraries::cudnn::convolution::{Problem, convolve, forget_plans};
use crate::backend::cuda::runtime::Stream;
use crate::backend::nn::convolution::{
    ALIGNMENT, Convolve, PLANES_LAST, Pass, ROW_MAJOR, StandIn, dense_strides, five, with_stand_ins,
};
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::{Result, ensure};

impl Convolve for Stream {
    unsafe fn convolve(&self, pass: &Pass, result: ViewMut, operands: [View; 2]) -> Result<()> {
        let has_planes_last = |array: &View| !array.is_contiguous() && lies_in(array, PLANES_LAST);
        // Few engines take doubles with their planes last.
        let is_last =
            result.dtype != DType::Double && operands.iter().chain([&result.read_only()]).any(has_planes_last);
        // SAFETY: the caller's promise.
        let run = |order| unsafe { convolve_in(self, order, pass, result, operands) };
        ensure!(is_last && run(PLANES_LAST)? || run(ROW_MAJOR)?, "cuDNN has no engine for these sizes");
        Ok(())
    }

    fn forget_plans(&self) -> Result<()> {
        forget_plans(self)
    }
}

/// Tells whether it has run. With planes last, some sizes and demands have no engine.
///
/// # Safety
/// As `Convolve::convolve`.
unsafe fn convolve_in(
    stream: &Stream,
    order: [usize; 5],
    pass: &Pass,
    result: ViewMut,
    operands: [View; 2],
) -> Result<bool> {
    let (arrays, is_last) = (pass.by_role(result.read_only(), operands), order == PLANES_LAST);
    let dtype = if stream.card.has_type(result.dtype) { result.dtype } else { result.dtype.compute() };
    let (sizes, strides) = (arrays.map(|x| five(x.sizes)), arrays.map(|x| dense_strides(x.sizes, order)));
    let stand_in = |role: usize| {
        let suits = lies_in(&arrays[role], order) && arrays[role].address.is_aligned_to(ALIGNMENT);
        (!suits || dtype != result.dtype).then(|| StandIn::new(stream, dtype, sizes[role], strides[role])).transpose()
    };
    let stand_ins = [stand_in(0)?, stand_in(1)?, stand_in(2)?];
    let (problem, mut has_run) = (&Problem { pass: *pass, dtype, sizes, strides }, true);
    // SAFETY: the caller's promise, and the stand-ins give each array the problem's strides and alignment.
    unsafe {
        with_stand_ins(stream, pass, (result, operands), &stand_ins, |result, operands| {
            if let Some(thin) = Thin::of(problem).filter(|_| is_last) {
                return thin.convolve(stream, result, operands);
            }
            if !is_last && depthwise::suits(problem) {
                return depthwise::convolve(stream, problem, result, operands);
            }
            let at = pass.by_role(result.read_only(), operands).map(|array| array.address.get() as *mut _);
            convolve(stream, problem, at, is_last).map(|outcome| has_run = outcome)
        })?;
    }
    Ok(has_run)
}

fn lies_in(array: &View, order: [usize; 5]) -> bool {
    let strides = dense_strides(array.sizes, order);
    (0..5).all(|dim| array.sizes[dim] == 1 || array.strides[dim] == strides[dim])
}
