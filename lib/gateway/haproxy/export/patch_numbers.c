/* Changes the numbers of a limit where they stand: its bound, its table's period and expiry, and its refusal's. */
#include "gateway/haproxy/export/patch.h"
#include "gateway/haproxy/export/writer.h"

#include <inttypes.h>

/* Changes so many bytes of a word, which may be in quotes. One with escapes or variables is written anew. */
static void edit_word(struct rf_haproxy_patch *patcher, const struct rf_directive *line, size_t word, size_t offset,
		      size_t length, const char *text)
{
	const char *old = line->words[word], *written = rf_haproxy_written(patcher, line, word, word + 1);
	const char *found = strstr(written, old);
	struct rf_extent extent = line->word_extents[word];

	if (found) {
		extent.begin += (size_t)(found - written) + offset;
		extent.end = extent.begin + length;
	} else {
		text = rf_haproxy_word(patcher->config, rf_config_printf(patcher->config, "%.*s%s%s", (int)offset, old,
									 text, old + offset + length));
	}
	rf_patch_replace(patcher->patch, line->place.file, extent, text);
}

static void edit_after(struct rf_haproxy_patch *patcher, const struct rf_directive *line, const char *name,
		       const char *text)
{
	for (size_t i = 1; i + 1 < rf_haproxy_condition_start(line); i++)
		if (g_ascii_strcasecmp(line->words[i], name) == 0)
			edit_word(patcher, line, i + 1, 0, strlen(line->words[i + 1]), text);
}

const char *rf_haproxy_new_number(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_number *number)
{
	const char *text = g_hash_table_lookup(patcher->numbers, rf_haproxy_number_name(patcher->config, number));

	return text ? text : number->text;
}

static bool shift_number(struct rf_haproxy_patch *patcher, const struct rf_haproxy_threshold *threshold, int64_t by,
			 GError **error)
{
	const struct rf_haproxy_number *number = &threshold->number;
	char *end = NULL;
	int64_t old = g_ascii_strtoll(number->text, &end, 10);
	const char *text = rf_config_printf(patcher->config, "%" PRId64 "%s", old + by * threshold->number_sign, end);
	const char *known = g_hash_table_lookup(patcher->numbers, rf_haproxy_number_name(patcher->config, number));

	if (end == number->text || (number->line ? !number->line->word_extents : !number->map))
		return rf_fail_in(error, threshold->rule->line->place, "its bound is not written as one number");
	if (known && !g_str_equal(known, text))
		return rf_fail_in(error, threshold->rule->line->place,
				  "limits that share its bound need different numbers");
	g_hash_table_insert(patcher->numbers, (void *)rf_haproxy_number_name(patcher->config, number), (void *)text);
	if (number->line)
		edit_word(patcher, number->line, number->word,
			  strlen(number->line->words[number->word]) - number->from_end, strlen(number->text), text);
	return true;
}

static bool is_a_bound(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_threshold *wanted)
{
	const char *name = rf_haproxy_number_name(patcher->config, &wanted->number);
	for (size_t i = 0; i < patcher->patch->changes->len; i++) {
		const GPtrArray *origins = rf_haproxy_change_at(patcher, i)->today->origins;
		for (size_t o = 0; o < origins->len; o++) {
			const struct rf_haproxy_origin *origin = origins->pdata[o];
			for (size_t t = 0; t < origin->thresholds->len; t++)
				if (g_str_equal(rf_haproxy_number_name(patcher->config,
								       &rf_haproxy_threshold_at(origin, t)->number),
						name) &&
				    rf_haproxy_threshold_at(origin, t)->earlier_requests == origin->bound)
					return true;
		}
	}
	return false;
}

/* A harsher rule at a higher count, such as a tarpit, moves along if the bound would pass it. */
static bool shift_bound(struct rf_haproxy_patch *patcher, const struct rf_haproxy_origin *origin, int64_t bound,
			GError **error)
{
	for (size_t i = 0; bound != origin->bound && i < origin->thresholds->len; i++) {
		const struct rf_haproxy_threshold *threshold = rf_haproxy_threshold_at(origin, i);
		int64_t count = threshold->earlier_requests;
		bool is_passed = count > origin->bound && count <= bound && !is_a_bound(patcher, threshold);

		if ((count == origin->bound || is_passed) &&
		    !shift_number(patcher, threshold, bound - origin->bound, error))
			return false;
	}
	return true;
}

