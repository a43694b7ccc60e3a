/* Counts what each key takes of the quotas that outlast the log, and lists those that would run out. */
#include "replay/engine/shortfalls.h"

#include "base/random.h"

/* One key of one quota. The caller is that of its first request. */
struct use {
	const struct rf_check *check;
	uint32_t caller;
	int64_t requests, cost;
};

/* What the tally has of a key that needs more than it has. A caller's keys are numbered from 1. */
enum figure { NEED, COUNT, CAPACITY, DECIMALS, ROW, KEY_SPEC, FIGURES };

#define CALLER_SHIFT 32

/* Counting. */

static struct use *use_of(rf_engine *engine, const struct rf_check *check, const struct rf_classified_request *request)
{
	const rf_classifier *classifier = engine->run->compiled->classifier;
	uint64_t key;
	if (check->limiter->rule.rate.period_us <= RF_DAY_US ||
	    !g_hash_table_contains(engine->run->long_quotas, check->key_spec->limit) ||
	    !rf_key_spec_sees(classifier, check->key_spec, request) ||
	    !rf_key_spec_key(classifier, engine->matcher, check->key_spec, request, &key))
		return NULL;
	if (!engine->quota_uses)
		engine->quota_uses = g_array_new(false, false, sizeof(struct use));
	int64_t tally_key = (int64_t)rf_mix(key, check->counter), place = rf_tally_get(&engine->quota_keys, tally_key);
	if (!place) {
		place = g_array_append_vals(engine->quota_uses, &(struct use){ check, request->caller }, 1)->len;
		rf_tally_add(&engine->quota_keys, tally_key, place);
	}
	return &g_array_index(engine->quota_uses, struct use, place - 1);
}

/* An excused day sets no pace. A caller that is always excused still takes its part of what all callers share. */
static bool sets_pace(const rf_run *run, const struct rf_check *check, const struct rf_classified_request *request)
{
	if (run->excuses->always[request->caller])
		return rf_limit_is_per(check->key_spec->limit, "all");
	return !rf_caller_days_hold(run->excuses->days, request->caller, request->block->arrival_us[request->row]);
}

/* NULL if the request does not count. It lasts until the next key is added. */
static struct use *counted_use(rf_engine *engine, const struct rf_check *check,
			       const struct rf_classified_request *request)
{
	return sets_pace(engine->run, check, request) ? use_of(engine, check, request) : NULL;
}

static int64_t cost_of(const struct rf_check *check, const struct rf_classified_request *request)
{
	return check->cost_logged ? rf_check_final_cost(check, request) : check->cost;
}

static void add_to_use(struct use *use, const struct rf_check *check, const struct rf_classified_request *request)
{
	if (!use)
		return;
	use->cost = rf_add_saturating(use->cost, cost_of(check, request));
	use->requests++;
	/* A caller that changes tier goes on under its latest limit. */
	if (use->caller == request->caller)
		use->check = check;
}

void rf_count_quota_demand(rf_engine *engine, const struct rf_block *block)
{
	const rf_run *run = engine->run;
	/* One caller's requests mostly meet the same key, which is then looked up only once. */
	bool is_one_caller = !block->callers && !rf_caller_days_have(run->excuses->days, block->caller);
	const struct rf_limiter *known = NULL;
	struct use *use = NULL;
	for (uint32_t row = 0; row < block->count; row++) {
		if (!rf_run_is_counted(run, block->arrival_us[row]))
			continue;
		const struct rf_limit_set *limit_set = rf_row_limit_set(run->compiled, block, row);
		const struct rf_checks *checks = &limit_set->by_route[engine->routes[row] + 1];
		struct rf_classified_request request = { block, row, rf_block_caller(block, row), engine->routes[row],
							 limit_set->tier };
		for (const struct rf_check *check = checks->begin; check < checks->end; check++) {
			if (check->limiter->rule.rate.period_us <= RF_DAY_US)
				continue;
			if (check->limiter != known)
				use = counted_use(engine, check, &request);
			known = is_one_caller && check->direct ? check->limiter : NULL;
			add_to_use(use, check, &request);
		}
	}
}

