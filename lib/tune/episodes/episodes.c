/* Runs the pass that finds episodes and remedies. Few callers have any, so results leave it in a tally. */
#include "tune/episodes/internal.h"

/* The search for remedies in one partition stops after so many decisions, or so many times its rows if that is more. */
#define MOST_DECISIONS 30000000
#define MOST_REPLAYS 16

struct episode_record {
	int64_t start_us, end_us, first_refused_us, requests, refused, logged_refused, hit, given_up, limit, tier;
	struct rf_losses lost;
	int64_t layer;
};

struct caller_record {
	int64_t requests, refused, logged_refused, episode_count, episode_days, listed_count, remedies_skipped;
	int64_t binding;
	struct rf_losses lost;
	struct rf_remedy_record remedies[RF_REMEDY_KINDS];
};

/* A caller's record is followed by its episodes, the chosen one first. */
static int64_t word_key(uint32_t caller, size_t offset_bytes)
{
	return (int64_t)((uint64_t)caller << 31 | offset_bytes / sizeof(int64_t));
}

static size_t episode_offset(size_t index)
{
	return sizeof(struct caller_record) + index * sizeof(struct episode_record);
}

static void write_words(struct rf_tally *tally, int64_t key, const void *words, size_t size_bytes)
{
	for (size_t i = 0; i < size_bytes / sizeof(int64_t); i++)
		rf_tally_add(tally, key + (int64_t)i, ((const int64_t *)words)[i]);
}

static void read_words(const struct rf_tally *tally, int64_t key, void *words, size_t size_bytes)
{
	for (size_t i = 0; i < size_bytes / sizeof(int64_t); i++)
		((int64_t *)words)[i] = rf_tally_get(tally, key + (int64_t)i);
}

static int64_t distance_us(const struct rf_episode *episode, const struct rf_span *at)
{
	if (!at)
		return 0;
	return episode->end_us < at->begin_us ? at->begin_us - episode->end_us
					      : MAX(episode->start_us - (at->end_us - 1), 0);
}

int rf_compare_episodes(const struct rf_episode *a, const struct rf_episode *b, const struct rf_span *at)
{
	if (distance_us(a, at) != distance_us(b, at))
		return RF_COMPARE(distance_us(a, at), distance_us(b, at));
	if (a->hit - a->hit_before != b->hit - b->hit_before)
		return RF_COMPARE(b->hit - b->hit_before, a->hit - a->hit_before);
	if (a->logged_refused != b->logged_refused)
		return RF_COMPARE(b->logged_refused, a->logged_refused);
	return RF_COMPARE(a->start_us, b->start_us);
}

/* The callers of one partition. */
struct recording {
	const struct rf_episode_search *search;
	GHashTable *recorders; /* by caller */
	rf_recorder *last;
	uint32_t last_caller;
};

static void see(void *context, const struct rf_request_result *result)
{
	struct recording *recording = context;
	uint32_t caller = result->caller;
	if (!rf_trials_want(recording->search->trials, caller) ||
	    !rf_episodes_count(recording->search->request, result->arrival_us))
		return;
	if (!recording->last || recording->last_caller != caller)
		recording->last = g_hash_table_lookup(recording->recorders, GUINT_TO_POINTER(caller));
	if (!recording->last) {
		recording->last = rf_recorder_new(recording->search, caller);
		g_hash_table_insert(recording->recorders, GUINT_TO_POINTER(caller), recording->last);
	}
	recording->last_caller = caller;
	rf_recorder_see(recording->last, result);
}

