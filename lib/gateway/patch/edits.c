/* Records a patcher's edits of a configuration's files, and applies them. */
#include "base/str.h"
#include "gateway/patch/internal.h"

#define BLANKS " \t"
#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_DIGITS "_"

const char *rf_patch_text(const struct rf_patch *patch, const char *file)
{
	return rf_skip_byte_order_mark(rf_str_of(rf_config_text(patch->config, file))).ptr;
}

bool rf_patch_resize_all(struct rf_patch *patch, rf_resize *resize, GError **error)
{
	for (size_t i = 0; i < patch->changes->len; i++) {
		const struct rf_planned_change *change = &g_array_index(patch->changes, struct rf_planned_change, i);

		for (size_t k = 0; change->resizes && k < change->today->origins->len; k++)
			if (!resize(patch, change->today->origins->pdata[k], change, error))
				return false;
	}
	return true;
}

void rf_patch_replace(struct rf_patch *patch, const char *file, struct rf_extent extent, const char *text)
{
	const char *old = rf_patch_text(patch, file), *line_end = strchr(old, '\n');
	g_autoptr(GString) lines = g_string_new(text);

	if (line_end && line_end > old && line_end[-1] == '\r')
		g_string_replace(lines, "\n", "\r\n", 0);
	struct rf_edit edit = { file, extent, rf_config_printf(patch->config, "%s", lines->str) };
	if (lines->len != extent.end - extent.begin || memcmp(old + extent.begin, lines->str, lines->len) != 0)
		g_array_append_val(patch->edits, edit);
}

size_t rf_line_start(const char *text, size_t offset)
{
	while (offset > 0 && text[offset - 1] != '\n')
		offset--;
	return offset;
}

static bool starts_line(const char *text, size_t offset)
{
	size_t start = rf_line_start(text, offset);

	return start + strspn(text + start, BLANKS) >= offset;
}

/* The start of the next line, if only blanks or a comment follow `offset` on its own. Else 0. */
static size_t next_line(const char *text, size_t offset)
{
	const char *rest = text + offset + strspn(text + offset, BLANKS), *end = rest + strcspn(rest, "\n");

	return strchr("#\r\n", *rest) ? (size_t)(end - text) + (*end != '\0') : 0;
}

void rf_patch_remove(struct rf_patch *patch, const char *file, struct rf_extent extent)
{
	const char *text = rf_patch_text(patch, file);

	if (starts_line(text, extent.begin) && next_line(text, extent.end))
		extent = (struct rf_extent){ rf_line_start(text, extent.begin), next_line(text, extent.end) };
	rf_patch_replace(patch, file, extent, "");
}

static const char *indented(struct rf_patch *patch, const char *text, size_t offset, const char *lines)
{
	const char *indent = text + rf_line_start(text, offset);
	g_autoptr(GString) out = g_string_new(NULL);

	for (size_t length; *lines; lines += length) {
		length = strcspn(lines, "\n");
		length += lines[length] != '\0';
		g_string_append_len(out, indent, *lines == '\n' ? 0 : (gssize)strspn(indent, BLANKS));
		g_string_append_len(out, lines, (gssize)length);
	}
	return rf_config_printf(patch->config, "%s", out->str);
}

/* In the middle of a line, plain directives join that line. Anything with a comment or a block breaks it. */
static void add_within_line(struct rf_patch *patch, const char *file, size_t offset, const char *lines, bool before)
{
	const char *text = rf_patch_text(patch, file);
	g_autofree char *joined = g_strchomp(g_strdelimit(g_strdup(lines), "\n", ' '));

	rf_patch_replace(patch, file, (struct rf_extent){ offset, offset },
			 strpbrk(lines, "#{")
				 ? rf_config_printf(patch->config, "\n%s", indented(patch, text, offset, lines))
				 : rf_config_printf(patch->config, before ? "%s " : " %s", joined));
}

void rf_patch_add_before(struct rf_patch *patch, const char *file, struct rf_extent beside, const char *lines)
{
	const char *text = rf_patch_text(patch, file);
	size_t start = rf_line_start(text, beside.begin);

	if (starts_line(text, beside.begin))
		rf_patch_replace(patch, file, (struct rf_extent){ start, start },
				 indented(patch, text, beside.begin, lines));
	else
		add_within_line(patch, file, beside.begin, lines, true);
}

