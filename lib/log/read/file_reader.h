/*
 * A file reader hands out one file's chunks (runs of whole records) to any number of workers. An uncompressed file of
 * lines is read by all at once, each at its own offset. Any other is read by one at a time, while the others parse.
 */
#pragma once

#include "log/detect/detect.h"
#include "log/read/source_progress.h"
#include "log/stream/stream.h"

/* Text with padding after it. A zeroed struct is empty. */
struct rf_buffer {
	char *bytes;
	size_t length, capacity;
};

/* A read round is one visit to all the files (see reader.c). This is what its file readers share. */
struct rf_read_round {
	const rf_detector *detector;
	bool identify, with_later_fields;
	size_t chunk_bytes;
	int64_t converter_memory_bytes; /* for each file */
	_Atomic int64_t done_bytes;
	/* Called for each source that has a request, once its format is known. Returning false ends the round. */
	bool (*on_source_start)(void *context, const struct rf_source *source);
	void *context;
};

struct rf_file_reader {
	struct rf_log_file *file;
	GPtrArray *tasks; /* struct rf_source_task, one for each source in the file */
	char *problem; /* the first error, with the name of its source */

	pthread_mutex_t lock;
	struct rf_file_reader_state *state; /* NULL before a round starts and after it ends */
	bool started;
};

/*
 * Fills `chunk`, whose text lives in `buffer`. Returns a reference to its source's progress, to be dropped after
 * parsing; or NULL at the end of the file.
 */
struct rf_source_progress *rf_file_reader_next(struct rf_file_reader *file_reader, struct rf_read_round *read_round,
					       struct rf_buffer *buffer, struct rf_batch *batch,
					       struct rf_chunk *chunk);
/* Makes the reader ready for another round. No worker may be using it. */
void rf_file_reader_rewind(struct rf_file_reader *file_reader);
