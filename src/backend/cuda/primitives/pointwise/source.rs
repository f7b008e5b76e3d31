//! Turning a pointwise program into the header of its kernel.

use smallvec::SmallVec;

use crate::backend::cuda::runtime::{Header, Kernel, Width};
use crate::backend::pointwise::{Form, Step, is_loaded, is_written};
use crate::dtype::DType;

/// As in `kernels/pointwise/shared.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Aligned,
    Adjacent,
    Broadcast,
    Strided,
    Transposed,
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
}

/// A step as one block of statements. Its value is rounded to the output's type, as memory would round it.
fn statements(number: usize, step: &Step, output_type: DType) -> String {
    let (op, compute) = (step.op, step.dtype.cuda_name());
    let inputs =
        op.inputs.iter().zip(step.inputs()).map(|(name, k)| format!("{compute} {name} = cast<{compute}>(v{k}); "));
    let scalars = op.scalars.iter().map(|name| format!("{compute} {name} = p.{name}{number}; "));
    let formula = match op.form {
        Form::Statement => format!("(statement({}), x)", op.inputs.join(", ")),
        _ => op.formula.replace('\n', " "),
    };
    format!(
        "{{ {}v{} = cast<{}>(cast<{}>({})); }} ",
        inputs.chain(scalars).collect::<String>(),
        step.output,
        output_type.cuda_name(),
        op.value_type(step.dtype).cuda_name(),
        formula
    )
}

/// A script's statement as a function of its own, so that its comments and line numbers stay as they were.
fn statement_function(step: &Step) -> String {
    let (compute, code) = (step.dtype.cuda_name(), step.op.formula);
    let others: String = step.op.inputs[1..].iter().map(|name| format!(", const {compute} {name}")).collect();
    format!("INLINE void statement({compute}& x{others}) {{\n#line 1 \"statement\"\n{code}\n;}}")
}

impl Kernel for PointwiseKernel {
    /// So that a step gives the same bits alone, fused with others, and on the host.
    const CONTRACT: bool = false;
    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        match self.scheme {
            Scheme::Rows { .. } => "pointwise/rows.cu",
            Scheme::Tiles { .. } => "pointwise/tiles.cu",
        }
    }

    fn specialise(&self, header: &mut Header) {
        let steps = || self.steps.iter().enumerate();
        let dtype = |operand: u8| self.operands[usize::from(operand)].0;
        let operands = self.operands.iter().enumerate().map(|(k, (dtype, access))| {
            let (loaded, stored) =
                (is_loaded(&self.steps, k), is_written(&self.steps, k) && self.unstored >> k & 1 == 0);
            format!("X({k}, {}, {loaded}, {stored}, {}) ", dtype.cuda_name(), format!("{access:?}").to_uppercase())
        });
        let fields = steps().flat_map(|(number, step)| {
            step.op.scalars.iter().map(move |name| format!("{} {name}{number}; ", step.dtype.cuda_name()))
        });
        if self.steps.iter().any(|step| step.dtype.is_complex()) {
            header.include("common/complex_math.cuh");
        }
        if self.steps[0].op.form == Form::Statement {
            header.include("common/math.cuh").line(statement_function(&self.steps[0]));
        }
        header
            .alias("Index", self.width.cuda_name())
            .constant("OPERANDS", self.operands.len())
            .define("RANK", self.rank)
            .define("EACH_OPERAND(X)", operands.collect::<String>())
            .define("SCALAR_FIELDS", fields.collect::<String>())
            .define("PROGRAM", steps().map(|(n, step)| statements(n, step, dtype(step.output))).collect::<String>());
        match self.scheme {
            Scheme::Rows { lanes, unroll, shifted, serial_rank } => header
                .constant("LANES", lanes)
                .constant("UNROLL", unroll)
                .constant("SHIFTED", shifted)
                .constant("LEADER", self.leader)
                .constant("LEADER_SIZE", dtype(self.leader).size())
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
    use crate::backend::pointwise::table;

    const PLAIN: Scheme = Scheme::Rows { lanes: 1, unroll: 1, shifted: false, serial_rank: 0 };

    #[test]
    fn every_formula_compiles_for_every_type() {
        assert_compiles(DType::ALL.map(|dtype| {
            let ops = table::OPS.iter().filter(|op| op.types.contains(dtype));
            let steps = ops.map(|op| Step { op, dtype: dtype.compute(), output: 0, inputs: [0, 1, 2] }).collect();
            let operands = [(dtype, Access::Strided); 3].into_iter().collect();
            PointwiseKernel { steps, operands, scheme: PLAIN, rank: 0, width: Width::U32, leader: 0, unstored: 0 }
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
            }
        }));
    }
}
