/* Runs trials. Each worker has its own copy of the compiled policy, which it changes for a trial and then restores. */
#include "replay/engine/trials.h"

#include "replay/engine/engine.h"
#include "replay/setup/shared_counters.h"
#include "trace/excerpt.h"

struct rf_trials {
	rf_input *input;
	rf_compiled_policy *compiled;
	rf_excuses *excuses;
	rf_run *run;
	struct rf_pass sizes; /* of the run's accumulators */
	uint32_t caller_count;
	bool *wanted, *visited; /* by caller and by partition; NULL for all */
	uint32_t *partition_of;
};

struct rf_trial_runner {
	const rf_trials *trials;
	rf_engine *engine;
	rf_compiled_policy compiled; /* it owns `limit_sets`, `limit_set_of` and `changes_tier` */
	struct rf_visit counts; /* the engine's own counts, which nothing reads */
	struct rf_tally tallies[RF_RUN_TALLIES];
	bool *is_paced; /* by caller */
};

/* If so, the rows can stay grouped by caller. */
static bool are_wanted_alone(const rf_trials *trials)
{
	for (uint32_t caller = 0; caller < trials->caller_count; caller++) {
		uint32_t first = trials->partition_of[caller];
		if (first != caller && (rf_trials_want(trials, caller) || rf_trials_want(trials, first)))
			return false;
	}
	return trials->compiled->provider_count == 0;
}

static bool find_partitions(rf_trials *trials, GError **error)
{
	if (rf_compiled_policy_partitions(trials->compiled)) {
		trials->partition_of = rf_least_partitions(trials->compiled, trials->wanted, error);
		if (!trials->partition_of)
			return false;
		if (are_wanted_alone(trials))
			g_clear_pointer(&trials->partition_of, g_free);
	}
	trials->visited = trials->wanted ? g_new0(bool, trials->caller_count) : NULL;
	for (uint32_t caller = 0; trials->wanted && caller < trials->caller_count; caller++)
		trials->visited[trials->partition_of ? trials->partition_of[caller] : caller] |= trials->wanted[caller];
	return true;
}

static bool prepare(rf_trials *trials, rf_caller_facts *facts, struct rf_candidate candidate, GError **error)
{
	trials->compiled =
		rf_compiled_policy_new(facts, candidate.policy, candidate.tier_of, candidate.tier_source, error);
	candidate.measures = 0;
	trials->run = trials->compiled ? rf_run_new(facts, &candidate, trials->compiled, RF_AS_ASKED, error) : NULL;
	if (!trials->run)
		return false;
	trials->run->excuses = trials->excuses = rf_excuses_new(facts, candidate.policy->targets.excused);
	rf_run_place(trials->run, &trials->sizes);
	return find_partitions(trials, error);
}

rf_trials *rf_trials_new(rf_caller_facts *facts, const struct rf_candidate *candidate, const bool *callers,
			 GError **error)
{
	rf_trials *trials = g_new0(rf_trials, 1);
	trials->input = rf_caller_facts_input(facts);
	trials->caller_count = rf_trace_summary(trials->input->trace)->caller_count;
	trials->wanted = g_memdup2(callers, trials->caller_count * sizeof(*callers));
	if (!prepare(trials, facts, *candidate, error))
		g_clear_pointer(&trials, rf_trials_free);
	return trials;
}

void rf_trials_free(rf_trials *trials)
{
	if (!trials)
		return;
	rf_run_free(trials->run);
	g_clear_pointer(&trials->excuses, rf_excuses_free);
	rf_compiled_policy_free(trials->compiled);
	g_free(trials->wanted);
	g_free(trials->visited);
	g_free(trials->partition_of);
	g_free(trials);
}

const rf_compiled_policy *rf_trials_policy(const rf_trials *trials)
{
	return trials->compiled;
}

bool rf_trials_want(const rf_trials *trials, uint32_t caller)
{
	return !trials->wanted || trials->wanted[caller];
}

static void *copy_limit_set(const void *data, void *policy)
{
	const struct rf_limit_set *from = data;
	size_t routes = ((const rf_policy *)policy)->routes->len + 1;
	size_t checks = (size_t)(from->by_route[routes - 1].end - from->checks);
	struct rf_limit_set *copy = g_memdup2(from, sizeof(*from));
	copy->limiters = g_memdup2(from->limiters, from->limit_count * sizeof(*from->limiters));
	copy->limits = g_memdup2(from->limits, from->limit_count * sizeof(*from->limits));
	copy->by_route = g_memdup2(from->by_route, routes * sizeof(*from->by_route));
	copy->checks = g_new(struct rf_check, checks + 1);
	for (size_t i = 0; i < from->limit_count; i++)
		copy->limits[i].limiter = &copy->limiters[i];
	for (size_t i = 0; i < checks; i++) {
		copy->checks[i] = from->checks[i];
		copy->checks[i].limiter = copy->limiters + (from->checks[i].limiter - from->limiters);
	}
	for (size_t route = 0; route < routes; route++) {
		copy->by_route[route].begin = copy->checks + (from->by_route[route].begin - from->checks);
		copy->by_route[route].end = copy->checks + (from->by_route[route].end - from->checks);
	}
	return copy;
}

