//! Each fold as arithmetic: a term for every element, a way to join two partial results, and a last step.

use std::marker::PhantomData;
use std::ops::Mul;

use num_complex::ComplexFloat;

use crate::backend::host::totals::{Accumulated, Total, in_lanes};
use crate::backend::math::{Computed, Number};
use crate::backend::reduce::Reduction;
use crate::dtype::{Element, Scalar};

/// A slice's value, and where in the slice it was found.
pub type Answer = (Scalar, usize);

pub trait Folder: Sync {
    type Item: Element;
    type Partial: Copy + Send + Sync;

    fn identity(&self) -> Self::Partial;
    fn term(&self, x: Self::Item, y: Self::Item, position: usize) -> Self::Partial;
    /// The elements of `earlier` come before those of `later`.
    fn join(&self, earlier: Self::Partial, later: Self::Partial) -> Self::Partial;
    fn finish(&self, partial: Self::Partial) -> Answer;
    /// Folds a long run that starts at position `first`, in a way that suits vector instructions.
    fn run(&self, x: &[Self::Item], y: &[Self::Item], first: usize) -> Self::Partial;
}

/// A fold whose terms may be joined in any order.
struct Termwise<T, P, Term, Join, Finish> {
    identity: P,
    term: Term,
    join: Join,
    finish: Finish,
    item: PhantomData<T>,
}

fn termwise<T: Element, P: Copy + Send + Sync>(
    identity: P,
    term: impl Fn(T, T) -> P + Sync,
    join: impl Fn(P, P) -> P + Sync,
    finish: impl Fn(P) -> Scalar + Sync,
) -> impl Folder<Item = T> {
    Termwise { identity, term, join, finish, item: PhantomData }
}

impl<T: Element, P: Copy + Send + Sync, Term, Join, Finish> Folder for Termwise<T, P, Term, Join, Finish>
where
    Term: Fn(T, T) -> P + Sync,
    Join: Fn(P, P) -> P + Sync,
    Finish: Fn(P) -> Scalar + Sync,
{
    type Item = T;
    type Partial = P;

    fn identity(&self) -> P {
        self.identity
    }

    #[inline(always)]
    fn term(&self, x: T, y: T, _: usize) -> P {
        (self.term)(x, y)
    }

    #[inline(always)]
    fn join(&self, earlier: P, later: P) -> P {
        (self.join)(earlier, later)
    }

    #[inline(always)]
    fn finish(&self, partial: P) -> Answer {
        ((self.finish)(partial), 0)
    }

    #[inline(always)]
    fn run(&self, x: &[T], y: &[T], _: usize) -> P {
        in_lanes(
            x,
            y,
            self.identity,
            #[inline(always)]
            |x, y| (self.term)(x, y),
            &self.join,
        )
    }
}

/// `finish` gets the sum in `A`.
pub fn sum<T: Element, A: Total>(finish: impl Fn(A) -> Scalar + Sync) -> impl Folder {
    termwise(A::ZERO, |x: T, _| x.cast(), A::plus, finish)
}

pub fn product<T: Element, A: Total>() -> impl Folder {
    termwise(A::ONE, |x: T, _| x.cast(), A::times, A::to_scalar)
}

pub fn dot<T: Accumulated>() -> impl Folder {
    termwise(T::Total::ZERO, |x: T, y: T| x.widened().times(y.widened().conjugate()), Total::plus, Element::to_scalar)
}

pub fn count<T: Element>() -> impl Folder {
    termwise(0, |x: T, y: T| i64::from(x != y), Total::plus, Scalar::Int)
}

/// A double or a complex double.
pub trait Inexact: Total + ComplexFloat<Real = f64> + Mul<f64, Output = Self> {
    /// The real part of `self * conj(other)`.
    #[inline(always)]
    fn inner(self, other: Self) -> f64 {
        let real = self.re() * other.re();
        if Self::DTYPE.is_complex() { real + self.im() * other.im() } else { real }
    }
}

impl<A: Total + ComplexFloat<Real = f64> + Mul<f64, Output = A>> Inexact for A {}

/// Joins a measure of each difference, and takes a root of the result.
pub fn norm<T: Accumulated<Total: Inexact>>(
    reduction: &Reduction,
    identity: f64,
    measure: impl Fn(T::Total) -> f64 + Sync,
    join: impl Fn(f64, f64) -> f64 + Sync,
    root: impl Fn(f64) -> f64 + Sync,
) -> impl Folder {
    let limit = reduction.limit;
    let finish = move |joined| match (root(joined), limit) {
        (norm, None) => norm.into(),
        (norm, Some(limit)) => Scalar::Float(if norm > limit { limit / (norm + 1e-7) } else { 1.0 }),
    };
    termwise(
        identity,
        #[inline(always)]
        move |x: T, y: T| measure(x.widened() - y.widened()),
        join,
        finish,
    )
}

