/*
 * Searches for a source's format: it strips any wrappers of log collectors from a sample of lines, then tries text
 * formats, JSON and name=value pairs, then W3C and CSV tables, and last columns with no header.
 */
#include "log/detect/search.h"
#include "log/format/field_guess.h"
#include "log/layout/template_syntax.h"
#include "log/text/messages.h"

#define COLLECTOR_KEY_TRIES 32
#define VOTING_LINES 512

struct rf_detector {
	const struct rf_log_options *options;
	GPtrArray *layouts; /* by format; NULL where it depends on the source */
	GArray *unwrappers;
};

rf_detector *rf_detector_new(const struct rf_log_options *options)
{
	rf_detector *detector = g_new(rf_detector, 1);
	*detector = (rf_detector){ options, g_ptr_array_new_with_free_func((GDestroyNotify)rf_layout_unref),
				   g_array_new(FALSE, FALSE, sizeof(struct rf_unwrapper)) };
	for (const struct rf_format *format = rf_formats; format->name; format++) {
		rf_layout *layout = format->layout ? format->layout() : NULL;
		if (format->templates[0])
			layout = rf_template_layout(format->templates,
						    RF_TEMPLATE_LENIENT | (format->combined ? RF_TEMPLATE_COMBINED : 0),
						    NULL);
		g_ptr_array_add(detector->layouts, layout);
	}
	for (const struct rf_wrapper *wrapper = rf_wrappers; wrapper->name; wrapper++) {
		struct rf_unwrapper unwrapper = rf_unwrapper_new(wrapper);
		g_array_append_val(detector->unwrappers, unwrapper);
	}
	return detector;
}

void rf_detector_free(rf_detector *detector)
{
	for (guint i = 0; i < detector->unwrappers->len; i++)
		rf_layout_unref(g_array_index(detector->unwrappers, struct rf_unwrapper, i).json);
	g_array_unref(detector->unwrappers);
	g_ptr_array_unref(detector->layouts);
	g_free(detector);
}

void rf_detection_clear(struct rf_detection *found)
{
	rf_parser_free(found->parser);
	g_free(found->why_not);
	g_free(found->problem);
	g_strfreev(found->amounts);
	g_strfreev(found->numeric_fields);
	g_free(found->missing_field);
	g_free(found->format);
	g_strfreev(found->mapping);
	g_strfreev(found->hints);
	*found = (struct rf_detection){ 0 };
}

static const rf_layout *layout_to_try(const rf_detector *detector, guint format)
{
	return rf_format_is_called(&rf_formats[format], detector->options->format) ? detector->layouts->pdata[format]
										   : NULL;
}

/*
 * A fast path for best_text_format(): the format that reads every line, if each one before it misses over a tenth.
 * A few lines show that.
 */
static const struct rf_format *clear_text_format(const rf_detector *detector, const struct rf_format_search *search,
						 const GArray *lines)
{
	for (guint i = 0; i < detector->layouts->len && lines->len; i++) {
		const rf_layout *layout = layout_to_try(detector, i);
		size_t misses = 0;
		for (guint line = 0; layout && line < lines->len && misses * 10 <= lines->len; line++)
			misses += layout->split(layout, g_array_index(lines, struct rf_str, line), 0,
						search->batch->split) != RF_RECORD_READ;
		if (layout && misses * 10 <= lines->len)
			return misses ? NULL : &rf_formats[i];
	}
	return NULL;
}

/* A fuller format wins over the plainer one that it extends, unless that reads clearly more lines. */
static const struct rf_format *best_text_format(const rf_detector *detector, const struct rf_format_search *search,
						const GArray *lines, size_t *most)
{
	const struct rf_format *best = clear_text_format(detector, search, lines);
	*most = best ? lines->len : 0;
	for (guint i = 0; i < detector->layouts->len && *most < lines->len; i++) {
		const rf_layout *layout = layout_to_try(detector, i);
		size_t count = layout ? rf_count_fitting(search, layout, lines) : 0;
		if (count * 9 > *most * 10) {
			best = &rf_formats[i];
			*most = count;
		}
	}
	return best;
}

