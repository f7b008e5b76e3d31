//! A list and a map of items, outside Lua's heap. Any number of threads may use one at once.
//!
//! What a change replaces is dropped once the lock is open, since that may wait for a card or free more collections.

use indexmap::IndexMap;
use parking_lot::RwLock;
use rustc_hash::FxBuildHasher;

use super::Item;
use crate::error::{Error, ErrorKind, Result, ensure};

fn out_of_memory(count: usize) -> Error {
    ErrorKind::OutOfMemory(format!("cannot make room for {count} elements")).into()
}

/// Positions count from 0. It grows with nils to reach one past its end.
#[derive(Default)]
pub struct List(RwLock<Vec<Item>>);

/// Makes it at least that long, with room for `spare` more.
fn reach(items: &mut Vec<Item>, len: usize, spare: usize) -> Result<()> {
    items.try_reserve(len.saturating_sub(items.len()) + spare).map_err(|_| out_of_memory(len))?;
    items.resize(len.max(items.len()), Item::Nil);
    Ok(())
}

impl List {
    pub fn len(&self) -> usize {
        self.0.read().len()
    }

    pub fn get(&self, position: usize) -> Item {
        self.0.read().get(position).cloned().unwrap_or_default()
    }

    /// Returns what was there.
    pub fn replace(&self, position: usize, item: Item) -> Result<Item> {
        let mut items = self.0.write();
        reach(&mut items, position + 1, 0).map(|()| std::mem::replace(&mut items[position], item))
    }

    /// By default at the end.
    pub fn insert(&self, position: Option<usize>, item: Item) -> Result<()> {
        let mut items = self.0.write();
        let position = position.unwrap_or(items.len());
        reach(&mut items, position, 1).map(|()| items.insert(position, item))
    }

    /// By default the last.
    pub fn remove(&self, position: Option<usize>) -> Option<Item> {
        let mut items = self.0.write();
        position.or(items.len().checked_sub(1)).filter(|&position| position < items.len()).map(|at| items.remove(at))
    }

    /// Returns what was cut off.
    pub fn resize(&self, len: usize) -> Result<Vec<Item>> {
        let mut items = self.0.write();
        reach(&mut items, len, 0).map(|()| items.split_off(len))
    }

    /// `order` has the old position of each item.
    pub fn permute(&self, order: &[usize]) -> Result<()> {
        let mut items = self.0.write();
        ensure!(
            order.len() == items.len() && order.iter().all(|&old| old < order.len()),
            "the vector has changed size"
        );
        let mut permuted = Vec::new();
        reach(&mut permuted, 0, order.len())?;
        permuted.extend(order.iter().map(|&old| std::mem::take(&mut items[old])));
        *items = permuted;
        Ok(())
    }
}

#[derive(Default)]
struct Entries {
    /// A removed key stays with a nil until another is added, so that a walk may remove keys, as in Lua.
    all: IndexMap<Item, Item, FxBuildHasher>,
    live: usize,
}

#[derive(Default)]
pub struct Map(RwLock<Entries>);

impl Map {
    pub fn len(&self) -> usize {
        self.0.read().live
    }

    pub fn get(&self, key: &Item) -> Item {
        self.0.read().all.get(key).cloned().unwrap_or_default()
    }

    /// Returns what was there. A nil removes the key.
    pub fn replace(&self, key: Item, value: Item) -> Result<Item> {
        let Entries { all, live } = &mut *self.0.write();
        let added = usize::from(!value.is_nil());
        let old = match all.get_mut(&key) {
            Some(place) => std::mem::replace(place, value),
            None if value.is_nil() => value,
            None => {
                if all.len() > 2 * *live {
                    all.retain(|_, value| !value.is_nil());
                }
                all.try_reserve(1).map_err(|_| out_of_memory(all.len() + 1))?;
                all.insert(key, value).unwrap_or_default()
            }
        };
        *live = *live + added - usize::from(!old.is_nil());
        Ok(old)
    }

    /// The first entry from this place on, in the order of insertion, with the place after it.
    pub fn next(&self, place: usize) -> Option<(usize, Item, Item)> {
        let entries = self.0.read();
        let rest = entries.all.get_range(place..)?.iter().zip(place + 1..);
        rest.filter(|((_, value), _)| !value.is_nil())
            .map(|((key, value), next)| (next, key.clone(), value.clone()))
            .next()
    }
}