void rf_count_quota_call(rf_engine *engine, const struct rf_live_request *live)
{
	for (const struct rf_check *check = live->checks->begin; live->counted && check < live->checks->end; check++)
		add_to_use(counted_use(engine, check, &live->request), check, &live->request);
}

void rf_count_quota_loss(rf_engine *engine, const struct rf_live_request *live)
{
	const struct rf_check *refusing = live->attempt && live->longest_hold_us == RF_ABSENT ? live->reported : NULL;
	for (const struct rf_check *check = live->checks->begin; live->counted && check < live->checks->end; check++) {
		struct use *use = check == refusing ? NULL : counted_use(engine, check, &live->request);
		if (use)
			use->cost = MAX(use->cost - cost_of(check, &live->request), 0);
	}
}

static void tally_use(const rf_run *run, const struct use *use, struct rf_tally *tally)
{
	const struct rf_rule *rule = &use->check->limiter->rule;
	int64_t need = (int64_t)MIN(rf_scale_up(use->cost, rule->rate.period_us, run->logged_us), INT64_MAX);
	/* One password reset in a day is no pace of seven a week. */
	if (need <= rule->rate.count || (!use->check->cost_logged && use->requests < run->targets.min_requests))
		return;
	int64_t figures[FIGURES] = { [NEED] = need,
				     [COUNT] = rule->rate.count,
				     [CAPACITY] = rf_rule_capacity(rule),
				     [DECIMALS] = rule->decimals,
				     [ROW] = use->check->row,
				     [KEY_SPEC] = (int64_t)use->check->key_spec->number };
	int64_t first = (int64_t)use->caller << CALLER_SHIFT;
	rf_tally_add(tally, first, 1);
	first += rf_tally_get(tally, first) * FIGURES;
	for (int figure = 0; figure < FIGURES; figure++)
		rf_tally_add(tally, first + figure, figures[figure]);
}

void rf_close_quota_uses(rf_engine *engine)
{
	for (guint index = 0; index < engine->quota_uses->len; index++)
		tally_use(engine->run, &g_array_index(engine->quota_uses, struct use, index),
			  &engine->counters.tallies[RF_TALLY_SHORTFALLS]);
	g_clear_pointer(&engine->quota_uses, g_array_unref);
	rf_tally_clear(&engine->quota_keys);
}

/* Gathering. */

static gboolean has_number(G_GNUC_UNUSED void *limit, void *key_spec, void *number)
{
	return ((const struct rf_key_spec *)key_spec)->number == (uint64_t) * (const int64_t *)number;
}

static struct rf_shortfall read_shortfall(const rf_outcome *outcome, const struct rf_tally *tally, int64_t first)
{
	int64_t figures[FIGURES];
	for (int figure = 0; figure < FIGURES; figure++)
		figures[figure] = rf_tally_get(tally, first + figure);
	const struct rf_limit_outcome *row = &outcome->limits[figures[ROW]];
	const struct rf_key_spec *of_override = row->limit ? NULL
							   : g_hash_table_find(outcome->compiled->classifier->key_specs,
									       has_number, &figures[KEY_SPEC]);
	const rf_limit *limit = of_override ? of_override->limit : row->limit;
	struct rf_shortfall shortfall = { row,
					  limit,
					  (uint32_t)(first >> CALLER_SHIFT),
					  figures[NEED],
					  rf_multiply_saturating(figures[COUNT], row->factor),
					  (int)figures[DECIMALS] };
	/* A bucket refills while it is used. */
	int64_t drained = shortfall.need - (rf_rule_has_burst(&limit->rule) ? shortfall.count : 0);
	rf_int128 lasts_us = (rf_int128)rf_multiply_saturating(figures[CAPACITY], row->factor) *
			     limit->rule.rate.period_us / MAX(drained, 1);
	shortfall.lasts_us = (int64_t)MIN(lasts_us, RF_MOST_PERIOD_US);
	return shortfall;
}

