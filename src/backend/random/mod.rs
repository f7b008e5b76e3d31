//! The random primitives, and the generators behind them: a Mersenne twister for host classes, Philox for Cuda ones.

pub mod philox;
pub mod twister;
mod urn;

pub use philox::Philox;
pub use twister::Twister;
pub use urn::Urn;

use super::ViewMut;
use super::pointwise::{Pointwise, Program};
use crate::dtype::{DType, Element, with_dtype};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Distribution {
    Uniform {
        low: f64,
        high: f64,
    },
    Normal {
        mean: f64,
        deviation: f64,
    },
    LogNormal {
        mean: f64,
        deviation: f64,
    },
    Exponential {
        rate: f64,
    },
    Cauchy {
        median: f64,
        scale: f64,
    },
    /// Trials up to the first success. It holds the logarithm of the chance that one fails.
    Geometric {
        log_failure: f64,
    },
    Bernoulli {
        chance: f64,
    },
    /// Both ends included.
    Integers {
        low: i64,
        high: i64,
    },
    /// Each of 1 to the number of elements, once.
    Permutation,
}

impl Distribution {
    /// Whether Philox spends 64 bits on an element of this type, rather than 32.
    pub fn is_wide(self, dtype: DType) -> bool {
        match self {
            Distribution::Bernoulli { .. } => false,
            Distribution::Geometric { .. } | Distribution::Integers { .. } | Distribution::Permutation => true,
            _ => dtype == DType::Double,
        }
    }
}

/// What a uniform draw is capped at, so that rounding to `dtype` cannot reach the open end of its range.
pub fn uniform_cap(low: f64, high: f64, dtype: DType) -> f64 {
    let below = match dtype {
        DType::Double => high.next_down(),
        DType::Float => (high as f32).next_down().into(),
        _ => with_dtype!(dtype, [Half], T => {
            let bits = high.cast::<T>().to_bits();
            T::from_bits(if bits.cast_signed() > 0 { bits - 1 } else { (bits | 0x8000) + 1 }).to_f64()
        }),
    };
    if low <= below { below } else { f64::INFINITY }
}

pub trait Random: Pointwise {
    /// Fills a contiguous real view. An element depends on its position and on `philox`, and on nothing else.
    unsafe fn draw(&self, target: &ViewMut, distribution: Distribution, philox: Philox) -> Result<()>;

    /// Fills a view, and then runs a program on it.
    ///
    /// # Safety
    /// As `draw`, in a floating type or in bytes. The program has no flaw, and its operands are real, dense rows of the
    /// target's count. One is the target.
    unsafe fn draw_then(&self, target: &ViewMut, what: Distribution, from: Philox, after: &Program) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.draw(target, what, from).and_then(|()| self.pointwise(after)) }
    }
}
