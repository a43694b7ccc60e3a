/*
 * Encodes a block of requests, with the names that it uses, as bytes, and decodes it again. The bytes stand alone and
 * read the same on any machine, so they can be stored or sent to another process; docs/store.md describes them.
 *
 *	struct rf_str bytes = rf_encode(encoder, block, names, identity_samples);
 *	struct rf_decoded *decoded = rf_decode(decoder, bytes, RF_WITH(STATUS), &fault);
 *	rf_decoded_intern(decoded, RF_FIELD_CALLER, other_names);
 *
 * An encoder or a decoder belongs to one thread, and its result lasts until its next call.
 */
#pragma once

#include "base/calendar.h"
#include "log/format/identity_sample.h"
#include "trace/block.h"
#include "trace/names.h"

#define RF_ARRIVAL_BOUND_US (INT64_C(1) << 58) /* either side of 1970: past the year 11,000 */

typedef struct rf_encoder rf_encoder;

rf_encoder *rf_encoder_new(void);
void rf_encoder_free(rf_encoder *encoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_encoder, rf_encoder_free)

/*
 * Encodes every column of a block that has rows, arrivals and callers. `names` holds, by field, the dictionary of
 * each named column. The result is empty if one column's names pass 256 MiB.
 */
struct rf_str rf_encode(rf_encoder *encoder, const struct rf_block *block, rf_names *const *names,
			struct rf_identity_samples identity_samples);

/* The names of one column. Each is followed by a NUL; it need not be valid UTF-8, and may be listed twice. */
struct rf_name_list {
	struct rf_str *texts;
	size_t count;
};

struct rf_decoded {
	struct rf_block block; /* a named column holds indexes into its list, until it is interned */
	struct rf_name_list names[RF_FIELD_COUNT];
	struct rf_identity_samples identity_samples;
};

typedef struct rf_decoder rf_decoder;

rf_decoder *rf_decoder_new(void);
void rf_decoder_free(rf_decoder *decoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_decoder, rf_decoder_free)

/* Enough of a block's start for rf_encoded_bytes_needed(). */
#define RF_ENCODED_HEAD_BYTES 1312

/* How much of the block, from its start, rf_decode() reads for `wanted`: the columns in most demand come first. */
size_t rf_encoded_bytes_needed(struct rf_str head, rf_fields wanted);

/*
 * Decodes the arrivals, the callers, the identity samples and the `wanted` columns; a column with no value is NULL. Any
 * bytes are safe: if they are no valid block, it returns NULL and sets `fault` to a static phrase.
 */
struct rf_decoded *rf_decode(rf_decoder *decoder, struct rf_str bytes, rf_fields wanted, const char **fault);

/* Drops the flagged rows, with their identity samples and the names that only they used. */
void rf_decoded_drop(struct rf_decoded *decoded, const bool *dropped);
/* Drops the rows that arrived outside `span`, in the same way. */
void rf_decoded_keep_span(struct rf_decoded *decoded, struct rf_span span);
/* Adds a column's names to `names`, and puts their ids in the column. */
void rf_decoded_intern(struct rf_decoded *decoded, enum rf_field field, rf_names *names);