static void write_caller(struct rf_trial_site *site, const struct rf_caller_episodes *found, struct rf_tally *tally)
{
	struct caller_record record = { found->requests,	found->refused,	     found->logged_refused,
					found->episode_count,	found->episode_days, (int64_t)found->listed_count,
					.binding = RF_NO_LIMIT, .lost = found->lost };
	if (site->search->request->wants_remedies && found->chosen->limit) {
		record.remedies_skipped =
			site->decisions > MAX(MOST_DECISIONS, MOST_REPLAYS * rf_cursor_rows(site->cursor));
		if (!record.remedies_skipped)
			record.binding = rf_limit_index(
				site->search, rf_find_remedies(site, found->caller, found->chosen, record.remedies));
	}
	write_words(tally, word_key(found->caller, 0), &record, sizeof(record));
	for (size_t i = 0; i < found->listed_count; i++) {
		const struct rf_episode *from = &found->episodes[i];
		struct episode_record episode = {
			from->start_us, from->end_us,	from->first_refused_us,
			from->requests, from->refused,	from->logged_refused,
			from->hit,	from->given_up, rf_limit_index(site->search, from->limit),
			from->tier,	from->lost,	from->layer
		};
		write_words(tally, word_key(found->caller, episode_offset(i)), &episode, sizeof(episode));
	}
}

static int compare_chosen(const void *left, const void *right, void *context)
{
	const struct rf_episode_search *search = context;
	const struct rf_caller_episodes *a = *(void *const *)left, *b = *(void *const *)right;
	int order = rf_compare_episodes(a->chosen, b->chosen, search->request->at);
	const rf_trace *trace = search->input->trace;
	return order ? order : strcmp(rf_trace_caller(trace, a->caller), rf_trace_caller(trace, b->caller));
}

static void visit_partition(const struct rf_visit *visit, rf_cursor *cursor)
{
	g_autoptr(GHashTable) recorders = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)rf_recorder_free);
	rf_trial_results(visit->scratch, cursor, &(struct rf_trial){ 0 }, see,
			 &(struct recording){ visit->context, recorders });
	g_autoptr(GPtrArray) refused = g_ptr_array_new();
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, recorders);
	for (void *recorder; g_hash_table_iter_next(&iterator, NULL, &recorder);) {
		const struct rf_caller_episodes *found = rf_recorder_finish(recorder);
		if (found->chosen)
			g_ptr_array_add(refused, (void *)found);
	}
	g_ptr_array_sort_with_data(refused, compare_chosen, (void *)visit->context);
	struct rf_trial_site site = { visit->context, visit->scratch, cursor };
	for (guint i = 0; i < refused->len; i++)
		write_caller(&site, refused->pdata[i], visit->tallies);
}

const struct rf_outcome_row *rf_provider_row(const struct rf_episode_search *search, const rf_limit *limit)
{
	const GArray *rows = rf_trials_policy(search->trials)->rows;
	for (guint i = 0; i < rows->len; i++) {
		const struct rf_outcome_row *row = &g_array_index(rows, struct rf_outcome_row, i);
		if (row->provider && row->limit == limit)
			return row;
	}
	return NULL;
}

static struct rf_episode episode_of(const struct rf_episode_search *search, const struct episode_record *record)
{
	struct rf_episode episode = { record->start_us,
				      record->end_us,
				      record->first_refused_us,
				      record->requests,
				      record->refused,
				      record->logged_refused,
				      record->hit,
				      .lost = record->lost,
				      .given_up = record->given_up,
				      .layer = RF_LAYER_LIMITS,
				      .tier = (int)record->tier };
	if (record->limit != RF_NO_LIMIT) {
		episode.limit = search->limits->pdata[record->limit];
		const struct rf_key_spec *key_spec =
			g_hash_table_lookup(rf_trials_policy(search->trials)->classifier->key_specs, episode.limit);
		const struct rf_outcome_row *row = rf_provider_row(search, episode.limit);
		episode.label = row ? row->label : key_spec->label;
		episode.layer = row ? row->layer : RF_LAYER_LIMITS;
		const rf_policy *policy = rf_trials_policy(search->trials)->policy;
		const rf_tier *tier = rf_tier_at(policy, episode.tier);
		if (policy->tiers->len > 1 && g_ptr_array_find(tier->limits, episode.limit, NULL))
			episode.limit_tier = tier->name;
	} else if (episode.refused) {
		episode.layer = (enum rf_layer)record->layer;
		episode.label = rf_label_without_limit(episode.layer);
	}
	return episode;
}

