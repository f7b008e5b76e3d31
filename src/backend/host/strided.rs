//! Moving elements between strided memory and contiguous tiles, and converting their type.

use std::cell::RefCell;
use std::ops::Range;

use half::slice::HalfFloatSliceExt;

use super::runs::Runs;
use super::search::any_in_runs;
use super::simd::{prefetch, vectorised};
use crate::backend::View;
use crate::backend::math::Truncate;
use crate::dtype::{DType, Element, with_dtype};
use crate::layout::{Dims, Layout, Walk};

/// Evaluates `$body` with `$T` as a plain type of `$size` bytes, for loops that only move elements.
macro_rules! with_size {
    ($size:expr, $T:ident => $body:expr) => {
        with_size!($size, [1 u8, 2 u16, 4 u32, 8 [u32; 2], 16 [u64; 2]], $T => $body)
    };
    ($size:expr, [$($bytes:literal $plain:ty),+], $T:ident => $body:expr) => {
        match $size {
            $($bytes => {
                type $T = $plain;
                $body
            })+
            other => unreachable!("no element has {other} bytes"),
        }
    };
}
pub(super) use with_size;

/// A matrix of elements in host memory. Strides are in elements.
#[derive(Clone, Copy)]
pub struct Patch {
    pub address: usize,
    pub down: usize,
    pub across: usize,
}

impl Patch {
    /// Rows of `width` elements, one after another.
    pub fn packed(address: usize, width: usize) -> Patch {
        Patch { address, down: width, across: 1 }
    }

    pub fn is_packed(&self, [height, width]: [usize; 2]) -> bool {
        (width == 1 || self.across == 1) && (height == 1 || self.down == width)
    }
}

/// Copies `[height, width]` elements of `element_size` bytes.
///
/// # Safety
/// Both patches must be live for that shape, and apart.
pub unsafe fn copy_patch(target: Patch, source: Patch, shape: [usize; 2], element_size: usize) {
    // SAFETY: the caller's promise, with a type of the right size.
    unsafe { with_size!(element_size, T => copy_patch_of::<T>(target, source, shape)) }
}

/// # Safety
/// As `copy_patch`.
unsafe fn copy_patch_of<T: Copy>(mut target: Patch, mut source: Patch, [mut height, mut width]: [usize; 2]) {
    // The inner loop should be long, and follow the source where it can.
    if height > 1 && (width < 8 && height > width || source.down == 1 && source.across > 1 && height >= 8) {
        std::mem::swap(&mut height, &mut width);
        std::mem::swap(&mut target.down, &mut target.across);
        std::mem::swap(&mut source.down, &mut source.across);
    }
    for row in 0..height {
        // SAFETY: every offset lies within the patches.
        unsafe {
            let to = (target.address as *mut T).add(row * target.down);
            let from = (source.address as *const T).add(row * source.down);
            match (target.across, source.across) {
                (1, 1) => std::ptr::copy_nonoverlapping(from, to, width),
                (1, 0) => std::slice::from_raw_parts_mut(to, width).fill(*from),
                (step, 1) => {
                    // The processor cannot foresee short rows that lie far apart.
                    prefetch(std::slice::from_raw_parts(from, width.min(64)), 8 * source.down * size_of::<T>());
                    (0..width).for_each(|i| *to.add(i * step) = *from.add(i));
                }
                _ => (0..width).for_each(|i| *to.add(i * target.across) = *from.add(i * source.across)),
            }
        }
    }
}

/// Converts `count` contiguous elements.
///
/// # Safety
/// Both runs must be live, and apart.
pub unsafe fn convert((target, to): (usize, DType), (source, from): (usize, DType), count: usize) {
    use std::slice::{from_raw_parts, from_raw_parts_mut};
    // SAFETY: the caller's promise; each address is cast to its own type.
    unsafe {
        match (to, from) {
            _ if to == from => std::ptr::copy_nonoverlapping(source as *const u8, target as *mut u8, count * to.size()),
            (_, DType::Float) if to.is_half() => with_dtype!(to, [Half], T => vectorised(|| {
                from_raw_parts_mut(target as *mut T, count).convert_from_f32_slice(from_raw_parts(source as _, count))
            })),
            (DType::Float, _) if from.is_half() => with_dtype!(from, [Half], T => vectorised(|| {
                from_raw_parts(source as *const T, count).convert_to_f32_slice(from_raw_parts_mut(target as _, count))
            })),
            (DType::Byte, DType::Float) => {
                floats_to_bytes(from_raw_parts_mut(target as _, count), from_raw_parts(source as _, count))
            }
            (_, DType::Float | DType::Double) if to.is_integer() => {
                with_dtype!(to, [Byte Char Short Int Long], To => with_dtype!(from, [Float Double], From => {
                    truncate_each(from_raw_parts_mut(target as *mut To, count), from_raw_parts(source as *const From, count))
                }))
            }
            _ => with_dtype!(to, To => with_dtype!(from, From => {
                cast_each(from_raw_parts_mut(target as *mut To, count), from_raw_parts(source as *const From, count))
            })),
        }
    }
}

