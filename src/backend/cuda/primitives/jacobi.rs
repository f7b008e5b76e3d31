//! Pseudo-inverses of a batch in one launch, for matrices that fit a block's shared memory.

use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, WARP, params};
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

/// As many as leave each thread registers enough for complex rotations.
const MAX_THREADS: usize = 512;

#[derive(Clone, PartialEq, Eq, Hash)]
struct PseudoInverseKernel(DType);

params! {
    struct Params(kernel: PseudoInverseKernel) {
        results: PtrMut("T"),
        matrices: Ptr("T"),
        result_steps: usize[3],
        steps: usize[3],
        count: usize,
        cutoff: f64,
        rows: u32,
        columns: u32,
        /// The threads that share a pair of columns.
        lanes: u32,
    }
}

impl Kernel for PseudoInverseKernel {
    type Params<'a> = Params<'a>;

    fn file(&self) -> &'static str {
        "jacobi/pseudo_inverse.cu"
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.0).dtype("Wide", self.0.double()).constant("MAX_THREADS", MAX_THREADS);
    }
}

/// As `Lapack::pseudo_inverses`.
pub(super) fn pseudo_inverses(stream: &Stream, results: ViewMut, matrices: View, cutoff: f64) -> Result<bool> {
    let (count, rows, columns) = (matrices.sizes[0], matrices.sizes[1], matrices.sizes[2]);
    let shared_bytes = ((rows + columns) * matrices.dtype.double().size() + size_of::<f64>()) * columns;
    // A block's time grows with the square of the columns, so a few wide matrices are quicker one by one, by QR.
    let are_few = columns > WARP && count < columns / 8;
    if are_few || shared_bytes > stream.card.shared_bytes {
        return Ok(false);
    }
    let lanes = rows.next_power_of_two().min(WARP);
    let threads = (columns.div_ceil(2) * lanes).next_multiple_of(WARP).min(MAX_THREADS);
    let params = Params {
        results: results.address,
        matrices: matrices.address,
        result_steps: results.strides,
        steps: matrices.strides,
        count,
        cutoff,
        rows: rows as u32,
        columns: columns as u32,
        lanes: lanes as u32,
    };
    let launch = Launch { shared_bytes, ..Launch::new(count.min(i32::MAX as usize), threads) };
    stream.launch(&PseudoInverseKernel(matrices.dtype), launch, &params).map(|()| true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn compiles_for_real_and_complex_numbers() {
        assert_compiles([DType::Half, DType::ZFloat].map(PseudoInverseKernel));
    }
}
