//! What a caller asks of a loader: which arrays, where, and in which type.

use std::collections::BTreeSet;

use crate::class::Device;
use crate::dtype::DType;
use crate::error::{Result, bail};

const MAX_NAMES_SHOWN: usize = 10;

pub struct Request {
    pub device: Device,
    /// Without one, each array keeps its own.
    pub dtype: Option<DType>,
    /// Without them, every array is loaded.
    pub names: Option<BTreeSet<String>>,
}

impl Request {
    pub fn wants(&self, name: &str) -> bool {
        self.names.as_ref().is_none_or(|names| names.contains(name))
    }

    /// Fails unless the file holds every name that is asked for.
    pub fn check_names(&self, held: impl Iterator<Item = impl AsRef<str>>) -> Result<()> {
        let Some(names) = &self.names else { return Ok(()) };
        let held: BTreeSet<_> = held.map(|name| name.as_ref().to_owned()).collect();
        let Some(missing) = names.difference(&held).next() else { return Ok(()) };
        let shown: Vec<_> =
            held.iter().take(MAX_NAMES_SHOWN).map(|name| format!("{:.80}", name.escape_debug().to_string())).collect();
        let rest = if held.len() > shown.len() { ", ..." } else { "" };
        bail!("it has nothing named '{missing}' among its {} arrays ({}{rest})", held.len(), shown.join(", "))
    }
}
