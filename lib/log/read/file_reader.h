/*
 * A tap hands out the pieces of one file to any number of workers. A plain file of lines is read by all at once,
 * each at its own offset. Anything else is decompressed by one at a time, while the others parse.
 */
#pragma once

#include "log/format/detect.h"
#include "log/read/source_progress.h"
#include "log/read/stream.h"

/* Text with padding after it. A zeroed struct is empty. */
struct rf_buffer {
	char *bytes;
	size_t length, capacity;
};

/* What one round of reading asks of every tap. */
struct rf_read_round {
	const rf_detector *detector;
	bool identify;
	size_t chunk_bytes;
	_Atomic int64_t done_bytes;
	/* Hears of each source that has a request. False ends the round. */
	bool (*on_source_start)(void *context, const struct rf_source *source);
	void *context;
};

struct rf_file_reader {
	struct rf_log_file *file;
	GPtrArray *tasks; /* struct rf_source_task, one for each source in the file */
	char *problem; /* with the name of the source */

	pthread_mutex_t lock;
	struct rf_file_reader_state *state; /* NULL before a round starts and after it ends */
	bool started;
};

/* Returns the piece's source, to be let go after parsing; NULL at the end. The text lives in `buffer`. */
struct rf_source_progress *rf_file_reader_next(struct rf_file_reader *file_reader, struct rf_read_round *read_round,
					       struct rf_buffer *buffer, struct rf_workspace *work,
					       struct rf_chunk *chunk);
/* Once no worker uses it: makes it ready for another round. */
void rf_file_reader_rewind(struct rf_file_reader *file_reader);
