// One pass of a long sort. A pass over a digit that never varies does nothing; the first of the others reads the
// input and the last writes the results.
#include "sort/long.cuh"

// A tile's report on one digit is a count under a 2-bit state. The states go round from pass to pass, so that what
// one pass leaves as COMPLETE is ABSENT to the next.
enum State { ABSENT, OWN_COUNT, COMPLETE };
constexpr int WINDOW = 2, COUNT_BITS = 8 * sizeof(Index) - 2;
constexpr Index COUNT_MASK = (Index(1) << COUNT_BITS) - 1;

struct Reports {
    volatile Index* own;
    u64 distance;  // to the tile before
    u32 round;

    INLINE void publish(State state, Index count) const {
        *own = Index(2 * round + state) << COUNT_BITS | (count & COUNT_MASK);
    }

    // The rank of this tile's first entry with the digit. Reports are read WINDOW at a time, to share the wait.
    INLINE Index look_back(u64 tiles_before) const {
        Index sum = 0;
        for (u64 done = 0;;) {
            Index seen[WINDOW];
#pragma unroll
            for (int i = 0; i < WINDOW; i++) seen[i] = *(own - min(done + i + 1, tiles_before) * distance);
#pragma unroll
            for (int i = 0; i < WINDOW; i++) {
                u32 state = u32((seen[i] >> COUNT_BITS) - 2 * round) % 4;
                if (state == ABSENT) break;
                sum += seen[i] & COUNT_MASK;
                if (state == COMPLETE) return sum;
                done++;
            }
        }
    }
};

INLINE Entries entries_in(Buffer buffer) { return {buffer.keys, buffer.positions}; }

// Hands the sorted tile's entries to `write`, each with its rank in the slice.
template <class Write> INLINE void for_each_ranked(const Index* rank_of_slot_zero, int shift, u32 filled, Write write) {
#pragma unroll 8
    for (int i = 0; i < ITEMS; i++) {
        u32 slot = i * THREADS + threadIdx.x;
        Entry entry = shared_tile().sorted.get(slot);
        if (slot < filled) write(rank_of_slot_zero[digit_of(entry.key, shift)] + slot, entry);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) sort_sweep(const Params p) {
    await_earlier_work();
    __shared__ u32 ticket;
    __shared__ Index rank_of_slot_zero[DIGITS], warp_sums[8];
    u64 varying = p.progress->varying;
    u32 passes = varying == 0;
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++) passes |= u32(digit_of(varying, pass * DIGIT_BITS) != 0) << pass;
    if (!(passes >> p.pass & 1)) return;
    int earlier = __popc(passes & ((1 << p.pass) - 1)), later = __popc(passes >> p.pass) - 1;
    int shift = p.pass * DIGIT_BITS;

    // Tiles are taken in the order in which blocks start, so a block waits only for running ones.
    if (threadIdx.x == 0) ticket = atomicAdd(&p.progress->tickets[p.pass], 1);
    __syncthreads();
    // Blocks that run together should share cache lines: they follow one slice, unless they visit interleaved ones.
    bool across = (earlier == 0 && p.job.loads_across) || (later == 0 && p.job.stores_across);
    u64 slow = ticket, fast = (across ? p.job.slices : p.tiles).take_remainder(slow);
    u64 number = across ? fast : slow, part = across ? slow : fast, origin = number * p.job.length;
    Index start = part * TILE;
    u32 filled = min(u64(TILE), u64(p.job.length - start));
    int rows = (filled + THREADS - 1) / THREADS;

    Entry own[ITEMS];
    if (earlier == 0) {
        Slice slice = slice_of(p.job, number);
#pragma unroll
        for (int i = 0; i < ITEMS; i++) own[i] = load(p.job, slice, start + tile_slot(i, rows));
    } else {
        // The last pass reads buffer 0, since buffer 1 may be the results' memory.
        Entries source = entries_in(later % 2 ? p.buffers[1] : p.buffers[0]);
        u32 slot = tile_slot(0, rows);
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            own[i] = slot + i * WARP < filled ? source.get(origin + start + slot + i * WARP) : Entry{0, LAST_KEY};
        }
    }

    Tile& tile = shared_tile();
    Stretch stretch = tile.count(own, rows, shift);
    bool has_digit = threadIdx.x < DIGITS;
    u64 distance = (across ? p.job.slices.divisor : 1) * DIGITS;
    Reports reports = {p.reports + u64(ticket) * DIGITS + threadIdx.x, distance, u32(earlier)};
    Index rank = 0;
    if (part == 0) {
        rank = sum_before(has_digit ? p.totals[(number * PASSES + p.pass) * DIGITS + threadIdx.x] : 0, warp_sums);
    }
    if (has_digit) reports.publish(part == 0 ? COMPLETE : OWN_COUNT, rank + stretch.count);
    tile.scatter(own, rows, shift);
    if (has_digit) {
        if (part > 0) {
            rank = reports.look_back(part);
            reports.publish(COMPLETE, rank + stretch.count);
        }
        rank_of_slot_zero[threadIdx.x] = rank - stretch.start;
    }
    __syncthreads();

    if (later == 0) {
        Slice slice = slice_of(p.job, number);
        for_each_ranked(rank_of_slot_zero, shift, filled, [&](Index at, Entry e) { emit(p.job, slice, at, e); });
    } else {
        Entries target = entries_in(later % 2 ? p.buffers[0] : p.buffers[1]);
        for_each_ranked(rank_of_slot_zero, shift, filled, [&](Index at, Entry e) { target.set(origin + at, e); });
    }
}
