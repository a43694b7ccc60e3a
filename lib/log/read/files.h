/* Lists the log files that the user's paths stand for, with the identity and size of each. */
#pragma once

#include "base/units.h"

#include <sys/stat.h>

#define RF_STANDARD_INPUT_NAME "standard input"

/* What became of a file after its snapshot (log/read/snapshot.h). */
enum rf_file_change {
	RF_FILE_UNCHANGED,
	RF_FILE_REPLACED, /* its name is gone, or leads to another file */
	RF_FILE_TRUNCATED,
	RF_FILE_UNFINISHED, /* an archive that is still being written */
};

struct rf_log_file {
	char *path; /* "-" is standard input */
	int64_t size_bytes; /* nothing past it is read; RF_ABSENT for a pipe */
	bool in_folder; /* found in a folder, not named by the user */
	dev_t device;
	ino_t inode;
	int64_t changed_ns; /* when it was last written or renamed */

	int fd; /* if not -1, the file is held open and read through this, not by its name */
	bool is_private; /* `fd` is a copy that nothing else can change */
	uint64_t tail_hash; /* with `fd`: of the last bytes before `size_bytes` */
	enum rf_file_change change;
	const char *original_path; /* if set, the file is a download of this; borrowed */
};

/*
 * Returns a struct rf_log_file for every file of `paths` (files, folders or "-"; ends in NULL), sorted by path. It
 * opens none. A path that does not exist is RF_ERROR_CHANGED, since a rotation may be under way.
 */
GPtrArray *rf_log_list_files(const char *const *paths, GError **error);

/* Whether Spark, Hive or Hadoop leave a file or folder of this name beside a table's files. */
bool rf_is_bookkeeping(const char *name);
/* Returns "a Delta" or the like if the name shows a table whose files keep its earlier versions; else NULL. */
const char *rf_versioned_table(const char *name);
#define RF_VERSIONED_TABLE_FORMAT                                                                                  \
	"it is %s table, whose files also hold rows that were replaced or deleted (export the table, or name its " \
	"data files if it was only ever added to)"

/* Returns the file's name as messages show it. */
const char *rf_log_file_name(const struct rf_log_file *file);

/* Whether two names differ only in what rotation and compression add, or in that one is relative. */
bool rf_is_same_log(const char *a, const char *b);

static inline bool rf_log_file_is_pipe(const struct rf_log_file *file)
{
	return file->size_bytes == RF_ABSENT;
}

static inline bool rf_is_same_file(const struct rf_log_file *a, const struct rf_log_file *b)
{
	return a->device == b->device && a->inode == b->inode;
}

static inline int64_t rf_changed_ns(const struct stat *status)
{
	return status->st_ctim.tv_sec * INT64_C(1000000000) + status->st_ctim.tv_nsec;
}
