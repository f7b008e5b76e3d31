//! What the Lua states of one process hold in common: tensors, collections, and the means to wait for each other.

mod collections;
mod item;
mod link;
mod waiting;

pub use collections::{List, Map};
pub use item::{Item, claim, issue};
pub use link::{Link, SentTensor};
pub use waiting::{Channel, Condition, Lock};
