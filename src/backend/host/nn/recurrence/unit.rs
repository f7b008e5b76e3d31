//! One direction of one layer, over all steps.

use std::ops::Range;

use super::{Number, cells, zeros};
use crate::backend::Address;
use crate::backend::blas::{Blas, Matrices, Product};
use crate::backend::host::Host;
use crate::backend::host::simd::vectorised;
use crate::backend::nn::recurrence::{Network, Run};
use crate::dtype::Scalar;
use crate::error::Result;

/// A unit's part of the reserve. Each has a row for each row of the input.
pub struct Record<'a, A> {
    gates: &'a mut [A],
    kept: &'a mut [A],
    /// The hidden state before the step.
    before: &'a mut [A],
    /// The gradients of the input's and the state's shares of the gates.
    of_input: &'a mut [A],
    of_state: &'a mut [A],
}

pub fn record_width(network: &Network) -> usize {
    3 * network.gate_rows() + 2 * network.hidden
}

impl<'a, A> Record<'a, A> {
    pub fn new(network: &Network, take: &mut impl FnMut(usize) -> &'a mut [A]) -> Self {
        let ([gates, of_input, of_state], [kept, before]) =
            ([network.gate_rows(); 3].map(&mut *take), [network.hidden; 2].map(take));
        Record { gates, kept, before, of_input, of_state }
    }
}

/// Rows of a width, and whether the matrix is their transpose.
#[derive(Clone, Copy)]
struct Matrix<'a, A>(&'a [A], usize, bool);

impl<'a, A: Number> Matrix<'a, A> {
    fn matrices(self) -> Matrices<'a> {
        let Matrix(values, width, is_transposed) = self;
        // SAFETY: the slice is borrowed for as long.
        let address = unsafe { Address::new(values.as_ptr() as usize) };
        let rows =
            Matrices { dtype: A::DTYPE, address, sizes: [1, values.len() / width, width], strides: [0, width, 1] };
        if is_transposed { rows.transposed() } else { rows }
    }
}

fn add_product<A: Number>(total: &mut [A], left: Matrix<A>, right: Matrix<A>) -> Result<()> {
    let (left, right) = (left.matrices(), right.matrices());
    let (rows, columns) = (left.sizes[1], right.sizes[2]);
    assert!(left.sizes[2] == right.sizes[1] && total.len() == rows * columns);
    // SAFETY: the slice is ours to write meanwhile.
    let address = unsafe { Address::new(total.as_mut_ptr() as usize) };
    let result = Matrices { dtype: A::DTYPE, address, sizes: [1, rows, columns], strides: [0, columns, 1] };
    let (addend, one) = (Some(result.read_only()), Scalar::ONE);
    // SAFETY: the sizes agree, and the result is apart from the factors.
    unsafe { Host.product(&Product { result, left, right, addend, alpha: one, beta: one, allows_tf32: false }) }
}

fn add<A: Number>(total: &mut [A], values: &[A]) {
    total.iter_mut().zip(values).for_each(|(total, &value)| *total = *total + value);
}

fn row_of<A>(rows: &mut [A], row: usize, width: usize) -> &mut [A] {
    &mut rows[row * width..][..width]
}

pub struct Unit<'a> {
    network: &'a Network,
    /// The rows of each step, in the order that this direction takes them.
    steps: Vec<Range<usize>>,
    inputs: usize,
    /// Where it lies in a row of the output, and in the states.
    column: usize,
    state: Range<usize>,
    parts: [Range<usize>; 4],
}

