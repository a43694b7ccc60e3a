/* The report's section "What if": the points of each sweep, for the page's sliders and as a plot. */
#include "present/replay/totals.h"
#include "present/report/parts.h"

static const char *hit_words(const rf_analysis *analysis, const struct rf_sweep_counts *counts, rf_node *owner)
{
	if (!counts->hit_count)
		return "No caller would be refused.";
	GString *words = g_string_new("Callers hit, most refusals first: ");
	for (size_t i = 0; i < counts->hit_count; i++) {
		g_string_append_printf(words, "%s" RF_CALLER_FORMAT, i ? ", " : "",
				       rf_trace_caller(analysis->input->trace, counts->hit[i].caller));
		if (counts->hit[i].refused != RF_ABSENT)
			g_string_append_printf(words, " (%s%s)", rf_count_words(counts->hit[i].refused).text,
					       i ? "" : " refused");
	}
	if (counts->callers_refused > (int64_t)counts->hit_count)
		g_string_append_printf(words, " and %s more",
				       rf_count_words(counts->callers_refused - (int64_t)counts->hit_count).text);
	return rf_keep(owner, g_string_free(g_string_append_c(words, '.'), false), g_free);
}

static struct rf_value capacity_of(const struct rf_rule *rule)
{
	return rule && rf_rule_has_burst(rule) ? rf_decimal_or_null(rf_rule_capacity(rule), rule->decimals)
					       : rf_null(NULL);
}

/* A main limit goes by its tier's name alone. */
static const char *sweep_name(const rf_analysis *analysis, const struct rf_what_if *what_if, rf_node *owner)
{
	const char *tier = what_if->tier == RF_ALL_TIERS ? "all tiers" : analysis->tiers[what_if->tier].name;
	return what_if->is_main ? tier : rf_keep_printf(owner, "%s: %s", tier, rf_limit_noun(owner, what_if->limit));
}

static void describe_points(const rf_analysis *analysis, const struct rf_what_if *what_if, rf_node *sweeps)
{
	rf_node *object = rf_add_object(sweeps, NULL, NULL);
	object->style = "sweep";
	rf_add(object, "tier", NULL,
	       rf_text(what_if->tier == RF_ALL_TIERS ? NULL : analysis->tiers[what_if->tier].name));
	rf_add(object, "name", "Limit", rf_text(sweep_name(analysis, what_if, object)));
	g_autoptr(rf_limit) tried = rf_limit_copy(what_if->limit);
	g_clear_pointer(&tried->name, g_free);
	rf_table_builder *builder = rf_table_builder_new();
	for (size_t i = 0; i < what_if->point_count; i++) {
		const struct rf_what_if_point *point = &what_if->points[i];
		tried->rule = point->rule;
		rf_table_builder_put(builder, "rate", "Rate",
				     rf_text(rf_keep_printf(object, "%s", rf_rule_rate_spec(&tried->rule).text)));
		rf_table_builder_put(builder, "rate_per_s", NULL, rf_real(rf_per_minute(&tried->rule) / 60));
		rf_table_builder_put(builder, "burst", "Burst", capacity_of(&tried->rule));
		struct rf_counts totals = { .attempts = MAX(what_if->requests, 1),
					    .refused = point->counts.refused,
					    .callers_refused = point->counts.callers_refused,
					    .callers_failing = point->counts.callers_failing };
		rf_put_total_as(builder, &totals, RF_TOTAL_REFUSED, "Refusals");
		rf_put_total_as(builder, &totals, RF_TOTAL_REFUSED_SHARE, "Share of requests");
		rf_put_total(builder, &totals, RF_TOTAL_CALLERS_REFUSED, true);
		rf_put_total(builder, &totals, RF_TOTAL_CALLERS_FAILING, true);
		rf_table_builder_put(builder, "current", "Today", rf_flag(point->is_current));
		rf_table_builder_put(builder, "recommended", "Recommended", rf_flag(point->is_recommended));
		rf_table_builder_put(builder, "limit", "Limit",
				     rf_text(rf_keep(object, rf_limit_label(tried), g_free)));
		rf_table_builder_put(builder, "hit", "Hit", rf_text(hit_words(analysis, &point->counts, object)));
		rf_table_builder_end_row(builder);
	}
	rf_add_built_table(object, "points", "", builder);
}

