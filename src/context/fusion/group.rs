//! Pointwise steps that can run as one kernel, because each position of the group depends on that position alone.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use smallvec::SmallVec;

use crate::backend::pointwise::{MAX_INPUTS, Operands, Program, Scalars, Step, fits_one_kernel};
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

    /// Adds a program of one step, whose operands are views of these tensors.
    pub fn join(&mut self, program: &Program, result: &Tensor, inputs: &[&Tensor]) -> Result<(), Refusal> {
        let (known, was_flat) = (self.operands.len(), self.sizes.is_empty());
        let joined = self.add_step(program, result, inputs);
        if joined.is_err() {
            self.operands.truncate(known);
            if was_flat {
                self.sizes.clear();
            }
        }
        joined
    }

    fn add_step(&mut self, program: &Program, result: &Tensor, inputs: &[&Tensor]) -> Result<(), Refusal> {
        let (step, count) = (program.steps[0], program.operands[0].count());
        if !self.steps.is_empty() && count != self.count {
            return Err(Refusal::Shape);
        }
        self.count = count;
        let (output, mut numbers) = (self.number_of(&program.operands[0], result)? as u8, [0; MAX_INPUTS]);
        for ((number, input), x) in numbers.iter_mut().zip(step.inputs()).zip(inputs) {
            *number = if input == 0 { output } else { self.number_of(&program.operands[input], x)? as u8 };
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
        self.steps.push(Step { output, inputs: numbers, ..step });
        self.scalars.push(program.scalars[0]);
        Ok(())
    }

    /// The operand that is this view, added if it is new.
    fn number_of(&mut self, view: &View, tensor: &Tensor) -> Result<usize, Refusal> {
        let storage = tensor.storage().expect("the door refuses an empty tensor");
        let strides = &if view.is_contiguous() { Dims::new() } else { self.strides_of(view)? };
        let is_same = |known: &Operand| {
            known.address == view.address.get() && known.dtype == view.dtype && same(&known.strides, strides)
        };
        if let Some(number) = self.operands.iter().position(is_same) {
            return Ok(number);
        }

        let mut is_entangled = !strides.is_empty() && overlaps_itself(&self.sizes, strides);
        let (footprint, flat) = (view.footprint(), [self.count]);
        // Storages that alias each other without a common root come from pointers, and those are never deferred.
        for known in self.operands.iter_mut().filter(|known| known.storage.shares_root_with(storage)) {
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
            dtype: view.dtype,
            address: view.address.get(),
            strides: Dims::from_slice(strides),
            is_written: false,
            is_entangled,
        });
        Ok(self.operands.len() - 1)
    }

    /// The strides of a view under the group's sizes, which become the view's own if only those suit every operand.
    fn strides_of(&mut self, view: &View) -> Result<Dims, Refusal> {
        if same(&self.sizes, view.sizes) {
            return Ok(Dims::from_slice(view.strides));
        }
        let moving = view.sizes.iter().zip(view.strides).filter(|(size, _)| **size > 1);
        let (sizes, strides): (Dims, Dims) = moving.map(|(&size, &stride)| (size, stride)).unzip();
        if !self.sizes.is_empty() && !same(&self.sizes, &sizes) {
            if let Some(strides) = restated(&sizes, &strides, &self.sizes) {
                return Ok(strides);
            }
            let fits = fits_one_kernel(self.operands.len(), sizes.len(), self.scalar_bytes);
            let all = self.strides_under(&sizes).filter(|_| fits).ok_or(Refusal::Shape)?;
            self.operands.iter_mut().zip(all).for_each(|(operand, strides)| operand.strides = strides);
        }
        self.sizes = sizes;
        Ok(strides)
    }

    /// Each operand's strides under other sizes of the same count, if all have some. Contiguous ones still need none.
    fn strides_under(&self, sizes: &[usize]) -> Option<SmallVec<[Dims; 8]>> {
        let under = |operand: &Operand| match operand.strides.is_empty() || same(&self.sizes, sizes) {
            true => Some(operand.strides.clone()),
            false => restated(&self.sizes, &operand.strides, sizes),
        };
        self.operands.iter().map(under).collect()
    }

    /// Whether work on these tensors could run before the steps, or in their midst.
    pub fn is_apart_from(&self, read: &[&Tensor], written: &[&Tensor]) -> bool {
        self.operands.iter().all(|operand| {
            let shares = |x: &&Tensor| x.storage().is_some_and(|storage| storage.shares_root_with(&operand.storage));
            !written.iter().any(shares) && !(operand.is_written && read.iter().any(shares))
        })
    }

    /// The pitch of each operand as a matrix with dense rows, if the steps can run within a pass over these contiguous
    /// matrices: they write at least one, and each whole or not at all.
    pub fn pitches_for(&self, matrices: &[&Tensor]) -> Option<SmallVec<[usize; 8]>> {
        let (sizes, dtype) = (&matrices[0].sizes()[..2], matrices[0].dtype());
        let is_plain = |step: &Step| step.dtype == dtype.compute() && step.flaw().is_none();
        if self.count != matrices[0].count() || !self.steps.iter().all(is_plain) {
            return None;
        }
        let mut writes_one = false;
        for (operand, x) in self.operands.iter().flat_map(|operand| matrices.iter().map(move |x| (operand, x))) {
            let storage = x.storage()?;
            if operand.is_written && storage.shares_root_with(&operand.storage) {
                let address = storage.locate(x.layout().offset(), x.count()).ok()?;
                (operand.address == address && operand.dtype == dtype && operand.strides.is_empty()).then_some(())?;
                writes_one = true;
            }
        }
        let pitch = |(operand, strides): (&Operand, Dims)| match strides[..] {
            _ if operand.dtype.is_complex() || operand.dtype.size() > dtype.compute().size() => None,
            [] => Some(sizes[1]),
            [pitch, 1] => Some(pitch),
            _ => None,
        };
        self.operands.iter().zip(self.strides_under(sizes).filter(|_| writes_one)?).map(pitch).collect()
    }

    /// Shows `run` the group as one program over matrices of these sizes and pitches.
    pub fn as_matrices(
        &self,
        sizes: &[usize],
        pitches: &[usize],
        run: impl FnOnce(&Program) -> Result<()>,
    ) -> Result<()> {
        let strides: SmallVec<[[usize; 2]; 8]> = pitches.iter().map(|&pitch| [pitch, 1]).collect();
        self.as_program(sizes, |operand| &strides[operand], 0, run)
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