void rf_patch_add_after(struct rf_patch *patch, const char *file, struct rf_extent beside, const char *lines)
{
	const char *text = rf_patch_text(patch, file);
	size_t next = next_line(text, beside.end);

	if (next)
		rf_patch_replace(patch, file, (struct rf_extent){ next, next },
				 rf_config_printf(patch->config, "%s%s", text[next - 1] == '\n' ? "" : "\n",
						  indented(patch, text, beside.begin, lines)));
	else
		add_within_line(patch, file, beside.end, lines, false);
}

static GHashTable *words_of(struct rf_patch *patch)
{
	const GPtrArray *files = rf_config_files(patch->config);

	if (patch->words)
		return patch->words;
	patch->words = rf_config_table(patch->config);
	for (size_t i = 0; i < files->len; i++) {
		char *text = rf_config_keep(patch->config, g_ascii_strdown(rf_patch_text(patch, files->pdata[i]), -1),
					    g_free);
		char *rest = NULL;

		g_strcanon(text, WORD_CHARACTERS, ' ');
		for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
			g_hash_table_add(patch->words, word);
	}
	return patch->words;
}

const char *rf_patch_new_name(struct rf_patch *patch, const char *preferred)
{
	return rf_config_unique_name(patch->config, words_of(patch), preferred, "limit");
}

static gboolean starts_with(void *word, void *value, void *prefix)
{
	(void)value;
	return g_str_has_prefix(word, prefix);
}

const char *rf_patch_new_prefix(struct rf_patch *patch, const char *preferred)
{
	const char *prefix = preferred;

	for (int number = 2;
	     g_hash_table_find(words_of(patch), starts_with, (void *)rf_config_printf(patch->config, "%s_", prefix));
	     number++)
		prefix = rf_config_printf(patch->config, "%s%d", preferred, number);
	g_hash_table_add(patch->words, (void *)rf_config_printf(patch->config, "%s_", prefix));
	return prefix;
}

void rf_patch_note(struct rf_patch *patch, const rf_limit *limit, const char *format, ...)
{
	g_autofree char *label = limit ? rf_limit_label(limit) : NULL;
	struct rf_place place = { patch->policy->file ? patch->policy->file : "policy", limit ? limit->line : 0 };
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	rf_config_note(patch->notes, place, "%s%s%s", label ? label : "", label ? ": " : "", text);
}

static int compare_edits(const void *a, const void *b)
{
	const struct rf_edit *one = a, *other = b;
	int by_file = strcmp(one->file, other->file);

	if (by_file)
		return by_file;
	if (one->extent.begin != other->extent.begin)
		return one->extent.begin < other->extent.begin ? -1 : 1;
	return (one->extent.end > other->extent.end) - (one->extent.end < other->extent.end);
}

bool rf_patch_order_edits(struct rf_patch *patch, GError **error)
{
	GHashTable *seen = rf_config_table(patch->config);
	struct rf_edit *edits = &g_array_index(patch->edits, struct rf_edit, 0);
	guint kept = 0;

	g_array_sort(patch->edits, compare_edits);
	for (guint i = 0; i < patch->edits->len; i++) {
		struct rf_edit edit = edits[i];

		if (!g_hash_table_add(seen, (void *)rf_config_printf(patch->config, "%zu %zu %s\n%s", edit.extent.begin,
								     edit.extent.end, edit.file, edit.text)))
			continue;
		if (kept && g_str_equal(edits[kept - 1].file, edit.file) &&
		    edits[kept - 1].extent.end > edit.extent.begin)
			return rf_fail_at(error, edit.file, 0, "limits that share a line of it need different numbers");
		edits[kept++] = edit;
	}
	g_array_set_size(patch->edits, kept);
	return true;
}

void rf_patch_provide_files(const struct rf_patch *patch, rf_config *config)
{
	const GPtrArray *files = rf_config_files(patch->config);

	for (size_t i = 0; i < files->len; i++)
		rf_config_set_text(config, files->pdata[i], rf_config_text(patch->config, files->pdata[i]));
	for (guint i = 0; i < patch->edits->len;) {
		const char *file = g_array_index(patch->edits, struct rf_edit, i).file,
			   *text = rf_patch_text(patch, file);
		GString *edited = g_string_new(NULL);
		size_t done = 0;

		for (; i < patch->edits->len && g_str_equal(g_array_index(patch->edits, struct rf_edit, i).file, file);
		     i++) {
			const struct rf_edit *edit = &g_array_index(patch->edits, struct rf_edit, i);
			g_string_append(g_string_append_len(edited, text + done, (gssize)(edit->extent.begin - done)),
					edit->text);
			done = edit->extent.end;
		}
		rf_config_set_text(
			config, file,
			rf_config_keep(config, g_string_free(g_string_append(edited, text + done), false), g_free));
	}
}
