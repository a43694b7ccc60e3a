/* Edits the directives of an nginx configuration where they stand. */
#include "gateway/nginx/patcher.h"

const char *rf_nginx_written_word(const struct rf_patch *patch, const struct rf_directive *directive, size_t index)
{
	struct rf_extent extent = directive->word_extents[index];

	return rf_config_printf(patch->config, "%.*s", (int)(extent.end - extent.begin),
				rf_patch_text(patch, directive->place.file) + extent.begin);
}

void rf_nginx_replace_word(struct rf_patch *patch, const struct rf_directive *directive, size_t index, const char *text)
{
	rf_patch_replace(patch, directive->place.file, directive->word_extents[index], text);
}

void rf_nginx_add_after(struct rf_patch *patch, const struct rf_directive *directive, const char *lines)
{
	rf_patch_add_after(patch, directive->place.file, directive->extent, lines);
}

/*
 * What stands in a block's own file between its braces, without blanks and comments at the start, or blanks at the end.
 */
static struct rf_extent content_of(const struct rf_patch *patch, const struct rf_directive *block)
{
	const char *text = rf_patch_text(patch, block->place.file);
	struct rf_extent content = block->parent ? block->body : (struct rf_extent){ 0, strlen(text) };

	while (content.begin < content.end && (g_ascii_isspace(text[content.begin]) || text[content.begin] == '#'))
		content.begin += text[content.begin] == '#' ? strcspn(text + content.begin, "\n") : 1;
	while (content.end > content.begin && g_ascii_isspace(text[content.end - 1]))
		content.end--;
	return content;
}

void rf_nginx_add_at_start(struct rf_patch *patch, const struct rf_directive *block, const char *lines)
{
	rf_patch_add_before(patch, block->place.file, content_of(patch, block), lines);
}

void rf_nginx_add_at_end(struct rf_patch *patch, const struct rf_directive *block, const char *lines)
{
	rf_patch_add_after(patch, block->place.file, content_of(patch, block), lines);
}

void rf_nginx_add_definitions(struct rf_patch *patch, const char *lines)
{
	const struct rf_directive *http = ((const struct rf_nginx *)patch->import->parsed)->http, *last = NULL;

	for (size_t i = 0; i < http->children->len; i++)
		if (RF_ONE_OF(((const struct rf_directive *)http->children->pdata[i])->words[0], "limit_req_zone",
			      "limit_conn_zone"))
			last = http->children->pdata[i];
	if (last)
		rf_nginx_add_after(patch, last, lines);
	else
		rf_nginx_add_at_end(patch, http, lines);
}

static bool is_same_line(const struct rf_directive *a, const struct rf_directive *b)
{
	return a->extent.begin == b->extent.begin && g_str_equal(a->place.file, b->place.file);
}

/* Adds to `blocks` each block that includes the directive's line. */
static void find_includers(const struct rf_directive *block, const struct rf_directive *directive, GPtrArray *blocks)
{
	for (size_t i = 0; block->children && i < block->children->len; i++) {
		if (is_same_line(block->children->pdata[i], directive))
			g_ptr_array_add(blocks, (void *)block);
		find_includers(block->children->pdata[i], directive, blocks);
	}
}

void rf_nginx_add_beside(struct rf_patch *patch, const GPtrArray *directives, const char *lines)
{
	const struct rf_nginx *nginx = patch->import->parsed;
	g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < directives->len; i++) {
		const struct rf_directive *directive = directives->pdata[i];
		g_autoptr(GPtrArray) blocks = g_ptr_array_new();
		bool would_repeat = false;

		if (g_hash_table_contains(done, directive->parent))
			continue;
		find_includers(nginx->root, directive, blocks);
		for (size_t b = 0; b < blocks->len; b++)
			would_repeat |= g_hash_table_contains(done, blocks->pdata[b]);
		if (would_repeat)
			rf_nginx_add_at_start(patch, directive->parent, lines);
		else
			rf_nginx_add_after(patch, directive, lines);
		for (size_t b = 0; b < blocks->len && !would_repeat; b++)
			g_hash_table_add(done, blocks->pdata[b]);
		g_hash_table_add(done, (void *)directive->parent);
	}
}

void rf_nginx_make_room_for_variables(struct rf_patch *patch)
{
	const struct rf_directive *http = ((const struct rf_nginx *)patch->import->parsed)->http;

	if (http->parent && !rf_directive_child(http, "variables_hash_bucket_size"))
		rf_nginx_add_definitions(patch, "variables_hash_bucket_size 128;\n");
}
