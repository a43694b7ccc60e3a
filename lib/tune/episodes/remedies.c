/*
 * Searches for an episode's remedies. Trials of the time around the episode find a size cheaply. Trials of the whole
 * trace then start from that size, and end with one that avoids the episode next to one that does not.
 */
#include "tune/episodes/internal.h"

#include "base/round_numbers.h"

#define WARM_UP_US (10 * RF_MINUTE_US)
#define LONGEST_PACED_WAIT_US RF_DAY_US
#define FASTEST_PACE 60000 /* a minute, under a limit that has no rate */
#define MOST_STEP 1440
#define NONE (-1)

/* The search for one remedy. */
struct remedy_search {
	struct rf_trial_site *site;
	uint32_t caller;
	const struct rf_episode *episode;
	enum rf_remedy_kind kind;
	struct rf_remedy_record *record; /* what is being tried */
	size_t varied; /* an index of its sizes */
	int64_t origin, step; /* try number n has the size origin + n x step */
	bool is_whole;
	int64_t others_lost; /* as in struct findings, with no change; RF_NEVER if other callers are not looked after */
	const rf_limit *binding; /* a provider's real limit that stands in the way */
};

/* What one trial finds. */
struct findings {
	const struct remedy_search *search;
	struct rf_span offered;
	bool stops_at_refusal;
	int64_t decisions;
	int64_t refused, given_up, lost,
		wait_us; /* of the episode's requests; a later attempt's refusal counts if it is lost */
	const rf_limit *limit; /* of the first of those refusals */
	int64_t refused_left, lost_elsewhere;
	int64_t others_lost; /* other callers' requests, but for those that providers fail */
	const rf_limit *others_limit; /* a provider's real limit that refuses some of those */
};

/* A copy that we enforce for want of `own_limits` counts too, as the policy has no other numbers to change. */
static bool is_real_limit(const struct rf_episode_search *search, const rf_limit *limit)
{
	const struct rf_outcome_row *row = rf_provider_row(search, limit);
	return row && (row->layer == RF_LAYER_PROVIDER || row->provider->mirrors_limits);
}

static void see_other_caller(struct findings *findings, const struct rf_request_result *result)
{
	if (!rf_result_is_lost(result) || (result->end == RF_END_EXHAUSTED && !result->ever_refused))
		return;
	findings->others_lost++;
	if (result->layer > RF_LAYER_LIMITS && !findings->others_limit &&
	    is_real_limit(findings->search->site->search, result->limit))
		findings->others_limit = result->limit;
}

static void see(void *context, const struct rf_request_result *result)
{
	struct findings *findings = context;
	const struct remedy_search *search = findings->search;
	findings->decisions++;
	if (result->caller != search->caller) {
		see_other_caller(findings, result);
	} else if (result->arrival_us < search->episode->start_us || result->arrival_us > search->episode->end_us) {
		bool counts = rf_episodes_count(search->site->search->request, result->arrival_us);
		findings->refused_left += counts && result->refused;
		findings->lost_elsewhere += counts && rf_result_is_lost(result);
	} else if (result->sent_us == RF_NEVER && search->kind == RF_REMEDY_PACE) {
		findings->wait_us = RF_NEVER;
	} else {
		if (result->sent_us != RF_NEVER)
			findings->wait_us = MAX(findings->wait_us, result->sent_us - result->arrival_us);
		findings->lost += rf_result_is_lost(result);
		findings->given_up += rf_result_is_given_up(result);
		if (result->ever_refused && rf_result_is_hit(result) && findings->refused++ == 0)
			findings->limit = result->limit;
		if (findings->refused && findings->stops_at_refusal)
			findings->offered.end_us = INT64_MIN;
	}
}

/*
 * Tries the record. If it avoids the episode, the record gets the trial's figures. A trial that fails stops there, but
 * counts against the search's budget as a full one.
 */
