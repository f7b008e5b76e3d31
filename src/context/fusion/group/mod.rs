//! Pointwise steps that can run as one kernel, because each position of the group depends on that position alone.

mod attaching;

pub use attaching::Pitches;

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::Work;
use crate::backend::pointwise::{MAX_INPUTS, Operands, Program, Scalars, Step, fits_one_kernel, padded};
use crate::backend::{Address, View};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::{Dims, Footprint, Layout, contiguous_strides, overlaps_itself, same};
use crate::memory::Storage;
use crate::tensor::Tensor;

/// Why a step cannot join a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Shape,
    Overlap,
    Full,
}

struct Operand {
    /// Keeps the memory alive until the group has run.
    storage: Storage,
    /// The identity of its root.
    root: usize,
    dtype: DType,
    address: usize,
    /// Empty for a contiguous operand, which suits any shape.
    strides: Dims,
    is_written: bool,
    /// Whether it may share memory with another operand or with itself, which rules out writing it.
    is_entangled: bool,
}

#[derive(Default)]
pub struct Group {
    count: usize,
    /// Empty while every operand is contiguous. None is 1.
    sizes: Dims,
    operands: Vec<Operand>,
    steps: Vec<Step>,
    scalars: Vec<Scalars>,
    scalar_bytes: usize,
}

impl Group {
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Of the positions.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn operand_count(&self) -> usize {
        self.operands.len()
    }

    pub fn clear(&mut self) {
        self.sizes.clear();
        self.operands.clear();
        self.steps.clear();
        self.scalars.clear();
        self.scalar_bytes = 0;
    }

    pub fn join(&mut self, work: &Work) -> Result<(), Refusal> {
        let (known, was_flat) = (self.operands.len(), self.sizes.is_empty());
        let joined = self.add_step(work);
        if joined.is_err() {
            self.operands.truncate(known);
            if was_flat {
                self.sizes.clear();
            }
        }
        joined
    }

    #[inline]
    fn add_step(&mut self, work: &Work) -> Result<(), Refusal> {
        let count = work.result.count();
        if !self.steps.is_empty() && count != self.count {
            return Err(Refusal::Shape);
        }
        self.count = count;
        let output = self.number_of(&work.output.read_only(), work.result)? as u8;
        let mut step = Step { op: work.op, dtype: work.dtype, output, inputs: [0; MAX_INPUTS] };
        for ((number, view), x) in step.inputs.iter_mut().zip(work.views).zip(work.inputs) {
            *number = self.number_of(view, x)? as u8;
        }
        let scalar_bytes = self.scalar_bytes + step.scalar_bytes();
        let rank = self.sizes.len();
        if !fits_one_kernel(self.operands.len(), rank, scalar_bytes) {
            return Err(Refusal::Full);
        }
        let written = &mut self.operands[usize::from(output)];
        if written.is_entangled {
            return Err(Refusal::Overlap);
        }
        written.is_written = true;
        self.scalar_bytes = scalar_bytes;
        self.steps.push(step);
        self.scalars.push(padded(work.scalars));
        Ok(())
    }

    /// The operand that is this view, added if it is new.
    #[inline]
    fn number_of(&mut self, view: &View, tensor: &Tensor) -> Result<usize, Refusal> {
        let restated;
        let strides = match tensor.is_contiguous() {
            true => &[][..],
            false if same(&self.sizes, view.sizes) => view.strides,
            false => {
                restated = self.strides_of(view)?;
                &restated
            }
        };
        let is_same = |known: &Operand| {
            known.address == view.address.get() && known.dtype == view.dtype && same(&known.strides, strides)
        };
        match self.operands.iter().position(is_same) {
            Some(number) => Ok(number),
            None => self.add_operand(view, strides, tensor.storage().expect("the door refuses an empty tensor")),
        }
    }

    fn add_operand(&mut self, view: &View, strides: &[usize], storage: &Storage) -> Result<usize, Refusal> {
        let mut is_entangled = !strides.is_empty() && (strides.contains(&0) || overlaps_itself(&self.sizes, strides));
        let (footprint, flat, root) = (view.footprint(), [self.count], storage.root().0.identity());
        // Storages that alias each other without a common root come from pointers, and those are never deferred.
        for known in self.operands.iter_mut().filter(|known| known.root == root) {
            let (sizes, strides) =
                if known.strides.is_empty() { (&flat[..], &[1][..]) } else { (&self.sizes[..], &known.strides[..]) };
            if footprint.overlaps(&Footprint {
                address: known.address,
                element_size: known.dtype.size(),
                sizes,
                strides,
            }) {
                if known.is_written {
                    return Err(Refusal::Overlap);
                }
                (known.is_entangled, is_entangled) = (true, true);
            }
        }
        self.operands.push(Operand {
            storage: storage.clone(),
            root,
            dtype: view.dtype,
            address: view.address.get(),
            strides: if strides.is_empty() { Dims::new() } else { Dims::from_slice(strides) },
            is_written: false,
            is_entangled,
        });
        Ok(self.operands.len() - 1)
    }

