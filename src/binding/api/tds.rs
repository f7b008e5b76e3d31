//! What the vectors, hashes and counters of the package `tds` are made of.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use super::prelude::*;
use super::sharing::{Common, item_of, value_of};
use crate::error::ensure;
use crate::threading::{Item, List, Map};

functions! { |ctx, call|
    native common_kind {
        (own: Object<Common>) => Ok(if own.0.is::<List>() { "Vec" } else if own.0.is::<Map>() { "Hash" } else { "AtomicCounter" }),
    }
    native common_address { (own: Object<Common>) => Ok(std::sync::Arc::as_ptr(&own.0).addr()) }

    native vec_new { () => Ok(Common::value::<List>()) }
    native vec_len { (own: Object<Common>) => Ok(own.get::<List>()?.len()) }
    native vec_get { (own: Object<Common>, at: Position) => value_of(ctx, &own.get::<List>()?.get(at)) }
    native vec_set { (own: Object<Common>, at: Position, value: Any) => own.get::<List>()?.replace(at, item_of(ctx, value)?).map(drop) }
    native vec_insert { (own: Object<Common>, value: Any, at: Option<Position>) => own.get::<List>()?.insert(at, item_of(ctx, value)?) }
    native vec_remove { (own: Object<Common>, at: Option<Position>) => own.get::<List>().map(|list| drop(list.remove(at))) }
    native vec_resize { (own: Object<Common>, size: usize) => own.get::<List>()?.resize(size).map(drop) }
    native vec_permute {
        (own: Object<Common>, order: Table) => own.get::<List>()?.permute(&order.items(|old| old.position("position"))?),
    }

    native hash_new { () => Ok(Common::value::<Map>()) }
    native hash_len { (own: Object<Common>) => Ok(own.get::<Map>()?.len()) }
    native hash_get { (own: Object<Common>, key: Any) => value_of(ctx, &own.get::<Map>()?.get(&key_of(ctx, key)?)) }
    native hash_set {
        (own: Object<Common>, key: Any, value: Any) => own.get::<Map>()?.replace(key_of(ctx, key)?, item_of(ctx, value)?).map(drop),
    }
    native hash_next {
        (own: Object<Common>, place: usize) => match own.get::<Map>()?.next(place) {
            Some((next, key, value)) => Ok(Value::Many(vec![next.into(), value_of(ctx, &key)?, value_of(ctx, &value)?])),
            None => Ok(Value::Nil),
        },
    }

    native counter_new { () => Ok(Common::value::<AtomicI64>()) }
    native counter_add { (own: Object<Common>, step: i64) => Ok(own.get::<AtomicI64>()?.fetch_add(step, SeqCst)) }
    native counter_set { (own: Object<Common>, value: i64) => own.get::<AtomicI64>().map(|counter| counter.store(value, SeqCst)) }
}

fn key_of(ctx: &Context, key: Arg) -> Result<Item> {
    ensure!(!matches!(key, Arg::Nil), "hash index is nil");
    ensure!(!matches!(key, Arg::Number(number) if number.is_nan()), "hash index is NaN");
    item_of(ctx, key)
}
