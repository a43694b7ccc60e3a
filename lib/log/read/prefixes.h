/* Sources whose bytes begin alike: copies, grown copies, or different sources that need an order. */
#pragma once

#include "log/read/source_progress.h"

/* All three take the plans of identified sources. */

/* Whether a source begins with at least the first half of known content that has another first request. */
bool rf_sources_begin_like_known(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count);
/*
 * Asks each source for its hash at the length of every shorter one that begins alike, and returns whether there is any
 * such question.
 */
bool rf_request_prefix_hashes(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count);
/* With those answered: what to skip, where to resume, and what tells twins apart. */
void rf_decide_reading(const GPtrArray *tasks, const struct rf_known_source *known, size_t known_count);
