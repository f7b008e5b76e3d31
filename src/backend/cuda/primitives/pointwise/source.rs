//! Turning a pointwise program into the header and the parameters of its kernel.

use smallvec::SmallVec;

use crate::backend::View;
use crate::backend::cuda::runtime::params::fields::{Element, Fault, Ptr, PtrMut};
use crate::backend::cuda::runtime::params::{Field, Layout, Member, Packer};
use crate::backend::cuda::runtime::{Header, Kernel, Stream, Width, params};
use crate::backend::pointwise::{Form, Scalars, Step, is_loaded, is_written};
use crate::dtype::DType;

pub const THREADS: usize = 256;

/// How an operand's elements lie along the innermost axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Adjacent, and every pack is known to be aligned.
    Aligned,
    Adjacent,
    Broadcast,
    Strided,
    /// Closer along the tile's other axis.
    Transposed,
}

impl Access {
    const ALL: [Access; 5] =
        [Access::Aligned, Access::Adjacent, Access::Broadcast, Access::Strided, Access::Transposed];
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scheme {
    Rows { lanes: u8, unroll: u8, shifted: bool, serial_rank: u8 },
    Tiles { width: u16, height: u16 },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PointwiseKernel {
    pub steps: SmallVec<[Step; 1]>,
    pub operands: SmallVec<[(DType, Access); 8]>,
    pub scheme: Scheme,
    pub rank: u8,
    pub width: Width,
    pub leader: u8,
    pub unstored: u64,
    pub statement: Option<Box<str>>,
}

impl PointwiseKernel {
    fn is_stored(&self, operand: usize) -> bool {
        is_written(&self.steps, operand) && self.unstored >> operand & 1 == 0
    }

    fn serial_rank(&self) -> usize {
        if let Scheme::Rows { serial_rank, .. } = self.scheme { serial_rank.into() } else { 0 }
    }
}

params! {
    pub struct Params(kernel: PointwiseKernel) {
        operands: Addresses(kernel),
        rows: Rows(kernel) if matches!(kernel.scheme, Scheme::Rows { .. }),
        tiles: Tiles(kernel) if matches!(kernel.scheme, Scheme::Tiles { .. }),
        /// The axes outside a row or a tile.
        outer: Offsets(kernel.rank.into(), kernel.operands.len()),
        scalars: Numbers(kernel),
    }

    pub struct Rows(kernel: PointwiseKernel) {
        /// In all rows.
        packs: Index,
        length: Index,
        step: Index[kernel.operands.len()],
        packs_in_each: Divider if kernel.rank > 0,
        serial: Serial(kernel) if kernel.serial_rank() > 0,
    }

    /// The positions that one thread visits in order.
    pub struct Serial(kernel: PointwiseKernel) {
        repeats: Index,
        offsets: Offsets(kernel.serial_rank(), kernel.operands.len()),
    }

    /// The plane that tiles cover.
    pub struct Tiles(kernel: PointwiseKernel) {
        columns: Index,
        rows: Index,
        column_step: Index[kernel.operands.len()],
        row_step: Index[kernel.operands.len()],
        /// By the tiles along each side.
        across: Divider,
        down: Divider,
    }
}

/// A pointer for each operand, of its own type: `base0`, `base1` and so on. Only those that are stored can be written.
#[derive(Clone, Copy)]
pub struct Addresses<'a>(pub &'a [View<'a>]);

impl Field for Addresses<'_> {
    type Spec = PointwiseKernel;
    type Value<'a> = Addresses<'a>;

    #[inline]
    fn layout(width: Width, kernel: &PointwiseKernel) -> Layout {
        Ptr::layout(width, &"void").repeated(kernel.operands.len())
    }

    fn declare(width: Width, kernel: &PointwiseKernel, header: &mut Header) -> String {
        let member = |(operand, (dtype, _)): (usize, &(DType, _))| match kernel.is_stored(operand) {
            true => Member::of::<PtrMut>(format!("base{operand}"), width, &dtype.cuda_name(), header),
            false => Member::of::<Ptr>(format!("base{operand}"), width, &dtype.cuda_name(), header),
        };
        let members: Vec<_> = kernel.operands.iter().enumerate().map(member).collect();
        header.structure("Addresses", &members)
    }

    #[inline(always)]
    fn pack(Addresses(views): &Addresses, width: Width, _: &PointwiseKernel, packer: &mut Packer) {
        views.iter().for_each(|view| Ptr::pack(&view.address, width, &"void", packer));
    }
}

/// Each step's scalars, under their names in the formula, and its `fault` if it has a flaw. The step's number follows.
#[derive(Clone, Copy)]
pub struct Numbers<'a>(pub &'a [Scalars], pub &'a Stream);

impl Field for Numbers<'_> {
    type Spec = PointwiseKernel;
    type Value<'a> = Numbers<'a>;

    #[inline]
    fn layout(width: Width, kernel: &PointwiseKernel) -> Layout {
        let mut layout = Layout::EMPTY;
        for step in &kernel.steps {
            layout.append(Element::layout(width, &step.dtype).repeated(step.op.scalars.len()));
            layout.append(Fault::layout(width, &()).repeated(step.flaw().is_some().into()));
        }
        layout.padded()
    }

    fn declare(width: Width, kernel: &PointwiseKernel, header: &mut Header) -> String {
        let mut members = Vec::new();
        for (number, step) in kernel.steps.iter().enumerate() {
            let member = |name| Member::of::<Element>(format!("{name}{number}"), width, &step.dtype, header);
            members.extend(step.op.scalars.iter().map(member));
            members.extend(step.flaw().map(|_| Member::of::<Fault>(format!("fault{number}"), width, &(), header)));
        }
        header.structure("Numbers", &members)
    }

    #[inline(always)]
    fn pack(Numbers(scalars, stream): &Numbers, width: Width, kernel: &PointwiseKernel, packer: &mut Packer) {
        let alignment = Self::layout(width, kernel).alignment;
        packer.align(alignment);
        for (step, scalars) in kernel.steps.iter().zip(*scalars) {
            scalars[..step.op.scalars.len()]
                .iter()
                .for_each(|scalar| Element::pack(scalar, width, &step.dtype, packer));
            if let Some(flaw) = step.flaw() {
                Fault::pack(&stream.fault(step.op.name, flaw.describe), width, &(), packer);
            }
        }
        packer.align(alignment);
    }
}

/// A step as one block of statements. Its value is rounded to the output's type, as memory would round it.
fn statements(number: usize, step: &Step, output_type: DType) -> String {
    let (op, compute) = (step.op, step.dtype.cuda_name());
    let inputs =
        op.inputs.iter().zip(step.inputs()).map(|(name, k)| format!("{compute} {name} = cast<{compute}>(v{k}); "));
    let scalars = op.scalars.iter().map(|name| format!("{compute} {name} = p.scalars.{name}{number}; "));
    let check = step
        .flaw()
        .map(|flaw| format!("if ({} && exists(lane)) p.scalars.fault{number}.report(0, 0); ", flaw.test.formula));
    let formula = match op.form {
        Form::Statement => format!("(statement({}), x)", op.inputs.join(", ")),
        _ => op.formula.replace('\n', " "),
    };
    format!(
        "{{ using real = {compute}; {}v{} = cast<{}>(cast<{}>({})); }} ",
        inputs.chain(scalars).chain(check).collect::<String>(),
        step.output,
        output_type.cuda_name(),
        op.value_type(step.dtype).cuda_name(),
        formula
    )
}

/// A script's statement as a function of its own, so that its comments and line numbers stay as they were.
fn statement_function(step: &Step, code: &str) -> String {
    let compute = step.dtype.cuda_name();
    let others: String = step.op.inputs[1..].iter().map(|name| format!(", const {compute} {name}")).collect();
    format!("INLINE void statement({compute}& x{others}) {{\n#line 1 \"statement\"\n{code}\n;}}")
}

impl Kernel for PointwiseKernel {
    type Params<'a> = Params<'a>;

