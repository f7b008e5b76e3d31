//! What the package `threads` is made of. Each wait here gives up soon, and Lua tries again.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

use parking_lot::Mutex;

use super::prelude::*;
use super::sharing::{Common, item_of, value_of};
use crate::binding::lua::run_in_new_state;
use crate::error::Error;
use crate::threading::{Channel, Condition, Lock};

/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// One that is dropped runs on.
pub struct Thread(RefCell<Option<JoinHandle<()>>>);

impl Named for Thread {
    const CLASS: &'static str = "rcutorch.Thread";
}

/// Mutexes and conditions by the numbers that scripts know them by.
static NUMBERED: Mutex<BTreeMap<usize, Weak<dyn Any + Send + Sync>>> = Mutex::new(BTreeMap::new());

functions! { |ctx, call|
    native thread_start { (starter: Bytes, code: Bytes, path: Bytes, cpath: Bytes) => start([starter, code, path, cpath].map(Vec::from)) }
    native thread_is_running { (thread: Object<Thread>) => Ok(thread.0.borrow().as_ref().is_some_and(|own| !own.is_finished())) }
    native thread_join { (thread: Object<Thread>) => thread.0.take().map_or(Ok(()), JoinHandle::join).map_err(|_| Error::invalid("the thread has panicked")) }

    native common_number { (own: Object<Common>) => Ok(number(own)) }
    native common_by_number { (number: usize) => Ok(NUMBERED.lock().get(&number).and_then(Weak::upgrade).map(|own| Common(own).into_value())) }

    native mutex_new { () => Ok(Common::value::<Lock>()) }
    native mutex_is { (own: Object<Common>) => Ok(own.0.is::<Lock>()) }
    native mutex_lock { (own: Object<Common>) => before_blocking(ctx, own).map(Lock::acquire) }
    native mutex_unlock { (own: Object<Common>) => own.get::<Lock>()?.release() }

    native condition_new { () => Ok(Common::value::<Condition>()) }
    native condition_is { (own: Object<Common>) => Ok(own.0.is::<Condition>()) }
    native condition_enlist { (own: Object<Common>, mutex: Object<Common>) => own.get::<Condition>()?.enlist(mutex.get()?) }
    native condition_wait { (own: Object<Common>, number: usize) => Ok(before_blocking::<Condition>(ctx, own)?.wait(number)) }
    native condition_signal { (own: Object<Common>) => own.get().map(Condition::signal) }

    native channel_new { () => Ok(Common::value::<Channel>()) }
    native channel_is { (own: Object<Common>) => Ok(own.0.is::<Channel>()) }
    native channel_put {
        (own: Object<Common>, reader: usize, values: Rest) => {
            let message = values.iter().map(|&value| item_of(ctx, value)).collect::<Result<_>>()?;
            own.get::<Channel>().map(|channel| channel.put(reader, message))
        },
    }
    native channel_take {
        (own: Object<Common>, reader: usize) => {
            let message = before_blocking::<Channel>(ctx, own)?.take(reader).unwrap_or_default();
            message.iter().map(|item| value_of(ctx, item)).collect::<Result<_>>().map(Value::Many)
        },
    }
}

/// A state that blocks must leave no commands waiting: the card would stand idle, and its pool could not be emptied.
fn before_blocking<'a, T: Any>(ctx: &Context, object: &'a Common) -> Result<&'a T> {
    ctx.devices.issue_waiting().and_then(|()| object.get())
}

fn start([starter, arguments @ ..]: [Vec<u8>; 4]) -> Result<Value> {
    let builder = std::thread::Builder::new().name("rcutorch-lua".into()).stack_size(STACK_BYTES);
    let handle = builder.spawn(move || {
        if let Err(problem) = run_in_new_state(&starter, &arguments) {
            eprintln!("threads: {problem}");
        }
    })?;
    Ok(Thread(RefCell::new(Some(handle))).into_value())
}

fn number(object: &Common) -> usize {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    let (number, mut numbered) = (LAST.fetch_add(1, Relaxed) + 1, NUMBERED.lock());
    // Often enough to keep the dead in step with the living.
    if number.is_multiple_of(numbered.len().next_power_of_two()) {
        numbered.retain(|_, object| object.strong_count() > 0);
    }
    numbered.insert(number, Arc::downgrade(&object.0));
    number
}
