/* Presents a scorecard: the table of targets, and the list of missed targets and failing callers. */
#include "present/replay/scorecard.h"

#define MOST_MISS_BULLETS 12
#define MOST_NAMED 20

struct target_row {
	const struct rf_score *score;
	const char *bound_words, *detail;
};

static const struct rf_score *score_of(const void *rows, size_t index)
{
	return ((const struct target_row *)rows)[index].score;
}

enum target_cell { TARGET, TIER, LIMIT, VALUE, BOUND, UNIT, PASSED, VERDICT, DETAIL };

static const char *unit_of(enum rf_type type)
{
	return type == RF_SHARE ? "share" : type == RF_DURATION ? "seconds" : "requests";
}

static struct rf_value target_cell(const struct rf_column *column, const void *rows, size_t index)
{
	static const char *const verdicts[] = { "met", "MISSED", "NOT MEASURABLE", "no traffic" };
	const struct rf_score *score = score_of(rows, index);
	switch ((enum target_cell)column->offset) {
	case TARGET:
		return rf_text(rf_target_key(score->target));
	case TIER:
		return score->tier ? rf_text(score->tier) : rf_null("all");
	case LIMIT:
		return score->limit ? rf_text(score->limit->label) : rf_null("");
	case VALUE:
		return score->value.type == RF_NULL ? rf_null("") : score->value;
	case BOUND:
		return score->bound;
	case UNIT:
		return rf_text(unit_of(score->bound.type));
	case PASSED:
		return score->grade == RF_GRADE_IDLE ? rf_null(NULL) : rf_flag(!rf_score_fails(score));
	case VERDICT:
		return rf_text(score->is_tolerated ? "within may_fail" : verdicts[score->grade]);
	case DETAIL:
		break;
	}
	return rf_text(((const struct target_row *)rows)[index].detail);
}

static const struct rf_column target_columns[] = {
	{ "target", "Target", RF_TEXT, TARGET, target_cell },
	{ "tier", "Tier", RF_TEXT, TIER, target_cell },
	{ "limit", "Limit", RF_TEXT, LIMIT, target_cell },
	{ "value", "Value", RF_REAL, VALUE, target_cell },
	{ "bound", NULL, RF_REAL, BOUND, target_cell },
	{ NULL, "Bound", RF_TEXT, offsetof(struct target_row, bound_words) },
	{ "unit", NULL, RF_TEXT, UNIT, target_cell },
	{ "passed", NULL, RF_FLAG, PASSED, target_cell },
	{ NULL, "Verdict", RF_TEXT, VERDICT, target_cell },
	{ "detail", NULL, RF_TEXT, DETAIL, target_cell },
};

struct rf_words rf_bound_words(struct rf_value bound)
{
	if (bound.type == RF_SHARE)
		return rf_share_spec(bound.share);
	return bound.type == RF_DURATION ? rf_duration_words(bound.integer) : rf_count_words(bound.integer);
}

rf_node *rf_describe_targets(const rf_scorecard *card, rf_node *parent, const char *label)
{
	struct target_row *rows = rf_keep(parent, g_new(struct target_row, card->scores->len), g_free);
	for (guint i = 0; i < card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(card, i);
		rows[i].score = score;
		rows[i].detail = rf_card_score_words(parent, card, score);
		rows[i].bound_words =
			rf_keep_printf(parent, "%s %s", score->target == RF_TARGET_UTILIZATION_FLOOR ? "≥" : "≤",
				       rf_bound_words(score->bound).text);
	}
	return rf_add_table(parent, "targets", label,
			    &(struct rf_table){ target_columns, G_N_ELEMENTS(target_columns), rows, sizeof(*rows),
						card->scores->len, .context = rows });
}

static struct rf_value failure_value(const struct rf_column *column, const void *rows, size_t index)
{
	return *(const struct rf_value *)((const char *)((const struct rf_failure *)rows + index) + column->offset);
}

static const struct rf_column failure_columns[] = {
	{ "target", NULL, RF_TEXT, offsetof(struct rf_failure, target) },
	{ "tier", NULL, RF_TEXT, offsetof(struct rf_failure, tier) },
	{ "caller", NULL, RF_CALLER, offsetof(struct rf_failure, caller) },
	{ "limit", NULL, RF_TEXT, offsetof(struct rf_failure, limit) },
	{ "value", NULL, RF_REAL, offsetof(struct rf_failure, value), failure_value },
	{ "bound", NULL, RF_REAL, offsetof(struct rf_failure, bound), failure_value },
	{ "worst_window", NULL, RF_TIME, offsetof(struct rf_failure, window_begin_us) },
	{ "worst_requests", NULL, RF_COUNT, offsetof(struct rf_failure, window_requests) },
	{ "worst_refused", NULL, RF_COUNT, offsetof(struct rf_failure, window_refused) },
};

