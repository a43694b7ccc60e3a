/*
 * Describes why each limit has its numbers: its fit, the callers that keep it from being tighter, and what was added.
 */
#include "present/recommend/internal.h"

#include "present/replay/scorecard.h"

#define MOST_PAIRS_SHOWN 3

static const char *caller_words(rf_node *owner, const rf_recommendation *recommendation, uint32_t caller)
{
	return rf_keep_printf(owner, RF_CALLER_FORMAT, rf_trace_caller(recommendation->input->trace, caller));
}

void rf_say_fit_method(const rf_proposal *proposal, rf_node *parent)
{
	struct rf_words margin = { "" };
	if (proposal->margin.parts != proposal->margin.whole)
		margin = rf_words_printf(" It multiplies them by %g, and rounds up.",
					 (double)proposal->margin.parts / (double)proposal->margin.whole);
	if (proposal->fits->len)
		rf_say(parent, RF_PLAIN,
		       "For each limit, ratefit finds the least round numbers that meet the targets.%s", margin.text);
}

static const char *const kept_words[] = {
	[RF_CHANGE_KEPT] = " Today's limit meets the targets, and stays.",
	[RF_CHANGE_KEPT_LITTLE_TRAFFIC] =
		" The limit stays: a cut needs a week, 5 callers and 1,000 requests to rest on.",
	[RF_CHANGE_KEPT_SET_ASIDE] = " The limit stays: only setting traffic aside would justify a cut.",
};

static void say_fit_and_adjustments(const rf_proposal *proposal, const rf_fit *fit, rf_node *reasons)
{
	g_autoptr(GString) adjustments = g_string_new(NULL);
	if (fit->seen_us && fit->change >= RF_CHANGE_KEPT)
		g_string_append_printf(adjustments,
				       " That is only for %s of a period; a whole one is judged at the log's pace.",
				       rf_duration_words(fit->seen_us).text);
	else if (fit->seen_us)
		g_string_append_printf(adjustments,
				       " That is only for %s of a period; scaled up to a whole one, it is %s.",
				       rf_duration_words(fit->seen_us).text, rf_rule_words(reasons, &fit->scaled_fit));
	if (fit->lifted_to_floor)
		g_string_append(adjustments, " The limit is lifted to the floor.");
	if (fit->lifted_to_costliest_route)
		g_string_append(adjustments, " The limit is lifted to hold one request of its costliest route.");
	if (fit->lifted_to_tier_below)
		g_string_append(adjustments, " The limit is lifted to keep its distance from the tier below.");
	if (fit->change == RF_CHANGE_CUT)
		g_string_append(adjustments, " A cut is by half at most.");
	if (fit->change >= RF_CHANGE_KEPT)
		g_string_append(adjustments, kept_words[fit->change]);
	if (fit->raises)
		g_string_append_printf(
			adjustments, " The limit is raised by %s, as the whole policy missed a target when replayed%s.",
			rf_counted(fit->raises, "step").text,
			proposal->outcome->has_clients ? " with its clients" : "");
	if (fit->unreachable)
		rf_say(reasons, RF_BAD, "No numbers meet the targets; the nearest is %s.%s",
		       rf_rule_words(reasons, &fit->fit), adjustments->str);
	else
		rf_say(reasons, RF_PLAIN, "The least that serves its %s is %s.%s",
		       rf_counted(fit->callers, "caller").text, rf_rule_words(reasons, &fit->fit), adjustments->str);
}

/* "at 60/min with bursts of 20 it would be refused 56 of 558 requests on 2024-05-13 (44 of the 164 that it sent at
 * 17:52)" */
static const char *tighter_limit_words(const rf_recommendation *recommendation,
				       const struct rf_limiting_caller *limiting_caller, rf_node *owner)
{
	const rf_outcome *outcome = recommendation->proposal->outcome;
	struct rf_words window = rf_worst_window_words(
		outcome, &(struct rf_caller_outcome){ .worst_begin_us = limiting_caller->window_us });
	struct rf_words minute = rf_minute_words(recommendation->input->zone, limiting_caller->minute_us);
	bool window_names_day = outcome->policy->targets.window_us == RF_DAY_US;
	const char *consequence =
		limiting_caller->cause == RF_CAUSE_REJECTION
			? "it would be refused"
			: rf_keep_printf(owner, "the p95 target is missed: it would find the limit over %s used on",
					 rf_share_spec(outcome->policy->targets.utilization_p95).text);
	return rf_keep_printf(owner, "at %s %s %s of %s %s (%s of the %s that it sent at %s)",
			      rf_rule_words(owner, &limiting_caller->tighter), consequence,
			      rf_count_words(limiting_caller->window_affected).text,
			      rf_counted(limiting_caller->window_requests, "request").text, window.text,
			      rf_count_words(limiting_caller->minute_affected).text,
			      rf_count_words(limiting_caller->minute_requests).text,
			      window_names_day ? strchr(minute.text, ' ') + 1 : minute.text);
}

static const char *others_words(const struct rf_limiting_caller *limiting_caller, rf_node *owner)
{
	if (!limiting_caller->others_failing)
		return "";
	return rf_keep_printf(owner, ", and %s would fail",
			      rf_counted(limiting_caller->others_failing, "other caller").text);
}

