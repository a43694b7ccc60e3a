/*
 * Runs many measurements in each pass. Their totals lie side by side in the pass's arrays of sums and maxima, so that
 * the workers' results merge in any order.
 */
#include "tune/measure/measure.h"

#include "replay/setup/shared_counters.h"

/* A measurement, and the offsets of its totals in the pass's sums and maxima. */
struct slot {
	struct rf_measurement *measurement;
	size_t point_count;
	size_t sums_word, worst_caller_word;
};

/* In the sums, these counts stand before each group's cells. */
struct group_counts {
	int64_t callers, callers_seen, requests;
	int64_t callers_by_day[RF_DAY_SLOTS];
};

#define WORDS(type) (sizeof(type) / sizeof(int64_t))
/* Each worker has a copy of a pass's totals, so measurements beyond this many words wait for another pass. */
#define MOST_PASS_WORDS (1 << 19)

struct job {
	const rf_grid_setup *setup;
	const uint32_t *partition_of;
	GArray *of_many, *of_one; /* struct slot: the measurements of many callers, and those of one */
	bool *has_slot_of_one; /* by partition */
	size_t sums_words, worst_caller_words, most_points;
};

struct scratch {
	rf_grid_run *grid_run;
	bool *failed; /* by point; all false between reports */
};

/* One measurement being run on one partition. */
struct work {
	const struct rf_visit *visit;
	const struct job *job;
	const struct slot *slot;
	int group; /* of a partition's only caller */
	size_t failing_places; /* it is known to fail at so many of the least points */
};

static struct group_counts *counts_of(const struct slot *slot, int64_t *sums, size_t group)
{
	return (struct group_counts *)(sums + slot->sums_word +
				       group * (WORDS(struct group_counts) +
						slot->point_count * WORDS(struct rf_cell)));
}

static struct rf_cell *cells_after(struct group_counts *counts)
{
	return (struct rf_cell *)(counts + 1);
}

static int group_of(const struct rf_measurement *measurement, uint32_t caller, int tier)
{
	if (measurement->subject == RF_SUBJECT_ONE_CALLER)
		return caller == measurement->caller || !rf_limit_is_personal(measurement->limit) ? 0 : RF_NO_GROUP;
	return measurement->subject == RF_SUBJECT_BY_TIER ? measurement->group_of_tier[tier] : 0;
}

/*
 * Finds the need of a partition's only caller, and its group if callers are grouped by need. Returns the need's place
 * in the order of allowances.
 */
static size_t find_need(const struct work *work, const struct rf_grid_report *report, int *group)
{
	const struct rf_measurement *measurement = work->slot->measurement;
	const rf_round_sizes *round_sizes = measurement->round_sizes;
	bool *failed = ((struct scratch *)work->visit->scratch)->failed;
	for (size_t index = 0; index < report->result_count; index++)
		failed[report->results[index].point] = report->results[index].failed;
	size_t place = work->failing_places, failed_set = 0;
	while (place < round_sizes->grid->count && failed[round_sizes->order[place]])
		place++;
	size_t need = place < round_sizes->grid->count ? round_sizes->order[place] : place;
	size_t default_point_count =
		measurement->subject == RF_SUBJECT_BY_NEED ? measurement->by_need->default_point_count : 0;
	for (size_t index = 0; index < default_point_count; index++) {
		size_t point = measurement->by_need->default_points[index];
		failed_set |= (size_t)(failed[point] || round_sizes->place[point] < work->failing_places) << index;
	}
	if (failed_set && !work->job->setup->excuses->always[report->caller])
		*group = (int)rf_need_group_index(measurement->by_need, measurement->by_need->level_of_need[need],
						  failed_set);
	if (measurement->subject == RF_SUBJECT_BY_NEEDED_RATE) {
		int rank = need < round_sizes->grid->count ? rf_round_rank(round_sizes->sizes[need].count) : INT_MAX;
		*group = MIN(rank, (int)measurement->group_count - 1);
	}
	for (size_t index = 0; index < report->result_count; index++)
		failed[report->results[index].point] = false;
	if (report->seen > report->excused_seen && measurement->finds_needs &&
	    report->tier == work->job->setup->tier_of[report->caller] && measurement->finds_needs[report->tier])
		((struct rf_measured_caller *)work->visit->per_caller)[report->caller] =
			(struct rf_measured_caller){ (uint32_t)need + 1, (uint32_t)*group };
	return place;
}

