// Atomic sums of every real type, as many numbers per instruction as the card can take.
#pragma once
#include "common/prelude.cuh"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
#define HAS_VECTOR_SUMS
#endif

// Adds to the numbers that share a word, for types that have no instruction. Only COUNT from `first` change.
template <class T, int COUNT> INLINE void add_within_word(T* first, const T* terms) {
    constexpr int LANES = 4 / sizeof(T);
    int skipped = COUNT == LANES ? 0 : u64(first) % 4 / sizeof(T);
    u32* word = reinterpret_cast<u32*>(first - skipped);
    for (u32 seen = *word, assumed = ~seen; seen != assumed;) {
        union { u32 word; T at[LANES]; } sum = {assumed = seen};
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                if (lane != skipped + i) continue;
                sum.at[lane] = cast<T>(cast<Compute<T>>(sum.at[lane]) + cast<Compute<T>>(terms[i]));
            }
        }
        seen = atomicCAS(word, assumed, sum.word);
    }
}

#ifdef __CUDA_ARCH__
template <class T> constexpr bool has_pair_sums = is_same<T, f16> || (is_same<T, bf16> && __CUDA_ARCH__ >= 900);

// Adds two halves to the two at an address that is a multiple of 4.
template <class T> INLINE void add_pair(u64 address, u32 pair) {
    if constexpr (is_same<T, f16>) asm volatile("red.add.noftz.f16x2 [%0], %1;" ::"l"(address), "r"(pair));
    else asm volatile("red.add.noftz.bf16x2 [%0], %1;" ::"l"(address), "r"(pair));
}
#endif

// Adds the numbers of type T in `unit` to those at `target`.
template <class T, class Unit> INLINE void atomic_add(Unit* target, Unit unit) {
    constexpr int COUNT = sizeof(Unit) / sizeof(T);
    union { Unit unit; T at[COUNT]; u32 word[(sizeof(Unit) + 3) / 4]; } terms = {unit};
    T* sums = reinterpret_cast<T*>(target);
#ifdef HAS_VECTOR_SUMS
    if constexpr (is_same<T, f32> && COUNT == 4) {
        asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(sums)),
                     "f"(terms.at[0]), "f"(terms.at[1]), "f"(terms.at[2]), "f"(terms.at[3]));
    } else if constexpr (is_same<T, f16> && COUNT == 8) {
        asm volatile("red.global.add.noftz.v4.f16x2 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(sums)),
                     "r"(terms.word[0]), "r"(terms.word[1]), "r"(terms.word[2]), "r"(terms.word[3]));
    } else if constexpr (is_same<T, bf16> && COUNT == 8) {
        asm volatile("red.global.add.noftz.v4.bf16x2 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(sums)),
                     "r"(terms.word[0]), "r"(terms.word[1]), "r"(terms.word[2]), "r"(terms.word[3]));
    } else
#endif
#ifdef __CUDA_ARCH__
    if constexpr (has_pair_sums<T> && COUNT == 1) {
        // The other half of the word gets -0, which changes no number.
        u32 pair = u64(sums) % 4 == 0 ? 0x80000000u | terms.at[0].bits : u32(terms.at[0].bits) << 16 | 0x8000u;
        add_pair<T>(u64(sums) & ~3ull, pair);
    } else if constexpr (has_pair_sums<T>) {
#pragma unroll
        for (int i = 0; i < COUNT / 2; i++) add_pair<T>(u64(sums + 2 * i), terms.word[i]);
    } else
#endif
    if constexpr (sizeof(T) < 4) {
        constexpr int PER_WORD = sizeof(Unit) < 4 ? COUNT : 4 / sizeof(T);
#pragma unroll
        for (int i = 0; i < COUNT; i += PER_WORD) add_within_word<T, PER_WORD>(sums + i, terms.at + i);
    } else {
        using Native = Conditional<is_same<T, i64>, u64, T>;
#pragma unroll
        for (int i = 0; i < COUNT; i++) atomicAdd(reinterpret_cast<Native*>(sums + i), Native(terms.at[i]));
    }
}
