//! Collectives among the cards of one process. One thread starts every part, so none can be missing.

use std::ffi::c_int;

use super::api::{Api, Communicator, api};
use super::{Buffers, Collective};
use crate::backend::cuda::runtime::{Card, Stream};
use crate::error::Result;

/// Distinct cards, each with its position as its rank.
pub struct Clique {
    api: &'static Api,
    members: Vec<(&'static Card, Communicator)>,
}

impl Clique {
    pub fn new(cards: &[&'static Card]) -> Result<Clique> {
        let ordinals: Vec<_> = cards.iter().map(|card| card.ordinal as c_int).collect();
        let (api, mut made) = (api()?, vec![Communicator::NULL; cards.len()]);
        let count = cards.len() as c_int;
        // SAFETY: both lists have that length. CUDA's runtime numbers the cards as the driver does.
        cards[0].within(|| api.check(unsafe { (api.init_all)(made.as_mut_ptr(), count, ordinals.as_ptr()) }))?;
        Ok(Clique { api, members: cards.iter().copied().zip(made).collect() })
    }

    pub fn cards(&self) -> impl Iterator<Item = &'static Card> {
        self.members.iter().map(|(card, _)| *card)
    }

    /// # Safety
    /// There must be a part for each member, in order and on its card, with the sizes that the collective needs.
    pub unsafe fn run(&self, collective: Collective, parts: &[(&Stream, Buffers)]) -> Result<()> {
        // The group needs all the streams at once, and nothing may fail between its first call and its last.
        let drained = |stream: &Stream| stream.card.bind().and_then(|()| stream.queue().call_now(Ok));
        let streams = parts.iter().map(|(stream, _)| drained(stream)).collect::<Result<Vec<_>>>()?;
        self.api.group(|| {
            for ((&(card, own), &(_, buffers)), stream) in self.members.iter().zip(parts).zip(streams) {
                card.bind()?;
                // SAFETY: the caller's promise.
                unsafe { collective.enqueue(self.api, buffers, own, stream) }?;
            }
            Ok(())
        })
    }
}

impl Drop for Clique {
    fn drop(&mut self) {
        for &(card, own) in &self.members {
            // SAFETY: it is ours, and NCCL lets its work finish. A failure means that the context has gone.
            let _ = card.within(|| self.api.check(unsafe { (self.api.destroy)(own) }));
        }
    }
}
