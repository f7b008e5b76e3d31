//! Launching our own product kernels, which take any type and strides and add the addend in the same pass.

use crate::backend::blas::{Matrices, Product};
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Params, Stream, Width};
use crate::dtype::DType;
use crate::error::Result;

/// The threads of a block, unless its teams need more.
const THREADS: usize = 256;
const MOST_THREADS: usize = 1024;
const TILE: usize = 64;

/// The widest access that a thread can make.
const PACK_BYTES: usize = 16;

/// What one access fetches from memory at the least.
const SECTOR_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scheme {
    Teams { along_depth: bool, lanes: u8, unroll: u8 },
    Tiles,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ProductKernel {
    dtype: DType,
    width: Width,
    scheme: Scheme,
}

impl Kernel for ProductKernel {
    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        if self.scheme == Scheme::Tiles { "blas/tiles.cu" } else { "blas/teams.cu" }
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.dtype).alias("Index", self.width.cuda_name());
        match self.scheme {
            Scheme::Teams { along_depth, lanes, unroll } => header
                .constant("MOST_THREADS", MOST_THREADS)
                .constant("ALONG_DEPTH", along_depth)
                .constant("LANES", lanes)
                .constant("UNROLL", unroll),
            Scheme::Tiles => header.constant("THREADS", THREADS).constant("TILE", TILE),
        };
    }
}

/// Pushes the `Operands` and `Scales` of `product.cuh`, and returns the width of their indices.
fn push_operands(params: &mut Params, product: &Product) -> Width {
    let absent = Matrices { address: crate::backend::Address::NULL, ..product.result.read_only() };
    let operands =
        [&product.result.read_only(), &product.left, &product.right, product.addend.as_ref().unwrap_or(&absent)];
    let reach = |matrices: &Matrices| {
        let last: usize = (0..3).map(|dim| (matrices.sizes[dim] - 1) * matrices.strides[dim]).sum();
        last.max(product.depth())
    };
    let width = Width::reaching(operands.into_iter().map(reach).fold(0, usize::max));
    for matrices in operands {
        params.push(matrices.address.get()).indices(width, &matrices.strides).index(width, 0);
    }
    let sum_type = match product.result.dtype {
        DType::Byte | DType::Char | DType::Short => DType::Int,
        dtype => dtype.compute(),
    };
    params.scalar(sum_type, product.alpha).scalar(sum_type, product.beta);
    width
}

/// Whether every row is a whole number of aligned packs.
fn is_in_packs(matrices: &Matrices, lanes: usize) -> bool {
    let Matrices { address, sizes, strides, .. } = *matrices;
    let steps = |dim: usize| if sizes[dim] == 1 { 0 } else { strides[dim] };
    strides[2] == 1 && address.is_aligned_to(PACK_BYTES) && (sizes[2] | steps(0) | steps(1)) & (lanes - 1) == 0
}

/// Whether the terms of one sum are closer together in the right factor than those of neighbouring sums.
pub fn lies_along_depth(product: &Product) -> bool {
    let Matrices { sizes: [_, depth, columns], strides: [_, down, across], .. } = product.right;
    depth > 1 && (columns == 1 || (1..across).contains(&down))
}

pub fn by_teams(stream: &Stream, product: &Product) -> Result<()> {
    let Product { result, left, right, addend, .. } = product;
    let ([batches, rows, columns], depth, dtype) = (result.sizes, product.depth(), result.dtype);
    let along_depth = lies_along_depth(product);
    let pack = PACK_BYTES / dtype.size();
    let is_packed = match along_depth {
        true => is_in_packs(left, pack) && is_in_packs(&right.transposed(), pack),
        false => [right, &result.read_only()].into_iter().chain(addend).all(|matrices| is_in_packs(matrices, pack)),
    };
    let lanes = if is_packed && dtype.size() > 1 { pack } else { 1 };
    let (outputs_per_row, loads) = if along_depth { (columns, depth / lanes) } else { (columns / lanes, depth) };
    let outputs = batches * rows * outputs_per_row;

    // Teams grow while the card has room for them all at once.
    let in_flight = if lanes == 1 { 8 } else { 4 };
    let filling = 1 << (stream.card.multiprocessors * MOST_THREADS / outputs).min(loads / 2).max(1).ilog2();
    let (team, threads) = if along_depth {
        (loads.div_ceil(in_flight).next_power_of_two().max(filling).min(THREADS), THREADS)
    } else {
        // Neighbouring teams between them use whole sectors.
        let neighbours = (SECTOR_BYTES / (lanes * dtype.size())).min(outputs_per_row.next_power_of_two());
        let threads = (filling * neighbours).clamp(THREADS, MOST_THREADS);
        (filling.min(threads / neighbours), threads)
    };
    let (slots, unroll) = (threads / team, if loads <= team { 1 } else { in_flight as u8 });

    let mut params = Params::new();
    let width = push_operands(&mut params, product);
    params.divider(width, outputs_per_row).divider(width, rows).indices(width, &[outputs, depth]);
    params.push([team.ilog2(), slots.ilog2()]);
    let scheme = Scheme::Teams { along_depth, lanes: lanes as u8, unroll };
    stream.launch(&ProductKernel { dtype, width, scheme }, Launch::new(outputs.div_ceil(slots), threads), &params)
}

pub fn by_tiles(stream: &Stream, product: &Product) -> Result<()> {
    let [batches, rows, columns] = product.result.sizes;
    let (down, across) = (rows.div_ceil(TILE), columns.div_ceil(TILE));
    let mut params = Params::new();
    let width = push_operands(&mut params, product);
    params.divider(width, across).divider(width, down).indices(width, &[rows, columns, product.depth()]);
    let kernel = ProductKernel { dtype: product.result.dtype, width, scheme: Scheme::Tiles };
    stream.launch(&kernel, Launch::new(batches * down * across, THREADS), &params)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn every_scheme_compiles() {
        let samples = [
            (DType::Half, Width::U32, Scheme::Teams { along_depth: false, lanes: 8, unroll: 4 }),
            (DType::Char, Width::U64, Scheme::Teams { along_depth: true, lanes: 1, unroll: 1 }),
            (DType::ZFloat, Width::U32, Scheme::Teams { along_depth: true, lanes: 2, unroll: 4 }),
            (DType::Long, Width::U32, Scheme::Tiles),
            (DType::ZDouble, Width::U64, Scheme::Tiles),
        ];
        assert_compiles(samples.map(|(dtype, width, scheme)| ProductKernel { dtype, width, scheme }));
    }
}
