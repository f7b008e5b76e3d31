//! The pointwise primitive: a short program of formulas, run at every position of its operands.

#[macro_use]
pub mod table;

pub mod layers;

use super::host::Lanes;
use super::{View, ViewMut};
use crate::dtype::{DType, Scalar, Types};
use crate::error::Result;

pub const MAX_INPUTS: usize = 5;
pub const MAX_SCALARS: usize = 2;

/// The arguments that an op takes in Lua, after its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::upper_case_acronyms, reason = "each letter is an argument")]
pub enum Form {
    /// The binding offers it by hand, or not at all.
    Internal,
    /// A script's own CUDA C, which sets `x`. It has no host loop.
    Statement,
    X,
    XValue,
    ValueX,
    XY,
    XValueY,
    XYValue,
    XLowHigh,
    XYZ,
    XValueYZ,
    /// As `XValue`, with a mask for its result.
    TestValue,
    /// As `XY`, with a mask for its result.
    TestY,
    /// The forms of `layers`, which the binding offers to nn alone.
    Layer,
    LayerGradient,
    Loss,
    LossGradient,
}

/// The type of a formula's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gives {
    Same,
    /// A byte, 0 or 1.
    Flag,
    /// The type of a complex number's parts.
    Part,
}

/// One row of the table.
pub struct Op {
    pub name: &'static str,
    pub doc: &'static str,
    pub form: Form,
    pub gives: Gives,
    pub types: Types,
    /// The names that `formula` uses.
    pub inputs: &'static [&'static str],
    pub scalars: &'static [&'static str],
    /// An expression that is both Rust and CUDA C.
    pub formula: &'static str,
    /// The formula compiled for the host.
    pub host: fn(DType, &Lanes),
    pub flaw: Option<&'static Flaw>,
}

/// Arguments for which an op has no value. On a card they are found as the op runs, and raised at the next wait.
pub struct Flaw {
    /// Flags them, in the types where they are wrong. It has the op's inputs, and its scalars or none.
    pub test: Op,
    /// Takes the two numbers of any kernel's fault, and needs neither.
    pub describe: fn(i64, i64) -> String,
}

impl Op {
    /// What the op refuses when it computes in `dtype`.
    #[inline]
    pub fn flaw_in(&self, dtype: DType) -> Option<&'static Flaw> {
        self.flaw.filter(|flaw| flaw.test.types.contains(dtype))
    }

    /// The type of the value when the op computes in `dtype`.
    #[inline]
    pub fn value_type(&self, dtype: DType) -> DType {
        match self.gives {
            Gives::Same => dtype,
            Gives::Flag => DType::Byte,
            Gives::Part => dtype.part(),
        }
    }
}

impl PartialEq for Op {
    fn eq(&self, other: &Op) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Op {}

impl std::hash::Hash for Op {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// Sets operand `output` to a formula of other operands. Inputs are converted to `dtype` first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Step {
    pub op: &'static Op,
    pub dtype: DType,
    pub output: u8,
    pub inputs: [u8; MAX_INPUTS],
}

impl Step {
    #[inline]
    pub fn flaw(&self) -> Option<&'static Flaw> {
        self.op.flaw_in(self.dtype)
    }

    /// What its scalars, and the place to report its flaw, take of a kernel's parameters.
    pub fn scalar_bytes(&self) -> usize {
        self.op.scalars.len() * self.dtype.size().max(8) + self.flaw().map_or(0, |_| 16)
    }

    #[inline]
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.inputs[..self.op.inputs.len()].iter().map(|&input| input.into())
    }
}

pub type Scalars = [Scalar; MAX_SCALARS];

#[inline]
pub fn padded(scalars: &[Scalar]) -> Scalars {
    std::array::from_fn(|i| scalars.get(i).copied().unwrap_or(Scalar::ZERO))
}

/// The operands of a program of one step. The output comes first, and inputs that are the same view share one.
pub struct Operands<'a> {
    views: [View<'a>; 1 + MAX_INPUTS],
    count: usize,
    step: Step,
    scalars: Scalars,
}

