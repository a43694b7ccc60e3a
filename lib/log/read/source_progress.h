/*
 * Tracks the reading of one source: the task says what was decided for it beforehand, and the progress gathers its
 * hashes and counts while workers parse its chunks.
 */
#pragma once

#include "log/detect/later_fields.h"
#include "log/read/chunk.h"

#include <pthread.h>
#include <xxhash.h>

/* The hash of a source's first `bytes`. */
struct rf_prefix_hash {
	int64_t bytes;
	uint64_t hash;
};

/* A task outlives a read round (see reader.c), so that a later round can use what an earlier one found. */
struct rf_source_task {
	struct rf_source *source; /* as the latest round left it */
	GArray *prefix_hashes; /* struct rf_prefix_hash, by size: a round that hashes fills them; may be NULL */
	char *duplicate_of;
	int known;
	int64_t resume_offset;
	/* Orders different sources that begin alike; it goes into the source's struct rf_origin. */
	uint64_t tiebreak_hash;
	struct rf_later_fields *later_fields; /* from the last chunk that has any; may be NULL */
};

/* A copy of another source of this run is parsed, to count its requests. A copy from an earlier run is skipped. */
static inline bool rf_source_task_is_skipped(const struct rf_source_task *task)
{
	return task->duplicate_of && task->known >= 0;
}

void rf_source_task_free(struct rf_source_task *task);

/* Each chunk in flight holds a reference. Dropping the last one completes the source's counts and hashes. */
struct rf_source_progress {
	struct rf_source_task *task;
	GPtrArray *parsers; /* the last is the current one */
	int64_t text_offset, offset; /* where the text starts, and how much content is used up */
	XXH3_state_t *hash; /* NULL unless the source is still to be identified */
	bool is_identified;
	guint prefix_hashes_done, checkpoints_done;
	pthread_mutex_t lock; /* guards `chunks`, the source's days and the task's later fields */
	GArray *chunks; /* struct rf_chunk_counts */
};

/* Starts a reading of the task's source, and replaces `task->source` with an empty one. */
struct rf_source_progress *rf_source_progress_new(struct rf_source_task *task, const char *name, bool identify);
struct rf_source_progress *rf_source_progress_ref(struct rf_source_progress *progress);
void rf_source_progress_unref(struct rf_source_progress *progress);

/* Advances the offset past the next bytes of content, and hashes them if the source is to be identified. */
void rf_source_progress_advance(struct rf_source_progress *progress, const char *content, size_t bytes);
/* Before any advance: has the source identified by this text, in place of its content. */
void rf_source_progress_identify(struct rf_source_progress *progress, struct rf_str digest);
/* Adds the counts of the chunk that was just parsed. Any thread may call it. */
void rf_source_progress_add(struct rf_source_progress *progress, const struct rf_chunk_parser *parsed);
/* Takes over `later`, which may be NULL. Any thread may call it. */
void rf_source_progress_note_fields(struct rf_source_progress *progress, struct rf_later_fields *later);