pub struct Extreme<T, const MAX: bool>(pub PhantomData<T>);

/// The position of a value that is none of the slice's.
const NOWHERE: usize = usize::MAX;

/// Elements that a search looks at together.
const SEARCH_STEP: usize = 128;

type Key<T> = <<T as Computed>::As as Number>::Key;

impl<T: Computed<As: Number>, const MAX: bool> Extreme<T, MAX> {
    #[inline(always)]
    fn key(value: T) -> Key<T> {
        bytemuck::cast::<T, T::As>(value).order_key()
    }

    /// NaN beats every number, and nothing beats its equal. Has no branches, for the sake of vector code.
    #[inline(always)]
    fn beats(key: Key<T>, other: Key<T>) -> bool {
        let holds = if MAX { key <= other } else { key >= other };
        !holds & other.eq(&other)
    }
}

impl<T: Computed<As: Number>, const MAX: bool> Folder for Extreme<T, MAX> {
    type Item = T;
    type Partial = (T, usize);

    fn identity(&self) -> (T, usize) {
        (T::zeroed(), NOWHERE)
    }

    #[inline(always)]
    fn term(&self, x: T, _: T, position: usize) -> (T, usize) {
        (x, position)
    }

    #[inline(always)]
    fn join(&self, earlier: (T, usize), later: (T, usize)) -> (T, usize) {
        if earlier.1 == NOWHERE || Self::beats(Self::key(later.0), Self::key(earlier.0)) { later } else { earlier }
    }

    #[inline(always)]
    fn finish(&self, (value, position): (T, usize)) -> Answer {
        (value.to_scalar(), position)
    }

    /// Finds the best key, and then its place while the run is still in the cache.
    #[inline(always)]
    fn run(&self, x: &[T], y: &[T], first: usize) -> (T, usize) {
        let better = |best, key| if Self::beats(key, best) { key } else { best };
        let best = in_lanes(x, y, Self::key(x[0]), |x, _| Self::key(x), better);
        let is_best = |x: &T| !Self::beats(best, Self::key(*x));
        let lacks_best = |chunk: &&[T]| chunk.iter().map(|x| u32::from(is_best(x))).sum::<u32>() == 0;
        let skipped = x.chunks(SEARCH_STEP).take_while(lacks_best).count() * SEARCH_STEP;
        let position = skipped + x[skipped..].iter().position(is_best).unwrap_or(0);
        (x[position], first + position)
    }
}

#[derive(Clone, Copy)]
pub struct Moments<A> {
    pub count: f64,
    pub mean: A,
    /// The sum of the squared distances from the mean.
    pub spread: f64,
}

impl<A: Inexact> Moments<A> {
    pub const NONE: Moments<A> = Moments { count: 0.0, mean: A::ZERO, spread: 0.0 };

    /// In two passes. The first is relative to an element, which makes the mean of equal ones exact.
    #[inline(always)]
    pub fn of<T: Accumulated<Total = A>>(x: &[T]) -> Moments<A> {
        let (count, pivot) = (x.len() as f64, x[0].widened());
        let mean = pivot + in_lanes(x, x, A::ZERO, |x, _| x.widened() - pivot, A::plus).over(count);
        let squared_distance = |x: T, _| (x.widened() - mean).inner(x.widened() - mean);
        Moments { count, mean, spread: in_lanes(x, x, 0.0, squared_distance, Total::plus) }
    }

    /// By the formula of Chan, Golub and LeVeque. `other` is not empty.
    #[inline(always)]
    pub fn join(self, other: Moments<A>) -> Moments<A> {
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        let shift = gap * (other.count / count);
        Moments { count, mean: self.mean + shift, spread: self.spread + other.spread + (shift * self.count).inner(gap) }
    }
}

pub struct Spread<'a, T>(pub &'a Reduction, pub PhantomData<T>);

impl<T: Accumulated<Total: Inexact>> Folder for Spread<'_, T> {
    type Item = T;
    type Partial = Moments<T::Total>;

    fn identity(&self) -> Self::Partial {
        Moments::NONE
    }

    #[inline(always)]
    fn term(&self, x: T, _: T, _: usize) -> Self::Partial {
        Moments { count: 1.0, mean: x.widened(), spread: 0.0 }
    }

    #[inline(always)]
    fn join(&self, earlier: Self::Partial, later: Self::Partial) -> Self::Partial {
        earlier.join(later)
    }

    fn finish(&self, moments: Self::Partial) -> Answer {
        let variance = moments.spread / self.0.divisor;
        (Scalar::Float(if self.0.root { variance.sqrt() } else { variance }), 0)
    }

    #[inline(always)]
    fn run(&self, x: &[T], _: &[T], _: usize) -> Self::Partial {
        Moments::of(x)
    }
}
