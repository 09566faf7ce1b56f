/* How packed weights are arranged for a card, as C and as CUDA.
 *
 * A record holds a tile of 16 rows over a slab of 128 columns, and a slab's records follow each other. It has bits / 2
 * pieces of 512 bytes and then, if the rule has groups, the 16 rows' scales. Lane 4 g + t of a warp owns 16 bytes of
 * each piece: two words of row 2 g and then two of row 2 g + 1. Its words of one row hold, in order, its four runs,
 * and run r is the eight columns from 32 r + 8 t on.
 *
 * Columns 2 p and 2 p + 1 of a word lie in its low and its high half, so that one mask gives a tensor core's operand.
 * A ternary level is a two's complement at bit 14 - 2 p of its half. Moved to the top, it reads as twice the level in
 * fp16, bf16 and FP32 alike, and as 64 times the level in int8. An int4 level plus 8 lies at bit 4 p. */
#ifndef RECORDS_H
#define RECORDS_H

enum { TILE_ROWS = 16, PIECE_BYTES = 512, SCALE_BYTES = 4 * TILE_ROWS };

#define RECORD_BYTES_OF(bits, grouped) ((bits) / 2 * PIECE_BYTES + ((grouped) ? SCALE_BYTES : 0))

/* The int8 product takes its activations in tiles of this many rows, with 128 swizzled bytes for each slab of a row. */
enum { BYTE_TILE = 128 };

#endif
