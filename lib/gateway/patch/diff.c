/* Writes a patch's edits as a unified diff. The edits say which lines change, so no lines are compared. */
#include "gateway/patch/internal.h"

#include <stdlib.h>

#define CONTEXT_LINES 3

/* Whole lines of a file, and the text that takes their place. */
struct replacement {
	size_t begin, end;
	GString *text;
};

static size_t end_of_line(const char *text, size_t offset)
{
	offset += strcspn(text + offset, "\n");
	return offset + (text[offset] != '\0');
}

static size_t count_lines(const char *begin, const char *end)
{
	size_t count = end > begin && end[-1] != '\n';

	for (; begin < end; begin++)
		count += *begin == '\n';
	return count;
}

static void append_lines(GString *out, char mark, const char *begin, const char *end)
{
	while (begin < end) {
		const char *line_end = memchr(begin, '\n', (size_t)(end - begin));

		g_string_append_len(g_string_append_c(out, mark), begin, (line_end ? line_end + 1 : end) - begin);
		if (!line_end)
			g_string_append(out, "\n\\ No newline at end of file\n");
		begin = line_end ? line_end + 1 : end;
	}
}

static bool ends_a_line(const GString *text)
{
	return text->len == 0 || text->str[text->len - 1] == '\n';
}

/* Widens a file's edits to whole lines. `shift` is the length of a byte order mark, which extents do not count. */
static GArray *replacements_of(const char *text, size_t shift, const struct rf_edit *edits, size_t count)
{
	GArray *replacements = g_array_new(false, false, sizeof(struct replacement));

	for (size_t i = 0; i < count;) {
		struct replacement lines = { rf_line_start(text, edits[i].extent.begin + shift),
					     .text = g_string_new(NULL) };
		size_t done = lines.begin;

		do {
			g_string_append_len(lines.text, text + done, (gssize)(edits[i].extent.begin + shift - done));
			g_string_append(lines.text, edits[i].text);
			done = edits[i++].extent.end + shift;
			lines.end = rf_line_start(text, done) == done && ends_a_line(lines.text)
					    ? done
					    : end_of_line(text, done);
		} while (i < count && rf_line_start(text, edits[i].extent.begin + shift) <= lines.end);
		g_string_append_len(lines.text, text + done, (gssize)(lines.end - done));
		g_array_append_val(replacements, lines);
	}
	return replacements;
}

static size_t lines_before(const char *text, size_t offset, int count)
{
	for (; count > 0 && offset > 0; count--)
		offset = rf_line_start(text, offset - 1);
	return offset;
}

static size_t lines_after(const char *text, size_t offset, int count)
{
	for (; count > 0; count--)
		offset = end_of_line(text, offset);
	return offset;
}

static void append_hunks(GString *out, const char *text, const GArray *replacements)
{
	const struct replacement *all = &g_array_index(replacements, struct replacement, 0);
	size_t counted_to = 0, old_line = 0, new_line = 0;

	for (size_t i = 0; i < replacements->len;) {
		size_t begin = lines_before(text, all[i].begin, CONTEXT_LINES), done = begin, added = 0, removed = 0;
		g_autoptr(GString) body = g_string_new(NULL);

		do {
			const char *lines = all[i].text->str, *lines_end = lines + all[i].text->len;

			append_lines(body, ' ', text + done, text + all[i].begin);
			append_lines(body, '-', text + all[i].begin, text + all[i].end);
			append_lines(body, '+', lines, lines_end);
			removed += count_lines(text + all[i].begin, text + all[i].end);
			added += count_lines(lines, lines_end);
			done = all[i++].end;
		} while (i < replacements->len && all[i].begin <= lines_after(text, done, 2 * CONTEXT_LINES));
		size_t end = lines_after(text, done, CONTEXT_LINES),
		       skipped = count_lines(text + counted_to, text + begin);
		size_t old_count = count_lines(text + begin, text + end), new_count = old_count - removed + added;

		append_lines(body, ' ', text + done, text + end);
		g_string_append_printf(out, "@@ -%zu,%zu +%zu,%zu @@\n%s", old_line + skipped + (old_count > 0),
				       old_count, new_line + skipped + (new_count > 0), new_count, body->str);
		old_line += skipped + old_count;
		new_line += skipped + new_count;
		counted_to = end;
	}
}

/* `patch` refuses a symbolic link, as sites-enabled has them, and a path with `..`. */
static const char *path_to_patch(const struct rf_patch *patch, const char *file)
{
	bool is_plain = !g_file_test(file, G_FILE_TEST_IS_SYMLINK) && !strstr(file, "../");
	char *real = is_plain ? NULL : rf_config_keep(patch->config, realpath(file, NULL), free);
	const char *here = rf_config_keep(patch->config, realpath(".", NULL), free), *path = real ? real : file;
	bool is_below = here && g_str_has_prefix(path, here) && path[strlen(here)] == '/';

	return is_below && !g_path_is_absolute(patch->import->request->paths[0]) ? path + strlen(here) + 1 : path;
}

const char *rf_patch_diff(const struct rf_patch *patch, bool *has_absolute_paths)
{
	const struct rf_edit *edits = &g_array_index(patch->edits, struct rf_edit, 0);
	GString *out = g_string_new(NULL);

	for (size_t first = 0, end = 0; first < patch->edits->len; first = end) {
		const char *file = edits[first].file, *text = rf_config_text(patch->config, file);
		const char *path = path_to_patch(patch, file);
		bool needs_quotes = strpbrk(path, " \"\\") || !rf_is_printable(path);
		const char *name = needs_quotes
					   ? rf_config_printf(patch->config, "\"%s\"",
							      (char *)rf_config_keep(patch->config,
										     g_strescape(path, NULL), g_free))
					   : path;

		while (end < patch->edits->len && g_str_equal(edits[end].file, file))
			end++;
		g_autoptr(GArray) replacements =
			replacements_of(text, (size_t)(rf_patch_text(patch, file) - text), edits + first, end - first);
		*has_absolute_paths |= g_path_is_absolute(path);
		g_string_append_printf(out, "--- %s\n+++ %s\n", name, name);
		append_hunks(out, text, replacements);
		for (size_t i = 0; i < replacements->len; i++)
			g_string_free(g_array_index(replacements, struct replacement, i).text, true);
	}
	return rf_config_keep(patch->config, g_string_free(out, false), g_free);
}
