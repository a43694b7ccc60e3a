/* Makes the policy that `recommend --write-policy` saves, with the reasons for its numbers as comments. */
#include "present/recommend/internal.h"
#include "present/replay/outcome.h"

/* Appends the sentences of a tree, one to a line. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than a section
static void append_sentences(GString *comment, const rf_node *node)
{
	for (guint index = 0; node->children && index < node->children->len; index++)
		append_sentences(comment, node->children->pdata[index]);
	if (node->kind != RF_SENTENCE)
		return;
	g_string_append_printf(comment, "%s%s", comment->len ? "\n" : "", node->value.text);
}

static void set_comment(char **comment, const rf_node *sentences)
{
	GString *text = g_string_new(NULL);
	append_sentences(text, sentences);
	g_free(*comment);
	*comment = g_string_free(text, false);
}

static void comment_head(const rf_recommendation *recommendation, rf_policy *policy)
{
	g_autoptr(rf_node) head = rf_object_new();
	const rf_zone *zone = recommendation->input->zone;
	const struct rf_counts *total = &recommendation->proposal->outcome->total;
	rf_say(head, RF_PLAIN, "Recommended by ratefit from %s of %s, from %s to %s.",
	       rf_counted(total->requests, "request").text, rf_counted(total->callers, "caller").text,
	       rf_minute_words(zone, recommendation->traffic.begin_us).text,
	       rf_minute_words(zone, recommendation->traffic.end_us - 1).text);
	rf_describe_demand(&recommendation->request.scenario.demand, head);
	rf_say_fit_method(recommendation->proposal, head);
	for (guint index = 0; index < recommendation->findings.aside_groups->len; index++)
		rf_say(head, RF_PLAIN, "Set aside, and excused below. %s.",
		       rf_aside_group_words(
			       head, recommendation,
			       &g_array_index(recommendation->findings.aside_groups, struct rf_aside_group, index)));
	rf_describe_forecast(recommendation, head);
	rf_describe_recommended_backtest(recommendation, false, head);
	set_comment(&policy->comment, head);
}

/* The quotas were added last, each after the others of its tier or override. */
static void comment_quotas(const rf_recommendation *recommendation, rf_policy *policy)
{
	const GArray *quotas = recommendation->proposal->quotas;
	for (guint index = quotas->len; index-- > 0;) {
		const struct rf_quota *quota = &g_array_index(quotas, struct rf_quota, index);
		if (quota->state != RF_QUOTA_ADDED)
			continue;
		const rf_tier *owner =
			quota->caller == RF_NO_NAME
				? rf_tier_at(policy, quota->tier)
				: rf_policy_override(policy,
						     rf_trace_caller(recommendation->input->trace, quota->caller));
		guint place = owner->limits->len - 1;
		while (((rf_limit *)owner->limits->pdata[place])->cost_logged != quota->of_cost)
			place--;
		g_autoptr(rf_node) reason = rf_object_new();
		rf_say_quota_reason(recommendation, quota, reason);
		set_comment(&((rf_limit *)owner->limits->pdata[place])->comment, reason);
	}
}

rf_policy *rf_recommended_policy(const rf_recommendation *recommendation)
{
	const rf_proposal *proposal = recommendation->proposal;
	rf_policy *policy = rf_policy_copy(proposal->policy);
	comment_head(recommendation, policy);
	comment_quotas(recommendation, policy);
	g_autoptr(GPtrArray) originals = rf_policy_all_limits(proposal->policy);
	g_autoptr(GPtrArray) copies = rf_policy_all_limits(policy);
	g_autoptr(GHashTable) copy_of = g_hash_table_new(NULL, NULL);
	for (guint index = 0; index < originals->len; index++)
		g_hash_table_insert(copy_of, originals->pdata[index], copies->pdata[index]);
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		g_autoptr(rf_node) reasons = rf_object_new();
		if (fit->change == RF_CHANGE_RAISED || fit->change == RF_CHANGE_CUT)
			rf_say(reasons, RF_PLAIN, "It was %s.", rf_rule_words(reasons, &fit->before));
		rf_say_fit_reasons(recommendation, fit, reasons);
		set_comment(&((rf_limit *)g_hash_table_lookup(copy_of, fit->limit))->comment, reasons);
	}
	g_autofree rf_tier **tiers = g_memdup2(policy->tiers->pdata, policy->tiers->len * sizeof(rf_tier *));
	for (guint place = 0; place < policy->tiers->len; place++)
		policy->tiers->pdata[place] = tiers[proposal->tier_order[place]];
	return policy;
}