static void say_limiting_caller(const rf_recommendation *recommendation,
				const struct rf_limiting_caller *limiting_caller, const char *number, rf_node *reasons)
{
	if (limiting_caller->cause == RF_CAUSE_TIER_BELOW)
		rf_say(reasons, RF_PLAIN, "The tier below sets the %s: alone, %s would do.", number,
		       rf_rule_words(reasons, &limiting_caller->own_fit));
	if (limiting_caller->caller != RF_NO_NAME)
		rf_say(reasons, RF_PLAIN, "%s sets the %s: %s%s.",
		       caller_words(reasons, recommendation, limiting_caller->caller), number,
		       tighter_limit_words(recommendation, limiting_caller, reasons),
		       others_words(limiting_caller, reasons));
}

/* Where one minute of one caller sets both numbers, only the tighter burst is described. */
static void say_limiting_callers(const rf_recommendation *recommendation, const rf_fit *fit, rf_node *reasons)
{
	const struct rf_limiting_caller *count = &fit->count_limiting_caller, *burst = &fit->burst_limiting_caller;
	bool same_cause =
		count->caller == burst->caller && count->cause == burst->cause && count->minute_us == burst->minute_us;
	if (!same_cause)
		say_limiting_caller(recommendation, count, rf_rule_has_burst(&fit->fit) ? "rate" : "limit", reasons);
	say_limiting_caller(recommendation, burst, same_cause ? "rate and the burst" : "burst", reasons);
}

/* " It must be allowed 180 in a minute on 2024-05-13, and 20 to 48 on its 8 other days." */
static const char *days_words(const rf_recommendation *recommendation, const struct rf_daily_needs *needs,
			      rf_node *owner)
{
	if (!needs->days)
		return "";
	if (needs->days == 1)
		return rf_keep_printf(owner, " It came on %s only.", rf_day_words(needs->peak_day).text);
	const char *range = needs->others_least == needs->others_most
				    ? ""
				    : rf_keep_printf(owner, "%s to ", rf_count_words(needs->others_least).text);
	return rf_keep_printf(
		owner, " It must be allowed %s in %s on %s, and %s%s on its %s.", rf_count_words(needs->peak).text,
		rf_horizon_words(recommendation->request.horizon_us).text, rf_day_words(needs->peak_day).text, range,
		rf_count_words(needs->others_most).text, rf_counted(needs->days - 1, "other day").text);
}

static void say_without(const rf_recommendation *recommendation, const struct rf_limiting_caller *limiting_caller,
			rf_node *reasons)
{
	if (!limiting_caller->changes_limit)
		return;
	struct rf_share margin = recommendation->proposal->margin;
	rf_say(reasons, RF_PLAIN, "Without %s the limit%s would be %s.%s",
	       caller_words(reasons, recommendation, limiting_caller->caller),
	       margin.parts == margin.whole ? "" : ", with its margin,",
	       rf_rule_words(reasons, &limiting_caller->without),
	       days_words(recommendation, &limiting_caller->daily_needs, reasons));
}

static void say_frontier(const rf_fit *fit, rf_node *reasons)
{
	g_autoptr(GString) pairs = g_string_new(NULL);
	int shown = 0;
	for (guint index = 0; index < fit->frontier->len && shown < MOST_PAIRS_SHOWN; index++) {
		if ((int)index == fit->frontier_index)
			continue;
		const struct rf_rule *rule = &g_array_index(fit->frontier, struct rf_rule, index);
		g_string_append_printf(pairs, "%s%s", shown++ ? "; " : "", rf_rule_words(reasons, rule));
	}
	if (shown)
		rf_say(reasons, RF_PLAIN, "These would serve them too: %s.", pairs->str);
}

void rf_say_fit_reasons(const rf_recommendation *recommendation, const rf_fit *fit, rf_node *reasons)
{
	if (!fit->requests) {
		rf_say(reasons, RF_CAUTION, "It saw no request, so its numbers are %s.",
		       fit->lifted_to_floor	   ? "the floor's"
		       : fit->lifted_to_tier_below ? "set by the tier below"
		       : fit->existed		   ? "unchanged"
						   : "half of the next tier's");
		return;
	}
	say_fit_and_adjustments(recommendation->proposal, fit, reasons);
	const struct rf_limiting_caller *count = &fit->count_limiting_caller, *burst = &fit->burst_limiting_caller;
	say_limiting_callers(recommendation, fit, reasons);
	if (fit->existed)
		return;
	say_without(recommendation, count, reasons);
	if (burst->caller != count->caller)
		say_without(recommendation, burst, reasons);
	if (!count->changes_limit && !burst->changes_limit && (count->has_without || burst->has_without))
		rf_say(reasons, RF_PLAIN, "The limit would be the same without %s.",
		       count->has_without && burst->has_without && count->caller != burst->caller ? "either one"
												  : "that caller");
	say_frontier(fit, reasons);
}

