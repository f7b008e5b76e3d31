//! Lookups on a card: how wide each access is, and how the last of repeated indices gets to win.

mod kernels;
mod staged;

use super::unit::Unit;
use crate::backend::cuda::runtime::{Launch, Stream, Width};
use crate::backend::index::{Action, DENSE, INDICES, Index, Lookup, TABLE, out_of_range};
use crate::error::Result;
use crate::layout::{Axis, Dims, Walk};
use kernels::{Claims, DirectParams, IndexKernel, Operands, Order, STRIP, Serial, Strips, THREADS, TURN, Verb};
use staged::Staging;

/// A table of this size no longer fits the last cache, beside what streams through it.
const CACHED_BYTES: usize = 8 << 20;

/// One thread gets through this many indices sooner than two more launches would start.
const FEW_INDICES: usize = 48;

/// This many threads keep the card busy, however many indices each goes through.
const MANY_THREADS: usize = 1 << 16;

impl Index for Stream {
    unsafe fn look_up(&self, lookup: &Lookup) -> Result<()> {
        let walk = lookup.walk(&[]);
        if let Some(staging) = Staging::of(self, lookup, &walk) {
            return staging.launch(self, lookup, walk);
        }
        let mut plan = Plan::new(lookup, walk);
        let verb = match lookup.action {
            Action::Take { .. } => Verb::Take,
            Action::Put { .. } => Verb::Put,
            Action::Add { .. } => Verb::Add(lookup.table().dtype.part()),
            Action::Fill { .. } => Verb::Fill,
        };
        let along = plan.walk.axes().iter().position(|axis| axis.strides[TABLE] == 0).filter(|_| verb == Verb::Put);
        let Some(along) = along else { return plan.launch(self, verb, Order::Any, None, None) };
        let repeats = plan.walk.axes()[along].size;
        let is_coalesced = along + 1 < plan.walk.rank();
        if repeats > FEW_INDICES && !(is_coalesced && plan.walk.count() / repeats >= MANY_THREADS) {
            return put_by_claims(self, lookup);
        }
        let Axis { size, strides } = plan.walk.remove(along);
        let plan = Plan { walk: plan.walk.merged(), ..plan };
        plan.launch(self, verb, Order::Serial, Some(Serial { turns: size, per_turn: &strides }), None)
    }
}

/// A lookup in units that are as wide as its rows allow.
struct Plan<'a> {
    lookup: &'a Lookup<'a>,
    walk: Walk,
    unit: Unit,
    /// The units of one row that share a thread, and so the work on their index, if they could not be wide.
    lanes: usize,
    /// The units in a row. With several lanes, the walk covers only the first lane's.
    length: usize,
    step: usize,
    width: Width,
}

