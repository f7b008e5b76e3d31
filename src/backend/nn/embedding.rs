//! The gradient of looking rows up in a table.

use crate::backend::{View, ViewMut};
use crate::error::Result;

/// Adds each of `rows` to the row of `table` that its key names. All the views are contiguous.
pub struct Additions<'a> {
    /// Two matrices of one floating type and width, which are apart.
    pub table: ViewMut<'a>,
    pub rows: View<'a>,
    /// In ascending order, of any real type, counting from 1.
    pub keys: View<'a>,
    /// Longs from 1: the row that each key belongs to.
    pub origins: View<'a>,
    /// A key whose rows are left out.
    pub padding: i64,
    pub scale: f64,
    /// Whether the rows of a key are divided by their number.
    pub is_averaged: bool,
}

pub trait Embedding {
    /// If a key is out of range nothing is added: the host fails, and a card reports a fault.
    ///
    /// # Safety
    /// The views must be as `Additions` describes them.
    unsafe fn add_rows(&self, additions: &Additions) -> Result<()>;
}
