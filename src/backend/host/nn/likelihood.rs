//! Losses of classes on the host.

use std::slice::from_raw_parts_mut;

use crate::backend::ViewMut;
use crate::backend::host::Host;
use crate::backend::host::room::Workers;
use crate::backend::host::threads::{GRAIN, for_ranges};
use crate::backend::host::tiles::{Line, Real, change_element, element};
use crate::backend::math::{exp, larger, sign};
use crate::backend::nn::likelihood::{Likelihood, Margin, Samples, Slope, Tally, bad_target};
use crate::dtype::{Element, with_dtype};
use crate::error::{Result, ensure};

/// One position of one sample.
struct Case {
    /// Of its first class.
    offset: usize,
    /// From 0, with its weight, unless the target is ignored.
    class: Option<(usize, f64)>,
}

/// # Safety
/// The views must be as `Samples` describes them, and `number` less than that of the targets.
#[inline(always)]
unsafe fn case(samples: &Samples, number: usize) -> Result<Case> {
    let (classes, plane) = (samples.x.sizes[1], samples.x.sizes[2]);
    let offset = if plane == 1 { number * classes } else { number + number / plane * (classes - 1) * plane };
    // SAFETY: the caller's promise.
    let target: i64 = unsafe { element(&samples.targets, number) };
    if target == samples.ignored {
        return Ok(Case { offset, class: None });
    }
    ensure!((1..=classes as i64).contains(&target), "{}", bad_target(target, classes as i64));
    let class = target as usize - 1;
    // SAFETY: there is a weight for each class.
    let weight = samples.weights.map_or(1.0, |weights| unsafe { element(&weights, class) });
    Ok(Case { offset, class: Some((class, weight)) })
}

impl Likelihood for Host {
    unsafe fn tally(&self, samples: &Samples) -> Result<Tally> {
        let mut tally = Tally { loss: 0.0, weight: 0.0 };
        for number in 0..samples.targets.count() {
            // SAFETY: the caller's promise.
            let Case { offset, class: Some((class, weight)) } = (unsafe { case(samples, number)? }) else { continue };
            // SAFETY: the class is in range.
            tally.loss -= weight * unsafe { element::<f64>(&samples.x, offset + class * samples.x.sizes[2]) };
            tally.weight += weight;
        }
        Ok(tally)
    }

    unsafe fn likelihood_gradient(&self, samples: &Samples, slope: Slope, result: ViewMut) -> Result<()> {
        // SAFETY: the caller's promise.
        let total = unsafe { self.tally(samples)? }.weight;
        let scale = match slope.is_averaged {
            true if total == 0.0 => 0.0,
            true => total.recip(),
            false => 1.0,
        };
        let (classes, plane) = (samples.x.sizes[1], samples.x.sizes[2]);
        if !slope.through_softmax {
            // SAFETY: the result is contiguous.
            unsafe { result.address.pointer::<u8>().write_bytes(0, result.count() * result.dtype.size()) };
        }
        for_ranges(
            samples.targets.count(),
            GRAIN.div_ceil(if slope.through_softmax { 2 * classes } else { 8 }),
            &|numbers| {
                // SAFETY: as above. The tally has found every target good, and each case's line is this thread's.
                numbers.for_each(|number| unsafe {
                    let Ok(Case { offset, class }) = case(samples, number) else { return };
                    let own = class.filter(|&(_, weight)| weight != 0.0).map(|(class, weight)| (class, scale * weight));
                    if !slope.through_softmax {
                        let Some((class, weight)) = own else { return };
                        return change_element(&result, offset + class * plane, |_| 0.0 - weight);
                    }
                    let [result, x] =
                        [result.read_only(), samples.x].map(|view| Line::within(&view, offset, plane, classes));
                    with_dtype!(result.dtype.compute(), [Float Double], T => write_slopes::<T>(result, x, own));
                });
            },
        );
        Ok(())
    }

    unsafe fn margins(&self, samples: &Samples, margin: Margin, is_gradient: bool, result: ViewMut) -> Result<()> {
        if margin.has_lists {
            // SAFETY: the caller's promise.
            return unsafe { label_margins(samples, margin, is_gradient, result) };
        }
        // SAFETY: as above.
        unsafe { self.tally(samples) }?;
        let classes = samples.x.sizes[1];
        for_ranges(samples.targets.count(), GRAIN.div_ceil(classes), &|numbers| {
            // SAFETY: as above. The tally has found every target good, and each sample's results are this thread's.
            numbers.for_each(|number| unsafe {
                let Ok(Case { offset, class }) = case(samples, number) else { return };
                let (class, weight) = class.unwrap_or((0, 0.0));
                let x = Line::within(&samples.x, offset, 1, classes);
                let slopes = is_gradient.then(|| Line::within(&result, offset, 1, classes));
                let margin = Margin { scale: margin.scale * weight, ..margin };
                let sum = with_dtype!(x.dtype.compute(), [Float Double], T => {
                    sum_shortfalls::<T>(x, class, element(&samples.x, offset + class), margin, slopes)
                });
                change_element(&result, if is_gradient { offset + class } else { number }, |_| sum);
            });
        });
        Ok(())
    }
}

