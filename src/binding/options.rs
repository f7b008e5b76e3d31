//! Tables of options.

use super::lua::{Arg, Table};
use crate::error::{Error, Result, bail};

/// Shows `read` each option with its value, and refuses those that are not `known`.
pub fn each_option(
    options: Option<Table>,
    known: &[&str],
    mut read: impl FnMut(&str, Arg) -> Result<()>,
) -> Result<()> {
    let Some(options) = options else { return Ok(()) };
    options.for_each(|key, value| {
        let Arg::String(key) = key else { bail!("options have names: {}", listed(known)) };
        let Some(name) = known.iter().find(|name| name.as_bytes() == key) else {
            bail!("unknown option '{}': expected {}", key.escape_ascii(), listed(known))
        };
        read(name, value).map_err(|error| Error::invalid(format_args!("option '{name}': {error}")))
    })
}

/// As `'a', 'b' or 'c'`.
pub fn listed(choices: &[impl AsRef<str>]) -> String {
    let quoted: Vec<_> = choices.iter().map(|choice| format!("'{}'", choice.as_ref())).collect();
    match quoted.split_last() {
        Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
        _ => quoted.concat(),
    }
}
