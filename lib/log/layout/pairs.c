/*
 * Splits lines of named values in any order: logfmt's `status=200 path="/a b"`, and LTSV's tab-separated `status:200`.
 */
#include "log/layout/layout.h"

#define LONGEST_STAMP_BYTES 35

struct pairs_layout {
	rf_layout base;
	rf_visit_record *visit_record;
};

struct picking {
	const GPtrArray *names;
	struct rf_str *values;
};

/* The length of the name that `mark` ends, or 0. */
static size_t name_length(const char *begin, const char *end, char mark)
{
	const char *at = begin;
	while (at < end && (g_ascii_isalnum(*at) || *at == '_' || *at == '-' || *at == '.' || *at == '@'))
		at++;
	return at < end && *at == mark && !rf_is_digit(*begin) ? (size_t)(at - begin) : 0;
}

/* Returns the next word that starts a name=value pair, or `end`. */
static const char *next_pair(const char *at, const char *end)
{
	while (at < end && !name_length(at, end, '='))
		at = MIN(rf_find(at, end, ' ') + 1, end);
	return at;
}

static struct rf_str without_brackets(struct rf_str value)
{
	bool time = rf_starts_like(value, "[99/??\?/9999:") && rf_end(value)[-1] == ']';
	return time ? (struct rf_str){ value.ptr + 1, value.len - 2 } : value;
}

/* Heroku writes the time before the pairs: as the first word, or in a drain after syslog's length and priority. */
static struct rf_str leading_stamp(const char *at, const char *end)
{
	for (int words = 0; words < 3 && at < end; words++) {
		struct rf_str word = rf_str_between(at, rf_find(at, end, ' '));
		if (rf_starts_like(word, "9999-99-99T99:99:99") && word.len <= LONGEST_STAMP_BYTES &&
		    rf_find_either(at, rf_end(word), ',', '\t') == rf_end(word))
			return word;
		at = rf_end(word) + 1;
	}
	return (struct rf_str){ 0 };
}

/* A value with no quotes runs up to the next name, so that time=2025-03-05 10:00:00 keeps its clock. */
int rf_logfmt_visit(struct rf_str record, struct rf_arena *arena, rf_visit_field *visit, void *context)
{
	record = rf_trim(record);
	const char *end = rf_end(record), *at = next_pair(record.ptr, end);
	struct rf_str stamp = leading_stamp(record.ptr, at);
	if (stamp.len)
		visit(context, RF_STR("log_time"), stamp);
	else if (at > record.ptr || at == end)
		return RF_FLAW_SHAPE;
	while (at < end) {
		struct rf_str name = { at, name_length(at, end, '=') }, value;
		const char *begin = rf_end(name) + 1;
		bool quoted = begin < end && *begin == '"';
		const char *stop = quoted ? rf_find_closing_quote(begin + 1, end) : begin;
		if (quoted && stop == end)
			return RF_FLAW_SHAPE;
		at = next_pair(rf_find(stop, end, ' '), end);
		if (quoted) {
			value = rf_json_unescape(rf_str_between(begin + 1, stop), arena);
		} else {
			value = rf_trim(rf_str_between(begin, at));
			value.len -= at < end && value.len && rf_end(value)[-1] == ','; /* a=1, b=2 */
		}
		visit(context, name, without_brackets(value));
	}
	return RF_RECORD_READ;
}

int rf_ltsv_visit(struct rf_str record, struct rf_arena *arena, rf_visit_field *visit, void *context)
{
	(void)arena;
	record = rf_trim(record);
	const char *end = rf_end(record);
	if (rf_find(record.ptr, end, '\t') == end)
		return RF_FLAW_SHAPE;
	for (const char *at = record.ptr, *stop; at < end; at = stop + 1) {
		stop = rf_find(at, end, '\t');
		size_t length = name_length(at, stop, ':');
		if (length == 0)
			return RF_FLAW_SHAPE;
		visit(context, (struct rf_str){ at, length },
		      without_brackets(rf_trim(rf_str_between(at + length + 1, stop))));
	}
	return RF_RECORD_READ;
}

static void pick(void *context, struct rf_str name, struct rf_str value)
{
	const struct picking *picking = context;
	for (guint field = 0; field < picking->names->len; field++) {
		const char *wanted = picking->names->pdata[field];
		if (*wanted == *name.ptr && !picking->values[field].ptr && rf_str_equal(rf_str_of(wanted), name))
			picking->values[field] = value;
	}
}

static int split_pairs(const rf_layout *base, struct rf_str record, size_t needed, struct rf_split *into)
{
	(void)needed;
	const struct pairs_layout *layout = (const void *)base;
	memset(into->values, 0, base->names->len * sizeof(*into->values));
	return layout->visit_record(record, &into->arena, pick, &(struct picking){ base->names, into->values });
}

rf_layout *rf_pairs_layout(rf_visit_record *visit_record, const char *const *names, size_t count)
{
	struct pairs_layout *layout = rf_layout_new(sizeof(*layout));
	layout->base.split = split_pairs;
	layout->visit_record = visit_record;
	for (size_t index = 0; index < count; index++)
		rf_layout_add(&layout->base, names[index]);
	return &layout->base;
}
