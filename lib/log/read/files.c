/* Walks folders to find log files, and compares file names across rotation and compression. */
#include "log/read/files.h"

#include "base/error.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool is_standard_input(const char *path)
{
	return strcmp(path, "-") == 0;
}

const char *rf_log_file_name(const struct rf_log_file *file)
{
	return is_standard_input(file->path) ? RF_STANDARD_INPUT_NAME : file->path;
}

/* Strips a leading ./ and what rotation and compression add, as in access.log.1 and access.log-20261101.gz. */
static char *stem_of(const char *name)
{
	g_autoptr(GRegex) additions =
		g_regex_new("^\\./|(\\.\\d{1,3}|[-._]\\d{4}[-_\\d]{4,})?(\\.(gz|zst|xz|bz2))?$", G_REGEX_RAW, 0, NULL);
	return g_regex_replace_literal(additions, name, -1, 0, "", 0, NULL);
}

bool rf_is_same_log(const char *a, const char *b)
{
	g_autofree char *left = stem_of(a), *right = stem_of(b);
	const char *shorter = strlen(left) < strlen(right) ? left : right, *longer = shorter == left ? right : left;
	const char *tail = longer + strlen(longer) - strlen(shorter);
	return g_str_equal(tail, shorter) && (tail == longer || tail[-1] == '/');
}

static void free_file(void *data)
{
	struct rf_log_file *file = data;
	if (file->fd >= 0)
		close(file->fd);
	g_free(file->path);
	g_free(file);
}

static void add_file(GPtrArray *files, const char *path, const struct stat *status, bool in_folder)
{
	struct rf_log_file file = { g_strdup(path), RF_ABSENT, in_folder, .fd = -1 };
	if (S_ISREG(status->st_mode)) {
		file.size_bytes = status->st_size;
		file.device = status->st_dev;
		file.inode = status->st_ino;
		file.changed_ns = rf_changed_ns(status);
	}
	g_ptr_array_add(files, g_memdup2(&file, sizeof(file)));
}

static bool fail_to_open(const char *path, GError **error)
{
	int cause = errno;
	g_set_error(error, RF_ERROR, cause == ENOENT ? RF_ERROR_CHANGED : RF_ERROR_INPUT, "%s: cannot open it: %s",
		    path, g_strerror(cause));
	return false;
}

/* The chain of folders above the current one, which reveals a loop of symbolic links. */
struct ancestor {
	const struct stat *status;
	const struct ancestor *parent;
};

static bool add_path(GPtrArray *files, const char *path, const struct ancestor *parent, GError **error);

/* tools/spark/ratefit-spark has the same names, here and for tables. */
bool rf_is_bookkeeping(const char *name)
{
	return g_str_has_suffix(name, "_$folder$") || (*name == '.' && g_str_has_suffix(name, ".crc")) ||
	       (*name == '_' &&
		g_regex_match_simple("^_(SUCCESS|(common_|spark_)?metadata|temporary|(started|committed)_.*)$", name,
				     G_REGEX_RAW, 0));
}

const char *rf_versioned_table(const char *name)
{
	if (g_str_has_suffix(name, ".metadata.json") &&
	    g_regex_match_simple("^(v\\d+\\.|\\d{5}-)", name, G_REGEX_RAW, 0))
		return "an Iceberg";
	return g_str_equal(name, "_delta_log") ? "a Delta" : g_str_equal(name, ".hoodie") ? "a Hudi" : NULL;
}

static bool check_no_table(const char *folder, const char *name, GError **error)
{
	return !rf_versioned_table(name) ||
	       rf_fail_at(error, folder, 0, RF_VERSIONED_TABLE_FORMAT, rf_versioned_table(name));
}

static bool add_folder(GPtrArray *files, const char *path, const struct ancestor *self, GError **error)
{
	for (const struct ancestor *above = self->parent; above; above = above->parent)
		if (above->status->st_dev == self->status->st_dev && above->status->st_ino == self->status->st_ino)
			return true;
	DIR *folder = opendir(path);
	if (!folder)
		return fail_to_open(path, error);
	bool listed = true;
	for (const struct dirent *entry; listed && (entry = readdir(folder));) {
		g_autofree char *child = g_build_filename(path, entry->d_name, NULL);
		listed = check_no_table(path, entry->d_name, error);
		if (listed && entry->d_name[0] != '.' && !rf_is_bookkeeping(entry->d_name))
			listed = add_path(files, child, self, error);
	}
	closedir(folder);
	return listed;
}

/* In a folder, hidden files, devices and pipes are no logs: access.log is often a link to /dev/stdout. */
static bool add_path(GPtrArray *files, const char *path, const struct ancestor *parent, GError **error)
{
	struct stat status;
	if (stat(path, &status) != 0)
		return fail_to_open(path, error);
	if (S_ISDIR(status.st_mode))
		return add_folder(files, path, &(struct ancestor){ &status, parent }, error);
	if (S_ISREG(status.st_mode) || !parent)
		add_file(files, path, &status, parent);
	return true;
}

/* A shell's wildcard names all that a folder holds, so one of several paths is judged as it would be in there. */
static bool add_one_of_several(GPtrArray *files, const char *path, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
	return check_no_table(folder, name, error) && (rf_is_bookkeeping(name) || add_path(files, path, NULL, error));
}

static int by_path(const void *a, const void *b)
{
	const struct rf_log_file *const *left = a, *const *right = b;
	return strcmp((*left)->path, (*right)->path);
}

GPtrArray *rf_log_list_files(const char *const *paths, GError **error)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(free_file);
	for (const char *const *path = paths; *path; path++) {
		if (is_standard_input(*path))
			add_file(files, *path, &(struct stat){ 0 }, false);
		else if (!(paths[1] ? add_one_of_several(files, *path, error) : add_path(files, *path, NULL, error)))
			return NULL;
	}
	if (files->len == 0) {
		rf_fail_at(error, paths[0] ? paths[0] : "input", 0,
			   "the folder holds no file (name the logs, or - for standard input)");
		return NULL;
	}
	g_ptr_array_sort(files, by_path);
	return g_steal_pointer(&files);
}