impl<'a> Plan<'a> {
    fn new(lookup: &'a Lookup<'a>, mut walk: Walk) -> Plan<'a> {
        let (size, dense, width) = (lookup.table().dtype.size(), lookup.dense(), width_for(lookup, &walk));
        let (inner, outer) = walk.axes_mut().split_last_mut().expect("a merged walk has an axis");
        let has_rows = inner.strides[..=DENSE] == [1, 0, usize::from(dense.is_some())];
        let mut unit = Unit(size);
        // No instruction adds several of these, so a wider unit would only use each sector in parts.
        let adds_singly = matches!(lookup.action, Action::Add { .. }) && lookup.table().dtype.part().size() == 8;
        if has_rows && !adds_singly {
            let strides = outer.iter().flat_map(|axis| [axis.strides[TABLE], axis.strides[DENSE]]);
            let lengths = strides.chain([inner.size, lookup.step()]).map(|length| length * size);
            unit = Unit::dividing(
                lengths.chain([lookup.table().address.get()]).chain(dense.map(|dense| dense.address.get())),
            );
        }
        let widening = (unit.0 / size).ilog2();
        let (length, step) = (inner.size >> widening, lookup.step() >> widening);
        // Each lane's part of a row should still be some whole sectors.
        let most_lanes = if has_rows { (Unit::WIDEST.0 / unit.0).min(length / 12) } else { 1 };
        let lanes = 1 << most_lanes.clamp(1, 8).ilog2();
        inner.size = length.div_ceil(lanes);
        for axis in outer {
            axis.strides[TABLE] >>= widening;
            axis.strides[DENSE] >>= widening;
        }
        Plan { lookup, walk, unit, lanes, length, step, width }
    }

    /// `serial` and `claims` are for the orders that have them.
    fn launch<'p>(
        &'p self,
        stream: &'p Stream,
        verb: Verb,
        order: Order,
        serial: Option<Serial<'p>>,
        claims: Option<Claims<'p>>,
    ) -> Result<()> {
        let (lookup, width, count) = (self.lookup, self.width, self.walk.count());
        let value = match lookup.action {
            Action::Fill { value, .. } => Some(Unit::filled(value, lookup.table().dtype)),
            _ => None,
        };
        let unroll = if order == Order::Serial { 8 } else { self.unit.unroll(count) };
        let unroll = unroll.min(16 / self.lanes);
        let columns = self.columns_for_strips().filter(|_| order != Order::Serial);
        let threads = match columns {
            _ if order == Order::Serial => count,
            None => count.div_ceil(unroll),
            Some(columns) => (count / columns * columns.next_multiple_of(STRIP)).div_ceil(unroll),
        };
        let params = DirectParams {
            value,
            operands: operands(stream, lookup),
            count,
            step: self.step,
            length: self.length,
            spread: self.length.div_ceil(self.lanes),
            walk: &self.walk,
            serial,
            claims,
            strips: columns.map(|columns| Strips { columns, rows: count / columns }),
        };
        let (unit, lanes, rank, in_strips) = (self.unit, self.lanes, self.walk.rank(), columns.is_some());
        let kernel = IndexKernel { verb, order, unit, lanes, rank, unroll, in_strips, width };
        stream.launch(&kernel, Launch::new(threads.div_ceil(THREADS), THREADS), &params)
    }

    /// The length of the rows, if each of their elements goes to its own row of a table too large for the cache.
    /// A strip of columns at a time then fetches the table once, and not a sector per element.
    fn columns_for_strips(&self) -> Option<usize> {
        let inner = self.walk.axes().last()?;
        let is_scattered = inner.strides[TABLE] != 0 && inner.strides[INDICES] != 0;
        let is_large = self.lookup.limit() * inner.size * self.unit.0 >= CACHED_BYTES;
        (is_scattered && is_large && inner.size >= 4 * STRIP).then_some(inner.size)
    }
}

fn width_for(lookup: &Lookup, walk: &Walk) -> Width {
    // Strips hang over the ends of rows by up to a quarter.
    Width::reaching(walk.reach() + walk.count() / 4 + lookup.limit() * lookup.step().max(1))
}

fn operands<'a>(stream: &'a Stream, lookup: &Lookup<'a>) -> Operands<'a> {
    let (target, source) = match lookup.action {
        Action::Take { table, dense } => (dense, Some(table)),
        Action::Put { table, dense } | Action::Add { table, dense } => (table, Some(dense)),
        Action::Fill { table, .. } => (table, None),
    };
    Operands {
        target: target.address,
        indices: lookup.indices.address,
        source: source.map(|source| source.address),
        limit: lookup.limit(),
        fault: stream.fault(lookup.op, out_of_range),
    }
}

/// A first pass over the indices alone finds the last that names each place, and only that one writes.
fn put_by_claims(stream: &Stream, lookup: &Lookup) -> Result<()> {
    let (indices, dim) = (lookup.indices, lookup.dim);
    // Slices that share their indices share their claims too.
    let (mut turns, mut slices) = (Dims::from_elem(0, indices.rank()), Dims::from_elem(0, indices.rank()));
    let mut places = lookup.limit();
    turns[dim] = 1;
    for other in (0..indices.rank()).rev().filter(|&other| other != dim && indices.strides[other] != 0) {
        slices[other] = places;
        places *= indices.sizes[other];
    }
    let plan = Plan::new(lookup, lookup.walk(&[&turns, &slices]));
    let mut walk = plan.walk.clone();
    walk.axes_mut().iter_mut().filter(|axis| axis.strides[TURN..] == [0, 0]).for_each(|axis| axis.size = 1);
    let claims = Plan { walk: walk.merged(), unit: Unit(size_of::<i64>()), lanes: 1, ..plan };

    // Few claims on a large table go in a hash table, of a key and a turn per slot, so that the cost follows them.
    let hashed_slots = (2 * claims.walk.count()).next_power_of_two();
    let (order, slots, words) = match places > 8 * hashed_slots.max(1 << 14) {
        true => (Order::Hashed, hashed_slots, 2 * hashed_slots),
        false => (Order::Claimed, places, places),
    };
    let bytes = words * plan.width.bytes();
    let scratch = stream.scratch(bytes)?;
    let turns = Some(Claims { turns: scratch.address(), slots });
    stream.set_bytes(scratch.address(), 0, bytes)?;
    claims.launch(stream, Verb::Claim, order, None, turns)?;
    plan.launch(stream, Verb::Put, order, None, turns)
}