/* best_text_format(), chosen by some lines only, since trying every template on a long head is slow. */
static const struct rf_format *likely_text_format(const rf_detector *detector, const struct rf_format_search *search,
						  const GArray *lines, size_t *most)
{
	if (lines->len <= VOTING_LINES)
		return best_text_format(detector, search, lines, most);
	g_autoptr(GArray) some = g_array_new(FALSE, FALSE, sizeof(struct rf_str));
	/* An odd stride meets both kinds of line where two alternate. */
	for (guint i = 0; i < lines->len; i += lines->len / VOTING_LINES | 1)
		g_array_append_val(some, g_array_index(lines, struct rf_str, i));
	const struct rf_format *format = best_text_format(detector, search, some, most);
	if (format)
		*most = rf_count_fitting(search, detector->layouts->pdata[format - rf_formats], lines);
	return format;
}

static bool try_given(struct rf_format_search *search, const GArray *lines)
{
	const struct rf_log_options *options = search->partial_parser.options;
	const struct rf_format *format = rf_formats;
	while (format->kind != RF_FORMAT_GIVEN)
		format++;
	return rf_count_fitting(search, options->layout, lines) &&
	       rf_try_layout(search, format + options->syntax, options->layout, lines);
}

static bool has_values(const struct rf_field_samples *samples, enum rf_role role)
{
	struct rf_field_rule rule = { 0 };
	rf_guess_fields(&rule, role, samples, RF_PLACE_OWN);
	return rule.count && rf_field_samples_at(samples, rule.terms[0].field)->count;
}

static bool has_request_fields(const struct rf_field_samples *samples)
{
	return has_values(samples, RF_ROLE_REQUEST) || has_values(samples, RF_ROLE_METHOD) +
								       has_values(samples, RF_ROLE_PATH) +
								       has_values(samples, RF_ROLE_STATUS) >=
							       2;
}

/* Many programs write their messages as pairs, so a time alone does not make an access log. */
static bool shows_requests(const struct rf_format_search *search, const struct rf_field_samples *samples)
{
	const struct rf_log_options *options = search->partial_parser.options;
	static const enum rf_role parts[] = { RF_ROLE_METHOD, RF_ROLE_PATH, RF_ROLE_STATUS };
	size_t count = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		count += options->fields[parts[i]] || has_values(samples, parts[i]);
	return count >= 2 || options->format || options->fields[RF_ROLE_REQUEST] ||
	       has_values(samples, RF_ROLE_REQUEST) || rf_has_fields(samples, "req status");
}

/* Returns LTSV or logfmt, and fills `samples`, if that reads more lines than the other formats did; else NULL. */
static const struct rf_format *format_of_pairs(const struct rf_format_search *search, const GArray *lines,
					       size_t read_by_others, struct rf_field_samples *samples)
{
	static const enum rf_format_kind kinds[] = { RF_FORMAT_LTSV, RF_FORMAT_LOGFMT };
	for (size_t i = 0; i < G_N_ELEMENTS(kinds) && 2 * read_by_others < lines->len; i++) {
		rf_field_samples_clear(samples);
		if (rf_field_samples_of_records(samples, rf_format_visitor(kinds[i]), lines, search->batch->split) >
			    read_by_others &&
		    shows_requests(search, samples))
			return rf_format_shown(search, kinds[i], samples);
	}
	return NULL;
}

static bool has_markers(const struct rf_format_search *search, const struct rf_field_samples *samples)
{
	const struct rf_format *format = rf_format_shown(search, RF_FORMAT_JSON, samples);
	return format && format->marker_fields && rf_has_fields(samples, format->marker_fields);
}

/*
 * Finds the key under which a collector has put a gateway's fields, if they are not at the top, and nests the samples.
 */
static void find_collector_key(const struct rf_format_search *search, struct rf_field_samples *samples)
{
	if (has_markers(search, samples))
		return;
	bool requests_at_top = has_values(samples, RF_ROLE_STATUS) || has_request_fields(samples);
	const char *previous = "";
	for (int i = 0, tries = 0; i < (int)samples->fields->len && tries < COLLECTOR_KEY_TRIES; i++) {
		const char *name = rf_field_samples_at(samples, i)->name;
		for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
			struct rf_str key = rf_str_between(name, dot + 1);
			if (rf_str_starts(rf_str_of(previous), key))
				continue;
			tries++;
			rf_field_samples_nest(samples, key);
			if (has_markers(search, samples) || (!requests_at_top && has_request_fields(samples)))
				return;
		}
		previous = name;
	}
	if (samples->collector_key.len)
		rf_field_samples_nest(samples, RF_STR(""));
}

