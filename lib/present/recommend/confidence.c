/* The blind backtest, and how far a recommendation can be trusted. */
#include "present/input/input.h"
#include "present/policy/policy.h"
#include "present/recommend/internal.h"
#include "present/replay/scorecard.h"
#include "present/replay/totals.h"

#define ENOUGH_DAYS 7
#define ENOUGH_CALLERS 20
#define ENOUGH_IN_A_TIER 5
#define THIN_BACKTEST_DIVISOR 50

enum trust { TRUST_LOW, TRUST_FAIR, TRUST_GOOD };

/* The reasons, and the least trust that any of them allows. */
struct doubts {
	const rf_recommendation *recommendation;
	rf_node *list;
	enum trust trust;
};

static enum rf_tone doubt(struct doubts *doubts, enum trust at_most)
{
	doubts->trust = MIN(doubts->trust, at_most);
	return at_most == TRUST_GOOD ? RF_PLAIN : RF_CAUTION;
}

static void doubt_the_sample(struct doubts *doubts)
{
	const rf_recommendation *recommendation = doubts->recommendation;
	const rf_proposal *proposal = recommendation->proposal;
	int64_t days = recommendation->days, callers = proposal->outcome->total.callers;
	if (rf_is_too_short(recommendation))
		rf_say(doubts->list, doubt(doubts, TRUST_LOW),
		       "The log covers under %s, which is too short to measure a rate.",
		       rf_duration_words(RF_LEAST_HORIZONS * recommendation->request.horizon_us).text);
	else if (days < ENOUGH_DAYS)
		rf_say(doubts->list, doubt(doubts, days < 2 ? TRUST_LOW : TRUST_FAIR),
		       "The log has traffic on only %s, so it misses weekly peaks (give it a week or more).",
		       rf_counted(days, "day").text);
	bool scaled = false;
	for (guint index = 0; index < proposal->fits->len; index++)
		scaled |= rf_fit_at(proposal, index)->days_seen && rf_fit_at(proposal, index)->requests;
	if (scaled)
		rf_say(doubts->list, doubt(doubts, TRUST_FAIR),
		       "The log has no whole period of a quota, which is therefore scaled up from part of one.");
	if (callers < ENOUGH_CALLERS)
		rf_say(doubts->list, doubt(doubts, TRUST_FAIR), "With only %s, it says little about new ones.",
		       rf_counted(callers, "caller").text);
	for (guint place = 0; callers >= ENOUGH_CALLERS && place < proposal->policy->tiers->len; place++) {
		const rf_fit *fit = proposal->main_fit[proposal->tier_order[place]];
		if (fit && fit->callers && fit->callers < ENOUGH_IN_A_TIER)
			rf_say(doubts->list, RF_PLAIN, "%s rests on only %s.",
			       rf_tier_at(proposal->policy, proposal->tier_order[place])->name,
			       rf_counted(fit->callers, "caller").text);
	}
}

static void doubt_the_backtest(struct doubts *doubts)
{
	const rf_backtest *backtest = doubts->recommendation->backtest;
	if (!backtest)
		return;
	struct rf_counts all = backtest->all;
	enum trust trust = all.callers_failing * 20 > all.callers					? TRUST_LOW
			   : backtest->known.callers_failing || all.callers_failing * 100 > all.callers ? TRUST_FAIR
													: TRUST_GOOD;
	rf_say(doubts->list, doubt(doubts, trust),
	       "On days that it had not seen, the procedure failed %s of %s (%s). The limits above use every day, so "
	       "that is their only blind test.",
	       rf_count_words(all.callers_failing).text, rf_counted(all.callers, "caller").text,
	       rf_share_words(all.callers_failing, all.callers).text);
	int64_t requests = doubts->recommendation->proposal->outcome->total.requests;
	if (all.requests < requests / THIN_BACKTEST_DIVISOR)
		rf_say(doubts->list, doubt(doubts, TRUST_LOW),
		       "Those days have only %s of the %s, so they test little.", rf_count_words(all.requests).text,
		       rf_counted(requests, "request").text);
}

/* How far the need of the caller that sets each tier's limit moved between its two highest days. */
static void doubt_the_setters(struct doubts *doubts)
{
	const rf_proposal *proposal = doubts->recommendation->proposal;
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		const struct rf_limiting_caller *limiting_caller = fit->count_limiting_caller.daily_needs
									   ? &fit->count_limiting_caller
									   : &fit->burst_limiting_caller;
		const GArray *needs = limiting_caller->daily_needs;
		int64_t least = INT64_MAX, top = 0, second = 0;
		for (guint day = 0; needs && day < needs->len; day++) {
			int64_t need = g_array_index(needs, struct rf_tally_entry, day).sum;
			least = MIN(least, need);
			second = MAX(second, MIN(top, need));
			top = MAX(top, need);
		}
		if (!second)
			continue;
		bool jumps = rf_exceeds(top, proposal->margin, second);
		rf_say(doubts->list, doubt(doubts, jumps ? TRUST_FAIR : TRUST_GOOD),
		       "The need of " RF_CALLER_FORMAT ", which sets %s, moved between %s and %s from day to day%s.",
		       rf_trace_caller(doubts->recommendation->input->trace, limiting_caller->caller),
		       fit->tier < 0 || proposal->policy->tiers->len == 1
			       ? "the limit"
			       : rf_tier_at(proposal->policy, fit->tier)->name,
		       rf_count_words(least).text, rf_count_words(top).text,
		       jumps ? ", and its highest day exceeds the next by more than the margin" : "");
	}
}

