/* Splits lines with the PCRE2 pattern that the user gave as --regex. Its named groups are the fields. */
#include "log/layout/layout.h"

#define MATCH_STEPS 1000000
#define MATCH_STACK_BYTES ((size_t)8 << 20)

struct regex_layout {
	rf_layout base;
	pcre2_code *code;
	size_t groups[RF_MAX_FIELDS]; /* by field */
};

static void prepare(struct rf_split *split)
{
	split->match = pcre2_match_data_create(RF_MAX_FIELDS + 1, NULL);
	split->match_limits = pcre2_match_context_create(NULL);
	split->match_stack = pcre2_jit_stack_create((size_t)32 << 10, MATCH_STACK_BYTES, NULL);
	pcre2_set_match_limit(split->match_limits, MATCH_STEPS);
	pcre2_set_heap_limit(split->match_limits, MATCH_STACK_BYTES >> 10);
	pcre2_jit_stack_assign(split->match_limits, NULL, split->match_stack);
}

static int split_regex(const rf_layout *base, struct rf_str record, size_t needed, struct rf_split *into)
{
	const struct regex_layout *layout = (const void *)base;
	if (!into->match)
		prepare(into);
	int found =
		pcre2_match(layout->code, (PCRE2_SPTR)record.ptr, record.len, 0, 0, into->match, into->match_limits);
	if (found < 0)
		return found == PCRE2_ERROR_NOMATCH ? RF_FLAW_SHAPE : RF_FLAW_MATCH_LIMIT;
	const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(into->match);
	for (size_t field = 0; field < needed; field++) {
		const PCRE2_SIZE *span = offsets + 2 * layout->groups[field];
		bool set = layout->groups[field] < (size_t)found && span[0] != PCRE2_UNSET;
		into->values[field] =
			set ? rf_str_between(record.ptr + span[0], record.ptr + span[1]) : (struct rf_str){ 0 };
	}
	return RF_RECORD_READ;
}

static void clear_regex(rf_layout *base)
{
	pcre2_code_free(((struct regex_layout *)base)->code);
}

rf_layout *rf_regex_layout(const char *pattern, GError **error)
{
	struct regex_layout *layout = rf_layout_new(sizeof(*layout));
	g_autoptr(rf_layout) base = &layout->base;
	base->split = split_regex;
	base->clear = clear_regex;
	int code;
	PCRE2_SIZE offset;
	layout->code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &code, &offset, NULL);
	if (!layout->code) {
		PCRE2_UCHAR cause[256];
		pcre2_get_error_message(code, cause, sizeof(cause));
		rf_fail(error, "%s at character %zu of the pattern", (const char *)cause, offset + 1);
		return NULL;
	}
	pcre2_jit_compile(layout->code, PCRE2_JIT_COMPLETE);
	uint32_t names, groups, entry_bytes;
	PCRE2_SPTR entry;
	pcre2_pattern_info(layout->code, PCRE2_INFO_NAMECOUNT, &names);
	pcre2_pattern_info(layout->code, PCRE2_INFO_CAPTURECOUNT, &groups);
	pcre2_pattern_info(layout->code, PCRE2_INFO_NAMEENTRYSIZE, &entry_bytes);
	pcre2_pattern_info(layout->code, PCRE2_INFO_NAMETABLE, &entry);
	if (names == 0 || groups >= RF_MAX_FIELDS) {
		rf_fail(error,
			"the pattern needs from 1 to 1,023 named groups (such as (?<time>\\S+) (?<caller>\\S+))");
		return NULL;
	}
	for (; names--; entry += entry_bytes)
		layout->groups[rf_layout_add(base, (const char *)entry + 2)] = (size_t)entry[0] << 8 | entry[1];
	return g_steal_pointer(&base);
}
