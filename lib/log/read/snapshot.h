/*
 * Reads a live log folder as it was at one moment, while a gateway appends to it and logrotate renames, copies,
 * truncates and compresses its files. A snapshot fixes each file's identity and size. If a file then loses bytes that
 * were to be read, the work starts again on a new snapshot.
 *
 *	rf_log_with_snapshot(paths, read_files, context, error);
 *
 * Here read_files() is an rf_snapshot_reader that calls rf_log_read().
 */
#pragma once

#include "log/read/files.h"

/* This callback is called again, and must start afresh, whenever it fails with RF_ERROR_CHANGED. */
typedef bool rf_snapshot_reader(void *context, const GPtrArray *files, GError **error);

bool rf_log_with_snapshot(const char *const *paths, rf_snapshot_reader *read, void *context, GError **error);

/* Returns a descriptor to close, or -1 with errno set. Sets `file->change` if the path now names another file. */
int rf_log_file_open(struct rf_log_file *file);
/* After reading through `fd`, sets `file->change` if what was read cannot be trusted. */
void rf_log_file_verify(struct rf_log_file *file, int fd, bool reading_failed);
/* Fails with RF_ERROR_CHANGED if `file->change` is set. */
bool rf_log_file_require_unchanged(const struct rf_log_file *file, GError **error);
/* Copies the content to a scratch file, which is read from then on. So a pipe can be read twice. */
bool rf_log_file_keep_copy(struct rf_log_file *file, GError **error);
