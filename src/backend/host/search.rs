//! Searches that stop at their first find.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::runs::Runs;
use super::simd::vectorised;
use super::threads::{GRAIN, for_ranges};
use crate::backend::View;
use crate::dtype::Element;

/// Bytes that are looked at without a branch.
const STEP_BYTES: usize = 512;

/// Whether some pair of neighbours from the two runs passes the test.
#[inline(always)]
pub fn any_in_runs<T: Copy>(x: &[T], y: &[T], test: impl Fn(T, T) -> bool) -> bool {
    let step = STEP_BYTES / size_of::<T>();
    vectorised(
        #[inline(always)]
        || {
            for (x, y) in x.chunks(step).zip(y.chunks(step)) {
                if x.iter().zip(y).fold(false, |is_there, (&x, &y)| is_there | test(x, y)) {
                    return true;
                }
            }
            false
        },
    )
}

/// Whether the elements of two views pass the test at some position.
///
/// # Safety
/// The views are live host memory of that type, and have one shape.
pub unsafe fn any_pair<T: Element>(x: &View, y: &View, test: impl Fn(T, T) -> bool + Sync) -> bool {
    let search = |[left, right]: [usize; 2], steps: [usize; 2], length: usize| {
        // SAFETY: the runs lie within the views.
        unsafe {
            let (x, y) = (x.pointer::<T>().add(left), y.pointer::<T>().add(right));
            match steps {
                [1, 1] => {
                    any_in_runs(std::slice::from_raw_parts(x, length), std::slice::from_raw_parts(y, length), &test)
                }
                _ => (0..length).any(|n| test(*x.add(n * steps[0]), *y.add(n * steps[1]))),
            }
        }
    };
    // Most searches end soon, before another thread could wake.
    let mut done = 0;
    if x.is_contiguous() && y.is_contiguous() {
        done = x.count().min(GRAIN);
        let is_found = search([0, 0], [1, 1], done);
        if is_found || done == x.count() {
            return is_found;
        }
    }
    let (runs, is_found) = (Runs::new(View::walk(&[*x, *y, *y]).ordered_by(0).merged()), AtomicBool::new(false));
    let [down, across] = [runs.down, runs.strides].map(|[x, y, _]| [x, y]);
    for_ranges(runs.count() - done, 4 * GRAIN, &|range| {
        runs.for_each_while(done + range.start..done + range.end, &|[x, y, _], count, length| {
            if (0..count).any(|run| search([x + run * down[0], y + run * down[1]], across, length)) {
                is_found.store(true, Relaxed);
            }
            !is_found.load(Relaxed)
        });
    });
    is_found.into_inner()
}
