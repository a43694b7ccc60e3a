/* Adds limits that stand beside no old one, or a shadow, to each frontend whose requests they see. */
#include "gateway/haproxy/export/patch.h"
#include "gateway/haproxy/export/writer.h"
#include "gateway/haproxy/log.h"

/* Takes what the writer has printed, without its indentation or empty lines. */
static const char *take_lines(struct rf_export *export)
{
	g_auto(GStrv) lines = g_strsplit(export->out->str, "\n", 0);

	g_string_truncate(export->out, 0);
	for (char **line = lines; *line; line++)
		if (**line)
			g_string_append_printf(export->out, "%s\n", *line + strspn(*line, " "));
	const char *text = rf_config_printf(export->config, "%s", export->out->str);
	g_string_truncate(export->out, 0);
	return text;
}

static bool is_own(const struct rf_haproxy_rule *rule)
{
	return rule->line->parent == rule->proxy->section;
}

static bool is_request_rule(const struct rf_directive *line)
{
	return RF_ONE_OF(line->words[0], "http-request", "tcp-request", "capture", "declare");
}

/* Whether the rule can hide a request from a later one, or show it otherwise than the log does. */
static bool must_follow(const struct rf_haproxy_rule *rule)
{
	bool rewrites = rule->action >= RF_HAPROXY_SET && rule->action <= RF_HAPROXY_REPLACE &&
			RF_ONE_OF(rule->target, RF_PATH, RF_METHOD, RF_HOST);

	return rewrites || rule->action == RF_HAPROXY_ALLOW || rule->action == RF_HAPROXY_ANSWER;
}

/* Whether the rule may give the request the address or the key by which the log knows it. */
static bool must_precede(const struct rf_haproxy_rule *rule, const struct rf_export *export)
{
	bool reads_variable = g_str_has_prefix(export->key, "var(") ||
			      (export->tier_attribute && g_str_has_prefix(export->tier_attribute, "var("));

	if (rule->action == RF_HAPROXY_SET && g_str_has_prefix(rf_haproxy_action_name(rule), "set-var"))
		return strstr(export->key, rule->target) ||
		       (export->tier_attribute && strstr(export->tier_attribute, rule->target));
	return rule->action == RF_HAPROXY_SET_SOURCE || (rule->action == RF_HAPROXY_UNKNOWN && reads_variable);
}

static int first_stage(const struct rf_export *export)
{
	int stage = RF_MOST_STAGE;

	for (size_t i = 0; i < export->limits->len; i++)
		stage = MIN(stage, ((const struct rf_exported_limit *)export->limits->pdata[i])->limit->stage);
	return stage;
}

/* Whether the rule refuses for a limit that stays, and that the policy has in a stage before all new ones. */
static bool is_of_earlier_stage(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_rule *rule)
{
	for (size_t i = 0; i < patcher->patch->changes->len; i++) {
		const struct rf_planned_change *change = rf_haproxy_change_at(patcher, i);
		bool is_earlier = change->wanted && change->wanted->stage < first_stage(patcher->patch->export);

		for (size_t o = 0; is_earlier && o < change->today->origins->len; o++)
			if (((const struct rf_haproxy_origin *)change->today->origins->pdata[o])->answer == rule)
				return true;
	}
	return false;
}

static bool exempts_all(const rf_limit *limit, const rf_caller_list *others)
{
	for (size_t i = 0; i < rf_caller_list_length(others); i++)
		if (!rf_caller_list_find(limit->exempt, rf_caller_list_name(others, i)))
			return false;
	return true;
}

/* Whether a limit that stays shows that the new one's requests on this route get as far as today's trackers. */
static bool reaches_trackers(const struct rf_haproxy_patch *patcher, const struct rf_exported_limit *exported,
			     size_t route)
{
	for (size_t i = 0; i < patcher->patch->changes->len; i++) {
		const struct rf_planned_change *change = rf_haproxy_change_at(patcher, i);
		const struct rf_haproxy_origin *origin =
			change->today->origins->len ? change->today->origins->pdata[0] : NULL;

		if (change->wanted && origin && origin->tracker->phase == RF_HAPROXY_HTTP && !change->wanted->only &&
		    rf_limit_covers(change->wanted, rf_export_route_name(patcher->patch->export, route)) &&
		    exempts_all(exported->written, change->wanted->exempt))
			return true;
	}
	return false;
}

