/* Takes limits out of HAProxy's files: first their comparisons, and then the lines that nothing else uses. */
#include "gateway/haproxy/export/patch.h"

#define NAME_EDGE "[-\\w.:/]"

/* The comparisons that go, by which a term is left with the answer that it has for an empty counter. */
struct removal {
	struct rf_haproxy_patch *patcher;
	GHashTable *tests; /* a struct rf_haproxy_threshold, by the line of a named ACL or else by its term */
	GPtrArray *origins;
	GString *removed_text; /* the words that have gone so far */
	GHashTable *ignored_words; /* those that keep no tracker */
};

static const struct rf_haproxy_term *term_at(const struct rf_haproxy_rule *rule, size_t index)
{
	return rf_haproxy_condition_terms(rule->condition)->pdata[index];
}

static void remove_line(struct removal *removal, const struct rf_directive *line)
{
	g_autofree char *text = g_strjoinv(" ", (char **)line->words);

	g_string_append_printf(removal->removed_text, "%s\n", text);
	rf_haproxy_remove_line(removal->patcher, line);
}

static void remove_words(struct removal *removal, const struct rf_directive *line, size_t word, size_t end_word)
{
	struct rf_extent extent = { line->word_extents[word - 1].end, line->word_extents[end_word - 1].end };

	for (size_t i = word; i < end_word; i++) {
		g_string_append_printf(removal->removed_text, "%s\n", line->words[i]);
		g_hash_table_add(removal->patcher->removed, (void *)&line->words[i]);
	}
	rf_patch_replace(removal->patcher->patch, line->place.file, extent, "");
}

/* RF_MAYBE if the term still tests something. */
static enum rf_tristate answer_left(const struct removal *removal, const struct rf_haproxy_rule *rule,
				    const struct rf_haproxy_term *term)
{
	bool holds = false, tests_more = term->lines->len == 0;

	for (size_t i = 0; i < term->lines->len; i++) {
		const void *key = term->lines->pdata[i] == rule->line ? (const void *)term : term->lines->pdata[i];
		const struct rf_haproxy_threshold *threshold = g_hash_table_lookup(removal->tests, key);

		tests_more |= !threshold;
		holds |= threshold && threshold->holds_when_empty;
	}
	return tests_more && !holds ? RF_MAYBE : holds != term->negated ? RF_YES : RF_NO;
}

/* One alternative of a condition: its terms from `first` up to `end`, and what is left of their answer. */
struct alternative {
	size_t first, end;
	enum rf_tristate holds;
};

static GArray *alternatives_of(const struct removal *removal, const struct rf_haproxy_rule *rule)
{
	GArray *alternatives = rf_config_array(removal->patcher->config, sizeof(struct alternative));

	for (size_t i = 0; i < rf_haproxy_condition_terms(rule->condition)->len; i++) {
		if (i == 0 || term_at(rule, i)->alternative != term_at(rule, i - 1)->alternative)
			g_array_append_val(alternatives, ((struct alternative){ i, i, RF_YES }));
		struct alternative *last = &g_array_index(alternatives, struct alternative, alternatives->len - 1);
		enum rf_tristate holds = answer_left(removal, rule, term_at(rule, i));

		last->end++;
		last->holds = last->holds == RF_NO || holds == RF_YES ? last->holds : holds;
	}
	return alternatives;
}

/* Drops the alternatives that never hold, each with one `or`, and the terms that always do. */
static void trim_condition(struct removal *removal, const struct rf_haproxy_rule *rule, const GArray *alternatives)
{
	bool has_kept = false;

	for (size_t a = 0; a < alternatives->len; a++) {
		const struct alternative *alternative = &g_array_index(alternatives, struct alternative, a);
		size_t word = term_at(rule, alternative->first)->word,
		       end_word = term_at(rule, alternative->end - 1)->end_word;

		if (alternative->holds == RF_NO)
			remove_words(removal, rule->line, word - has_kept, end_word + !has_kept);
		for (size_t i = alternative->first; alternative->holds != RF_NO && i < alternative->end; i++)
			if (answer_left(removal, rule, term_at(rule, i)) == RF_YES)
				remove_words(removal, rule->line, term_at(rule, i)->word, term_at(rule, i)->end_word);
		has_kept |= alternative->holds != RF_NO;
	}
}

