//! Finding flaws as a kernel does, for Cuda classes without a card.

use super::Host;
use crate::backend::View;
use crate::backend::memory::Memory;
use crate::backend::pointwise::{MAX_INPUTS, Operands, Pointwise, Program, Scalars, Step};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::{Dims, contiguous_strides};

impl Host {
    /// Runs a program a step at a time, and returns the first step whose arguments had its flaw.
    ///
    /// # Safety
    /// As `Pointwise::pointwise`.
    pub unsafe fn pointwise_finding_flaws(&self, program: &Program) -> Result<Option<Step>> {
        // An expanded dimension holds nothing new.
        let moves = |dim: usize| program.operands.iter().any(|view| view.strides[dim] != 0);
        let sizes = program.operands[0].sizes.iter().enumerate();
        let sizes: Dims = sizes.map(|(dim, &size)| if moves(dim) { size } else { 1 }).collect();
        let (count, strides) = (sizes.iter().product(), contiguous_strides(&sizes));
        let block = self.allocate(count)?;
        let flags = View { dtype: DType::Byte, address: block.address(), sizes: &sizes, strides: &strides };
        let has_flaw = |step: &Step, scalars: &Scalars| -> Result<bool> {
            let Some(flaw) = step.flaw() else { return Ok(false) };
            let inputs: [View; MAX_INPUTS] =
                step.inputs.map(|input| View { sizes: &sizes, ..program.operands[usize::from(input)] });
            let test = Operands::new(&flaw.test, step.dtype, flags, &inputs[..step.op.inputs.len()], scalars);
            // SAFETY: the inputs are the caller's, and the flags a block of their own, which the test fills.
            unsafe {
                self.pointwise(&test.program(&[]))?;
                Ok(std::slice::from_raw_parts(flags.pointer::<u8>(), count).contains(&1))
            }
        };
        let mut first = None;
        for (step, scalars) in program.steps.iter().zip(program.scalars) {
            if first.is_none() && has_flaw(step, scalars)? {
                first = Some(*step);
            }
            // SAFETY: the caller's promise. The host stores every operand, so the next step finds this one's value.
            unsafe { self.pointwise(&Program { steps: &[*step], scalars: &[*scalars], unstored: 0, ..*program }) }?;
        }
        Ok(first)
    }
}
