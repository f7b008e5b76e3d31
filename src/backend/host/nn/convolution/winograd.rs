//! Gives the passes that suit it to `rcutorch_winograd`, with threads and memory.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rcutorch_winograd::{Batch, Convolution, Needs, Wanted, Winograd};

use crate::backend::View;
use crate::backend::host::Host;
use crate::backend::host::room::Workers;
use crate::backend::memory::Memory;
use crate::backend::nn::convolution::{Pass, five};
use crate::dtype::Element;
use crate::error::Result;

/// The planes of one of several groups, if each is a contiguous picture.
fn batch<T: Element>(array: &View, group: usize, groups: usize) -> Option<Batch<T>> {
    let ([samples, planes, depth, height, width], [sample, plane, ..]) = (five(array.sizes), five(array.strides));
    let is_flat =
        depth == 1 && View { sizes: &array.sizes[3..], strides: &array.strides[3..], ..*array }.is_contiguous();
    let start = array.pointer::<T>().cast_mut().wrapping_add(group * (planes / groups) * plane);
    is_flat.then_some(Batch { start, sizes: [samples, planes / groups, height, width], strides: [sample, plane] })
}

/// Works out the pass's result, and tells whether it has. Otherwise it may have written anything there.
///
/// # Safety
/// As for `Convolve::convolve`. The arrays are in the order of their roles, and the filter is contiguous.
pub unsafe fn attempt<T: Element + Winograd>(pass: &Pass, [image, filter, response]: [View; 3]) -> Result<bool> {
    let ([_, inputs, depth, kernel, width], [deep, down, across]) = (five(filter.sizes), pass.slides);
    let is_dense = [down, across].iter().all(|slide| slide.stride == 1 && slide.dilation == 1);
    if !pass.allows_winograd || !is_dense || kernel != width || depth != 1 || deep.padding != 0 {
        return Ok(false);
    }
    let (groups, wanted) =
        (image.sizes[1] / inputs, [Wanted::Image, Wanted::Filter, Wanted::Response][pass.result as usize]);
    let job = |group: usize| {
        let (image, response) = (batch(&image, group, groups)?, batch(&response, group, groups)?);
        let filter = filter.pointer::<T>().cast_mut().wrapping_add(group * (filter.count() / groups));
        T::job(&Convolution { image, filter, response, kernel, padding: [down.padding, across.padding] }, wanted)
    };
    for group in 0..groups {
        let Some(job) = job(group) else { return Ok(false) };
        let Needs { tasks, shared_bytes, own_bytes } = job.needs();
        let (block, is_finite) = (Host.allocate(shared_bytes)?, AtomicBool::new(true));
        let shared = block.address();
        for (stage, tasks) in tasks.into_iter().enumerate() {
            Workers::new(tasks, 1, own_bytes)?.run(&|mut tasks, own| {
                // SAFETY: the caller's promise, and the memory and the order of the stages are as the job asks.
                let run =
                    |task| is_finite.load(Relaxed) && unsafe { job.run(stage, task, shared.pointer(), own.pointer()) };
                is_finite.fetch_and(tasks.all(run), Relaxed);
            });
        }
        if !is_finite.into_inner() {
            return Ok(false);
        }
    }
    Ok(true)
}
