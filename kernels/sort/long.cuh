// Long slices: Adinets and Merrill's Onesweep. One kernel counts every digit of every key; then each pass reads and
// writes the entries once, a tile learning its place from the tiles before it.
#pragma once
#include "sort/radix.cuh"

constexpr int PASSES = KEY_BITS / DIGIT_BITS;

// Starts as zeros, as do the totals and the reports.
struct Progress {
    u64 varying;  // the bits in which keys of one slice differ
    u32 tickets[8];
};
static_assert(sizeof(Progress) <= PROGRESS_BYTES);
