/* Splits the requests of some log files into encoded blocks for each shard, by their callers. */
#pragma once

#include "shard/metadata.h"

/* A block's origin, its bytes from store/codec/codec.h, and its RESOURCE column, which the codec leaves out. */
#define RF_SHARD_BLOCK_TYPE "(xtttbayau)"
/* The piece's number, its metadata, and a sample of hashes of its requests. */
#define RF_PIECE_METADATA_TYPE "(u(" RF_INPUT_METADATA_TYPE "a(xx)))"

/* A piece of the input: the files that one process reads. */
struct rf_input_piece {
	uint32_t number;
	const char *const *paths; /* ends in NULL */
	const char *const *names; /* for each path, what the user calls it */
};

/*
 * Writes frames: a shard's number (4 bytes) and a length (8), both little-endian, then a message of that length. The
 * piece's metadata comes last, under the number after the last shard's.
 */
bool rf_split_piece(const rf_job *job, const struct rf_input_piece *piece, const struct rf_input_request *request,
		    FILE *output, GError **error);
