/*
 * Compares sources that begin with the same bytes, to tell copies and grown copies from different logs. A known source
 * is one that an earlier run read, of which only hashes remain.
 */
#pragma once

#include "log/read/source_progress.h"

/* `tasks` holds a struct rf_source_task for each source, whose content must have been hashed. */

/* Whether a source begins with at least the first half of a known source, although their first requests differ. */
bool rf_sources_begin_like_known(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count);
/*
 * Requests each source's hash at the length of every shorter source that begins alike. Returns whether any was
 * requested, in which case another read round must compute them.
 */
bool rf_request_prefix_hashes(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count);
/* Once those hashes are computed, sets each task's `duplicate_of`, `known`, `resume_offset` and `tiebreak_hash`. */
void rf_decide_reading(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count);
