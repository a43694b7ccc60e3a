/* Reads a file's bytes through any compression and tar. Each layer is a stream that reads the one below. */
#pragma once

#include "base/str.h"

#include <stdatomic.h>
#include <stdint.h>

#define RF_STREAM_HEAD_BYTES 512

typedef struct rf_stream rf_stream;

/* The open file at the bottom, which all the layers over it share. */
struct rf_raw_file {
	int fd;
	int64_t size_bytes; /* where reading stops, even if the file has grown; RF_ABSENT for a pipe */
	int64_t position;
	_Atomic int64_t *progress_bytes;
	char *problem; /* the first failure, after which every layer is at its end; its owner frees it */
};

/* Sets the problem, unless there is one. */
void rf_raw_file_fail(struct rf_raw_file *raw_file, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* A scratch file has no name, and lasts until it is closed. A failure sets the problem; opening then gives -1. */
int rf_raw_file_open_scratch(struct rf_raw_file *raw_file);
void rf_raw_file_write_scratch(struct rf_raw_file *raw_file, int fd, struct rf_str bytes);

/* Opens the file's decompressed content. The stream borrows `raw_file`. */
rf_stream *rf_stream_open(struct rf_raw_file *raw_file);
void rf_stream_close(rf_stream *stream);

/* Returns fewer than `bytes` only at the end. */
size_t rf_stream_read(rf_stream *stream, char *into, size_t bytes);
/* Shows the first bytes. It may be called only before the first read. */
struct rf_str rf_stream_head(rf_stream *stream);
/* Whether the content is the file's own bytes, so that it can also be read at any offset. */
bool rf_stream_is_plain(const rf_stream *stream);
bool rf_stream_is_tar(rf_stream *stream);

typedef struct rf_tar rf_tar;

/* Takes over the stream. */
rf_tar *rf_tar_open(rf_stream *stream);
void rf_tar_close(rf_tar *tar);
/* Returns the next regular file, decompressed, or NULL. Close it before the next call; `name` lasts until then. */
rf_stream *rf_tar_next(rf_tar *tar, const char **name);

/* Reads at an offset; fewer than `bytes` at the end, or -1 with errno set. */
ssize_t rf_read_at(int fd, char *into, size_t bytes, int64_t offset);
