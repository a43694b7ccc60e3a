/*
 * Sets aside the caller-days that show a sign of abuse, and then the outliers. Outliers are looked for again until none
 * is left, so that one abuser cannot hide another.
 */
#include "tune/screen/screen.h"

/* An outlier needs more than so many times what its peers need, and what it needs itself on another day. */
#define MINUTE_FACTOR 4
#define DAY_FACTOR 15 /* so that no other caller uses over half of a default quota */
#define LEAST_PEER_DAYS 10
/* A day of client errors is set aside if it is this long, or needs more than so many times what its peers do. */
#define MANY_ERRORS 100
#define ERRORS_FACTOR 2
/* Walks without errors are a sync if they go on for a week, or are short and come on several days. */
#define SYNC_DAYS 7
#define SEVERAL_DAYS 3
#define SHORT_WALK_STEPS 1000

struct screen {
	const struct rf_screen_request *request;
	rf_counted_days days;
	GArray *found; /* struct rf_set_aside */
	struct rf_tally place_of; /* by load: 1 + its index in `found` */
};

static bool share_ids(struct rf_signs a, struct rf_signs b)
{
	int64_t shared = MIN(a.most_id, b.most_id) - MAX(a.least_id, b.least_id);
	return shared * 2 > MIN(a.most_id - a.least_id, b.most_id - b.least_id);
}

bool rf_walks_are_abuse(const rf_loads *loads, uint32_t caller, int64_t last_day, int64_t day_count)
{
	const struct rf_load *first = NULL, *last = NULL;
	int64_t walks = 0, longest = 0;
	bool returns = false, has_errors = false;
	for (uint32_t index = loads->first_of[caller]; index < loads->first_of[caller + 1]; index++) {
		const struct rf_load *load = rf_load_at(loads, index);
		struct rf_signs signs = rf_load_signs(loads, load);
		if (!signs.walk_steps || load->day > last_day)
			continue;
		returns |= last && share_ids(signs, rf_load_signs(loads, last));
		has_errors |= signs.client_errors > 0;
		first = first ? first : load;
		last = load;
		longest = MAX(longest, signs.walk_steps);
		walks++;
	}
	bool recurs = returns || (last && last->day - first->day >= SYNC_DAYS) ||
		      (walks >= SEVERAL_DAYS && (walks == day_count || longest < SHORT_WALK_STEPS));
	return walks && (has_errors || !recurs);
}

/* Returns the load's entry, which keeps its reason if it had one. */
static struct rf_set_aside *set_aside(struct screen *screen, guint index, enum rf_aside_reason reason)
{
	const struct rf_load *load = rf_load_at(screen->request->loads, index);
	if (!rf_tally_get(&screen->place_of, index)) {
		struct rf_set_aside entry = { load->caller, load->day, load->requests, reason,
					      .signs = rf_load_signs(screen->request->loads, load) };
		rf_tally_add(&screen->place_of, index, g_array_append_val(screen->found, entry)->len);
	}
	struct rf_set_aside *entry =
		&g_array_index(screen->found, struct rf_set_aside, rf_tally_get(&screen->place_of, index) - 1);
	entry->is_whole_day = screen->days.is_left_out[index] = reason != RF_ASIDE_STORM;
	return entry;
}

/* Returns the loads with a few client errors, as indexes. They are left out until their peers' needs are known. */
static GArray *set_aside_by_signs(struct screen *screen)
{
	const struct rf_screen_request *request = screen->request;
	GArray *undecided = g_array_new(false, false, sizeof(guint));
	for (guint index = 0; index < request->loads->all->len; index++) {
		const struct rf_load *load = rf_load_at(request->loads, index);
		if (!load->has_signs || screen->days.is_left_out[index] || request->kept[load->caller])
			continue;
		struct rf_signs signs = rf_load_signs(request->loads, load);
		if (signs.repeats)
			set_aside(screen, index, RF_ASIDE_STORM);
		if (signs.walk_steps &&
		    rf_walks_are_abuse(request->loads, load->caller, request->last_day, request->day_count)) {
			set_aside(screen, index, RF_ASIDE_ID_WALK);
		} else if (signs.client_errors >= MANY_ERRORS) {
			set_aside(screen, index, RF_ASIDE_CLIENT_ERRORS);
		} else if (signs.client_errors) {
			screen->days.is_left_out[index] = true;
			g_array_append_val(undecided, index);
		}
	}
	return undecided;
}

/* Anyone can get on the default tier, so if it has too few callers to go by, all callers are its peers. */
static struct rf_usual_need *usual_needs(const struct screen *screen, enum rf_need_kind kind)
{
	const struct rf_screen_request *request = screen->request;
	struct rf_usual_need *usual =
		rf_usual_needs(&screen->days, request->tier_of, request->tier_count, kind, request->cover);
	if (request->tier_count > 1 && usual[request->default_tier].caller_days < LEAST_PEER_DAYS) {
		g_autofree struct rf_usual_need *of_all = rf_usual_needs(&screen->days, NULL, 1, kind, request->cover);
		usual[request->default_tier] = *of_all;
	}
	return usual;
}

static void set_outlier_aside(struct screen *screen, guint index, enum rf_need_kind kind, int64_t threshold)
{
	struct rf_set_aside *entry = set_aside(screen, index, RF_ASIDE_OUTLIER);
	entry->kind = kind;
	entry->need = rf_round_at(rf_load_at(screen->request->loads, index)->need_ranks[kind]);
	entry->threshold = threshold;
}

