//! Recurrence on the host: one product for the inputs of all steps, and then one for the states of each step.

mod cells;
mod unit;

use std::borrow::Cow;

use num_traits::Float;
use unit::{Record, Unit};

use crate::backend::host::strided::convert;
use crate::backend::host::{Host, filled};
use crate::backend::math::Elementary;
use crate::backend::nn::recurrence::{Cell, Found, Given, Pass, Recurrence, Run};
use crate::backend::random::Philox;
use crate::backend::{AddressMut, View, ViewMut};
use crate::dtype::{Element, with_dtype};
use crate::error::Result;

/// What the elements compute in.
trait Number: Float + Elementary + Element {}
impl<A: Float + Elementary + Element> Number for A {}

impl Recurrence for Host {
    fn noise_bytes(&self) -> Result<usize> {
        Ok(size_of::<Philox>())
    }

    unsafe fn seed_noise(&self, noise: AddressMut, seed: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { noise.pointer::<Philox>().write_unaligned(Philox::new(seed)) };
        Ok(())
    }

    fn reserve_bytes(&self, run: &Run) -> Result<usize> {
        Ok(reserve_count(run).saturating_mul(run.network.dtype.compute().size()))
    }

    unsafe fn recur(
        &self,
        run: &Run,
        weight: View,
        input: Given,
        output: Found,
        reserve: Option<ViewMut>,
    ) -> Result<()> {
        with_dtype!(weight.dtype.compute(), [Float Double], A => {
            // SAFETY: the caller's promise.
            unsafe { forward::<A>(run, weight, input, output, reserve) }
        })
    }

    unsafe fn recur_back(&self, run: &Run, pass: &Pass, weight: View, from: Given, into: Found) -> Result<()> {
        with_dtype!(weight.dtype.compute(), [Float Double], A => {
            // SAFETY: the caller's promise.
            unsafe { backward::<A>(run, pass, weight, from, into) }
        })
    }

    unsafe fn add_recurrent_gradient(&self, run: &Run, pass: &Pass, total: ViewMut) -> Result<()> {
        with_dtype!(total.dtype.compute(), [Float Double], A => {
            // SAFETY: the caller's promise.
            unsafe { accumulate::<A>(run, pass, total) }
        })
    }
}

/// A layer's part of the reserve.
struct Layer<'a, A> {
    input: &'a mut [A],
    /// What dropout multiplied the input by.
    mask: &'a mut [A],
    records: Vec<Record<'a, A>>,
}

fn reserve_count(run: &Run) -> usize {
    let network = &run.network;
    let inputs = network.inputs + (network.layers - 1) * network.outputs();
    run.batches.iter().sum::<usize>().saturating_mul(2 * inputs + network.units() * unit::record_width(network))
}

fn layers<'a, A>(run: &Run, mut reserve: &'a mut [A]) -> Vec<Layer<'a, A>> {
    let (network, rows) = (&run.network, run.batches.iter().sum::<usize>());
    let mut take = |width: usize| reserve.split_off_mut(..rows * width).expect("the reserve has its size");
    let layer = |number| Layer {
        input: take(network.inputs_of(number)),
        mask: take(network.inputs_of(number)),
        records: (0..network.directions).map(|_| Record::new(network, &mut take)).collect(),
    };
    (0..network.layers).map(layer).collect()
}

fn zeros<A: Number>(count: usize) -> Result<Vec<A>> {
    filled(A::zero(), count)
}

fn owned<A: Number>(values: Cow<[A]>) -> Result<Vec<A>> {
    let Cow::Borrowed(values) = values else { return Ok(values.into_owned()) };
    zeros(values.len()).map(|mut copy| {
        copy.copy_from_slice(values);
        copy
    })
}

/// # Safety
/// The view is contiguous and computes in `A`, and nothing writes to it meanwhile.
unsafe fn load<A: Number>(view: View<'_>) -> Result<Cow<'_, [A]>> {
    if !view.dtype.is_half() {
        // SAFETY: the caller's promise.
        return Ok(Cow::Borrowed(unsafe { std::slice::from_raw_parts(view.pointer(), view.count()) }));
    }
    let mut values = zeros::<A>(view.count())?;
    // SAFETY: as above, and the values are new.
    unsafe { convert((values.as_mut_ptr() as usize, A::DTYPE), (view.address.get(), view.dtype), view.count()) };
    Ok(Cow::Owned(values))
}

/// # Safety
/// The view is contiguous, holds as many floats, and is not in use.
unsafe fn store<A: Number>(view: ViewMut, values: &[A]) {
    with_dtype!(view.dtype, [Half Float Double], T => {
        // SAFETY: the caller's promise.
        let elements = unsafe { std::slice::from_raw_parts_mut(view.pointer::<T>(), values.len()) };
        elements.iter_mut().zip(values).for_each(|(element, value)| *element = value.cast());
    });
}

/// Copies of the states, for the units to work on.
///
/// # Safety
/// As for `load`.
unsafe fn load_states<A: Number>(run: &Run, given: &Given) -> Result<[Vec<A>; 2]> {
    let count = run.network.units() * run.batches[0] * run.network.hidden;
    // SAFETY: the caller's promise.
    let state = |view: Option<View>| view.map_or_else(|| zeros(count), |view| owned(unsafe { load(view)? }));
    Ok([state(given.states[0])?, state(given.states[1])?])
}

/// # Safety
/// As for `store`.
unsafe fn store_all<A: Number>(run: &Run, found: Found, rows: &[A], [hidden, cell]: &[Vec<A>; 2]) {
    // SAFETY: the caller's promise.
    unsafe {
        store(found.rows, rows);
        store(found.states[0], hidden);
        if run.network.cell == Cell::Lstm {
            store(found.states[1], cell);
        }
    }
}

/// # Safety
/// It is this run's reserve, and is not in use.
unsafe fn reserved<'a, A: Number>(run: &Run, reserve: ViewMut<'a>) -> &'a mut [A] {
    // SAFETY: the caller's promise. It is aligned, and any bits are a number.
    unsafe { std::slice::from_raw_parts_mut(reserve.address.pointer(), reserve_count(run)) }
}

