/* Parses YAML that a scalar of another document holds as text, and finds where its nodes stand in that document. */
#include "yaml/tree.h"

#define UNKNOWN UINT32_MAX

static struct rf_str take_line(struct rf_str *text)
{
	const char *end = memchr(text->ptr, '\n', text->len);
	struct rf_str line = { text->ptr, end ? (size_t)(end - text->ptr) : text->len };

	*text = rf_str_between(line.ptr + line.len + (end != NULL), text->ptr + text->len);
	line.len -= line.len > 0 && line.ptr[line.len - 1] == '\r';
	return line;
}

/*
 * For each offset in `inner`, and for its end, the offset in `outer`. A line of a `|` block is the end of a line of the
 * file. In a scalar that is folded or has escapes, the lines differ, and the offsets are UNKNOWN.
 */
static uint32_t *outer_offsets(struct rf_str inner, struct rf_str written, const char *outer)
{
	uint32_t *offsets = g_new(uint32_t, inner.len + 1);
	struct rf_str rest = inner;

	memset(offsets, 0xff, (inner.len + 1) * sizeof(*offsets));
	while (rest.len > 0) {
		struct rf_str line = take_line(&rest), outer_line = take_line(&written);
		if (outer_line.len < line.len)
			return offsets;
		const char *begin = outer_line.ptr + outer_line.len - line.len;
		if (!rf_str_equal((struct rf_str){ begin, line.len }, line))
			return offsets;
		for (size_t i = 0; i <= line.len; i++)
			offsets[line.ptr + i - inner.ptr] = (uint32_t)(begin + i - outer);
	}
	if (offsets[inner.len] == UNKNOWN)
		offsets[inner.len] = (uint32_t)(written.ptr - outer);
	return offsets;
}

/* With `is_block`, the inner text starts on the line after `line`. Otherwise all of it is reported on that line. */
static void move_out(rf_yaml *node, const uint32_t *offsets, int64_t line, bool is_block)
{
	struct rf_yaml_span span = { offsets[node->span.begin], offsets[node->span.end] };
	bool is_known = node->span.end > 0 && span.begin != UNKNOWN && span.end != UNKNOWN;

	node->span = is_known ? span : (struct rf_yaml_span){ 0 };
	node->line = line + (is_block ? node->line : 0);
	for (size_t i = 0; i < rf_yaml_length(node); i++)
		move_out(node->children->pdata[i], offsets, line, is_block);
}

rf_yaml *rf_yaml_parse_embedded(const rf_yaml *scalar, struct rf_str outer, GError **error)
{
	struct rf_str inner = rf_str_of(scalar->text),
		      written = rf_str_between(outer.ptr + scalar->span.begin, outer.ptr + scalar->span.end);
	rf_yaml *documents = rf_yaml_parse_all(inner, scalar->file, error);
	bool is_block = memchr(written.ptr, '\n', written.len) != NULL;

	if (!documents)
		return NULL;
	if (is_block)
		take_line(&written);
	g_autofree uint32_t *offsets = outer_offsets(inner, written, outer.ptr);
	move_out(documents, offsets, scalar->line, is_block);
	return documents;
}
