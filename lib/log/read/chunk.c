/* Runs the loop over a chunk's records: parses them in batches, counts each by day or by flaw, and delivers blocks. */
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
	bool unfinished; /* the batch holds only a source's last record, which may be half-written */
	bool stopped;
	int64_t offsets[RF_BATCH_RECORDS], lines[RF_BATCH_RECORDS]; /* of the batch's records */
};

static void deliver(struct chunk_state *state)
{
	if (state->block_offset == RF_ABSENT)
		return;
	struct rf_chunk_parser *chunk_parser = state->chunk_parser;
	struct rf_delivery delivery = { .origin = state->chunk->source->origin,
					.unfinished = state->unfinished,
					.worker = chunk_parser->worker };
	struct rf_block block = rf_block_builder_take(chunk_parser->builder, &delivery.identity_samples);
	delivery.block = &block;
	delivery.origin.source = state->chunk->source;
	delivery.origin.offset = (uint64_t)state->block_offset;
	state->block_offset = RF_ABSENT;
	state->stopped =
		state->stopped || !chunk_parser->reading->sink.deliver(chunk_parser->reading->sink.context, &delivery);
}

static int64_t offset_of(const struct chunk_state *state, const struct rf_request *request)
{
	return state->offsets[request - state->chunk_parser->batch->requests];
}

