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
