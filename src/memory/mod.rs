//! Who owns which bytes: storages, the ledger that counts them, and sharing between Lua states.
//!
//! Nothing here allocates or touches elements. That takes a device, and is in `context`.

mod allocation;
mod arrangement;
mod ledger;
mod mapping;
mod neighbours;
mod sharing;
mod storage;

pub use allocation::Allocation;
pub use arrangement::{Flags, Tags, Twin};
pub use ledger::{Ledger, Room};
pub use mapping::Sharing;
pub use sharing::{Edition, SharedStorages, Ticket};
pub use storage::Storage;
