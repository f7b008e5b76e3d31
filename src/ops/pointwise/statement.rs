//! A script's own line of CUDA C, run by the pointwise engine.

use crate::backend::pointwise::{Form, Gives, Op};
use crate::context::Context;
use crate::dtype::Types;
use crate::error::{Error, Result, ensure};
use crate::tensor::Tensor;

/// Runs `code` at each position, with `x` for the element of `target`, and `y` and `z` for those of the others.
pub fn run_statement(ctx: &Context, target: &Tensor, others: &[&Tensor], code: &str) -> Result<()> {
    ensure!(target.class().cuda, "CUDA C runs only on Cuda tensors, not on a {}", target.class());
    ensure!(ctx.devices.are_real()?, "CUDA C needs a GPU, but Cuda tensors are computing on the host");
    for other in others {
        ensure!(other.class().cuda, "a Cuda tensor expected, got a {}", other.class());
        crate::ops::copy::check_convertible(other.class(), target.class())?;
        if other.count() != target.count() {
            return Err(Error::shapes("sizes do not match", target.sizes(), other.sizes()));
        }
    }
    crate::ops::pairing::run_statement(ctx, &ROWS[others.len()], code, &[&[target], others].concat())
}

static ROWS: [Op; 3] = [row("apply1", &["x"]), row("apply2", &["x", "y"]), row("apply3", &["x", "y", "z"])];

const fn row(name: &'static str, inputs: &'static [&'static str]) -> Op {
    Op {
        name,
        doc: "",
        form: Form::Statement,
        gives: Gives::Same,
        types: Types::ALL,
        inputs,
        scalars: &[],
        formula: "",
        flaw: None,
        host: |_, _| unreachable!("statements are refused on the host"),
    }
}
