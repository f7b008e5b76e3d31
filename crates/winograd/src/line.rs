//! A cache line of numbers, one for each of some neighbouring planes, in the registers of each kind of processor.

use std::ops::{Add, Mul, Sub};

pub const LINE_BYTES: usize = 64;

pub trait Real: Copy + Send + Sync + PartialEq + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    const LANES: usize = LINE_BYTES / size_of::<Self>();

    fn of(value: f64) -> Self;
}

impl Real for f32 {
    #[inline(always)]
    fn of(value: f64) -> f32 {
        value as f32
    }
}

impl Real for f64 {
    #[inline(always)]
    fn of(value: f64) -> f64 {
        value
    }
}

/// Only this crate names these types, and it uses one only where the processor has its instructions.
pub trait Line: Copy {
    type Real: Real;

    /// How many lines of sums a product keeps in registers.
    const ROWS: usize;

    /// Runs `work` compiled for the line's instructions. Only what is inlined into it gains.
    fn enabled<R>(work: impl FnOnce() -> R) -> R;
    fn splat(value: Self::Real) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn plus_product(self, x: Self, y: Self) -> Self;

    /// Transposes a square whose side is half a line, given where each of its rows is and where each column goes.
    ///
    /// # Safety
    /// Those are live, and the rows are apart from the columns.
    #[inline(always)]
    unsafe fn turn(row: impl Fn(usize) -> *const Self::Real, column: impl Fn(usize) -> *mut Self::Real) {
        for (i, j) in (0..Self::Real::LANES / 2).flat_map(|i| (0..Self::Real::LANES / 2).map(move |j| (i, j))) {
            // SAFETY: the caller's promise.
            unsafe { *column(j).add(i) = *row(i).add(j) };
        }
    }

    #[inline(always)]
    fn of(value: f64) -> Self {
        Self::splat(Self::Real::of(value))
    }

    #[inline(always)]
    fn plus_scaled(self, factor: f64, other: Self) -> Self {
        self.plus_product(Self::of(factor), other)
    }

    #[inline(always)]
    fn has_nan(self) -> bool {
        // SAFETY: a line is so many numbers.
        let lanes = unsafe { std::slice::from_raw_parts((&raw const self).cast::<Self::Real>(), Self::Real::LANES) };
        lanes.iter().any(|lane| lane.ne(lane))
    }
}

/// Starts fetching a line that will soon be used. It need not exist.
#[inline(always)]
pub fn prefetch<L>(line: *const L) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it takes any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line.cast())
    };
}

/// For any processor.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Plain<T, const LANES: usize>([T; LANES]);

impl<T: Real, const LANES: usize> Plain<T, LANES> {
    #[inline(always)]
    fn zip(self, other: Self, combine: impl Fn(T, T) -> T) -> Self {
        Plain(std::array::from_fn(|lane| combine(self.0[lane], other.0[lane])))
    }
}

impl<T: Real, const LANES: usize> Line for Plain<T, LANES> {
    type Real = T;

    const ROWS: usize = if cfg!(target_arch = "x86_64") { 2 } else { 6 };

    fn enabled<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(value: T) -> Self {
        Plain([value; LANES])
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.zip(other, T::add)
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        self.zip(other, T::sub)
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self.zip(other, T::mul)
    }