static bool try_record(const struct remedy_search *search, struct findings *findings)
{
	struct rf_trial_site *site = search->site;
	const struct rf_episode *episode = search->episode;
	struct rf_remedy remedy = rf_remedy_of(site->search, search->kind, search->record);
	int tier = (int)search->record->tier;
	struct rf_span near = { episode->start_us - WARM_UP_US - rf_pace_period_us(episode->limit),
				episode->end_us + 1 };
	struct rf_trial trial = rf_remedy_trial(&remedy, search->caller, &tier);
	int64_t *full_decisions = search->is_whole ? &site->whole_decisions : &site->near_decisions;
	*findings = (struct findings){ search, search->is_whole ? RF_ALL_TIME : near, *full_decisions > 0 };
	trial.offered = &findings->offered;
	bool avoided = rf_trial_results(site->runner, site->cursor, &trial, see, findings) && findings->refused == 0 &&
		       findings->given_up <= episode->given_up;
	rf_remedy_clear(&remedy);
	*full_decisions = MAX(*full_decisions, findings->decisions);
	site->decisions += findings->decisions ? *full_decisions : 0;
	if (avoided) {
		search->record->refused_left = findings->refused_left;
		search->record->lost_elsewhere = findings->lost_elsewhere;
		search->record->lost_left = findings->lost;
		search->record->wait_us = findings->wait_us;
	}
	return avoided;
}

static bool avoids(const struct remedy_search *search)
{
	struct findings findings;
	return try_record(search, &findings);
}

/* Whether the record avoids the episode, and does not move the loss to other callers. */
static bool avoids_fairly(struct remedy_search *search)
{
	struct findings findings;
	if (!try_record(search, &findings))
		return false;
	if (findings.others_lost > search->others_lost)
		search->binding = findings.others_limit;
	return findings.others_lost <= search->others_lost;
}

static bool avoids_at(const struct remedy_search *search, int64_t number)
{
	search->record->sizes[search->varied] = search->origin + number * search->step;
	return avoids(search);
}

/* The least number up to `most` that avoids the episode, by steps that double from a guess and then halve; or NONE. */
static int64_t least_number(const struct remedy_search *search, int64_t guess, int64_t most)
{
	int64_t failing = -1, passing = most + 1;
	for (int64_t number = guess, stride = 1; passing - failing > 1; stride = MIN(2 * stride, most)) {
		*(avoids_at(search, number) ? &passing : &failing) = number;
		if (passing > most)
			number = MIN(number + stride, most);
		else
			number = failing < 0 ? MAX(number - stride, 0) : failing + (passing - failing) / 2;
	}
	return passing > most ? NONE : passing;
}

static bool find_least_size(struct remedy_search *search, int64_t most)
{
	search->is_whole = false;
	int64_t guess = least_number(search, 0, most);
	search->is_whole = true;
	int64_t number = least_number(search, guess == NONE ? most : guess, most);
	search->record->sizes[search->varied] = search->origin + number * search->step;
	return number != NONE;
}

static bool takes_size(const rf_limit *limit, enum rf_remedy_kind kind, int64_t size)
{
	struct rf_rule rule = limit->rule;
	*rf_remedy_size_in(&rule, kind) = size;
	return rf_limiter_init(&(struct rf_limiter){ 0 }, &rule, NULL, NULL);
}

/*
 * Makes the search vary one of its limits, and returns the most steps. nginx takes only some counts of an hour, for
 * one, and seats need room to multiply a size.
 */
static int64_t vary_limit(struct remedy_search *search, size_t index)
{
	const rf_limit *limit = search->site->search->limits->pdata[search->record->limits[index]];
	struct rf_rule rule = limit->rule;
	search->varied = index;
	search->origin = *rf_remedy_size_in(&rule, search->kind);
	for (search->step = 1; search->step < MOST_STEP; search->step++)
		if (takes_size(limit, search->kind, search->origin + search->step))
			break;
	int64_t most = RF_MOST_COUNT / MOST_STEP;
	while (most > 0 && !takes_size(limit, search->kind, search->origin + most * search->step))
		most /= 4;
	return limit->per_seat ? most / MOST_STEP : most;
}

/* Adds each limit that still refuses once the others are as large as can be. False if that does not help. */
static bool find_limits_to_raise(struct remedy_search *search)
{
	struct rf_remedy_record *record = search->record;
	for (const rf_limit *blocker = search->episode->limit; blocker;) {
		if (is_real_limit(search->site->search, blocker)) {
			search->binding = blocker;
			return false;
		}
		int64_t limit = rf_limit_index(search->site->search, blocker);
		for (int64_t i = 0; i < record->limit_count; i++)
			if (record->limits[i] == limit || i + 1 == RF_MOST_REMEDY_LIMITS)
				return false;
		size_t index = (size_t)record->limit_count++;
		record->limits[index] = limit;
		int64_t most = vary_limit(search, index);
		record->sizes[index] = search->origin + most * search->step;
		struct findings findings;
		if (try_record(search, &findings))
			return true;
		blocker = findings.limit;
	}
	return false;
}