/* The part of an outlier that lies across midnight goes with it, if it needs more than its peers do. */
static void set_other_part_aside(struct screen *screen, guint index, enum rf_need_kind kind, int64_t usual)
{
	const rf_loads *loads = screen->request->loads;
	const struct rf_load *outlier = rf_load_at(loads, index);
	for (guint other = loads->first_of[outlier->caller]; other < loads->first_of[outlier->caller + 1]; other++) {
		const struct rf_load *load = rf_load_at(loads, other);
		int64_t threshold = screen->days.is_left_out[other] || !rf_loads_share_peak(outlier, load)
					    ? INT64_MAX
					    : MAX(usual, rf_need_on_other_days(&screen->days, load, kind));
		if (rf_round_at(load->need_ranks[kind]) > threshold)
			set_outlier_aside(screen, other, kind, threshold);
	}
}

/* Returns whether it found any. */
static bool set_aside_outliers(struct screen *screen, enum rf_need_kind kind)
{
	const struct rf_screen_request *request = screen->request;
	g_autofree struct rf_usual_need *usual = usual_needs(screen, kind);
	bool is_daily = kind == RF_NEED_DAY || kind == RF_NEED_DAY_COST, any = false;
	int64_t factor = is_daily ? DAY_FACTOR : MINUTE_FACTOR;
	for (guint index = 0; index < request->loads->all->len; index++) {
		const struct rf_load *load = rf_load_at(request->loads, index);
		const struct rf_usual_need *peers = &usual[request->tier_of[load->caller]];
		int64_t need = rf_round_at(load->need_ranks[kind]),
			threshold = factor * (is_daily ? peers->covering : peers->reference);
		if (need <= threshold || screen->days.is_left_out[index] || request->kept[load->caller] ||
		    peers->caller_days < LEAST_PEER_DAYS)
			continue;
		threshold = MAX(threshold, factor * rf_need_on_other_days(&screen->days, load, kind));
		if (need <= threshold)
			continue;
		set_outlier_aside(screen, index, kind, threshold);
		set_other_part_aside(screen, index, kind, is_daily ? peers->covering : peers->reference);
		any = true;
	}
	return any;
}

/* A few errors from a caller that needs no more than its peers can set no number, and would only fill the list. */
static void decide_on_errors(struct screen *screen, const GArray *undecided)
{
	g_autofree struct rf_usual_need *minute = usual_needs(screen, RF_NEED_MINUTE),
					*day = usual_needs(screen, RF_NEED_DAY);
	for (guint place = 0; place < undecided->len; place++) {
		guint index = g_array_index(undecided, guint, place);
		const struct rf_load *load = rf_load_at(screen->request->loads, index);
		size_t tier = screen->request->tier_of[load->caller];
		if (minute[tier].caller_days &&
		    (rf_round_at(load->need_ranks[RF_NEED_MINUTE]) > ERRORS_FACTOR * minute[tier].reference ||
		     rf_round_at(load->need_ranks[RF_NEED_DAY]) > ERRORS_FACTOR * day[tier].covering))
			set_aside(screen, index, RF_ASIDE_CLIENT_ERRORS);
	}
}

GArray *rf_screen(const struct rf_screen_request *request)
{
	struct screen screen = { request, rf_counted_days_of(request->loads, request->excuses, request->last_day),
				 g_array_new(false, false, sizeof(struct rf_set_aside)) };
	g_autoptr(GArray) undecided = set_aside_by_signs(&screen);
	enum rf_need_kind kinds = request->loads->has_costs ? RF_NEED_KINDS : RF_NEED_MINUTE_COST;
	for (bool any = true; any;) {
		any = false;
		for (enum rf_need_kind kind = 0; kind < kinds; kind++)
			any |= set_aside_outliers(&screen, kind);
	}
	if (undecided->len)
		decide_on_errors(&screen, undecided);
	rf_counted_days_clear(&screen.days);
	rf_tally_clear(&screen.place_of);
	return screen.found;
}

static int compare_storms(const void *a, const void *b)
{
	return RF_COMPARE((*(const struct rf_set_aside *const *)a)->signs.storm_begin_us,
			  (*(const struct rf_set_aside *const *)b)->signs.storm_begin_us);
}

GArray *rf_find_incidents(const GArray *set_aside)
{
	g_autoptr(GPtrArray) storms = g_ptr_array_new();
	for (guint index = 0; index < set_aside->len; index++)
		if (rf_set_aside_at(set_aside, index)->reason == RF_ASIDE_STORM)
			g_ptr_array_add(storms, (void *)rf_set_aside_at(set_aside, index));
	g_ptr_array_sort(storms, compare_storms);
	GArray *incidents = g_array_new(false, false, sizeof(struct rf_incident));
	for (guint index = 0; index < storms->len;) {
		const struct rf_signs *first = &((const struct rf_set_aside *)storms->pdata[index])->signs;
		struct rf_incident incident = { { first->storm_begin_us, first->storm_end_us } };
		g_auto(rf_tally) seen = { 0 };
		for (; index < storms->len; index++) {
			const struct rf_set_aside *storm = storms->pdata[index];
			if (storm->signs.storm_begin_us > incident.span.end_us)
				break;
			incident.span.end_us = MAX(incident.span.end_us, storm->signs.storm_end_us);
			incident.callers += !rf_tally_get(&seen, storm->caller);
			incident.repeats += storm->signs.repeats;
			rf_tally_add(&seen, storm->caller, 1);
		}
		if (incident.callers > 1)
			g_array_append_val(incidents, incident);
	}
	return incidents;
}
