/* Takes snapshots of live log files by holding them open, detects rotation and truncation, and retries the reading. */
#include "log/read/snapshot.h"

#include "base/error.h"
#include "log/stream/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xxhash.h>

#define MOST_HELD_FILES 400 /* two snapshots fit the usual limit of 1,024 descriptors */
#define TAIL_BYTES 512
#define COPY_BYTES ((size_t)256 << 10)
#define RECENT_US (5 * RF_SECOND_US) /* a file that changed so lately may be changing still */
#define MOST_LISTINGS 8 /* each waits twice as long as the one before, from a millisecond */
#define MOST_READINGS 20
#define WRITER_PAUSE_US (100 * RF_MS_US) /* a compressor that adds nothing for so long has finished */
#define MOST_WRITER_WAIT_US (10 * RF_MINUTE_US)

static bool is_recent(const struct rf_log_file *file)
{
	return g_get_real_time() - file->changed_ns / 1000 < RECENT_US;
}

int rf_log_file_open(struct rf_log_file *file)
{
	if (file->fd >= 0 || g_str_equal(file->path, "-"))
		return fcntl(file->fd >= 0 ? file->fd : STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	int fd = open(file->path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	if (rf_log_file_is_pipe(file) || (fd < 0 && errno != ENOENT))
		return fd;
	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_dev == file->device && status.st_ino == file->inode)
		return fd;
	if (fd >= 0)
		close(fd);
	file->change = RF_FILE_REPLACED;
	errno = ENOENT;
	return -1;
}

/* Hashes the bytes before `size_bytes`. The hash reveals a truncation even if the file has since grown back. */
static uint64_t hash_tail(int fd, int64_t size_bytes)
{
	char tail[TAIL_BYTES];
	int64_t bytes = MIN(size_bytes, TAIL_BYTES);
	ssize_t got = rf_read_at(fd, tail, (size_t)bytes, size_bytes - bytes);
	return XXH3_64bits(tail, (size_t)MAX(got, 0));
}

static int64_t size_now(int fd)
{
	struct stat status;
	return fstat(fd, &status) == 0 ? status.st_size : RF_ABSENT;
}

/* A file that is not held open has no tail hash to compare, so any change to it counts. */
static bool was_truncated(const struct rf_log_file *file, int fd)
{
	struct stat status;
	if (file->fd >= 0)
		return hash_tail(fd, file->size_bytes) != file->tail_hash;
	return fstat(fd, &status) == 0 && rf_changed_ns(&status) != file->changed_ns;
}

static bool is_growing(const struct rf_log_file *file, int fd)
{
	if (is_recent(file) && size_now(fd) == file->size_bytes)
		g_usleep(WRITER_PAUSE_US);
	return size_now(fd) > file->size_bytes;
}

void rf_log_file_verify(struct rf_log_file *file, int fd, bool reading_failed)
{
	if (rf_log_file_is_pipe(file) || file->is_private)
		return;
	if (was_truncated(file, fd))
		file->change = RF_FILE_TRUNCATED;
	else if (reading_failed && is_growing(file, fd))
		file->change = RF_FILE_UNFINISHED;
}

bool rf_log_file_require_unchanged(const struct rf_log_file *file, GError **error)
{
	if (file->change == RF_FILE_UNCHANGED)
		return true;
	g_set_error(error, RF_ERROR, RF_ERROR_CHANGED,
		    "%s: it keeps changing while it is read (try again when its rotation has ended, or read a copy)",
		    file->path);
	return false;
}

/* Returns how many bytes it copied, or -1 with errno set. */
static int64_t copy_content(const struct rf_log_file *file, int from, int to)
{
	g_autofree char *bytes = g_malloc(COPY_BYTES);
	for (int64_t copied = 0;;) {
		ssize_t got =
			rf_log_file_is_pipe(file)
				? TEMP_FAILURE_RETRY(read(from, bytes, COPY_BYTES))
				: rf_read_at(from, bytes, MIN(COPY_BYTES, (size_t)(file->size_bytes - copied)), copied);
		if (got <= 0)
			return got < 0 ? -1 : copied;
		for (ssize_t done = 0, put; done < got; done += put)
			if ((put = TEMP_FAILURE_RETRY(write(to, bytes + done, (size_t)(got - done)))) < 0)
				return -1;
		copied += got;
	}
}

bool rf_log_file_keep_copy(struct rf_log_file *file, GError **error)
{
	g_autofree char *path = NULL;
	int copy = g_file_open_tmp("ratefit-XXXXXX", &path, error);
	if (copy < 0)
		return false;
	unlink(path);
	int original = rf_log_file_open(file);
	int64_t size_bytes = original >= 0 ? copy_content(file, original, copy) : -1;
	int cause = errno;
	if (original >= 0) {
		rf_log_file_verify(file, original, false);
		close(original);
	}
	if (file->fd >= 0)
		close(file->fd);
	file->fd = copy;
	file->size_bytes = MAX(size_bytes, 0);
	file->is_private = true;
	return rf_log_file_require_unchanged(file, error) &&
	       (size_bytes >= 0 ||
		rf_fail_at(error, rf_log_file_name(file), 0, "cannot copy it to %s: %s (TMPDIR says where)",
			   g_get_tmp_dir(), g_strerror(cause)));
}

static int latest_first(const void *a, const void *b)
{
	return RF_COMPARE((*(struct rf_log_file *const *)b)->changed_ns, (*(struct rf_log_file *const *)a)->changed_ns);
}

static size_t most_held_files(void)
{
	struct rlimit limit;
	return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? MIN(limit.rlim_cur * 2 / 5, MOST_HELD_FILES) : 0;
}

/* An open file survives being renamed or deleted. Those that changed last are the likeliest to change again. */
static bool hold_latest(const GPtrArray *files, GError **error)
{
	g_autoptr(GPtrArray) latest = g_ptr_array_new();
	g_ptr_array_extend(latest, (GPtrArray *)files, NULL, NULL);
	g_ptr_array_sort(latest, latest_first);
	for (size_t index = 0, most = MIN(latest->len, most_held_files()); index < most; index++) {
		struct rf_log_file *file = latest->pdata[index];
		if (rf_log_file_is_pipe(file))
			continue;
		file->fd = rf_log_file_open(file);
		if (!rf_log_file_require_unchanged(file, error))
			return false;
		if (file->fd < 0) /* the reader names the cause */
			continue;
		file->size_bytes = size_now(file->fd);
		file->tail_hash = hash_tail(file->fd, file->size_bytes);
		/* Some file systems give every file a size of 0. Such a file is read as a pipe is. */
		if (file->size_bytes == 0 && rf_read_at(file->fd, &(char){ 0 }, 1, 0) != 0 && size_now(file->fd) == 0)
			file->size_bytes = RF_ABSENT;
	}
	return true;
}

static GPtrArray *list_and_hold(const char *const *paths, GError **error)
{
	g_autoptr(GPtrArray) files = rf_log_list_files(paths, error);
	return files && hold_latest(files, error) ? g_steal_pointer(&files) : NULL;
}

/* Whether no file of `earlier` was renamed or truncated by the time of `later`. Both are in the order of paths. */
static bool require_no_rotation(const GPtrArray *earlier, const GPtrArray *later, GError **error)
{
	for (guint index = 0, match = 0; index < earlier->len; index++) {
		struct rf_log_file *file = earlier->pdata[index];
		while (match + 1 < later->len &&
		       strcmp(((struct rf_log_file *)later->pdata[match])->path, file->path) < 0)
			match++;
		const struct rf_log_file *now = later->pdata[match];
		if (!g_str_equal(now->path, file->path) || !rf_is_same_file(file, now))
			file->change = RF_FILE_REPLACED;
		else if (file->fd >= 0)
			rf_log_file_verify(file, file->fd, false);
		if (!rf_log_file_require_unchanged(file, error))
			return false;
	}
	return true;
}

/* A listing takes time, and a rotation during it could hide a file. So where one may be under way, two must agree. */
static GPtrArray *try_snapshot(const char *const *paths, GError **error)
{
	g_autoptr(GPtrArray) files = list_and_hold(paths, error);
	bool is_live = false;
	for (guint index = 0; files && index < files->len && !is_live; index++)
		is_live = is_recent(files->pdata[index]);
	if (!is_live)
		return g_steal_pointer(&files);
	g_autoptr(GPtrArray) again = list_and_hold(paths, error);
	return again && require_no_rotation(files, again, error) ? g_steal_pointer(&again) : NULL;
}

/* Returns whether to try again after a failure, and if so clears its cause. */
static bool may_retry(GError **cause, int tries, int most_tries)
{
	if (tries == most_tries || !g_error_matches(*cause, RF_ERROR, RF_ERROR_CHANGED))
		return false;
	g_clear_error(cause);
	return true;
}

static GPtrArray *take_snapshot(const char *const *paths, GError **error)
{
	GPtrArray *files;
	for (int tries = 1; !(files = try_snapshot(paths, error)) && may_retry(error, tries, MOST_LISTINGS); tries++)
		g_usleep((gulong)RF_MS_US << (tries - 1));
	return files;
}

static void wait_for_archives(const GPtrArray *files)
{
	for (guint index = 0; index < files->len; index++) {
		const struct rf_log_file *file = files->pdata[index];
		int64_t size_bytes = file->size_bytes;
		for (int64_t waited_us = 0; file->change == RF_FILE_UNFINISHED && waited_us < MOST_WRITER_WAIT_US &&
					    size_now(file->fd) > size_bytes;
		     waited_us += WRITER_PAUSE_US) {
			size_bytes = size_now(file->fd);
			g_usleep(WRITER_PAUSE_US);
		}
	}
}

/*
 * Carries a file over to a new snapshot. A pipe cannot be read again, so its copy is reused. A log that was truncated
 * once is copied, before that can happen again.
 */
static bool take_over(struct rf_log_file *file, struct rf_log_file *before, GError **error)
{
	if (!rf_log_file_is_pipe(file))
		return !rf_is_same_file(file, before) || rf_log_file_keep_copy(file, error);
	if (g_str_equal(file->path, before->path)) {
		file->fd = fcntl(before->fd, F_DUPFD_CLOEXEC, 0);
		file->size_bytes = before->size_bytes;
		file->is_private = true;
	}
	return true;
}

static bool take_over_all(const GPtrArray *files, const GPtrArray *previous, GError **error)
{
	for (guint old = 0; previous && old < previous->len; old++) {
		struct rf_log_file *before = previous->pdata[old];
		for (guint index = 0; (before->is_private || before->change == RF_FILE_TRUNCATED) && index < files->len;
		     index++)
			if (!take_over(files->pdata[index], before, error))
				return false;
	}
	return true;
}

bool rf_log_with_snapshot(const char *const *paths, rf_snapshot_reader *read, void *context, GError **error)
{
	g_autoptr(GPtrArray) previous = NULL;
	GError *cause = NULL;
	for (int tries = 1;; tries++) {
		g_autoptr(GPtrArray) files = take_snapshot(paths, &cause);
		if (!files)
			break;
		bool ready = take_over_all(files, previous, &cause);
		if (ready && read(context, files, &cause))
			return true;
		if (!may_retry(&cause, tries, MOST_READINGS))
			break;
		if (!ready)
			continue;
		wait_for_archives(files);
		g_clear_pointer(&previous, g_ptr_array_unref);
		previous = g_steal_pointer(&files);
	}
	g_propagate_error(error, cause);
	return false;
}
