/*
 * Gives some callers of a limit other numbers. Where a map holds each caller's bound, they get an entry there.
 * Otherwise an ACL lists them: the limit's rule skips them, and a copy of it stands beside it.
 */
#include "gateway/config/networks.h"
#include "gateway/haproxy/export/patch.h"
#include "gateway/haproxy/export/writer.h"

#include <inttypes.h>

/* An ACL of callers. It is defined in each section that uses it, before the first line that does. */
struct caller_acl {
	const char *name;
	const GPtrArray *callers;
	GPtrArray *first_uses;
};

/* A rule that goes before a line, and after the ACLs that are defined there. */
struct late_tracker {
	const struct rf_directive *line;
	const char *text;
};

struct editor {
	struct rf_haproxy_patch *patcher;
	rf_config *config;
	GPtrArray *acls; /* struct caller_acl */
	GHashTable *mapped; /* by applied limit, a set of the callers that got an entry in its map */
	GArray *late_trackers;
};

static bool same_callers(const GPtrArray *a, const GPtrArray *b)
{
	for (size_t i = 0; a->len == b->len && i < a->len; i++)
		if (!g_str_equal(a->pdata[i], b->pdata[i]))
			return false;
	return a->len == b->len;
}

/* Returns the name of the ACL, which `line` or a line after it will use. */
static const char *use_acl(struct editor *editor, const GPtrArray *callers, const struct rf_directive *line)
{
	struct caller_acl *acl = NULL;

	for (size_t i = 0; i < editor->acls->len && !acl; i++)
		acl = same_callers(((struct caller_acl *)editor->acls->pdata[i])->callers, callers)
			      ? editor->acls->pdata[i]
			      : NULL;
	if (!acl) {
		acl = rf_config_new0(editor->config, struct caller_acl);
		*acl = (struct caller_acl){ rf_patch_new_name(editor->patcher->patch, "own_limit"), callers,
					    rf_config_list(editor->config) };
		g_ptr_array_add(editor->acls, acl);
	}
	for (size_t i = 0; i < acl->first_uses->len; i++) {
		const struct rf_directive *first = acl->first_uses->pdata[i];
		if (first->parent == line->parent) {
			acl->first_uses->pdata[i] = (void *)(line->place.line < first->place.line ? line : first);
			return acl->name;
		}
	}
	g_ptr_array_add(acl->first_uses, (void *)line);
	return acl->name;
}

static const char *acl_lines(const struct editor *editor, const struct caller_acl *acl)
{
	const struct rf_import_field *caller = rf_import_field(editor->patcher->patch->import, "caller");
	const char *attribute = caller ? caller->attribute : editor->patcher->patch->caller_attribute;
	g_autoptr(GPtrArray) names = g_ptr_array_new(), addresses = g_ptr_array_new();
	g_autoptr(GString) lines = g_string_new(NULL);

	for (size_t i = 0; i < acl->callers->len; i++) {
		const char *name = acl->callers->pdata[i];

		g_ptr_array_add(rf_network_bits(editor->config, name) && !strstr(attribute, "forwarded") ? addresses
													 : names,
				(void *)name);
		if (g_str_equal(attribute, RF_HEADER "authorization") && !strchr(name, ' '))
			g_ptr_array_add(names, (void *)rf_config_printf(editor->config, RF_BEARER "%s", name));
	}
	for (size_t i = 0; names->len && i <= (caller && caller->fallbacks ? caller->fallbacks->len : 0); i++) {
		const char *fetch =
			rf_haproxy_fetch_of(editor->config, i ? caller->fallbacks->pdata[i - 1] : attribute);
		g_string_append(lines,
				rf_haproxy_acl_lines(editor->config, "", acl->name,
						     rf_config_printf(editor->config, "%s -m str", fetch), names));
	}
	if (addresses->len)
		g_string_append(lines, rf_haproxy_acl_lines(editor->config, "", acl->name, "src", addresses));
	return rf_config_printf(editor->config, "%s", lines->str);
}

