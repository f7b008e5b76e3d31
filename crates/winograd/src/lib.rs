//! Convolutions by 3×3 and 5×5 kernels on the host, for rcutorch, by Winograd's minimal filtering.
//!
//! A 6×6 tile of the image and a kernel are each transformed to 36 points. Their products, summed over the planes, are
//! transformed back to 4×4 or 2×2 elements of the response: a quarter or 36% of the usual multiplications. Vectors run
//! across planes throughout, so the size of a picture does not matter to them.
//!
//! The caller has the threads and the memory. The work is cut up by its shape alone, so they change no bit.

mod filter;
mod line;
mod planes;
mod product;
mod response;
#[cfg(test)]
mod tests;
mod tiling;
mod transform;

use line::{LINE_BYTES, Line, Plain, Real};
pub use planes::Batch;
use transform::{POINTS, SIDE};

/// The response is the cross-correlation of the image with the filter, at a stride of 1.
#[derive(Clone, Copy)]
pub struct Convolution<T> {
    pub image: Batch<T>,
    /// Contiguous: the response's planes × the image's × the kernel.
    pub filter: *mut T,
    pub response: Batch<T>,
    /// The side of the kernel.
    pub kernel: usize,
    /// Zeros at each end of the columns, and of the rows.
    pub padding: [usize; 2],
}

/// The array that is written. An image or a filter is worked out as a gradient, given that of the response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Image,
    Filter,
    Response,
}

pub struct Needs {
    /// In each of the two stages.
    pub tasks: [usize; 2],
    /// Of memory that all tasks have in common, and that a task has to itself while it runs.
    pub shared_bytes: usize,
    pub own_bytes: usize,
}

impl Needs {
    /// With a line to spare in each, for `lines` to skip.
    fn in_lines(tasks: [usize; 2], shared: usize, own: usize) -> Needs {
        Needs { tasks, shared_bytes: (shared + 1) * LINE_BYTES, own_bytes: (own + 1) * LINE_BYTES }
    }

    fn lines<L>(memory: *mut u8) -> *mut L {
        memory.map_addr(|address| address.next_multiple_of(LINE_BYTES)).cast()
    }
}

pub trait Job: Sync {
    fn needs(&self) -> Needs;

    /// Gives false if it met something that is not finite. That spreads through a tile, so the result is then of no use.
    ///
    /// # Safety
    /// The arrays are live and agree in their sizes, and the wanted one overlaps nothing. The memory is as `needs` says.
    /// A task of stage 1 starts once all of stage 0 have given true. No task runs twice at once.
    unsafe fn run(&self, stage: usize, task: usize, shared: *mut u8, own: *mut u8) -> bool;
}

pub trait Winograd: Sized {
    /// The job for this processor, if it would be quicker than plain products.
    fn job(arrays: &Convolution<Self>, wanted: Wanted) -> Option<Box<dyn Job>>;
}

macro_rules! implement_winograd {
    ($($real:ty: $lanes:literal $narrow:ident $wide:ident),*) => {$(
        impl Winograd for $real {
            fn job(arrays: &Convolution<Self>, wanted: Wanted) -> Option<Box<dyn Job>> {
                if !pays(arrays) {
                    return None;
                }
                #[cfg(target_arch = "x86_64")]
                if is_x86_feature_detected!("avx512f") {
                    return Some(job_in::<line::x86::$wide>(arrays, wanted));
                } else if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
                    return Some(job_in::<line::x86::$narrow>(arrays, wanted));
                }
                Some(job_in::<Plain<$real, $lanes>>(arrays, wanted))
            }
        }
    )*};
}

implement_winograd!(f32: 16 Floats256 Floats512, f64: 8 Doubles256 Doubles512);

fn job_in<L: Line + 'static>(arrays: &Convolution<L::Real>, wanted: Wanted) -> Box<dyn Job> {
    match (wanted, arrays.kernel) {
        (Wanted::Filter, 3) => Box::new(filter::Gradient::<L, 3, 4>::new(arrays)),
        (Wanted::Filter, _) => Box::new(filter::Gradient::<L, 5, 2>::new(arrays)),
        (_, 3) => Box::new(response::Correlation::<L, 3, 4>::new(arrays, wanted == Wanted::Image)),
        (_, _) => Box::new(response::Correlation::<L, 5, 2>::new(arrays, wanted == Wanted::Image)),
    }
}

/// Compares the two ways' costs, counted in multiplications of a line.
fn pays<T: Real>(&Convolution { image, response, kernel, .. }: &Convolution<T>) -> bool {
    /// With fewer, most lanes would be idle.
    const FEWEST_PLANES: usize = 8;
    /// Of moving and transforming a sheaf of tiles or of kernels.
    const TRANSFORM: f64 = 350.0;
    let ([samples, outputs, height, width], inputs) = (response.sizes, image.sizes[1]);
    if !matches!(kernel, 3 | 5) || inputs.min(outputs) < FEWEST_PLANES {
        return false;
    }
    let side = SIDE + 1 - kernel;
    let (tiles, kernels) =
        ((samples * height.div_ceil(side) * width.div_ceil(side)) as f64, (inputs * response.sheaves()) as f64);
    let ours =
        kernels * tiles * POINTS as f64 + TRANSFORM * (kernels + tiles * (image.sheaves() + response.sheaves()) as f64);
    // Gathering an element of a window costs about as much as a line's multiplication.
    ours < (samples * height * width) as f64
        * (kernel * kernel * inputs) as f64
        * (outputs as f64 / T::LANES as f64 + 1.0)
}
