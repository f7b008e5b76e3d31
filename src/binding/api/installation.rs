//! What `rcutorch doctor` and `rcutorch fetch-cuda` ask about the machine.

use std::os::unix::ffi::OsStringExt;

use super::prelude::*;
use crate::backend::cuda::libraries::{self, Library};
use crate::backend::cuda::survey::{self, CardSummary};
use crate::error::Error;

functions! { |ctx, call|
    native driver_version { () => Ok(survey::driver_version().map(i64::from)) }
    native cards { () => Ok(Value::list(survey::cards()?.into_iter().map(describe_card))) }
    native cuda_libraries { () => Ok(Value::list(libraries::ALL.map(describe_library))) }
    native probe_cache { () => Ok(survey::probe_cache()?.into_os_string().into_vec()) }
    native fetched_libraries_folder {
        () => {
            let folder = libraries::fetched_folder().ok_or_else(|| Error::invalid("there is no home folder"))?;
            Ok(folder.into_os_string().into_vec())
        },
    }
}

fn describe_card(card: CardSummary) -> Value {
    Value::record([
        ("name", card.name.into()),
        ("architecture", card.architecture.into()),
        ("bytes", card.bytes.into()),
    ])
}

fn describe_library(library: &Library) -> Value {
    let version = library.version().ok().map(|(major, minor)| format!("{major}.{minor}"));
    Value::record([("name", library.name.into()), ("version", version.into())])
}
