/* Words the threats that a policy was tried against, and how far it guards the backend's capacity. */
#include "present/protection/protection.h"

#include "present/replay/outcome.h"
#include "replay/setup/compiled_policy.h"
#include "result/table_builder.h"

static const char *const threat_names[RF_THREATS] = { "runaway", "scraper", "herd" };

static int tier_at(const int *order, guint place)
{
	return order ? order[place] : (int)place;
}

static void describe_bound(const rf_protection *protection, enum rf_capacity_kind kind, const int *order, rf_node *list)
{
	const rf_policy *policy = protection->outcome->policy;
	const struct rf_capacity_bound *bound = &protection->bounds[kind];
	rf_node *node = rf_add_object(list, NULL, NULL);
	rf_add(node, "capacity", NULL, rf_count(bound->capacity));
	rf_add(node, "period_s", NULL, kind == RF_CAPACITY_RATE ? rf_duration(bound->window_us) : rf_null(NULL));
	rf_add(node, "guaranteed", NULL, rf_flag(bound->gap == RF_GAP_NONE));
	rf_add(node, "limit", NULL, rf_text(bound->limit ? rf_keep(node, rf_limit_spec(bound->limit), g_free) : NULL));
	rf_table_builder *builder = rf_table_builder_new();
	for (guint place = 0; place < policy->tiers->len; place++) {
		rf_table_builder_put(builder, "tier", NULL,
				     rf_text(rf_policy_tier_name(policy, tier_at(order, place))));
		rf_table_builder_put(builder, "callers", NULL,
				     rf_count(protection->callers_to_reach[kind][tier_at(order, place)]));
		rf_table_builder_end_row(builder);
	}
	rf_add_built_table(node, "reached_by", NULL, builder);
}

void rf_describe_protection(const rf_protection *protection, const int *order, rf_node *parent)
{
	const rf_policy *policy = protection->outcome->policy;
	rf_table_builder *builder = rf_table_builder_new();
	for (guint place = 0; place < policy->tiers->len; place++) {
		const struct rf_tier_protection *tier = &protection->tiers[tier_at(order, place)];
		for (enum rf_threat threat = 0; threat < RF_THREATS; threat++) {
			rf_table_builder_put(builder, "scenario", NULL, rf_text(threat_names[threat]));
			rf_table_builder_put(builder, "tier", NULL,
					     rf_text(rf_policy_tier_name(policy, tier_at(order, place))));
			rf_table_builder_put(builder, "sent", NULL, rf_count(tier->threats[threat].sent));
			rf_table_builder_put(builder, "admitted", NULL, rf_count(tier->threats[threat].admitted));
			rf_table_builder_put(builder, "route", NULL, rf_text(tier->route));
			rf_table_builder_put(builder, "busiest_day", NULL, rf_count_or_null(tier->busiest_day));
			rf_table_builder_end_row(builder);
		}
	}
	rf_add_built_table(parent, "protection", NULL, builder);
	rf_node *list = rf_add_list(parent, "backend", NULL);
	for (enum rf_capacity_kind kind = 0; kind < RF_CAPACITY_KINDS; kind++)
		if (protection->bounds[kind].capacity)
			describe_bound(protection, kind, order, list);
}

static struct rf_words comparison_words(int64_t admitted, int64_t busiest_day)
{
	if (busiest_day == RF_ABSENT || !busiest_day)
		return (struct rf_words){ "" };
	if (admitted < 2 * busiest_day)
		return rf_words_printf("; the busiest real day had %s", rf_count_words(busiest_day).text);
	return rf_words_printf(", %s times the busiest real day",
			       rf_count_words((admitted + busiest_day / 2) / busiest_day).text);
}

static void say_threats(const rf_protection *protection, int index, rf_node *parent)
{
	const rf_policy *policy = protection->outcome->policy;
	const struct rf_tier_protection *tier = &protection->tiers[index];
	const struct rf_threat_outcome *runaway = &tier->threats[RF_THREAT_RUNAWAY],
				       *scraper = &tier->threats[RF_THREAT_SCRAPER];
	const char *who = protection->outcome->input->callers_are_keys ? "key" : "caller";
	if (policy->tiers->len > 1)
		who = rf_keep_printf(parent, "%s on %s", who, policy->default_tier);
	rf_say(parent, RF_PLAIN, "A runaway %s (%d/s for an hour%s%s) gets %s of %s through.", who,
	       RF_RUNAWAY_PER_SECOND, tier->route ? ", to " : "", tier->route ? tier->route : "",
	       runaway->admitted == runaway->sent ? "all" : rf_count_words(runaway->admitted).text,
	       rf_count_words(runaway->sent).text);
	rf_say(parent, RF_PLAIN, "A scraper that keeps just under the rate gets %s a day%s.%s",
	       rf_count_words(scraper->admitted).text, comparison_words(scraper->admitted, tier->busiest_day).text,
	       tier->has_open_paths ? " Other paths may have no limit." : "");
	if (tier->meets_providers_limits)
		rf_say(parent, RF_PLAIN,
		       "That is with the providers' limits and yours for them, and with no other traffic.");
}

static struct rf_threat_outcome whole_herd(const rf_protection *protection)
{
	struct rf_threat_outcome herd = { 0 };
	for (guint tier = 0; tier < protection->outcome->policy->tiers->len; tier++) {
		herd.sent += protection->tiers[tier].threats[RF_THREAT_HERD].sent;
		herd.admitted += protection->tiers[tier].threats[RF_THREAT_HERD].admitted;
	}
	return herd;
}