static void define_acls(const struct editor *editor)
{
	for (size_t i = 0; i < editor->acls->len; i++) {
		const struct caller_acl *acl = editor->acls->pdata[i];
		for (size_t use = 0; use < acl->first_uses->len; use++) {
			const struct rf_directive *line = acl->first_uses->pdata[use];
			rf_patch_add_before(editor->patcher->patch, line->place.file, line->extent,
					    acl_lines(editor, acl));
		}
	}
}

static const struct rf_haproxy_threshold *bound_of(const struct rf_haproxy_origin *origin)
{
	const struct rf_haproxy_threshold *found = NULL;

	for (size_t i = 0; i < origin->thresholds->len; i++) {
		const struct rf_haproxy_threshold *threshold = rf_haproxy_threshold_at(origin, i);
		if (threshold->earlier_requests == origin->bound && (!found || threshold->rule == origin->answer))
			found = threshold;
	}
	return found;
}

static const struct rf_planned_change *change_of(const struct editor *editor, const struct rf_applied_limit *applied)
{
	size_t index = 0;

	while (rf_haproxy_change_at(editor->patcher, index)->today != applied)
		index++;
	return rf_haproxy_change_at(editor->patcher, index);
}

/* Whether the new limit can read the counter of the one beside it, since that no longer refuses its callers. */
static bool shares_counter(const struct editor *editor, const struct rf_planned_addition *added)
{
	const struct rf_planned_change *change = change_of(editor, added->beside);

	for (size_t i = 0; i < added->callers->len; i++)
		if (!rf_list_has(change->skipped, added->callers->pdata[i]))
			return false;
	return change->wanted && !added->all_but && rf_counts_by(added->wanted, "caller") &&
	       change->wanted->rule.rate.period_us == added->wanted->rule.rate.period_us;
}

static bool add_to_map(struct editor *editor, const struct rf_planned_addition *added)
{
	const GPtrArray *origins = added->beside->origins;
	const GPtrArray *lookups = editor->patcher->patch->import->caller_lookups;

	for (size_t i = 0; i < origins->len; i++) {
		const struct rf_haproxy_threshold *bound = bound_of(origins->pdata[i]);
		if (!bound || !bound->number.map ||
		    !g_ptr_array_find((GPtrArray *)lookups, bound->number.map->lookup, NULL))
			return false;
	}
	if (!g_hash_table_contains(editor->mapped, added->beside))
		g_hash_table_insert(editor->mapped, (void *)added->beside, rf_config_table(editor->config));
	for (size_t i = 0; i < origins->len; i++) {
		const struct rf_haproxy_threshold *bound = bound_of(origins->pdata[i]);
		int64_t number = g_ascii_strtoll(bound->number.text, NULL, 10) +
				 rf_rule_capacity(&added->wanted->rule) - bound->earlier_requests;

		for (size_t c = 0; c < added->callers->len; c++) {
			rf_haproxy_list_caller(editor->patcher, bound->number.map, added->callers->pdata[c],
					       rf_config_printf(editor->config, "%" PRId64, number));
			g_hash_table_add(g_hash_table_lookup(editor->mapped, added->beside), added->callers->pdata[c]);
		}
	}
	return true;
}

/* Whether the rule fires, if its other terms hold, once the counter is over the threshold. */
static bool fires_when_over(const struct rf_haproxy_threshold *threshold)
{
	const struct rf_directive *line = threshold->rule->line;

	return g_str_equal(line->words[rf_haproxy_condition_start(line)], "if") &&
	       threshold->holds_when_empty == threshold->term->negated;
}

static void insert_after_word(const struct editor *editor, const struct rf_directive *line, size_t word,
			      const char *text)
{
	size_t end = line->word_extents[word].end;

	rf_patch_replace(editor->patcher->patch, line->place.file, (struct rf_extent){ end, end }, text);
}

