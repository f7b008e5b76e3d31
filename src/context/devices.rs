//! Which back end serves the Cuda classes, and this state's choice of card, stream and peers.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Once;

use crate::backend::cuda::{Card, ReplayCounts, Stream, StreamKind, driver, is_replay_default, loader};
use crate::class::{Device, MAX_CARDS};
use crate::error::{Error, Result, bail, ensure};
use crate::memory::Room;

/// The most streams, and BLAS handles, that a state may reserve.
const MAX_RESERVED: usize = 1024;

enum Mode {
    /// The Cuda classes compute on the host, which poses as this many cards.
    Host(usize),
    /// For each card its streams by number, opened on first use.
    Cuda(Vec<RefCell<BTreeMap<usize, Rc<Stream>>>>),
}

/// Cards count from 0 here. A stream's number means the same on every card, and 0 is the default stream.
pub struct Devices {
    mode: OnceCell<Mode>,
    current: Cell<u8>,
    current_stream: Cell<usize>,
    stream_kinds: RefCell<Vec<StreamKind>>,
    /// Whether the first card of a pair may reach the memory of the second, once that has been asked or set.
    peers: RefCell<BTreeMap<(u8, u8), bool>>,
    /// Whether ops, and not only copies, may reach a peer's memory.
    pub kernels_reach_peers: Cell<bool>,
    is_replaying: Cell<bool>,
    /// Only numbers for scripts to keep: each stream has a cuBLAS handle of its own.
    blas_handles: Cell<usize>,
    current_blas_handle: Cell<usize>,
}

impl Devices {
    pub fn new() -> Devices {
        Devices {
            mode: OnceCell::new(),
            current: Cell::new(0),
            current_stream: Cell::new(0),
            stream_kinds: RefCell::new(vec![StreamKind::Default]),
            peers: RefCell::default(),
            kernels_reach_peers: Cell::new(false),
            is_replaying: Cell::new(is_replay_default()),
            blas_handles: Cell::new(1),
            current_blas_handle: Cell::new(1),
        }
    }

    /// Decided on first use, so that a host-only program never touches the driver.
    #[inline]
    fn mode(&self) -> Result<&Mode> {
        match self.mode.get() {
            Some(mode) => Ok(mode),
            None => choose_mode().map(|mode| self.mode.get_or_init(|| mode)),
        }
    }

    /// Whether the Cuda classes compute on real cards.
    pub fn are_real(&self) -> Result<bool> {
        Ok(matches!(self.mode()?, Mode::Cuda(_)))
    }

    pub fn count(&self) -> Result<usize> {
        Ok(match self.mode()? {
            Mode::Host(count) => *count,
            Mode::Cuda(cards) => cards.len(),
        })
    }

    /// The card that a script means by this number, which counts from 1.
    pub fn ordinal(&self, number: i64) -> Result<u8> {
        let count = self.count()?;
        ensure!((1..=count as i64).contains(&number), "invalid device {number}: the devices are 1 to {count}");
        Ok(number as u8 - 1)
    }