/* The pass that rf_trials_pass() was given. */
struct trials_pass {
	const rf_trials *trials;
	const struct rf_pass *pass;
};

static void *new_runner(const void *context)
{
	const rf_trials *trials = ((const struct trials_pass *)context)->trials;
	const rf_compiled_policy *shared = trials->compiled;
	rf_trial_runner *runner = g_new0(rf_trial_runner, 1);
	runner->trials = trials;
	runner->engine = rf_engine_new(trials->input->trace, 1, shared->most_limits);
	runner->engine->only_observes = true;
	runner->compiled = *shared;
	runner->compiled.limit_sets = g_ptr_array_copy(shared->limit_sets, copy_limit_set, (void *)shared->policy);
	runner->compiled.changes_tier = g_memdup2(shared->changes_tier, trials->caller_count * sizeof(bool));
	runner->compiled.limit_set_of = g_new(uint32_t, trials->caller_count);
	for (uint32_t caller = 0; caller < trials->caller_count; caller++)
		runner->compiled.limit_set_of[caller] =
			shared->limit_set_of ? shared->limit_set_of[caller] : shared->tier_of[caller];
	runner->counts = (struct rf_visit){ .sums = g_malloc0(trials->sizes.sums_bytes),
					    .maxima = g_malloc0(trials->sizes.maxima_bytes),
					    .tallies = runner->tallies };
	runner->is_paced = g_new0(bool, trials->caller_count);
	return runner;
}

static void free_runner(void *data)
{
	rf_trial_runner *runner = data;
	rf_engine_free(runner->engine);
	g_ptr_array_unref(runner->compiled.limit_sets);
	g_free(runner->compiled.changes_tier);
	g_free(runner->compiled.limit_set_of);
	g_free(runner->counts.sums);
	g_free(runner->counts.maxima);
	g_free(runner->is_paced);
	g_free(runner);
}

static void visit_if_wanted(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct trials_pass *outer = visit->context;
	if (outer->trials->visited && !outer->trials->visited[rf_cursor_partition(cursor)])
		return;
	struct rf_visit inner = *visit;
	inner.context = outer->pass->context;
	outer->pass->visit(&inner, cursor);
}

bool rf_trials_pass(const rf_trials *trials, struct rf_pass pass, GError **error)
{
	struct rf_pass outer = pass;
	outer.visit = visit_if_wanted;
	outer.context = &(struct trials_pass){ trials, &pass };
	outer.partition_of = trials->partition_of;
	outer.scratch_new = new_runner;
	outer.scratch_free = free_runner;
	bool ran = rf_trace_run_for(trials->input->trace, &outer, trials->wanted, error);
	return rf_compiled_policy_check(trials->compiled, error) && ran;
}

bool rf_trial_has_providers(const rf_trial_runner *runner)
{
	return runner->compiled.provider_count > 0;
}

static bool size_limiter(const rf_trial_runner *runner, struct rf_limit_set *limit_set, uint32_t index,
			 const rf_limit *numbers)
{
	struct rf_rule rule = rf_limit_rule(numbers, limit_set->seats);
	rf_rule_refine(&rule, limit_set->limiters[index].rule.decimals);
	return rf_limiter_init(&limit_set->limiters[index], &rule, runner->trials->input->zone, NULL);
}

static bool resize(rf_trial_runner *runner, const rf_limit *replaced, const rf_limit *numbers)
{
	bool valid = true;
	for (guint i = 0; i < runner->compiled.limit_sets->len; i++) {
		struct rf_limit_set *limit_set = runner->compiled.limit_sets->pdata[i];
		for (uint32_t index = 0; index < limit_set->limit_count; index++)
			if (limit_set->limits[index].key_spec->limit == replaced)
				valid &= size_limiter(runner, limit_set, index, numbers);
	}
	return valid;
}

/* Gives the caller a limit set of its own, at the end of the array. */
static bool move_caller(rf_trial_runner *runner, uint32_t caller, int tier)
{
	rf_compiled_policy *compiled = &runner->compiled;
	struct rf_limit_set *limit_set = copy_limit_set(compiled->limit_sets->pdata[tier], (void *)compiled->policy);
	limit_set->seats = rf_caller_limit_set(compiled, caller)->seats;
	compiled->limit_set_of[caller] = compiled->limit_sets->len;
	g_ptr_array_add(compiled->limit_sets, limit_set);
	if (compiled->changes_tier)
		compiled->changes_tier[caller] = false;
	bool valid = true;
	for (uint32_t index = 0; index < limit_set->limit_count; index++)
		valid &= size_limiter(runner, limit_set, index, limit_set->limits[index].key_spec->limit);
	return valid;
}

