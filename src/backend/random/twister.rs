//! Matsumoto and Nishimura's MT19937, and the numbers that Torch7 makes of its words.

use std::f64::consts::PI;

use super::{Distribution, uniform_cap};
use crate::dtype::{DType, Scalar};

const WORDS: usize = 624;
const MIDDLE: usize = 397;

pub struct Twister {
    pub seed: u64,
    words: [u32; WORDS],
    next: usize,
    /// The words that may be used before the next twist.
    left: usize,
    /// Box and Muller's method makes two normal numbers of two uniform ones: these, and the radius.
    pair: [f64; 3],
    has_spare: bool,
}

#[inline(always)]
fn tempered(mut word: u32) -> u32 {
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c_5680;
    word ^= word << 15 & 0xefc6_0000;
    word ^ word >> 18
}

#[inline(always)]
fn as_unit(word: u32) -> f64 {
    f64::from(word) / 4_294_967_296.0
}

/// Of a pair of normal numbers.
pub fn radius(unit: f64) -> f64 {
    (-2.0 * (1.0 - unit).ln()).sqrt()
}

pub fn exponential(unit: f64, rate: f64) -> f64 {
    -1.0 / rate * (1.0 - unit).ln()
}

impl Twister {
    /// The size of Torch7's struct on a 64-bit machine, which is what states and files hold.
    pub const STATE_BYTES: usize = 8 * (WORDS + 7);

    /// Only the low 32 bits of the seed matter.
    pub fn new(seed: u64) -> Twister {
        let mut words = [seed as u32; WORDS];
        for i in 1..WORDS {
            words[i] = (words[i - 1] ^ words[i - 1] >> 30).wrapping_mul(1_812_433_253).wrapping_add(i as u32);
        }
        Twister { seed, words, next: 0, left: 0, pair: [0.0; 3], has_spare: false }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        const IS_SEEDED: u64 = 1 << 32;
        let head = [self.seed, IS_SEEDED | (self.left as u64 + 1), self.next as u64];
        let fields = head.into_iter().chain(self.words.map(u64::from)).chain(self.pair.map(f64::to_bits));
        fields.chain([self.has_spare.into()]).flat_map(u64::to_le_bytes).collect()
    }

    pub fn from_bytes(bytes: &[u8; Twister::STATE_BYTES]) -> Option<Twister> {
        let field = |number: usize| u64::from_le_bytes(bytes.as_chunks().0[number]);
        let twister = Twister {
            seed: field(0),
            left: (field(1) as u32).checked_sub(1)? as usize,
            next: field(2) as usize,
            words: std::array::from_fn(|i| field(3 + i) as u32),
            pair: std::array::from_fn(|i| f64::from_bits(field(3 + WORDS + i))),
            has_spare: field(6 + WORDS) as u32 != 0,
        };
        (field(1) >> 32 == 1 && twister.next.saturating_add(twister.left) <= WORDS).then_some(twister)
    }

    #[inline(always)]
    fn twist(&mut self) {
        let words = &mut self.words;
        let mut step = |at: usize, following: usize, far: usize| {
            let joined = words[at] & 0x8000_0000 | words[following] & 0x7fff_ffff;
            words[at] = words[far] ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df);
        };
        (0..WORDS - MIDDLE).for_each(|at| step(at, at + 1, at + MIDDLE));
        (WORDS - MIDDLE..WORDS - 1).for_each(|at| step(at, at + 1, at + MIDDLE - WORDS));
        step(WORDS - 1, 0, MIDDLE - 1);
        (self.next, self.left) = (0, WORDS);
    }

    #[cold]
    fn twist_apart(&mut self) {
        self.twist();
    }

    #[inline(always)]
    pub fn word(&mut self) -> u32 {
        if self.left == 0 {
            self.twist_apart();
        }
        (self.next, self.left) = (self.next + 1, self.left - 1);
        tempered(self.words[self.next - 1])
    }

    /// Sets each value to a function of the next `unit`, in loops that suit vector instructions.
    #[inline(always)]
    pub fn map_units(&mut self, mut values: &mut [f64], function: impl Fn(f64) -> f64) {
        while !values.is_empty() {
            if self.left == 0 {
                self.twist();
            }
            let (now, later) = values.split_at_mut(self.left.min(values.len()));
            for (value, &word) in now.iter_mut().zip(&self.words[self.next..]) {
                *value = function(as_unit(tempered(word)));
            }
            (self.next, self.left, values) = (self.next + now.len(), self.left - now.len(), later);
        }
    }

    /// Whether the next normal number is the second of a pair.
    pub fn has_spare(&self) -> bool {
        self.has_spare
    }

    /// In [0, 1).
    #[inline(always)]
    pub fn unit(&mut self) -> f64 {
        as_unit(self.word())
    }

    /// `cap` is that of `uniform_cap`.
    #[inline(always)]
    pub fn uniform(&mut self, low: f64, high: f64, cap: f64) -> f64 {
        cap.min(self.unit() * (high - low) + low)
    }

    /// Two words, the first of them high.
    pub fn wide_word(&mut self) -> u64 {
        u64::from(self.word()) << 32 | u64::from(self.word())
    }

    #[inline]
    pub fn flip(&mut self, chance: f64) -> bool {
        self.unit() <= chance && chance > 0.0
    }

    #[inline]
    fn standard_normal(&mut self) -> f64 {
        self.has_spare = !self.has_spare;
        if !self.has_spare {
            return self.pair[2] * (2.0 * PI * self.pair[0]).sin();
        }
        let (turn, depth) = (self.unit(), self.unit());
        self.pair = [turn, depth, radius(depth)];
        self.pair[2] * (2.0 * PI * turn).cos()
    }

    /// One number of any distribution but `Permutation`.
    #[inline(always)]
    pub fn sample(&mut self, distribution: Distribution) -> Scalar {
        Scalar::Float(match distribution {
            Distribution::Uniform { low, high } => self.uniform(low, high, uniform_cap(low, high, DType::Double)),
            Distribution::Normal { mean, deviation } => self.standard_normal() * deviation + mean,
            Distribution::LogNormal { mean, deviation } => (self.standard_normal() * deviation + mean).exp(),
            Distribution::Exponential { rate } => exponential(self.unit(), rate),
            Distribution::Cauchy { median, scale } => median + scale * (PI * (self.unit() - 0.5)).tan(),
            Distribution::Geometric { log_failure } => ((1.0 - self.unit()).ln() / log_failure).trunc() + 1.0,
            Distribution::Bernoulli { chance } => self.flip(chance).into(),
            Distribution::Integers { low, high } => {
                let step = match high.abs_diff(low) {
                    last if last <= u32::MAX.into() => u64::from(self.word()) % (last + 1),
                    last => ((u128::from(self.wide_word()) * (u128::from(last) + 1)) >> 64) as u64,
                };
                return Scalar::Int(low.wrapping_add_unsigned(step));
            }
            Distribution::Permutation => unreachable!("a permutation is made by `shuffle`"),
        })
    }

    /// Fisher and Yates's shuffle.
    pub fn shuffle(&mut self, items: &mut [i64]) {
        for at in 0..items.len().saturating_sub(1) {
            items.swap(at, at + self.word() as usize % (items.len() - at));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ten_thousandth_word_is_the_one_that_the_cpp_standard_requires() {
        let mut twister = Twister::new(5489);
        assert_eq!(std::iter::repeat_with(|| twister.word()).nth(9999), Some(4_123_659_995));
    }
}