static void add_report(void *context, const struct rf_grid_report *report)
{
	const struct work *work = context;
	const struct slot *slot = work->slot;
	const rf_grid_setup *setup = work->job->setup;
	int group = group_of(slot->measurement, report->caller, report->tier);
	if (group == RF_NO_GROUP)
		return;
	bool shared = work->job->partition_of;
	int64_t need_place = shared ? 0 : (int64_t)find_need(work, report, &group);
	if (setup->excuses->always[report->caller])
		return;
	struct group_counts *counts = counts_of(slot, work->visit->sums, (size_t)group);
	counts->callers += report->requests > report->excused_requests;
	counts->callers_seen += report->seen > report->excused_seen;
	counts->requests += report->seen - report->excused_seen;
	for (uint32_t days = report->days; days; days &= days - 1)
		counts->callers_by_day[__builtin_ctz(days)]++;
	struct rf_cell *cells = cells_after(counts);
	int64_t *worst_callers =
		(int64_t *)work->visit->maxima + slot->worst_caller_word + (size_t)group * slot->point_count;
	int64_t failing = rf_worst_caller_pack(setup, report->caller, RF_FAILING_WEIGHT + need_place);
	for (size_t place = 0; place < work->failing_places; place++) {
		size_t point = slot->measurement->round_sizes->order[place];
		cells[point].failing++;
		worst_callers[point] = MAX(worst_callers[point], failing);
	}
	for (const struct rf_point_result *result = report->results; result < report->results + report->result_count;
	     result++) {
		if (result->point >= slot->point_count || (!result->failed && !result->over_utilization))
			continue;
		cells[result->point].failing += result->failed;
		cells[result->point].over_utilization += result->over_utilization;
		int64_t weight = result->failed ? RF_FAILING_WEIGHT + (shared ? result->refused : need_place)
						: MIN(result->over_utilization, RF_FAILING_WEIGHT - 1);
		worst_callers[result->point] =
			MAX(worst_callers[result->point], rf_worst_caller_pack(setup, report->caller, weight));
	}
}

/* Which points a worker skips depends on the order of its work, but only among points that fail in any case. */
static bool already_fails(void *context, size_t point)
{
	const struct work *work = context;
	struct group_counts *counts = counts_of(work->slot, work->visit->sums, (size_t)work->group);
	return cells_after(counts)[point].failing > work->slot->measurement->tolerated[work->group];
}

static bool is_known_to_fail(void *context, size_t point)
{
	const struct work *work = context;
	return work->slot->measurement->round_sizes->place[point] < work->failing_places;
}

/*
 * A point of less allowance than a caller's known need fails without a replay. Where some may fail, the utilization of
 * those that do counts too, and only a replay gives that.
 */
static size_t count_failing_places(const struct rf_measurement *measurement, const struct rf_targets *targets,
				   uint32_t caller)
{
	const rf_round_sizes *round_sizes = measurement->round_sizes;
	size_t need = measurement->by_need && !targets->may_fail.parts ? measurement->by_need->known[caller].need : 0;
	return need && need <= round_sizes->grid->count ? round_sizes->place[need - 1] : 0;
}

