/* Presents the search: the settings to change, and what the other candidates trade. */
#include "present/calling/calling.h"
#include "present/replay/outcome.h"
#include "present/replay/path.h"
#include "present/replay/scorecard.h"
#include "result/table_builder.h"

#define MOST_ROWS 6
#define MOST_ROWS_BESIDE_TEAMS 4

static const struct rf_setting_change *change_at(const GArray *changes, guint index)
{
	return &g_array_index(changes, struct rf_setting_change, index);
}

static void append_change(GString *words, const struct rf_setting_change *change)
{
	const char *key = rf_setting_names[change->kind];
	bool names_owner = change->owner && !change->is_only_owner;
	if (change->kind == RF_SETTING_TIER)
		g_string_append_printf(words, "%s on %s", change->owner, change->to);
	else if (change->kind == RF_SETTING_ORDER)
		g_string_append_printf(words, "%s: [%s]", change->owner, change->to);
	else if (change->kind == RF_SETTING_PACE)
		g_string_append(words, g_str_equal(change->to, "true") ? "pace" : "no pace");
	else if (!change->to)
		g_string_append_printf(words, "no limit on %s", key);
	else
		g_string_append_printf(words, "%s%s%s=%s", names_owner ? change->owner : "", names_owner ? " " : "",
				       key, change->to);
}

const char *rf_changes_words(rf_node *owner, const GArray *changes)
{
	GString *words = g_string_new(NULL);
	for (guint index = 0; index < changes->len; index++) {
		g_string_append(words, index ? ", " : "");
		append_change(words, change_at(changes, index));
	}
	return rf_keep(owner, g_string_free(words, false), g_free);
}

static void add_changes(const GArray *changes, rf_node *parent)
{
	rf_node *list = rf_add_list(parent, "changes", NULL);
	for (guint index = 0; index < changes->len; index++) {
		const struct rf_setting_change *change = change_at(changes, index);
		rf_node *entry = rf_add_object(list, NULL, NULL);
		rf_add(entry, "setting", NULL, rf_text(rf_setting_names[change->kind]));
		rf_add(entry, "of", NULL, rf_text(change->owner));
		rf_add(entry, "from", NULL, rf_text(change->from));
		rf_add(entry, "to", NULL, rf_text(change->to));
	}
}

static void say_side_effects(const GArray *changes, rf_node *result)
{
	for (guint index = 0; index < changes->len; index++) {
		const struct rf_setting_change *change = change_at(changes, index);
		if (change->adds_backoff)
			rf_say(result, RF_PLAIN,
			       "Clients that do not retry today back off from 1 s, with full jitter.");
		if (change->scales_own_limits)
			rf_say(result, RF_PLAIN, "Your `own_limits` for %s stay the same part of its limits.",
			       change->owner);
		if (change->kind == RF_SETTING_WORKERS || change->kind == RF_SETTING_RATE)
			rf_say(result, RF_PLAIN, "`%s` is for each caller.", rf_setting_names[change->kind]);
	}
}

/* To the cent, or to the millionth if it is below 1. */
static struct rf_value money_cell(struct rf_share amount)
{
	int decimals = amount.parts >= amount.whole ? 2 : 6;
	rf_int128 digits =
		amount.whole ? ((rf_int128)amount.parts * rf_power_of_ten(decimals) + amount.whole / 2) / amount.whole
			     : 0;
	return rf_decimal_or_null((int64_t)MIN(digits, INT64_MAX), decimals);
}

struct row {
	const char *mark; /* "today", "recommended", "nearest" or NULL */
	const GArray *changes;
	struct rf_trade trade;
	bool lifts_limits; /* each team may use all of each quota */
};

static const char *candidate_words(const struct row *row, const char *changes, rf_node *owner)
{
	if (row->mark)
		return row->mark;
	if (!*changes)
		return row->lifts_limits ? "teams' limits lifted" : "teams' new limits";
	return row->lifts_limits ? rf_keep_printf(owner, "%s *", changes) : changes;
}

/* A column is shown only if some row has a figure in it, which `any` tells. */
static void put_row(rf_table_builder *builder, const struct row *row, const struct rf_trade *any, rf_node *owner)
{
	const struct rf_trade *trade = &row->trade;
	const char *changes = rf_changes_words(owner, row->changes);
	rf_table_builder_put(builder, "is", NULL, rf_text(row->mark));
	rf_table_builder_put(builder, "settings", NULL, rf_text(changes));
	rf_table_builder_put(builder, NULL, "Candidate", rf_text(candidate_words(row, changes, owner)));
	rf_table_builder_put(builder, "lost", NULL, rf_count(trade->lost));
	rf_table_builder_put(builder, "late", NULL, rf_count(trade->late));
	rf_table_builder_put(builder, NULL, "Lost", rf_share_of(trade->lost, trade->requests));
	rf_table_builder_put(builder, NULL, rf_shown_if(any->late, "Late"), rf_share_of(trade->late, trade->requests));
	rf_table_builder_put(builder, "queue_p95_s", rf_shown_if(any->queue_p95_us, "Queue p95"),
			     rf_wait_value(trade->queue_p95_us));
	rf_table_builder_put(builder, "queue_max_s", NULL, rf_wait_value(trade->queue_max_us));
	rf_table_builder_put(builder, "latency_p95_s", rf_shown_if(any->latency_p95_us, "Latency p95"),
			     rf_wait_value(trade->latency_p95_us));
	rf_table_builder_put(builder, "latency_max_s", rf_shown_if(any->latency_p95_us, "Longest"),
			     rf_wait_value(trade->latency_max_us));
	rf_table_builder_put(builder, "price", NULL, rf_price_value(trade->price));
	rf_table_builder_put(builder, "fee", NULL, rf_price_value(trade->fee));
	rf_table_builder_put(builder, NULL, rf_shown_if(trade->price.whole, "Price"), money_cell(trade->price));
	rf_table_builder_put(builder, NULL, rf_shown_if(any->fee.parts, "Fee/month"), money_cell(trade->fee));
	rf_table_builder_put(builder, "passed", NULL, rf_flag(trade->passes));
	rf_table_builder_put(builder, "misses", "Misses",
			     trade->passes ? rf_null("-") : rf_text(rf_target_key(trade->missed)));
	rf_table_builder_end_row(builder);
}