static void add_limiting_caller(const rf_recommendation *recommendation,
				const struct rf_limiting_caller *limiting_caller, const char *key, rf_node *parent)
{
	if (limiting_caller->caller == RF_NO_NAME) {
		rf_add(parent, key, NULL, rf_null(NULL));
		return;
	}
	int64_t horizon_us = recommendation->request.horizon_us;
	rf_node *node = rf_add_object(parent, key, NULL);
	rf_add(node, "caller", NULL, rf_caller(rf_trace_caller(recommendation->input->trace, limiting_caller->caller)));
	rf_add(node, "target", NULL,
	       rf_text(limiting_caller->cause == RF_CAUSE_REJECTION ? "rejection" : "utilization_p95"));
	rf_add(node, "minute", NULL, rf_time(limiting_caller->minute_us));
	rf_add(node, "minute_requests", NULL, rf_count(limiting_caller->minute_requests));
	rf_add_rule(node, "tighter", &limiting_caller->tighter, horizon_us);
	rf_add(node, "window_requests", NULL, rf_count(limiting_caller->window_requests));
	rf_add(node, "window_harmed", NULL, rf_count(limiting_caller->window_affected));
	if (limiting_caller->has_without)
		rf_add_rule(node, "without", &limiting_caller->without, horizon_us);
	else
		rf_add(node, "without", NULL, rf_null(NULL));
}

static void add_fit_figures(const rf_recommendation *recommendation, const rf_fit *fit, rf_node *node)
{
	static const char *const change_names[] = { "new", "raised", "cut", "kept" };
	int64_t horizon_us = recommendation->request.horizon_us;
	rf_add(node, "tier", NULL,
	       rf_text(fit->tier < 0 ? NULL : rf_policy_tier_name(recommendation->proposal->policy, fit->tier)));
	rf_add(node, "override", NULL, rf_caller(fit->override));
	rf_add(node, "name", NULL, rf_text(fit->limit->name));
	rf_add(node, "callers", NULL, rf_count(fit->callers));
	rf_add_rule(node, "recommended", &fit->limit->rule, horizon_us);
	const char *keys[] = { "before", "fit" };
	const struct rf_rule *rules[] = { fit->existed ? &fit->before : NULL, fit->requests ? &fit->fit : NULL };
	for (size_t index = 0; index < G_N_ELEMENTS(keys); index++)
		if (rules[index])
			rf_add_rule(node, keys[index], rules[index], horizon_us);
		else
			rf_add(node, keys[index], NULL, rf_null(NULL));
	rf_add(node, "scaled_from_days", NULL,
	       rf_count_or_null(fit->seen_us ? rf_ceil_div(fit->seen_us, RF_DAY_US) : RF_ABSENT));
	rf_add(node, "change", NULL,
	       rf_text(change_names[fit->is_new_override ? RF_CHANGE_NEW : MIN(fit->change, RF_CHANGE_KEPT)]));
	rf_add(node, "raises", NULL, rf_count(fit->raises));
	add_limiting_caller(recommendation, &fit->count_limiting_caller, "rate_set_by", node);
	add_limiting_caller(recommendation, &fit->burst_limiting_caller, "burst_set_by", node);
	rf_node *frontier = rf_add_list(node, "frontier", NULL);
	for (guint index = 0; index < fit->frontier->len; index++)
		rf_add_rule(frontier, NULL, &g_array_index(fit->frontier, struct rf_rule, index), horizon_us);
	rf_node *alternatives = rf_add_list(node, "algorithms", NULL);
	for (guint index = 0; fit->alternatives && index < fit->alternatives->len; index++)
		rf_add_rule(alternatives, NULL, &g_array_index(fit->alternatives, struct rf_alternative, index).rule,
			    horizon_us);
}

/* "free", "free: reports", "all tiers", or the name of an override's caller. */
static const char *fit_title(rf_node *owner, const rf_proposal *proposal, const rf_fit *fit)
{
	const rf_tier *written_in = fit->override   ? rf_policy_override(proposal->policy, fit->override)
				    : fit->tier < 0 ? NULL
						    : rf_tier_at(proposal->policy, fit->tier);
	const char *name = !written_in	   ? "all tiers"
			   : fit->override ? rf_keep_printf(owner, RF_CALLER_FORMAT, written_in->name)
					   : written_in->name;
	if ((written_in ? written_in->limits : proposal->policy->limits)->len == 1)
		return name;
	return rf_keep_printf(owner, "%s: %s", name,
			      fit->limit->name ? fit->limit->name
					       : (char *)rf_keep(owner, rf_limit_words(fit->limit), g_free));
}

void rf_describe_fit_reasons(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	rf_node *fits = rf_add_list(result, "fits", NULL);
	rf_node *section = rf_add_object(result, NULL, "Why these numbers");
	rf_say_fit_method(proposal, section);
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		rf_node *node = rf_add_object(fits, NULL, NULL);
		add_fit_figures(recommendation, fit, node);
		rf_say_fit_reasons(recommendation, fit, rf_add_list(node, "reasons", NULL));
		rf_say_fit_reasons(
			recommendation, fit,
			rf_add_list(section, NULL, proposal->fits->len > 1 ? fit_title(result, proposal, fit) : ""));
	}
}
