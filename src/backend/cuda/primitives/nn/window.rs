//! Windows on a card. Both passes only gather, so gradients need no atomics and repeat bit for bit.

use crate::backend::cuda::primitives::unit::{PACK_BYTES, lanes_within};
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, Width, params};
use crate::backend::nn::window::{self, Combine, Numbering, Rule, Window, Windows};
use crate::backend::{Address, AddressMut, View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

const THREADS: usize = 256;

/// Threads that keep a card busy.
const BUSY: usize = 1 << 17;

/// The most taps that a thread unrolls.
const UNROLLED: usize = 9;

/// The start of a fractional window is worked out in floats, and is right to this many bits of the input's size.
const SLACK_BITS: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pass {
    Gather,
    Spread,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct WindowKernel {
    pass: Pass,
    rule: Rule,
    combine: Combine,
    dtype: DType,
    width: Width,
    rank: usize,
    is_dilated: bool,
    /// Planes for each thread. They share its arithmetic, and their loads are in flight together.
    planes: usize,
    /// Neighbouring features for each thread, which move as one pack.
    lanes: usize,
    /// Rows for each thread.
    rows: usize,
    /// The most taps along each axis, or 0 where the loop is not unrolled.
    bounds: [usize; 3],
}

params! {
    struct Axis {
        input: Index,
        output: Index,
        size: Index,
        /// In two's complement.
        padding: Index,
        dilation: Divider,
        /// Windows move on by `rise` elements in `run` positions.
        rise: Divider,
        run: Divider,
    }

    struct Params(kernel: WindowKernel) {
        target: PtrMut("T"),
        source: Ptr("T"),
        samples: Option<Ptr>("T"),
        indices: Option<Ptr>("i64"),
        found: Option<PtrMut>("i64"),
        /// Threads, and how many planes of the target they cover with the first of their own.
        units: Index,
        groups: Index,
        planes: Index,
        source_plane: Index,
        target_plane: Index,
        /// Counted in packs, as are the planes above.
        features: Divider,
        /// Threads along each axis.
        sizes: Divider[3],
        axes: Axis[3],
    }
}

impl Kernel for WindowKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        if self.pass == Pass::Gather { "window/gather.cu" } else { "window/spread.cu" }
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        use {Combine::*, Rule::*};
        header.enumeration("Rule", &[Sliding, Adaptive, Fractional, Nearest, Linear, Zeros, Replicate, Reflect]);
        header.line("enum Combine { Sum, Mean, PaddedMean, Max };").dtype("T", self.dtype);
        let combine = if let Max(_) = self.combine { "Max".into() } else { format!("{:?}", self.combine) };
        header.constant("RULE", format_args!("{:?}", self.rule)).constant("COMBINE", combine);
        header.constant("NUMBERS_TAPS", self.combine == Max(Numbering::Taps)).constant("DILATED", self.is_dilated);
        header.constant("RANK", self.rank).constant("PLANES", self.planes).constant("ROWS", self.rows);
        header.constant("LANES", self.lanes).constant("THREADS", THREADS).constant("SLACK_BITS", SLACK_BITS);
        let [deep, down, across] = self.bounds;
        header.line(format_args!("constexpr int BOUNDS[] = {{{deep}, {down}, {across}}};"));
    }
}

fn pace(rule: Rule, axis: &window::Axis) -> [usize; 2] {
    let pace = match rule {
        Rule::Adaptive | Rule::Nearest => [axis.input, axis.output],
        Rule::Fractional => [axis.input - axis.size, axis.output - 1],
        Rule::Linear => [axis.input - 1, axis.output - 1],
        Rule::Sliding | Rule::Zeros | Rule::Replicate | Rule::Reflect => [axis.stride, 1],
    };
    pace.map(|number| number.max(1))
}

/// The most taps that a thread has along an axis, if most threads have about as many.
fn most_taps(pass: Pass, rule: Rule, axis: &window::Axis) -> Option<usize> {
    let [rise, run] = pace(rule, axis);
    match (pass, rule) {
        (Pass::Gather, Rule::Adaptive) => Some(rise.div_ceil(run) + usize::from(rise % run > 0)),
        (Pass::Gather, Rule::Linear) => Some(2),
        (Pass::Gather, _) | (Pass::Spread, Rule::Zeros) => Some(axis.size),
        (Pass::Spread, Rule::Sliding) => Some(axis.extent().div_ceil(rise)),
        (Pass::Spread, Rule::Adaptive) => Some(run.div_ceil(rise) + usize::from(run % rise > 0 && run > 1)),
        (Pass::Spread, Rule::Nearest) => Some(run.div_ceil(rise)),
        (Pass::Spread, Rule::Linear) if axis.input > 1 => Some((2 * run).div_ceil(rise)),
        (Pass::Spread, Rule::Fractional) => {
            Some(((axis.size + 1) * run + 2 * (axis.input.saturating_mul(run) >> SLACK_BITS)) / rise + 1)
        }
        (Pass::Spread, _) => None,
    }
}

