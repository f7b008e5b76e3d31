//! How a storage's elements lie in memory, where that is not as its tensors say.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Storage;
use crate::backend::cuda::Users;
use crate::layout::PlanesLast;

/// Runs that are apart. Several arise where layers of different sizes share a storage.
pub type Tags = SmallVec<[PlanesLast; 2]>;

/// Offsets count the elements of the root.
#[derive(Default)]
pub struct Arrangement {
    pub tags: Tags,
    /// Never beside tags.
    pub flags: Option<Flags>,
    /// The stream that last restored a run. Others wait for that, as the script knows of no write.
    pub restorer: Option<Users>,
    /// How often the storage has been opened for writing.
    pub writes: u64,
    pub twins: FxHashMap<PlanesLast, Twin>,
}

impl Arrangement {
    /// Twins never hold more elements than the root's `len`, however a script views it.
    pub fn keep_twin(&mut self, run: PlanesLast, twin: Twin, len: usize) {
        let held = || self.twins.values().map(|known| known.storage.len()).sum::<usize>();
        if !self.twins.contains_key(&run) && held() + twin.storage.len() > len {
            self.twins.clear();
        }
        self.twins.insert(run, twin);
    }
}

/// The root's first `count` bytes stand for as many elements, each for itself times `value`.
#[derive(Clone, Copy)]
pub struct Flags {
    pub count: usize,
    pub value: f64,
}

/// A planes-last copy of a run that itself stays row-major, such as a filter among a network's parameters.
#[derive(Clone)]
pub struct Twin {
    pub storage: Storage,
    /// It is current while the storage has had this many writes.
    pub writes: u64,
    /// The number of the only stream that may use it.
    pub stream: usize,
}