static void put_pair(rf_table_builder *builder, const struct rf_what_if_point *point)
{
	rf_table_builder_put(builder, "per_minute", NULL, rf_real(rf_per_minute(&point->rule)));
	rf_table_builder_put(builder, "burst", NULL, capacity_of(&point->rule));
	rf_put_total(builder, &(struct rf_counts){ .callers_failing = point->counts.callers_failing },
		     RF_TOTAL_CALLERS_FAILING, false);
	rf_table_builder_end_row(builder);
}

/* Lists the corners of the frontier, for readers who see neither the sliders nor the plots. */
static void list_corners(const rf_analysis *analysis, const struct rf_what_if *what_if, rf_table_builder *builder,
			 rf_node *owner)
{
	for (size_t i = 0; i < what_if->point_count; i++) {
		const struct rf_what_if_point *point = &what_if->points[i];
		if (!point->is_corner)
			continue;
		rf_table_builder_put(builder, NULL, "Tier", rf_text(sweep_name(analysis, what_if, owner)));
		rf_table_builder_put(builder, NULL, "Limit", rf_text(rf_rule_words(owner, &point->rule)));
		rf_table_builder_put(builder, NULL, "Refusals", rf_count(point->counts.refused));
		rf_table_builder_put(builder, NULL, "Callers refused", rf_count(point->counts.callers_refused));
		rf_table_builder_end_row(builder);
	}
}

static void mark_pair(rf_node *plot, const char *name, const struct rf_rule *rule)
{
	rf_add(plot, rf_words_printf("%s_per_minute", name).text, NULL,
	       rule ? rf_real(rf_per_minute(rule)) : rf_null(NULL));
	rf_add(plot, rf_words_printf("%s_burst", name).text, NULL, capacity_of(rule));
}

static void plot_frontier(const rf_analysis *analysis, const struct rf_what_if *what_if, rf_node *plots)
{
	rf_table_builder *points = rf_table_builder_new(), *edge = rf_table_builder_new();
	for (size_t i = 0; i < what_if->point_count; i++) {
		const struct rf_what_if_point *point = &what_if->points[i];
		put_pair(points, point);
		if (point->is_edge)
			put_pair(edge, point);
	}
	const char *tier = analysis->tiers[what_if->tier].name;
	rf_node *plot = rf_add_plot(plots, NULL, rf_keep_printf(plots, "Burst against rate on %s", tier), "frontier");
	rf_add(plot, "tier", NULL, rf_text(tier));
	mark_pair(plot, "current", what_if->current);
	mark_pair(plot, "recommended", what_if->recommended);
	rf_add_built_table(plot, "points", NULL, points);
	rf_add_built_table(plot, "edge", NULL, edge);
	rf_say(plot, RF_PLAIN, "Where it is shaded, no caller fails.");
}

void rf_describe_report_what_if(const rf_analysis *analysis, const GArray *what_ifs, rf_node *parent)
{
	rf_node *part = rf_add_object(parent, "what_if", "What if");
	rf_note(part,
		"A tier's main limit, or another that is too tight, with other numbers. It is replayed on this traffic "
		"as if it were the only limit%s. "
		"The recommendation keeps a margin from the frontier, and also meets the other targets.",
		rf_candidate_is_plain(&(struct rf_candidate){ .policy = analysis->policy,
							      .scenario = analysis->recommendation->request.scenario })
			? ""
		: analysis->outcome->provider_count ? ", with no retries, no outages and no providers"
						    : ", with no retries and no outages");
	rf_node *sweeps = rf_add_list(part, "tiers", NULL), *others = rf_add_list(part, "limits", NULL);
	rf_node *plots = rf_add_plots(part, NULL, "");
	rf_table_builder *corners = rf_table_builder_new();
	for (guint i = 0; i < what_ifs->len; i++) {
		const struct rf_what_if *what_if = &g_array_index(what_ifs, struct rf_what_if, i);
		describe_points(analysis, what_if, what_if->is_main ? sweeps : others);
		list_corners(analysis, what_if, corners, sweeps);
		if (what_if->is_main && analysis->tiers[what_if->tier].shown_index >= 0 &&
		    rf_rule_has_burst(&what_if->limit->rule))
			plot_frontier(analysis, what_if, plots);
	}
	rf_add_built_table(part, NULL, "The tightest limits tried at which no caller fails", corners)->style = "folded";
	if (what_ifs->len)
		sweeps->style = others->style = "sweeps";
	else
		g_clear_pointer(&part->label, g_free);
}
