// Joins a batch of pieces. Threads follow the result, so that writes are whole however thin the pieces are, and
// search for the piece that a position falls in. Declared in front: Unit, Index, RANK, ALONG (the axis of the join),
// THREADS, UNROLL, and IS_PACKED: the pieces are contiguous rows, whose strides follow from their lengths.
#include "common/direction.cuh"
#include "common/overlap.cuh"

INLINE u32 piece_at(const Params& p, Index along) {
    // Pieces are often of one length, and then this guess is right.
    u32 piece = min(u32((f32(along) + 0.5f) * p.pieces_per_step), p.pieces - 1);
    if (p.start[piece] <= along && along < p.start[piece + 1]) return piece;
    piece = 0;
    for (u32 left = p.pieces; left > 1; left -= left / 2) {
        if (p.start[piece + left / 2] <= along) piece += left / 2;
    }
    return piece;
}

extern "C" __global__ void __launch_bounds__(THREADS) cat_pieces(const Params p) {
    await_earlier_work();
    Index first = Index(block_number(p.is_backwards)) * p.per_block + threadIdx.x;
    if (first >= p.firsts) return;
    Unit unit[UNROLL];
    Index target[UNROLL], start = 0, length = 0;
    const Unit* address = nullptr;
    u32 piece = 0;
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        Index position = first + u * p.spacing, at[RANK];
        if (position >= p.count) continue;
        target[u] = 0;
#pragma unroll
        for (int d = RANK - 1; d >= 0; d--) {
            at[d] = d == 0 ? position : p.walk.axis[d].size.take_remainder(position);
            target[u] += at[d] * p.walk.axis[d].stride[0];
        }
        if (at[ALONG] - start >= length) {
            piece = piece_at(p, at[ALONG]);
            address = p.address[piece], start = p.start[piece], length = p.start[piece + 1] - start;
        }
        at[ALONG] -= start;
#if IS_PACKED
        Index source = at[0] * length + at[1];
#else
        Index source = 0;
#pragma unroll
        for (int d = 0; d < RANK; d++) source += at[d] * p.stride[piece][d];
#endif
        unit[u] = address[source];
    }
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (first + u * p.spacing < p.count) p.result[target[u]] = unit[u];
    }
}
