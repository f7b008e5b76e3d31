// What the index kernels share. The header in front declares Unit, which is what they move, and Index.
#pragma once
#include "common/overlap.cuh"

// Positions in a walk's offsets. The last two are there only with claims.
enum { TABLE, INDICES, DENSE, TURN, SLICE };

// See `Lookup` in src/backend/index.rs.
struct Operands {
    Unit* table;
    const i64* indices;
    Unit* dense;
    u64 limit;
    Fault fault;

    INLINE bool has(i64 index) const { return u64(index) - 1 < limit; }

    // An index out of range is reported, to be skipped.
    INLINE bool accepts(i64 index) const {
        if (has(index)) return true;
        fault.report(index, limit);
        return false;
    }
};
