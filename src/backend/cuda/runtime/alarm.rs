//! A failure that another thread has found, after which the card's results are not to be trusted.

use std::cell::Cell;

use once_cell::sync::OnceCell;

use crate::error::{Error, Result};

static CAUSE: OnceCell<String> = OnceCell::new();

thread_local!(static IS_HEARD: Cell<bool> = const { Cell::new(false) });

/// Only the first one counts.
pub fn sound(cause: &str) {
    CAUSE.get_or_init(|| cause.into());
}

/// Raises it once in each thread, so that a script which has caught it can still use the card.
#[inline]
pub fn check() -> Result<()> {
    CAUSE.get().filter(|_| !IS_HEARD.replace(true)).map_or(Ok(()), |cause| Err(Error::device(cause)))
}
