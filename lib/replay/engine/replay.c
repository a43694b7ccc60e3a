/* Runs a replay: makes the runs of each candidate, replays all of them in one pass, and returns their outcomes. */
#include "containers/sets.h"
#include "replay/engine/engine.h"
#include "replay/setup/shared_counters.h"

/* What the workers of the pass share. */
struct replay {
	rf_caller_facts *facts;
	const rf_trace *trace;
	const struct rf_observer *observer;
	size_t candidate_count;
	struct rf_outcome_storage *storage;
	struct rf_run_offsets observer_at;
	GPtrArray *wanted_partitions; /* by candidate: a flag for each partition, or NULL for all */
};

static void *new_engine(const void *context)
{
	const struct replay *replay = context;
	size_t most_limits = 0;
	for (guint i = 0; i < replay->storage->compiled_policies->len; i++)
		most_limits =
			MAX(most_limits,
			    ((const rf_compiled_policy *)replay->storage->compiled_policies->pdata[i])->most_limits);
	return rf_engine_new(replay->trace, replay->candidate_count, most_limits);
}

static void visit_partition(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct replay *replay = visit->context;
	const struct rf_observer *observer = replay->observer;
	rf_engine *engine = visit->scratch;
	engine->caller_bytes = replay->storage->pass.per_caller_bytes;
	if (observer)
		engine->observer_visit = (struct rf_visit){
			.context = observer->context,
			.per_caller = observer->per_caller_bytes
					      ? (char *)visit->per_caller + replay->observer_at.caller
					      : NULL,
			.sums = (char *)visit->sums + replay->observer_at.sums,
			.tallies = visit->tallies + replay->observer_at.tallies,
		};
	for (guint i = 0; i < replay->storage->runs->len; i++) {
		const rf_run *run = replay->storage->runs->pdata[i];
		const bool *wanted = replay->wanted_partitions->pdata[run->candidate];
		if (wanted && !wanted[rf_cursor_partition(cursor)])
			continue;
		engine->observer = run->variant == RF_AS_ASKED ? observer : NULL;
		rf_counters_open(&engine->counters, run, visit, engine->caller_bytes);
		rf_engine_run(engine, run, cursor);
		rf_counters_close(&engine->counters);
	}
}

/* Compiles a candidate's policy, unless an earlier candidate has the same one, and sets `index` to it. */
static bool prepare_policy(struct replay *replay, const struct rf_candidate *candidate, guint *index, GError **error)
{
	GPtrArray *compiled_policies = replay->storage->compiled_policies;
	for (*index = 0; *index < compiled_policies->len; ++*index) {
		const rf_compiled_policy *compiled = compiled_policies->pdata[*index];
		if (compiled->policy == candidate->policy && compiled->tier_source == candidate->tier_source &&
		    candidate->tier_of == (compiled->own_tier_of ? NULL : compiled->tier_of))
			return true;
	}
	rf_compiled_policy *compiled = rf_compiled_policy_new(replay->facts, candidate->policy, candidate->tier_of,
							      candidate->tier_source, error);
	if (!compiled)
		return false;
	g_ptr_array_add(compiled_policies, compiled);
	g_ptr_array_add(replay->storage->excuses_by_policy,
			rf_excuses_new(replay->facts, candidate->policy->targets.excused));
	return true;
}

static const rf_run *add_run(struct replay *replay, const struct rf_candidate *candidates, size_t candidate,
			     enum rf_variant variant, GError **error)
{
	struct rf_outcome_storage *storage = replay->storage;
	guint policy;
	if (!prepare_policy(replay, &candidates[candidate], &policy, error))
		return NULL;
	rf_run *run = rf_run_new(replay->facts, &candidates[candidate], storage->compiled_policies->pdata[policy],
				 variant, error);
	if (!run)
		return NULL;
	run->candidate = candidate;
	run->excuses = storage->excuses_by_policy->pdata[policy];
	rf_run_place(run, &storage->pass);
	g_ptr_array_add(storage->runs, run);
	return run;
}