static void add_to_blocks(struct chunk_state *state, const struct rf_request *const *requests, size_t count)
{
	rf_block_builder *builder = state->chunk_parser->builder;
	for (size_t added; count > 0; requests += added, count -= added) {
		if (state->block_offset == RF_ABSENT)
			state->block_offset = offset_of(state, *requests);
		added = MIN(count, rf_block_builder_room(builder));
		rf_block_builder_add(builder,
				     (struct rf_chosen_requests){ state->chunk_parser->batch, requests, added });
		if (rf_block_builder_room(builder) == 0)
			deliver(state);
	}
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

__attribute__((noinline)) static void enter_day(struct chunk_state *state, int64_t arrival_us)
{
	int64_t day = state->chunk_parser->counts.last_day = rf_floor_div(arrival_us, RF_DAY_US);
	state->day = rf_day_entry(state->chunk_parser->days, day);
	state->day_begin_us = day * RF_DAY_US;
}

__attribute__((noinline)) static void note_health_checks(struct chunk_state *state, struct rf_chosen_requests samples)
{
	const struct rf_picker agent = rf_picker_of(samples.batch, RF_ROLE_AGENT);
	struct rf_url urls[RF_BATCH_RECORDS];
	rf_pick_urls(samples, urls);
	for (size_t i = 0; i < samples.count; i++)
		rf_health_checks_note(&state->chunk_parser->counts.health_checks, rf_split_url(&urls[i]).path,
				      agent.is_mapped ? rf_pick(agent, samples.requests[i]) : RF_STR(""));
}

/* Returns the span of their arrivals. */
static struct rf_span count_requests(struct chunk_state *state, const struct rf_request *const *requests, size_t count)
{
	struct rf_chunk_counts *counts = &state->chunk_parser->counts;
	int64_t first_us = INT64_MAX, last_us = INT64_MIN, unavailable = 0;
	struct rf_span identified = counts->identified;
	const struct rf_request *samples[RF_BATCH_RECORDS];
	size_t sample_count = 0;
	if (!state->day)
		enter_day(state, requests[0]->arrival_us);
	for (size_t i = 0; i < count; i++) {
		const struct rf_request *request = requests[i];
		int64_t arrival_us = request->arrival_us;
		if (G_UNLIKELY((uint64_t)(arrival_us - state->day_begin_us) >= (uint64_t)RF_DAY_US))
			enter_day(state, arrival_us);
		state->day->requests++;
		first_us = MIN(first_us, arrival_us);
		last_us = MAX(last_us, arrival_us);
		counts->resolutions[request->stamp.resolution]++;
		counts->callers[request->caller_kind]++;
		if (G_UNLIKELY(arrival_us < identified.begin_us) && request->caller_kind < RF_CALLER_ADDRESS)
			identified.begin_us = arrival_us;
		int64_t identified_end_us = request->caller_kind < RF_CALLER_ADDRESS ? arrival_us + 1 : INT64_MIN;
		identified.end_us = MAX(identified.end_us, identified_end_us);
		state->day->refused += request->logged == RF_LOGGED_REFUSED;
		unavailable += request->status == 503;
		if (G_LIKELY(!(request->stamp.zoneless | request->sampled | request->is_identity_sample)))
			continue;
		counts->sampled += request->sampled;
		if (request->stamp.zoneless)
			rf_note_zoneless_stamp(counts, request->stamp.time_us);
		if (request->is_identity_sample)
			samples[sample_count++] = request;
	}
	if (sample_count)
		note_health_checks(state,
				   (struct rf_chosen_requests){ state->chunk_parser->batch, samples, sample_count });
	counts->requests += (int64_t)count;
	counts->first_us = MIN(counts->first_us, first_us);
	counts->last_us = MAX(counts->last_us, last_us);
	counts->unexplained_503s += state->guesses_refusals ? unavailable : 0;
	counts->identified = identified;
	return (struct rf_span){ first_us, last_us + 1 };
}

/* Counts the requests, and adds those to blocks that are new and lie in the span. */
__attribute__((noinline)) static void take_requests(struct chunk_state *state, const struct rf_request **requests,
						    size_t count)
{
	if (count == 0)
		return;
	struct rf_span arrivals = count_requests(state, requests, count), span = state->span;
	int64_t resume_offset = state->chunk->resume_offset;
	if (arrivals.begin_us < span.begin_us || arrivals.end_us > span.end_us ||
	    offset_of(state, *requests) < resume_offset) {
		size_t kept = 0;
		for (size_t i = 0; i < count; i++)
			if (offset_of(state, requests[i]) >= resume_offset &&
			    requests[i]->arrival_us >= span.begin_us && requests[i]->arrival_us < span.end_us)
				requests[kept++] = requests[i];
		count = kept;
	}
	add_to_blocks(state, requests, count);
}

/* A table's last row has every cell, unless it is half-written. */
static bool is_cut(const struct rf_parser *parser, const struct rf_request *request)
{
	if (request->outcome != RF_RECORD_READ)
		return request->outcome != RF_RECORD_OTHER && request->outcome != RF_FLAW_LONG_LINE;
	return parser->header && !request->values[parser->layout->names->len - 1].ptr;
}

__attribute__((noinline)) static void finish_batch(struct chunk_state *state)
{
	struct rf_batch *batch = state->chunk_parser->batch;
	if (batch->count == 0)
		return;
	for (size_t i = 0; i < batch->count; i++)
		if (G_UNLIKELY(rf_is_identity_sample((uint64_t)state->offsets[i])))
			batch->identity_samples |= RF_RECORD_BIT(i);
	rf_batch_parse(batch, state->needed, state->needed_in_full);
	if (state->unfinished)
		for (struct rf_request *request = batch->requests; request < batch->requests + batch->count; request++)
			request->outcome = is_cut(batch->parser, request) ? RF_FLAW_CUT : request->outcome;
	const struct rf_request *requests[RF_BATCH_RECORDS];
	size_t count = 0;
	for (const struct rf_request *request = batch->requests, *end = request + batch->count; request < end;
	     request++) {
		if (G_LIKELY(request->outcome == RF_RECORD_READ && !request->text.further_copies)) {
			requests[count++] = request;
		} else if (request->outcome == RF_RECORD_OTHER) {
			state->chunk_parser->counts.other_records++;
		} else {
			/* A flaw belongs to the day of the request before it. */
			take_requests(state, requests, count);
			count = 0;
			if (request->outcome != RF_RECORD_READ)
				count_flaw(state, request->outcome, state->lines[request - batch->requests]);
			for (unsigned copy = 0;
			     request->outcome == RF_RECORD_READ && copy <= request->text.further_copies; copy++)
				take_requests(state, (const struct rf_request *[]){ request }, 1);
		}
	}
	take_requests(state, requests, count);
	rf_batch_empty(batch);
	rf_arena_reset(&batch->split->arena);
}

static inline void add_record(struct chunk_state *state, struct rf_str record, int64_t line)
{
	struct rf_batch *batch = state->chunk_parser->batch;
	int64_t offset = state->chunk->offset + (record.ptr - state->chunk->text.ptr);
	if (G_UNLIKELY(offset < state->body_offset)) {
		state->chunk_parser->counts.other_records++;
		return;
	}
	state->offsets[batch->count] = offset;
	state->lines[batch->count] = line;
	batch->records[batch->count++] = record;
	if (batch->count == RF_BATCH_RECORDS)
		finish_batch(state);
}

/* Parses a group of a container's lines in which long ones are cut into pieces, and stdout and stderr may alternate. */
__attribute__((noinline)) static void parse_streams(struct chunk_state *state, struct rf_str group, int64_t line)
{
	const struct rf_pieces *pieces = state->chunk->parser->framing.pieces;
	bool open[2] = { false };
	for (const char *at = group.ptr, *end = rf_end(group); at < end; line++) {
		struct rf_frame frame = rf_frame_line(at, end);
		bool stream = pieces->is_stderr(frame.record), starts = !open[stream];
		open[stream] = pieces->is_piece(frame.record);
		if (starts && frame.record.len)
			add_record(state, open[stream] ? rf_str_between(frame.record.ptr, end) : frame.record, line);
		at = frame.next;
	}
}

/* The fast path for one record on each line. Returns where a last line with no line end begins. */
__attribute__((flatten, noinline)) static const char *parse_whole_lines(struct chunk_state *state, int64_t *lines)
{
	const char *at = state->chunk->text.ptr, *end = rf_end(state->chunk->text);
	int64_t line = 0;
	uint16_t offsets[RF_LINE_END_SEARCH_BYTES + 1];
	for (const char *part = at; part < end; part += MIN(end - part, RF_LINE_END_SEARCH_BYTES)) {
		size_t count = rf_find_line_ends(
			(struct rf_str){ part, MIN((size_t)(end - part), RF_LINE_END_SEARCH_BYTES) }, offsets);
		for (size_t i = 0; i < count; at = part + offsets[i++] + 1) {
			struct rf_str record = rf_frame_ending(at, part + offsets[i], end).record;
			line++;
			if (G_LIKELY(record.len))
				add_record(state, record, line);
		}
	}
	*lines = line;
	return at;
}

/* A record with no end gets a block of its own, since a later ingest may replace it. */
static void start_open_record(struct chunk_state *state)
{
	finish_batch(state);
	deliver(state);
	state->unfinished = state->chunk->last;
	if (state->unfinished)
		state->needed = state->needed_in_full;
}

static void parse_records(struct chunk_state *state)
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
			start_open_record(state);
		if (framing.pieces && framing.pieces->is_piece(frame.record))
			parse_streams(state, frame.record, line);
		else if (frame.record.len && chunk->parser)
			add_record(state, frame.record, line);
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
	rf_batch_start(parser->batch, chunk->parser);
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
	finish_batch(&state);
	deliver(&state);
	return !state.stopped;
}