/* Makes the rule pass over the ACL's callers. With a `term`, only its alternative does. */
static void skip_in_rule(struct editor *editor, const struct rf_haproxy_rule *rule, const struct rf_haproxy_term *only,
			 const GPtrArray *callers)
{
	const GPtrArray *terms = rf_haproxy_condition_terms(rule->condition);
	const struct rf_directive *line = rule->line;
	const char *acl = use_acl(editor, callers, line);

	if (terms->len == 0 || g_str_equal(line->words[rf_haproxy_condition_start(line)], "unless")) {
		insert_after_word(editor, line, line->word_count - 1,
				  rf_config_printf(editor->config, terms->len ? " or %s" : " if !%s", acl));
		return;
	}
	for (size_t i = 0; i < terms->len; i++) {
		const struct rf_haproxy_term *term = terms->pdata[i],
					     *next = i + 1 < terms->len ? terms->pdata[i + 1] : NULL;
		if ((!next || next->alternative != term->alternative) &&
		    (!only || only->alternative == term->alternative))
			insert_after_word(editor, line, term->end_word - 1,
					  rf_config_printf(editor->config, " !%s", acl));
	}
}

/* A counter for each caller may go on counting the skipped ones. Any other must not, since others are refused by it. */
static void skip_callers(struct editor *editor, const struct rf_planned_change *change)
{
	GHashTable *mapped = g_hash_table_lookup(editor->mapped, change->today);
	GPtrArray *callers = rf_config_list(editor->config);

	for (size_t i = 0; i < change->skipped->len; i++)
		if (!mapped || !g_hash_table_contains(mapped, change->skipped->pdata[i]))
			g_ptr_array_add(callers, change->skipped->pdata[i]);
	for (size_t o = 0; callers->len && o < change->today->origins->len; o++) {
		const struct rf_haproxy_origin *origin = change->today->origins->pdata[o];
		bool has_own_counter = rf_counts_by(change->wanted, "caller") ||
				       !rf_import_field(editor->patcher->patch->import, "caller");

		if (!has_own_counter || rf_limit_is_per(change->wanted, "all"))
			skip_in_rule(editor, origin->tracker, NULL, callers);
		for (size_t i = 0; i < origin->thresholds->len; i++) {
			const struct rf_haproxy_threshold *threshold = rf_haproxy_threshold_at(origin, i);
			bool is_shortcut = threshold->rule->action == RF_HAPROXY_ALLOW && origin->answer;

			if (threshold->earlier_requests >= origin->bound)
				skip_in_rule(editor, is_shortcut ? origin->answer : threshold->rule,
					     is_shortcut ? NULL : threshold->term, callers);
		}
	}
}

static bool is_defined_before(const struct rf_haproxy_term *term, const struct rf_directive *own,
			      const struct rf_directive *line)
{
	const struct rf_directive *first = term->lines->len ? term->lines->pdata[0] : NULL;

	return !first || first == own || !first->parent ||
	       (first->parent == line->parent && first->place.line < line->place.line);
}

/* The terms that must hold along with the comparison, as far as `line` can use them. Each has a space before it. */
static const char *other_terms(const struct editor *editor, const struct rf_haproxy_threshold *bound,
			       const struct rf_directive *line)
{
	const GPtrArray *terms = rf_haproxy_condition_terms(bound->rule->condition);
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < terms->len; i++) {
		const struct rf_haproxy_term *term = terms->pdata[i];
		if (term != bound->term && term->alternative == bound->term->alternative &&
		    is_defined_before(term, bound->rule->line, line))
			g_string_append_printf(
				text, " %s",
				rf_haproxy_written(editor->patcher, bound->rule->line, term->word, term->end_word));
	}
	return rf_config_printf(editor->config, "%s", text->str);
}

/*
 * The terms that pick the new limit's callers. Where tiers share a rule, the variable with their bound tells them
 * apart.
 */
static const char *caller_terms(struct editor *editor, const struct rf_planned_addition *added,
				const struct rf_haproxy_threshold *bound, const struct rf_directive *line)
{
	const char *listed = added->callers->len ? rf_config_printf(editor->config, " %s%s", added->all_but ? "!" : "",
								    use_acl(editor, added->callers, line))
						 : "";

	if (!added->all_but || !bound->number.variable)
		return listed;
	return rf_config_printf(editor->config, "%s { var(%s) -m int eq %s }", listed, bound->number.variable,
				rf_haproxy_new_number(editor->patcher, &bound->number));
}

