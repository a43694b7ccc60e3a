/*
 * Splits lines by a template such as `$remote_addr [$time_local]`. The template is compiled into one step for each
 * field, and a field runs up to its separator: the literal text that follows it.
 */
#include "log/layout/common_head.h"
#include "log/layout/record_cursors.h"
#include "log/layout/template_program.h"
#include "log/text/value_kinds.h"

/*
 * A fast path for the first COMMON_STEPS fields of the Common Log Format, with which most templates start, in three
 * parts. Each returns its end, or NULL for an unusual line, which the general steps then match.
 */
typedef const char *common_part(const char *at, const char *end, struct rf_str *values);

static inline const char *match_address(const char *at, const char *end, struct rf_str *values)
{
	const char *stop = rf_find_either_or_overrun(at, end, ' ', ' ');
	if (G_UNLIKELY(end - stop < 40 || memcmp(stop, " - ", 3) != 0))
		return NULL;
	values[0] = rf_str_between(at, stop);
	return stop + 3;
}

static inline const char *match_user_and_time(const char *at, const char *end, struct rf_str *values)
{
	const char *stop = rf_find_either_or_overrun(at, end, ' ', ' '), *time = stop + 2;
	if (G_UNLIKELY(end - time < 29 || stop[1] != '[' || memcmp(time + 26, "] \"", 3) != 0))
		return NULL;
	values[1] = rf_str_between(at, stop);
	values[2] = (struct rf_str){ time, 26 };
	return time + 29;
}

static inline const char *match_request_and_status(const char *at, const char *end, struct rf_str *values)
{
	const char *quote = rf_find_either_or_overrun(at, end, '"', '"');
	if (G_UNLIKELY(end - quote < 6 || quote[-1] == '\\' || quote[1] != ' ' || quote[5] != ' ' ||
		       rf_non_digits(rf_digits_at(quote + 2)) & 0xffffff))
		return NULL;
	values[3] = rf_str_between(at, quote);
	values[4] = (struct rf_str){ quote + 2, 3 };
	return quote + 6;
}

static inline const char *match_common(const char *at, const char *end, struct rf_str *values)
{
	at = match_address(at, end, values);
	at = at ? match_user_and_time(at, end, values) : NULL;
	return at ? match_request_and_status(at, end, values) : NULL;
}

static bool is_escaped(const char *begin, const char *quote)
{
	const char *at = quote;
	while (at > begin && at[-1] == '\\')
		at--;
	return (quote - at) % 2;
}

/* Returns where the step's field ends, or NULL. */
__attribute__((noinline)) static const char *search_stop(const struct step *step, const char *begin, const char *end)
{
	for (const char *stop = begin + MIN(step->least_bytes, (size_t)(end - begin));; stop++) {
		stop = rf_find(stop, end, step->stop);
		if ((size_t)(end - stop) < step->separator.len)
			return NULL;
		if (stop == end)
			return end;
		if ((rf_word_at(stop) ^ step->word) & step->mask ||
		    (step->separator.len > 8 && memcmp(stop, step->separator.ptr, step->separator.len) != 0))
			continue;
		if (step->content == QUOTED ? !is_escaped(begin, stop)
					    : step->content != SPACED || !rf_value_continues(begin, stop, end))
			return stop;
	}
}

/* search_stop() with a fast path for when the first stop byte starts the separator. */
static inline const char *find_stop(const struct step *step, const char *begin, const char *end)
{
	if (step->simple) {
		const char *stop = rf_find(begin, end, step->stop);
		if (!((rf_word_at(stop) ^ step->word) & step->mask) && stop + step->separator.len <= end &&
		    (stop == begin || stop[-1] != '\\'))
			return stop;
	}
	return step->content == REST ? end : search_stop(step, begin, end);
}

static inline bool is_number(struct rf_str value)
{
	return (rf_is_digit(value.ptr[0]) || value.ptr[0] == '-') &&
	       (rf_is_digit(value.ptr[value.len - 1]) || value.len == 1);
}

static bool fits_closely(enum content content, struct rf_str value)
{
	if (content == STATUS)
		return value.len == 1 ? *value.ptr == '-' || *value.ptr == '0'
				      : value.len == 3 && rf_starts_like(value, "999");
	if (content == WORD)
		return !rf_is_digit(*value.ptr);
	const char *space = rf_find(value.ptr, rf_end(value), ' ');
	return is_number(rf_str_between(value.ptr, space)) && (space == rf_end(value) || g_ascii_isalpha(space[1]));
}

__attribute__((always_inline)) static inline bool fits(enum content content, struct rf_str value)
{
	if (content == NUMBER)
		return value.len == 0 || is_number(value);
	return content < NUMBER || content > STATUS || value.len == 0 || fits_closely(content, value);
}

