/*
 * Turns logged rate limit headers into limits. A `limit` header gives the size. The algorithm, the period, the key and
 * what is counted are those under which the logged calls leave what the `remaining` header says. Where none does, the
 * `reset` header gives the period.
 */
#include "tune/calibrate/headers.h"

#include "policy/sections/chains.h"
#include "trace/amount.h"
#include "tune/calibrate/sample.h"

#include <stdlib.h>

#define SAMPLED_REQUESTS 10000
#define CONFIRMING_PERCENT 90
#define LEAST_INSTANT_US (INT64_C(1000000000) * RF_SECOND_US) /* a larger reset is a time, and not a wait */
#define ROUNDED_TO 1000 /* Anthropic rounds the tokens that remain */
#define ANY_TOKENS (~RF_UNIT_BIT(RF_UNIT_REQUESTS))

enum { LIMIT, REMAINING, RESET, PARTS };
enum { REQUESTS, TOKENS, INPUT, OUTPUT, PLAIN, KINDS };

static const struct header_kind {
	const char *names[PARTS];
	unsigned units; /* the first that the log has is the likeliest */
	int64_t usual_period_us; /* providers of language models count by the minute */
} kinds[KINDS] = {
	[REQUESTS] = { { RF_LIMIT_REQUESTS, RF_REMAINING_REQUESTS, "x-ratelimit-reset-requests" },
		       RF_UNIT_BIT(RF_UNIT_REQUESTS),
		       RF_MINUTE_US },
	[TOKENS] = { { RF_LIMIT_TOKENS, RF_REMAINING_TOKENS, "x-ratelimit-reset-tokens" }, ANY_TOKENS, RF_MINUTE_US },
	[INPUT] = { { "x-ratelimit-limit-input-tokens", "x-ratelimit-remaining-input-tokens" },
		    RF_UNIT_BIT(RF_UNIT_INPUT),
		    RF_MINUTE_US },
	[OUTPUT] = { { "x-ratelimit-limit-output-tokens", "x-ratelimit-remaining-output-tokens" },
		     RF_UNIT_BIT(RF_UNIT_OUTPUT),
		     RF_MINUTE_US },
	[PLAIN] = { { "x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset" },
		    RF_UNIT_BIT(RF_UNIT_REQUESTS) },
};

struct columns {
	struct rf_unit_columns units;
	enum rf_field headers[KINDS][PARTS];
};

/* The first requests from the first header on. */
struct sampled_headers {
	int64_t count;
	struct rf_sampled_request requests[SAMPLED_REQUESTS];
	int64_t remaining[KINDS][SAMPLED_REQUESTS], reset_us[KINDS][SAMPLED_REQUESTS]; /* or RF_ABSENT */
};

/* Of each `limit` header, in the whole log. The least is kept as its distance from RF_MOST_COUNT. */
struct extremes {
	int64_t most[KINDS], below_most_count[KINDS];
};

static bool has(const struct rf_block *block, enum rf_field field, size_t row)
{
	return field != RF_FIELD_COUNT && rf_has_amount(block, field, row);
}

static int64_t reset_wait_us(const struct rf_block *block, enum rf_field field, size_t row)
{
	int64_t reset_us = (int64_t)(rf_amount_at(block, field, row) / (RF_AMOUNT_ONE / RF_SECOND_US));
	return reset_us < LEAST_INSTANT_US ? reset_us : MAX(reset_us - block->arrival_us[row], 0);
}

static void sample_row(const struct columns *columns, const struct rf_block *block, size_t row,
		       struct sampled_headers *sampled)
{
	int64_t at = sampled->count++;
	sampled->requests[at] = rf_sampled_request_at(&columns->units, block, row);
	sampled->requests[at].index = at;
	for (int kind = 0; kind < KINDS; kind++) {
		enum rf_field remaining = columns->headers[kind][REMAINING], reset = columns->headers[kind][RESET];
		sampled->remaining[kind][at] =
			has(block, remaining, row) ? rf_whole_amount(block, remaining, row) : RF_ABSENT;
		sampled->reset_us[kind][at] = has(block, reset, row) ? reset_wait_us(block, reset, row) : RF_ABSENT;
	}
}