/* A table like the old one, but for what it stores. */
static const char *add_table(struct editor *editor, const struct rf_planned_addition *added,
			     const struct rf_haproxy_origin *origin)
{
	const struct rf_directive *like = origin->table->line;
	const struct rf_rule *rule = &added->wanted->rule;
	const char *name = rf_patch_new_name(
		editor->patcher->patch,
		rf_config_printf(editor->config, "limit_%s", added->wanted->name ? added->wanted->name : ""));
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "backend %s%s\n    stick-table", name, rf_haproxy_backend_defaults(editor->patcher));
	for (size_t i = 1; i + 1 < like->word_count; i++)
		if (RF_ONE_OF(like->words[i], "type", "len", "size", "peers"))
			g_string_append_printf(text, " %s", rf_haproxy_written(editor->patcher, like, i, i + 2));
	g_string_append_printf(text, " expire %s store %s", rf_haproxy_duration_words(rf_haproxy_expiry_us(rule)).text,
			       rf_haproxy_data_type_names[origin->type]);
	if (origin->type != RF_HAPROXY_IN_FLIGHT)
		g_string_append_printf(text, "(%s)", rf_haproxy_duration_words(rule->rate.period_us).text);
	rf_haproxy_add_sections(editor->patcher, text->str);
	return name;
}

static int take_slot(struct editor *editor, const struct rf_planned_addition *added)
{
	const GPtrArray *origins = added->beside->origins, *callers = added->all_but ? NULL : added->callers;

	for (int slot = 0; slot < RF_HAPROXY_USUAL_SLOTS; slot++) {
		bool is_free = true;

		for (size_t i = 0; i < origins->len; i++)
			is_free &= rf_haproxy_slot_is_free(
				editor->patcher, ((const struct rf_haproxy_origin *)origins->pdata[i])->tracker->proxy,
				slot, callers);
		for (size_t i = 0; is_free && i < origins->len; i++) {
			struct rf_haproxy_new_tracker *tracker =
				rf_config_new0(editor->config, struct rf_haproxy_new_tracker);
			*tracker = (struct rf_haproxy_new_tracker){
				((const struct rf_haproxy_origin *)origins->pdata[i])->tracker->proxy, slot, callers
			};
			g_ptr_array_add(editor->patcher->new_trackers, tracker);
		}
		if (is_free)
			return slot;
	}
	return -1;
}

/*
 * The new tracker follows the old one, so that it counts at the same point. It goes just before the comparison instead
 * if its terms may not be known that early.
 */
static bool tracks_late(const struct rf_planned_addition *added, const struct rf_haproxy_origin *origin)
{
	const struct rf_haproxy_threshold *bound = bound_of(origin);

	return bound->rule->phase == RF_HAPROXY_HTTP && bound->own_count &&
	       (origin->tracker->phase < RF_HAPROXY_HTTP || (bound->number.variable && added->all_but));
}

static void add_tracker(struct editor *editor, const struct rf_planned_addition *added,
			const struct rf_haproxy_origin *origin, const char *table, int slot)
{
	const struct rf_haproxy_threshold *bound = bound_of(origin);
	const struct rf_haproxy_rule *tracker = origin->tracker,
				     *beside = tracks_late(added, origin) ? bound->rule : tracker;
	const struct rf_directive *line = beside->line;
	const char *others = other_terms(editor, bound, line), *callers = caller_terms(editor, added, bound, line);
	const char *tracked = rf_haproxy_condition_terms(tracker->condition)->len
				      ? rf_config_printf(editor->config, " { sc_tracked(%d) }", tracker->slot)
				      : "";
	const char *text = rf_config_printf(
		editor->config, "%s track-sc%d %s table %s%s%s%s%s\n",
		rf_haproxy_written(editor->patcher, line, 0, beside->action_word), slot,
		rf_haproxy_written(editor->patcher, tracker->line, tracker->action_word + 1, tracker->action_word + 2),
		table, *tracked || *others || *callers ? " if" : "", tracked, others, callers);

	if (beside == tracker) {
		rf_patch_add_after(editor->patcher->patch, line->place.file, line->extent, text);
		return;
	}
	g_array_append_val(editor->late_trackers, ((struct late_tracker){ line, text }));
}