/* Each match_ function returns the end of what matched, or NULL. */
__attribute__((always_inline)) static inline const char *
match_strictly(const struct step *step, const struct step *last, const char *at, const char *end, struct rf_str *values)
{
	for (; step < last; step++) {
		const char *stop = find_stop(step, at, end);
		if (!stop || !fits(step->content, rf_str_between(at, stop)))
			return NULL;
		values[step->field] = rf_str_between(at, stop);
		at = stop + step->separator.len;
	}
	return at;
}

/* After the agent, a word may have been added. It is known only where a number is due, and it is none. */
static const char *past_added_word(const char *at, const char *end)
{
	const char *next = at;
	struct rf_word word;
	if (!rf_take_word(&next, end, &word) || next == end || rf_looks_like_number(word.text))
		return at;
	return word.opener || word.text.len > 1 ? next + 1 : at;
}

static const char *match_leniently(const struct step *step, const struct step *last, const char *at, const char *end,
				   struct rf_str *values)
{
	for (; at && step < last; step++) {
		if (step->follows_agent)
			at = past_added_word(at, end);
		if (at == end || *at != '"' || step->content == QUOTED) {
			at = match_strictly(step, step + 1, at, end, values);
			if (at && (step->was_quoted ? !rf_str_equal(values[step->field], RF_STR("-"))
						    : !values[step->field].len && step->stop != ']'))
				return NULL;
			continue;
		}
		struct rf_str value = rf_str_between(at + 1, rf_find_closing_quote(at + 1, end));
		if (step->separator.len == 0 && step->content == NUMBER && !rf_is_digit(*value.ptr))
			return at; /* the size was dropped, and this is the referrer */
		if (rf_end(value) == end || !fits(step->content, value) ||
		    !rf_str_starts(rf_str_between(rf_end(value) + 1, end), step->separator))
			return NULL;
		values[step->field] = value;
		at = rf_end(value) + 1 + step->separator.len;
	}
	return at;
}

static const char *match_from(const struct program *program, size_t first_step, const char *at, const char *end,
			      struct rf_str *values)
{
	const struct step *step = program->steps + first_step, *last = program->steps + program->step_count;
	return (program->lenient ? match_leniently : match_strictly)(step, last, at, end, values);
}

/* Matches from the request on, if the status came before it: then only the size follows the request. */
static const char *match_after_status(const struct program *program, struct rf_str status, const char *at,
				      const char *end, struct rf_str *values)
{
	struct rf_word request, size, next;
	if (!program->starts_as_common || !rf_take_word(&at, end, &request) ||
	    !rf_looks_like_request_line(request.text))
		return NULL;
	const char *after_request = at;
	if (!rf_take_word(&at, end, &size) ||
	    (rf_take_word(&at, end, &next) && !next.opener && rf_looks_like_count(next.text)))
		return NULL;
	values[3] = request.text;
	values[4] = status;
	return match_from(program, COMMON_STEPS, after_request + 1, end, values);
}

/* Where the request should follow the time, other words may stand between them. */
static const char *match_after_time(const struct program *program, const char *bracket, const char *end,
				    struct rf_common_head *head, struct rf_str *values)
{
	struct rf_str separator = program->steps[HEAD_STEPS - 1].separator;
	const char *at = bracket + 1, *rest = NULL;
	if (rf_str_starts(rf_str_between(bracket, end), separator))
		rest = match_from(program, HEAD_STEPS, bracket + separator.len, end, values);
	struct rf_word word;
	while (!rest && rf_str_equal(separator, RF_STR("] \"")) && rf_take_word(&at, end, &word) &&
	       !rf_looks_like_request_line(word.text)) {
		rf_note_added_word(head, word);
		if (!word.opener && word.text.len == 3 && rf_starts_like(word.text, "999"))
			rest = match_after_status(program, word.text, at, end, values);
		if (!rest && rf_str_starts(rf_str_between(at, end), RF_STR(" \"")))
			rest = match_from(program, HEAD_STEPS, at + 2, end, values);
	}
	return rest;
}

__attribute__((noinline)) static const char *match_unusual(const struct template_layout *layout,
							   const struct program *program, struct rf_str line,
							   struct rf_str *values)
{
	/* Detection tries every template on usual lines, so their heads are not taken apart word by word. */
	const char *after_status = program->starts_as_common ? match_common(line.ptr, rf_end(line), values) : NULL;
	if (after_status && program->has_common_head && rf_looks_like_request_line(values[3])) {
		values[layout->vhost_field] = values[layout->vhost_field + 1] = (struct rf_str){ 0 };
		return match_from(program, COMMON_STEPS, after_status, rf_end(line), values);
	}
	struct rf_common_head head;
	const char *bracket = program->has_common_head ? rf_read_common_head(line, &head) : NULL;
	if (!bracket)
		return rf_str_starts(line, program->prefix)
			       ? match_from(program, 0, line.ptr + program->prefix.len, rf_end(line), values)
			       : NULL;
	const struct step *steps = program->steps;
	if (head.time.len < steps[HEAD_STEPS - 1].least_bytes)
		return NULL;
	const char *rest = match_after_time(program, bracket, rf_end(line), &head, values);
	values[steps[0].field] = head.peer;
	values[steps[1].field] = head.user;
	values[steps[2].field] = head.time;
	values[layout->vhost_field] = head.vhost;
	values[layout->vhost_field + 1] = head.forwarded;
	return rest;
}

