//! Recurrent networks of several layers, over packed sequences.

use crate::backend::{AddressMut, View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    Relu,
    Tanh,
    /// Its gates are input, forget, candidate and output.
    Lstm,
    /// Its gates are reset, update and candidate. The reset gate scales the state's product and bias.
    Gru,
}

/// A unit is one direction of one layer. The weight has each unit's matrices, and after all those each unit's biases.
/// Of both, those of the input come before those of the state, and each has `hidden` rows for each gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Network {
    pub cell: Cell,
    pub dtype: DType,
    pub inputs: usize,
    pub hidden: usize,
    pub layers: usize,
    pub directions: usize,
    /// Whether the first layer adds its input to each gate as it is, and so has no matrices for it.
    pub skips_input: bool,
    pub allows_tf32: bool,
}

impl Network {
    /// Rows of a unit's matrices.
    pub fn gate_rows(&self) -> usize {
        self.hidden
            * match self.cell {
                Cell::Relu | Cell::Tanh => 1,
                Cell::Gru => 3,
                Cell::Lstm => 4,
            }
    }

    pub fn outputs(&self) -> usize {
        self.directions * self.hidden
    }

    pub fn inputs_of(&self, layer: usize) -> usize {
        if layer == 0 { self.inputs } else { self.outputs() }
    }

    /// Where a unit's two matrices and two biases lie in the weight.
    pub fn parts(&self, unit: usize) -> [std::ops::Range<usize>; 4] {
        let (rows, first) = (self.gate_rows(), if self.skips_input { 0 } else { self.inputs });
        let matrices_before = |unit: usize| {
            let in_first = unit.min(self.directions);
            rows * (in_first * first + (unit - in_first) * self.outputs() + unit * self.hidden)
        };
        let (start, end) = (matrices_before(unit), matrices_before(unit + 1));
        let (state, biases) = (end - rows * self.hidden, matrices_before(self.units()) + 2 * unit * rows);
        [start..state, state..end, biases..biases + rows, biases + rows..biases + 2 * rows]
    }

    pub fn units(&self) -> usize {
        self.layers * self.directions
    }

    pub fn weights(&self) -> usize {
        self.parts(self.units() - 1)[3].end
    }
}

/// A network and the sequences that it runs over. Inputs and outputs have a row for each sequence at the first step,
/// then one for each at the second, and so on. States are units × sequences × `hidden`.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub network: Network,
    /// How many sequences reach each step. It never grows.
    pub batches: &'a [usize],
    pub dropout: Option<Dropout<'a>>,
}

/// Of the input of each layer but the first.
#[derive(Clone, Copy)]
pub struct Dropout<'a> {
    pub chance: f32,
    /// The state of a generator, which each forward pass moves on.
    pub noise: AddressMut<'a>,
}

/// A sequence, and the hidden and cell states at one of its ends. Only an LSTM touches the cell state.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub rows: View<'a>,
    /// Those that are absent are 0.
    pub states: [Option<View<'a>>; 2],
}

#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub rows: ViewMut<'a>,
    pub states: [ViewMut<'a>; 2],
}

/// Every view is contiguous, aligned to 16 bytes, and of the type and count that the run implies. What is written
/// overlaps nothing. A reserve has `reserve_bytes`, in which the passes leave what later ones need.
pub trait Recurrence {
    fn noise_bytes(&self) -> Result<usize>;

    /// `noise` starts `noise_bytes`.
    unsafe fn seed_noise(&self, noise: AddressMut, seed: u64) -> Result<()>;

    fn reserve_bytes(&self, run: &Run) -> Result<usize>;

    /// Without a reserve, no other pass can follow.
    unsafe fn recur(
        &self,
        run: &Run,
        weight: View,
        input: Given,
        output: Found,
        reserve: Option<ViewMut>,
    ) -> Result<()>;

    /// Takes the gradients of what `recur` found to those of what it was given. It is right only once for each reserve.
    unsafe fn recur_back(&self, run: &Run, pass: &Pass, weight: View, from: Given, into: Found) -> Result<()>;

    /// Adds the gradient of the weight. It follows `recur_back`.
    unsafe fn add_recurrent_gradient(&self, run: &Run, pass: &Pass, total: ViewMut) -> Result<()>;
}

/// What `recur` was given, and what it left.
pub struct Pass<'a> {
    pub input: Given<'a>,
    pub output: View<'a>,
    pub reserve: ViewMut<'a>,
}
