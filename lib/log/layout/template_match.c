/*
 * Splits lines by a template such as `$remote_addr [$time_local]`. The template is compiled into one step for each
 * field, and a field runs up to its separator: the literal text that follows it.
 */
#include "log/layout/common_head.h"
#include "log/layout/template_syntax.h"
#include "log/text/value_kinds.h"

#define MOST_TEMPLATES 4
#define EXTRA_FIELDS 16

/* What a field may hold, which decides how its end is found and checked. */
enum content {
	ANYTHING,
	QUOTED, /* may hold \" */
	NUMBER, /* or -, or nothing */
	LAST_NUMBER, /* of a row of numbers: if another follows, one was added, and nothing tells which */
	WORD, /* starts with no digit */
	STATUS,
	SPACED, /* ends at a space but may hold some: a list, or `Bearer TOKEN` */
	REST, /* at the end of the line, and may hold spaces */
};

struct step {
	uint64_t word, mask; /* the first eight bytes of `separator` */
	struct rf_str separator;
	size_t field, least_bytes;
	enum content content;
	char stop; /* the byte to look for */
	bool simple; /* `word` is the whole separator, and only a backslash can escape it */
	bool was_quoted; /* in a lenient program: the template has quotes around the field */
};

struct program {
	struct rf_template template;
	struct rf_str prefix;
	struct step *steps;
	size_t step_count;
	bool starts_as_common;
	bool has_common_head; /* it starts `$remote_addr - $remote_user [time]`, and common_head.h may read that part */
	bool lenient; /* any field may be quoted, and a quoted one may be a bare dash */
};

struct template_layout {
	rf_layout base;
	struct program programs[2 * MOST_TEMPLATES];
	size_t program_count, first_trailing;
	size_t vhost_field; /* and after it X-Forwarded-For, where the common head has them */
	bool combined;
};

#define COMMON_STEPS 5
#define HEAD_STEPS 3

/*
 * A fast path for the first COMMON_STEPS fields of the Common Log Format, with which most templates start. Returns
 * their end, or NULL for an unusual line, which the general steps then match.
 */
