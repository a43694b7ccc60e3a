/* ratefit simulate: makes a candidate of each limit or policy in each scenario, and replays them all on the logs. */
#include "present/replay/simulate.h"
#include "cli/decisions.h"
#include "cli/replay_options.h"
#include "policy/sections/chains.h"
#include "replay/engine/scorecard.h"

#define MEASURES (RF_MEASURE_CALLERS | RF_MEASURE_ROUTES | RF_MEASURE_SPREAD)

static const struct rf_option options[] = {
	{ "limit", "SPEC", "a candidate of one limit, such as 'token-bucket rate=60/min burst=20'", true },
	{ "policy", "FILE", "a candidate from a policy file", true },
	{ "decisions", "FILE", "write each attempt's verdict, limit, remaining budget and Retry-After as CSV" },
	{ NULL },
};

/* The candidates, and everything that they borrow. */
typedef struct simulation {
	GPtrArray *policies, *names;
	GArray *scenarios, *candidates;
	rf_log_settings *settings; /* of all the policies; where two differ, the first wins */
} simulation;

static void clear_simulation(simulation *run)
{
	g_ptr_array_unref(run->policies);
	g_ptr_array_unref(run->names);
	g_array_unref(run->candidates);
	g_clear_pointer(&run->scenarios, g_array_unref);
	rf_log_settings_free(run->settings);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(simulation, clear_simulation)

/* The logs are read once, so all candidates see the same callers. */
static void merge_settings(const rf_call *call, simulation *run, const rf_policy *policy)
{
	rf_log_settings_fill(run->settings, policy->input);
	for (const struct rf_log_setting *setting = rf_log_setting_table; setting->flag; setting++)
		for (const char *const *value = rf_log_settings_get(policy->input, setting->key); *value; value++)
			if (!g_strv_contains(rf_log_settings_get(run->settings, setting->key), *value))
				rf_call_warn(call,
					     "%s: its input's %s '%s' is not used, as an earlier policy says otherwise "
					     "(simulate the two apart)",
					     policy->file, setting->key, *value);
}

static size_t count_policies(const rf_call *call)
{
	size_t count = 0;
	for (const struct rf_given *given = rf_call_given(call); given->name; given++)
		count += g_str_equal(given->name, "limit") || g_str_equal(given->name, "policy");
	return count;
}

/* A candidate is named by what sets it apart from the others. */
static bool add_candidates(const rf_call *call, simulation *run, rf_policy *policy, const char *name, GError **error)
{
	g_ptr_array_add(run->policies, policy);
	unsigned measures = MEASURES | rf_target_measures(&policy->targets) |
			    (rf_call_value(call, "clients") ? RF_MEASURE_CLIENTS : 0);
	for (guint i = 0; i < run->scenarios->len; i++) {
		const struct rf_named_scenario *named = &g_array_index(run->scenarios, struct rf_named_scenario, i);
		char *full_name = named->name && count_policies(call) == 1 ? g_strdup(named->name)
									   : g_strjoin(", ", name, named->name, NULL);
		g_ptr_array_add(run->names, full_name);
		struct rf_candidate candidate = { full_name, policy, named->scenario, .measures = measures };
		if (!rf_candidate_check(&candidate, error))
			return false;
		g_array_append_val(run->candidates, candidate);
	}
	return true;
}

/* A candidate without providers gets a latency too, if it is compared with one that has them. */
static void measure_alike(GArray *candidates)
{
	bool has_providers = false;
	for (guint i = 0; i < candidates->len; i++)
		has_providers |= g_array_index(candidates, struct rf_candidate, i).policy->outbound->providers->len > 0;
	for (guint i = 0; has_providers && i < candidates->len; i++)
		g_array_index(candidates, struct rf_candidate, i).measures |= RF_MEASURE_LATENCY;
}

static bool read_candidates(rf_call *call, simulation *run, GError **error)
{
	run->scenarios = rf_call_scenarios(call, error);
	if (!run->scenarios)
		return false;
	for (const struct rf_given *given = rf_call_given(call); given->name; given++) {
		bool is_limit = g_str_equal(given->name, "limit");
		if (!is_limit && !g_str_equal(given->name, "policy"))
			continue;
		rf_policy *policy = is_limit ? rf_call_limit_policy(call, given->value, error)
					     : rf_call_policy(call, given->value, error);
		if (!policy || !add_candidates(call, run, policy, given->value, error))
			return false;
		merge_settings(call, run, policy);
	}
	measure_alike(run->candidates);
	return run->candidates->len > 0 || rf_fail(error, "there is nothing to simulate (give --limit 'token-bucket "
							  "rate=60/min burst=20' or --policy FILE)");
}

static GPtrArray *replay(rf_call *call, const simulation *run, GError **error)
{
	const struct rf_candidate *candidates = (const struct rf_candidate *)run->candidates->data;
	const char *path = rf_call_value(call, "decisions");
	if (g_strcmp0(path, "-") == 0 && !rf_call_has(call, "output")) {
		rf_fail(error, "--decisions: the result goes to standard output too (send it elsewhere with -o FILE or "
			       "-o /dev/null)");
		return NULL;
	}
	rf_fields fields = path ? RF_DECISION_FIELDS : 0;
	for (guint i = 0; i < run->candidates->len; i++)
		fields |= rf_candidate_fields(&candidates[i]);
	FILE *file = path ? rf_call_create(call, path, error) : NULL;
	rf_input *input = !path || file ? rf_call_read(call, run->settings, fields, error) : NULL;
	if (!input)
		return NULL;
	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(input);
	g_autoptr(GString) line = g_string_new(NULL);
	struct rf_decisions decisions = { file, input->trace, candidates, line };
	struct rf_observer observer = file ? rf_decisions_begin(&decisions) : (struct rf_observer){ 0 };
	return rf_replay(facts, candidates, run->candidates->len, file ? &observer : NULL, error);
}

static enum rf_exit simulate(rf_call *call, GError **error)
{
	g_auto(simulation) run = { .policies = g_ptr_array_new_with_free_func((GDestroyNotify)rf_policy_free),
				   .names = g_ptr_array_new_with_free_func(g_free),
				   .candidates = g_array_new(false, false, sizeof(struct rf_candidate)),
				   .settings = rf_log_settings_new() };
	g_autoptr(GPtrArray) outcomes = read_candidates(call, &run, error) ? replay(call, &run, error) : NULL;
	if (!outcomes)
		return RF_EXIT_ERROR;
	g_autoptr(GPtrArray) cards = g_ptr_array_new_with_free_func((GDestroyNotify)rf_scorecard_free);
	for (guint i = 0; i < outcomes->len; i++)
		g_ptr_array_add(cards, rf_scorecard_new(outcomes->pdata[i]));
	g_autoptr(rf_node) result = rf_describe_simulation(outcomes, cards, &rf_scenario_at(run.scenarios, 0)->demand);
	return rf_call_print(call, result, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_simulate = {
	.name = "simulate",
	.operands = "INPUT... --limit SPEC | --policy FILE",
	.summary = "replay the logs against limits, and show whom they would refuse",
	.description =
		"Each --limit and each --policy is a candidate, and they stand side by side. So does each "
		"--clients and each number of --replicas. For every candidate it shows the refusals, the callers "
		"that fail the rejection target, how full each limit runs, and the routes and callers hit worst.",
	.examples =
		(const char *const[]){
			"ratefit simulate access.log --limit 'token-bucket rate=60/min burst=20'",
			"ratefit simulate access.log --policy limits.yaml --growth 2 --decisions decisions.csv",
			"ratefit simulate access.log --policy limits.yaml --clients openai --clients 'fixed delay=1s'",
			"ratefit simulate access.log --policy limits.yaml --replicas 1,3,6 --counters local", NULL },
	.options = (const struct rf_option *const[]){ options, rf_target_options, rf_demand_options,
						      rf_scenario_options, NULL },
	.reads_logs = true,
	.prints_result = true,
	.run = simulate,
};
