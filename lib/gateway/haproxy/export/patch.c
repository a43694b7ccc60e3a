/* Turns the plan of a patch into edits of HAProxy's files, and has the helpers that its steps share. */
#include "gateway/haproxy/export/patch.h"

#include "gateway/haproxy/export/writer.h"

#define BARE_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.:/@=+,()"

const char *rf_haproxy_written(const struct rf_haproxy_patch *patcher, const struct rf_directive *line, size_t word,
			       size_t end_word)
{
	if (word >= end_word)
		return "";
	size_t begin = line->word_extents[word].begin, end = line->word_extents[end_word - 1].end;
	return rf_config_printf(patcher->config, "%.*s", (int)(end - begin),
				rf_patch_text(patcher->patch, line->place.file) + begin);
}

const char *rf_haproxy_word(rf_config *config, const char *text)
{
	return *text && !text[strspn(text, BARE_CHARACTERS)] ? text : rf_haproxy_quote(config, text);
}

void rf_haproxy_remove_line(struct rf_haproxy_patch *patcher, const struct rf_directive *line)
{
	const char *text = rf_patch_text(patcher->patch, line->place.file);
	size_t begin = line->extent.begin;

	if (!g_hash_table_add(patcher->removed, (void *)line))
		return;
	rf_patch_remove(patcher->patch, line->place.file, line->extent);
	/* A section takes the empty line before it along. */
	if (line->children && begin > 1 && text[begin - 1] == '\n' && text[begin - 2] == '\n')
		rf_patch_replace(patcher->patch, line->place.file, (struct rf_extent){ begin - 1, begin }, "");
}

bool rf_haproxy_are_linked(const struct rf_haproxy_proxy *a, const struct rf_haproxy_proxy *b)
{
	return a == b || (!rf_directive_is(a->section, "backend") && rf_haproxy_routes_to(a, b)) ||
	       (!rf_directive_is(b->section, "backend") && rf_haproxy_routes_to(b, a));
}

static bool share_a_caller(const GPtrArray *a, const GPtrArray *b)
{
	for (size_t i = 0; a && b && i < a->len; i++)
		if (rf_list_has(b, a->pdata[i]))
			return true;
	return !a || !b;
}

/* It looks at the lines, since the importer keeps no rule for a shadow's or for an http-response track-sc. */
static bool tracks_slot(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_proxy *proxy, int slot)
{
	const GPtrArray *lines = rf_haproxy_lines(patcher->config, proxy->section);
	const char *action = rf_config_printf(patcher->config, "track-sc%d", slot);

	for (size_t i = 0; i < lines->len; i++)
		if (g_strv_contains(((const struct rf_directive *)lines->pdata[i])->words, action) &&
		    !g_hash_table_contains(patcher->removed, lines->pdata[i]))
			return true;
	return false;
}

bool rf_haproxy_slot_is_free(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_proxy *proxy, int slot,
			     const GPtrArray *callers)
{
	const struct rf_haproxy *haproxy = patcher->haproxy;

	for (size_t i = 0; i < haproxy->proxies->len; i++)
		if (rf_haproxy_are_linked(proxy, haproxy->proxies->pdata[i]) &&
		    tracks_slot(patcher, haproxy->proxies->pdata[i], slot))
			return false;
	for (size_t i = 0; i < patcher->new_trackers->len; i++) {
		const struct rf_haproxy_new_tracker *tracker = patcher->new_trackers->pdata[i];
		if (tracker->slot == slot && rf_haproxy_are_linked(proxy, tracker->proxy) &&
		    share_a_caller(callers, tracker->callers))
			return false;
	}
	return true;
}

/* The section after which new ones go: the last backend with a table, or else the last backend, or the last proxy. */
static const struct rf_directive *neighbour(const struct rf_haproxy *haproxy)
{
	const struct rf_directive *best = NULL;
	int best_rank = 0;

	for (size_t i = 0; i < haproxy->proxies->len; i++) {
		const struct rf_directive *section =
			((const struct rf_haproxy_proxy *)haproxy->proxies->pdata[i])->section;
		int rank = rf_directive_is(section, "backend")
				   ? 1 + (rf_directive_child(section, "stick-table") != NULL)
				   : 0;

		best = rank >= best_rank ? section : best;
		best_rank = MAX(rank, best_rank);
	}
	return best;
}

const char *rf_haproxy_backend_defaults(const struct rf_haproxy_patch *patcher)
{
	const struct rf_directive *section = neighbour(patcher->haproxy);
	const char *name = rf_directive_is(section, "backend") ? rf_directive_after(section, "from") : NULL;

	return name ? rf_config_printf(patcher->config, " from %s", rf_haproxy_word(patcher->config, name)) : "";
}

void rf_haproxy_add_sections(struct rf_haproxy_patch *patcher, const char *text)
{
	const struct rf_directive *section = neighbour(patcher->haproxy), *last = section;
	g_autofree char *trimmed = g_strchomp(g_strdup(text));

	for (size_t i = 0; i < section->children->len; i++) {
		const struct rf_directive *line = section->children->pdata[i];
		/* An `.if` at the end of a section belongs to the next. */
		if (line->place.file == section->place.file && !rf_directive_is(line, ".if"))
			last = line;
	}
	rf_patch_add_after(patcher->patch, section->place.file,
			   (struct rf_extent){ section->extent.begin, last->extent.end },
			   rf_config_printf(patcher->config, "\n%s\n", trimmed));
}

static bool edit(struct rf_patch *patch, GError **error)
{
	rf_config *config = patch->config;
	struct rf_haproxy_patch patcher = { patch,
					    config,
					    patch->import->parsed,
					    rf_config_pointer_table(config),
					    rf_config_table(config),
					    rf_config_pointer_table(config),
					    rf_config_list(config) };

	rf_haproxy_remove_limits(&patcher);
	if (!rf_haproxy_resize_limits(&patcher, error))
		return false;
	rf_haproxy_move_callers(&patcher);
	return rf_haproxy_add_beside(&patcher, error) && rf_haproxy_write_listings(&patcher, error) &&
	       (!patch->export || rf_haproxy_add_export(&patcher, error));
}

const struct rf_patcher rf_haproxy_patcher = { RF_PATCH_MOVES | RF_PATCH_BESIDE | RF_PATCH_REPLACES, edit };