static void simplify_rule(struct removal *removal, const struct rf_haproxy_rule *rule)
{
	const GArray *alternatives = alternatives_of(removal, rule);
	size_t start = rf_haproxy_condition_start(rule->line);
	enum rf_tristate holds = alternatives->len ? RF_NO : RF_MAYBE;

	for (size_t i = 0; i < alternatives->len && holds != RF_YES; i++)
		if (g_array_index(alternatives, struct alternative, i).holds != RF_NO)
			holds = g_array_index(alternatives, struct alternative, i).holds;
	if (holds == RF_MAYBE)
		trim_condition(removal, rule, alternatives);
	else if ((holds == RF_YES) == g_str_equal(rule->line->words[start], "unless"))
		remove_line(removal, rule->line);
	else
		remove_words(removal, rule->line, start, rule->line->word_count);
}

static void remove_tests(struct removal *removal)
{
	const GPtrArray *proxies = removal->patcher->haproxy->proxies;
	g_autoptr(GList) thresholds = g_hash_table_get_values(removal->tests);

	for (size_t p = 0; p < proxies->len; p++) {
		const struct rf_haproxy_proxy *proxy = proxies->pdata[p];
		for (size_t i = 0; i < proxy->rules->len; i++)
			if (rf_haproxy_rule_at(proxy, i)->tests_counter)
				simplify_rule(removal, rf_haproxy_rule_at(proxy, i));
	}
	for (const GList *item = thresholds; item; item = item->next) {
		const struct rf_haproxy_threshold *threshold = item->data;
		if (threshold->test_line != threshold->rule->line)
			remove_line(removal, threshold->test_line);
	}
}

/* Whether a word that stays in the section matches, apart from `own` and the words that define a name. */
static bool section_has(const struct removal *removal, const struct rf_directive *section, const GRegex *regex,
			const struct rf_directive *own)
{
	GHashTable *removed = removal->patcher->removed;

	for (size_t i = 0; i < section->children->len; i++) {
		const struct rf_directive *line = section->children->pdata[i];
		size_t first = rf_directive_is(line, "acl") ? 2 : 0;

		for (size_t w = first; line != own && !g_hash_table_contains(removed, line) && w < line->word_count;
		     w++)
			if (!g_hash_table_contains(removal->ignored_words, &line->words[w]) &&
			    !g_hash_table_contains(removed, &line->words[w]) &&
			    !g_str_has_prefix(line->words[w], "set-var") &&
			    g_regex_match(regex, line->words[w], 0, NULL))
				return true;
	}
	return false;
}

/* Looks in the sections that the proxy's requests pass or, with a NULL proxy, in all. */
static bool is_mentioned(const struct removal *removal, const struct rf_haproxy_proxy *proxy, const char *pattern,
			 const struct rf_directive *own)
{
	const struct rf_haproxy *haproxy = removal->patcher->haproxy;
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);

	for (size_t i = 0; i < haproxy->root->children->len; i++) {
		const struct rf_directive *section = haproxy->root->children->pdata[i];
		bool is_passed = !proxy || !RF_ONE_OF(section->words[0], "frontend", "backend", "listen");

		for (size_t p = 0; !is_passed && p < haproxy->proxies->len; p++) {
			const struct rf_haproxy_proxy *other = haproxy->proxies->pdata[p];
			is_passed = other->section == section && rf_haproxy_are_linked(proxy, other);
		}
		if (!regex || (is_passed && section_has(removal, section, regex, own)))
			return true;
	}
	return false;
}

static const char *name_pattern(rf_config *config, const char *name)
{
	return rf_config_printf(config, "(?<!" NAME_EDGE ")%s(?!" NAME_EDGE ")", rf_regex_quote(config, name));
}

/* Removes the line if it defines a name that only removed words have used. */
static bool remove_if_unused(struct removal *removal, const struct rf_haproxy_proxy *proxy,
			     const struct rf_directive *line, const char *name)
{
	const char *pattern = name_pattern(removal->patcher->config, name);

	if (g_hash_table_contains(removal->patcher->removed, line) || !strstr(removal->removed_text->str, name) ||
	    !g_regex_match_simple(pattern, removal->removed_text->str, G_REGEX_RAW, 0) ||
	    is_mentioned(removal, proxy, pattern, line))
		return false;
	remove_line(removal, line);
	return true;
}

