//! DLPack: lending tensors to other libraries in the process, and borrowing theirs.
//!
//! Neither side knows which streams the other uses, so memory on a card goes back only once the card is idle.

mod abi;
mod export;
mod import;

pub use abi::{Legacy, Versioned};
pub use export::{Consumer, export};
pub use import::import;

use crate::backend::cuda::Card;

/// Waits for a card when it is dropped. It goes in front of the fields that it guards, which are dropped after it.
struct CardWait(Option<&'static Card>);

impl Drop for CardWait {
    fn drop(&mut self) {
        // A failure means that the context has gone, and its work with it.
        let _ = self.0.map(|card| card.within(|| card.wait()));
    }
}
