//! rustfft is generic, so its algorithms are compiled in whichever crate names their type. Naming it here keeps
//! them out of every rebuild of the main crate.

use std::sync::Arc;

use rustfft::FftPlanner;
pub use rustfft::{Fft, FftDirection, FftNum};

/// A type that transforms are made for.
pub trait Precision: FftNum {
    /// Each call has a planner of its own, since one keeps all that it has ever made.
    fn plan(length: usize, direction: FftDirection) -> Arc<dyn Fft<Self>>;
}

macro_rules! precisions {
    ($($float:ty),*) => {$(
        impl Precision for $float {
            #[inline(never)]
            fn plan(length: usize, direction: FftDirection) -> Arc<dyn Fft<Self>> {
                FftPlanner::new().plan_fft(length, direction)
            }
        }
    )*};
}

precisions!(f32, f64);
