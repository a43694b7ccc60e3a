/*
 * Gives the refusals of an nginx export a Retry-After. nginx knows neither the wait nor which limit refused, so limits
 * that one request can meet together send the same fixed wait. It is the shortest of theirs: a retry that comes too
 * early is refused at no cost, but a long wait would hold up every client of the fastest limit.
 */
#include "gateway/export/routes.h"
#include "gateway/nginx/zones.h"

#include <inttypes.h>

#define NO_WAIT INT64_MAX

static bool can_meet_both(const struct rf_export *export, const struct rf_exported_limit *a,
			  const struct rf_exported_limit *b)
{
	bool share_callers = false, share_routes = false;

	for (size_t i = 0; i < a->groups->len && !share_callers; i++)
		share_callers = g_ptr_array_find(b->groups, a->groups->pdata[i], NULL);
	for (size_t route = 0; share_callers && route <= export->routes->len && !share_routes; route++)
		share_routes = rf_export_covers(export, a, route) && rf_export_covers(export, b, route);
	return share_routes && rf_rule_caps_concurrency(&a->limit->rule) == rf_rule_caps_concurrency(&b->limit->rule);
}

/* Gives the wait of the limit at `from` to every limit that is linked to it and has a longer one. */
static void spread_wait(const struct rf_export *export, int64_t *waits_s, size_t from)
{
	g_autoptr(GArray) open = g_array_new(false, false, sizeof(size_t));

	g_array_append_val(open, from);
	for (size_t done = 0; done < open->len; done++) {
		const struct rf_exported_limit *linked = export->limits->pdata[g_array_index(open, size_t, done)];
		for (size_t i = 0; i < export->limits->len; i++) {
			if (waits_s[i] <= waits_s[from] || !can_meet_both(export, linked, export->limits->pdata[i]))
				continue;
			waits_s[i] = waits_s[from];
			g_array_append_val(open, i);
		}
	}
}

static void choose_waits(struct rf_export *export)
{
	g_autofree int64_t *waits_s = g_new0(int64_t, export->limits->len + 1);

	for (size_t i = 0; i < export->limits->len; i++) {
		const rf_limit *limit = ((const struct rf_exported_limit *)export->limits->pdata[i])->limit;
		waits_s[i] = limit->retry_after_us == RF_RETRY_AFTER_NONE ? NO_WAIT : rf_fixed_retry_after_s(limit);
	}
	for (size_t i = 0; i < export->limits->len; i++)
		spread_wait(export, waits_s, i);
	for (size_t i = 0; i < export->limits->len; i++) {
		struct rf_exported_limit *exported = export->limits->pdata[i];
		int64_t wait_us = waits_s[i] == NO_WAIT ? RF_RETRY_AFTER_NONE : waits_s[i] * RF_SECOND_US;

		if (exported->limit->retry_after_us != RF_RETRY_AFTER_EXACT &&
		    exported->limit->retry_after_us != wait_us)
			rf_export_note(export, exported,
				       "its refusals carry Retry-After: %" PRId64
				       ", like those of the other limits on its requests",
				       waits_s[i]);
		exported->limit->retry_after_us = wait_us;
	}
}

static const char *wait_text(rf_config *config, const rf_limit *limit)
{
	return limit->retry_after_us > 0 ? rf_config_printf(config, "%" PRId64, limit->retry_after_us / RF_SECOND_US)
					 : "\"\"";
}

/* Returns the wait of a request that a limit of this kind refuses: a number, or a variable. NULL if none sends one. */
static const char *write_waits(const struct rf_nginx_writer *writer, bool in_flight)
{
	struct rf_export *export = writer->export;
	const char *first = NULL, *wait = NULL;

	for (size_t i = 0; i < export->limits->len; i++) {
		const struct rf_exported_limit *exported = export->limits->pdata[i];
		const char *own = wait_text(export->config, exported->limit);

		if (rf_rule_caps_concurrency(&exported->limit->rule) != in_flight || g_strcmp0(own, first) == 0)
			continue;
		if (!first) {
			first = wait = own;
			continue;
		}
		const char *variable =
			rf_config_printf(export->config, "$%s_%s_wait", writer->short_prefix, exported->id);
		rf_export_print(export, "map %s %s { default %s; \"\" %s; }\n",
				(const char *)g_hash_table_lookup(writer->keys, exported), variable, own, wait);
		wait = variable;
	}
	return g_strcmp0(wait, "\"\"") == 0 ? NULL : wait;
}

void rf_nginx_write_retry_after(const struct rf_nginx_writer *writer)
{
	struct rf_export *export = writer->export;
	const char *header = "\"\"";

	choose_waits(export);
	for (int in_flight = 1; in_flight >= 0; in_flight--) {
		const char *wait = write_waits(writer, in_flight), *kind = in_flight ? "conn" : "req";
		const char *variable = rf_config_printf(export->config, "$%s_%s_wait", writer->prefix, kind);

		if (!wait)
			continue;
		rf_export_print(export, "map $limit_%s_status %s { default %s; REJECTED %s; }\n", kind, variable,
				header, wait);
		header = variable;
	}
	if (*header == '$')
		rf_export_print(
			export,
			"# A server or location with an add_header of its own inherits none: repeat this line there.\n"
			"add_header Retry-After %s always;\n",
			header);
}
