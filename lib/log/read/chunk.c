/* Runs the loop over a chunk's records: parses each, counts it by day or by flaw, and delivers full blocks. */
#include "log/read/chunk.h"

#include "log/read/url_columns.h"

/* The state of one chunk's parsing. */
struct chunk_state {
	struct rf_chunk_parser *chunk_parser;
	const struct rf_chunk *chunk;
	size_t needed, needed_in_full;
	int64_t body_offset; /* in the source: records before it are a table's title or header */
	struct rf_span span;
	int64_t block_offset; /* of the first row not yet delivered, or RF_ABSENT */
	struct rf_source_day *day; /* of the latest request */
	int64_t day_begin_us;
	bool guesses_refusals; /* nothing but the status 429 tells them */
	bool stopped;
};

static void deliver(struct chunk_state *state, bool unfinished)
{
	if (state->block_offset == RF_ABSENT)
		return;
	struct rf_chunk_parser *chunk_parser = state->chunk_parser;
	struct rf_delivery delivery = { .origin = state->chunk->source->origin,
					.unfinished = unfinished,
					.worker = chunk_parser->worker };
	delivery.block =
		rf_block_builder_take(chunk_parser->builder, &chunk_parser->work.split, &delivery.identity_samples);
	delivery.origin.source = state->chunk->source;
	delivery.origin.offset = (uint64_t)state->block_offset;
	state->block_offset = RF_ABSENT;
	state->stopped =
		state->stopped || !chunk_parser->reading->sink.deliver(chunk_parser->reading->sink.context, &delivery);
}

static void count_flaw(struct chunk_state *state, enum rf_flaw flaw, int64_t line)
{
	struct rf_chunk_counts *counts = &state->chunk_parser->counts;
	if (counts->flaws[flaw] < RF_SOURCE_EXAMPLES)
		counts->flaw_lines[flaw][counts->flaws[flaw]] = line;
	counts->flaws[flaw]++;
	if (state->day)
		state->day->unreadable++;
	else
		counts->early_flaws++;
}

static inline void count_request(struct chunk_state *state, const struct rf_request *request)
{
	struct rf_chunk_counts *counts = &state->chunk_parser->counts;
	if (!state->day || (uint64_t)(request->arrival_us - state->day_begin_us) >= (uint64_t)RF_DAY_US) {
		counts->last_day = rf_floor_div(request->arrival_us, RF_DAY_US);
		state->day = rf_day_entry(state->chunk_parser->days, counts->last_day);
		state->day_begin_us = counts->last_day * RF_DAY_US;
	}
	state->day->requests++;
	counts->requests++;
	counts->first_us = MIN(counts->first_us, request->arrival_us);
	counts->last_us = MAX(counts->last_us, request->arrival_us);
	counts->resolutions[request->stamp.resolution]++;
	counts->callers[request->caller_kind]++;
	counts->sampled += request->sampled;
	counts->unexplained_503s += request->status == 503 && state->guesses_refusals;
	if (request->caller_kind < RF_CALLER_ADDRESS) {
		counts->identified.begin_us = MIN(counts->identified.begin_us, request->arrival_us);
		counts->identified.end_us = MAX(counts->identified.end_us, request->arrival_us + 1);
	}
	if (request->stamp.zoneless)
		rf_note_zoneless_stamp(counts, request->stamp.time_us);
	state->day->refused += request->logged == RF_LOGGED_REFUSED;
}

__attribute__((noinline)) static void note_health_check(struct chunk_state *state)
{
	struct rf_split *split = &state->chunk_parser->work.split;
	struct rf_url url = rf_url_of(state->chunk->parser, split);
	rf_health_checks_note(&state->chunk_parser->counts.health_checks, rf_split_url(&url).path,
			      rf_role_value(state->chunk->parser, RF_ROLE_AGENT, split));
}

/* A table's last row has every cell, unless it is half-written. */
static bool lacks_cells(const struct chunk_state *state)
{
	const struct rf_parser *parser = state->chunk->parser;
	return parser->header && !state->chunk_parser->work.split.values[parser->layout->names->len - 1].ptr;
}

/* Takes one request from the record, and returns how many copies of it the record holds besides. */
static inline unsigned parse_record(struct chunk_state *state, struct rf_str record, int64_t line, bool unfinished)
{
	struct rf_chunk_parser *chunk_parser = state->chunk_parser;
	const struct rf_chunk *chunk = state->chunk;
	int64_t offset = chunk->offset + (record.ptr - chunk->text.ptr);
	bool identity_sample = rf_is_identity_sample((uint64_t)offset);
	struct rf_request request;
	int outcome = RF_RECORD_OTHER;
	if (offset >= state->body_offset)
		outcome = rf_parse_record(chunk->parser, record,
					  identity_sample || unfinished ? state->needed_in_full : state->needed,
					  &chunk_parser->work, &request);
	if (unfinished && outcome != RF_RECORD_OTHER && outcome != RF_FLAW_LONG_LINE &&
	    (outcome != RF_RECORD_READ || lacks_cells(state)))
		outcome = RF_FLAW_CUT;
	if (outcome == RF_RECORD_OTHER) {
		chunk_parser->counts.other_records++;
		return 0;
	}
	if (outcome != RF_RECORD_READ) {
		count_flaw(state, (enum rf_flaw)outcome, line);
		return 0;
	}
	count_request(state, &request);
	if (identity_sample)
		note_health_check(state);
	if (offset < chunk->resume_offset || request.arrival_us < state->span.begin_us ||
	    request.arrival_us >= state->span.end_us)
		return request.text.further_copies;
	if (state->block_offset == RF_ABSENT)
		state->block_offset = offset;
	if (rf_block_builder_add(chunk_parser->builder, &request, &chunk_parser->work.split, identity_sample) ||
	    unfinished)
		deliver(state, unfinished);
	return request.text.further_copies;
}

