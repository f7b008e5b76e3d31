//! The overload tables as Lua data, from which `tools/reference.lua` writes the API manual and editor definitions.

use super::ENTRIES;
use super::prelude::*;
use crate::binding::function::{Kind, Parameter};
use crate::binding::matching::signature;
use crate::binding::registry::{Candidate, Entry};
use crate::dtype::DType;

functions! { |ctx, call|
    native reference { () => Ok(Value::list(ENTRIES.iter().map(describe_entry))) }
}

fn describe_entry(entry: &Entry) -> Value {
    Value::record([
        ("scope", format!("{:?}", entry.scope).into()),
        ("name", entry.name.into()),
        ("forms", Value::list(entry.candidates.iter().map(|candidate| describe_form(candidate, entry.is_method())))),
    ])
}

fn describe_form(candidate: &Candidate, is_method: bool) -> Value {
    let overload = candidate.overload;
    let types = DType::ALL.into_iter().filter(|&dtype| candidate.types.contains(dtype));
    let is_result = |param: &&Parameter| {
        matches!(
            param.kind,
            Kind::Result
                | Kind::IndexResult
                | Kind::PivotResult
                | Kind::MaskResult
                | Kind::RealResult
                | Kind::AnyRealResult
        )
    };
    let results: Vec<_> = overload.params.iter().filter(is_result).map(|param| param.kind.lua_type()).collect();
    let describe_param = |param: &Parameter| {
        Value::record([
            ("name", if matches!(param.kind, Kind::Sizes | Kind::Rest) { "..." } else { param.name }.into()),
            ("type", param.kind.lua_type().into()),
            ("optional", param.is_optional(is_method).into()),
        ])
    };
    Value::record([
        ("doc", candidate.doc.trim().into()),
        ("types", types.map(|dtype| format!("{dtype:?}")).collect::<Vec<_>>().join(" ").into()),
        ("signature", signature(overload, is_method).into()),
        ("params", Value::list(overload.params.iter().map(describe_param))),
        ("returns", if overload.returns.is_empty() { results.join(", ") } else { overload.returns.into() }.into()),
    ])
}