/* The rule's action, with the new limit's Retry-After where it spells one out. */
static const char *action_of(const struct editor *editor, const struct rf_directive *line, const rf_limit *wanted)
{
	size_t end = rf_haproxy_condition_start(line);

	for (size_t i = 1; i + 1 < end && wanted->retry_after_us != RF_RETRY_AFTER_NONE; i++)
		if (g_ascii_strcasecmp(line->words[i], "retry-after") == 0)
			return rf_config_printf(editor->config, "%s %" PRId64 "%s%s",
						rf_haproxy_written(editor->patcher, line, 0, i + 1),
						rf_fixed_retry_after_s(wanted), i + 2 < end ? " " : "",
						rf_haproxy_written(editor->patcher, line, i + 2, end));
	return rf_haproxy_written(editor->patcher, line, 0, end);
}

static void add_test(struct editor *editor, const struct rf_planned_addition *added,
		     const struct rf_haproxy_origin *origin, const char *table, int slot)
{
	const struct rf_haproxy_threshold *bound = bound_of(origin);
	const struct rf_haproxy_rule *tracker = origin->tracker;
	const struct rf_directive *line = bound->rule->line;
	const char *type = rf_haproxy_data_type_names[origin->type];
	const char *key = tracker->line->words[tracker->action_word + 1];
	const char *sample =
		bound->own_count ? rf_config_printf(editor->config, "sc_%s(%d) gt", type, slot)
				 : rf_config_printf(editor->config, "%s ge",
						    rf_haproxy_word(editor->config,
								    rf_config_printf(editor->config, "%s,table_%s(%s)",
										     key, type, table)));

	rf_patch_add_after(editor->patcher->patch, line->place.file, line->extent,
			   rf_config_printf(editor->config, "%s if%s%s { %s %" PRId64 " }\n",
					    action_of(editor, line, added->wanted), other_terms(editor, bound, line),
					    caller_terms(editor, added, bound, line), sample,
					    rf_rule_capacity(&added->wanted->rule)));
}

static bool add_limit(struct editor *editor, const struct rf_planned_addition *added, GError **error)
{
	const GPtrArray *origins = added->beside->origins;
	bool shares = shares_counter(editor, added);

	if (shares && add_to_map(editor, added))
		return true;
	for (size_t i = 0; i < origins->len; i++)
		if (!bound_of(origins->pdata[i]) || !fires_when_over(bound_of(origins->pdata[i])) ||
		    !change_of(editor, added->beside)->wanted)
			return rf_fail_in(error, added->beside->place, "this rule cannot be copied for another limit");
	int slot = shares ? 0 : take_slot(editor, added);
	if (slot < 0)
		return rf_fail_in(error, added->beside->place,
				  "no slot from sc0 to sc2 is free for another limit beside it");
	const char *table = shares ? NULL : add_table(editor, added, origins->pdata[0]);
	for (size_t i = 0; i < origins->len; i++) {
		const struct rf_haproxy_origin *origin = origins->pdata[i];

		if (!shares)
			add_tracker(editor, added, origin, table, slot);
		add_test(editor, added, origin, shares ? origin->table->name : table,
			 shares ? origin->tracker->slot : slot);
	}
	return true;
}

bool rf_haproxy_add_beside(struct rf_haproxy_patch *patcher, GError **error)
{
	struct editor editor = { patcher, patcher->config, rf_config_list(patcher->config),
				 rf_config_pointer_table(patcher->config),
				 rf_config_array(patcher->config, sizeof(struct late_tracker)) };

	for (size_t i = 0; i < patcher->patch->additions->len; i++)
		if (!add_limit(&editor, &g_array_index(patcher->patch->additions, struct rf_planned_addition, i),
			       error))
			return false;
	for (size_t i = 0; i < patcher->patch->changes->len; i++)
		if (rf_haproxy_change_at(patcher, i)->wanted)
			skip_callers(&editor, rf_haproxy_change_at(patcher, i));
	define_acls(&editor);
	for (size_t i = 0; i < editor.late_trackers->len; i++) {
		const struct late_tracker *late = &g_array_index(editor.late_trackers, struct late_tracker, i);
		rf_patch_add_before(patcher->patch, late->line->place.file, late->line->extent, late->text);
	}
	return true;
}