struct rf_failure rf_caller_failure(const rf_outcome *outcome, uint32_t caller, const struct rf_caller_outcome *counts)
{
	const struct rf_targets *targets = &outcome->policy->targets;
	struct rf_share judged = rf_judged_share(outcome, counts);
	return (struct rf_failure){
		.target = rf_target_key(RF_TARGET_REJECTION),
		.tier = rf_policy_tier_name(outcome->policy, counts->worst_tier),
		.caller = rf_trace_caller(outcome->input->trace, caller),
		.limit = counts->limit < outcome->limit_count ? outcome->limits[counts->limit].label : NULL,
		.value = rf_share_of(judged.parts, judged.whole),
		.bound = rf_share_of(targets->rejection.parts, targets->rejection.whole),
		.window_begin_us = targets->window_us == RF_WHOLE_LOG_US ? RF_ABSENT : counts->worst_begin_us,
		.window_requests = counts->worst_requests,
		.window_refused = counts->worst_refused,
	};
}

struct rf_failure rf_score_failure(const struct rf_score *score)
{
	return (struct rf_failure){ .target = rf_target_key(score->target),
				    .tier = score->tier,
				    .limit = score->limit ? score->limit->label : NULL,
				    .value = score->value,
				    .bound = score->bound,
				    .window_begin_us = RF_ABSENT,
				    .window_requests = RF_ABSENT,
				    .window_refused = RF_ABSENT };
}

static void add_failing_callers(const rf_outcome *outcome, GArray *failures)
{
	rf_trace *trace = outcome->input->trace;
	const uint32_t *order = outcome->total.callers_failing ? rf_trace_busiest_first(trace) : NULL;
	for (uint32_t rank = 0; order && rank < rf_trace_summary(trace)->caller_count; rank++) {
		if (!rf_caller_fails(outcome, order[rank]))
			continue;
		struct rf_failure failure =
			rf_caller_failure(outcome, order[rank], rf_outcome_caller(outcome, order[rank]));
		g_array_append_val(failures, failure);
	}
}

GArray *rf_failures_new(rf_node *owner)
{
	return rf_keep(owner, g_array_new(false, false, sizeof(struct rf_failure)), (GDestroyNotify)g_array_unref);
}

void rf_describe_failures(rf_node *parent, const char *key, const GArray *failures)
{
	rf_add_table(parent, key, NULL,
		     &(struct rf_table){ failure_columns, G_N_ELEMENTS(failure_columns), failures->data,
					 sizeof(struct rf_failure), failures->len, .context = failures->data,
					 .preview_rows = 1 });
}

static void say_tolerated(const GArray *tolerated, rf_node *parent)
{
	g_autoptr(GString) names = g_string_new(NULL);
	for (guint i = 0; i < MIN(tolerated->len, MOST_NAMED); i++)
		g_string_append_printf(names, "%s" RF_CALLER_FORMAT, i ? ", " : "",
				       g_array_index(tolerated, struct rf_failure, i).caller);
	if (tolerated->len > MOST_NAMED)
		g_string_append_printf(names, " and %s more (--json lists all)",
				       rf_count_words(tolerated->len - MOST_NAMED).text);
	if (tolerated->len)
		rf_say(parent, RF_CAUTION, "Failing, as may_fail allows: %s.", names->str);
}

void rf_describe_misses(const rf_scorecard *card, rf_node *parent)
{
	GArray *failures = rf_failures_new(parent), *tolerated = rf_failures_new(parent);
	add_failing_callers(card->outcome, card->tolerates_failing ? tolerated : failures);

	rf_node *bullets = rf_add_list(parent, NULL, "");
	int64_t misses = 0;
	for (guint i = 0; i < card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(card, i);
		if (!rf_score_fails(score))
			continue;
		if (misses++ < MOST_MISS_BULLETS)
			rf_say(bullets, RF_PLAIN, "%s%s%s: %s", rf_target_key(score->target),
			       score->tier ? ", tier " : "", score->tier ? score->tier : "",
			       rf_card_score_words(parent, card, score));
		struct rf_failure failure = rf_score_failure(score);
		if (score->target != RF_TARGET_REJECTION)
			g_array_append_val(failures, failure);
	}
	if (misses > MOST_MISS_BULLETS)
		rf_say(bullets, RF_PLAIN, "… and %s more, in the table of targets.",
		       rf_count_words(misses - MOST_MISS_BULLETS).text);
	say_tolerated(tolerated, parent);
	rf_describe_failures(parent, "failures", failures);
	rf_describe_failures(parent, "tolerated", tolerated);
}