    /// The strides of a view under the group's sizes, which become the view's own if only those suit every operand.
    fn strides_of(&mut self, view: &View) -> Result<Dims, Refusal> {
        let moving = view.sizes.iter().zip(view.strides).filter(|(size, _)| **size > 1);
        let (sizes, strides): (Dims, Dims) = moving.map(|(&size, &stride)| (size, stride)).unzip();
        if !self.sizes.is_empty() && !same(&self.sizes, &sizes) {
            if let Some(strides) = restated(&sizes, &strides, &self.sizes) {
                return Ok(strides);
            }
            let fits = fits_one_kernel(self.operands.len(), sizes.len(), self.scalar_bytes);
            let all: Option<Vec<_>> = self.operands.iter().map(|known| self.strides_under(known, &sizes)).collect();
            let all = all.filter(|_| fits).ok_or(Refusal::Shape)?;
            self.operands.iter_mut().zip(all).for_each(|(operand, strides)| operand.strides = strides);
        }
        self.sizes = sizes;
        Ok(strides)
    }

    /// An operand's strides under other sizes of the same count, if it has any. A contiguous one still needs none.
    fn strides_under(&self, operand: &Operand, sizes: &[usize]) -> Option<Dims> {
        match operand.strides.is_empty() || same(&self.sizes, sizes) {
            true => Some(Dims::from_slice(&operand.strides)),
            false => restated(&self.sizes, &operand.strides, sizes),
        }
    }

    /// Stands for the kernel that the group needs: sizes, addresses and scalars are left out.
    pub fn signature(&self) -> u64 {
        let mut hasher = FxHasher::default();
        (&self.steps, self.sizes.len()).hash(&mut hasher);
        for operand in &self.operands {
            let spacing = operand.strides.last().map(|&stride| stride.min(2));
            (operand.dtype, operand.address.is_multiple_of(16), spacing).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// A bit for each operand whose storage passes the test.
    pub fn operands_in(&self, test: impl Fn(&Storage) -> bool) -> u64 {
        self.operands.iter().enumerate().map(|(number, operand)| u64::from(test(&operand.storage)) << number).sum()
    }

    /// Shows `run` the group as one program.
    pub fn as_one(&self, unstored: u64, run: impl FnOnce(&Program) -> Result<()>) -> Result<()> {
        let flat = [self.count];
        let sizes = if self.sizes.is_empty() { &flat[..] } else { &self.sizes };
        let packed = contiguous_strides(sizes);
        let strides = |operand: usize| match &self.operands[operand].strides[..] {
            [] => &packed[..],
            own => own,
        };
        self.as_program(sizes, strides, unstored, run)
    }

    fn as_program<'a>(
        &self,
        sizes: &'a [usize],
        strides: impl Fn(usize) -> &'a [usize],
        unstored: u64,
        run: impl FnOnce(&Program) -> Result<()>,
    ) -> Result<()> {
        let views = self.operands.iter().enumerate().map(|(number, operand)| View {
            dtype: operand.dtype,
            // SAFETY: the operand holds its storage, which is not resized while steps wait.
            address: unsafe { Address::new(operand.address) },
            sizes,
            strides: strides(number),
        });
        let operands: SmallVec<[View; 16]> = views.collect();
        run(&Program {
            operands: &operands,
            steps: &self.steps,
            scalars: &self.scalars,
            serial_dims: &[],
            unstored,
            statement: None,
        })
    }

    /// Shows `run` each step as the program that it arrived as, so that it finds the same kernel as without fusion.
    /// If one fails, it and those after it stay in the group.
    pub fn one_by_one(&mut self, mut run: impl FnMut(&Program) -> Result<()>) -> Result<()> {
        let mut done = 0;
        let outcome = self.as_one(0, |whole| {
            if whole.steps.len() == 1 {
                return run(whole);
            }
            whole.steps.iter().zip(whole.scalars).try_for_each(|(step, scalars)| {
                let inputs: SmallVec<[View; MAX_INPUTS]> = step.inputs().map(|input| whole.operands[input]).collect();
                let View { dtype, address, sizes, strides } = whole.operands[usize::from(step.output)];
                // SAFETY: it was writable when the step joined.
                let output = View { dtype, address: unsafe { Address::new(address.get()) }, sizes, strides };
                run(&Operands::new(step.op, step.dtype, output, &inputs, scalars).program(&[])).map(|()| done += 1)
            })
        });
        self.steps.drain(..done);
        self.scalars.drain(..done);
        outcome
    }
}

/// The strides of the same elements under other sizes, if there are any.
fn restated(sizes: &[usize], strides: &[usize], wanted: &[usize]) -> Option<Dims> {
    Some(Dims::from_slice(Layout::new(0, sizes, strides).ok()?.reshape(wanted)?.strides()))
}
