//! Library calls that say all that they depend on, so that a graph can stand for them.

use std::any::TypeId;
use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::backend::cuda::runtime::driver::sys;
use crate::error::Result;

/// A handle of one of NVIDIA's libraries, which works in one stream at a time.
pub trait Library {
    fn set_stream(&self, stream: sys::CUstream) -> Result<()>;
}

/// Every word that a value shows to a hasher, so that equal keys mean equal values.
#[derive(Default, PartialEq, Eq)]
struct Key(SmallVec<[u64; 40]>);

impl Hasher for Key {
    /// With `extend`, a product's key takes a thousand instructions.
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| self.0.push(u64::from_ne_bytes(word)));
        if !rest.is_empty() {
            self.0.push(rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    #[inline]
    fn finish(&self) -> u64 {
        FxBuildHasher.hash_one(self.0.as_slice())
    }
}

pub struct KeyedCall<F: ?Sized = dyn Fn(sys::CUstream) -> Result<()>> {
    pub(super) library: Rc<dyn Library>,
    pub(super) hash: u64,
    key: Key,
    pub(super) run: F,
}

impl KeyedCall {
    #[inline]
    pub(super) fn new<F>(library: Rc<dyn Library>, value: impl Hash, run: F) -> Box<KeyedCall>
    where
        F: Fn(sys::CUstream) -> Result<()> + 'static,
    {
        let mut call = Box::new(KeyedCall { library, hash: 0, key: Key::default(), run });
        // The type of the closure tells one place in the source from another.
        (TypeId::of::<F>(), Rc::as_ptr(&call.library).addr(), value).hash(&mut call.key);
        call.hash = call.key.finish();
        call
    }

    pub(super) fn is_same_as(&self, other: &KeyedCall) -> bool {
        self.key == other.key
    }
}