static bool all_reach_trackers(const struct rf_haproxy_patch *patcher)
{
	const struct rf_export *export = patcher->patch->export;
	bool has_routes = export->routes->len || export->policy->routes->len == 0;

	for (size_t i = 0; has_routes && i < export->limits->len; i++)
		for (size_t route = 0; route <= export->routes->len; route++)
			if (rf_export_covers(export, export->limits->pdata[i], route) &&
			    !reaches_trackers(patcher, export->limits->pdata[i], route))
				return false;
	return has_routes;
}

/*
 * The rule before which the new ones go; NULL for the end. They must see each of their requests, with its key and as
 * the log has it. So they come before the first rule that answers, allows or rewrites, unless that takes none of them.
 */
static const struct rf_haproxy_rule *first_to_follow(const struct rf_haproxy_patch *patcher,
						     const struct rf_haproxy_proxy *frontend)
{
	const struct rf_haproxy_rule *first = NULL;
	bool may_pass = all_reach_trackers(patcher);

	for (size_t i = 0; i < frontend->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(frontend, i);

		if (rule->phase != RF_HAPROXY_HTTP || !is_own(rule))
			continue;

		if (must_precede(rule, patcher->patch->export) || is_of_earlier_stage(patcher, rule) ||
		    (may_pass && rule->action == RF_HAPROXY_TRACK && rule->is_needed))
			first = NULL;
		else if (!first && must_follow(rule))
			first = rule;
		may_pass &= !must_follow(rule) || (rule->action >= RF_HAPROXY_ALLOW && !rule->depends_on_counter);
	}
	return first;
}

/* Puts lines after the last rule or capture. Without one, they go before the rules of later phases, or at the end. */
static void add_last(struct rf_haproxy_patch *patcher, const struct rf_haproxy_proxy *frontend, const char *lines)
{
	const GPtrArray *children = frontend->section->children;
	const struct rf_directive *anchor = NULL;
	int depth = 0, anchor_depth = 0;

	for (size_t i = 0; i < children->len; i++) {
		const struct rf_directive *line = children->pdata[i];

		depth += rf_directive_is(line, ".if") - rf_directive_is(line, ".endif");
		if (is_request_rule(line) || (anchor && depth < anchor_depth)) {
			anchor = line;
			anchor_depth = depth;
		}
	}
	for (size_t i = 0; !anchor && i < children->len; i++) {
		const struct rf_directive *line = children->pdata[i];
		if (RF_ONE_OF(line->words[0], "redirect", "use_backend", "use-server", "default_backend")) {
			rf_patch_add_before(patcher->patch, line->place.file, line->extent, lines);
			return;
		}
	}
	anchor = anchor ? anchor : children->len ? children->pdata[children->len - 1] : frontend->section;
	rf_patch_add_after(patcher->patch, anchor->place.file, anchor->extent, lines);
}

/* Captures are numbered as written, so new ones go last. One of a header is made before any rule runs. */
static const char *captures_of(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_writer *writer,
			       const struct rf_haproxy_proxy *frontend)
{
	const struct rf_haproxy_log *log = rf_haproxy_read_log(patcher->config, frontend);
	const GPtrArray *attributes = rf_haproxy_attributes_to_log(writer->export);
	g_autoptr(GString) lines = g_string_new(NULL);

	for (size_t i = 0; i < attributes->len; i++) {
		const char *attribute = attributes->pdata[i];
		const char *header = g_str_has_prefix(attribute, RF_HEADER) ? attribute + strlen(RF_HEADER)
				     : g_str_equal(attribute, RF_HOST)	    ? attribute
									    : NULL;
		/* The key may be a secret that the user keeps out of the log, so it is not added. */
		if (header && !rf_haproxy_field_of(patcher->config, log, attribute) &&
		    !g_str_equal(attribute, writer->export->key))
			g_string_append_printf(lines, "capture request header %s len %d\n", header,
					       RF_HAPROXY_KEY_BYTES);
	}
	if (rf_haproxy_has_dry_run(writer->export))
		g_string_append_printf(lines, "http-request capture var(%s) len 16\n",
				       rf_haproxy_variable_name(writer, "verdict"));
	if (rf_haproxy_has_dry_run(writer->export) && (!log->format || strstr(log->format, "hr")))
		rf_patch_note(patcher->patch, NULL,
			      "in the log of %s, the last capture is REJECTED_DRY_RUN where a dry run would refuse",
			      frontend->name);
	else if (rf_haproxy_has_dry_run(writer->export))
		rf_patch_note(patcher->patch, NULL,
			      "the log-format of %s has no captures: add %%[var(%s)] to it for the verdict",
			      frontend->name, rf_haproxy_variable_name(writer, "verdict"));
	return rf_config_printf(patcher->config, "%s", lines->str);
}

