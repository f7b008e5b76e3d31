//! Remembering which pattern a function's recent calls matched, since scripts repeat their calls.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::lua::Arg;
use crate::class::Class;

const SLOTS: usize = 8;

/// As many as leave two bytes of a word for the answer, and one for the default class.
const MAX_ARGS: usize = 5;

/// All that matching looks at in some arguments, a byte for each.
#[derive(Clone, Copy)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// There is one only for a few tensors, numbers, flags and nils.
    #[inline(always)]
    pub fn of(args: &[Arg], default: Class) -> Option<Fingerprint> {
        if args.len() > MAX_ARGS {
            return None;
        }
        let mut bytes = 1 + default.number();
        for arg in args {
            let byte = match arg {
                Arg::Number(_) => 0,
                Arg::Boolean(_) => 1,
                Arg::Nil => 2,
                Arg::Tensor(userdata, class) => 3 + class.number() + Class::COUNT * userdata.tensor().ok()?.rank(),
                _ => return None,
            };
            bytes = bytes << 8 | usize::from(u8::try_from(byte).ok()?);
        }
        Some(Fingerprint(bytes as u64))
    }

    fn slot(self) -> usize {
        (self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize
    }
}

/// Each slot holds a fingerprint, a pattern's number and a class in one word, so that threads may share it.
#[derive(Default)]
pub struct Memo([AtomicU64; SLOTS]);

impl Memo {
    #[inline(always)]
    pub fn get(&self, key: Fingerprint) -> Option<(usize, Class)> {
        let word = self.0[key.slot()].load(Relaxed);
        let [class, pattern, ..] = word.to_le_bytes();
        Some((pattern.into(), Class::from_number(class.into())?)).filter(|_| word >> 16 == key.0)
    }

    pub fn set(&self, key: Fingerprint, (pattern, class): (usize, Class)) {
        if let Ok(pattern) = u8::try_from(pattern) {
            self.0[key.slot()].store(key.0 << 16 | u64::from(pattern) << 8 | class.number() as u64, Relaxed);
        }
    }
}