static void say_bound(const rf_protection *protection, enum rf_capacity_kind kind, int tier, rf_node *parent)
{
	static const char *const gaps[] = {
		[RF_GAP_NO_LIMIT] = "no limit on all callers together is sure to keep within it",
		[RF_GAP_EXEMPT] = "exempt callers pass the shared limit by",
		[RF_GAP_OUTAGE] = "the shared limit does not hold while its store is down",
	};
	const struct rf_capacity_bound *bound = &protection->bounds[kind];
	const rf_policy *policy = protection->outcome->policy;
	struct rf_words capacity = kind == RF_CAPACITY_RATE
					   ? rf_rate_spec((struct rf_rate){ bound->capacity, bound->window_us })
					   : rf_words_printf("%s in flight", rf_count_words(bound->capacity).text);
	int64_t callers = protection->callers_to_reach[kind][tier];
	const char *reach =
		rf_keep_printf(parent, "%s%s%s at %s would reach it", rf_counted(callers, "caller").text,
			       policy->tiers->len > 1 ? " on " : "", policy->tiers->len > 1 ? policy->default_tier : "",
			       callers == 1 ? "its limit" : "their limits");
	if (bound->gap == RF_GAP_NONE)
		rf_say(parent, RF_GOOD, "The capacity of %s cannot be exceeded, thanks to the shared limit; %s.",
		       capacity.text, reach);
	else
		rf_say(parent, RF_CAUTION, "The capacity of %s %s not guaranteed: %s, and %s.", capacity.text,
		       protection->has_held[kind] ? "held on this log, but is" : "is", gaps[bound->gap], reach);
}

void rf_say_protection(const rf_protection *protection, rf_node *parent)
{
	const rf_policy *policy = protection->outcome->policy;
	int tier = rf_policy_default_tier_index(policy);
	bool is_shared = false;
	say_threats(protection, tier, parent);
	for (enum rf_capacity_kind kind = 0; kind < RF_CAPACITY_KINDS; kind++) {
		if (protection->bounds[kind].capacity)
			say_bound(protection, kind, tier, parent);
		is_shared |= protection->bounds[kind].limit != NULL;
	}
	struct rf_threat_outcome herd = whole_herd(protection);
	if (is_shared && herd.sent)
		rf_say(parent, RF_PLAIN,
		       "In a flood it refuses whoever comes next, on any tier. If all callers peaked at once, %s of %s "
		       "would be refused.",
		       rf_count_words(herd.sent - herd.admitted).text, rf_counted(herd.sent, "request").text);
}

static struct rf_value through_value(rf_node *owner, struct rf_threat_outcome threat)
{
	return rf_text(rf_keep_printf(owner, "%s of %s", rf_count_words(threat.admitted).text,
				      rf_count_words(threat.sent).text));
}

void rf_show_protection(const rf_protection *protection, const int *order, rf_node *parent)
{
	const rf_policy *policy = protection->outcome->policy;
	rf_table_builder *builder = rf_table_builder_new();
	for (guint place = 0; place < policy->tiers->len; place++) {
		const struct rf_tier_protection *tier = &protection->tiers[tier_at(order, place)];
		rf_table_builder_put(builder, NULL, "Tier",
				     rf_text(rf_policy_tier_name(policy, tier_at(order, place))));
		rf_table_builder_put(builder, NULL, rf_shown_if(policy->routes->len, "Route"),
				     tier->route ? rf_text(tier->route) : rf_null("any"));
		rf_table_builder_put(builder, NULL, "Runaway, in an hour",
				     through_value(parent, tier->threats[RF_THREAT_RUNAWAY]));
		rf_table_builder_put(builder, NULL, "Scraper, in a day",
				     through_value(parent, tier->threats[RF_THREAT_SCRAPER]));
		rf_table_builder_put(builder, NULL, "Busiest real day", rf_count_or_null(tier->busiest_day));
		rf_table_builder_put(builder, NULL, "All peaks at once",
				     through_value(parent, tier->threats[RF_THREAT_HERD]));
		rf_table_builder_end_row(builder);
	}
	rf_add_built_table(parent, NULL, "Requests that get through", builder);
}

void rf_show_providers_limits(const rf_outcome *outcome, rf_node *parent)
{
	if (outcome->provider_count == 0)
		return;
	rf_table_builder *builder = rf_table_builder_new();
	for (guint i = 0; i < outcome->compiled->rows->len; i++) {
		const struct rf_outcome_row *row = &g_array_index(outcome->compiled->rows, struct rf_outcome_row, i);
		if (!row->provider)
			continue;
		const struct rf_limit_counts *counts = outcome->limits[i].counts;
		rf_table_builder_put(builder, NULL, "Provider", rf_text(row->provider->name));
		rf_table_builder_put(builder, NULL, "Layer", rf_text(rf_layer_names[row->layer]));
		rf_table_builder_put(builder, NULL, "Limit",
				     rf_text(rf_keep(parent, rf_limit_words(row->limit), g_free)));
		rf_table_builder_put(builder, NULL, "Calls", rf_count(counts->requests));
		rf_table_builder_put(builder, NULL, "Refused", rf_count(counts->refused));
		rf_table_builder_put(builder, NULL, "Utilization p95",
				     rf_utilization_value(rf_utilization_percentile(counts, 95)));
		rf_table_builder_end_row(builder);
	}
	rf_add_built_table(parent, NULL, "Limits at providers", builder);
}
