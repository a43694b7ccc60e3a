/* The usual reasons why a gateway does not do what its configuration seems to say. */
#include "tune/calibrate/internal.h"

static bool has_field(const rf_input *input, rf_fields field)
{
	return rf_trace_summary(input->trace)->fields & field;
}

static void add_replicas(GArray *hypotheses, const rf_policy *policy, int64_t replicas)
{
	rf_policy *varied = rf_policy_copy(policy);
	varied->written.deployment = rf_yaml_new(RF_YAML_MAP);
	rf_yaml_add_text(varied->written.deployment, "counters", "local");
	if (replicas == RF_ABSENT)
		rf_yaml_add_text(varied->written.deployment, "balancer", "logged");
	else
		rf_yaml_add_count(varied->written.deployment, "replicas", replicas);
	rf_policy_read_sections(varied, NULL);
	char *words = replicas == RF_ABSENT
			      ? g_strdup("each logged replica counts for itself")
			      : g_strdup_printf("%s each count for themselves", rf_counted(replicas, "replica").text);
	rf_hypothesis_add(hypotheses, "replicas", varied, words)->remedy =
		"Say so in the policy's deployment section, or give the replicas one shared store.";
}

static void vary_replicas(GArray *hypotheses, const rf_policy *policy, const rf_input *input)
{
	static const int64_t usual_counts[] = { 2, 3, 4, 5, 6, 8 };
	if (policy->written.deployment || policy->written.providers)
		return;
	if (has_field(input, RF_WITH(REPLICA)))
		add_replicas(hypotheses, policy, RF_ABSENT);
	for (size_t i = 0; i < G_N_ELEMENTS(usual_counts); i++)
		add_replicas(hypotheses, policy, usual_counts[i]);
}

static void vary_key(GArray *hypotheses, const rf_policy *policy, const char *field, const char *words)
{
	g_autoptr(rf_policy) varied = rf_policy_copy(policy);
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(varied);
	bool differs = false;
	for (guint i = 0; i < limits->len; i++) {
		rf_limit *limit = limits->pdata[i];
		differs |= !rf_limit_is_per(limit, field);
		g_strfreev(limit->per);
		limit->per = strcmp(field, "caller") == 0 ? NULL : g_strsplit(field, ",", 0);
		limit->missing = RF_MISSING_CALLER;
	}
	if (differs)
		rf_hypothesis_add(hypotheses, "key", g_steal_pointer(&varied), g_strdup(words))->remedy =
			"Check the gateway's key, and set per: in the policy.";
}

static void vary_counting(GArray *hypotheses, const rf_policy *policy, bool count_refused)
{
	g_autoptr(rf_policy) varied = rf_policy_copy(policy);
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(varied);
	bool differs = false;
	for (guint i = 0; i < limits->len; i++) {
		struct rf_rule *rule = &((rf_limit *)limits->pdata[i])->rule;
		if (rule->algorithm->takes & RF_TAKES_COUNT_REFUSED) {
			differs |= rule->count_refused != count_refused;
			rule->count_refused = count_refused;
		}
	}
	const char *words = count_refused ? "refused requests are charged too" : "refused requests are not charged";
	if (differs)
		rf_hypothesis_add(hypotheses, "count-refused", g_steal_pointer(&varied), g_strdup(words))->remedy =
			"Set count_refused in the policy.";
}

void rf_hypotheses_vary(GArray *hypotheses, const rf_policy *policy, const rf_input *input)
{
	if (input->resolution_us >= RF_SECOND_US) {
		struct rf_hypothesis *spread = rf_hypothesis_add(hypotheses, "coarse-time", rf_policy_copy(policy),
								 g_strdup("requests were spread over their second"));
		spread->spread = true;
		spread->remedy = "Log milliseconds to settle it.";
	}
	vary_replicas(hypotheses, policy, input);
	vary_key(hypotheses, policy, "caller", "the key is the caller");
	if (has_field(input, RF_WITH(ADDRESS)))
		vary_key(hypotheses, policy, "address", "the key is the address");
	if (has_field(input, RF_WITH(ORG)))
		vary_key(hypotheses, policy, "org", "the key is the org");
	if (rf_trace_summary(input->trace)->caller_count > 1)
		vary_key(hypotheses, policy, "all", "all callers share one counter");
	vary_counting(hypotheses, policy, true);
	vary_counting(hypotheses, policy, false);
}