static bool choose_slots(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_proxy *frontend,
			 struct rf_haproxy_writer *writer, GError **error)
{
	int count = 0, wanted = rf_haproxy_count_turns(writer->turns);

	for (int slot = 0; slot < RF_HAPROXY_USUAL_SLOTS; slot++)
		if (rf_haproxy_slot_is_free(patcher, frontend, slot, NULL))
			writer->slots[count++] = slot;
	return count >= wanted ||
	       rf_fail_in(error, frontend->section->place,
			  "its requests have %d of the slots sc0 to sc2 free, and the new limits need %d", count,
			  wanted);
}

static bool add_to_frontend(struct rf_haproxy_patch *patcher, const struct rf_haproxy_proxy *frontend,
			    struct rf_haproxy_writer *writer, GError **error)
{
	const struct rf_haproxy_rule *first = first_to_follow(patcher, frontend);

	if (!choose_slots(patcher, frontend, writer, error))
		return false;
	rf_haproxy_write_rules(writer);
	const char *rules = take_lines(writer->export), *captures = captures_of(patcher, writer, frontend);
	if (first && !writer->export->shadow)
		rf_patch_add_before(patcher->patch, first->line->place.file, first->line->extent, rules);
	else
		add_last(patcher, frontend, rules);
	if (*captures)
		add_last(patcher, frontend, captures);
	for (size_t i = 0; writer->export->shadow && i < frontend->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(frontend, i);
		if (rule->phase == RF_HAPROXY_HTTP && must_follow(rule) && rule->action != RF_HAPROXY_ANSWER)
			rf_patch_note(patcher->patch, NULL, "the shadow comes after %s, which %s",
				      rf_place_words(patcher->config, rule->line->place),
				      rule->action == RF_HAPROXY_ALLOW ? "lets requests past it"
								       : "rewrites what it sees");
	}
	return true;
}

static bool only_shows_stats(const struct rf_haproxy_proxy *frontend)
{
	return rf_directive_child(frontend->section, "stats") && !frontend->has_servers && !frontend->default_backend &&
	       !rf_directive_child(frontend->section, "use_backend");
}

/* Without the frontend in the log, the policy is for those that limit today. */
static bool is_in_policy(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_proxy *frontend)
{
	const struct rf_haproxy *haproxy = patcher->haproxy;
	const char *chosen = haproxy->import->request->host;

	if (!rf_haproxy_takes_http(frontend) || (!frontend->limits && only_shows_stats(frontend)))
		return false;
	if (haproxy->log && g_strcmp0(chosen, haproxy->log->frontend->name) == 0)
		return frontend == haproxy->log->frontend;
	return !haproxy->log || !haproxy->log->frontend->limits || haproxy->log->has_frontend || frontend->limits;
}

/* The comments of a shadow start with its prefix, and stand just before its lines. */
static void remove_shadow_comment(struct rf_haproxy_patch *patcher, const struct rf_directive *line)
{
	const char *text = rf_patch_text(patcher->patch, line->place.file);
	const char *end = g_strrstr_len(text, (gssize)line->extent.begin, "\n");
	const char *start = end ? g_strrstr_len(text, end - text, "\n") : NULL;

	start = start ? start + 1 + strspn(start + 1, " \t") : NULL;
	if (start && g_str_has_prefix(start, "# " RF_HAPROXY_SHADOW_PREFIX))
		rf_patch_remove(patcher->patch, line->place.file,
				(struct rf_extent){ (size_t)(start - text), (size_t)(end - text) });
}

/* An earlier shadow gives way, since it holds slots and its candidate is no longer the one. */
static void remove_shadow(struct rf_haproxy_patch *patcher)
{
	const struct rf_haproxy *haproxy = patcher->haproxy;

	for (size_t i = 0; i < haproxy->shadow_lines->len; i++) {
		remove_shadow_comment(patcher, haproxy->shadow_lines->pdata[i]);
		rf_haproxy_remove_line(patcher, haproxy->shadow_lines->pdata[i]);
	}
	for (size_t i = 0; haproxy->shadow_lines->len && i < haproxy->proxies->len; i++) {
		const struct rf_directive *section =
			((const struct rf_haproxy_proxy *)haproxy->proxies->pdata[i])->section;

		if (g_str_has_prefix(rf_directive_argument(section, ""), RF_HAPROXY_SHADOW_PREFIX) &&
		    section->children->len == 1 && rf_directive_child(section, "stick-table")) {
			rf_haproxy_remove_line(patcher, section);
			rf_haproxy_remove_line(patcher, section->children->pdata[0]);
		}
	}
}