static bool add_runs(struct replay *replay, const struct rf_candidate *candidates, size_t candidate, GError **error)
{
	const rf_run *run = add_run(replay, candidates, candidate, RF_AS_ASKED, error);
	if (!run)
		return false;
	bool coarse = rf_caller_facts_input(replay->facts)->resolution_us >= RF_SECOND_US;
	if (coarse && run->measures & RF_MEASURE_SPREAD && !add_run(replay, candidates, candidate, RF_SPREAD, error))
		return false;
	return !run->deployment || add_run(replay, candidates, candidate, RF_IDEAL, error);
}

static bool needs_one_partition(const struct replay *replay)
{
	bool as_one = replay->observer && replay->observer->in_time_order;
	for (guint i = 0; i < replay->storage->runs->len; i++)
		as_one |= (((const rf_run *)replay->storage->runs->pdata[i])->measures & RF_MEASURE_CONCURRENCY) != 0;
	return as_one;
}

/* Groups the callers that share a counter in any run. `*parent` stays NULL if none do. */
static bool join_partitions(const struct replay *replay, uint32_t **parent, GError **error)
{
	uint32_t count = rf_trace_summary(replay->trace)->caller_count;
	if (needs_one_partition(replay)) {
		*parent = g_new0(uint32_t, count);
		return true;
	}
	for (guint i = 0; i < replay->storage->compiled_policies->len; i++) {
		const rf_compiled_policy *compiled = replay->storage->compiled_policies->pdata[i];
		if (!rf_compiled_policy_partitions(compiled))
			continue;
		g_autofree uint32_t *partition_of = rf_replay_partitions(replay->facts, compiled, error);
		if (!partition_of)
			return false;
		if (!*parent)
			*parent = g_memdup2(partition_of, count * sizeof(**parent));
		for (uint32_t caller = 0; caller < count; caller++)
			rf_join_sets(*parent, caller, partition_of[caller]);
	}
	for (uint32_t caller = 0; *parent && caller < count; caller++)
		(*parent)[caller] = rf_set_of(*parent, caller);
	return true;
}

static GPtrArray *find_wanted_partitions(const struct replay *replay, const struct rf_candidate *candidates,
					 const uint32_t *partition_of)
{
	uint32_t count = rf_trace_summary(replay->trace)->caller_count;
	GPtrArray *by_candidate = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < replay->candidate_count; i++) {
		bool *wanted = candidates[i].callers ? g_new0(bool, count) : NULL;
		for (uint32_t caller = 0; wanted && caller < count; caller++)
			wanted[partition_of ? partition_of[caller] : caller] |= candidates[i].callers[caller];
		g_ptr_array_add(by_candidate, wanted);
	}
	return by_candidate;
}

static void make_accumulators(struct replay *replay)
{
	struct rf_pass *pass = &replay->storage->pass;
	const struct rf_observer *observer = replay->observer;
	replay->observer_at = (struct rf_run_offsets){ .sums = pass->sums_bytes,
						       .caller = pass->per_caller_bytes,
						       .tallies = pass->tally_count };
	if (observer) {
		pass->sums_bytes += observer->sums_bytes;
		pass->per_caller_bytes +=
			(observer->per_caller_bytes + sizeof(int64_t) - 1) / sizeof(int64_t) * sizeof(int64_t);
		pass->tally_count += observer->tally_count;
	}
	pass->sums = g_malloc0(pass->sums_bytes);
	pass->maxima = g_malloc0(pass->maxima_bytes);
	pass->per_caller = g_malloc0_n(rf_trace_summary(replay->trace)->caller_count, pass->per_caller_bytes);
	pass->tallies = g_new0(struct rf_tally, pass->tally_count);
	for (size_t first = 0; first < replay->observer_at.tallies; first += RF_RUN_TALLIES)
		for (size_t tally = 0; tally < RF_TALLY_QUOTAS; tally++)
			pass->tallies[first + tally].dense = true;
	for (size_t i = 0; observer && i < observer->tally_count; i++)
		pass->tallies[replay->observer_at.tallies + i].dense = observer->tallies[i].dense;
}