/* It rounds what passes at once, which for nginx is one more than its burst. */
static void find_round_sizes(const struct remedy_search *search)
{
	struct rf_remedy_record *least = search->record, round = *least;
	for (int64_t i = 0; i < least->limit_count; i++) {
		struct rf_rule rule = ((const rf_limit *)search->site->search->limits->pdata[least->limits[i]])->rule;
		int offset = rf_remedy_size_in(&rule, search->kind) == &rule.burst ? rule.algorithm->burst_offset : 0;
		round.sizes[i] = rf_round_up(least->sizes[i] + offset) - offset;
	}
	struct remedy_search trial = *search;
	trial.record = &round;
	if (memcmp(round.sizes, least->sizes, sizeof(round.sizes)) != 0 && avoids_fairly(&trial))
		memcpy(least->round_sizes, round.sizes, sizeof(round.sizes));
}

/* Limits take requests from each other, so lowering one can leave another larger than it need be. */
static void lower_in_turn(struct remedy_search *search)
{
	struct rf_remedy_record *record = search->record;
	size_t count = (size_t)record->limit_count;
	for (size_t index = 0, settled = 1; settled < count; index = (index + 1) % count) {
		vary_limit(search, index);
		int64_t number = (record->sizes[index] - search->origin) / search->step;
		int64_t least = least_number(search, number, number);
		record->sizes[index] = search->origin + least * search->step;
		settled = least < number ? 1 : settled + 1;
	}
}

/* A limit may have refused only while another was too large. */
static void drop_unchanged_limits(struct remedy_search *search)
{
	struct rf_remedy_record *record = search->record;
	int64_t kept = 0;
	for (size_t index = 0; index < (size_t)record->limit_count; index++) {
		vary_limit(search, index);
		record->limits[kept] = record->limits[index];
		record->sizes[kept] = record->sizes[index];
		kept += record->sizes[index] > search->origin;
	}
	record->limit_count = kept;
}

static bool find_sizes(struct remedy_search *search)
{
	search->is_whole = true;
	if (!find_limits_to_raise(search))
		return false;
	for (size_t index = 0; index < (size_t)search->record->limit_count; index++)
		if (!find_least_size(search, vary_limit(search, index)))
			return false;
	lower_in_turn(search);
	drop_unchanged_limits(search);
	find_round_sizes(search);
	return search->record->limit_count > 0;
}

/* A tier is as large as its own tightest limit on the episode's requests. `tightest` gets that limit, or NULL. */
static int64_t tier_size(const struct remedy_search *search, int tier, const rf_limit **tightest)
{
	const rf_policy *policy = search->site->search->policy;
	g_autoptr(GPtrArray) limits = rf_policy_limits(policy, rf_tier_at(policy, tier), NULL);
	int64_t least = INT64_MAX;
	*tightest = NULL;
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i], *refuser = search->episode->limit;
		if (g_ptr_array_find(policy->limits, limit, NULL) || !rf_limits_overlap(limit, refuser) ||
		    g_strcmp0(limit->cost_name, refuser->cost_name) != 0 ||
		    rf_rule_caps_concurrency(&limit->rule) != rf_rule_caps_concurrency(&refuser->rule))
			continue;
		int64_t size = rf_rule_allowance(&limit->rule, rf_pace_period_us(refuser));
		if (size < least) {
			least = size;
			*tightest = limit;
		}
	}
	return least;
}

struct sized_tier {
	int64_t size, tier, limit;
};

static int compare_tiers(const void *left, const void *right)
{
	const struct sized_tier *a = left, *b = right;
	return a->size != b->size ? RF_COMPARE(a->size, b->size) : RF_COMPARE(a->tier, b->tier);
}

static bool has_override(const struct remedy_search *search)
{
	const GPtrArray *overrides = search->site->search->policy->overrides;
	for (guint i = 0; i < overrides->len; i++) {
		const rf_tier *override = overrides->pdata[i];
		if (override->limits->len &&
		    rf_input_find_caller(search->site->search->input, override->name) == search->caller)
			return true;
	}
	return false;
}