    /// There is none on the host back end.
    pub fn card(&self, ordinal: u8) -> Result<Option<&'static Card>> {
        self.are_real()?.then(|| Card::get(ordinal.into())).transpose()
    }

    #[inline]
    pub fn current(&self) -> u8 {
        self.current.get()
    }

    pub(super) fn set_current(&self, ordinal: u8) {
        self.current.set(ordinal);
    }

    /// The card's current stream, with the card bound. There is none on the host back end.
    #[inline]
    pub fn stream(&self, ordinal: u8) -> Result<Option<Rc<Stream>>> {
        self.numbered_stream(ordinal, self.current_stream.get())
    }

    /// As `stream`, for a number that `stream_number` has passed.
    #[inline]
    pub fn numbered_stream(&self, ordinal: u8, number: usize) -> Result<Option<Rc<Stream>>> {
        let Mode::Cuda(cards) = self.mode()? else { return Ok(None) };
        let mut streams = cards[usize::from(ordinal)].borrow_mut();
        let stream = match streams.get(&number) {
            Some(stream) => stream.clone(),
            None => self.open_stream(&mut streams, ordinal, number)?,
        };
        stream.card.bind()?;
        Ok(Some(stream))
    }

    #[cold]
    fn open_stream(&self, streams: &mut BTreeMap<usize, Rc<Stream>>, ordinal: u8, number: usize) -> Result<Rc<Stream>> {
        let (card, sibling) = (Card::get(ordinal.into())?, streams.values().next().map(Rc::as_ref));
        let stream = Rc::new(Stream::new(card, self.stream_kinds.borrow()[number], sibling)?);
        stream.prepare_sleep()?;
        stream.queue().set_replay(self.is_replaying.get())?;
        Ok(streams.entry(number).or_insert(stream).clone())
    }

    /// The streams that this state has used on a card.
    pub fn open_streams(&self, ordinal: u8) -> Vec<Rc<Stream>> {
        let Some(Mode::Cuda(cards)) = self.mode.get() else { return Vec::new() };
        cards[usize::from(ordinal)].borrow().values().cloned().collect()
    }

    fn for_each_stream(&self, mut work: impl FnMut(&Stream) -> Result<()>) -> Result<()> {
        let Some(Mode::Cuda(cards)) = self.mode.get() else { return Ok(()) };
        cards.iter().try_for_each(|streams| streams.borrow().values().try_for_each(|stream| work(stream)))
    }

    /// Issues the commands that wait to be replayed. Call it before the state is busy or blocked for long.
    pub fn issue_waiting(&self) -> Result<()> {
        self.for_each_stream(|stream| stream.queue().issue_waiting())
    }

    pub fn is_replaying(&self) -> bool {
        self.is_replaying.get()
    }

    pub fn set_replay(&self, is_enabled: bool) -> Result<()> {
        self.is_replaying.set(is_enabled);
        self.for_each_stream(|stream| stream.queue().set_replay(is_enabled))
    }

    /// Of all this state's streams.
    pub fn replay_counts(&self) -> ReplayCounts {
        let streams = self.open_cards().into_iter().flat_map(|ordinal| self.open_streams(ordinal));
        streams.map(|stream| stream.queue().replay_counts()).fold(ReplayCounts::default(), ReplayCounts::plus)
    }

    /// The cards on which this state has a stream.
    pub fn open_cards(&self) -> Vec<u8> {
        let Some(Mode::Cuda(cards)) = self.mode.get() else { return Vec::new() };
        (0..).zip(cards).filter(|(_, streams)| !streams.borrow().is_empty()).map(|(ordinal, _)| ordinal).collect()
    }

    /// How many streams there are besides the default one.
    pub fn stream_count(&self) -> usize {
        self.stream_kinds.borrow().len() - 1
    }

    /// Streams that exist already keep their kind.
    pub fn reserve_streams(&self, count: usize, kind: StreamKind) -> Result<()> {
        ensure!(count <= MAX_RESERVED, "cannot reserve {count} streams: the limit is {MAX_RESERVED}");
        let total = count.max(self.stream_count()) + 1;
        self.stream_kinds.borrow_mut().resize(total, kind);
        Ok(())
    }

    pub fn stream_number(&self, number: i64) -> Result<usize> {
        let count = self.stream_count();
        ensure!((0..=count as i64).contains(&number), "{number} is not a stream: 0 to {count} are reserved");
        Ok(number as usize)
    }

    pub fn current_stream(&self) -> usize {
        self.current_stream.get()
    }

    pub(super) fn set_current_stream(&self, number: usize) -> Result<()> {
        let left = self.current_stream.get();
        if let (Some(Mode::Cuda(cards)), true) = (self.mode.get(), number != left) {
            for streams in cards.iter().map(RefCell::borrow) {
                streams.get(&left).map(|stream| stream.queue().end_turn()).transpose()?;
                streams.get(&number).inspect(|stream| stream.queue().begin_turn());
            }
        }
        self.current_stream.set(number);
        Ok(())
    }

    /// The number of BLAS handles, and the current one.
    pub fn blas_handles(&self) -> (usize, usize) {
        (self.blas_handles.get(), self.current_blas_handle.get())
    }

    pub fn reserve_blas_handles(&self, count: usize) -> Result<()> {
        ensure!(count <= MAX_RESERVED, "cannot reserve {count} BLAS handles: the limit is {MAX_RESERVED}");
        self.blas_handles.update(|reserved| reserved.max(count));
        Ok(())
    }

    pub fn set_blas_handle(&self, number: i64) -> Result<()> {
        let count = self.blas_handles.get();
        ensure!((1..=count as i64).contains(&number), "{number} is not a valid handle: 1 to {count} are reserved");
        self.current_blas_handle.set(number as usize);
        Ok(())
    }

    /// Whether one card may reach another's memory directly. It may wherever the hardware can, until that is refused.
    pub fn has_peer_access(&self, from: u8, to: u8) -> Result<bool> {
        let known = self.peers.borrow().get(&(from, to)).copied();
        let allowed = known.map_or_else(|| self.connect(from, to), Ok)?;
        Ok(*self.peers.borrow_mut().entry((from, to)).or_insert(allowed))
    }

    pub(super) fn set_peer_access(&self, from: u8, to: u8, allowed: bool) -> Result<()> {
        let (own, peer) = (Device::Card(from), Device::Card(to));
        ensure!(allowed || from != to, "{own} always has access to itself");
        ensure!(!allowed || self.connect(from, to)?, "p2p access not supported for {own} accessing {peer}");
        self.peers.borrow_mut().insert((from, to), allowed);
        Ok(())
    }

    fn connect(&self, from: u8, to: u8) -> Result<bool> {
        match self.card(from)?.zip(self.card(to)?) {
            Some((own, peer)) if from != to => own.connect(peer),
            _ => Ok(true),
        }
    }

    /// Refuses an operand on another device, unless kernels have been allowed to reach it.
    #[cold]
    pub(super) fn check_reach(&self, running: Device, operand: Device) -> Result<()> {
        match (running, operand) {
            (Device::Card(from), Device::Card(to))
                if self.kernels_reach_peers.get() && self.has_peer_access(from, to)? =>
            {
                // A script may count on an upload to the peer having ended when its call returned.
                self.open_streams(to).iter().try_for_each(|stream| stream.queue().issue_waiting())?;
                // The running card comes last, and so stays bound.
                let Some((peer, own)) = self.stream(to)?.zip(self.stream(from)?) else { return Ok(()) };
                own.queue().wait_for(&peer.queue().fence()?)
            }
            _ => bail!("an operand is on {operand}, but the op runs on {running}"),
        }
    }

    /// The card's room, and the bytes that the process holds on it, in use or not. There is none on the host back end.
    pub fn memory(&self, ordinal: u8) -> Result<Option<(Room, usize)>> {
        let Some(card) = self.card(ordinal)? else { return Ok(None) };
        card.usage().map(|usage| Some((Room { free: usage.free, total: card.total_bytes }, usage.reserved)))
    }

    /// Of the cards in use that can still say.
    pub fn least_room(&self) -> Option<Room> {
        let rooms = self.open_cards().into_iter().filter_map(|ordinal| self.memory(ordinal).ok()?);
        rooms.map(|(room, _)| room).min_by_key(|room| room.free)
    }

    pub(super) fn empty_pools(&self) -> Result<()> {
        self.for_each_stream(|stream| stream.queue().forget_graphs())?;
        let wait_and_empty = |card: &Card| card.wait().and_then(|()| card.empty_pools());
        self.open_cards().into_iter().try_for_each(|ordinal| wait_and_empty(Card::get(ordinal.into())?))
    }
}