static void gather(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct columns *columns = visit->context;
	struct sampled_headers *sampled = visit->sums;
	struct extremes *extremes = visit->maxima;
	bool started = false;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++) {
			for (int kind = 0; kind < KINDS; kind++) {
				int64_t size = rf_whole_amount(block, columns->headers[kind][LIMIT], row);
				if (size == 0)
					continue;
				started = true;
				extremes->most[kind] = MAX(extremes->most[kind], size);
				extremes->below_most_count[kind] =
					MAX(extremes->below_most_count[kind], RF_MOST_COUNT - size);
			}
			if (started && sampled->count < SAMPLED_REQUESTS)
				sample_row(columns, block, row, sampled);
		}
}

/* The search for one header's rule. */
struct search {
	const rf_sample *samples[2]; /* all callers as one key, if there are several; and each as its own */
	const int64_t *remaining, *reset_us; /* by index */
	int64_t size, rounding;
	unsigned units;
};

/* A rule, whose `errors` are its distance from the values of `remaining`. */
struct match {
	struct rf_scored_rule scored;
	int64_t compared, matching;
};

static struct match match_remaining(const struct search *search, struct rf_scored_rule scored)
{
	size_t length = rf_sample_length(scored.sample);
	g_autofree int64_t *used = g_new(int64_t, length);
	struct match match = { scored };
	match.scored.errors = rf_scored_rule_follow_log(&scored, used) ? 0 : INT64_MAX;
	for (size_t i = 0; i < length && match.scored.errors != INT64_MAX; i++) {
		const struct rf_sampled_request *request = &scored.sample->requests[i];
		int64_t logged = search->remaining[request->index];
		if (logged == RF_ABSENT)
			continue;
		int64_t taken =
			used[i] + (request->refused || scored.rule.on_completion ? 0 : request->costs[scored.unit]);
		int64_t distance = llabs(MAX(search->size - taken, 0) - logged);
		match.compared++;
		/* The server's clock is not the log's. */
		match.matching += distance <= 1 + search->rounding + (search->size - logged) / 20;
		match.scored.errors += MIN(distance, search->size);
	}
	return match;
}

static bool is_confirmed(const struct match *match)
{
	return match->compared > 0 && match->matching * 100 >= match->compared * CONFIRMING_PERCENT;
}

/* Tries the rule under each key. With `in_every_way`, it also tries each unit, and charging on completion. */
static void try_rule(const struct search *search, struct rf_rule rule, bool in_every_way, struct match *best)
{
	rule.rate.count = search->size;
	rule.burst = rf_rule_has_burst(&rule) ? search->size : 0;
	for (enum rf_fit_unit unit = 0; unit < RF_UNITS; unit++) {
		if (!(search->units & RF_UNIT_BIT(unit)))
			continue;
		int ways = in_every_way && unit != RF_UNIT_REQUESTS ? 4 : 2;
		for (int way = !search->samples[0]; way < ways; way += search->samples[0] ? 1 : 2) {
			rule.on_completion = way >= 2;
			struct match match = match_remaining(
				search, (struct rf_scored_rule){ rule, unit, search->samples[way % 2] });
			*best = match.scored.errors < best->scored.errors ? match : *best;
		}
		if (!in_every_way)
			return;
	}
}

static const int64_t periods_s[] = { 1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 86400 };

/* The rule that comes nearest to `remaining`. It has INT64_MAX errors if another period comes as near. */
static struct match nearest_rule(const struct search *search, int64_t only_period_us)
{
	static const struct rf_rule shapes[] = { { &rf_token_bucket },
						 { &rf_fixed_window },
						 { &rf_fixed_window, .align = RF_ALIGN_FIRST_USE },
						 { &rf_sliding_log },
						 { &rf_sliding_counter } };
	struct match best = { .scored.errors = INT64_MAX };
	bool tied = false;
	for (size_t period = 0; period < (only_period_us ? 1 : G_N_ELEMENTS(periods_s)); period++) {
		struct match match = { .scored.errors = INT64_MAX };
		for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
			struct rf_rule rule = shapes[i];
			rule.rate.period_us = only_period_us ? only_period_us : periods_s[period] * RF_SECOND_US;
			try_rule(search, rule, true, &match);
		}
		if (match.scored.errors <= best.scored.errors) {
			tied = match.scored.errors == best.scored.errors;
			best = match;
		}
	}
	return tied ? (struct match){ .scored.errors = INT64_MAX } : best;
}