impl<'a> Operands<'a> {
    #[inline]
    pub fn new(
        op: &'static Op,
        dtype: DType,
        output: ViewMut<'a>,
        inputs: &[View<'a>],
        scalars: &[Scalar],
    ) -> Operands<'a> {
        let (mut views, mut count, mut numbers) = ([output.read_only(); 1 + MAX_INPUTS], 1, [0; MAX_INPUTS]);
        for (number, &input) in numbers.iter_mut().zip(inputs) {
            let is_same = |known: &View| {
                known.address == input.address
                    && known.dtype == input.dtype
                    && known.footprint().is_identical_to(&input.footprint())
            };
            let place = views[..count].iter().position(is_same).unwrap_or(count);
            if place == count {
                (views[count], count) = (input, count + 1);
            }
            *number = place as u8;
        }
        let scalars = padded(scalars);
        Operands { views, count, step: Step { op, dtype, output: 0, inputs: numbers }, scalars }
    }

    #[inline]
    pub fn program<'p>(&'p self, serial_dims: &'p [usize]) -> Program<'p> {
        let (steps, scalars) = (std::slice::from_ref(&self.step), std::slice::from_ref(&self.scalars));
        Program { operands: &self.views[..self.count], steps, scalars, serial_dims, unstored: 0, statement: None }
    }
}

pub struct Program<'a> {
    /// All of one shape. One that is written was a `ViewMut`, and shares no memory with another, except along
    /// `serial_dims`.
    pub operands: &'a [View<'a>],
    pub steps: &'a [Step],
    /// One entry per step.
    pub scalars: &'a [Scalars],
    /// Dimensions that must be visited in order, one position at a time, because a result overlaps itself.
    pub serial_dims: &'a [usize],
    /// A bit for each operand whose values nobody will read, so that they need not reach memory.
    pub unstored: u64,
    /// The script's code, for a step of `Form::Statement`.
    pub statement: Option<&'a str>,
}

impl Program<'_> {
    /// The operand whose memory order the work follows.
    pub fn leader(&self) -> usize {
        let stored = self.steps.iter().find(|step| self.unstored >> step.output & 1 == 0);
        stored.unwrap_or(&self.steps[0]).output.into()
    }

    /// The least traffic to and from memory that the program needs.
    pub fn bytes_moved(&self) -> usize {
        let bytes = |(operand, view): (usize, &View)| {
            let is_stored = is_written(self.steps, operand) && self.unstored >> operand & 1 == 0;
            let moving = view.sizes.iter().zip(view.strides).filter(|(_, stride)| **stride > 0);
            let passes = usize::from(is_loaded(self.steps, operand)) + usize::from(is_stored);
            moving.map(|(size, _)| size).product::<usize>() * view.dtype.size() * passes
        };
        self.operands.iter().enumerate().map(bytes).sum()
    }
}

pub fn is_written(steps: &[Step], operand: usize) -> bool {
    steps.iter().any(|step| usize::from(step.output) == operand)
}

/// Whether the steps read the operand before they have set it.
pub fn is_loaded(steps: &[Step], operand: usize) -> bool {
    let reads = |step: &Step| step.inputs().any(|input| input == operand);
    steps.iter().find(|step| reads(step) || usize::from(step.output) == operand).is_some_and(reads)
}

/// Whether a program's addresses, strides and scalars fit the 4 KiB that a kernel's parameters may take.
pub fn fits_one_kernel(operands: usize, rank: usize, scalar_bytes: usize) -> bool {
    // Per operand, an address and a stride per dimension; three words per divider; and room for padding.
    operands <= u64::BITS as usize && 8 * (operands + 3) * (rank.max(1) + 2) + 2 * scalar_bytes <= 4096
}

pub trait Pointwise {
    unsafe fn pointwise(&self, program: &Program) -> Result<()>;
}
