#include "present/explain/explain.h"

#include "gateway/export/exporter.h"
#include "policy/chains.h"
#include "policy/deployment.h"
#include "present/explain/pitfalls.h"
#include "result/table_builder.h"

#define SPANS 3

static const struct {
	const char *key, *label;
	int64_t length_us;
} spans[SPANS] = { { "per_second", "Second", RF_SECOND_US },
		   { "per_minute", "Minute", RF_MINUTE_US },
		   { "per_day", "Day", RF_DAY_US } };

struct explanation {
	const rf_policy *policy;
	const GArray *replicas;
	rf_node *result, *pitfalls, *sentences;
	rf_table_builder *allowances, *limits;
	GHashTable *said;
};

/* The most requests that one caller gets through on a route, where each gateway counts for itself. */
struct allowance {
	int64_t most[SPANS], in_flight; /* RF_ABSENT where nothing bounds it */
};

static int64_t lower(int64_t bound, int64_t other)
{
	return bound == RF_ABSENT || (other != RF_ABSENT && other < bound) ? other : bound;
}

/* A caller can spread its requests over many values of any other field, and a logged cost can be as low as 0. */
static bool bounds_a_caller(const rf_limit *limit, const char *route)
{
	for (char **field = limit->per; field && *field; field++)
		if (!RF_ONE_OF(*field, "caller", "org", "address", "all", "tier"))
			return false;
	return rf_limit_covers(limit, route) && rf_limit_cost(limit, route) > 0 && !limit->anonymous && !limit->only &&
	       !limit->dry_run && !limit->rule.on_completion;
}

static struct allowance allowance_on(const GPtrArray *limits, const char *route)
{
	struct allowance allowance = { { RF_ABSENT, RF_ABSENT, RF_ABSENT }, RF_ABSENT };

	for (size_t i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		struct rf_rule rule = rf_limit_rule(limit, RF_DEFAULT_SEATS);
		int64_t cost = rf_limit_cost(limit, route);

		if (!bounds_a_caller(limit, route))
			continue;
		if (rf_rule_caps_concurrency(&rule))
			allowance.in_flight = lower(allowance.in_flight, rule.max / cost);
		for (size_t s = 0; s < SPANS && !rf_rule_caps_concurrency(&rule); s++)
			allowance.most[s] =
				lower(allowance.most[s], cost > rf_rule_capacity(&rule)
								 ? 0
								 : rf_rule_allowance(&rule, spans[s].length_us) / cost);
	}
	return allowance;
}

static struct rf_value times(int64_t bound, int64_t replicas)
{
	return bound == RF_ABSENT ? rf_null("no limit")
				  : rf_count(bound > INT64_MAX / replicas ? INT64_MAX : bound * replicas);
}

static const char *kept(struct explanation *explanation, char *text)
{
	return rf_keep(explanation->result, text, g_free);
}

static void add_allowances(struct explanation *explanation, const char *who, const GPtrArray *limits)
{
	const rf_policy *policy = explanation->policy;
	const GArray *counts = explanation->replicas;
	struct allowance usual = allowance_on(limits, NULL);
	rf_table_builder *builder = explanation->allowances;

	for (size_t turn = 0; turn <= policy->routes->len; turn++) {
		const char *route = turn ? rf_policy_route_name(policy, turn - 1) : NULL;
		struct allowance allowance = allowance_on(limits, route);

		for (size_t r = 0; r < counts->len && (!route || memcmp(&allowance, &usual, sizeof(usual)) != 0); r++) {
			int64_t replicas = g_array_index(counts, int64_t, r);

			rf_table_builder_put(builder, "tier", "Tier", rf_text(who));
			rf_table_builder_put(builder, "route", rf_shown_if(policy->routes->len, "Route"),
					     route ? rf_text(kept(explanation, g_strdup(route)))
						   : rf_null("any other"));
			rf_table_builder_put(builder, "replicas",
					     rf_shown_if(counts->len > 1 || replicas > 1, "Replicas"),
					     rf_count(replicas));
			for (size_t s = 0; s < SPANS; s++)
				rf_table_builder_put(builder, spans[s].key, spans[s].label,
						     times(allowance.most[s], replicas));
			rf_table_builder_put(builder, "in_flight", "In flight", times(allowance.in_flight, replicas));
			rf_table_builder_end_row(builder);
		}
	}
}