/// # Safety
/// As for `Recurrence::recur`.
unsafe fn forward<A: Number>(
    run: &Run,
    weight: View,
    input: Given,
    output: Found,
    reserve: Option<ViewMut>,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let (weight, first, mut states) =
        unsafe { (load::<A>(weight)?, load::<A>(input.rows)?, load_states(run, &input)?) };
    let (mut rows, mut scratch) = (zeros(output.rows.count())?, zeros(reserve.map_or(reserve_count(run), |_| 0))?);
    // SAFETY: as above.
    let reserve = reserve.map_or(&mut scratch[..], |reserve| unsafe { reserved(run, reserve) });
    for (number, mut layer) in layers(run, reserve).into_iter().enumerate() {
        layer.input.copy_from_slice(if number == 0 { &first } else { &rows });
        if let Some(dropout) = run.dropout.filter(|_| number > 0) {
            let noise = dropout.noise.pointer::<Philox>();
            // SAFETY: the noise holds a generator, which any bits are.
            let philox = unsafe { noise.read_unaligned() };
            // SAFETY: as above.
            unsafe { noise.write_unaligned(Philox { fills: philox.fills.wrapping_add(1), ..philox }) };
            drop_out(&mut layer, dropout.chance.into(), philox);
        }
        for (direction, record) in layer.records.iter_mut().enumerate() {
            Unit::new(run, number, direction).forward(&weight, layer.input, record, &mut states, &mut rows)?;
        }
    }
    // SAFETY: as above.
    unsafe { store_all(run, output, &rows, &states) };
    Ok(())
}

fn drop_out<A: Number>(layer: &mut Layer<A>, chance: f64, philox: Philox) {
    let (threshold, gain) = (chance * 2f64.powi(32), (1.0 / (1.0 - chance)).cast::<A>());
    for ((x, mask), word) in layer.input.iter_mut().zip(&mut *layer.mask).zip((0..).flat_map(|n| philox.block(n))) {
        *mask = if f64::from(word) < threshold { A::zero() } else { gain };
        *x = *x * *mask;
    }
}

/// # Safety
/// As for `Recurrence::recur_back`.
unsafe fn backward<A: Number>(run: &Run, pass: &Pass, weight: View, from: Given, into: Found) -> Result<()> {
    // SAFETY: the caller's promise.
    let (weight, mut above, mut states, reserve) =
        unsafe { (load::<A>(weight)?, load::<A>(from.rows)?, load_states(run, &from)?, reserved(run, pass.reserve)) };
    for (number, mut layer) in layers(run, reserve).into_iter().enumerate().rev() {
        let mut below = zeros(layer.input.len())?;
        for (direction, record) in layer.records.iter_mut().enumerate() {
            Unit::new(run, number, direction).backward(&weight, &above, record, &mut states, &mut below)?;
        }
        if run.dropout.is_some() && number > 0 {
            below.iter_mut().zip(&*layer.mask).for_each(|(x, &mask)| *x = *x * mask);
        }
        above = Cow::Owned(below);
    }
    // SAFETY: as above.
    unsafe { store_all(run, into, &above, &states) };
    Ok(())
}

/// # Safety
/// As for `Recurrence::add_recurrent_gradient`.
unsafe fn accumulate<A: Number>(run: &Run, pass: &Pass, total: ViewMut) -> Result<()> {
    // SAFETY: the caller's promise. The sums are a copy, so a product that fails has added nothing.
    let (mut sums, reserve) = unsafe { (owned(load::<A>(total.read_only())?)?, reserved(run, pass.reserve)) };
    for (number, layer) in layers(run, reserve).iter().enumerate() {
        for (direction, record) in layer.records.iter().enumerate() {
            Unit::new(run, number, direction).accumulate(layer.input, record, &mut sums)?;
        }
    }
    // SAFETY: as above.
    unsafe { store(total, &sums) };
    Ok(())
}