static void doubt_the_log(struct doubts *doubts)
{
	static const struct {
		const char *code, *words;
		enum trust at_most;
	} flaws[] = {
		{ "implausible-time", "The stamps do not look like real arrival times.", TRUST_LOW },
		{ "proxy-address", "The callers look like proxies, each with many clients behind it.", TRUST_LOW },
		{ "shared-identity", "Some callers have many users behind them.", TRUST_GOOD },
		{ "already-throttled", "A limit was in force, so callers may want more than they sent.", TRUST_FAIR },
		{ "gap", "The log has gaps, which may hide peaks.", TRUST_GOOD },
	};
	const rf_input *input = doubts->recommendation->input;
	for (size_t flaw = 0; flaw < G_N_ELEMENTS(flaws); flaw++) {
		bool found = false;
		for (guint index = 0; index < input->warnings->len; index++)
			found |= strcmp(rf_warning_code(rf_warning_at(input->warnings, index)), flaws[flaw].code) == 0;
		if (found)
			rf_say(doubts->list, doubt(doubts, flaws[flaw].at_most), "%s", flaws[flaw].words);
	}
	if (input->unreadable * 100 > input->lines)
		rf_say(doubts->list, doubt(doubts, TRUST_FAIR),
		       "%s (%s) could not be read, so real traffic may be higher.",
		       rf_counted(input->unreadable, "line").text,
		       rf_share_words(input->unreadable, input->lines).text);
	if (input->resolution_us >= RF_SECOND_US)
		rf_say(doubts->list, RF_PLAIN, "Stamps are whole seconds, which invent some bursts and hide others.");
}

static void doubt_the_replicas(struct doubts *doubts)
{
	const rf_outcome *outcome = doubts->recommendation->proposal->outcome;
	if (outcome->limit_factor > 1 && outcome->deployment->balancer != RF_HASHED)
		rf_say(doubts->list, doubt(doubts, TRUST_FAIR),
		       "The limits count on each caller being spread over the replicas. They are too tight if there "
		       "are "
		       "fewer, or if a caller keeps to one (--balancer hashed fits for that).");
}

static void say_what_is_left_out(const struct doubts *doubts)
{
	const rf_proposal *proposal = doubts->recommendation->proposal;
	const struct rf_targets *targets = &proposal->policy->targets;
	g_autoptr(GString) left_out = g_string_new(NULL);
	if (!proposal->outcome->has_clients)
		g_string_append(left_out, "; retries (add --clients)");
	if (!targets->capacity_rate.count && targets->capacity_concurrency == RF_ABSENT)
		g_string_append(left_out, "; what the backend can take (add --target capacity=RATE)");
	if (!doubts->recommendation->before &&
	    !(rf_trace_summary(doubts->recommendation->input->trace)->fields & RF_WITH(DURATION)))
		g_string_append(left_out, "; concurrency (log each request's duration)");
	if (left_out->len)
		rf_say(doubts->list, RF_PLAIN, "Not taken into account:%s.", left_out->str + 1);
}

void rf_describe_recommended_trust(const rf_recommendation *recommendation, rf_node *result)
{
	static const char *const levels[] = { "low", "fair", "good" };
	struct doubts doubts = { recommendation, rf_object_new(), TRUST_GOOD };
	doubts.list->kind = RF_LIST;
	doubt_the_sample(&doubts);
	doubt_the_backtest(&doubts);
	doubt_the_setters(&doubts);
	doubt_the_log(&doubts);
	doubt_the_replicas(&doubts);
	say_what_is_left_out(&doubts);
	rf_node *trust =
		rf_add_object(result, "trust", rf_words_printf("How far to trust it: %s", levels[doubts.trust]).text);
	rf_add(trust, "level", NULL, rf_text(levels[doubts.trust]));
	rf_add_node(trust, "reasons", "", doubts.list);
	const struct rf_targets *targets = &recommendation->proposal->policy->targets;
	if (rf_scorecard_passes(recommendation->proposal->card))
		rf_say(trust, RF_PLAIN,
		       "Roll back if a legitimate caller with %s or more requests in %s has over %s of them refused.",
		       rf_count_words(MAX(targets->min_requests, 1)).text, rf_window_words(targets).text,
		       rf_share_spec(targets->rejection).text);
}
