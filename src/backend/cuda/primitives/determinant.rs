//! Determinants on a card: in one launch for all matrices that fit a block's shared memory, and else by cuSOLVER.

use crate::backend::ViewMut;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, MAX_THREADS, Stream, WARP, params};
use crate::backend::determinant::Determinant;
use crate::backend::lapack::Columns;
use crate::dtype::DType;
use crate::error::Result;

#[derive(Clone, PartialEq, Eq, Hash)]
struct DeterminantKernel {
    dtype: DType,
    is_factored: bool,
}

params! {
    struct Params(kernel: DeterminantKernel) {
        results: PtrMut("Wide"),
        matrices: Ptr("T"),
        /// LAPACK's swaps, of a matrix that is factored.
        pivots: Option<Ptr>("i64"),
        count: usize,
        side: u32,
        /// The threads that share a row.
        lanes: u32,
    }
}

impl Kernel for DeterminantKernel {
    type Params<'a> = Params<'a>;

    /// So that rows which cancel on the host do so here.
    const CONTRACT: bool = false;

    fn file(&self) -> &'static str {
        if self.is_factored { "determinant/diagonal.cu" } else { "determinant/block.cu" }
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.dtype).dtype("Wide", self.dtype.double()).constant("MAX_THREADS", MAX_THREADS);
    }
}

impl Determinant for Stream {
    unsafe fn determinants(&self, results: ViewMut, matrices: ViewMut) -> Result<()> {
        let (dtype, count, side) = (matrices.dtype, results.count(), matrices.sizes[1]);
        let (bytes, lanes) = (side * side * dtype.size(), side.next_power_of_two().min(WARP));
        let all = Params {
            results: results.address,
            matrices: matrices.address.read_only(),
            pivots: None,
            count,
            side: side as u32,
            lanes: lanes as u32,
        };
        if bytes <= self.card.shared_bytes {
            let threads = (side * lanes / 4).next_multiple_of(WARP).clamp(WARP, MAX_THREADS);
            let launch = Launch { shared_bytes: bytes, ..Launch::new(count.min(i32::MAX as usize), threads) };
            return self.launch(&DeterminantKernel { dtype, is_factored: false }, launch, &all);
        }
        for number in 0..count {
            // Read by columns it is the transpose, which has the same determinant.
            let address = matrices.address.offset(number * bytes);
            // SAFETY: the caller's promise.
            let (pivots, zero) =
                unsafe { self.lu(Columns { dtype, address, rows: side, columns: side, pitch: side }) }?;
            let result = results.address.offset(number * results.dtype.size());
            if zero.is_some() {
                self.set_bytes(result, 0, results.dtype.size())?;
                continue;
            }
            let one = Params {
                results: result,
                matrices: address.read_only(),
                pivots: Some(pivots.address().read_only()),
                ..all
            };
            self.launch(&DeterminantKernel { dtype, is_factored: true }, Launch::new(1, WARP), &one)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn both_methods_compile() {
        let both = |dtype| [false, true].map(|is_factored| DeterminantKernel { dtype, is_factored });
        assert_compiles([DType::Float, DType::ZDouble].into_iter().flat_map(both));
    }
}
