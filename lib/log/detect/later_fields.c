/* Samples the last lines of a chunk, and guesses the roles of the fields that its parser does not know. */
#include "log/detect/later_fields.h"

#include "log/format/field_guess.h"

#define LAST_LINES 4

/* These say whose budget a request uses, how much of it, and whether requests are missing. */
static const enum rf_role watched_roles[] = { RF_ROLE_CALLER, RF_ROLE_TIER, RF_ROLE_ORG, RF_ROLE_COST,
					      RF_ROLE_SAMPLE_RATE };

/*
 * Sampling a record that names its fields is slow, so that is done only for a missing caller or a likely sample rate.
 * The names of most such rates have "Sample" or "sample" in them.
 */
static bool may_gain_fields(const struct rf_parser *parser, struct rf_str lines)
{
	if (parser->layout->has_rest)
		return true;
	return rf_format_visitor(parser->format->kind) &&
	       ((parser->head_is_anonymous && !parser->format->marker_fields) ||
		(!parser->mapping.rules[RF_ROLE_SAMPLE_RATE].count && rf_contains(lines, RF_STR("ample"))));
}

static struct rf_str last_lines(struct rf_str text)
{
	const char *end = memrchr(text.ptr, '\n', text.len), *at = end;
	for (int i = 0; at && i < LAST_LINES; i++)
		at = memrchr(text.ptr, '\n', (size_t)(at - text.ptr));
	return rf_str_between(at ? at + 1 : text.ptr, end ? end + 1 : text.ptr);
}

static GArray *unwrapped_lines(const struct rf_parser *parser, struct rf_str text, struct rf_split *split)
{
	GArray *lines = g_array_sized_new(FALSE, FALSE, sizeof(struct rf_str), LAST_LINES);
	for (const char *at = text.ptr; at < rf_end(text);) {
		struct rf_frame frame = rf_frame_line(at, rf_end(text));
		struct rf_unwrapped inner = { frame.record };
		rf_unwrap_record(parser, &inner, split);
		g_array_append_val(lines, inner.line);
		at = frame.next;
	}
	return lines;
}

/* A role gains a field if it had none. A key also outranks the head's users. */
static bool is_gain(const struct rf_parser *parser, enum rf_role role, const struct rf_field_sample *field)
{
	if (!field->count || g_ptr_array_find_with_equal_func(parser->layout->names, field->name, g_str_equal, NULL))
		return false;
	return role == RF_ROLE_CALLER ? parser->head_is_anonymous || rf_caller_kind_of(field) == RF_CALLER_KEY
				      : parser->mapping.rules[role].count == 0;
}

/* Returns NULL if no role has a new field. */
static char *flags_for(const struct rf_parser *parser, const struct rf_field_samples *samples)
{
	g_autoptr(GString) flags = g_string_new("");
	for (const enum rf_role *role = watched_roles; role < watched_roles + G_N_ELEMENTS(watched_roles); role++) {
		struct rf_field_rule rule = { 0 };
		if (parser->options->fields[*role] || (parser->format->marker_fields && *role != RF_ROLE_SAMPLE_RATE))
			continue;
		rf_guess_fields(&rule, *role, samples, samples->takes_labels ? RF_PLACE_LABEL : RF_ANY_PLACE);
		const struct rf_field_sample *field =
			rule.count ? rf_field_samples_at(samples, rule.terms[0].field) : NULL;
		if (!field || !is_gain(parser, *role, field))
			continue;
		g_autofree char *mapping = g_strdup_printf("%s=%s|", rf_role_name(*role), field->name);
		g_autofree char *quoted = g_shell_quote(mapping);
		g_string_append_printf(flags, "%s--field %s", flags->len ? " " : "", quoted);
	}
	return flags->len ? g_strdup(flags->str) : NULL;
}

struct rf_later_fields *rf_find_later_fields(const struct rf_parser *parser, struct rf_str text, int64_t offset,
					     struct rf_batch *batch)
{
	struct rf_str last = last_lines(text);
	if (parser->framing.kind != RF_FRAME_LINES || !may_gain_fields(parser, last))
		return NULL;
	g_autoptr(GArray) lines = unwrapped_lines(parser, last, batch->split);
	g_auto(rf_field_samples) samples;
	if (parser->layout->has_rest) {
		/* A parser's layout fills only the fields that have a role, so those get no samples. */
		g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(struct rf_str));
		rf_field_samples_of_layout(&samples, parser->layout, none, batch->split);
		rf_field_samples_add_labels(&samples, parser->layout, lines);
	} else {
		rf_field_samples_of_records(&samples, rf_format_visitor(parser->format->kind), lines, batch->split);
	}
	char *flags = samples.open_ended ? flags_for(parser, &samples) : NULL;
	if (!flags)
		return NULL;
	struct rf_later_fields later = { offset, g_string_new_len(text.ptr, (gssize)text.len), flags };
	return g_memdup2(&later, sizeof(later));
}

void rf_later_fields_free(struct rf_later_fields *later)
{
	if (!later)
		return;
	g_string_free(later->lines, TRUE);
	g_free(later->flags);
	g_free(later);
}