static int compare_starts(const void *left, const void *right)
{
	return RF_COMPARE(((const struct rf_episode *)left)->start_us, ((const struct rf_episode *)right)->start_us);
}

static struct rf_caller_episodes read_caller(const struct rf_episode_search *search, const struct rf_tally *tally,
					     uint32_t caller)
{
	struct caller_record record;
	read_words(tally, word_key(caller, 0), &record, sizeof(record));
	struct rf_caller_episodes found = { caller,
					    record.requests,
					    record.refused,
					    record.logged_refused,
					    record.lost,
					    record.episode_count,
					    record.episode_days,
					    .episodes = g_new(struct rf_episode, (size_t)record.listed_count),
					    .listed_count = (size_t)record.listed_count,
					    .remedies_skipped = record.remedies_skipped };
	for (size_t i = 0; i < found.listed_count; i++) {
		struct episode_record episode;
		read_words(tally, word_key(caller, episode_offset(i)), &episode, sizeof(episode));
		found.episodes[i] = episode_of(search, &episode);
	}
	if (record.binding != RF_NO_LIMIT) {
		found.binding = search->limits->pdata[record.binding];
		found.binding_provider = rf_provider_row(search, found.binding)->provider;
	}
	struct rf_episode chosen = found.episodes[0];
	qsort(found.episodes, found.listed_count, sizeof(chosen), compare_starts);
	found.chosen = bsearch(&chosen, found.episodes, found.listed_count, sizeof(chosen), compare_starts);
	for (enum rf_remedy_kind kind = 0; kind < RF_REMEDY_KINDS; kind++)
		if (record.remedies[kind].is_found)
			found.remedies[found.remedy_count++] = rf_remedy_of(search, kind, &record.remedies[kind]);
	return found;
}

static void clear_caller(void *data)
{
	struct rf_caller_episodes *found = data;
	for (size_t i = 0; i < found->remedy_count; i++)
		rf_remedy_clear(&found->remedies[i]);
	g_free(found->episodes);
}

rf_episodes *rf_episodes_find(rf_caller_facts *facts, const struct rf_episodes_request *request, GError **error)
{
	g_autoptr(rf_episodes) episodes = g_new0(rf_episodes, 1);
	episodes->callers = g_array_new(false, false, sizeof(struct rf_caller_episodes));
	g_array_set_clear_func(episodes->callers, clear_caller);
	episodes->trials = rf_trials_new(facts, request->candidate, request->callers, error);
	if (!episodes->trials)
		return NULL;
	const rf_policy *policy = request->candidate->policy;
	g_autoptr(GPtrArray) limits = rf_every_limit(policy);
	struct rf_episode_search search = { request, episodes->trials, policy, rf_caller_facts_input(facts), limits };
	g_auto(rf_tally) words = { .dense = true };
	struct rf_pass pass = { .visit = visit_partition, .context = &search, .tallies = &words, .tally_count = 1 };
	if (!rf_trials_pass(episodes->trials, pass, error))
		return NULL;
	for (uint32_t caller = 0; caller < rf_trace_summary(search.input->trace)->caller_count; caller++)
		if (rf_tally_get(&words, word_key(caller, 0))) {
			struct rf_caller_episodes found = read_caller(&search, &words, caller);
			g_array_append_val(episodes->callers, found);
		}
	return g_steal_pointer(&episodes);
}

void rf_episodes_free(rf_episodes *episodes)
{
	if (!episodes)
		return;
	g_array_unref(episodes->callers);
	rf_trials_free(episodes->trials);
	g_free(episodes);
}

static int compare_callers(const void *caller, const void *found)
{
	return RF_COMPARE(*(const uint32_t *)caller, ((const struct rf_caller_episodes *)found)->caller);
}

const struct rf_caller_episodes *rf_episodes_of(const rf_episodes *episodes, uint32_t caller)
{
	const GArray *callers = episodes->callers;
	return callers->len ? bsearch(&caller, callers->data, callers->len, sizeof(struct rf_caller_episodes),
				      compare_callers)
			    : NULL;
}
