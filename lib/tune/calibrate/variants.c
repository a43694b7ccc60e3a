/* Makes a hypothesis for each of the usual reasons why a gateway does not do what its configuration seems to say. */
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
	rf_hypotheses_add(hypotheses, (struct rf_hypothesis){ RF_HYPOTHESIS_REPLICAS, varied, .replicas = replicas });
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

static void vary_key(GArray *hypotheses, const rf_policy *policy, enum rf_supposed_key key)
{
	static const char *const fields[] = {
		[RF_SUPPOSED_CALLER] = "caller",
		[RF_SUPPOSED_ADDRESS] = "address",
		[RF_SUPPOSED_ORG] = "org",
		[RF_SUPPOSED_ALL] = "all",
	};
	const char *field = fields[key];
	g_autoptr(rf_policy) varied = rf_policy_copy(policy);
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(varied);
	bool differs = false;
	for (guint i = 0; i < limits->len; i++) {
		rf_limit *limit = limits->pdata[i];
		differs |= !rf_limit_is_per(limit, field);
		g_strfreev(limit->per);
		limit->per = key == RF_SUPPOSED_CALLER ? NULL : g_strsplit(field, ",", 0);
		limit->missing = RF_MISSING_CALLER;
	}
	if (differs)
		rf_hypotheses_add(hypotheses,
				  (struct rf_hypothesis){ RF_HYPOTHESIS_KEY, g_steal_pointer(&varied), .key = key });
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
	if (differs)
		rf_hypotheses_add(hypotheses,
				  (struct rf_hypothesis){ RF_HYPOTHESIS_COUNT_REFUSED, g_steal_pointer(&varied),
							  .count_refused = count_refused });
}

void rf_hypotheses_add_variants(GArray *hypotheses, const rf_policy *policy, const rf_input *input)
{
	if (input->resolution_us >= RF_SECOND_US)
		rf_hypotheses_add(hypotheses,
				  (struct rf_hypothesis){ RF_HYPOTHESIS_COARSE_TIME, rf_policy_copy(policy) });
	vary_replicas(hypotheses, policy, input);
	vary_key(hypotheses, policy, RF_SUPPOSED_CALLER);
	if (has_field(input, RF_WITH(ADDRESS)))
		vary_key(hypotheses, policy, RF_SUPPOSED_ADDRESS);
	if (has_field(input, RF_WITH(ORG)))
		vary_key(hypotheses, policy, RF_SUPPOSED_ORG);
	if (rf_trace_summary(input->trace)->caller_count > 1)
		vary_key(hypotheses, policy, RF_SUPPOSED_ALL);
	vary_counting(hypotheses, policy, true);
	vary_counting(hypotheses, policy, false);
}