static const char *routes_text(rf_config *config, const rf_policy *policy)
{
	g_autoptr(rf_policy) routes = rf_policy_new();

	for (size_t i = 0; i < policy->routes->len; i++)
		g_ptr_array_add(routes->routes, rf_route_copy(policy->routes->pdata[i]));
	return rf_config_keep(config, rf_policy_text(routes), g_free);
}

/* The slot in which a frontend counts for a limit of today's that differs from `wanted` only in its bound; or -1. */
static int slot_of_twin(const struct rf_haproxy_patch *patcher, const struct rf_exported_limit *wanted)
{
	const struct rf_import *import = patcher->patch->import;
	g_autoptr(GPtrArray) todays = rf_policy_all_limits(import->policy);
	int slot = -1;

	for (size_t i = 0; i < todays->len; i++) {
		const rf_limit *today = todays->pdata[i];
		const struct rf_applied_limit *applied = g_hash_table_lookup(import->applied, today);
		g_autoptr(rf_limit) twin = rf_limit_copy(wanted->written);

		twin->rule.rate.count = today->rule.rate.count;
		twin->rule.max = today->rule.max;
		g_autofree char *ours = rf_limit_spec(twin), *theirs = rf_limit_spec(today);
		for (size_t o = 0; applied && g_str_equal(ours, theirs) && o < applied->origins->len; o++) {
			const struct rf_haproxy_origin *origin = applied->origins->pdata[o];
			if (origin->tracker->proxy != origin->frontend || origin->type == RF_HAPROXY_CONNECTION_RATE ||
			    (slot >= 0 && slot != origin->tracker->slot))
				return -1;
			slot = origin->tracker->slot;
		}
	}
	return slot;
}

/* A shadow's limit that only has another bound reads today's counter, and so needs no slot or table. */
static GHashTable *borrow_slots(const struct rf_haproxy_patch *patcher, const struct rf_export *export)
{
	GHashTable *slots = rf_config_pointer_table(patcher->config);
	bool may_borrow = export->shadow && g_str_equal(routes_text(patcher->config, export->policy),
							routes_text(patcher->config, patcher->patch->import->policy));

	for (size_t i = 0; may_borrow && i < export->limits->len; i++) {
		const struct rf_exported_limit *exported = export->limits->pdata[i];
		int slot = exported->limit->counter ? -1 : slot_of_twin(patcher, exported);

		if (slot >= 0)
			g_hash_table_insert(slots, (void *)exported, GINT_TO_POINTER(slot + 1));
	}
	return slots;
}

bool rf_haproxy_add_export(struct rf_haproxy_patch *patcher, GError **error)
{
	struct rf_export *export = patcher->patch->export;
	const struct rf_haproxy *haproxy = patcher->haproxy;
	const struct rf_import_field *caller = rf_import_field(haproxy->import, "caller");
	bool is_used = false;

	remove_shadow(patcher);
	struct rf_haproxy_writer writer = {
		export, export->config,
		export->shadow && haproxy->shadow_lines->len
			? RF_HAPROXY_SHADOW_PREFIX
			: rf_patch_new_prefix(patcher->patch, export->shadow ? RF_HAPROXY_SHADOW_PREFIX : "ratefit"),
		.borrowed_slots = borrow_slots(patcher, export), .fallbacks = caller ? caller->fallbacks : NULL
	};
	size_t count = export->limits->len;
	writer.turns = rf_haproxy_assign_turns(export, writer.borrowed_slots);
	if (export->limits->len < count)
		return rf_fail(error, "one request would need more than the slots sc0 to sc2");
	export->key = caller ? caller->attribute : export->key;
	for (size_t i = 0; i < haproxy->frontends->len; i++) {
		const struct rf_haproxy_proxy *frontend = haproxy->frontends->pdata[i];

		writer.frontend = frontend->name;
		writer.has_tls = rf_haproxy_listener_of(
					 haproxy, rf_config_printf(patcher->config, "%s~", frontend->name)) != NULL;
		if (!is_in_policy(patcher, frontend) || !rf_haproxy_limits_frontend(&writer))
			continue;
		if (!add_to_frontend(patcher, frontend, &writer, error))
			return false;
		is_used = true;
	}
	if (!is_used)
		return export->limits->len == 0 ||
		       rf_fail_in(error, haproxy->root->place, "it has no frontend in HTTP mode for the new limits");
	rf_haproxy_write_tables(&writer, rf_haproxy_backend_defaults(patcher));
	if (export->out->len)
		rf_haproxy_add_sections(patcher, export->out->str);
	return true;
}
