/*
 * Notices fields that a source gains past its head, as when a server is reloaded with the key in its log format. The
 * source is then read again, with some lines that have them added to its head.
 */
#pragma once

#include "log/request/batch.h"

struct rf_later_fields {
	int64_t offset; /* of the chunk that showed them */
	GString *lines; /* all of that chunk */
	char *flags; /* the --field flags that name them */
};

/* Looks at the last lines of a chunk's padded text. Returns NULL unless they have a field for a role that matters. */
struct rf_later_fields *rf_find_later_fields(const struct rf_parser *parser, struct rf_str text, int64_t offset,
					     struct rf_batch *batch);
void rf_later_fields_free(struct rf_later_fields *later);
