/* Describes what else could be done: another algorithm, another cover, and weights for routes. */
#include "present/recommend/internal.h"
#include "tune/recommend/route_classes.h"

struct algorithm_row {
	const char *title, *words;
	struct rf_fixed_point allowance;
};

static const struct rf_column algorithm_columns[] = {
	{ NULL, "Tier", RF_TEXT, offsetof(struct algorithm_row, title) },
	{ NULL, "Least that would do", RF_TEXT, offsetof(struct algorithm_row, words) },
	{ NULL, "Lets through", RF_DECIMAL, offsetof(struct algorithm_row, allowance) },
};

static void add_algorithms(const rf_recommendation *recommendation, rf_node *section)
{
	const rf_proposal *proposal = recommendation->proposal;
	GArray *rows = g_array_new(false, false, sizeof(struct algorithm_row));
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		const char *tier_name = fit->tier < 0 ? "all" : rf_policy_tier_name(proposal->policy, fit->tier);
		for (guint place = 0; fit->alternatives && place < fit->alternatives->len; place++) {
			const struct rf_alternative *other =
				&g_array_index(fit->alternatives, struct rf_alternative, place);
			const char *words = rf_rule_words(section, &other->rule);
			if (other->rule.algorithm == &rf_token_bucket)
				words = rf_keep_printf(section, "%s (%s)", words, rf_token_bucket.name);
			struct algorithm_row row = { place ? "" : tier_name,
						     words,
						     { other->allowance, other->rule.decimals } };
			g_array_append_val(rows, row);
		}
	}
	if (rows->len)
		rf_say(section, RF_PLAIN,
		       "Each algorithm at the same targets; the less that one lets through, the more it stops. "
		       "--algorithm takes one.");
	rf_add_rows(section, NULL, "", (struct rf_table){ RF_COLUMNS(algorithm_columns) }, rows);
}

static void add_other_cover(const rf_recommendation *recommendation, rf_node *section)
{
	const rf_proposal *proposal = recommendation->proposal;
	if (!proposal->other_cover_tiers) {
		rf_add(section, "other_cover", NULL, rf_null(NULL));
		return;
	}
	rf_node *node = rf_add_object(section, "other_cover", NULL);
	rf_add(node, "cover", NULL, rf_share_of(proposal->other_cover.parts, proposal->other_cover.whole));
	rf_node *tiers = rf_add_list(node, "tiers", NULL);
	g_autoptr(GString) words = g_string_new(NULL);
	for (guint index = 0; index < proposal->other_cover_tiers->len; index++) {
		const struct rf_other_cover_tier *tier =
			&g_array_index(proposal->other_cover_tiers, struct rf_other_cover_tier, index);
		rf_add(rf_add_rule(tiers, NULL, &tier->rule, recommendation->request.horizon_us), "callers", NULL,
		       rf_count(tier->callers));
		g_string_append_printf(words, "%s%s on %s", index ? "; " : "", rf_counted(tier->callers, "caller").text,
				       rf_rule_words(section, &tier->rule));
	}
	rf_say(section, RF_PLAIN,
	       "A wider group of callers stands apart. A default tier for %s of them (--cover) would put %s.",
	       rf_share_spec(proposal->other_cover).text, words->str);
}

void rf_describe_alternatives(const rf_recommendation *recommendation, rf_node *result)
{
	rf_node *section = rf_add_object(result, NULL, "Alternatives");
	add_other_cover(recommendation, section);
	add_algorithms(recommendation, section);
}

static struct rf_value get_mean(const struct rf_column *column G_GNUC_UNUSED, const void *context, size_t index)
{
	const struct rf_route_class *class = (const struct rf_route_class *)context + index;
	return rf_duration(class->requests ? class->total_us / class->requests : RF_ABSENT);
}

static struct rf_value get_path(const struct rf_column *column G_GNUC_UNUSED, const void *context, size_t index)
{
	const struct rf_route_class *class = (const struct rf_route_class *)context + index;
	return class->path ? rf_text(class->path) : rf_null("any");
}

static struct rf_value get_limit(const struct rf_column *column G_GNUC_UNUSED, const void *context, size_t index)
{
	const struct rf_route_class *class = (const struct rf_route_class *)context + index;
	return class->own_limit ? rf_null("has one") : class->path ? rf_count(class->limit_per_minute) : rf_null("-");
}

static const struct rf_column class_columns[] = {
	{ "name", "Class", RF_TEXT, offsetof(struct rf_route_class, name) },
	{ "path", "Path", RF_TEXT, 0, get_path },
	{ "writes", NULL, RF_FLAG, offsetof(struct rf_route_class, writes) },
	{ "requests", "Requests", RF_COUNT, offsetof(struct rf_route_class, requests) },
	{ "mean_duration_s", "Mean duration", RF_DURATION, 0, get_mean },
	{ "weight", "Weight", RF_COUNT, offsetof(struct rf_route_class, weight) },
	{ "limit_per_minute", "Own limit a minute", RF_COUNT, 0, get_limit },
};

void rf_describe_route_classes(const rf_recommendation *recommendation, rf_node *result)
{
	if (!recommendation->route_classes) {
		rf_add(result, "route_classes", NULL, rf_null(NULL));
		return;
	}
	const GArray *classes = recommendation->route_classes->classes;
	rf_node *section = rf_add_object(result, "route_classes", "Route classes");
	rf_say(section, RF_PLAIN,
	       "Some routes take the backend much longer than others. The limits above do not weigh them.");
	rf_add_table(section, "classes", "",
		     &(struct rf_table){ RF_COLUMNS(class_columns), .rows = classes->data,
					 .row_bytes = sizeof(struct rf_route_class), .row_count = classes->len,
					 .context = classes->data });
	rf_say(section, RF_PLAIN,
	       "To use them, add these routes, weights and route limits to your policy, and give that to --policy:");
	g_autoptr(rf_policy) policy = rf_route_classes_policy(recommendation->route_classes);
	g_autofree char *text = rf_policy_text(policy);
	rf_add_code(section, "policy_text", "", text);
}
