/* Finds a customer's callers and their episodes, and chooses the episode to tell. */
#include "tune/why/why.h"

#include "replay/setup/placement.h"
#include "trace/excerpt.h"
#include "tune/why/customer.h"

rf_fields rf_story_fields(const struct rf_candidate *candidate)
{
	return rf_candidate_fields(candidate) | RF_WITH(TIER) | RF_WITH(ORG) | RF_WITH(METHOD) | RF_WITH(ROUTE) |
	       RF_WITH(AGENT) | RF_WITH(CALL) | RF_WITH(STATUS) | RF_WITH(RETRY_AFTER);
}

/* Returns a flag for each caller of the trace. */
static bool *flag_callers(const rf_story *story, const uint32_t *callers, size_t count)
{
	bool *flags = g_new0(bool, rf_trace_summary(story->input->trace)->caller_count);
	for (size_t i = 0; i < count; i++)
		flags[callers[i]] = true;
	return flags;
}

static rf_episodes *find_episodes(const rf_story *story, rf_caller_facts *facts, const uint32_t *callers, size_t count,
				  GError **error)
{
	g_autofree bool *wanted = flag_callers(story, callers, count);
	struct rf_episodes_request request = { .candidate = &story->request.candidate,
					       .callers = wanted,
					       .most_episodes = RF_MOST_STORY_EPISODES,
					       .counts_logged = true,
					       .wants_remedies = count == 1,
					       .at = story->request.at,
					       .span = &story->request.span };
	return rf_episodes_find(facts, &request, error);
}

/* The sort is stable, so the busier caller wins a tie. */
static int compare_episodes(const void *a, const void *b, void *at)
{
	return rf_compare_episodes(a, b, at);
}

static void gather_episodes(rf_story *story)
{
	for (guint i = 0; i < story->callers->len; i++) {
		uint32_t caller = g_array_index(story->callers, uint32_t, i);
		story->requests += rf_trace_summary(story->input->trace)->caller_requests[caller];
		const struct rf_caller_episodes *found = rf_episodes_of(story->all, caller);
		if (!found)
			continue;
		story->refused += found->refused;
		story->logged_refused += found->logged_refused;
		for (enum rf_layer layer = 0; layer < RF_LAYERS; layer++)
			story->lost.at[layer] += found->lost.at[layer];
		story->episode_count += found->episode_count;
		for (size_t listed = 0; listed < found->listed_count; listed++)
			g_array_append_vals(story->episodes,
					    &(struct rf_story_episode){ found->episodes[listed], caller }, 1);
	}
	g_array_sort_with_data(story->episodes, compare_episodes, (void *)story->request.at);
}

