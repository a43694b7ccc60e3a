/* The reading of one source: what is decided for it beforehand, and what it finds. */
#pragma once

#include "log/read/chunk.h"

#include <pthread.h>
#include <xxhash.h>

/* The hash of a source's first `bytes`. */
struct rf_probe {
	int64_t bytes;
	uint64_t hash;
};

/* It outlives a round of reading, so that a later round can use what an earlier one found. */
struct rf_plan {
	struct rf_source *source; /* as the latest round left it */
	GArray *probes; /* struct rf_probe, by size: a round that hashes fills them; may be NULL */
	char *duplicate_of;
	int known;
	int64_t resume_offset;
	uint64_t twin;
};

/* A copy of another source of this run is parsed, so that its requests are counted. One of known content is not. */
static inline bool rf_plan_is_skipped(const struct rf_plan *plan)
{
	return plan->duplicate_of && plan->known >= 0;
}

void rf_plan_free(struct rf_plan *plan);

/* Shared by the source's pieces. The last to let go of it completes the source. */
struct rf_intake {
	struct rf_plan *plan;
	GPtrArray *parsers; /* the last is the current one */
	int64_t text_offset, offset; /* where the text starts, and how much content is used up */
	XXH3_state_t *hash; /* NULL unless the source is to be identified */
	guint probes_done, marks_done;
	pthread_mutex_t lock; /* for `pieces` and the source's days */
	GArray *pieces; /* struct rf_piece_counts */
};

/* Gives the plan a new source. */
struct rf_intake *rf_intake_new(struct rf_plan *plan, const char *name, bool identify);
struct rf_intake *rf_intake_ref(struct rf_intake *intake);
void rf_intake_unref(struct rf_intake *intake);

/* Moves on past the next bytes of content. */
void rf_intake_pass(struct rf_intake *intake, const char *content, size_t bytes);
/* From any thread. */
void rf_intake_add(struct rf_intake *intake, const struct rf_piece_parser *parsed);