static int ascending(const void *a, const void *b)
{
	return RF_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* A bucket's reset is the time to refill what is in use, so it is the same share of the period on every line. */
static int64_t refill_period_us(const struct search *search, size_t length)
{
	g_autoptr(GArray) periods = g_array_new(false, false, sizeof(int64_t));
	int64_t most_used = 0;
	for (size_t i = 0; i < length; i++)
		most_used = MAX(most_used, search->remaining[i] == RF_ABSENT ? 0 : search->size - search->remaining[i]);
	for (size_t i = 0; i < length; i++) {
		int64_t used = search->size - search->remaining[i];
		if (search->reset_us[i] <= 0 || search->remaining[i] == RF_ABSENT || used < MAX(most_used / 4, 1))
			continue;
		int64_t period_us =
			(int64_t)MIN((rf_int128)search->reset_us[i] * search->size / used, RF_MOST_PERIOD_US);
		g_array_append_val(periods, period_us);
	}
	g_array_sort(periods, ascending);
	for (size_t i = 0; periods->len > 0 && i < G_N_ELEMENTS(periods_s); i++) {
		int64_t usual_us = periods_s[i] * RF_SECOND_US;
		if (g_array_index(periods, int64_t, periods->len / 10) >= usual_us * 2 / 3 &&
		    llabs(g_array_index(periods, int64_t, periods->len * 9 / 10) - usual_us) <= usual_us / 8)
			return usual_us;
	}
	return 0;
}

/* The rule that `reset` implies, else the usual one. Its period is 0 if there is neither. */
static struct rf_rule implied_rule(const struct search *search, int64_t usual_period_us)
{
	size_t length = rf_sample_length(search->samples[1]);
	int64_t refill_us = refill_period_us(search, length), longest_us = 0;
	for (size_t i = 0; i < length; i++)
		longest_us = MAX(longest_us, search->reset_us[i]);
	/* A rounded time to refill looks like the end of a short window. */
	if (refill_us || longest_us == 0 || (usual_period_us && longest_us <= usual_period_us + RF_SECOND_US))
		return (struct rf_rule){ &rf_token_bucket, { .period_us = refill_us ? refill_us : usual_period_us } };
	for (size_t i = 0; i < G_N_ELEMENTS(periods_s); i++)
		if (longest_us <= (periods_s[i] + 1) * RF_SECOND_US)
			return (struct rf_rule){ &rf_fixed_window, { .period_us = periods_s[i] * RF_SECOND_US } };
	return (struct rf_rule){ &rf_token_bucket };
}

/* The implied rule stands, unless another is borne out and comes much nearer: first one of the same period. */
static struct match best_rule(const struct search *search, int64_t usual_period_us)
{
	struct rf_rule implied = implied_rule(search, usual_period_us);
	struct match best = { .scored.errors = INT64_MAX };
	if (implied.rate.period_us)
		try_rule(search, implied, false, &best);
	const int64_t periods_us[] = { implied.rate.period_us, 0 };
	for (size_t i = !implied.rate.period_us; i < G_N_ELEMENTS(periods_us) && best.scored.errors > 0; i++) {
		struct match nearest = nearest_rule(search, periods_us[i]);
		if (is_confirmed(&nearest) &&
		    (!is_confirmed(&best) || nearest.scored.errors < best.scored.errors / 4 * 3))
			best = nearest;
	}
	return best;
}

static int64_t rounding_of(const int64_t *remaining, size_t length)
{
	bool rounded = false;
	for (size_t i = 0; i < length; i++) {
		if (remaining[i] > 0 && remaining[i] % ROUNDED_TO != 0)
			return 0;
		rounded |= remaining[i] > 0;
	}
	return rounded ? ROUNDED_TO / 2 : 0;
}

static void find_limit(struct rf_header_limit *header, const struct search *search, int64_t usual_period_us,
		       const struct rf_unit_columns *columns, rf_policy *policy)
{
	header->finding = header->least != header->most ? RF_HEADER_VARIES
			  : search->units		? RF_HEADER_NO_PERIOD
							: RF_HEADER_NO_TOKENS;
	if (header->finding != RF_HEADER_NO_PERIOD)
		return;
	struct match match = best_rule(search, usual_period_us);
	if (match.scored.errors == INT64_MAX)
		return;
	header->finding = is_confirmed(&match) ? RF_HEADER_CONFIRMED
			  : match.compared     ? RF_HEADER_CONTRADICTED
					       : RF_HEADER_UNCONFIRMED;
	header->compared = match.compared;
	header->matching = match.matching;
	header->limit = rf_scored_rule_add_to(&match.scored, columns, policy);
}

static void find_limits(rf_header_limits *headers, const struct rf_unit_columns *columns,
			struct sampled_headers *sampled, const struct extremes *extremes)
{
	size_t length = (size_t)sampled->count;
	rf_sample together = { sampled->requests, 1, (size_t[]){ 0, length }, .as_one_key = true };
	g_autoptr(rf_sample) apart = rf_sample_by_caller(&together);
	for (int kind = 0; kind < KINDS; kind++) {
		/* Beside these two, Anthropic's header for all tokens is only their sum, or the tighter one. */
		if (!extremes->most[kind] || (kind == TOKENS && extremes->most[INPUT] && extremes->most[OUTPUT]))
			continue;
		struct rf_header_limit header = { kinds[kind].names[LIMIT], kind == REQUESTS || kind == PLAIN,
						  RF_MOST_COUNT - extremes->below_most_count[kind],
						  extremes->most[kind] };
		struct search search = { { apart->key_count > 1 ? &together : NULL, apart },
					 sampled->remaining[kind],
					 sampled->reset_us[kind],
					 header.most,
					 header.counts_requests ? 0 : rounding_of(sampled->remaining[kind], length),
					 kinds[kind].units & columns->units };
		find_limit(&header, &search, kinds[kind].usual_period_us, columns, headers->policy);
		g_array_append_val(headers->limits, header);
	}
}

rf_header_limits *rf_header_limits_read(const rf_input *input, GError **error)
{
	g_autoptr(rf_header_limits) headers = g_new(rf_header_limits, 1);
	*headers = (rf_header_limits){ g_array_new(false, false, sizeof(struct rf_header_limit)), rf_policy_new() };
	struct columns columns = { rf_unit_columns_of(input->trace) };
	bool any = false;
	for (int kind = 0; kind < KINDS; kind++) {
		for (int part = 0; part < PARTS; part++)
			columns.headers[kind][part] = kinds[kind].names[part]
							      ? rf_logged_amount(input->trace, kinds[kind].names[part])
							      : RF_FIELD_COUNT;
		any |= columns.headers[kind][LIMIT] != RF_FIELD_COUNT;
	}
	if (!any)
		return g_steal_pointer(&headers);
	g_autofree uint32_t *one_partition = g_new0(uint32_t, rf_trace_summary(input->trace)->caller_count);
	g_autofree struct sampled_headers *sampled = g_new0(struct sampled_headers, 1);
	struct extremes extremes = { 0 };
	struct rf_pass pass = { gather,
				&columns,
				one_partition,
				.sums = sampled,
				.sums_bytes = sizeof(*sampled),
				.maxima = &extremes,
				.maxima_bytes = sizeof(extremes) };
	if (!rf_trace_run(input->trace, &pass, error))
		return NULL;
	find_limits(headers, &columns.units, sampled, &extremes);
	return rf_policy_check(headers->policy, error) ? g_steal_pointer(&headers) : NULL;
}

void rf_header_limits_free(rf_header_limits *headers)
{
	if (!headers)
		return;
	g_array_unref(headers->limits);
	rf_policy_free(headers->policy);
	g_free(headers);
}

static bool is_stated_by(const rf_limit *limit, const struct rf_header_limit *header)
{
	struct rf_rule rule = rf_rule_simplified(limit->rule);
	if (limit->cost_logged == header->counts_requests || rule.decimals > 0 ||
	    (rule.rate.count != header->most && rf_rule_capacity(&rule) != header->most))
		return false;
	return header->finding != RF_HEADER_CONFIRMED ||
	       (rf_int128)rule.rate.count * header->limit->rule.rate.period_us ==
		       (rf_int128)header->most * rule.rate.period_us;
}

bool rf_header_limit_is_in(const struct rf_header_limit *header, const rf_policy *policy)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	for (guint i = 0; i < policy->outbound->providers->len; i++)
		g_ptr_array_extend(limits, ((rf_provider *)policy->outbound->providers->pdata[i])->limits, NULL, NULL);
	for (guint i = 0; i < limits->len; i++)
		if (is_stated_by(limits->pdata[i], header))
			return true;
	return false;
}
