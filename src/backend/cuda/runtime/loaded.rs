//! Compiled code on a card. Ours stays loaded for good; a script's own can vary without end, and so does not.

use std::any::Any;
use std::collections::VecDeque;
use std::ffi::CString;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::compile::{Source, cached_image};
use super::driver::{check, output, sys};
use super::{Card, Kernel};
use crate::error::{Error, Result};

/// How many kernels of scripts' statements a Lua state keeps on a card.
const KEPT_STATEMENTS: usize = 256;

pub struct Module {
    card: &'static Card,
    raw: sys::CUmodule,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Module {}

impl Module {
    /// Compiles it, unless the disk has it. The card must be bound.
    pub fn load(card: &'static Card, source: &Source) -> Result<Module> {
        let image = cached_image(source, card.architecture, &source.key(card.architecture)?)?;
        // SAFETY: the image is whole, as NVRTC made it.
        unsafe { output(|module| sys::cuModuleLoadData(module, image.as_ptr().cast())) }.map(|raw| Module { card, raw })
    }

    /// It lasts as long as the module.
    pub fn function(&self, entry: &str) -> Result<sys::CUfunction> {
        let name = CString::new(entry).map_err(Error::invalid)?;
        // SAFETY: the module is loaded.
        unsafe { output(|function| sys::cuModuleGetFunction(function, self.raw, name.as_ptr())) }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and its kernels have ended. A failure means that the context has gone.
        let unload = || check(unsafe { sys::cuModuleUnload(self.raw) });
        let _ = self.card.within(|| self.card.wait().and_then(|()| self.card.between_captures(unload)));
    }
}

impl Card {
    /// One of our own kernels, which all states share. The card must be bound.
    pub(super) fn function(&'static self, source: &Source, entry: &str) -> Result<sys::CUfunction> {
        let key = source.key(self.architecture)?;
        if let Some(module) = self.modules.lock().get(&key) {
            return module.function(entry);
        }
        let module = Module::load(self, source)?;
        self.modules.lock().entry(key).or_insert(module).function(entry)
    }

    /// Allows a function all the dynamic shared memory that there is, since other states may need more than this one.
    pub(super) fn allow_shared_memory(&self, function: sys::CUfunction) -> Result<usize> {
        use sys::CUfunction_attribute::*;
        // SAFETY: the function is loaded on this card.
        unsafe {
            let fixed = output(|bytes| sys::cuFuncGetAttribute(bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function))?;
            let dynamic = self.shared_bytes as i32 - fixed;
            check(sys::cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic))?;
            Ok(dynamic as usize)
        }
    }
}

struct Loaded {
    kernel: Box<dyn Any>,
    function: sys::CUfunction,
    /// The dynamic shared memory that the function has been allowed.
    shared_bytes: usize,
    /// Of a kernel with a script's code in it.
    own_module: Option<Module>,
}

/// The kernels that one state has used on one card.
#[derive(Default)]
pub struct Kernels {
    by_hash: FxHashMap<u64, Vec<Loaded>>,
    /// The hashes of those that have a module of their own, oldest first.
    statements: VecDeque<u64>,
}

impl Kernels {
    /// The function, allowed this much dynamic shared memory. The card must be bound.
    #[inline]
    pub fn function<K: Kernel>(
        &mut self,
        card: &'static Card,
        kernel: &K,
        shared_bytes: usize,
    ) -> Result<sys::CUfunction> {
        let hash = FxBuildHasher.hash_one(kernel);
        let known = self
            .by_hash
            .get_mut(&hash)
            .and_then(|alike| alike.iter_mut().find(|known| known.kernel.downcast_ref() == Some(kernel)));
        let found = match known {
            Some(found) => found,
            None => self.load(card, kernel, hash)?,
        };
        if shared_bytes > found.shared_bytes {
            found.shared_bytes = card.allow_shared_memory(found.function)?;
        }
        Ok(found.function)
    }

    #[cold]
    fn load<K: Kernel>(&mut self, card: &'static Card, kernel: &K, hash: u64) -> Result<&mut Loaded> {
        let (source, entry) = (kernel.source(), kernel.entry());
        let own_module = kernel.has_script_code().then(|| Module::load(card, &source)).transpose()?;
        let function =
            own_module.as_ref().map_or_else(|| card.function(&source, &entry), |own| own.function(&entry))?;
        if own_module.is_some() {
            self.make_room_for_statement();
            self.statements.push_back(hash);
        }
        Ok(self.by_hash.entry(hash).or_default().push_mut(Loaded {
            kernel: Box::new(kernel.clone()),
            function,
            shared_bytes: 0,
            own_module,
        }))
    }

    fn make_room_for_statement(&mut self) {
        if self.statements.len() == KEPT_STATEMENTS
            && let Some(oldest) = self.statements.pop_front()
            && let Some(mut alike) = self.by_hash.remove(&oldest)
        {
            alike.retain(|loaded| loaded.own_module.is_none());
            self.by_hash.extend((!alike.is_empty()).then_some((oldest, alike)));
        }
    }
}