static void add_limit(struct explanation *explanation, const char *who, const rf_limit *limit)
{
	struct rf_rule rule = rf_limit_rule(limit, RF_DEFAULT_SEATS);
	rf_table_builder *builder = explanation->limits;

	rf_table_builder_put(builder, "tier", "Tier", rf_text(who));
	rf_table_builder_put(builder, "limit", NULL, rf_text(kept(explanation, rf_limit_label(limit))));
	rf_table_builder_put(builder, NULL, "Limit", rf_text(kept(explanation, rf_limit_words(limit))));
	for (size_t s = 0; s < SPANS; s++)
		rf_table_builder_put(builder, spans[s].key, spans[s].label,
				     times(rf_rule_caps_concurrency(&rule)
						   ? RF_ABSENT
						   : rf_rule_allowance(&rule, spans[s].length_us),
					   1));
	rf_table_builder_end_row(builder);
}

/* A limit that several tiers meet is named once, under the first. */
static void add_pitfalls(struct explanation *explanation, const char *who, const struct rf_limit_in_context *context)
{
	const rf_limit *limit = context->limits->pdata[context->index];
	g_autofree char *label = rf_limit_label(limit);

	for (const struct rf_pitfall *pitfall = rf_pitfalls; pitfall->code; pitfall++) {
		g_autofree char *message = pitfall->find(context);
		if (!message ||
		    !g_hash_table_add(explanation->said, g_strdup_printf("%p %s", (const void *)limit, message)))
			continue;
		rf_node *entry = rf_add_object(explanation->pitfalls, NULL, NULL);
		rf_add(entry, "code", NULL, rf_text(pitfall->code));
		rf_add(entry, "tier", NULL, rf_text(who));
		rf_add(entry, "limit", NULL, rf_text(label));
		rf_add(entry, "line", NULL, rf_count_or_null(limit->line ? limit->line : RF_ABSENT));
		rf_add(entry, "message", NULL, rf_text(message));
		rf_say(explanation->sentences, RF_CAUTION, "%s, %s: %s", who, label, message);
	}
}

static void explain_limits(struct explanation *explanation, char *name, const GPtrArray *limits)
{
	const char *who = kept(explanation, name);

	add_allowances(explanation, who, limits);
	for (size_t i = 0; i < limits->len; i++) {
		add_limit(explanation, who, limits->pdata[i]);
		add_pitfalls(explanation, who, &(struct rf_limit_in_context){ explanation->policy, limits, i });
	}
}

static void explain_all(struct explanation *explanation, const rf_outbound *outbound)
{
	const rf_policy *policy = explanation->policy;

	for (size_t i = 0; i < policy->tiers->len; i++) {
		const rf_tier *tier = policy->tiers->pdata[i];
		g_autoptr(GPtrArray) limits = rf_policy_limits(policy, tier, NULL);
		if (limits->len || outbound->providers->len == 0)
			explain_limits(explanation, g_strdup(tier->name), limits);
	}
	for (size_t i = 0; i < policy->overrides->len; i++) {
		const rf_tier *override = policy->overrides->pdata[i];
		const rf_assignment *assignment = rf_policy_assignment(policy, override->name);
		const rf_tier *tier = rf_policy_tier(policy, assignment && assignment->tier ? assignment->tier
											    : policy->default_tier);
		g_autoptr(GPtrArray) limits = rf_policy_limits(policy, tier, override);
		explain_limits(explanation, g_strdup_printf("%s, for " RF_CALLER_FORMAT, tier->name, override->name),
			       limits);
	}
	for (size_t i = 0; i < outbound->providers->len; i++) {
		const rf_provider *provider = outbound->providers->pdata[i];
		explain_limits(explanation, g_strconcat("provider ", provider->name, NULL), provider->limits);
	}
}

rf_node *rf_explain(const rf_policy *policy, const GArray *replicas)
{
	const rf_deployment *deployment = policy->deployment;
	g_autoptr(GArray) deployed = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(GHashTable) said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	int64_t counters = deployment->local ? MAX(deployment->replicas, 1) : 1;
	g_array_append_val(deployed, counters);
	rf_node *result = rf_object_new(), *findings = rf_object_new();
	struct explanation explanation = { policy,
					   replicas->len ? replicas : deployed,
					   result,
					   rf_add_list(findings, "traps", NULL),
					   rf_add_list(findings, NULL, "Traps"),
					   rf_table_builder_new(),
					   rf_table_builder_new(),
					   said };

	explain_all(&explanation, policy->outbound);
	rf_add_built_table(result, "tiers", "The most requests that one caller gets through", explanation.allowances)
		->table.main = true;
	rf_add_built_table(result, "limits", "The most cost that each limit admits by itself, on one counter",
			   explanation.limits);
	if (g_hash_table_size(said) == 0)
		rf_say(findings, RF_GOOD, "No limit has a known trap.");
	rf_add_node(result, NULL, "", findings);
	return result;
}
