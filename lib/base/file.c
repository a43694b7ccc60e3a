/* Reads a whole file or standard input into memory, up to a size limit. */
#include "base/file.h"

#include <errno.h>
#include <stdio.h>

/* Returns 0 or an errno. */
static int append_file(GString *text, const char *path, size_t enough_bytes)
{
	FILE *file = g_str_equal(path, "-") ? stdin : fopen(path, "rbe");
	if (!file)
		return errno;
	char buffer[1 << 14];
	while (text->len < enough_bytes && !feof(file) && !ferror(file))
		g_string_append_len(text, buffer, (gssize)fread(buffer, 1, sizeof(buffer), file));
	int failure = ferror(file) ? errno : 0;
	if (file != stdin)
		(void)fclose(file);
	return failure;
}

GString *rf_read_file(const char *path, size_t most_bytes, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	int failure = append_file(text, path, most_bytes + 1);
	if (failure)
		rf_fail_at(error, path, 0, "%s", g_strerror(failure));
	else if (text->len > most_bytes)
		rf_fail_at(error, path, 0, "larger than %zu MiB (is it the right file?)", most_bytes >> 20);
	else
		return g_steal_pointer(&text);
	return NULL;
}
