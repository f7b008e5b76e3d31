//! Changing the card or the stream, and waiting. Work that waits to be fused goes out first.

use std::rc::Rc;

use super::Context;
use crate::backend::cuda::{Fence, Stream};
use crate::error::Result;

/// A card's ordinal and a stream's number, both checked.
pub type StreamId = (u8, usize);

/// A point in a stream. There is none on the host back end, where work is over when its call returns.
pub struct Event(Option<Fence>);

impl Context {
    pub fn set_device(&self, ordinal: u8) -> Result<()> {
        if ordinal != self.devices.current() {
            self.flush()?;
            self.devices.issue_waiting()?;
            self.devices.set_current(ordinal);
        }
        Ok(())
    }

    pub fn set_stream(&self, number: usize) -> Result<()> {
        self.flush()?;
        self.devices.set_current_stream(number)
    }

    pub fn set_peer_access(&self, from: u8, to: u8, allowed: bool) -> Result<()> {
        self.flush()?;
        self.devices.set_peer_access(from, to, allowed)
    }

    pub fn current_stream(&self) -> StreamId {
        (self.devices.current(), self.devices.current_stream())
    }

    fn flushed(&self, (ordinal, number): StreamId) -> Result<Option<Rc<Stream>>> {
        self.flush()?;
        // Not only that stream's commands: the default stream comes after the others' too.
        self.devices.issue_waiting()?;
        self.devices.numbered_stream(ordinal, number)
    }

    /// Waits for every stream of a card, and raises what this state's kernels have reported.
    pub fn wait_for_card(&self, ordinal: u8) -> Result<()> {
        let Some(stream) = self.flushed((ordinal, self.devices.current_stream()))? else { return Ok(()) };
        stream.card.wait()?;
        self.devices.open_streams(ordinal).iter().try_for_each(|stream| stream.raise_fault())
    }

    pub fn wait_for_stream(&self, stream: StreamId) -> Result<()> {
        self.flushed(stream)?.map_or(Ok(()), |stream| stream.wait())
    }

    pub fn record_event(&self, stream: StreamId) -> Result<Event> {
        self.flushed(stream)?.map(|stream| stream.queue().fence()).transpose().map(Event)
    }

    /// Holds the stream's later work back until the event has happened. The host goes on.
    pub fn wait_on_event(&self, stream: StreamId, event: &Event) -> Result<()> {
        self.flushed(stream)?.zip(event.0.as_ref()).map_or(Ok(()), |(stream, fence)| stream.queue().wait_for(fence))
    }

    /// Puts the later work of `waiting` after what `others` hold now.
    pub fn order_after(&self, waiting: StreamId, others: &[StreamId]) -> Result<()> {
        others.iter().try_for_each(|&other| self.wait_on_event(waiting, &self.record_event(other)?))
    }

    /// Puts the later work of each stream after what all hold now. The first gathers them, and the rest wait for it.
    pub fn barrier(&self, streams: &[StreamId]) -> Result<()> {
        let Some((&first, others)) = streams.split_first() else { return Ok(()) };
        self.order_after(first, others)?;
        let gathered = self.record_event(first)?;
        others.iter().try_for_each(|&other| self.wait_on_event(other, &gathered))
    }
}