/* Whether the quotas of callers, or of orgs, run out so early that one that all of them share lasts. */
static bool is_spared(const GArray *all, const struct rf_shortfall *shared, const char *key)
{
	rf_int128 need = shared->need;
	for (guint index = 0; index < all->len; index++) {
		const struct rf_shortfall *own = rf_shortfall_at(all, index);
		if (own->row->tier >= 0 && rf_limit_is_per(own->limit, key) && own->decimals == shared->decimals &&
		    own->limit->rule.rate.period_us == shared->limit->rule.rate.period_us &&
		    rf_limits_share_unit(own->limit, shared->limit) &&
		    rf_limits_share_routes(own->limit, shared->limit))
			need -= own->need - own->count;
	}
	return need <= shared->count;
}

static const rf_provider *provider_of(const rf_outcome *outcome, const struct rf_shortfall *shortfall)
{
	return g_array_index(outcome->compiled->rows, struct rf_outcome_row, shortfall->row - outcome->limits).provider;
}

static bool runs_out(const rf_outcome *outcome, const GArray *all, const rf_provider *provider)
{
	for (guint index = 0; index < all->len; index++)
		if (provider_of(outcome, rf_shortfall_at(all, index)) == provider)
			return true;
	return false;
}

/* Whether each chain that has the provider also has one that does not run out. */
static bool has_fallback(const rf_outcome *outcome, const GArray *all, const rf_provider *provider)
{
	const rf_outbound *outbound = outcome->policy->outbound;
	for (guint index = 0; index < outbound->chains->len; index++) {
		const GArray *links = ((const rf_chain *)outbound->chains->pdata[index])->links;
		bool has_it = false, has_other = false;
		for (guint link = 0; link < links->len; link++) {
			const rf_provider *linked =
				outbound->providers->pdata[g_array_index(links, struct rf_chain_link, link).provider];
			has_it |= linked == provider;
			has_other |= !runs_out(outcome, all, linked);
		}
		if (has_it && !has_other)
			return false;
	}
	return outbound->chains->len > 0;
}

static bool does_harm(const rf_outcome *outcome, const GArray *all, const struct rf_shortfall *shortfall)
{
	const rf_provider *provider = provider_of(outcome, shortfall);
	if (provider && has_fallback(outcome, all, provider))
		return false;
	return !rf_limit_is_per(shortfall->limit, "all") ||
	       !(is_spared(all, shortfall, "org") || is_spared(all, shortfall, "caller"));
}

static int earliest_first(const void *a, const void *b, void *trace)
{
	const struct rf_shortfall *first = a, *second = b;
	if (first->lasts_us != second->lasts_us)
		return RF_COMPARE(first->lasts_us, second->lasts_us);
	return strcmp(rf_trace_caller(trace, first->caller), rf_trace_caller(trace, second->caller));
}

GArray *rf_gather_shortfalls(const rf_outcome *outcome, const rf_run *run, const struct rf_tally *tally)
{
	GArray *harmful = g_array_new(false, false, sizeof(struct rf_shortfall));
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct rf_shortfall));
	for (int64_t caller = 0; tally->page_count && caller < rf_trace_summary(run->trace)->caller_count; caller++) {
		for (int64_t number = 1; number <= rf_tally_get(tally, caller << CALLER_SHIFT); number++) {
			struct rf_shortfall found =
				read_shortfall(outcome, tally, (caller << CALLER_SHIFT) + number * FIGURES);
			if (found.need > found.count)
				g_array_append_val(all, found);
		}
	}
	for (guint index = 0; index < all->len; index++)
		if (does_harm(outcome, all, rf_shortfall_at(all, index)))
			g_array_append_vals(harmful, rf_shortfall_at(all, index), 1);
	g_array_sort_with_data(harmful, earliest_first, outcome->input->trace);
	return harmful;
}