static void copy_to_observer(const struct replay *replay)
{
	const struct rf_pass *pass = &replay->storage->pass;
	const struct rf_observer *observer = replay->observer;
	if (observer->sums_bytes)
		memcpy(observer->sums, (char *)pass->sums + replay->observer_at.sums, observer->sums_bytes);
	for (size_t i = 0; i < observer->tally_count; i++)
		rf_tally_merge(&observer->tallies[i], &pass->tallies[replay->observer_at.tallies + i]);
	size_t bytes = observer->per_caller_bytes;
	for (size_t caller = 0; bytes && caller < rf_trace_summary(replay->trace)->caller_count; caller++)
		memcpy((char *)observer->per_caller + caller * bytes,
		       (char *)pass->per_caller + caller * pass->per_caller_bytes + replay->observer_at.caller, bytes);
}

static GPtrArray *gather_outcomes(const struct replay *replay, const struct rf_candidate *candidates)
{
	GPtrArray *outcomes = g_ptr_array_new_with_free_func((GDestroyNotify)rf_outcome_free);
	for (guint i = 0; i < replay->storage->runs->len; i++) {
		const rf_run *run = replay->storage->runs->pdata[i];
		rf_outcome *outcome = rf_outcome_new(run, rf_caller_facts_input(replay->facts),
						     candidates[run->candidate].name, replay->storage);
		if (run->variant == RF_AS_ASKED) {
			g_ptr_array_add(outcomes, outcome);
			continue;
		}
		rf_outcome *asked = outcomes->pdata[run->candidate];
		*(run->variant == RF_SPREAD ? &asked->spread : &asked->ideal) = outcome;
	}
	return outcomes;
}

static bool run_pass(struct replay *replay, const struct rf_candidate *candidates, GError **error)
{
	for (size_t i = 0; i < replay->candidate_count; i++)
		if (!add_runs(replay, candidates, i, error))
			return false;
	make_accumulators(replay);
	g_autofree uint32_t *partition_of = NULL;
	if (!join_partitions(replay, &partition_of, error))
		return false;
	g_autoptr(GPtrArray) wanted = find_wanted_partitions(replay, candidates, partition_of);
	replay->wanted_partitions = wanted;
	struct rf_pass pass = replay->storage->pass;
	pass.visit = visit_partition;
	pass.context = replay;
	pass.partition_of = partition_of;
	pass.scratch_new = new_engine;
	pass.scratch_free = (GDestroyNotify)rf_engine_free;
	bool ran = rf_trace_run(rf_caller_facts_input(replay->facts)->trace, &pass, error);
	for (guint i = 0; i < replay->storage->compiled_policies->len; i++)
		if (!rf_compiled_policy_check(replay->storage->compiled_policies->pdata[i], error))
			return false;
	for (guint i = 0; ran && i < replay->storage->runs->len; i++)
		ran = rf_run_check_chains(replay->storage->runs->pdata[i], &replay->storage->pass, error);
	if (ran && replay->observer)
		copy_to_observer(replay);
	return ran;
}

GPtrArray *rf_replay(rf_caller_facts *facts, const struct rf_candidate *candidates, size_t count,
		     const struct rf_observer *observer, GError **error)
{
	if (count > RF_MOST_CANDIDATES) {
		rf_fail(error, "one replay takes %d candidates at most, not %zu (`ratefit sweep` tries a whole grid)",
			RF_MOST_CANDIDATES, count);
		return NULL;
	}
	struct replay replay = { facts, rf_caller_facts_input(facts)->trace, observer, count,
				 rf_outcome_storage_new() };
	GPtrArray *outcomes = run_pass(&replay, candidates, error) ? gather_outcomes(&replay, candidates) : NULL;
	rf_outcome_storage_release(replay.storage);
	return outcomes;
}