/* A caller with an override has limits of its own, which no tier stands for. Nor does one for a provider's. */
static bool find_tier(struct remedy_search *search)
{
	const struct rf_episode_search *all = search->site->search;
	if (has_override(search) || rf_provider_row(all, search->episode->limit))
		return false;
	const rf_limit *limit;
	int64_t own_size = tier_size(search, search->episode->tier, &limit);
	g_autoptr(GArray) tiers = g_array_new(false, false, sizeof(struct sized_tier));
	for (int tier = 0; tier < (int)all->policy->tiers->len; tier++) {
		int64_t size = tier_size(search, tier, &limit);
		if (tier != search->episode->tier && size >= own_size)
			g_array_append_vals(tiers, &(struct sized_tier){ size, tier, rf_limit_index(all, limit) }, 1);
	}
	g_array_sort(tiers, compare_tiers);
	search->is_whole = true;
	for (guint i = 0; i < tiers->len; i++) {
		struct sized_tier tier = g_array_index(tiers, struct sized_tier, i);
		*search->record = (struct rf_remedy_record){ .limit_count = tier.limit != RF_NO_LIMIT,
							     .limits = { tier.limit },
							     .tier = tier.tier };
		if (avoids(search))
			return true;
	}
	return false;
}

/*
 * A client that keeps to the limit's own bucket waits least. Where that is not enough, it sends evenly and as fast as
 * it may, but never faster than the limit's rate.
 */
static bool find_pace(struct remedy_search *search)
{
	const struct rf_episode_search *all = search->site->search;
	const rf_limit *limit = search->episode->limit;
	struct rf_rule rule =
		rf_limit_rule(limit, rf_caller_limit_set(rf_trials_policy(all->trials), search->caller)->seats);
	rf_int128 fastest = rf_rule_caps_concurrency(&rule)
				    ? FASTEST_PACE
				    : (rf_int128)rule.rate.count * rf_pace_period_us(limit) / rule.rate.period_us;
	int64_t cost = MAX(limit->cost, 1);
	if (limit->cost_name) /* a pace counts calls, of which its numbers say nothing */
		fastest = (rf_int128)FASTEST_PACE * rf_pace_period_us(limit) / RF_MINUTE_US;
	search->origin = (int64_t)CLAMP(fastest / cost, 1, RF_MOST_COUNT);
	search->step = -1;
	search->is_whole = true;
	struct rf_remedy_record *record = search->record;
	*record = (struct rf_remedy_record){ .limit_count = 1,
					     .limits = { rf_limit_index(all, limit) },
					     .sizes = { search->origin, MAX(rf_rule_capacity(&rule) / cost, 1) } };
	if (!rf_rule_has_burst(&rule) || limit->cost_name || !avoids(search)) {
		record->sizes[1] = 1;
		if (!find_least_size(search, search->origin - 1))
			return false;
	}
	return record->wait_us <= LONGEST_PACED_WAIT_US;
}

/* Callers that meet at a provider take from each other, and a higher limit of ours adds nothing there. */
static int64_t others_lost_today(struct remedy_search search)
{
	if (!rf_trial_has_providers(search.site->runner))
		return RF_NEVER;
	struct findings findings = { &search };
	rf_trial_results(search.site->runner, search.site->cursor, &(struct rf_trial){ 0 }, see, &findings);
	search.site->decisions += findings.decisions;
	return findings.others_lost;
}

const rf_limit *rf_find_remedies(struct rf_trial_site *site, uint32_t caller, const struct rf_episode *episode,
				 struct rf_remedy_record records[RF_REMEDY_KINDS])
{
	static bool (*const finders[])(struct remedy_search *) = { find_sizes, find_sizes, find_tier, find_pace };
	site->near_decisions = site->whole_decisions = 0;
	int64_t others_lost = others_lost_today((struct remedy_search){ site, caller, episode });
	const rf_limit *binding = NULL;
	bool raises = false;
	for (enum rf_remedy_kind kind = 0; kind < RF_REMEDY_KINDS; kind++) {
		struct remedy_search search = {
			site, caller, episode, kind, &records[kind], .others_lost = others_lost
		};
		if (kind == RF_REMEDY_BURST && !rf_rule_has_burst(&episode->limit->rule))
			continue;
		records[kind].is_found = finders[kind](&search) && (others_lost == RF_NEVER || avoids_fairly(&search));
		raises |= records[kind].is_found && kind != RF_REMEDY_PACE;
		binding = binding ? binding : search.binding;
	}
	return raises ? NULL : binding;
}