static bool runs_scripts(const struct rf_haproxy *haproxy)
{
	for (size_t i = 0; i < haproxy->root->children->len; i++) {
		const struct rf_directive *section = haproxy->root->children->pdata[i];
		if (rf_directive_child(section, "lua-load") || rf_directive_child(section, "lua-load-per-thread") ||
		    rf_haproxy_setting(section, "filter", "spoe"))
			return true;
	}
	return false;
}

static bool is_read_by_export(const struct rf_haproxy_patch *patcher, const char *variable)
{
	const struct rf_export *export = patcher->patch->export;

	return export && export->tier_attribute && strstr(export->tier_attribute, variable);
}

/* A script may read any variable, so with one they all stay. */
static bool remove_unused_names(struct removal *removal, const struct rf_haproxy_proxy *proxy)
{
	bool has_removed = false, may_unset = !runs_scripts(removal->patcher->haproxy);

	for (size_t i = 0; i < proxy->section->children->len; i++) {
		const struct rf_directive *line = proxy->section->children->pdata[i];
		if (rf_directive_is(line, "acl") && line->word_count > 2)
			has_removed |= remove_if_unused(removal, proxy, line, line->words[1]);
	}
	for (size_t i = 0; may_unset && i < proxy->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(proxy, i);
		if (rule->is_needed && g_str_has_prefix(rf_haproxy_action_name(rule), "set-var") &&
		    !is_read_by_export(removal->patcher, rule->target))
			has_removed |= remove_if_unused(removal, NULL, rule->line, rule->target);
	}
	return has_removed;
}

/* Whether a fetch or a converter reads the table: by its name, or in its own section by none. */
static bool is_table_read(const struct removal *removal, const struct rf_haproxy_table *table)
{
	rf_config *config = removal->patcher->config;
	g_autoptr(GRegex) unnamed = g_regex_new("\\b(?:src_(?!port|is_local)|table_|in_table)\\w*+(?!\\([^)])|^stick$",
						G_REGEX_RAW, 0, NULL);

	return is_mentioned(removal, NULL, rf_config_printf(config, "[(,]%s[,)]", rf_regex_quote(config, table->name)),
			    NULL) ||
	       section_has(removal, table->line->parent, unnamed, NULL);
}

static bool is_kept_by_a_limit(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_rule *tracker)
{
	for (size_t i = 0; i < patcher->patch->changes->len; i++) {
		const struct rf_planned_change *change = rf_haproxy_change_at(patcher, i);
		for (size_t o = 0; change->wanted && o < change->today->origins->len; o++)
			if (((const struct rf_haproxy_origin *)change->today->origins->pdata[o])->tracker->line ==
			    tracker->line)
				return true;
	}
	return false;
}

/* Whether a rule that stays reads the tracker's slot, other than for limits that have trackers of their own. */
static bool is_slot_read(struct removal *removal, const struct rf_haproxy_rule *tracker)
{
	const struct rf_haproxy_patch *patcher = removal->patcher;
	const char *pattern = rf_config_printf(patcher->config, "\\bsc%d_|\\bsc[-_][-\\w]+\\((?:\\d+,)?%d[,)]",
					       tracker->slot, tracker->slot);

	return is_mentioned(removal, tracker->proxy, pattern, NULL);
}

static bool remove_tracker(struct removal *removal, const struct rf_haproxy_origin *origin)
{
	const struct rf_haproxy_rule *tracker = origin->tracker;

	if (g_hash_table_contains(removal->patcher->removed, tracker->line) ||
	    is_kept_by_a_limit(removal->patcher, tracker) || is_slot_read(removal, tracker) ||
	    is_table_read(removal, origin->table))
		return false;
	remove_line(removal, tracker->line);
	return true;
}

static bool is_tracked(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_table *table)
{
	for (size_t p = 0; p < patcher->haproxy->proxies->len; p++) {
		const struct rf_haproxy_proxy *proxy = patcher->haproxy->proxies->pdata[p];
		for (size_t i = 0; i < proxy->rules->len; i++) {
			const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(proxy, i);
			const char *named = rf_directive_after(rule->line, "table");

			if (rf_directive_option(rule->line, "track-sc") &&
			    !g_hash_table_contains(patcher->removed, rule->line) &&
			    g_str_equal(named ? named : proxy->name, table->name))
				return true;
		}
	}
	return false;
}

