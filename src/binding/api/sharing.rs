//! Passing tensors and storages between the Lua states of one process, by tickets that are plain numbers.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::prelude::*;
use crate::context::Parcel;
use crate::error::Error;
use crate::layout::Layout;

enum Shared {
    Storage(Parcel),
    Tensor(Class, Layout, Option<Parcel>),
}

static UNCLAIMED: Mutex<BTreeMap<usize, Shared>> = Mutex::new(BTreeMap::new());

functions! { |ctx, call|
    /// A ticket with which any Lua state of the process can `claim` the same memory, once.
    rcutorch share {
        (x: AnyTensor) -> "integer" => {
            let parcel = x.storage().map(|storage| ctx.send(storage)).transpose()?;
            Ok(issue(Shared::Tensor(x.class(), x.layout().clone(), parcel)))
        },
        (s: AnyStorage) -> "integer" => Ok(issue(Shared::Storage(ctx.send(s)?))),
    }
    /// The tensor or storage that `share` was given, without a copy.
    rcutorch claim { (ticket: usize) -> "Tensor|Storage" => claim(ctx, ticket) }
}

fn issue(shared: Shared) -> usize {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    let ticket = LAST.fetch_add(1, Ordering::Relaxed) + 1;
    UNCLAIMED.lock().insert(ticket, shared);
    ticket
}

fn claim(ctx: &Context, ticket: usize) -> Result<Value> {
    let unknown = || Error::invalid(format_args!("{ticket} is no ticket of rcutorch.share, or has been claimed"));
    let shared = UNCLAIMED.lock().remove(&ticket).ok_or_else(unknown)?;
    let claimed = match &shared {
        Shared::Storage(parcel) => ctx.receive(parcel).map(Value::from),
        Shared::Tensor(_, layout, Some(parcel)) => {
            ctx.receive(parcel).map(|storage| Tensor::over(storage, layout.clone()).into())
        }
        Shared::Tensor(class, ..) => Ok(Tensor::empty(*class).into()),
    };
    claimed.inspect_err(|_| _ = UNCLAIMED.lock().insert(ticket, shared))
}
