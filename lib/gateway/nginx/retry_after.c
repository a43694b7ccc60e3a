/*
 * Gives the refusals of an nginx export a Retry-After. nginx knows neither the wait nor which limit refused, so limits
 * that one request can meet together send the same fixed wait. It is the shortest of theirs: a retry that comes too
 * early is refused at no cost, but a long wait would hold up every client of the fastest limit.
 */
#include "gateway/export/routes.h"
#include "gateway/nginx/zones.h"

#include <inttypes.h>

#define NO_WAIT INT64_MAX

/* Finds the shortest wait of a limit and all that are linked to it, and enters it for each of them in `waits_s`. */
static void share_wait(rf_config *config, GHashTable *waits_s, struct rf_exported_limit *first)
{
	g_autoptr(GPtrArray) linked = g_ptr_array_new();
	int64_t *wait_s = rf_config_new0(config, int64_t);
	bool in_flight = rf_rule_caps_concurrency(&first->limit->rule);

	*wait_s = NO_WAIT;
	g_ptr_array_add(linked, first);
	g_hash_table_insert(waits_s, first, wait_s);
	for (size_t done = 0; done < linked->len; done++) {
		const struct rf_exported_limit *exported = linked->pdata[done];
		g_autoptr(GPtrArray) others = rf_export_limits_beside(exported);

		if (exported->limit->retry_after_us != RF_RETRY_AFTER_NONE)
			*wait_s = MIN(*wait_s, rf_fixed_retry_after_s(exported->limit));
		for (size_t i = 0; i < others->len; i++) {
			struct rf_exported_limit *other = others->pdata[i];
			if (rf_rule_caps_concurrency(&other->limit->rule) == in_flight &&
			    g_hash_table_insert(waits_s, other, wait_s))
				g_ptr_array_add(linked, other);
		}
	}
}

static void choose_waits(struct rf_export *export)
{
	GHashTable *waits_s = rf_config_pointer_table(export->config);

	for (size_t i = 0; i < export->limits->len; i++) {
		struct rf_exported_limit *exported = export->limits->pdata[i];

		if (!g_hash_table_contains(waits_s, exported))
			share_wait(export->config, waits_s, exported);
		int64_t wait_s = *(const int64_t *)g_hash_table_lookup(waits_s, exported);
		int64_t wait_us = wait_s == NO_WAIT ? RF_RETRY_AFTER_NONE : wait_s * RF_SECOND_US;

		if (exported->limit->retry_after_us != RF_RETRY_AFTER_EXACT &&
		    exported->limit->retry_after_us != wait_us)
			rf_export_note(export, exported,
				       "its refusals carry Retry-After: %" PRId64
				       ", like those of the other limits on its requests",
				       wait_s);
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
