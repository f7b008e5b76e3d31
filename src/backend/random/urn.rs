//! Weighted choices, with or without putting back.

use crate::backend::host::filled;
use crate::error::Result;

/// A tree of sums over the weights. Sums are always added afresh, so taking a weight out leaves no trace of it.
pub struct Urn {
    /// Node `n` is the sum of nodes `2n` and `2n + 1`; the second half holds the weights.
    sums: Vec<f64>,
}

impl Urn {
    pub fn new(items: usize) -> Result<Urn> {
        Ok(Urn { sums: filled(0.0, 2 * items.next_power_of_two())? })
    }

    /// There is a weight for each item.
    pub fn refill(&mut self, weights: &[f64]) {
        let leaves = self.sums.len() / 2;
        self.sums[leaves..][..weights.len()].copy_from_slice(weights);
        (1..leaves).rev().for_each(|node| self.add_up(node));
    }

    fn add_up(&mut self, node: usize) {
        self.sums[node] = self.sums[2 * node] + self.sums[2 * node + 1];
    }

    /// The first item at which the running sum reaches this fraction of the whole. Its weight is never 0.
    pub fn pick(&self, fraction: f64) -> usize {
        let (leaves, mut node, mut rest) = (self.sums.len() / 2, 1, fraction * self.sums[1]);
        while node < leaves {
            let (left, right) = (self.sums[2 * node], self.sums[2 * node + 1]);
            (node, rest) =
                if right == 0.0 || left > 0.0 && rest <= left { (2 * node, rest) } else { (2 * node + 1, rest - left) };
        }
        node - leaves
    }

    pub fn remove(&mut self, item: usize) {
        let leaf = self.sums.len() / 2 + item;
        self.sums[leaf] = 0.0;
        (1..=leaf.ilog2()).for_each(|height| self.add_up(leaf >> height));
    }
}
