//! Launching our own product kernels, which take any type and strides and add the addend in the same pass.

use crate::backend::AddressMut;
use crate::backend::blas::{Matrices, Product};
use crate::backend::cuda::primitives::pointwise::Body;
use crate::backend::cuda::primitives::pointwise::attached::{Attached, Attachment};
use crate::backend::cuda::primitives::unit::PACK_BYTES;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, MAX_THREADS, Stream, Width, params};
use crate::dtype::DType;
use crate::error::Result;

/// The threads of a block, unless its teams need more.
const THREADS: usize = 256;
const TILE: usize = 64;

/// The loads that a member of a team has in flight.
const MAX_UNROLL: usize = 8;

/// What one access fetches from memory at the least.
const SECTOR_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scheme {
    Teams { along_depth: bool, lanes: u8, unroll: u8, has_totals: bool, is_streamed: bool },
    Tiles,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ProductKernel {
    dtype: DType,
    width: Width,
    scheme: Scheme,
    /// Steps that follow. Their given operand is the result.
    after: Option<Body>,
}

/// What teams do beside the product.
#[derive(Clone, Copy)]
pub enum Extra<'a, 'p> {
    None,
    /// As in `Columns::product_with_totals`.
    Totals(AddressMut<'a>),
    Steps(&'a Attachment<'p>),
}

params! {
    struct Params(kernel: ProductKernel) {
        result: Target,
        left: Source,
        right: Source,
        addend: Source,
        alpha: Element(kernel.sum_type()),
        beta: Element(kernel.sum_type()),
        /// By the outputs or tiles in a row of the result, and then by those in a column.
        across: Divider,
        down: Divider,
        depth: Index,
        teams: Teams if kernel.scheme != Scheme::Tiles,
        rows: Index,
        columns: Index,
        after: Attached(kernel.after.as_ref().expect("it is there")) if kernel.after.is_some(),
    }

    struct Target {
        start: PtrMut("T"),
        /// Of batches, rows and columns.
        stride: Index[3],
    }

    struct Source {
        /// Only the addend can be missing.
        start: Option<Ptr>("T"),
        stride: Index[3],
    }

    /// A block is 2^slot_bits teams of 2^team_bits threads.
    struct Teams {
        /// Gets `alpha` times the sum of each row of the left factor added.
        totals: Option<PtrMut>("T"),
        outputs: Index,
        team_bits: u32,
        slot_bits: u32,
    }
}

impl Kernel for ProductKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        if self.scheme == Scheme::Tiles { "blas/tiles.cu" } else { "blas/teams.cu" }
    }

    fn width(&self) -> Width {
        self.width
    }

    /// Steps must give the bits that they give alone. Sums of real numbers are contracted by hand.
    fn contracts(&self) -> bool {
        self.after.is_none()
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.dtype);
        if let Some(body) = &self.after {
            body.declare_with_result(header);
        }
        match self.scheme {
            Scheme::Teams { along_depth, lanes, unroll, has_totals, is_streamed } => header
                .constant("IS_STREAMED", is_streamed)
                .constant("HAS_TOTALS", has_totals)
                .constant("MAX_THREADS", MAX_THREADS)
                .constant("ALONG_DEPTH", along_depth)
                .constant("LOAD_LANES", lanes)
                .constant("UNROLL", unroll),
            Scheme::Tiles => header.constant("THREADS", THREADS).constant("TILE", TILE),
        };
    }
}

impl ProductKernel {
    fn new(product: &Product, scheme: Scheme) -> ProductKernel {
        let reach = |matrices: &Matrices| (0..3).map(|dim| (matrices.sizes[dim] - 1) * matrices.strides[dim]).sum();
        let result = product.result.read_only();
        let operands = [&result, &product.left, &product.right].into_iter().chain(&product.addend);
        let width = Width::reaching(operands.map(reach).fold(product.depth(), usize::max));
        ProductKernel { dtype: product.result.dtype, width, scheme, after: None }
    }

    fn sum_type(&self) -> DType {
        match self.dtype {
            DType::Byte | DType::Char | DType::Short => DType::Int,
            dtype => dtype.compute(),
        }
    }
}