static void count_early_requests(const struct rf_visit *visit, rf_cursor *cursor)
{
	const rf_story *story = visit->context;
	bool is_customer = false;
	for (guint i = 0; i < story->callers->len; i++)
		is_customer |= g_array_index(story->callers, uint32_t, i) == rf_cursor_partition(cursor);
	for (const struct rf_block *block; is_customer && (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++)
			*(int64_t *)visit->sums += block->arrival_us[row] < story->request.span.begin_us;
}

static bool leave_out_early_requests(rf_story *story, GError **error)
{
	int64_t early = 0;
	struct rf_pass pass = {
		.visit = count_early_requests, .context = story, .sums = &early, .sums_bytes = sizeof(early)
	};
	g_autofree bool *wanted = flag_callers(story, (const uint32_t *)story->callers->data, story->callers->len);
	bool counted = rf_trace_summary(story->input->trace)->first_us >= story->request.span.begin_us ||
		       rf_trace_run_for(story->input->trace, &pass, wanted, error);
	story->requests -= early;
	return counted;
}

static void add_limit_names(GHashTable *names, const rf_limit *limit)
{
	if (!limit)
		return;
	g_hash_table_add(names, limit->name ? limit->name : "");
	for (char **route = limit->routes; route && *route; route++)
		g_hash_table_add(names, *route);
	for (char **route = limit->except; route && *route; route++)
		g_hash_table_add(names, *route);
}

static void find_private_names(rf_story *story, rf_caller_facts *facts)
{
	const rf_policy *policy = story->request.candidate.policy;
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	for (guint i = 0; i < policy->tiers->len; i++)
		g_hash_table_add(names, rf_tier_at(policy, (int)i)->name);
	for (guint i = 0; i < story->episodes->len; i++)
		add_limit_names(names, rf_story_episode_at(story, i)->episode.limit);
	for (size_t i = 0; i < story->told->remedy_count; i++)
		for (size_t limit = 0; limit < story->told->remedies[i].limit_count; limit++)
			add_limit_names(names, story->told->remedies[i].replaced[limit]);
	rf_find_others_names(facts, policy, story->request.directory, story->callers, names, story->private_names);
}

/* A callers file has today's plans. A customer that came to its plan during the log is replayed on the one it had. */
static bool follow_plan_changes(rf_story *story, rf_caller_facts *facts, GError **error)
{
	struct rf_candidate *candidate = &story->request.candidate;
	const struct rf_logged_caller *logged = rf_caller_facts_callers(facts, error);
	g_autofree uint16_t *assigned =
		logged ? rf_latest_tiers(facts, candidate->policy, candidate->tier_source, error) : NULL;
	g_autofree uint16_t *latest =
		assigned ? rf_latest_tiers(facts, candidate->policy, RF_TIERS_BY_LINE, error) : NULL;
	bool has_changed = false, agrees = true;
	for (guint i = 0; latest && i < story->callers->len; i++) {
		uint32_t caller = g_array_index(story->callers, uint32_t, i);
		has_changed |= logged[caller].several_tiers;
		agrees &= assigned[caller] == latest[caller];
	}
	if (has_changed && agrees)
		candidate->tier_source = RF_TIERS_BY_LINE;
	return latest != NULL;
}

static bool tell_first_episode(rf_story *story, rf_caller_facts *facts, GError **error)
{
	const struct rf_story_episode *first = rf_story_episode_at(story, 0);
	const struct rf_span *at = story->request.at;
	story->is_at = at && first->episode.start_us < at->end_us && first->episode.end_us >= at->begin_us;
	if (story->callers->len > 1 && !(story->own = find_episodes(story, facts, &first->caller, 1, error)))
		return false;
	story->told = (struct rf_caller_episodes *)rf_episodes_of(story->own ? story->own : story->all, first->caller);
	find_private_names(story, facts);
	return rf_story_find_detail(story, error);
}

rf_story *rf_story_new(rf_input *input, const struct rf_story_request *request, GError **error)
{
	g_autoptr(rf_story) story = g_new(rf_story, 1);
	*story = (rf_story){ *request, input, .logs_verdicts = rf_trace_summary(input->trace)->fields & RF_WITH(LOGGED),
			     .private_names = g_hash_table_new(g_str_hash, g_str_equal),
			     .episodes = g_array_new(false, false, sizeof(struct rf_story_episode)) };
	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(input);
	story->callers = rf_find_customer(facts, request->candidate.policy, request->directory, request->name, error);
	if (!story->callers) {
		g_prefix_error(error, "--caller: ");
		return NULL;
	}
	if (!follow_plan_changes(story, facts, error))
		return NULL;
	story->all = find_episodes(story, facts, (const uint32_t *)story->callers->data, story->callers->len, error);
	if (!story->all)
		return NULL;
	gather_episodes(story);
	if (!leave_out_early_requests(story, error))
		return NULL;
	if (story->episodes->len > 0 && !tell_first_episode(story, facts, error))
		return NULL;
	if (request->has_policy && !rf_story_find_totals(story, error))
		return NULL;
	return g_steal_pointer(&story);
}

void rf_story_free(rf_story *story)
{
	if (!story)
		return;
	g_clear_pointer(&story->callers, g_array_unref);
	g_clear_pointer(&story->detail.routes, g_array_unref);
	g_clear_pointer(&story->detail.agents, g_array_unref);
	g_clear_pointer(&story->detail.timeline, g_array_unref);
	g_array_unref(story->episodes);
	g_hash_table_unref(story->private_names);
	rf_episodes_free(story->all);
	rf_episodes_free(story->own);
	g_free(story);
}
