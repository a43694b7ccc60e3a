/*
 * Splits lines by a template such as `$remote_addr [$time_local]`. The template is compiled into one step for each
 * field, and a field runs up to its separator: the literal text that follows it.
 */
#include "log/layout/template_syntax.h"
#include "log/layout/words.h"

#define MOST_TEMPLATES 4
#define EXTRA_FIELDS 16

/* What a field may hold, which decides how its end is found and checked. */
enum content {
	ANYTHING,
	QUOTED, /* may hold \" */
	NUMBER, /* or -, or nothing */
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
};

struct program {
	struct rf_template template;
	struct rf_str prefix;
	struct step *steps;
	size_t step_count;
	bool starts_as_common;
};

struct template_layout {
	rf_layout base;
	struct program programs[MOST_TEMPLATES];
	size_t program_count, first_trailing;
	bool combined;
};

#define COMMON_STEPS 5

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

static inline bool fits(enum content content, struct rf_str value)
{
	if (content == NUMBER && value.len)
		return (rf_is_digit(value.ptr[0]) || value.ptr[0] == '-') &&
		       (rf_is_digit(value.ptr[value.len - 1]) || value.len == 1);
	if (content == STATUS && value.len)
		return value.len == 1 ? *value.ptr == '-' || *value.ptr == '0'
				      : value.len == 3 && rf_starts_like(value, "999");
	return true;
}

/* Returns the end of what matched, or NULL. */
static inline const char *match(const struct program *program, struct rf_str line, struct rf_str *values)
{
	const char *at = line.ptr, *end = line.ptr + line.len;
	const struct step *step = program->steps, *last = step + program->step_count;
	const char *past_common = program->starts_as_common ? match_common(at, end, values) : NULL;
	if (past_common) {
		at = past_common;
		step += COMMON_STEPS;
	} else if (rf_str_starts(line, program->prefix)) {
		at += program->prefix.len;
	} else {
		return NULL;
	}
	for (; step < last; step++) {
		const char *stop = find_stop(step, at, end);
		if (!stop || !fits(step->content, rf_str_between(at, stop)))
			return NULL;
		values[step->field] = rf_str_between(at, stop);
		at = stop + step->separator.len;
	}
	return at;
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
	const char *rest = NULL;
	for (size_t i = 0; !rest; i++) {
		if (i == layout->program_count)
			return RF_FLAW_SHAPE;
		if (i > 0)
			memset(into->values, 0, layout->first_trailing * sizeof(*into->values));
		rest = match(&layout->programs[i], record, into->values);
	}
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
	if (rf_is_among(name, "body_bytes_sent bytes_sent bytes_received request_length request_time msec duration "
			      "duration_us request_count request_processing_time"))
		return NUMBER;
	if (part->separator->str[0] == '"')
		return QUOTED;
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

static void compile(struct template_layout *layout, struct program *program)
{
	const struct rf_template_part *parts = (const void *)program->template.parts->data;
	program->prefix = rf_str_of(parts[0].separator->str);
	program->step_count = program->template.parts->len - 1;
	program->steps = g_new0(struct step, program->step_count);
	for (size_t i = 0; i < program->step_count; i++) {
		const struct rf_template_part *part = &parts[i + 1];
		struct step *step = &program->steps[i];
		*step = (struct step){ .mask = rf_word_mask(part->separator->len),
				       .separator = rf_str_of(part->separator->str),
				       .field = field_of(layout, part->name),
				       .least_bytes = part->least_bytes,
				       .content = content_of(part),
				       .stop = ' ' };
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

rf_layout *rf_template_layout(const char *const *texts, bool combined, GError **error)
{
	struct template_layout *layout = rf_layout_new(sizeof(*layout));
	g_autoptr(rf_layout) base = &layout->base;
	base->split = split_template;
	base->clear = clear_template;
	base->has_rest = true;
	for (; *texts; texts++) {
		g_assert(layout->program_count < MOST_TEMPLATES);
		struct program *program = &layout->programs[layout->program_count++];
		if (!rf_template_parse(*texts, &program->template, error))
			return NULL;
		compile(layout, program);
	}
	layout->first_trailing = base->names->len;
	layout->combined = combined;
	if (combined) {
		rf_layout_add(base, "http_referer");
		rf_layout_add(base, "http_user_agent");
	}
	for (int extra = 1; extra <= EXTRA_FIELDS; extra++) {
		g_autofree char *name = g_strdup_printf("extra%d", extra);
		rf_layout_add(base, name);
	}
	return g_steal_pointer(&base);
}