impl<'a> Source<'a> {
    fn of(matrices: &'a Matrices) -> Source<'a> {
        Source { start: Some(matrices.address), stride: &matrices.strides }
    }
}

impl<'a> Params<'a> {
    fn new(product: &'a Product, across: usize, down: usize, teams: Option<Teams<'a>>) -> Params<'a> {
        Params {
            result: Target { start: product.result.address, stride: &product.result.strides },
            left: Source::of(&product.left),
            right: Source::of(&product.right),
            addend: product.addend.as_ref().map_or(Source { start: None, stride: &[0; 3] }, Source::of),
            alpha: product.alpha,
            beta: product.beta,
            across,
            down,
            depth: product.depth(),
            teams,
            rows: product.result.sizes[1],
            columns: product.result.sizes[2],
            after: None,
        }
    }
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

/// The elements in each load of a team.
fn lanes_of(product: &Product) -> usize {
    let Product { result, left, right, addend, .. } = product;
    let pack = PACK_BYTES / result.dtype.size();
    let is_packed = match lies_along_depth(product) {
        true => is_in_packs(left, pack) && is_in_packs(&right.transposed(), pack),
        false => [right, &result.read_only()].into_iter().chain(addend).all(|matrices| is_in_packs(matrices, pack)),
    };
    if is_packed && result.dtype.size() > 1 { pack } else { 1 }
}

/// Whether the steps' operands lie in the packs that teams would store.
pub fn can_attach(product: &Product, steps: &Attachment) -> bool {
    steps.fits(product.result.sizes[2], if lies_along_depth(product) { 1 } else { lanes_of(product) })
}

pub fn by_teams(stream: &Stream, product: &Product, extra: Extra) -> Result<()> {
    let ([batches, rows, columns], depth, dtype) = (product.result.sizes, product.depth(), product.result.dtype);
    let (along_depth, lanes) = (lies_along_depth(product), lanes_of(product));
    let totals = if let Extra::Totals(totals) = extra { Some(totals) } else { None };
    let (outputs_per_row, loads) = if along_depth { (columns, depth / lanes) } else { (columns / lanes, depth) };
    let outputs_per_row = outputs_per_row + usize::from(totals.is_some());
    let (outputs, is_streamed) = (batches * rows * outputs_per_row, batches * rows == 1 && lanes > 1);

    // Teams grow while the card has room for them all at once.
    let in_flight = if lanes == 1 { MAX_UNROLL } else { MAX_UNROLL / 2 };
    let filling = 1 << (stream.card.multiprocessors * MAX_THREADS / outputs).min(loads / 2).max(1).ilog2();
    let (team, threads) = if along_depth {
        (loads.div_ceil(in_flight).next_power_of_two().max(filling).min(THREADS), THREADS)
    } else {
        // Neighbouring teams between them use whole sectors.
        let neighbours = (SECTOR_BYTES / (lanes * dtype.size())).min(outputs_per_row.next_power_of_two());
        let threads = (filling * neighbours).clamp(THREADS, MAX_THREADS);
        (filling.min(threads / neighbours), threads)
    };
    let unroll = match loads.div_ceil(team) {
        ..=1 => 1,
        each if is_streamed && each > in_flight => MAX_UNROLL,
        _ => in_flight,
    };
    let slots = threads / team;

    let teams = Teams { totals, outputs, team_bits: team.ilog2(), slot_bits: slots.ilog2() };
    let mut kernel = ProductKernel::new(
        product,
        Scheme::Teams {
            along_depth,
            lanes: lanes as u8,
            unroll: unroll as u8,
            has_totals: totals.is_some(),
            is_streamed,
        },
    );
    let mut params = Params::new(product, outputs_per_row, rows, Some(teams));
    if let Extra::Steps(steps) = extra {
        kernel.after = Some(steps.body_given(product.result.address.read_only(), if along_depth { 1 } else { lanes }));
        params.after = Some(steps.params(stream));
    }
    stream.launch(&kernel, Launch::new(outputs.div_ceil(slots), threads), &params)
}

pub fn by_tiles(stream: &Stream, product: &Product) -> Result<()> {
    let [batches, rows, columns] = product.result.sizes;
    let (down, across) = (rows.div_ceil(TILE), columns.div_ceil(TILE));
    let (kernel, params) = (ProductKernel::new(product, Scheme::Tiles), Params::new(product, across, down, None));
    stream.launch(&kernel, Launch::new(batches * down * across, THREADS), &params)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::primitives::pointwise::Access;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;
    use crate::backend::pointwise::{Step, table};

    #[test]
    fn every_scheme_compiles() {
        let teams = |along_depth, lanes, unroll, has_totals| Scheme::Teams {
            along_depth,
            lanes,
            unroll,
            has_totals,
            is_streamed: lanes > 1,
        };
        let samples = [
            (DType::Half, Width::U32, teams(false, 8, 4, true)),
            (DType::Char, Width::U64, teams(true, 1, 1, false)),
            (DType::ZFloat, Width::U32, teams(true, 2, 4, false)),
            (DType::Long, Width::U32, Scheme::Tiles),
            (DType::ZDouble, Width::U64, Scheme::Tiles),
        ];
        assert_compiles(samples.map(|(dtype, width, scheme)| ProductKernel { dtype, width, scheme, after: None }));
    }

    #[test]
    fn steps_after_a_product_compile() {
        let step = Step { op: &table::ADD_SCALED, dtype: DType::Float, output: 0, inputs: [0, 1, 0, 0, 0] };
        let operands = [(DType::Half, Access::Aligned); 2].into_iter().collect();
        let after = Some(Body { steps: [step].into(), operands, given: 0b10, ..Body::default() });
        let scheme = Scheme::Teams { along_depth: false, lanes: 8, unroll: 4, has_totals: false, is_streamed: false };
        assert_compiles([ProductKernel { dtype: DType::Half, width: Width::U32, scheme, after }]);
    }
}