static void run_slot(const struct rf_visit *visit, rf_cursor *cursor, const struct slot *slot)
{
	const struct job *job = visit->context;
	const struct rf_measurement *measurement = slot->measurement;
	uint32_t caller = rf_cursor_partition(cursor);
	/* The group of a caller that changes tier is known only from its report. */
	bool changes_tier = !job->partition_of && measurement->subject == RF_SUBJECT_BY_TIER &&
			    rf_changes_tier(job->setup->compiled, caller);
	struct work work = { visit, job, slot,
			     job->partition_of || changes_tier
				     ? 0
				     : group_of(measurement, caller, job->setup->tier_of[caller]) };
	const struct rf_need_groups *by_need = measurement->by_need;
	if (work.group == RF_NO_GROUP || (by_need && !by_need->is_measured_again[by_need->known[caller].group]))
		return;
	const struct rf_targets *targets = &job->setup->policy->targets;
	struct rf_grid_request request = { .limit = measurement->limit,
					   .grid = measurement->round_sizes->grid,
					   .span = measurement->span,
					   .stop_at_failure = !targets->may_fail.parts,
					   .skip = measurement->tolerated && !changes_tier ? already_fails : NULL,
					   .report = add_report,
					   .context = &work };
	if ((work.failing_places = count_failing_places(measurement, targets, caller)))
		request.skip = is_known_to_fail;
	rf_grid_run *grid_run = ((struct scratch *)visit->scratch)->grid_run;
	if (measurement->finds_worst_moment)
		*(struct rf_worst_moment *)((int64_t *)visit->sums + slot->sums_word) =
			rf_grid_run_worst_moment(grid_run, cursor, &request, measurement->moment_point,
						 measurement->caller, measurement->by_utilization);
	else
		rf_grid_run_partition(grid_run, cursor, &request);
}

static uint32_t partition_of(const struct job *job, uint32_t caller)
{
	return job->partition_of ? job->partition_of[caller] : caller;
}

static void visit_partition(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct job *job = visit->context;
	uint32_t partition = rf_cursor_partition(cursor);
	for (guint index = 0; index < job->of_many->len; index++)
		run_slot(visit, cursor, &g_array_index(job->of_many, struct slot, index));
	for (guint index = 0; job->has_slot_of_one[partition] && index < job->of_one->len; index++) {
		const struct slot *slot = &g_array_index(job->of_one, struct slot, index);
		if (partition_of(job, slot->measurement->caller) == partition)
			run_slot(visit, cursor, slot);
	}
}

static void *new_scratch(const void *context)
{
	const struct job *job = context;
	struct scratch *scratch = g_new(struct scratch, 1);
	*scratch = (struct scratch){ rf_grid_run_new(job->setup, job->most_points), g_new0(bool, job->most_points) };
	return scratch;
}

static void free_scratch(void *data)
{
	struct scratch *scratch = data;
	rf_grid_run_free(scratch->grid_run);
	g_free(scratch->failed);
	g_free(scratch);
}

static void add_slot(struct job *job, struct rf_measurement *measurement)
{
	size_t all_points = measurement->round_sizes->grid->count;
	struct slot slot = { measurement, measurement->point_count ? measurement->point_count : all_points,
			     job->sums_words, job->worst_caller_words };
	size_t group_words = WORDS(struct group_counts) + slot.point_count * WORDS(struct rf_cell);
	job->sums_words += measurement->finds_worst_moment ? WORDS(struct rf_worst_moment)
							   : measurement->group_count * group_words;
	job->worst_caller_words += measurement->finds_worst_moment ? 0 : measurement->group_count * slot.point_count;
	job->most_points = MAX(job->most_points, all_points);
	bool is_of_one = measurement->subject == RF_SUBJECT_ONE_CALLER;
	g_array_append_val(is_of_one ? job->of_one : job->of_many, slot);
	if (is_of_one)
		job->has_slot_of_one[partition_of(job, measurement->caller)] = true;
}

static void collect(const GArray *slots, const struct rf_pass *pass)
{
	for (guint index = 0; index < slots->len; index++) {
		const struct slot *slot = &g_array_index(slots, struct slot, index);
		struct rf_measurement *measurement = slot->measurement;
		if (measurement->finds_worst_moment) {
			measurement->moment = *(struct rf_worst_moment *)((int64_t *)pass->sums + slot->sums_word);
			continue;
		}
		measurement->groups = rf_groups_new(measurement->group_count);
		for (size_t group = 0; group < measurement->group_count; group++) {
			struct group_counts *counts = counts_of(slot, pass->sums, group);
			struct rf_group found = {
				counts->callers,
				counts->callers_seen,
				counts->requests,
				counts->callers ? slot->point_count : 0,
				cells_after(counts),
				(int64_t *)pass->maxima + slot->worst_caller_word + group * slot->point_count
			};
			memcpy(found.callers_by_day, counts->callers_by_day, sizeof(found.callers_by_day));
			while (found.point_count && !found.worst_callers[found.point_count - 1])
				found.point_count--;
			rf_group_add(rf_group_at(measurement->groups, group), &found, 1);
		}
	}
}