/// # Safety
/// As `Likelihood::margins`, with lists.
unsafe fn label_margins(samples: &Samples, margin: Margin, is_gradient: bool, result: ViewMut) -> Result<()> {
    // SAFETY: the caller's promise.
    (0..samples.targets.count()).try_for_each(|number| unsafe { case(samples, number) }.map(drop))?;
    let (rows, classes) = (samples.x.sizes[0], samples.x.sizes[1]);
    let workers = Workers::new(rows, GRAIN.div_ceil(4 * classes), 3 * classes * size_of::<f64>())?;
    // SAFETY: as above. Every target is good, and the block and each sample's results are this thread's.
    workers.run(&|numbers, block| unsafe {
        let (scores, rest) = from_raw_parts_mut(block.pointer::<f64>(), 3 * classes).split_at_mut(classes);
        let (is_other, slopes) = rest.split_at_mut(classes);
        for number in numbers {
            let places = number * classes..(number + 1) * classes;
            let labels = places.clone().map(|place| element::<i64>(&samples.targets, place) as usize);
            let labels = labels.map_while(|label| label.checked_sub(1));
            scores.iter_mut().zip(places.clone()).for_each(|(score, place)| *score = element(&samples.x, place));
            let loss = margin.scale * sum_over_labels(scores, labels, margin.width, is_other, slopes);
            match is_gradient {
                true => places.zip(&*slopes).for_each(|(at, sum)| change_element(&result, at, |_| margin.scale * sum)),
                false => change_element(&result, number, |_| loss),
            }
        }
    });
    Ok(())
}

/// Gives a sample's loss and sets its slopes, both unscaled. `is_other` is room for a flag for each class.
fn sum_over_labels(
    scores: &[f64],
    labels: impl Iterator<Item = usize> + Clone,
    width: f64,
    is_other: &mut [f64],
    slopes: &mut [f64],
) -> f64 {
    is_other.fill(1.0);
    slopes.fill(0.0);
    labels.clone().for_each(|label| is_other[label] = 0.0);
    let mut loss = 0.0;
    for label in labels {
        let (own, mut count) = (scores[label], 0.0);
        for ((score, slope), _) in scores.iter().zip(&mut *slopes).zip(&*is_other).filter(|(_, flag)| **flag > 0.0) {
            let gap = larger(score - own + width, 0.0);
            (loss, count, *slope) = (loss + gap, count + sign(gap), *slope + sign(gap));
        }
        slopes[label] -= count;
    }
    loss
}

/// The loss of a sample whose class has the score `own`. With `slopes`, it writes the others', and gives that class's.
fn sum_shortfalls<T: Real>(x: Line, class: usize, own: T, margin: Margin, slopes: Option<Line>) -> f64 {
    let (width, scale, mut sum) = (margin.width.cast::<T>(), margin.scale.cast::<T>(), 0.0);
    x.each_tile(
        #[inline(always)]
        |first, tile: &mut [T]| {
            for x in tile.iter_mut() {
                let gap = larger(*x - own + width, T::zero());
                *x = scale
                    * match (slopes.is_some(), margin.is_squared) {
                        (false, false) => gap,
                        (false, true) => gap * gap,
                        (true, false) => sign(gap),
                        (true, true) => gap + gap,
                    };
            }
            class.checked_sub(first).and_then(|place| tile.get_mut(place)).into_iter().for_each(|x| *x = T::zero());
            sum += tile.iter().map(|&x| x.cast::<f64>()).sum::<f64>();
            slopes.inspect(|slopes| slopes.write(first, tile));
        },
    );
    if slopes.is_some() { -sum } else { sum }
}

/// The weight times the probabilities, less the weight at the class. With no class it writes zeros.
fn write_slopes<T: Real>(result: Line, logarithms: Line, own: Option<(usize, f64)>) {
    logarithms.each_tile(
        #[inline(always)]
        |first, tile: &mut [T]| {
            let Some((class, weight)) = own.map(|(class, weight)| (class, weight.cast::<T>())) else {
                tile.fill(T::zero());
                return result.write(first, tile);
            };
            tile.iter_mut().for_each(|x| *x = weight * exp(*x));
            if let Some(own) = class.checked_sub(first).and_then(|place| tile.get_mut(place)) {
                *own = *own - weight;
            }
            result.write(first, tile);
        },
    );
}