static inline const char *match_common(const char *at, const char *end, struct rf_str *values)
{
	const char *address_end = rf_find(at, end, ' '), *user = address_end + 3;
	if (end - address_end < 40 || memcmp(address_end, " - ", 3) != 0)
		return NULL;
	const char *user_end = rf_find(user, end, ' '), *time = user_end + 2, *request = time + 29;
	if (request > end || user_end[1] != '[' || memcmp(time + 26, "] \"", 3) != 0)
		return NULL;
	const char *quote = rf_find(request, end, '"');
	if (end - quote < 6 || quote[-1] == '\\' || quote[1] != ' ' || quote[5] != ' ' || !rf_is_digit(quote[2]) ||
	    !rf_is_digit(quote[3]) || !rf_is_digit(quote[4]))
		return NULL;
	values[0] = rf_str_between(at, address_end);
	values[1] = rf_str_between(user, user_end);
	values[2] = (struct rf_str){ time, 26 };
	values[3] = rf_str_between(request, quote);
	values[4] = (struct rf_str){ quote + 2, 3 };
	return quote + 6;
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

static const char *match_leniently(const struct step *step, const struct step *last, const char *at, const char *end,
				   struct rf_str *values)
{
	for (; at && step < last; step++) {
		if (at == end || *at != '"' || step->content == QUOTED) {
			at = match_strictly(step, step + 1, at, end, values);
			if (at && (step->was_quoted ? !rf_str_equal(values[step->field], RF_STR("-"))
						    : !values[step->field].len))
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
		if (rf_str_starts(rf_str_between(at, end), RF_STR(" \"")))
			rest = match_from(program, HEAD_STEPS, at + 2, end, values);
	}
	return rest;
}

__attribute__((noinline)) static const char *match_unusual(const struct template_layout *layout,
							   const struct program *program, struct rf_str line,
							   struct rf_str *values)
{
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
	for (size_t field = layout->first_trailing; field < needed; field++) {
		while (at < end && *at == ' ')
			at++;
		values[field] = (struct rf_str){ 0 };
		if (at < end && (field >= first_extra || *at == '"'))
			at = take_trailing(past_label(at, end), end, &values[field]);
	}
}

static int split_template(const rf_layout *base, struct rf_str record, size_t needed, struct rf_split *into)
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

static enum content content_of(const struct rf_template_part *part)
{
	struct rf_str name = rf_str_of(part->name);
	if (rf_is_among(name, "status response_code elb_status_code"))
		return STATUS;
	if (rf_str_equal(name, RF_STR("service_time")) ||
	    (rf_str_equal(name, RF_STR("duration")) && strcmp(part->separator->str, "ms") == 0))
		return LAST_NUMBER;
	if (rf_is_among(name, "body_bytes_sent bytes_sent bytes_received request_length request_time msec duration "
			      "duration_us request_count request_processing_time"))
		return NUMBER;
	if (part->separator->str[0] == '"')
		return QUOTED;
	if (rf_str_equal(name, RF_STR("response_code_details")))
		return WORD;
	if (part->separator->len == 0 && rf_is_among(name, "request http_user_agent"))
		return REST;
	bool before_space = part->separator->len == 0 || part->separator->str[0] == ' ';
	bool spaced = g_str_has_prefix(part->name, "upstream_") || strstr(part->name, "forwarded_for") ||
		      strstr(part->name, "authorization");
	return before_space && spaced ? SPACED : ANYTHING;
}

static bool starts_as_common(const struct program *program)
{
	static const char *const common[COMMON_STEPS] = { " - ", " [", "] \"", "\" ", " " };
	static const enum content contents[COMMON_STEPS] = { ANYTHING, ANYTHING, ANYTHING, QUOTED, STATUS };
	if (program->prefix.len || program->step_count < COMMON_STEPS)
		return false;
	for (size_t i = 0; i < COMMON_STEPS; i++) {
		const struct step *step = &program->steps[i];
		if (step->field != i || step->content != contents[i] || step->least_bytes != (i == 2 ? 26 : 0) ||
		    !rf_str_equal(step->separator, rf_str_of(common[i])))
			return false;
	}
	return true;
}

/* Only the first template adds fields, and a name that comes twice is taken the first time. */
static size_t field_of(struct template_layout *layout, const char *name)
{
	guint field;
	bool known = g_ptr_array_find_with_equal_func(layout->base.names, name, g_str_equal, &field);
	if (layout->program_count == 1)
		return known ? RF_MAX_FIELDS : rf_layout_add(&layout->base, name);
	return known ? field : RF_MAX_FIELDS;
}

/* Takes the quotes around a field out of the template. The request keeps its own, which tell formats apart. */
static bool unquote(struct rf_template_part *part)
{
	GString *before = part[-1].separator;
	if (!g_str_has_suffix(before->str, "\"") || *part->separator->str != '"' || strcmp(part->name, "request") == 0)
		return false;
	g_string_truncate(before, before->len - 1);
	g_string_erase(part->separator, 0, 1);
	return true;
}

static void compile(struct template_layout *layout, struct program *program)
{
	struct rf_template_part *parts = (void *)program->template.parts->data;
	program->step_count = program->template.parts->len - 1;
	program->steps = g_new0(struct step, program->step_count);
	for (size_t i = 0; program->lenient && i < program->step_count; i++)
		program->steps[i].was_quoted = unquote(&parts[i + 1]);
	program->prefix = rf_str_of(parts[0].separator->str);
	for (size_t i = 0; i < program->step_count; i++) {
		const struct rf_template_part *part = &parts[i + 1];
		struct step *step = &program->steps[i];
		*step = (struct step){ .mask = rf_word_mask(part->separator->len),
				       .separator = rf_str_of(part->separator->str),
				       .field = field_of(layout, part->name),
				       .least_bytes = part->least_bytes,
				       .content = content_of(part),
				       .stop = ' ',
				       .was_quoted = step->was_quoted };
		if (step->separator.len)
			step->stop = *step->separator.ptr;
		step->simple = step->separator.len <= sizeof(step->word) && !step->least_bytes &&
			       step->content != SPACED && step->content != REST;
		memcpy(&step->word, step->separator.ptr, MIN(step->separator.len, sizeof(step->word)));
	}
	program->starts_as_common = starts_as_common(program);
}

static void clear_template(rf_layout *base)
{
	struct template_layout *layout = (void *)base;
	for (size_t i = 0; i < layout->program_count; i++) {
		rf_template_clear(&layout->programs[i].template);
		g_free(layout->programs[i].steps);
	}
}

static bool add_programs(struct template_layout *layout, const char *const *texts, unsigned flags, bool lenient,
			 GError **error)
{
	for (; *texts; texts++) {
		g_assert(layout->program_count < G_N_ELEMENTS(layout->programs));
		struct program *program = &layout->programs[layout->program_count++];
		program->lenient = lenient;
		program->has_common_head =
			flags & RF_TEMPLATE_LENIENT && g_str_has_prefix(*texts, "$remote_addr - $remote_user [");
		if (!rf_template_parse(*texts, &program->template, error))
			return false;
		compile(layout, program);
	}
	return true;
}

rf_layout *rf_template_layout(const char *const *texts, unsigned flags, GError **error)
{
	struct template_layout *layout = rf_layout_new(sizeof(*layout));
	g_autoptr(rf_layout) base = &layout->base;
	base->split = split_template;
	base->clear = clear_template;
	base->has_rest = true;
	if (!add_programs(layout, texts, flags, false, error) ||
	    (flags & RF_TEMPLATE_LENIENT && !add_programs(layout, texts, flags, true, error)))
		return NULL;
	if (layout->programs->has_common_head) {
		layout->vhost_field = rf_layout_add(base, "vhost");
		rf_layout_add(base, "forwarded_for");
	}
	layout->first_trailing = base->names->len;
	layout->combined = flags & RF_TEMPLATE_COMBINED;
	if (layout->combined) {
		rf_layout_add(base, "http_referer");
		rf_layout_add(base, "http_user_agent");
	}
	for (int extra = 1; extra <= EXTRA_FIELDS; extra++) {
		g_autofree char *name = g_strdup_printf("extra%d", extra);
		rf_layout_add(base, name);
	}
	return g_steal_pointer(&base);
}