static rf_node *add_rows(const struct row *rows, guint count, const char *label, rf_node *result)
{
	struct rf_trade any = { 0 };
	for (guint index = 0; index < count; index++) {
		any.late += rows[index].trade.late;
		any.fee.parts |= rows[index].trade.fee.parts;
		any.latency_p95_us = MAX(any.latency_p95_us, rows[index].trade.latency_p95_us);
		any.queue_p95_us = MAX(any.queue_p95_us, rows[index].trade.queue_p95_us);
	}
	rf_table_builder *builder = rf_table_builder_new();
	for (guint index = 0; index < count; index++)
		put_row(builder, &rows[index], &any, result);
	return rf_add_built_table(result, "candidates", label, builder);
}

static bool may_change_a_limit(const rf_division *division)
{
	for (size_t index = 0; division && index < division->quota_count; index++)
		for (guint team = 0; team < division->teams->all->len; team++)
			if (!division->quotas[index].parts[team].is_fixed)
				return true;
	return false;
}

/* Pacing mends no limit: it turns refusals into waiting, and it can slip past a limit that charges late. */
static void say_pacing(const rf_calling *calling, rf_node *result)
{
	const GArray *changes = calling->search->best->changes;
	bool starts = false;
	for (guint index = 0; index < changes->len; index++)
		starts |= change_at(changes, index)->kind == RF_SETTING_PACE &&
			  g_str_equal(change_at(changes, index)->to, "true");
	if (!starts)
		return;
	rf_say(result, RF_PLAIN,
	       "With pace, a client holds each call until its limits have room: it waits in place of a refusal.");
	const struct rf_limit_outcome *row = rf_undivided_binding_limit(calling);
	if (row && row->limit->rule.on_completion && !row->limit->reserve_name)
		rf_say(result, RF_CAUTION,
		       "Your limit '%s' charges calls as they end, so calls that are released together can exceed it.",
		       row->label);
}

void rf_describe_search(const rf_calling *calling, rf_node *result)
{
	const rf_search *search = calling->search;
	const rf_tried *unchanged = search->tried->pdata[0];
	add_changes(search->best->changes, result);
	say_side_effects(search->best->changes, result);
	say_pacing(calling, result);

	g_autoptr(GPtrArray) others = rf_trade_offs(search, calling->division ? MOST_ROWS_BESIDE_TEAMS : MOST_ROWS);
	struct row rows[MOST_ROWS + 1] = { { "today", unchanged->changes, rf_trade_of(calling->today) } };
	guint count = 1;
	bool may_lift = may_change_a_limit(calling->division);
	bool changes_limits = calling->division && !calling->division->keeps_limits;
	if (search->best != unchanged || changes_limits)
		rows[count++] = (struct row){ calling->result->passes ? "recommended" : "nearest",
					      search->best->changes, rf_trade_of(calling->result) };
	for (guint index = 0; index < others->len; index++) {
		const rf_tried *tried = others->pdata[index];
		if (tried != search->best && (tried != unchanged || tried->trade.lost < rows->trade.lost / 10 * 9))
			rows[count++] =
				(struct row){ NULL, tried->changes, tried->trade, may_lift && !tried->is_divided };
	}
	rf_add(result, "candidates_tried", NULL, rf_count(search->tried->len));
	const char *label = rf_keep_printf(
		result, "Loss, latency and price, from %s%s", rf_counted(search->tried->len, "candidate").text,
		search->is_cut_short ? " (the most that are tried: narrow the search with --keep)" : "");
	add_rows(rows, count, label, result)->table.main = !calling->division;
	bool has_late = false, has_lifted = false;
	for (guint index = 0; index < count; index++) {
		has_late |= rows[index].trade.late > 0;
		has_lifted |= rows[index].lifts_limits && rows[index].changes->len;
	}
	if (has_lifted)
		rf_say(result, RF_PLAIN, "* With the teams' limits lifted too, so that each may use the whole quota.");
	if (has_late)
		rf_say(result, RF_PLAIN,
		       "A request that waits over %s for its call is late, and counts as lost (or give --target "
		       "latency_p95=TIME).",
		       rf_duration_words(calling->judge.most_wait_us).text);
}
