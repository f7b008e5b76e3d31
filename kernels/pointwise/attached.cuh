// A pointwise program that another kernel runs on the packs of a matrix. Each operand has dense rows of whole packs.
#pragma once
#include "pointwise/shared.cuh"

template <Access ACCESS, class T> INLINE void load_pack(Pack<T, LANES>& pack, const T* first) {
    if constexpr (ACCESS == Aligned) {
        pack = *reinterpret_cast<const Pack<T, LANES>*>(first);
    } else {
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) pack.at[lane] = first[lane];
    }
}

template <bool STORED, class Pointer, class T> INLINE void store_pack(Pointer first, const Pack<T, LANES>& pack) {
    if constexpr (STORED) *reinterpret_cast<Pack<T, LANES>*>(first) = pack;
}

#define FIRST_OF(k) (p.operands.base##k + (row * p.pitch[k] + column))

// Asks memory for an item. A thread does so for several before it finishes any.
INLINE void begin_item(const Attached& p, Item& item, Index row, Index column) {
#define X(k, T, LOADED, STORED, ACCESS) \
    if (LOADED && !is_repeated<k>) load_pack<ACCESS>(item.pack##k, FIRST_OF(k));
    EACH_OPERAND(X)
#undef X
}

// Runs the program and stores its results, which stay in the item too.
INLINE void finish_item(const Attached& p, Item& item, Index row, Index column) {
#define X(k, T, LOADED, STORED, ACCESS) \
    if (LOADED && is_repeated<k>) load_pack<ACCESS>(item.pack##k, FIRST_OF(k));
    EACH_OPERAND(X)
#undef X
    run_program(p, item, [](int) { return true; });
#define X(k, T, LOADED, STORED, ACCESS) store_pack<STORED>(FIRST_OF(k), item.pack##k);
    EACH_OPERAND(X)
#undef X
}