/* Tries the formats that need no header line. */
static bool try_lines(const rf_detector *detector, struct rf_format_search *search, const GArray *lines)
{
	if (detector->options->layout)
		return try_given(search, lines);
	if (search->by_values)
		return rf_try_columns(search, lines);
	size_t fitting;
	const struct rf_format *format = likely_text_format(detector, search, lines, &fitting);
	g_auto(rf_field_samples) samples;
	size_t objects = rf_field_samples_of_records(&samples, rf_json_visit, lines, search->batch->split);
	g_auto(rf_field_samples) pairs = { 0 };
	const struct rf_format *paired = format_of_pairs(search, lines, MAX(objects, fitting), &pairs);
	if (paired) /* a short head may lack the caller's field */
		return search->head.thorough && rf_try_format(search, paired, NULL, &pairs);
	if (!format && 2 * objects < lines->len && lines->len > VOTING_LINES)
		format = best_text_format(detector, search, lines, &fitting); /* requests may be rare among messages */
	if (objects <= fitting)
		return format && rf_try_layout(search, format, detector->layouts->pdata[format - rf_formats], lines);
	find_collector_key(search, &samples);
	format = rf_format_shown(search, RF_FORMAT_JSON, &samples);
	/* A server's own messages or anonymous requests may fill the first lines, and hide the others' fields. */
	struct rf_field_rule callers = { 0 };
	rf_guess_fields(&callers, RF_ROLE_CALLER, &samples, RF_ANY_PLACE);
	bool anonymous = callers.count == 0 && !detector->options->fields[RF_ROLE_CALLER];
	bool uncertain =
		format && !format->marker_fields && (anonymous || rf_has_fields(&samples, "level msg|message"));
	return format && (!uncertain || search->head.thorough) && rf_try_format(search, format, NULL, &samples);
}

/* The lines without the wrapper, or NULL if most are not in it. */
static GArray *unwrapped_lines(const struct rf_format_search *search, const struct rf_unwrapper *unwrapper,
			       const GArray *lines)
{
	g_autoptr(GArray) inner = g_array_new(FALSE, FALSE, sizeof(struct rf_str));
	for (guint i = 0; i < lines->len; i++) {
		struct rf_unwrapped text = { g_array_index(lines, struct rf_str, i) };
		if (rf_unwrap(unwrapper, &text, search->batch->split))
			g_array_append_val(inner, text.line);
		else if (i >= 4 && inner->len == 0 && !search->head.thorough)
			return NULL;
	}
	return inner->len && 2 * inner->len >= lines->len ? g_steal_pointer(&inner) : NULL;
}

/* Tries the lines inside each wrapper, then as they are. The user's own format may include the wrapper. */
static bool try_wrapped(const rf_detector *detector, struct rf_format_search *search, const GArray *lines)
{
	struct rf_parser *partial_parser = &search->partial_parser;
	for (guint i = 0; partial_parser->wrapper_count < RF_MAX_WRAPPERS && i < detector->unwrappers->len; i++) {
		const struct rf_unwrapper *unwrapper = &g_array_index(detector->unwrappers, struct rf_unwrapper, i);
		g_autoptr(GArray) inner = unwrapped_lines(search, unwrapper, lines);
		if (!inner)
			continue;
		struct rf_framing outer = partial_parser->framing;
		if (unwrapper->wrapper->pieces && partial_parser->wrapper_count == 0 && outer.kind == RF_FRAME_LINES) {
			partial_parser->framing =
				(struct rf_framing){ RF_FRAME_PIECES, .pieces = unwrapper->wrapper->pieces };
			g_autoptr(GArray) joined = rf_sample_lines(search, search->head.text.ptr);
			g_array_unref(inner);
			inner = unwrapped_lines(search, unwrapper, joined);
		}
		partial_parser->wrappers[partial_parser->wrapper_count++] = *unwrapper;
		if (inner && try_wrapped(detector, search, inner))
			return true;
		partial_parser->wrapper_count--;
		partial_parser->framing = outer;
		if (unwrapper->wrapper->always_wraps && !detector->options->layout)
			return false;
	}
	return try_lines(detector, search, lines);
}