    /// So that a step gives the same bits alone, fused with others, and on the host.
    const CONTRACT: bool = false;
    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        match self.scheme {
            Scheme::Rows { .. } => "pointwise/rows.cu",
            Scheme::Tiles { .. } => "pointwise/tiles.cu",
        }
    }

    fn width(&self) -> Width {
        self.width
    }

    fn has_script_code(&self) -> bool {
        self.statement.is_some()
    }

    fn specialise(&self, header: &mut Header) {
        let steps = || self.steps.iter().enumerate();
        let dtype = |operand: u8| self.operands[usize::from(operand)].0;
        let operands = self.operands.iter().enumerate().map(|(k, (dtype, access))| {
            let (loaded, stored) = (is_loaded(&self.steps, k), self.is_stored(k));
            format!("X({k}, {}, {loaded}, {stored}, {access:?}) ", dtype.cuda_name())
        });
        if self.steps.iter().any(|step| step.dtype.is_complex()) {
            header.include("common/complex_math.cuh");
        }
        if let Some(code) = &self.statement {
            header.include("common/math.cuh").line(statement_function(&self.steps[0], code));
        }
        header
            .enumeration("Access", &Access::ALL)
            .constant("THREADS", THREADS)
            .constant("OPERANDS", self.operands.len())
            .define("RANK", self.rank)
            .define("EACH_OPERAND(X)", operands.collect::<String>())
            .define("PROGRAM", steps().map(|(n, step)| statements(n, step, dtype(step.output))).collect::<String>());
        match self.scheme {
            Scheme::Rows { lanes, unroll, shifted, serial_rank } => header
                .constant("LANES", lanes)
                .constant("UNROLL", unroll)
                .constant("SHIFTED", shifted)
                .constant("LEADER", self.leader)
                .define("LEADER_BASE", format_args!("base{}", self.leader))
                .define("SERIAL_RANK", serial_rank),
            Scheme::Tiles { width, height } => {
                header.constant("LANES", 1).constant("TILE_WIDTH", width).constant("TILE_HEIGHT", height)
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;
    use crate::backend::pointwise::{layers, table};

    const PLAIN: Scheme = Scheme::Rows { lanes: 1, unroll: 1, shifted: false, serial_rank: 0 };

    #[test]
    fn every_formula_compiles_for_every_type() {
        assert_compiles(DType::ALL.map(|dtype| {
            let ops = table::OPS.iter().chain(layers::OPS).filter(|op| op.types.contains(dtype));
            let steps = ops.map(|op| Step { op, dtype: dtype.compute(), output: 0, inputs: [0, 1, 2] }).collect();
            let operands = [(dtype, Access::Strided); 3].into_iter().collect();
            PointwiseKernel {
                steps,
                operands,
                scheme: PLAIN,
                rank: 0,
                width: Width::U32,
                leader: 0,
                unstored: 0,
                statement: None,
            }
        }));
    }

    #[test]
    fn every_scheme_compiles() {
        let step = Step { op: &table::ADDCMUL_SCALED, dtype: DType::Float, output: 0, inputs: [1, 2, 3] };
        let schemes = [
            (Scheme::Rows { lanes: 4, unroll: 2, shifted: true, serial_rank: 0 }, Access::Aligned, Width::U64),
            (Scheme::Rows { lanes: 1, unroll: 1, shifted: false, serial_rank: 2 }, Access::Strided, Width::U32),
            (Scheme::Tiles { width: 64, height: 32 }, Access::Transposed, Width::U32),
        ];
        assert_compiles(schemes.map(|(scheme, access, width)| {
            let operands = [Access::Adjacent, access, Access::Broadcast, Access::Strided].map(|a| (DType::Half, a));
            PointwiseKernel {
                steps: [step].into(),
                operands: operands.into_iter().collect(),
                scheme,
                rank: 2,
                width,
                leader: 0,
                unstored: 0,
                statement: None,
            }
        }));
    }
}