impl<'a> Unit<'a> {
    pub fn new(run: &'a Run, layer: usize, direction: usize) -> Unit<'a> {
        let (network, mut end) = (&run.network, 0);
        let rows_of = |&batch: &usize| {
            end += batch;
            end - batch..end
        };
        let mut steps: Vec<_> = run.batches.iter().map(rows_of).collect();
        if direction == 1 {
            steps.reverse();
        }
        let (number, length) = (layer * network.directions + direction, run.batches[0] * network.hidden);
        let (inputs, state) = (network.inputs_of(layer), number * length..(number + 1) * length);
        Unit { network, steps, inputs, column: direction * network.hidden, state, parts: network.parts(number) }
    }

    /// A sequence's state stands still at the steps that it does not reach.
    pub fn forward<A: Number>(
        &self,
        weight: &[A],
        input: &[A],
        record: &mut Record<A>,
        states: &mut [Vec<A>; 2],
        output: &mut [A],
    ) -> Result<()> {
        let (n, width) = (self.network.hidden, self.network.gate_rows());
        let [for_input, for_state, input_bias, state_bias] = self.parts.clone().map(|part| &weight[part]);
        let [hidden, cell] = states.each_mut().map(|state| &mut state[self.state.clone()]);
        record.gates.chunks_exact_mut(width).for_each(|gates| gates.copy_from_slice(input_bias));
        if for_input.is_empty() {
            for (gates, input) in record.gates.chunks_exact_mut(width).zip(input.chunks_exact(n)) {
                gates.chunks_exact_mut(n).for_each(|gate| add(gate, input));
            }
        } else {
            add_product(record.gates, Matrix(input, self.inputs, false), Matrix(for_input, self.inputs, true))?;
        }
        let mut shares = zeros(hidden.len() / n * width)?;
        for rows in &self.steps {
            let (shares, before) =
                (&mut shares[..rows.len() * width], &mut record.before[rows.start * n..rows.end * n]);
            shares.chunks_exact_mut(width).for_each(|share| share.copy_from_slice(state_bias));
            before.copy_from_slice(&hidden[..rows.len() * n]);
            add_product(shares, Matrix(before, n, false), Matrix(for_state, n, true))?;
            for (sequence, (row, share)) in rows.clone().zip(shares.chunks_exact(width)).enumerate() {
                let (gates, kept) = (row_of(record.gates, row, width), row_of(record.kept, row, n));
                let (hidden, cell) = (row_of(hidden, sequence, n), row_of(cell, sequence, n));
                vectorised(
                    #[inline(always)]
                    || cells::step(self.network.cell, gates, share, kept, hidden, cell),
                );
                output[row * self.network.outputs() + self.column..][..n].copy_from_slice(hidden);
            }
        }
        Ok(())
    }

    /// Adds to `below` the gradient of the input, given that of the output in `above`.
    pub fn backward<A: Number>(
        &self,
        weight: &[A],
        above: &[A],
        record: &mut Record<A>,
        states: &mut [Vec<A>; 2],
        below: &mut [A],
    ) -> Result<()> {
        let (n, width) = (self.network.hidden, self.network.gate_rows());
        let [for_input, for_state, ..] = self.parts.clone().map(|part| &weight[part]);
        let [hidden, cell] = states.each_mut().map(|state| &mut state[self.state.clone()]);
        for rows in self.steps.iter().rev() {
            for (sequence, row) in rows.clone().enumerate() {
                let (hidden, cell) = (row_of(hidden, sequence, n), row_of(cell, sequence, n));
                add(hidden, &above[row * self.network.outputs() + self.column..]);
                let saved =
                    [&*row_of(record.gates, row, width), row_of(record.kept, row, n), row_of(record.before, row, n)];
                let shares = [row_of(record.of_input, row, width), row_of(record.of_state, row, width)];
                cells::step_back(self.network.cell, saved, shares, hidden, cell);
            }
            let of_state = Matrix(&record.of_state[rows.start * width..rows.end * width], width, false);
            add_product(&mut hidden[..rows.len() * n], of_state, Matrix(for_state, n, false))?;
        }
        if !for_input.is_empty() {
            return add_product(below, Matrix(record.of_input, width, false), Matrix(for_input, self.inputs, false));
        }
        for (below, gates) in below.chunks_exact_mut(n).zip(record.of_input.chunks_exact(width)) {
            gates.chunks_exact(n).for_each(|gate| add(below, gate));
        }
        Ok(())
    }

    pub fn accumulate<A: Number>(&self, input: &[A], record: &Record<A>, total: &mut [A]) -> Result<()> {
        let width = self.network.gate_rows();
        let factors = [Matrix(input, self.inputs, false), Matrix(record.before, self.network.hidden, false)];
        for (side, gradients) in [&*record.of_input, record.of_state].into_iter().enumerate() {
            let (matrix, bias) = (self.parts[side].clone(), self.parts[2 + side].clone());
            if !matrix.is_empty() {
                add_product(&mut total[matrix], Matrix(gradients, width, true), factors[side])?;
            }
            gradients.chunks_exact(width).for_each(|row| add(&mut total[bias.clone()], row));
        }
        Ok(())
    }
}