    #[inline(always)]
    fn plus_product(self, x: Self, y: Self) -> Self {
        self.plus(x.times(y))
    }
}

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    use std::arch::x86_64::*;

    use super::Line;

    /// A line is the registers at the positions in brackets.
    macro_rules! lines {
        ($($name:ident([$register:ty; $count:literal] [$($at:literal)*]) of $real:ty, $rows:literal, $features:literal:
            $splat:ident $add:ident $sub:ident $mul:ident $fma:ident $turn:ident;)*) => {$(
            #[derive(Clone, Copy)]
            #[repr(C, align(64))]
            pub struct $name([$register; $count]);

            // SAFETY (of every block here): the processor has the instructions, as `Line` says.
            #[allow(clippy::undocumented_unsafe_blocks, reason = "one reason serves them all")]
            impl Line for $name {
                type Real = $real;

                const ROWS: usize = $rows;

                #[inline(always)]
                fn enabled<R>(work: impl FnOnce() -> R) -> R {
                    #[target_feature(enable = $features)]
                    fn run<R>(work: impl FnOnce() -> R) -> R {
                        work()
                    }
                    unsafe { run(work) }
                }

                #[inline(always)]
                fn splat(value: $real) -> Self {
                    $name([unsafe { $splat(value) }; $count])
                }

                #[inline(always)]
                fn plus(self, other: Self) -> Self {
                    unsafe { $name([$($add(self.0[$at], other.0[$at])),*]) }
                }

                #[inline(always)]
                fn minus(self, other: Self) -> Self {
                    unsafe { $name([$($sub(self.0[$at], other.0[$at])),*]) }
                }

                #[inline(always)]
                fn times(self, other: Self) -> Self {
                    unsafe { $name([$($mul(self.0[$at], other.0[$at])),*]) }
                }

                #[inline(always)]
                fn plus_product(self, x: Self, y: Self) -> Self {
                    unsafe { $name([$($fma(x.0[$at], y.0[$at], self.0[$at])),*]) }
                }

                #[inline(always)]
                unsafe fn turn(row: impl Fn(usize) -> *const $real, column: impl Fn(usize) -> *mut $real) {
                    unsafe { $turn(row, column) }
                }
            }
        )*};
    }

    lines! {
        Floats256([__m256; 2] [0 1]) of f32, 6, "avx2,fma":
            _mm256_set1_ps _mm256_add_ps _mm256_sub_ps _mm256_mul_ps _mm256_fmadd_ps turn_floats;
        Doubles256([__m256d; 2] [0 1]) of f64, 6, "avx2,fma":
            _mm256_set1_pd _mm256_add_pd _mm256_sub_pd _mm256_mul_pd _mm256_fmadd_pd turn_doubles;
        Floats512([__m512; 1] [0]) of f32, 12, "avx512f":
            _mm512_set1_ps _mm512_add_ps _mm512_sub_ps _mm512_mul_ps _mm512_fmadd_ps turn_floats;
        Doubles512([__m512d; 1] [0]) of f64, 12, "avx512f":
            _mm512_set1_pd _mm512_add_pd _mm512_sub_pd _mm512_mul_pd _mm512_fmadd_pd turn_doubles;
    }

    /// # Safety
    /// As for `Line::turn`, and the processor has AVX.
    #[inline(always)]
    unsafe fn turn_floats(row: impl Fn(usize) -> *const f32, column: impl Fn(usize) -> *mut f32) {
        // SAFETY: the caller's promise.
        unsafe {
            for left in [0, 4] {
                let mut rows = [_mm256_setzero_ps(); 4];
                for (i, pair) in rows.iter_mut().enumerate() {
                    *pair = _mm256_loadu2_m128(row(i + 4).add(left), row(i).add(left));
                }
                let [a, b, c, d] = rows;
                let (low, high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let (other_low, other_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                _mm256_storeu_ps(column(left), _mm256_shuffle_ps::<0x44>(low, other_low));
                _mm256_storeu_ps(column(left + 1), _mm256_shuffle_ps::<0xee>(low, other_low));
                _mm256_storeu_ps(column(left + 2), _mm256_shuffle_ps::<0x44>(high, other_high));
                _mm256_storeu_ps(column(left + 3), _mm256_shuffle_ps::<0xee>(high, other_high));
            }
        }
    }

    /// # Safety
    /// As for `turn_floats`.
    #[inline(always)]
    unsafe fn turn_doubles(row: impl Fn(usize) -> *const f64, column: impl Fn(usize) -> *mut f64) {
        // SAFETY: the caller's promise.
        unsafe {
            for left in [0, 2] {
                let even = _mm256_loadu2_m128d(row(2).add(left), row(0).add(left));
                let odd = _mm256_loadu2_m128d(row(3).add(left), row(1).add(left));
                _mm256_storeu_pd(column(left), _mm256_unpacklo_pd(even, odd));
                _mm256_storeu_pd(column(left + 1), _mm256_unpackhi_pd(even, odd));
            }
        }
    }
}
