//! A state's random generators: the default one for host classes, and one for each card.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::backend::random::{Philox, Twister};
use crate::error::{Error, Result};

/// What Lua holds as a `torch.Generator`.
pub struct Generator(pub RefCell<Twister>);

impl Generator {
    pub fn new() -> Result<Generator> {
        Ok(Generator(RefCell::new(Twister::new(fresh_seed()?))))
    }
}

/// A seed from the operating system, short enough for a Lua number to hold.
pub fn fresh_seed() -> Result<u64> {
    getrandom::u64().map(|bits| bits >> 11).map_err(Error::invalid)
}

/// Each is made on first use, so seeding a card does not open it.
#[derive(Default)]
pub struct Generators {
    host: RefCell<Option<Rc<Generator>>>,
    cards: RefCell<FxHashMap<u8, Philox>>,
    /// The seed of cards that have no generator yet.
    common_seed: Cell<Option<u64>>,
}

impl Generators {
    pub fn host(&self) -> Result<Rc<Generator>> {
        match &mut *self.host.borrow_mut() {
            Some(generator) => Ok(generator.clone()),
            none => Ok(none.insert(Rc::new(Generator::new()?)).clone()),
        }
    }

    pub fn set_host(&self, generator: Rc<Generator>) {
        self.host.replace(Some(generator));
    }

    /// What the card's next fill will use.
    pub fn card(&self, ordinal: u8) -> Result<Philox> {
        if let Some(philox) = self.cards.borrow().get(&ordinal) {
            return Ok(*philox);
        }
        let philox = Philox::new(self.common_seed.get().map_or_else(fresh_seed, Ok)?);
        self.set_card(ordinal, philox);
        Ok(philox)
    }

    pub fn set_card(&self, ordinal: u8, philox: Philox) {
        self.cards.borrow_mut().insert(ordinal, philox);
    }

    pub fn seed_all_cards(&self, seed: u64) {
        self.cards.borrow_mut().clear();
        self.common_seed.set(Some(seed));
    }
}
