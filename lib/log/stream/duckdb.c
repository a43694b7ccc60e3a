/* Starts duckdb with settings that confine it, reads its output, and turns the way it ended into a message. */
#include "log/stream/duckdb.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEAST_MEMORY_BYTES (INT64_C(48) << 20)
#define MESSAGE_BYTES 200

/* One thread keeps the rows in order with no buffer. */
#define SETTINGS                                                                                      \
	"SET autoinstall_known_extensions = false; SET autoload_known_extensions = false; "           \
	"SET threads = 1; SET temp_directory = ''; SET memory_limit = '%" G_GINT64_FORMAT " bytes'; " \
	"SET allowed_paths = [" RF_DUCKDB_FILE ", '/dev/stdout']; SET enable_external_access = false; "

/* COPY streams, where a plain query would hold all its rows. No cell is quoted, and there is only one. */
#define COPY_OUT                                                                                                   \
	"COPY (%s) TO '/dev/stdout' (FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\t', USE_TMP_FILE " \
	"false)"

void rf_duckdb_append_text(GString *sql, const char *text)
{
	g_autoptr(GString) valid = g_string_new("");
	rf_append_valid_utf8(valid, rf_str_of(text));
	g_string_replace(valid, "'", "''", 0);
	g_string_append_printf(sql, "'%s'", valid->str);
}

void rf_duckdb_start(struct rf_duckdb *duckdb, const char *query)
{
	rf_duckdb_stop(duckdb);
	g_autofree char *program = g_find_program_in_path("duckdb");
	if (!program)
		rf_raw_file_fail(duckdb->raw_file,
				 "it is a Parquet file, and reading one needs the duckdb program "
				 "(put DuckDB 1.3 or later on the PATH, or export JSON lines or CSV)");
	if (duckdb->raw_file->problem || (duckdb->messages_fd = rf_raw_file_open_scratch(duckdb->raw_file)) < 0)
		return;
	g_autofree char *sql = g_strdup_printf(SETTINGS COPY_OUT, MAX(duckdb->memory_bytes, LEAST_MEMORY_BYTES), query);
	const char *words[] = { program, "-init", "/dev/null", "-batch", "-bail", "-c", sql, NULL };
	g_autoptr(GError) error = NULL;
	if (g_spawn_async_with_pipes_and_fds(NULL, words, NULL,
					     G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL, NULL,
					     duckdb->fd, -1, duckdb->messages_fd, NULL, NULL, 0, &duckdb->child, NULL,
					     &duckdb->rows_fd, NULL, &error))
		return;
	close(duckdb->messages_fd);
	rf_raw_file_fail(duckdb->raw_file, "cannot run duckdb to read it: %s", error->message);
}

/* Returns the wait status. */
static int wait_for_end(struct rf_duckdb *duckdb)
{
	int status = 0;
	close(duckdb->rows_fd);
	if (TEMP_FAILURE_RETRY(waitpid(duckdb->child, &status, 0)) < 0)
		status = W_EXITCODE(1, 0);
	duckdb->child = 0;
	return status;
}

void rf_duckdb_stop(struct rf_duckdb *duckdb)
{
	if (!duckdb->child)
		return;
	kill(duckdb->child, SIGKILL);
	wait_for_end(duckdb);
	close(duckdb->messages_fd);
}

/* A message ends at its first quote, since what duckdb quotes may be a value of the log. The one in "don't" is none. */
static size_t bytes_before_quote(const char *message)
{
	size_t bytes = strcspn(message, "\n'\"");
	while (bytes && g_str_has_prefix(message + bytes - 1, "n't "))
		bytes += 1 + strcspn(message + bytes + 1, "\n'\"");
	return bytes;
}

static void report_failure(const struct rf_duckdb *duckdb, int status)
{
	char text[2 * MESSAGE_BYTES] = { 0 };
	rf_read_at(duckdb->messages_fd, text, sizeof(text) - 1, 0);
	char *message = text + (g_str_has_prefix(text, "-- Loading") ? strcspn(text, "\n") : 0);
	g_strchug(message);
	message[MIN(bytes_before_quote(message), MESSAGE_BYTES)] = '\0';
	g_strchomp(message);
	if (WIFSIGNALED(status))
		rf_raw_file_fail(duckdb->raw_file, "duckdb died while it read this Parquet file: %s (try again)",
				 g_strsignal(WTERMSIG(status)));
	else if (strstr(message, "Out of Memory"))
		rf_raw_file_fail(duckdb->raw_file, "duckdb needs more memory for this Parquet file (raise --memory, "
						   "lower --threads, or export smaller row groups)");
	else if (strstr(message, "Invalid string encoding"))
		rf_raw_file_fail(duckdb->raw_file,
				 "a text column of this Parquet file has bytes that are not UTF-8 (export it as "
				 "binary; in ClickHouse, set output_format_parquet_string_as_string = 0)");
	else
		rf_raw_file_fail(duckdb->raw_file,
				 "duckdb cannot read this Parquet file: %s (fetch it again if it is damaged; DuckDB "
				 "must be 1.3 or later)",
				 *message ? message : "it gives no reason");
}

size_t rf_duckdb_read(struct rf_duckdb *duckdb, char *into, size_t bytes)
{
	size_t done = 0;
	while (duckdb->child && done < bytes) {
		ssize_t got = TEMP_FAILURE_RETRY(read(duckdb->rows_fd, into + done, bytes - done));
		if (got > 0) {
			done += (size_t)got;
			continue;
		}
		int status = wait_for_end(duckdb);
		if (status != 0 || got < 0)
			report_failure(duckdb, status);
		close(duckdb->messages_fd);
	}
	return done;
}
