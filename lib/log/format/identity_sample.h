/*
 * Identity samples are a few requests whose address, user agent and user are read whatever columns a command asked for,
 * to tell who stands behind each caller. A line's offset alone selects it, so threads, shards and a resumed file all
 * select the same lines. Stores keep the samples, so the hashes must never change.
 */
#pragma once

#include "base/random.h"
#include "base/str.h"

/* Every line within this many bytes of a source's start is sampled; later ones thin out, to one in 128. */
#define RF_IDENTITY_SAMPLE_HEAD_BYTES (INT64_C(256) << 10)

static inline bool rf_is_identity_sample(uint64_t line_offset)
{
	int64_t odds = (int64_t)MIN(line_offset, (uint64_t)RF_IDENTITY_SAMPLE_HEAD_BYTES * 128);
	return rf_below(line_offset * UINT64_C(0x9e3779b97f4a7c15), odds) < RF_IDENTITY_SAMPLE_HEAD_BYTES;
}

/* As logged, before any masking; each may be empty. */
struct rf_identity {
	struct rf_str caller, address, agent, user;
};

struct rf_identity_sample {
	uint16_t row; /* in its block */
	uint16_t address, agent, user; /* short hashes; 0 where absent, or where that is the caller itself */
	bool private_caller; /* the caller is a private address */
};

/* The samples of one block, in order of row. */
struct rf_identity_samples {
	struct rf_identity_sample *items;
	size_t count;
};

struct rf_identity_sample rf_identity_sample_of(size_t row, const struct rf_identity *identity);