/* The fast path: a line that fits the first template as it stands. */
static inline const char *match_first(const struct template_layout *layout, struct rf_str line, struct rf_str *values)
{
	const struct program *program = layout->programs;
	const struct step *step = program->steps, *last = step + program->step_count;
	const char *end = line.ptr + line.len,
		   *at = program->starts_as_common ? match_common(line.ptr, end, values) : NULL;
	if (at) {
		step += COMMON_STEPS;
		if (program->has_common_head)
			values[layout->vhost_field] = values[layout->vhost_field + 1] = (struct rf_str){ 0 };
	} else if (!program->has_common_head && rf_str_starts(line, program->prefix)) {
		at = line.ptr + program->prefix.len;
	} else {
		return NULL;
	}
	return match_strictly(step, last, at, end, values);
}

__attribute__((noinline)) static const char *match_any(const struct template_layout *layout, struct rf_str line,
						       struct rf_str *values)
{
	const char *rest = NULL;
	for (size_t i = layout->programs->has_common_head ? 0 : 1; !rest && i < layout->program_count; i++) {
		memset(values, 0, layout->first_trailing * sizeof(*values));
		rest = match_unusual(layout, &layout->programs[i], line, values);
	}
	return rest;
}

/* Skips a label such as the rt= of rt=0.250. The = that ends base64 text is not taken for one. */
static const char *past_label(const char *at, const char *end)
{
	const char *equals = at;
	while (equals < end && (g_ascii_islower(*equals) || *equals == '_'))
		equals++;
	return equals > at && end - equals > 1 && *equals == '=' && equals[1] != '=' && equals[1] != ' ' ? equals + 1
													 : at;
}

/* Reads one value after the template's last field: quoted, bracketed or bare. Returns its end. */
static const char *take_trailing(const char *at, const char *end, struct rf_str *value)
{
	const char *stop;
	if (*at == '"' || *at == '[') {
		stop = *at == '"' ? rf_find_closing_quote(at + 1, end) : rf_find(at, end, ']');
		*value = rf_str_between(at + 1, stop);
		return stop + 1;
	}
	for (stop = at; (stop = rf_find_either(stop, end, ' ', '"')) < end;) {
		if (*stop == '"') /* key="two words" */
			stop = rf_find_closing_quote(stop + 1, end);
		else if (!rf_value_continues(at, stop, end))
			break;
		stop += stop < end;
	}
	*value = rf_str_between(at, stop);
	return stop;
}

static void split_trailing(const struct template_layout *layout, const char *at, const char *end, size_t needed,
			   struct rf_str *values)
{
	size_t first_extra = layout->first_trailing + (layout->combined ? 2 : 0);
	size_t field = layout->first_trailing;
	/* A fast path for combined's referrer and agent. */
	for (const char *quote; field < MIN(needed, first_extra) && end - at > 2 && at[0] == ' ' && at[1] == '"';
	     field++) {
		quote = at[2] == '-' && at[3] == '"' && end - at > 3 ? at + 3 : rf_find_closing_quote(at + 2, end);
		values[field] = rf_str_between(at + 2, quote);
		at = quote + 1;
	}
	for (; field < needed; field++) {
		while (at < end && *at == ' ')
			at++;
		values[field] = (struct rf_str){ 0 };
		if (at < end && (field >= first_extra || *at == '"'))
			at = take_trailing(past_label(at, end), end, &values[field]);
	}
}

int rf_template_split(const rf_layout *base, struct rf_str record, size_t needed, struct rf_split *into)
{
	const struct template_layout *layout = (const void *)base;
	const char *rest = match_first(layout, record, into->values);
	if (G_UNLIKELY(!rest) && !(rest = match_any(layout, record, into->values)))
		return RF_FLAW_SHAPE;
	into->rest = rest;
	if (needed > layout->first_trailing)
		split_trailing(layout, rest, rf_end(record), needed, into->values);
	return RF_RECORD_READ;
}

