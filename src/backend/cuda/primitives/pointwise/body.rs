//! A program's steps as CUDA C, and its operands and numbers as parameters, for any kernel that runs one.

use smallvec::SmallVec;

use crate::backend::View;
use crate::backend::cuda::runtime::params::fields::{Element, Fault, Ptr, PtrMut};
use crate::backend::cuda::runtime::params::{Field, Layout, Member, Packer};
use crate::backend::cuda::runtime::{Header, Stream, Width};
use crate::backend::pointwise::{Form, Scalars, Step, is_loaded, is_written};
use crate::dtype::DType;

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

/// All that a program's code depends on. Each mask has a bit for each operand.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Body {
    pub steps: SmallVec<[Step; 1]>,
    pub operands: SmallVec<[(DType, Access); 8]>,
    pub unstored: u64,
    /// Those whose elements serve many positions. They come from the cache, so they are loaded when they are needed.
    pub repeated: u64,
    /// Those whose values the kernel goes on to use.
    pub wanted: u64,
    /// Those whose values the kernel has just made, and need not load.
    pub given: u64,
    pub statement: Option<Box<str>>,
}

impl Body {
    fn is_stored(&self, operand: usize) -> bool {
        is_written(&self.steps, operand) && self.unstored >> operand & 1 == 0
    }

    pub fn is_loaded(&self, operand: usize) -> bool {
        let is_wanted = self.wanted >> operand & 1 == 1 && !is_written(&self.steps, operand);
        self.given >> operand & 1 == 0 && (is_wanted || is_loaded(&self.steps, operand))
    }

    /// Declares what `kernels/pointwise/shared.cuh` expects, except for `LANES`.
    pub fn declare(&self, header: &mut Header) {
        let dtype = |operand: u8| self.operands[usize::from(operand)].0;
        let steps = self.steps.iter().enumerate().map(|(n, step)| statements(n, step, dtype(step.output)));
        let operands = self.operands.iter().enumerate().map(|(k, (dtype, access))| {
            format!("X({k}, {}, {}, {}, {access:?}) ", dtype.cuda_name(), self.is_loaded(k), self.is_stored(k))
        });
        if self.steps.iter().any(|step| step.dtype.is_complex()) {
            header.include("common/complex_math.cuh");
        }
        if let Some(code) = &self.statement {
            header.include("common/math.cuh").line(statement_function(&self.steps[0], code));
        }
        header
            .enumeration("Access", &Access::ALL)
            .constant("OPERANDS", self.operands.len())
            .constant("REPEATED", format_args!("{}ull", self.repeated))
            .define("EACH_OPERAND(X)", operands.collect::<String>())
            .define("PROGRAM", steps.collect::<String>());
    }

    /// Also names the given operand's pack in an item `RESULT_PACK`.
    pub fn declare_with_result(&self, header: &mut Header) {
        self.declare(header.define("RESULT_PACK", format_args!("pack{}", self.given.trailing_zeros())));
    }
}

/// A pointer for each operand, of its own type: `base0`, `base1` and so on. Only those that are stored can be written.
#[derive(Clone, Copy)]
pub struct Addresses<'a>(pub &'a [View<'a>]);

impl Field for Addresses<'_> {
    type Spec = Body;
    type Value<'a> = Addresses<'a>;

    #[inline]
    fn layout(width: Width, body: &Body) -> Layout {
        Ptr::layout(width, &"void").repeated(body.operands.len())
    }

    fn declare(width: Width, body: &Body, header: &mut Header) -> String {
        let member = |(operand, (dtype, _)): (usize, &(DType, _))| match body.is_stored(operand) {
            true => Member::of::<PtrMut>(format!("base{operand}"), width, &dtype.cuda_name(), header),
            false => Member::of::<Ptr>(format!("base{operand}"), width, &dtype.cuda_name(), header),
        };
        let members: Vec<_> = body.operands.iter().enumerate().map(member).collect();
        header.structure("Addresses", &members)
    }

    #[inline(always)]
    fn pack(Addresses(views): &Addresses, width: Width, _: &Body, packer: &mut Packer) {
        views.iter().for_each(|view| Ptr::pack(&view.address, width, &"void", packer));
    }
}

/// Each step's scalars, under their names in the formula, and its `fault` if it has a flaw. The step's number follows.
#[derive(Clone, Copy)]
pub struct Numbers<'a>(pub &'a [Scalars], pub &'a Stream);

impl Field for Numbers<'_> {
    type Spec = Body;
    type Value<'a> = Numbers<'a>;

    #[inline]
    fn layout(width: Width, body: &Body) -> Layout {
        let mut layout = Layout::EMPTY;
        for step in &body.steps {
            layout.append(Element::layout(width, &step.dtype).repeated(step.op.scalars.len()));
            layout.append(Fault::layout(width, &()).repeated(step.flaw().is_some().into()));
        }
        layout.padded()
    }

    fn declare(width: Width, body: &Body, header: &mut Header) -> String {
        let mut members = Vec::new();
        for (number, step) in body.steps.iter().enumerate() {
            let member = |name| Member::of::<Element>(format!("{name}{number}"), width, &step.dtype, header);
            members.extend(step.op.scalars.iter().map(member));
            members.extend(step.flaw().map(|_| Member::of::<Fault>(format!("fault{number}"), width, &(), header)));
        }
        header.structure("Numbers", &members)
    }

    #[inline(always)]
    fn pack(Numbers(scalars, stream): &Numbers, width: Width, body: &Body, packer: &mut Packer) {
        let alignment = Self::layout(width, body).alignment;
        packer.align(alignment);
        for (step, scalars) in body.steps.iter().zip(*scalars) {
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