/* Whether some JSON object among the first records is not a line of its own. */
static bool holds_documents(struct rf_str text)
{
	const char *at = text.ptr, *end = rf_end(text);
	for (int line = 0; line < 4 && at < end; line++) {
		struct rf_frame as_line = rf_frame_line(at, end);
		struct rf_str bare = rf_trim(as_line.record);
		if (rf_starts_like(bare, "[") && rf_starts_like(rf_trim(rf_str_between(bare.ptr + 1, end)), "{"))
			return true;
		if (rf_starts_like(bare, "{")) {
			struct rf_frame frame =
				rf_frame_next(&(struct rf_framing){ RF_FRAME_DOCUMENTS }, bare.ptr, end, true);
			if (rf_trim(frame.record).len != bare.len)
				return true;
		}
		at = as_line.next;
	}
	return rf_starts_like(text, "{") && rf_contains(text, RF_STR("}\n[{")); /* a batch among single objects */
}

static bool try_formats(const rf_detector *detector, struct rf_format_search *search, const GArray *lines)
{
	if (try_wrapped(detector, search, lines))
		return true;
	if (detector->options->layout)
		return false;
	if (rf_try_w3c(search))
		return true;
	bool resembles_format = search->found->why_not;
	if (rf_try_table(search))
		return true;
	search->by_values = true;
	return search->head.thorough && !resembles_format && try_wrapped(detector, search, lines);
}

static bool are_messages(const GArray *lines)
{
	for (guint i = 0; i < lines->len; i++)
		if (!rf_is_gateway_message(rf_trim(g_array_index(lines, struct rf_str, i))))
			return false;
	return lines->len > 0;
}

static bool are_mostly_calls(const GArray *lines)
{
	guint calls = 0;
	for (guint i = 0; i < lines->len; i++) {
		struct rf_str line = rf_trim(g_array_index(lines, struct rf_str, i));
		calls += rf_mentions_call(line) && !rf_is_gateway_message(line);
	}
	return 2 * calls > lines->len;
}

static char *general_cause(const struct rf_format_search *search, const GArray *lines)
{
	const struct rf_log_options *options = search->partial_parser.options;
	struct rf_str text = search->head.text;
	if (rf_text_problem(text))
		return g_strdup(rf_text_problem(text));
	if (rf_trim(text).len == 0)
		return g_strdup("it is empty");
	if (memchr(text.ptr, '\0', MIN(text.len, 4096)))
		return g_strdup("it is a binary file, not a log");
	if (text.len > RF_MAX_LINE_BYTES && !memchr(text.ptr, '\n', RF_MAX_LINE_BYTES))
		return g_strdup("its first line is longer than 16 MiB");
	if (search->found->why_not)
		return g_strdup(search->found->why_not);
	if (are_messages(lines))
		return g_strdup_printf("it holds no request, only %u other record%s (such as a server's own messages)",
				       lines->len, lines->len == 1 ? "" : "s");
	if (options->layout)
		return g_strdup_printf("no line matches %s (compare it with a line, field by field)",
				       options->syntax == RF_SYNTAX_REGEX ? "--regex" : "--log-format");
	if (options->format)
		return g_strdup_printf(
			"no line is in the format %s (leave out --format, or describe the lines with --log-format)",
			options->format);
	return g_strdup("no line is in a known log format (describe the lines with --log-format or --regex; a CSV file "
			"needs a header row)");
}

void rf_detect(const rf_detector *detector, struct rf_head head, struct rf_batch *batch, struct rf_detection *found)
{
	*found = (struct rf_detection){ 0 };
	struct rf_format_search search = { head, batch, { .options = detector->options }, found };
	if (!detector->options->layout && holds_documents(head.text))
		search.partial_parser.framing.kind = RF_FRAME_DOCUMENTS;
	g_autoptr(GArray) records = search.records = rf_head_records(&search, head.text.ptr);
	g_autoptr(GArray) lines = rf_sample_records(&search, records);
	bool known = !rf_text_problem(head.text) && try_formats(detector, &search, lines);
	char *why_not = known ? NULL : general_cause(&search, lines);
	g_free(found->why_not);
	found->why_not = why_not;
	found->seems_to_hold_requests =
		!known && head.thorough && !found->holds_other_records && are_mostly_calls(lines);
	rf_arena_reset(&batch->split->arena);
}
