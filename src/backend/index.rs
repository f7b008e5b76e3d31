//! The index primitive: moving elements between a dense tensor and the places of a table that indices name.

use super::{View, ViewMut};
use crate::dtype::Scalar;
use crate::error::Result;
use crate::layout::{Dims, MAX_RANK, Walk};

/// The operands of `Lookup::walk`.
pub const TABLE: usize = 0;
pub const INDICES: usize = 1;
pub const DENSE: usize = 2;

#[derive(Clone, Copy)]
pub enum Action<'a> {
    /// From the table.
    Take {
        table: View<'a>,
        dense: ViewMut<'a>,
    },
    /// Into the table. Of repeated indices the last wins.
    Put {
        table: ViewMut<'a>,
        dense: View<'a>,
    },
    Add {
        table: ViewMut<'a>,
        dense: View<'a>,
    },
    Fill {
        table: ViewMut<'a>,
        value: Scalar,
    },
}

/// Each position of `indices` names an element of the table: the same position, with the index in place of `dim`.
///
/// What is written overlaps neither itself nor another operand.
pub struct Lookup<'a> {
    /// For a fault's message.
    pub op: &'static str,
    pub dim: usize,
    /// Longs that count from 1, in the dense tensor's shape. The host takes them to be in range; a card checks.
    pub indices: View<'a>,
    pub action: Action<'a>,
}

impl<'a> Lookup<'a> {
    pub fn table(&self) -> View<'a> {
        match self.action {
            Action::Take { table, .. } => table,
            Action::Put { table, .. } | Action::Add { table, .. } | Action::Fill { table, .. } => table.read_only(),
        }
    }

    pub fn dense(&self) -> Option<View<'a>> {
        match self.action {
            Action::Take { dense, .. } => Some(dense.read_only()),
            Action::Put { dense, .. } | Action::Add { dense, .. } => Some(dense),
            Action::Fill { .. } => None,
        }
    }

    /// The largest valid index.
    pub fn limit(&self) -> usize {
        self.table().sizes[self.dim]
    }

    /// How far one more in an index moves in the table.
    pub fn step(&self) -> usize {
        if self.limit() == 1 { 0 } else { self.table().strides[self.dim] }
    }

    /// A merged walk in the order of the memory that is written, with `more` operands after the three.
    /// The table stands still along `dim`.
    pub fn walk(&self, more: &[&[usize]]) -> Walk {
        let mut table = Dims::from_slice(self.table().strides);
        table[self.dim] = 0;
        let dense = self.dense().map_or(&[0; MAX_RANK][..], |dense| dense.strides);
        let written = if matches!(self.action, Action::Take { .. }) { dense } else { self.table().strides };
        let operands = [&table, self.indices.strides, dense].into_iter().chain(more.iter().copied());
        let mut walk = Walk::point(0);
        walk.set(self.indices.sizes, operands).order_as(written).merge();
        walk
    }
}

pub fn out_of_range(index: i64, limit: i64) -> String {
    format!("index out of range: {index} is not between 1 and {limit}")
}

pub trait Index {
    /// Refuses Longs outside 1 to `limit`, unless looking would mean a wait: then `look_up` reports them.
    unsafe fn check_indices(&self, _indices: View, _limit: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn look_up(&self, lookup: &Lookup) -> Result<()>;
}
