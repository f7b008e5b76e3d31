//! Which back end serves the Cuda classes, and this state's current card and streams.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Once;

use crate::backend::cuda::{Card, Stream, driver, libraries};
use crate::error::{Error, Result, bail};

enum Mode {
    /// The Cuda classes compute on the host.
    Host,
    /// A stream per card, opened on first use.
    Cuda(Vec<OnceCell<Rc<Stream>>>),
}

#[derive(Default)]
pub struct Devices {
    mode: OnceCell<Mode>,
    current: Cell<u8>,
}

impl Devices {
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

    #[inline]
    pub fn current(&self) -> u8 {
        self.current.get()
    }

    /// The card's current stream, with the card bound. There is none on the host back end.
    #[inline]
    pub fn stream(&self, ordinal: u8) -> Result<Option<Rc<Stream>>> {
        let Mode::Cuda(streams) = self.mode()? else { return Ok(None) };
        let slot = &streams[usize::from(ordinal)];
        let stream = match slot.get() {
            Some(stream) => stream,
            None => Stream::new(Card::get(ordinal.into())?).map(|stream| slot.get_or_init(|| Rc::new(stream)))?,
        };
        stream.card.bind()?;
        Ok(Some(stream.clone()))
    }

    pub(super) fn empty_pools(&self) -> Result<()> {
        let Some(Mode::Cuda(streams)) = self.mode.get() else { return Ok(()) };
        streams.iter().filter_map(OnceCell::get).try_for_each(|stream| stream.card.bind().and(stream.card.pool.empty()))
    }
}

#[cold]
fn choose_mode() -> Result<Mode> {
    let choice = std::env::var_os("RCUTORCH_DEVICE").unwrap_or_default();
    let required = match choice.to_str() {
        Some("host") => return Ok(Mode::Host),
        Some("cuda") => true,
        Some("auto" | "") => false,
        _ => bail!("RCUTORCH_DEVICE is {choice:?}, but must be auto, cuda or host"),
    };
    match driver::card_count() {
        Ok(count) => {
            libraries::NVRTC.require()?;
            Ok(Mode::Cuda((0..count).map(|_| OnceCell::new()).collect()))
        }
        Err(reason) if required => Err(Error::device(format_args!("RCUTORCH_DEVICE is cuda, but {reason}"))),
        Err(reason) => {
            static NOTICE: Once = Once::new();
            NOTICE.call_once(|| eprintln!("rcutorch: {reason}, so Cuda tensors compute on the host"));
            Ok(Mode::Host)
        }
    }
}
