/* Lays out an explanation as two tables of allowances, followed by the list of pitfalls. */
#include "present/explain/explain.h"

#include "result/table_builder.h"
#include "secret/secret.h"

static const struct {
	const char *key, *label;
} span_columns[RF_EXPLAINED_SPANS] = {
	[RF_EXPLAINED_SECOND] = { "per_second", "Second" },
	[RF_EXPLAINED_MINUTE] = { "per_minute", "Minute" },
	[RF_EXPLAINED_DAY] = { "per_day", "Day" },
};

struct page {
	const rf_explanation *explanation;
	rf_node *result;
	rf_node *pitfall_entries, *pitfall_sentences; /* the same pitfalls, for scripts and for people */
	rf_table_builder *routes, *limits;
	bool shows_overspending;
};

static struct rf_value bound_value(int64_t bound, int decimals)
{
	return bound == RF_ABSENT ? rf_null("no limit") : rf_decimal_or_null(bound, decimals);
}

/* A table borrows its text, so the result takes it over. */
static struct rf_value kept_text(struct page *page, char *text)
{
	return rf_text(rf_keep(page->result, text, g_free));
}

static const char *group_label(struct page *page, const struct rf_explained_group *group)
{
	if (group->kind == RF_EXPLAINED_OVERRIDE)
		return rf_keep_printf(page->result, "%s, for " RF_CALLER_FORMAT, group->name, group->caller);
	if (group->kind == RF_EXPLAINED_OWN_LIMITS)
		return rf_keep_printf(page->result, "your limiter for %s", group->name);
	return rf_keep_printf(page->result, "%s%s", group->kind == RF_EXPLAINED_PROVIDER ? "provider " : "",
			      group->name);
}

static void put_spans(rf_table_builder *builder, const int64_t bounds[RF_EXPLAINED_SPANS], int decimals)
{
	for (size_t s = 0; s < RF_EXPLAINED_SPANS; s++)
		rf_table_builder_put(builder, span_columns[s].key, span_columns[s].label,
				     bound_value(bounds[s], decimals));
}

static void add_route_row(struct page *page, const char *group, const struct rf_route_allowance *allowance)
{
	rf_table_builder *builder = page->routes;
	bool shows_replicas = page->explanation->compares_replicas || allowance->replicas > 1;

	rf_table_builder_put(builder, "tier", "Tier", rf_text(group));
	rf_table_builder_put(builder, "route", rf_shown_if(page->explanation->has_routes, "Route"),
			     allowance->route ? kept_text(page, g_strdup(allowance->route)) : rf_null("any other"));
	rf_table_builder_put(builder, "replicas", rf_shown_if(shows_replicas, "Replicas"),
			     rf_count(allowance->replicas));
	put_spans(builder, allowance->requests, 0);
	rf_table_builder_put(builder, "in_flight", "In flight", bound_value(allowance->in_flight, 0));
	rf_table_builder_end_row(builder);
}

static void add_limit_row(struct page *page, const char *group, const struct rf_limit_allowance *allowance)
{
	rf_table_builder *builder = page->limits;

	rf_table_builder_put(builder, "tier", "Tier", rf_text(group));
	rf_table_builder_put(builder, "limit", NULL, kept_text(page, rf_limit_label(allowance->limit)));
	rf_table_builder_put(builder, NULL, "Limit", kept_text(page, rf_limit_words(allowance->limit)));
	put_spans(builder, allowance->cost, allowance->limit->rule.decimals);
	rf_table_builder_put(builder, "can_overspend", NULL, rf_flag(allowance->can_overspend));
	rf_table_builder_put(builder, NULL, rf_shown_if(page->shows_overspending, "Beyond that"),
			     rf_text(allowance->can_overspend ? "calls in flight" : ""));
	rf_table_builder_end_row(builder);
}

static void add_pitfall(struct page *page, const char *group, const struct rf_pitfall *pitfall)
{
	const rf_limit *limit = pitfall->limit;
	g_autofree char *label = rf_limit_label(limit);
	g_autofree char *message = rf_pitfall_message(pitfall);
	rf_node *entry = rf_add_object(page->pitfall_entries, NULL, NULL);

	rf_add(entry, "code", NULL, rf_text(rf_pitfall_code(pitfall->kind)));
	rf_add(entry, "tier", NULL, rf_text(group));
	rf_add(entry, "limit", NULL, rf_text(label));
	rf_add(entry, "line", NULL, rf_count_or_null(limit->line ? limit->line : RF_ABSENT));
	rf_add(entry, "message", NULL, rf_text(message));
	rf_say(page->pitfall_sentences, RF_CAUTION, "%s, %s: %s", group, label, message);
}

static void add_group(struct page *page, const struct rf_explained_group *group)
{
	const char *label = group_label(page, group);

	for (size_t i = 0; i < group->routes->len; i++)
		add_route_row(page, label, &g_array_index(group->routes, struct rf_route_allowance, i));
	for (size_t i = 0; i < group->limits->len; i++)
		add_limit_row(page, label, &g_array_index(group->limits, struct rf_limit_allowance, i));
	for (size_t i = 0; i < group->pitfalls->len; i++)
		add_pitfall(page, label, &g_array_index(group->pitfalls, struct rf_pitfall, i));
}

static bool any_can_overspend(const rf_explanation *explanation)
{
	for (guint group = 0; group < explanation->groups->len; group++) {
		const GArray *limits = g_array_index(explanation->groups, struct rf_explained_group, group).limits;
		for (guint i = 0; i < limits->len; i++)
			if (g_array_index(limits, struct rf_limit_allowance, i).can_overspend)
				return true;
	}
	return false;
}

rf_node *rf_describe_explanation(const rf_explanation *explanation)
{
	rf_node *result = rf_object_new(), *findings = rf_object_new();
	struct page page = { explanation, result, .routes = rf_table_builder_new(), .limits = rf_table_builder_new(),
			     .shows_overspending = any_can_overspend(explanation) };
	size_t pitfall_count = 0;

	page.pitfall_entries = rf_add_list(findings, "traps", NULL);
	page.pitfall_sentences = rf_add_list(findings, NULL, "Traps");
	for (size_t i = 0; i < explanation->groups->len; i++) {
		const struct rf_explained_group *group =
			&g_array_index(explanation->groups, struct rf_explained_group, i);

		add_group(&page, group);
		pitfall_count += group->pitfalls->len;
	}
	rf_add_built_table(result, "tiers", "The most requests that one caller gets through", page.routes)->table.main =
		true;
	rf_add_built_table(result, "limits", "The most cost that each limit admits by itself, on one counter",
			   page.limits);
	if (pitfall_count == 0)
		rf_say(findings, RF_GOOD, "No limit has a known trap.");
	rf_add_node(result, NULL, "", findings);
	return result;
}
