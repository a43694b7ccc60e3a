/* Counts each caller's bursts, errors and active minutes in one pass, and has the thresholds that label it. */
#include "tune/recommend/profile.h"

#include "containers/peak_counter.h"
#include "tune/recommend/recommend.h"
#include "tune/screen/signs.h"

#define REGULAR_REQUESTS 50
#define SPIKE_MINUTE_REQUESTS 60
#define SPIKE_FACTOR 10
#define MINUTES_A_DAY 10 /* in which a regular caller is active */
#define LONG_RUN_MINUTES 60
#define LONG_RUN_REQUESTS 1000

struct job {
	const rf_input *input;
	struct rf_span span;
	struct rf_demand demand;
};

/* The second, the minute and the day that are being counted. */
struct counters {
	int64_t second_end_us, day_end_us;
	int64_t in_second;
	struct rf_peak_counter minutes;
};

static void close_second(struct rf_profile *profile, struct counters *counters, const rf_zone *zone)
{
	if (counters->in_second == 0)
		return;
	int64_t second_us = counters->second_end_us - RF_SECOND_US;
	profile->requests += counters->in_second;
	profile->in_bursts += counters->in_second > RF_BURST_SECOND_REQUESTS ? counters->in_second : 0;
	bool begins_minute = rf_peak_counter_add(&counters->minutes, second_us, counters->in_second);
	profile->peak_minute = counters->minutes.peak;
	profile->active_minutes += begins_minute;
	counters->in_second = 0;
	if (begins_minute && second_us >= counters->day_end_us) {
		counters->day_end_us = rf_window_span(zone, RF_DAY_US, second_us).end_us;
		profile->active_days++;
	}
}

static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct job *job = visit->context;
	struct rf_profile profile = { 0 };
	struct counters counters = { INT64_MIN, INT64_MIN, .minutes = rf_peak_counter_of(RF_MINUTE_US) };
	rf_feed_start(visit->scratch, cursor, &job->demand, (struct rf_fills){ 0 });
	for (const struct rf_block *block; (block = rf_feed_next(visit->scratch));) {
		for (size_t row = 0; row < block->count; row++) {
			int64_t now_us = block->arrival_us[row];
			if (now_us < job->span.begin_us || now_us >= job->span.end_us)
				continue;
			if (now_us >= counters.second_end_us) {
				close_second(&profile, &counters, job->input->zone);
				counters.second_end_us = (rf_floor_div(now_us, RF_SECOND_US) + 1) * RF_SECOND_US;
			}
			counters.in_second++;
			profile.errors += rf_is_client_error(block, row);
			profile.assets += block->resource && (block->resource[row] & RF_RESOURCE_ASSET);
		}
	}
	close_second(&profile, &counters, job->input->zone);
	((struct rf_profile *)visit->per_caller)[rf_cursor_partition(cursor)] = profile;
}

static void *new_feed(const void *context)
{
	return rf_feed_new(((const struct job *)context)->input->trace);
}

static void count_walks(rf_profiles *profiles, const rf_recommendation *recommendation)
{
	const rf_loads *loads = recommendation->loads;
	for (guint index = 0; index < loads->all->len; index++) {
		const struct rf_load *load = rf_load_at(loads, index);
		int64_t steps = rf_load_signs(loads, load).walk_steps;
		if (steps && rf_walks_are_abuse(loads, load->caller, INT32_MAX, recommendation->days))
			profiles->callers[load->caller].walk_steps += steps;
	}
}

rf_profiles *rf_profiles_new(const rf_recommendation *recommendation, int64_t minutes, GError **error)
{
	const rf_input *input = recommendation->input;
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	rf_profiles *profiles = g_new(rf_profiles, 1);
	*profiles = (rf_profiles){ g_new0(struct rf_profile, summary->caller_count), recommendation->days, minutes,
				   summary->fields & RF_WITH(STATUS) };
	struct job job = { input, recommendation->request.span, { .storms = recommendation->proposal->storms } };
	struct rf_pass pass = { .visit = visit_caller,
				.context = &job,
				.per_caller = profiles->callers,
				.per_caller_bytes = sizeof(struct rf_profile),
				.scratch_new = new_feed,
				.scratch_free = (GDestroyNotify)rf_feed_free };
	if (!rf_trace_run(input->trace, &pass, error)) {
		rf_profiles_free(profiles);
		return NULL;
	}
	count_walks(profiles, recommendation);
	return profiles;
}

void rf_profiles_free(rf_profiles *profiles)
{
	if (profiles)
		g_free(profiles->callers);
	g_free(profiles);
}

static bool sends_in_bursts(const struct rf_profile *profile)
{
	return profile->in_bursts * 4 >= profile->requests;
}

static bool has_spike(const struct rf_profile *profile)
{
	return profile->peak_minute >= SPIKE_MINUTE_REQUESTS &&
	       (profile->active_minutes <= (int64_t)SPIKE_FACTOR * profile->active_days ||
		(rf_int128)profile->peak_minute * profile->active_minutes >=
			(rf_int128)SPIKE_FACTOR * profile->requests);
}

static bool is_regular(const rf_profiles *profiles, const struct rf_profile *profile)
{
	if (profile->active_minutes < (int64_t)MINUTES_A_DAY * profile->active_days)
		return false;
	if (profiles->days > 2)
		return profile->active_days * INT64_C(3) >= profiles->days * 2;
	return profile->active_minutes * INT64_C(4) >= profiles->minutes;
}

enum rf_label rf_profile_label(const rf_profiles *profiles, uint32_t caller)
{
	const struct rf_profile *profile = &profiles->callers[caller];
	if (!profile->requests)
		return RF_LABEL_NONE;
	if (rf_is_mostly_errors(profile->errors, profile->requests) || profile->walk_steps)
		return RF_LABEL_SUSPECT;
	if (profile->requests < REGULAR_REQUESTS)
		return RF_LABEL_VISITOR;
	if (profile->assets * 4 >= profile->requests)
		return RF_LABEL_BROWSER;
	if (sends_in_bursts(profile))
		return RF_LABEL_AGENT;
	if (is_regular(profiles, profile))
		return RF_LABEL_INTEGRATION;
	if (has_spike(profile))
		return RF_LABEL_AGENT;
	bool runs_long = profile->active_minutes >= (int64_t)LONG_RUN_MINUTES * profile->active_days ||
			 profile->requests >= (int64_t)LONG_RUN_REQUESTS * profile->active_days;
	return runs_long ? RF_LABEL_INTEGRATION : RF_LABEL_VISITOR;
}

enum rf_label_basis rf_profile_label_basis(const rf_profiles *profiles, uint32_t caller)
{
	enum rf_label label = rf_profile_label(profiles, caller);
	if (label == RF_LABEL_SUSPECT)
		return profiles->callers[caller].walk_steps ? RF_BASIS_WALK : RF_BASIS_ERRORS;
	if (label == RF_LABEL_BROWSER)
		return RF_BASIS_ASSETS;
	if (label == RF_LABEL_AGENT)
		return sends_in_bursts(&profiles->callers[caller]) ? RF_BASIS_BURSTS : RF_BASIS_PEAK_MINUTE;
	return RF_BASIS_ACTIVITY;
}
