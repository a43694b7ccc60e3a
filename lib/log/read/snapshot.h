/*
 * Reads a live log folder as it was at one moment, while a gateway appends to it and logrotate renames, copies,
 * truncates and compresses its files. A snapshot fixes each file's identity and size. If a file then loses bytes that
 * were to be read, the work starts again on a new snapshot.
 *
 *	static bool count(void *context, const GPtrArray *files, GError **error) { ... rf_log_read(files, ...) ... }
 *	rf_log_with_snapshot(paths, count, context, error);
 */
#pragma once

#include "log/read/files.h"

/* It is called again, and must then start afresh, whenever it fails with RF_ERROR_CHANGED. */
typedef bool rf_snapshot_reader(void *context, const GPtrArray *files, GError **error);

bool rf_log_with_snapshot(const char *const *paths, rf_snapshot_reader *read, void *context, GError **error);

/* A descriptor to close, or -1 with errno set. It notes in the file if its name leads elsewhere now. */
int rf_log_file_open(struct rf_log_file *file);
/* After reading through `fd`: notes in the file whether what was read can be trusted. */
void rf_log_file_verify(struct rf_log_file *file, int fd, bool reading_failed);
/* Fails with RF_ERROR_CHANGED if either of those noted a change. */
bool rf_log_file_require_unchanged(const struct rf_log_file *file, GError **error);
/* Copies the content to a scratch file, which is read from then on. So a pipe can be read twice. */
bool rf_log_file_keep_copy(struct rf_log_file *file, GError **error);