/* A backend that only held the table goes with it. A table that peers share may be read on another machine. */
static void remove_table(struct removal *removal, const struct rf_haproxy_table *table)
{
	const struct rf_directive *section = table->line->parent;
	bool is_alone = rf_directive_is(section, "backend") && section->children->len == 1;

	if (!rf_directive_is(table->line, "stick-table") || rf_directive_after(table->line, "peers") ||
	    is_tracked(removal->patcher, table) || is_table_read(removal, table))
		return;
	if (rf_directive_is(section, "backend") &&
	    is_mentioned(removal, NULL, name_pattern(removal->patcher->config, table->name), NULL))
		is_alone = false;
	for (size_t i = 0; i < removal->patcher->haproxy->proxies->len; i++) {
		const struct rf_directive *stick = rf_directive_child(
			((const struct rf_haproxy_proxy *)removal->patcher->haproxy->proxies->pdata[i])->section,
			"stick");
		if (stick && g_strcmp0(rf_directive_after(stick, "table"), table->name) == 0)
			return;
	}
	remove_line(removal, table->line);
	if (is_alone)
		remove_line(removal, section);
}

static void add_origin(struct removal *removal, const struct rf_haproxy_origin *origin)
{
	g_ptr_array_add(removal->origins, (void *)origin);
	for (size_t i = 0; i < origin->thresholds->len; i++) {
		const struct rf_haproxy_threshold *threshold = rf_haproxy_threshold_at(origin, i);
		bool is_named = threshold->test_line != threshold->rule->line;

		g_hash_table_insert(removal->tests, is_named ? (void *)threshold->test_line : (void *)threshold->term,
				    (void *)threshold);
	}
}

/* The words of the comparisons that stay. They read a slot only for the trackers of their own limits. */
static void set_kept_tests_aside(const struct rf_haproxy_patch *patcher, GHashTable *words)
{
	for (size_t i = 0; i < patcher->patch->changes->len; i++) {
		const struct rf_planned_change *change = rf_haproxy_change_at(patcher, i);
		for (size_t o = 0; change->wanted && o < change->today->origins->len; o++) {
			const struct rf_haproxy_origin *origin = change->today->origins->pdata[o];
			for (size_t t = 0; t < origin->thresholds->len; t++) {
				const struct rf_haproxy_threshold *threshold = rf_haproxy_threshold_at(origin, t);
				bool is_named = threshold->test_line != threshold->rule->line;

				for (size_t w = is_named ? 2 : threshold->term->word;
				     w < (is_named ? 3 : threshold->term->end_word); w++)
					if (g_str_has_prefix(threshold->test_line->words[w], "sc"))
						g_hash_table_add(words, (void *)&threshold->test_line->words[w]);
			}
		}
	}
}

void rf_haproxy_remove_limits(struct rf_haproxy_patch *patcher)
{
	rf_config *config = patcher->config;
	g_autoptr(GString) removed_text = g_string_new(NULL);
	struct removal removal = { patcher, rf_config_pointer_table(config), rf_config_list(config), removed_text,
				   rf_config_pointer_table(config) };

	for (size_t i = 0; i < patcher->patch->changes->len; i++) {
		const struct rf_planned_change *change = rf_haproxy_change_at(patcher, i);
		for (size_t o = 0; !change->wanted && o < change->today->origins->len; o++)
			add_origin(&removal, change->today->origins->pdata[o]);
	}
	if (removal.origins->len == 0)
		return;
	set_kept_tests_aside(patcher, removal.ignored_words);
	remove_tests(&removal);
	for (bool has_removed = true; has_removed;) {
		has_removed = false;
		for (size_t i = 0; i < patcher->haproxy->proxies->len; i++)
			has_removed |= remove_unused_names(&removal, patcher->haproxy->proxies->pdata[i]);
		for (size_t i = 0; i < removal.origins->len; i++)
			has_removed |= remove_tracker(&removal, removal.origins->pdata[i]);
	}
	for (size_t i = 0; i < removal.origins->len; i++)
		remove_table(&removal, ((const struct rf_haproxy_origin *)removal.origins->pdata[i])->table);
}
