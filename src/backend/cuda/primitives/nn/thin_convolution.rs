//! Convolutions whose result has few planes, such as a generator's last layer or the gradient of a picture.
//!
//! cuDNN gives each plane of the result a column of its tiles, and leaves the rest of them empty. Here each tap and
//! plane has a row of one product, which reads the other array once. A kernel then adds each position's taps.

use crate::backend::blas::{Blas, Matrices, Packed, Product};
use crate::backend::cuda::libraries::cudnn::convolution::Problem;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, Width, params};
use crate::backend::nn::convolution::{ALIGNMENT, Role};
use crate::backend::{View, ViewMut};
use crate::dtype::{DType, Scalar};
use crate::error::Result;

const THREADS: usize = 256;

/// Of the result, and of the other array.
const MOST_PLANES: usize = 4;
const FEWEST_OTHERS: usize = 16;

/// Beyond this, writing and reading the products costs as much as empty tiles do.
const MOST_ROWS: usize = 256;

const ALIGNED_FLOATS: usize = ALIGNMENT / size_of::<f32>();

#[derive(Clone, PartialEq, Eq, Hash)]
struct TapsKernel {
    is_response: bool,
    planes: usize,
    width: Width,
}

params! {
    struct Axis {
        /// Of the array that is read.
        size: Index,
        taps: Index,
        padding: Index,
        dilation: Index,
        stride: Divider,
    }

    struct Params(kernel: TapsKernel) {
        result: PtrMut("f32"),
        products: Ptr("f32"),
        /// Of the result's positions, in all samples.
        count: Index,
        /// Between the rows of neighbouring taps, and of neighbouring planes.
        tap_step: Index,
        plane_step: Index,
        sizes: Divider[3],
        axes: Axis[3],
    }
}

impl Kernel for TapsKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "convolution/taps.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header.constant("THREADS", THREADS).constant("PLANES", self.planes).constant("IS_RESPONSE", self.is_response);
    }
}

pub struct Thin<'a> {
    problem: &'a Problem,
    /// The sizes of the result, and of the array that is neither it nor the filter.
    result: [usize; 5],
    other: [usize; 5],
    taps: usize,
    /// The other array's positions in all samples, and the distance between rows of products.
    positions: usize,
    pitch: usize,
}

impl<'a> Thin<'a> {
    /// For a problem with its planes last. Products in halves would be rounded before they are added.
    pub fn of(problem: &'a Problem) -> Option<Thin<'a>> {
        let [image, filter, response] = problem.sizes;
        let (result, other) = match problem.pass.result {
            Role::Image => (image, response),
            // With a stride, most products would go unused.
            Role::Response if problem.pass.slides.iter().all(|slide| slide.stride == 1) => (response, image),
            _ => return None,
        };
        let taps: usize = filter[2..].iter().product();
        let positions = other[0] * other[2..].iter().product::<usize>();
        let (rows, pitch) = (taps * result[1], positions.next_multiple_of(ALIGNED_FLOATS));
        let is_thin = result[1] <= MOST_PLANES && other[1] >= FEWEST_OTHERS && filter[1] == image[1];
        let fits = || rows <= MOST_ROWS && rows * pitch * size_of::<f32>() <= problem.modest_workspace();
        (problem.dtype == DType::Float && is_thin && fits()).then_some(Thin {
            problem,
            result,
            other,
            taps,
            positions,
            pitch,
        })
    }

    /// # Safety
    /// As `Convolve::convolve`, for arrays with the problem's strides.
    pub unsafe fn convolve(&self, stream: &Stream, result: ViewMut, operands: [View; 2]) -> Result<()> {
        let Thin { problem: Problem { pass, sizes, .. }, taps, positions, pitch, .. } = *self;
        let (dtype, is_response) = (DType::Float, pass.result == Role::Response);
        let (planes, depth, rows) = (self.result[1], self.other[1], taps * self.result[1]);
        let [filter, other] = if is_response { [operands[1], operands[0]] } else { operands };
        let strides = if is_response { [0, depth, 1] } else { [0, 1, rows] };
        let filter = Matrices { dtype, address: filter.address, sizes: [1, rows, depth], strides };
        let right = Matrices { dtype, address: other.address, sizes: [1, depth, positions], strides: [0, 1, depth] };
        let products = Packed::new(stream, dtype, [1, rows, pitch])?;
        let products = Matrices { sizes: [1, rows, positions], ..products.matrices() };
        // Tensor cores want both factors to lie along the sums.
        let turned = (!is_response).then(|| Packed::new(stream, dtype, filter.sizes)).transpose()?;
        let left = turned.as_ref().map_or(filter, |turned| turned.matrices().read_only());
        let (alpha, beta, allows_tf32) = (Scalar::ONE, Scalar::ZERO, pass.allows_tf32);
        // SAFETY: the caller's promise, and what is written is new.
        unsafe {
            turned.as_ref().map(|turned| turned.matrices().assign(stream, Scalar::ONE, &filter)).transpose()?;
            stream.product(&Product { result: products, left, right, addend: None, alpha, beta, allows_tf32 })?;
        }

        let axes: [Axis; 3] = std::array::from_fn(|axis| {
            let (slide, size, taps) = (pass.slides[axis], self.other[2 + axis], sizes[Role::Filter as usize][2 + axis]);
            Axis { size, taps, padding: slide.padding, dilation: slide.dilation, stride: slide.stride }
        });
        let spans = (0..3).map(|axis| sizes[Role::Image as usize][2 + axis] + 2 * pass.slides[axis].padding);
        let width = Width::reaching(spans.fold((rows * pitch).max(result.count() + THREADS), usize::max));
        let [tap_step, plane_step] = if is_response { [pitch, taps * pitch] } else { [planes * pitch, pitch] };
        let params = Params {
            result: result.address,
            products: products.address.read_only(),
            count: result.count() / planes,
            tap_step,
            plane_step,
            sizes: &self.result[2..],
            axes: &axes,
        };
        let launch = Launch::new(params.count.div_ceil(THREADS), THREADS);
        stream.launch(&TapsKernel { is_response, planes, width }, launch, &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn both_results_compile() {
        assert_compiles([
            TapsKernel { is_response: false, planes: 3, width: Width::U32 },
            TapsKernel { is_response: true, planes: 1, width: Width::U64 },
        ]);
    }
}