/* Each _in_all function moves the cursors on, and returns the records that do not match. */
__attribute__((always_inline)) static inline rf_record_set
match_part_in_all(common_part *match, struct rf_record_cursors *cursors, struct rf_str *values, size_t width)
{
	rf_record_set unusual = 0;
	for (size_t i = 0, count = cursors->count; i < count; i++, values += width) {
		const char *next = match(cursors->at[i], cursors->end[i], values);
		if (G_UNLIKELY(!next)) {
			next = cursors->end[i];
			unusual |= RF_RECORD_BIT(i);
		}
		cursors->at[i] = next;
	}
	return unusual;
}

__attribute__((flatten, noinline)) static rf_record_set
match_common_in_all(const struct template_layout *layout, struct rf_record_cursors *cursors, struct rf_str *values)
{
	const size_t width = layout->base.names->len;
	struct rf_str *added = values + layout->vhost_field;
	for (size_t i = 0, count = layout->vhost_field ? cursors->count : 0; i < count; i++, added += width)
		added[0] = added[1] = (struct rf_str){ 0 };
	rf_record_set unusual = match_part_in_all(match_address, cursors, values, width);
	unusual |= match_part_in_all(match_user_and_time, cursors, values, width);
	return unusual | match_part_in_all(match_request_and_status, cursors, values, width);
}

static rf_record_set match_prefix_in_all(struct rf_str prefix, struct rf_record_cursors *cursors)
{
	rf_record_set unusual = 0;
	for (size_t i = 0; prefix.len && i < cursors->count; i++) {
		if (rf_str_starts(rf_str_between(cursors->at[i], cursors->end[i]), prefix))
			cursors->at[i] += prefix.len;
		else
			unusual |= RF_RECORD_BIT(i);
	}
	return unusual;
}

/* A fast path for a `simple` step with a few digits, or with text that needs no check. */
__attribute__((always_inline)) static inline rf_record_set match_simple_step_in_all(const struct step step,
										    bool is_number,
										    struct rf_record_cursors *cursors,
										    struct rf_str *value, size_t width)
{
	rf_record_set unusual = 0;
	for (size_t i = 0, count = cursors->count; i < count; i++, value += width) {
		const char *begin = cursors->at[i], *end = cursors->end[i];
		const char *stop = is_number ? begin + rf_count_few_digits(begin)
					     : rf_find_either_or_overrun(begin, end, step.stop, step.stop);
		if (G_LIKELY(stop + step.separator.len <= end) &&
		    G_LIKELY(!((rf_word_at(stop) ^ step.word) & step.mask)) &&
		    G_LIKELY(is_number ? *stop == step.stop || stop == end : stop == begin || stop[-1] != '\\')) {
			*value = rf_str_between(begin, stop);
			cursors->at[i] = stop + step.separator.len;
		} else {
			unusual |= RF_RECORD_BIT(i);
		}
	}
	return unusual;
}

__attribute__((flatten, noinline)) static rf_record_set match_step_in_all(const struct step *step, rf_record_set set,
									  struct rf_record_cursors *cursors,
									  struct rf_str *values, size_t width)
{
	struct rf_str discarded, *column = step->field < width ? values + step->field : &discarded;
	width = step->field < width ? width : 0;
	if (step->simple && step->content == NUMBER && !rf_is_digit(step->stop))
		set &= match_simple_step_in_all(*step, true, cursors, column, width);
	else if (step->simple && (step->content < NUMBER || step->content > STATUS))
		set &= match_simple_step_in_all(*step, false, cursors, column, width);
	rf_record_set unusual = 0;
	RF_EACH_RECORD (i, set) {
		const char *begin = cursors->at[i], *stop = find_stop(step, begin, cursors->end[i]);
		if (G_UNLIKELY(!stop || !fits(step->content, rf_str_between(begin, stop)))) {
			unusual |= RF_RECORD_BIT(i);
			continue;
		}
		column[i * width] = rf_str_between(begin, stop);
		cursors->at[i] = stop + step->separator.len;
	}
	return unusual;
}

rf_record_set rf_template_split_usual(const rf_layout *base, const struct rf_str *records, rf_record_set set,
				      size_t needed, struct rf_split *into)
{
	const struct template_layout *layout = (const void *)base;
	const struct program *program = layout->programs;
	if (program->has_common_head && !program->starts_as_common)
		return 0;
	const size_t width = base->names->len;
	struct rf_record_cursors cursors;
	rf_record_cursors_start(&cursors, records, set);
	set &= ~(program->starts_as_common ? match_common_in_all(layout, &cursors, into->values)
					   : match_prefix_in_all(program->prefix, &cursors));
	for (size_t step = program->starts_as_common ? COMMON_STEPS : 0; set && step < program->step_count; step++)
		set &= ~match_step_in_all(&program->steps[step], set, &cursors, into->values, width);
	RF_EACH_RECORD (i, needed > layout->first_trailing ? set : 0)
		split_trailing(layout, cursors.at[i], cursors.end[i], needed, into->values + i * width);
	return set;
}
