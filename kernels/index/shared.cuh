// What the index kernels share. The header in front declares Unit, which is what they move, Index, and the positions
// TABLE, INDICES and DENSE in a walk's offsets. See `Lookup` in src/backend/index.rs.
#pragma once
#include "common/overlap.cuh"

INLINE bool is_in_range(const Operands& on, i64 index) { return u64(index) - 1 < on.limit; }

// An index out of range is reported, to be skipped.
INLINE bool accepts(const Operands& on, i64 index) {
    if (is_in_range(on, index)) return true;
    on.fault.report(index, on.limit);
    return false;
}

// Where the latest turn that named a place is kept. A hash table has a power of two of slots, and after their turns
// their keys: each a place plus one.
template <bool IS_HASHED, bool INSERTS, class Word> INLINE Word* turn_of(Word* turns, Word slots, Word place) {
    if (!IS_HASHED) return turns + place;
    for (Word slot = (place * 0x9e3779b97f4a7c15ull) >> 24;; slot++) {
        slot &= slots - 1;
        Word found = INSERTS ? atomicCAS(turns + slots + slot, Word(0), Word(place + 1)) : turns[slots + slot];
        if (found == 0 || found == place + 1) return turns + slot;
    }
}
