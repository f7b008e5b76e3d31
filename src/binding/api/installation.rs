//! What `rcutorch doctor` and `rcutorch fetch-cuda` ask about the machine.

use std::os::unix::ffi::OsStringExt;

use super::prelude::*;
use crate::backend::cuda::loader::{self, Library, Survey, Traits};
use crate::backend::cuda::{Card, driver, probe_cache};
use crate::error::Error;

functions! { |ctx, call|
    native cuda_driver {
        () => {
            let (release, problem) = (driver::release(), driver::card_count().err());
            Ok(Value::record([
                ("release", release.map(|release| release.to_string()).into()),
                ("is_faulty", problem.as_ref().is_some_and(|problem| problem.is_fault).into()),
                ("problem", problem.map(|problem| problem.to_string()).into()),
            ]))
        },
    }
    native cards { () => (0..driver::card_count().unwrap_or(0)).map(describe_card).collect::<Result<_>>().map(Value::List) }
    native cuda_release_to_fetch { () => Ok(loader::release_to_fetch().to_string()) }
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
    let architecture = driver::architecture(ordinal)?;
    Ok(Value::record([
        ("name", driver::name(ordinal)?.into()),
        ("architecture", i64::from(architecture).into()),
        ("is_supported", (architecture >= driver::OLDEST_ARCHITECTURE).into()),
        ("bytes", driver::total_bytes(ordinal)?.into()),
        ("problem", Card::get(ordinal).err().map(|error| error.to_string()).into()),
    ]))
}

fn describe_library(library: &Library) -> Value {
    let Survey { choice, skipped } = library.survey();
    let traits = choice.as_ref().map(|choice| &choice.traits);
    // A shortcoming that the fetched release would have too is no reason to fetch it.
    let suits = |traits: &Traits| traits.shortcoming.is_none() || traits.release >= loader::release_to_fetch();
    Value::record([
        ("name", library.name.into()),
        ("is_missing", (!traits.is_some_and(suits)).into()),
        ("version", traits.map(|traits| format!("{}.{}", traits.version[0], traits.version[1])).into()),
        ("cuda_major", traits.map(|traits| i64::from(traits.release.0)).into()),
        ("shortcoming", traits.and_then(|traits| traits.shortcoming.clone()).into()),
        ("path", choice.map(|choice| choice.path.into_os_string().into_vec()).into()),
        ("skipped", Value::list(skipped)),
    ])
}
