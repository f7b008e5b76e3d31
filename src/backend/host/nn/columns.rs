//! Passes down columns on the host, out of its other primitives. Only Cuda classes without a card come here.

use crate::backend::blas::Product;
use crate::backend::host::Host;
use crate::backend::memory::Memory;
use crate::backend::nn::batch_norm::{BatchNorm, Forward, Statistics};
use crate::backend::nn::columns::{ColumnPass, Columns, product_then_totals};
use crate::backend::pointwise::table::ADD_SCALED;
use crate::backend::pointwise::{Operands, Pointwise, Program};
use crate::backend::reduce::{Fold, Reduce, Reduction};
use crate::backend::{View, ViewMut};
use crate::error::Result;

impl Columns for Host {
    unsafe fn through_columns(&self, before: Option<&Program>, pass: &ColumnPass) -> Result<()> {
        let spare = self.allocate(match pass {
            ColumnPass::Statistics { x, .. } => x.count() * x.dtype.size(),
            ColumnPass::Total { x, totals, .. } => totals.count() * x.dtype.compute().size(),
            ColumnPass::Gradient(_) => 1,
        })?;
        // SAFETY: the caller's promise, and the spare block is as large as what is put there.
        unsafe {
            before.map(|program| self.pointwise(program)).transpose()?;
            match *pass {
                ColumnPass::Statistics { x, running, momentum, saved, epsilon } => {
                    let result = View { dtype: x.dtype, address: spare.address(), sizes: x.sizes, strides: x.strides };
                    let statistics = Statistics::Measured { running, momentum, saved };
                    self.batch_norm(&Forward { result, x, statistics, epsilon, weight: None, bias: None })
                }
                ColumnPass::Gradient(ref pass) => self.batch_norm_gradient(pass),
                ColumnPass::Total { x, totals, scale } => {
                    let (dtype, sizes) = (x.dtype.compute(), &[1, x.sizes[1], 1]);
                    let sums = View { dtype, address: spare.address(), sizes, strides: x.strides };
                    self.reduce(&Reduction::of(Fold::Sum), x, &[sums])?;
                    let totals = View { dtype: totals.dtype, address: totals.address, sizes, strides: x.strides };
                    let terms = [totals.read_only(), sums.read_only()];
                    self.pointwise(&Operands::new(&ADD_SCALED, dtype, totals, &terms, &[scale.into()]).program(&[]))
                }
            }
        }
    }

    unsafe fn product_with_totals(&self, product: &Product, totals: ViewMut) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { product_then_totals(self, product, totals) }
    }
}