/* Runs the measurements from `*next` on, as many as a pass holds. Those that find needs all fit, and come first. */
static bool run_pass(const rf_grid_setup *setup, const GPtrArray *waiting, guint *next, const uint32_t *partitions,
		     struct rf_measured_caller *measured, GError **error)
{
	g_autoptr(GArray) of_many = g_array_new(false, false, sizeof(struct slot));
	g_autoptr(GArray) of_one = g_array_new(false, false, sizeof(struct slot));
	g_autofree bool *has_slot_of_one = g_new0(bool, rf_trace_summary(setup->input->trace)->caller_count);
	struct job job = { setup, partitions, of_many, of_one, has_slot_of_one };
	while (*next < waiting->len && (job.sums_words + job.worst_caller_words < MOST_PASS_WORDS ||
					((const struct rf_measurement *)waiting->pdata[*next])->finds_needs))
		add_slot(&job, waiting->pdata[(*next)++]);
	if (!job.sums_words)
		return true;
	g_autofree int64_t *sums = g_new0(int64_t, job.sums_words);
	g_autofree int64_t *worst_callers = g_new0(int64_t, job.worst_caller_words + 1);
	struct rf_pass pass = { .visit = visit_partition,
				.context = &job,
				.partition_of = job.partition_of,
				.per_caller = measured,
				.per_caller_bytes = measured ? sizeof(*measured) : 0,
				.sums = sums,
				.sums_bytes = job.sums_words * sizeof(int64_t),
				.maxima = worst_callers,
				.maxima_bytes = job.worst_caller_words * sizeof(int64_t),
				.scratch_new = new_scratch,
				.scratch_free = free_scratch };
	bool ran = rf_trace_run(setup->input->trace, &pass, error);
	if (!rf_compiled_policy_check(setup->compiled, error) || !ran)
		return false;
	collect(of_many, &pass);
	collect(of_one, &pass);
	return true;
}

/* One caller's measurement of a shared limit counts all callers of its partition, so none may be taken out of that. */
static bool counts_partition(const struct rf_measurement *measurement)
{
	return measurement->subject == RF_SUBJECT_ONE_CALLER && !measurement->finds_worst_moment;
}

/* Personal limits have passes of their own, in which each caller is alone even if the policy has shared limits. */
static bool run_passes(const rf_grid_setup *setup, GArray *measurements, bool personal,
		       struct rf_measured_caller *measured, GError **error)
{
	g_autoptr(GPtrArray) waiting = g_ptr_array_new();
	for (guint index = 0; index < measurements->len; index++) {
		struct rf_measurement *measurement = rf_measurement_at(measurements, index);
		if (rf_limit_is_personal(measurement->limit) == personal)
			g_ptr_array_insert(waiting, measurement->finds_needs ? 0 : -1, measurement);
	}
	const uint32_t *partitions = rf_grid_partitions(setup, personal);
	bool may_split = partitions && waiting->len;
	for (guint index = 0; index < waiting->len; index++)
		may_split &= !counts_partition(waiting->pdata[index]);
	g_autofree uint32_t *least = may_split ? rf_partitions_by_route(setup->compiled, error) : NULL;
	if (may_split && !least)
		return false;
	for (guint next = 0; next < waiting->len;)
		if (!run_pass(setup, waiting, &next, least ? least : partitions, next ? NULL : measured, error))
			return false;
	return true;
}

static void clear_measurement(void *data)
{
	g_clear_pointer(&((struct rf_measurement *)data)->groups, g_array_unref);
}

GArray *rf_measurements_new(void)
{
	GArray *measurements = g_array_new(false, true, sizeof(struct rf_measurement));
	g_array_set_clear_func(measurements, clear_measurement);
	return measurements;
}

bool rf_measurements_run(const rf_grid_setup *setup, GArray *measurements, struct rf_measured_caller *measured,
			 GError **error)
{
	return run_passes(setup, measurements, true, measured, error) &&
	       run_passes(setup, measurements, false, NULL, error);
}
