/* Counts each caller's bursts, errors and active minutes in one pass, and has the thresholds that label it. */
#include "tune/recommend/profile.h"

#include "containers/peak_counter.h"
#include "trace/pass.h"

#define SUSPECT_REQUESTS 10
#define REGULAR_REQUESTS 50
#define SPIKE_MINUTE_REQUESTS 60
#define SPIKE_FACTOR 10
#define MINUTES_A_DAY 10 /* in which a regular caller is active */
#define LONG_RUN_MINUTES 60

struct job {
	const rf_zone *zone;
	struct rf_span span;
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

static bool is_error(const struct rf_block *block, size_t row)
{
	unsigned status = block->status[row];
	return status >= 400 && status <= 405 && status != 402 && !rf_was_refused(block, row);
}

static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct job *job = visit->context;
	struct rf_profile profile = { 0 };
	struct counters counters = { INT64_MIN, INT64_MIN, .minutes = rf_peak_counter_of(RF_MINUTE_US) };
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		for (size_t row = 0; row < block->count; row++) {
			int64_t now_us = block->arrival_us[row];
			if (now_us < job->span.begin_us || now_us >= job->span.end_us)
				continue;
			if (now_us >= counters.second_end_us) {
				close_second(&profile, &counters, job->zone);
				counters.second_end_us = (rf_floor_div(now_us, RF_SECOND_US) + 1) * RF_SECOND_US;
			}
			counters.in_second++;
			profile.errors += block->status && is_error(block, row);
		}
	}
	close_second(&profile, &counters, job->zone);
	((struct rf_profile *)visit->per_caller)[rf_cursor_partition(cursor)] = profile;
}

rf_profiles *rf_profiles_new(const rf_input *input, struct rf_span span, int64_t days, int64_t minutes, GError **error)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	rf_profiles *profiles = g_new(rf_profiles, 1);
	*profiles = (rf_profiles){ g_new0(struct rf_profile, summary->caller_count), days, minutes,
				   summary->fields & RF_WITH(STATUS) };
	struct rf_pass pass = { .visit = visit_caller,
				.context = &(struct job){ input->zone, span },
				.per_caller = profiles->callers,
				.per_caller_bytes = sizeof(struct rf_profile) };
	if (rf_trace_run(input->trace, &pass, error))
		return profiles;
	rf_profiles_free(profiles);
	return NULL;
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
	if (profile->requests >= SUSPECT_REQUESTS && profile->errors * 2 > profile->requests)
		return RF_LABEL_SUSPECT;
	if (profile->requests < REGULAR_REQUESTS)
		return RF_LABEL_VISITOR;
	if (sends_in_bursts(profile))
		return RF_LABEL_AGENT;
	if (is_regular(profiles, profile))
		return RF_LABEL_INTEGRATION;
	if (has_spike(profile))
		return RF_LABEL_AGENT;
	return profile->active_minutes >= (int64_t)LONG_RUN_MINUTES * profile->active_days ? RF_LABEL_INTEGRATION
											   : RF_LABEL_VISITOR;
}

enum rf_label_basis rf_profile_label_basis(const rf_profiles *profiles, uint32_t caller)
{
	enum rf_label label = rf_profile_label(profiles, caller);
	if (label == RF_LABEL_SUSPECT)
		return RF_BASIS_ERRORS;
	if (label == RF_LABEL_AGENT)
		return sends_in_bursts(&profiles->callers[caller]) ? RF_BASIS_BURSTS : RF_BASIS_PEAK_MINUTE;
	return RF_BASIS_ACTIVITY;
}