static void edit_period(struct rf_haproxy_patch *patcher, const struct rf_haproxy_origin *origin, int64_t period_us)
{
	const struct rf_directive *line = origin->table->line;
	const char *name = rf_config_printf(patcher->config, "%s(", rf_haproxy_data_type_names[origin->type]);

	for (size_t i = 2; period_us != origin->table->periods_us[origin->type] && i < line->word_count; i++) {
		const char *found = strstr(line->words[i], name), *period = found ? found + strlen(name) : NULL;
		if (period)
			edit_word(patcher, line, i, (size_t)(period - line->words[i]), strcspn(period, ")"),
				  rf_haproxy_duration_words(period_us).text);
	}
}

/* An expiry changes only if it would make HAProxy forget a key sooner or later than the rule does. */
static void edit_expiry(struct rf_haproxy_patch *patcher, const struct rf_haproxy_table *table,
			const struct rf_rule *rule)
{
	bool is_harmless = table->expire_us == 0 || table->expire_us / 2 >= rule->rate.period_us;
	struct rf_words expiry = rf_haproxy_duration_words(rf_haproxy_expiry_us(rule));
	size_t end = table->line->extent.end;

	if (rule->expire_us ? rule->expire_us == table->expire_us : is_harmless)
		return;
	if (table->expire_us)
		edit_after(patcher, table->line, "expire", expiry.text);
	else
		rf_patch_replace(patcher->patch, table->line->place.file, (struct rf_extent){ end, end },
				 rf_config_printf(patcher->config, " expire %s", expiry.text));
}

static bool is_only_limit_of(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_rule *answer,
			     const rf_limit *wanted)
{
	for (size_t i = 0; i < patcher->patch->changes->len; i++) {
		const struct rf_planned_change *change = rf_haproxy_change_at(patcher, i);
		bool differs = !change->wanted || rf_refusal_status(change->wanted) != rf_refusal_status(wanted) ||
			       change->wanted->retry_after_us != wanted->retry_after_us;

		for (size_t o = 0; differs && o < change->today->origins->len; o++) {
			const struct rf_haproxy_rule *other =
				((const struct rf_haproxy_origin *)change->today->origins->pdata[o])->answer;
			if (other && other->line == answer->line)
				return false;
		}
	}
	return true;
}

/* Only what the rule spells out already is changed. Any other difference is noted when the patch is checked. */
static void edit_answer(struct rf_haproxy_patch *patcher, const struct rf_haproxy_rule *answer,
			const struct rf_planned_change *change)
{
	const rf_limit *wanted = change->wanted;
	bool has_page = wanted->status == 403 || wanted->status == 429 || wanted->status == 503;

	if (!answer || g_hash_table_contains(patcher->removed, answer->line) ||
	    !is_only_limit_of(patcher, answer, wanted))
		return;
	if (has_page && wanted->status != change->today->status) {
		const char *status = rf_config_printf(patcher->config, "%d", wanted->status);
		edit_after(patcher, answer->line, "deny_status", status);
		edit_after(patcher, answer->line, "status", status);
	}
	if (wanted->retry_after_us > 0 && wanted->retry_after_us != change->today->retry_after_us)
		edit_after(patcher, answer->line, "retry-after",
			   rf_config_printf(patcher->config, "%" PRId64, rf_fixed_retry_after_s(wanted)));
}

static bool resize(struct rf_haproxy_patch *patcher, const struct rf_planned_change *change, GError **error)
{
	const struct rf_rule *rule = &change->wanted->rule, *today = &change->today->rule;
	bool caps = rf_rule_caps_concurrency(rule);

	for (size_t i = 0; i < change->today->origins->len; i++) {
		const struct rf_haproxy_origin *origin = change->today->origins->pdata[i];

		if (rf_rule_capacity(rule) != rf_rule_capacity(today) &&
		    !shift_bound(patcher, origin, rf_rule_capacity(rule), error))
			return false;
		if (!caps && (rule->rate.period_us != today->rate.period_us || rule->expire_us != today->expire_us)) {
			edit_period(patcher, origin, rule->rate.period_us);
			edit_expiry(patcher, origin->table, rule);
		}
		edit_answer(patcher, origin->answer, change);
	}
	return true;
}

bool rf_haproxy_resize_limits(struct rf_haproxy_patch *patcher, GError **error)
{
	for (size_t i = 0; i < patcher->patch->changes->len; i++)
		if (rf_haproxy_change_at(patcher, i)->wanted &&
		    !resize(patcher, rf_haproxy_change_at(patcher, i), error))
			return false;
	return true;
}
