//! What `rcutorch doctor` and `rcutorch fetch-cuda` ask about the machine.

use std::os::unix::ffi::OsStringExt;

use super::prelude::*;
use crate::backend::cuda::loader::{self, Library};
use crate::backend::cuda::{Card, driver, probe_cache};
use crate::error::Error;

functions! { |ctx, call|
    native driver_version { () => Ok(driver::version().ok()) }
    native cards {
        () => (0..driver::card_count().map_err(Error::device)?).map(describe_card).collect::<Result<_>>().map(Value::List),
    }
    native cuda_libraries { () => Ok(Value::list(loader::ALL.map(describe_library))) }
    native probe_cache { () => Ok(probe_cache()?.into_os_string().into_vec()) }
    native fetched_libraries_folder {
        () => {
            let folder = loader::fetched_folder().ok_or_else(|| Error::invalid("there is no home folder"))?;
            Ok(folder.into_os_string().into_vec())
        },
    }
}

fn describe_card(ordinal: usize) -> Result<Value> {
    let card = Card::get(ordinal)?;
    let architecture = i64::from(card.architecture).into();
    Ok(Value::record([
        ("name", card.name()?.into()),
        ("architecture", architecture),
        ("bytes", card.total_bytes.into()),
    ]))
}

fn describe_library(library: &Library) -> Value {
    let version = library.version().ok().map(|(major, minor)| format!("{major}.{minor}"));
    Value::record([("name", library.name.into()), ("version", version.into())])
}