static void move_back(rf_trial_runner *runner, uint32_t caller)
{
	const rf_compiled_policy *shared = runner->trials->compiled;
	g_ptr_array_set_size(runner->compiled.limit_sets, (int)shared->limit_sets->len);
	runner->compiled.limit_set_of[caller] =
		shared->limit_set_of ? shared->limit_set_of[caller] : shared->tier_of[caller];
	if (shared->changes_tier)
		runner->compiled.changes_tier[caller] = shared->changes_tier[caller];
}

struct watcher {
	rf_decision_fn *see;
	void *context;
};

static void tell_watcher(const struct rf_visit *visit, const struct rf_decision *decision)
{
	const struct watcher *watcher = visit->context;
	watcher->see(watcher->context, decision);
}

static void replay(rf_trial_runner *runner, const rf_run *run, rf_cursor *cursor)
{
	rf_counters_open(&runner->engine->counters, run, &runner->counts, 0);
	rf_engine_run(runner->engine, run, cursor);
	rf_counters_close(&runner->engine->counters);
	for (size_t i = 0; i < RF_RUN_TALLIES; i++)
		rf_tally_clear(&runner->tallies[i]);
}

/* Adds a choice, for the paced caller alone, of the same clients with the bucket. */
static void add_paced_choice(GArray *choices, struct rf_client_choice choice, const struct rf_limiter *bucket,
			     bool *is_paced)
{
	GArray *mix = g_array_copy(choice.rule->mix);
	for (guint i = 0; i < mix->len; i++) {
		g_array_index(mix, struct rf_mix_entry, i).client.has_bucket = true;
		g_array_index(mix, struct rf_mix_entry, i).client.bucket = *bucket;
	}
	choice.rule = g_memdup2(&(rf_client_rule){ .mix = mix }, sizeof(rf_client_rule));
	choice.callers = is_paced;
	g_array_append_val(choices, choice);
}

static bool replay_paced(rf_trial_runner *runner, rf_run run, rf_cursor *cursor, const struct rf_trial *trial)
{
	struct rf_limiter bucket;
	if (!rf_limiter_init(&bucket, trial->pace, NULL, NULL))
		return false;
	g_autoptr(GArray) choices = g_array_new(false, false, sizeof(struct rf_client_choice));
	for (guint i = 0; i < run.choices->len; i++) {
		struct rf_client_choice choice = g_array_index(run.choices, struct rf_client_choice, i);
		if (!choice.callers || choice.callers[trial->caller])
			add_paced_choice(choices, choice, &bucket, runner->is_paced);
	}
	struct rf_mix_entry plain = { .client = { .attempts = 1,
						  .acquire_timeout_us = RF_ABSENT,
						  .budget = RF_ABSENT,
						  .deadline_us = RF_LONGEST_DEADLINE_US },
				      .share = { 1, 1 } };
	g_autoptr(GArray) mix = g_array_append_val(g_array_new(false, false, sizeof(plain)), plain);
	add_paced_choice(choices, (struct rf_client_choice){ &(rf_client_rule){ .mix = mix } }, &bucket,
			 runner->is_paced);
	guint paced_count = choices->len;
	run.choices = g_array_append_vals(choices, run.choices->data, run.choices->len);
	run.has_clients = run.simulates_clients = run.acts_on_admitted = true;
	runner->is_paced[trial->caller] = true;
	replay(runner, &run, cursor);
	runner->is_paced[trial->caller] = false;
	for (guint i = 0; i < paced_count; i++) {
		const rf_client_rule *rule = g_array_index(choices, struct rf_client_choice, i).rule;
		g_array_unref(rule->mix);
		g_free((void *)rule);
	}
	return true;
}

bool rf_trial_run(rf_trial_runner *runner, rf_cursor *cursor, const struct rf_trial *trial, rf_decision_fn *see,
		  void *context)
{
	static const struct rf_observer observer = { .see = tell_watcher, .wants_ends = true };
	struct watcher watcher = { see, context };
	runner->engine->observer = &observer;
	runner->engine->observer_visit.context = &watcher;
	runner->engine->offered = trial->offered;
	rf_run run = *runner->trials->run;
	run.compiled = &runner->compiled;

	bool valid = !trial->tier || move_caller(runner, trial->caller, *trial->tier);
	for (size_t i = 0; i < trial->resized_count; i++)
		valid &= resize(runner, trial->replaced[i], trial->resized[i]);
	if (valid && trial->pace)
		valid = replay_paced(runner, run, cursor, trial);
	else if (valid)
		replay(runner, &run, cursor);
	for (size_t i = 0; i < trial->resized_count; i++)
		resize(runner, trial->replaced[i], trial->replaced[i]);
	if (trial->tier)
		move_back(runner, trial->caller);
	return valid;
}