static inline void parse_copies(struct chunk_state *state, struct rf_str record, int64_t line, bool unfinished)
{
	for (unsigned copy = 0; parse_record(state, record, line, unfinished) > copy;)
		copy++;
}

/* Parses a group of a container's lines in which long ones are cut into pieces, and stdout and stderr may alternate. */
__attribute__((noinline)) static void parse_streams(struct chunk_state *state, struct rf_str group, int64_t line,
						    bool unfinished)
{
	const struct rf_pieces *pieces = state->chunk->parser->framing.pieces;
	bool open[2] = { false };
	for (const char *at = group.ptr, *end = rf_end(group); at < end; line++) {
		struct rf_frame frame = rf_frame_line(at, end);
		bool stream = pieces->is_stderr(frame.record), starts = !open[stream];
		open[stream] = pieces->is_piece(frame.record);
		if (starts && frame.record.len)
			parse_copies(state, open[stream] ? rf_str_between(frame.record.ptr, end) : frame.record, line,
				     unfinished);
		at = frame.next;
	}
}

/* The fast path for one record on each line. Returns where a last line with no line end begins. */
__attribute__((flatten, noinline)) static const char *parse_whole_lines(struct chunk_state *state, int64_t *lines)
{
	const char *at = state->chunk->text.ptr, *end = rf_end(state->chunk->text);
	int64_t line = 0;
	for (const char *line_end; at < end && (line_end = memchr(at, '\n', (size_t)(end - at))); at = line_end + 1) {
		struct rf_str record = rf_frame_ending(at, line_end, end).record;
		line++;
		if (record.len)
			parse_copies(state, record, line, false);
	}
	*lines = line;
	return at;
}

__attribute__((flatten)) static void parse_records(struct chunk_state *state)
{
	const struct rf_chunk *chunk = state->chunk;
	const struct rf_framing framing =
		chunk->parser ? chunk->parser->framing : (struct rf_framing){ RF_FRAME_LINES };
	bool by_line = framing.kind == RF_FRAME_LINES;
	int64_t lines = 0;
	const char *at = by_line && chunk->parser ? parse_whole_lines(state, &lines) : chunk->text.ptr;
	for (const char *end = rf_end(chunk->text); at < end;) {
		struct rf_frame frame = by_line ? rf_frame_line(at, end) : rf_frame_next(&framing, at, end, true);
		int64_t line = 1 + lines + (by_line ? 0 : rf_count_line_ends(at, frame.record.ptr));
		if (!frame.whole)
			deliver(state, false);
		if (framing.pieces && framing.pieces->is_piece(frame.record))
			parse_streams(state, frame.record, line, !frame.whole && chunk->last);
		else if (frame.record.len && chunk->parser)
			parse_copies(state, frame.record, line, !frame.whole && chunk->last);
		else if (frame.record.len)
			count_flaw(state, RF_FLAW_SHAPE, line);
		lines += by_line ? frame.whole : rf_count_line_ends(at, frame.next);
		at = frame.next;
		if (at == end && end[-1] != '\n' && (chunk->last || !frame.whole))
			lines++;
	}
	state->chunk_parser->counts.lines = lines;
}

bool rf_parse_chunk(struct rf_chunk_parser *parser, const struct rf_chunk *chunk)
{
	struct chunk_state state = { parser, chunk, .span = parser->reading->span, .block_offset = RF_ABSENT };
	parser->counts = (struct rf_chunk_counts){ chunk->offset, .first_us = INT64_MAX, .last_us = INT64_MIN,
						   .last_day = RF_NO_DAY, .identified = { INT64_MAX, INT64_MIN } };
	parser->work.stamps = parser->work.end_stamps = (struct rf_stamp_cache){ 0 };
	g_array_set_size(parser->days, 0);
	if (chunk->parser) {
		state.body_offset = chunk->text_offset + chunk->parser->body_offset;
		const rf_filter *filter = parser->reading->filter;
		state.needed = rf_parser_needed(chunk->parser, parser->reading->fields | (filter ? filter->fields : 0));
		state.guesses_refusals = !chunk->parser->format->refusal_rule &&
					 !chunk->parser->options->statuses_given &&
					 !chunk->parser->mapping.rules[RF_ROLE_VERDICT].count;
		state.needed_in_full = chunk->parser->header ? chunk->parser->layout->names->len
							     : rf_parser_needed(chunk->parser, RF_ALL_FIELDS);
		rf_block_builder_start(parser->builder, chunk->parser);
	}
	parse_records(&state);
	deliver(&state, false);
	rf_arena_reset(&parser->work.split.arena);
	return !state.stopped;
}
