//! What `rcutorch.profile` is made of.

use super::prelude::*;
use crate::context::profile::{self, Work};
use crate::error::ensure;

functions! { |ctx, call|
    native start_profile {
        (is_logged: bool) => {
            ensure!(!ctx.profile.is_active(), "rcutorch.profile cannot be nested");
            ctx.flush().map(|()| ctx.profile.start(is_logged))
        },
    }
    /// Counts later work under another number, and gives the time.
    native profile_scope {
        (scope: usize) => {
            ctx.profile.scope.set(scope);
            Ok(profile::now())
        },
    }
    /// The totals by name and scope, and the log.
    native stop_profile { () => stop(ctx) }
}

fn stop(ctx: &Context) -> Result<Value> {
    let flushed = ctx.flush();
    let findings = flushed.and(ctx.profile.stop())?;
    let log = findings.log.unwrap_or_default().into_iter().map(record);
    Ok(Value::Many(vec![Value::list(findings.totals.into_values().map(record)), Value::list(log)]))
}

fn record(work: Work) -> Value {
    Value::record([
        ("name", work.name.into()),
        ("scope", work.scope.into()),
        ("start", work.start.into()),
        ("calls", work.calls.into()),
        ("seconds", work.seconds.into()),
        ("bytes", work.bytes.into()),
    ])
}