#[cold]
fn choose_mode() -> Result<Mode> {
    let choice = std::env::var_os("RCUTORCH_DEVICE").unwrap_or_default();
    let required = match choice.to_str() {
        Some("host") => return host_mode(),
        Some("cuda") => true,
        Some("auto" | "") => false,
        _ => bail!("RCUTORCH_DEVICE is {choice:?}, but must be auto, cuda or host"),
    };
    match driver::card_count() {
        Ok(count) => {
            loader::NVRTC.require()?;
            Ok(Mode::Cuda((0..count.min(MAX_CARDS)).map(|_| RefCell::default()).collect()))
        }
        Err(reason) if required => Err(Error::device(format_args!("RCUTORCH_DEVICE is cuda, but {reason}"))),
        Err(reason) if reason.is_fault => {
            Err(Error::device(format_args!("{reason}. Run `rcutorch doctor`, or set RCUTORCH_DEVICE=host")))
        }
        Err(reason) => {
            static NOTICE: Once = Once::new();
            NOTICE.call_once(|| eprintln!("rcutorch: {reason}, so Cuda tensors compute on the host"));
            host_mode()
        }
    }
}

fn host_mode() -> Result<Mode> {
    let Some(text) = std::env::var_os("RCUTORCH_HOST_DEVICES").filter(|text| !text.is_empty()) else {
        return Ok(Mode::Host(1));
    };
    match text.to_str().and_then(|text| text.parse().ok()) {
        Some(count @ 1..=MAX_CARDS) => Ok(Mode::Host(count)),
        _ => bail!("RCUTORCH_HOST_DEVICES is {text:?}, but must be a number from 1 to {MAX_CARDS}"),
    }
}
