//! A script's own line of CUDA C, run by the pointwise engine.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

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
    let (op, inputs) = (op_for(code, others.len()), [&[target], others].concat());
    super::run(ctx, ctx.device_for(target.class()), op, target.dtype().compute(), target, &inputs, &[])
}

/// Rows last as long as the process, as their compiled kernels do.
fn op_for(code: &str, others: usize) -> &'static Op {
    static ROWS: Mutex<[BTreeMap<&str, &Op>; 3]> = Mutex::new([const { BTreeMap::new() }; 3]);
    let rows = &mut ROWS.lock().unwrap_or_else(PoisonError::into_inner)[others];
    if let Some(op) = rows.get(code) {
        return op;
    }
    let op = Box::leak(Box::new(Op {
        name: ["apply1", "apply2", "apply3"][others],
        doc: "",
        form: Form::Statement,
        gives: Gives::Same,
        types: Types::ALL,
        inputs: &["x", "y", "z"][..=others],
        scalars: &[],
        formula: code.to_owned().leak(),
        flaw: None,
        host: |_, _| unreachable!("statements are refused on the host"),
    }));
    rows.entry(op.formula).or_insert(op)
}