impl WindowKernel {
    fn new(pass: Pass, windows: &Windows, dtype: DType, targets: usize, lanes: usize) -> WindowKernel {
        let Windows { rule, combine, rank, axes, .. } = *windows;
        let routes = pass == Pass::Spread && rule == Rule::Sliding && combine == Combine::Max(Numbering::Positions);
        let rows = if routes && axes[1].stride == 2 { 2 } else { 1 };
        let (mut bounds, mut unrolled) = ([0; 3], 1);
        for number in (3 - rank..3).rev() {
            let axis = &axes[number];
            let taps = match number == 1 && rows == 2 {
                // With odd padding, a window starts on the second of the two rows.
                true => Some((axis.extent() + axis.padding as usize % 2).div_ceil(2)),
                false => most_taps(pass, rule, axis),
            };
            let taps = taps.map(|taps| taps.min(if pass == Pass::Gather { axis.input } else { axis.output }));
            let Some(taps) = taps.filter(|&taps| taps <= UNROLLED / unrolled) else { break };
            (bounds[number], unrolled) = (taps, unrolled * taps);
        }
        // Each plane has windows of its own under the fractional rule, which spreading finds by their indices.
        let shares = (rule != Rule::Fractional || pass == Pass::Spread) && lanes < 4;
        let most_planes = if shares { windows.planes.min(targets / lanes / rows / BUSY) } else { 1 };
        let wanted = if unrolled <= 2 { 8 } else { 4 };
        let planes = [wanted, 4].into_iter().find(|&planes| planes <= most_planes).unwrap_or(1);

        let elements = windows.plane_counts().map(|count| count * (windows.planes + planes));
        let positions = axes.iter().map(|axis| {
            let [rise, run] = pace(rule, axis);
            let scaled = (axis.output + UNROLLED).saturating_mul(rise).max((axis.input + 3).saturating_mul(run));
            scaled.saturating_add(2 * (axis.input + axis.padding.unsigned_abs() + axis.dilation) + axis.extent())
        });
        let width = Width::reaching(positions.chain(elements).fold(0, usize::max));
        let is_dilated = axes.iter().any(|axis| axis.dilation > 1);
        WindowKernel { pass, rule, combine, dtype, width, rank, is_dilated, planes, lanes, rows, bounds }
    }
}

/// What only some windows use.
#[derive(Default)]
struct Extras<'a> {
    samples: Option<Address<'a>>,
    indices: Option<Address<'a>>,
    found: Option<AddressMut<'a>>,
}

fn launch(stream: &Stream, pass: Pass, windows: &Windows, source: View, target: ViewMut, extras: Extras) -> Result<()> {
    let indices = extras.indices.or(extras.found.map(|found| found.read_only()));
    let has_packs = indices.is_none_or(|indices| indices.is_aligned_to(PACK_BYTES));
    let lanes = if has_packs { lanes_within(windows.features, &[source, target.read_only()]) } else { 1 };
    let kernel = WindowKernel::new(pass, windows, source.dtype, target.count(), lanes);
    let groups = windows.planes.div_ceil(kernel.planes);
    let mut sizes = windows.axes.map(|axis| if pass == Pass::Gather { axis.output } else { axis.input });
    sizes[1] = sizes[1].div_ceil(kernel.rows);
    let units = groups * sizes.iter().product::<usize>() * windows.features / lanes;
    let axes = windows.axes.map(|axis| {
        let (window::Axis { input, output, size, dilation, .. }, [rise, run]) = (axis, pace(windows.rule, &axis));
        Axis { input, output, size, padding: axis.padding as usize, dilation, rise, run }
    });
    let params = Params {
        target: target.address,
        source: source.address,
        samples: extras.samples,
        indices: extras.indices,
        found: extras.found,
        units,
        groups,
        planes: windows.planes,
        source_plane: source.count() / windows.planes / lanes,
        target_plane: target.count() / windows.planes / lanes,
        features: windows.features / lanes,
        sizes: &sizes,
        axes: &axes,
    };
    stream.launch(&kernel, Launch::new(units.div_ceil(THREADS), THREADS), &params)
}

impl Window for Stream {
    unsafe fn gather(
        &self,
        windows: &Windows,
        input: View,
        samples: Option<View>,
        output: ViewMut,
        indices: Option<ViewMut>,
    ) -> Result<()> {
        let (samples, found) = (samples.map(|view| view.address), indices.map(|view| view.address));
        launch(self, Pass::Gather, windows, input, output, Extras { samples, found, indices: None })
    }

    unsafe fn spread(&self, windows: &Windows, from: View, indices: Option<View>, into: ViewMut) -> Result<()> {
        let extras = Extras { indices: indices.map(|view| view.address), ..Extras::default() };
        launch(self, Pass::Spread, windows, from, into, extras)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn every_rule_compiles() {
        use {Combine::*, DType::*, Rule::*};
        let samples = [
            (Sliding, Max(Numbering::Positions), Float, 2, [0, 3, 3]),
            (Sliding, Max(Numbering::Taps), Half, 3, [0, 0, 2]),
            (Sliding, PaddedMean, Double, 1, [0; 3]),
            (Adaptive, Mean, Float, 2, [0; 3]),
            (Fractional, Max(Numbering::Positions), Half, 2, [0; 3]),
            (Nearest, Sum, Float, 2, [0, 1, 1]),
            (Linear, Sum, Double, 2, [0, 2, 2]),
            (Zeros, Sum, Float, 2, [0, 1, 1]),
            (Replicate, Sum, Double, 3, [0; 3]),
            (Reflect, Sum, Half, 2, [0; 3]),
        ];
        for pass in [Pass::Gather, Pass::Spread] {
            assert_compiles(samples.map(|(rule, combine, dtype, rank, bounds)| {
                let (width, planes) = if dtype == Float { (Width::U32, 4) } else { (Width::U64, 1) };
                let (is_dilated, rows) = (dtype == Half, if bounds == [0, 3, 3] { 2 } else { 1 });
                let lanes = if rule == Sliding { PACK_BYTES / dtype.size() } else { 1 };
                WindowKernel { pass, rule, combine, dtype, width, rank, is_dilated, planes, lanes, rows, bounds }
            }));
        }
    }
}
