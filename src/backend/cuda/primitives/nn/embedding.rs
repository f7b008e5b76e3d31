//! Adding rows to a table on a card.

use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, WARP, params};
use crate::backend::index::out_of_range;
use crate::backend::nn::embedding::{Additions, Embedding};
use crate::dtype::DType;
use crate::error::Result;

/// That share a run of equal keys.
const WARPS: usize = 4;

/// Of each thread.
const COLUMNS: usize = 4;

#[derive(Clone, PartialEq, Eq, Hash)]
struct AddRowsKernel {
    dtype: DType,
    key: DType,
}

params! {
    struct Params(kernel: AddRowsKernel) {
        table: PtrMut("T"),
        rows: Ptr("T"),
        keys: Ptr("Key"),
        origins: Ptr("i64"),
        fault: Fault,
        count: usize,
        width: usize,
        /// The blocks across a row.
        tiles: u32,
        is_averaged: bool,
        limit: i64,
        padding: i64,
        scale: f64,
    }
}

impl Kernel for AddRowsKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "embedding/add_rows.cu"
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.dtype).dtype("Key", self.key).constant("WARPS", WARPS).constant("COLUMNS", COLUMNS);
    }
}

impl Embedding for Stream {
    unsafe fn add_rows(&self, additions: &Additions) -> Result<()> {
        let Additions { table, rows, keys, origins, padding, scale, is_averaged } = *additions;
        let (count, width) = (keys.count(), table.sizes[1]);
        let tiles = width.div_ceil(COLUMNS * WARP);
        let params = Params {
            table: table.address,
            rows: rows.address,
            keys: keys.address,
            origins: origins.address,
            fault: self.fault("backward of a lookup table", out_of_range),
            count,
            width,
            tiles: tiles as u32,
            is_averaged,
            limit: table.sizes[0] as i64,
            padding,
            scale,
        };
        let kernel = AddRowsKernel { dtype: table.dtype, key: keys.dtype };
        self.launch(&kernel, Launch::new(count * tiles, WARPS * WARP), &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn adding_rows_compiles() {
        let cases = [(DType::Half, DType::Long), (DType::Double, DType::Half)];
        assert_compiles(cases.map(|(dtype, key)| AddRowsKernel { dtype, key }));
    }
}