fn cast_each<To: Element, From: Element>(target: &mut [To], source: &[From]) {
    vectorised(
        #[inline(always)]
        || target.iter_mut().zip(source).for_each(|(to, from)| *to = from.cast()),
    );
}

/// Elements whose range is checked together.
const STRETCH: usize = 64;

/// Converts by `quick` each stretch that `is_easy`, and the others by `careful`.
#[inline(always)]
fn by_stretches<To: Element, From: Element>(
    (target, source): (&mut [To], &[From]),
    is_easy: impl Fn(&[From; STRETCH]) -> bool,
    quick: impl Fn(From) -> To,
    careful: fn(&mut [To], &[From]),
) {
    let ((targets, target_rest), (sources, source_rest)) = (target.as_chunks_mut::<STRETCH>(), source.as_chunks());
    vectorised(
        #[inline(always)]
        || {
            for (target, source) in targets.iter_mut().zip(sources) {
                if !is_easy(source) {
                    careful(target, source);
                    continue;
                }
                for (to, from) in target.iter_mut().zip(source) {
                    *to = quick(*from);
                }
            }
        },
    );
    cast_each(target_rest, source_rest);
}

/// As `cast_each`. Vectors convert only what fits in 32 bits, so a stretch that has anything else goes one by one.
fn truncate_each<To: Element, From: Element + Truncate>(target: &mut [To], source: &[From]) {
    by_stretches(
        (target, source),
        #[inline(always)]
        |stretch| stretch.iter().fold(true, |fit, from| fit & (from.abs() < From::of_whole(i32::MAX))),
        // SAFETY: it fits.
        |from| unsafe { from.truncated() }.cast(),
        cast_each,
    );
}

/// As `truncate_each`. Pixels need no wrapping, and vectors narrow them sooner by saturating.
fn floats_to_bytes(target: &mut [u8], source: &[f32]) {
    by_stretches(
        (target, source),
        // Negative numbers and NaN have larger bits than 256.
        #[inline(always)]
        |stretch| stretch.iter().fold(0, |most, from| from.to_bits().max(most)) < 256f32.to_bits(),
        // SAFETY: it fits.
        |from| unsafe { from.truncated() }.clamp(0, 255) as u8,
        truncate_each,
    );
}

/// The address of each element of a host view, in row-major order.
pub fn addresses<T: Element>(view: &View) -> impl Iterator<Item = *const T> + use<T> {
    let mut rows = View::walk(&[*view]).merged();
    let inner = rows.remove_innermost();
    let (first, length, step) = (view.pointer::<T>(), inner.size, inner.strides[0]);
    let starts = (0..rows.count()).map(move |row| rows.offsets(row)[0]);
    starts.flat_map(move |start| (0..length).map(move |i| first.wrapping_add(start + i * step)))
}

/// How far the elements at some row-major positions lie from the first, as Lua's numbers.
pub fn offsets(layout: &Layout, positions: Range<usize>) -> Vec<f64> {
    let runs = Runs::new(Walk::new(layout.sizes(), [layout.strides(); 3]).merged());
    let offsets = RefCell::new(Vec::with_capacity(positions.len()));
    let [down, across] = [runs.down[0], runs.strides[0]].map(|stride| stride as f64);
    runs.for_each(positions, &|[origin, ..], count, length| {
        let offsets = &mut *offsets.borrow_mut();
        for start in (0..count as i32).map(|run| origin as f64 + f64::from(run) * down) {
            offsets.extend((0..length as i32).map(|n| start + f64::from(n) * across));
        }
    });
    offsets.into_inner()
}

/// Some element of a host view that passes the test. It is quickest when none does.
///
/// # Safety
/// The view must be live host memory of that type.
pub unsafe fn find<T: Element>(view: &View, test: impl Fn(T) -> bool) -> Option<T> {
    if view.is_contiguous() {
        // SAFETY: the view is contiguous, in host memory.
        let all = unsafe { std::slice::from_raw_parts(view.pointer::<T>(), view.count()) };
        let is_there = any_in_runs(all, all, |element, _| test(element));
        return is_there.then(|| all.iter().copied().find(|&element| test(element)))?;
    }
    // An expanded dimension holds nothing new.
    let sizes: Dims =
        view.sizes.iter().zip(view.strides).map(|(&size, &stride)| if stride == 0 { 1 } else { size }).collect();
    // SAFETY: the addresses are those of the view's elements.
    addresses::<T>(&View { sizes: &sizes, ..*view }).map(|at| unsafe { *at }).find(|&element| test(element))
}
