/* However a stream of requests is cut into overlapping exports, each request is left once, and none is lost. */
#include "duplicates/duplicates.h"

#include "base/random.h"

#define ROUNDS 300
#define LEAST_OVERLAP_ROWS 12

struct request {
	int64_t arrival_us;
	uint32_t caller;
	uint8_t signature;
};

/* One gateway's log. Some lines are written late, and some calls are sent twice at once. */
static GArray *make_stream(GRand *random, int64_t resolution_us)
{
	GArray *stream = g_array_new(false, false, sizeof(struct request));
	int mean_gap_ms = 1 << g_rand_int_range(random, 4, 13), callers = g_rand_int_range(random, 5, 200);
	int64_t now_us = 0;
	for (int count = g_rand_int_range(random, 6000, 9000); (int)stream->len < count;) {
		now_us += g_rand_int_range(random, 0, 2 * mean_gap_ms) * RF_MS_US;
		int64_t late_us =
			g_rand_int_range(random, 0, 20) ? 0 : g_rand_int_range(random, 0, mean_gap_ms) * RF_MS_US;
		struct request request = { (now_us - late_us) / resolution_us * resolution_us,
					   .caller = (uint32_t)g_rand_int_range(random, 0, callers),
					   .signature = (uint8_t)g_rand_int_range(random, 1, 128) };
		for (int times = g_rand_int_range(random, 0, 30) ? 1 : 2; times > 0; times--)
			g_array_append_val(stream, request);
	}
	return stream;
}

struct input {
	GRand *random;
	rf_trace *trace;
	GPtrArray *sources;
	struct rf_origin origin; /* of the source that is being written */
	int64_t resolution_us, rows;
};

static void start_source(struct input *input)
{
	struct rf_source *source = rf_source_new("export");
	source->resolution_us = input->resolution_us;
	source->has_signatures = true;
	g_ptr_array_add(input->sources, source);
	input->origin = (struct rf_origin){ g_rand_int(input->random), .source = source };
}

static void write_export(struct input *input, const GArray *stream, int begin, int end, bool newest_first)
{
	g_autofree struct rf_block *block =
		rf_block_new(RF_WITH(ARRIVAL) | RF_WITH(CALLER) | RF_WITH(SIGNATURE), RF_BLOCK_ROWS);
	for (int done = 0; done < end - begin; input->origin.offset++) {
		block->count = (size_t)g_rand_int_range(input->random, 500, 3000);
		block->count = MIN(block->count, (size_t)(end - begin - done));
		for (size_t row = 0; row < block->count; row++, done++) {
			struct request request =
				g_array_index(stream, struct request, newest_first ? end - 1 - done : begin + done);
			block->arrival_us[row] = request.arrival_us;
			block->callers[row] = rf_names_add(rf_trace_names(input->trace, RF_FIELD_CALLER),
							   rf_str_of(rf_count_words(request.caller).text));
			block->signature[row] = request.signature;
		}
		rf_trace_append(input->trace, block, input->origin);
	}
	input->rows += end - begin;
}

/* Each export ends later than the one before. It begins where that ended, or some way back. */
static void write_exports(struct input *input, const GArray *stream)
{
	bool joined = g_rand_boolean(input->random), mixed = g_rand_boolean(input->random);
	int64_t span_us = g_array_index(stream, struct request, stream->len - 1).arrival_us;
	/* Within one file, stamps in whole seconds must be seen to go back. */
	int64_t rows_in_seconds =
		joined && input->resolution_us == RF_SECOND_US ? 3 * RF_SECOND_US * stream->len / span_us : 0;
	int least_overlap = LEAST_OVERLAP_ROWS + (int)rows_in_seconds;
	for (int end = 0, begin = 0, length = (int)stream->len; end < length;) {
		int overlap =
			least_overlap + g_rand_int_range(input->random, 0, 1 << g_rand_int_range(input->random, 0, 12));
		int next = end - begin > overlap + least_overlap && g_rand_int_range(input->random, 0, 5)
				   ? end - overlap
				   : end;
		if (end == 0 || !joined)
			start_source(input);
		begin = next;
		end += g_rand_int_range(input->random, 2000, 4000);
		end = end + 2000 > length ? length : end;
		write_export(input, stream, begin, end, mixed && g_rand_boolean(input->random));
	}
}

/* Either of two equal requests may be the one that is kept, so only their contents are hashed. */
static uint64_t hash_request(int64_t arrival_us, uint8_t signature)
{
	return rf_mix((uint64_t)arrival_us, signature);
}

static uint64_t hash_trace(const rf_trace *trace)
{
	const struct rf_segments *segments = rf_trace_segments(trace);
	g_autofree void *buffer = g_malloc(rf_columns_bytes(RF_ALL_FIELDS, RF_BLOCK_ROWS));
	uint64_t sum = 0;
	for (size_t index = 0; index < segments->list->len; index++) {
		struct rf_block block = rf_segment_read(segments, index, RF_ALL_FIELDS, buffer);
		for (size_t row = 0; row < block.count; row++)
			sum += hash_request(block.arrival_us[row], block.signature[row]);
	}
	return sum;
}

static void check_round(guint32 seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autoptr(rf_trace) trace =
		rf_trace_new(0, (struct rf_resources){ 1 + seed % 3, seed % 4 ? 1 << 28 : 1 << 18 });
	rf_trace_keep_also(trace, RF_DUPLICATE_FIELDS);
	g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func((GDestroyNotify)rf_source_free);
	struct input input = { random, trace, sources,
			       .resolution_us = g_rand_boolean(random) ? RF_SECOND_US : RF_MS_US };
	int64_t requests = 0;
	uint64_t expected = 0;
	for (int replicas = g_rand_int_range(random, 1, 4); replicas > 0; replicas--) {
		g_autoptr(GArray) stream = make_stream(random, input.resolution_us);
		write_exports(&input, stream);
		requests += stream->len;
		for (guint index = 0; index < stream->len; index++)
			expected += hash_request(g_array_index(stream, struct request, index).arrival_us,
						 g_array_index(stream, struct request, index).signature);
	}
	g_autoptr(GArray) undecided = rf_undecided_list_new();
	int64_t copies = rf_duplicates_drop(trace, undecided);
	g_assert_true(rf_trace_seal(trace, NULL));
	if (rf_trace_summary(trace)->requests != requests || hash_trace(trace) != expected ||
	    copies != input.rows - requests)
		g_test_fail_printf("seed %u: %" G_GINT64_FORMAT " requests are left of %" G_GINT64_FORMAT, seed,
				   rf_trace_summary(trace)->requests, requests);
}

static void test_exports(void)
{
	for (guint32 seed = 0; seed < ROUNDS; seed++)
		check_round(seed);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/duplicates/exports", test_exports);
	return g_test_run();
}
