//! Philox-4x32-10, from Salmon and others' "Parallel Random Numbers: As Easy as 1, 2, 3". `kernels/random/fill.cu` has it
//! for the GPU.

/// One fill's source of bits. The seed is the key; the counter is the block's number followed by the fill's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Philox {
    pub seed: u64,
    /// How many fills came before.
    pub fills: u64,
}

const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

impl Philox {
    pub fn new(seed: u64) -> Philox {
        Philox { seed, fills: 0 }
    }

    #[inline]
    pub fn block(self, number: u64) -> [u32; 4] {
        let mut words = [number, number >> 32, self.fills, self.fills >> 32].map(|word| word as u32);
        let mut key = [self.seed as u32, (self.seed >> 32) as u32];
        for _ in 0..10 {
            let (first, second) = (MULTIPLIERS[0] * u64::from(words[0]), MULTIPLIERS[1] * u64::from(words[2]));
            let high = |product: u64| (product >> 32) as u32;
            words = [high(second) ^ words[1] ^ key[0], second as u32, high(first) ^ words[3] ^ key[1], first as u32];
            key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
        }
        words
    }
}

/// A random permutation whose every place can be computed alone: a Feistel cipher on the next power of two, applied
/// again until it lands in range.
pub struct Shuffle {
    pub count: u64,
    /// The bits in each half of a block.
    pub widths: [u32; 2],
    pub keys: [u32; Shuffle::ROUNDS],
}

impl Shuffle {
    pub const ROUNDS: usize = 16;

    /// Narrower ciphers need many more rounds to make all permutations equally likely.
    const MIN_BITS: u32 = 10;

    pub fn new(count: usize, philox: Philox) -> Shuffle {
        let bits = count.next_power_of_two().ilog2().max(Shuffle::MIN_BITS);
        let keys = bytemuck::cast([0, 1, 2, 3].map(|number| philox.block(number)));
        Shuffle { count: count as u64, widths: [bits / 2, bits - bits / 2], keys }
    }

    pub fn at(&self, mut place: u64) -> u64 {
        let [low_bits, high_bits] = self.widths;
        let (mut low, mut high) = ((place % (1 << low_bits)) as u32, (place >> low_bits) as u32);
        loop {
            for keys in self.keys.chunks(2) {
                low ^= scramble(high ^ keys[0]) >> (32 - low_bits);
                high ^= scramble(low ^ keys[1]) >> (32 - high_bits);
            }
            place = u64::from(high) << low_bits | u64::from(low);
            if place < self.count {
                return place;
            }
        }
    }
}

/// MurmurHash3's finaliser, less a last step that touches only low bits.
#[inline]
fn scramble(word: u32) -> u32 {
    let word = (word ^ word >> 16).wrapping_mul(0x85EB_CA6B);
    (word ^ word >> 13).wrapping_mul(0xC2B2_AE35)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_match_the_known_answers_of_random123() {
        assert_eq!(Philox::new(0).block(0), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        let digits_of_pi = Philox { seed: 0x299f31d0_a4093822, fills: 0x03707344_13198a2e };
        assert_eq!(digits_of_pi.block(0x85a308d3_243f6a88), [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]);
    }
}
