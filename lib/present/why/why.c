/* Tells a customer's story: the answer first, then what would avoid it, the details, and the other episodes. */
#include "present/why/why.h"

#include "policy/sections/chains.h"
#include "present/episodes/episodes.h"
#include "result/table_builder.h"

#define PREVIEW_EPISODES 3

static const char *caller_name(const rf_story *story, uint32_t caller)
{
	return rf_trace_caller(story->input->trace, caller);
}

/* The customer does not learn another's name from that of a limit, a route or a tier. */
static const char *shown(const rf_story *story, bool is_for_customer, const char *text, rf_node *owner)
{
	GString *words = g_string_new(text);
	g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(story->private_names), (GCompareFunc)strcmp);
	/* Backwards, so that a name goes before any that it begins with. */
	for (const GList *name = g_list_last(names); is_for_customer && name; name = name->prev)
		g_string_replace(words, name->data, "(withheld)", 0);
	return rf_keep(owner, g_string_free(words, false), g_free);
}

static struct rf_value lost_value(const rf_story *story, int64_t lost)
{
	return rf_count_or_null(story->request.has_policy ? lost : RF_ABSENT);
}

static void add_losses(const rf_story *story, rf_node *page)
{
	rf_add(page, "lost", NULL, lost_value(story, rf_losses_total(&story->lost)));
	rf_node *layers = rf_add_object(page, "lost_at", NULL);
	for (enum rf_layer layer = 0; layer < RF_LAYERS; layer++)
		rf_add(layers, rf_layer_names[layer], NULL, lost_value(story, story->lost.at[layer]));
}

static void add_waits(const rf_story *story, const char *key, const char *longest_key, struct rf_story_waits waits,
		      rf_node *page)
{
	rf_add(page, key, NULL, lost_value(story, waits.calls));
	rf_add(page, longest_key, NULL, rf_duration(story->request.has_policy ? waits.longest_us : RF_ABSENT));
}

static void say_waits(const rf_story *story, const char *how, struct rf_story_waits waits, rf_node *page)
{
	if (waits.calls)
		rf_say(page, RF_CAUTION, "%s of all %s (%s) would %s, for up to %s.", rf_count_words(waits.calls).text,
		       rf_counted(story->requests, "call").text, rf_share_words(waits.calls, story->requests).text, how,
		       rf_duration_words(waits.longest_us).text);
}

static void add_totals(const rf_story *story, rf_node *page)
{
	uint32_t caller = story->told ? story->told->caller : g_array_index(story->callers, uint32_t, 0);
	rf_add(page, "caller", NULL, rf_caller(caller_name(story, caller)));
	rf_node *callers = rf_add_list(page, "callers", NULL);
	for (guint i = 0; i < story->callers->len; i++)
		rf_add(callers, NULL, NULL, rf_caller(caller_name(story, g_array_index(story->callers, uint32_t, i))));
	int64_t logged = story->logs_verdicts ? story->logged_refused : RF_ABSENT;
	rf_add(page, "replayed", NULL, rf_flag(story->request.has_policy));
	rf_add(page, "requests", NULL, rf_count(story->requests));
	rf_add(page, "refused", NULL, rf_count_or_null(story->request.has_policy ? story->refused : logged));
	rf_add(page, "logged_refused", NULL, rf_count_or_null(logged));
	add_losses(story, page);
	add_waits(story, "queued", "queue_max_s", story->queued, page);
	add_waits(story, "delayed", "delay_max_s", story->held, page);
	rf_add(page, "episode_count", NULL, rf_count(story->episode_count));
	rf_add(page, "found_at", NULL, story->request.at ? rf_flag(story->is_at) : rf_null(NULL));
}

/* Its busiest caller, marked as one, and how many others it has. */
static const char *customer_words(const rf_story *story, rf_node *page)
{
	const char *first = caller_name(story, g_array_index(story->callers, uint32_t, 0));
	if (story->callers->len == 1)
		return rf_keep_printf(page, RF_CALLER_FORMAT, first);
	return rf_keep_printf(page, RF_CALLER_FORMAT " and %s of the same customer", first,
			      rf_counted(story->callers->len - 1, "other key").text);
}

static void say_no_episode(const rf_story *story, rf_node *page)
{
	const struct rf_trace_summary *summary = rf_trace_summary(story->input->trace);
	const rf_zone *zone = story->input->zone;
	struct rf_words days = rf_days_words(rf_zone_day(zone, MAX(summary->first_us, story->request.span.begin_us)),
					     rf_zone_day(zone, summary->last_us));
	const char *finding = !story->request.has_policy ? story->logs_verdicts
								   ? "The log shows none as refused"
								   : "The log does not say which were refused"
			      : story->logs_verdicts	 ? "None was refused, in the log or in a replay of the limits"
							 : "A replay of the limits refuses none";
	bool waits = story->queued.calls || story->held.calls;
	rf_say(page,
	       waits						   ? RF_PLAIN
	       : story->request.has_policy || story->logs_verdicts ? RF_GOOD
								   : RF_CAUTION,
	       "%s sent %s (%s). %s.", customer_words(story, page), rf_counted(story->requests, "call").text, days.text,
	       finding);
}

static void say_if_not_at(const rf_story *story, rf_node *page)
{
	const struct rf_span *at = story->request.at;
	if (!at || story->is_at)
		return;
	const struct rf_trace_summary *summary = rf_trace_summary(story->input->trace);
	bool is_logged =
		at->end_us > MAX(summary->first_us, story->request.span.begin_us) && at->begin_us <= summary->last_us;
	if (is_logged && !story->told)
		return;
	rf_say(page, RF_CAUTION, "%s from %s to %s.%s", is_logged ? "Nothing was refused" : "The logs have no traffic",
	       rf_time_words(story->input->zone, at->begin_us).text, rf_time_words(story->input->zone, at->end_us).text,
	       story->told ? " This is the nearest episode." : "");
}

static void say_agreement(const rf_story *story, const struct rf_episode *episode, bool is_for_customer, rf_node *page)
{
	const rf_policy *policy = story->request.candidate.policy;
	g_autoptr(GString) words = g_string_new(NULL);
	if (episode->limit && episode->limit->name) {
		g_autofree char *numbers = rf_limit_words(episode->limit);
		g_string_append_printf(words, "That limit is %s. ", numbers);
	}
	bool agrees = episode->refused == episode->logged_refused;
	if (!story->logs_verdicts)
		g_string_append(words, "This is a replay: the log does not say what was refused.");
	else if (episode->refused == 0 && agrees)
		g_string_append(words, "This is a replay: neither it nor the log refuses any.");
	else if (episode->refused == 0)
		g_string_append(words, "A replay of the limits refuses none of them.");
	else if (agrees)
		g_string_append(words, "The log and a replay agree on the count.");
	else
		g_string_append_printf(words, "This is a replay: the log shows %s as refused.",
				       episode->logged_refused ? rf_count_words(episode->logged_refused).text : "none");
	const char *tier = rf_policy_tier_name(policy, episode->tier), *logged_tier = story->detail.logged_tier;
	if (!agrees && logged_tier && rf_policy_tier(policy, logged_tier) && !g_str_equal(tier, logged_tier))
		g_string_append_printf(words, " It was on %s then, and is replayed on %s.", logged_tier, tier);
	else if (!agrees && episode->logged_refused && !is_for_customer)
		g_string_append(words, " If this policy was in force, `ratefit calibrate` looks for the cause.");
	rf_say(page, RF_PLAIN, "%s", shown(story, is_for_customer, words->str, page));
}

static void say_episode(const rf_story *story, bool is_for_customer, rf_node *page)
{
	const struct rf_episode *episode = story->told->chosen;
	const rf_zone *zone = story->input->zone;
	g_autofree char *words = rf_episode_words(episode);
	rf_say(page, is_for_customer ? RF_PLAIN : RF_BAD, RF_CALLER_FORMAT ", from %s %s: %s.",
	       caller_name(story, story->told->caller), rf_time_words(zone, episode->start_us).text, rf_zone_name(zone),
	       shown(story, is_for_customer, words, page));
	if (story->request.has_policy)
		say_agreement(story, episode, is_for_customer, page);
	else if (!is_for_customer)
		rf_say(page, RF_PLAIN, "Add --policy FILE to see which limit refused them, and what would avoid it.");
	if (rf_losses_need_telling(&story->lost, story->refused) && story->episode_count > 1) {
		g_autofree char *lost = rf_losses_words(&story->lost, story->requests);
		rf_say(page, RF_PLAIN, "Of all %s, %s.", rf_counted(story->requests, "call").text, lost);
	}
}

static const char *left_words(const rf_story *story, const struct rf_remedy *remedy, rf_node *owner)
{
	if (!remedy->refused_left && !remedy->lost_elsewhere)
		return "";
	struct rf_words lost = rf_words_printf(" and %s", rf_counted(remedy->lost_elsewhere, "lost call").text);
	struct rf_words where = rf_words_printf("on all %s keys", rf_count_words(story->callers->len).text);
	return rf_keep_printf(owner, " (%s%s %s would remain)", rf_counted(remedy->refused_left, "refusal").text,
			      remedy->lost_elsewhere == remedy->refused_left ? "" : lost.text,
			      story->callers->len > 1 ? where.text : "at other times");
}

static void say_remedy(const rf_story *story, bool is_for_customer, const struct rf_remedy *remedy, rf_node *list)
{
	if (is_for_customer && remedy->tier && g_hash_table_contains(story->private_names, remedy->tier))
		return;
	g_autofree char *words = rf_remedy_words(remedy);
	words[0] = g_ascii_toupper(words[0]);
	bool is_for_one = story->callers->len > 1 && !remedy->replaced[0];
	rf_say(list, RF_PLAIN, "%s%s%s", shown(story, is_for_customer, words, list),
	       is_for_one ? ", for this key alone" : "", left_words(story, remedy, list));
}

static void say_what_cannot_help(const rf_story *story, bool is_for_customer, rf_node *page)
{
	const struct rf_caller_episodes *told = story->told;
	bool has_providers = story->request.candidate.policy->outbound->providers->len > 0;
	const char *next = is_for_customer ? ""
			   : has_providers
				   ? " `ratefit recommend` tries providers' tiers, chains and the client's settings."
				   : " `ratefit simulate --clients` tries other settings of the client.";
	g_autofree char *binding = rf_binding_words(told);
	if (binding)
		rf_say(page, RF_CAUTION, "A higher limit in front of the provider would only move the loss%s%s.%s",
		       is_for_customer ? "" : ": ", is_for_customer ? "" : binding, next);
	else if (told->chosen->limit && told->remedy_count == 0)
		rf_say(page, RF_CAUTION, "No one change of burst, rate, tier or pace would avoid it.%s",
		       has_providers ? next : "");
	else if (told->chosen->hit && !told->chosen->label)
		rf_say(page, RF_CAUTION, "No limit refuses them: %s.%s",
		       told->chosen->given_up == 0 ? "their calls to providers fail"
		       : told->chosen->given_up == told->chosen->hit
			       ? "their client gives them up"
			       : "their calls to providers fail, or their client gives them up",
		       next);
}

static void add_remedies(const rf_story *story, bool is_for_customer, rf_node *page)
{
	const struct rf_caller_episodes *told = story->told;
	rf_add_remedies(page, NULL, told);
	rf_add(page, "binding_provider", NULL, rf_text(told && told->binding ? told->binding_provider->name : NULL));
	rf_add(page, "binding_limit", NULL,
	       rf_text(told && told->binding ? rf_keep(page, rf_limit_spec(told->binding), g_free) : NULL));
	if (told)
		say_what_cannot_help(story, is_for_customer, page);
	if (!told || told->remedy_count == 0)
		return;
	rf_node *list = rf_add_list(page, NULL, "Any one of these avoids it, as a replay confirms");
	for (size_t i = 0; i < told->remedy_count; i++)
		say_remedy(story, is_for_customer, &told->remedies[i], list);
}

enum episode_cell { CALLER, REFUSED, LOGGED_REFUSED, LOST };

static struct rf_value get_cell(const struct rf_column *column, const void *context, size_t index)
{
	const rf_story *story = context;
	const struct rf_story_episode *row = rf_story_episode_at(story, index);
	if (column->offset == CALLER)
		return rf_caller(caller_name(story, row->caller));
	if (column->offset == LOST)
		return lost_value(story, rf_losses_total(&row->episode.lost));
	if (column->offset == REFUSED && story->request.has_policy)
		return rf_count(row->episode.refused);
	return story->logs_verdicts ? rf_count(row->episode.logged_refused) : rf_null(NULL);
}

static struct rf_value get_limit(G_GNUC_UNUSED const struct rf_column *column, const void *context, size_t index)
{
	const char *label = rf_story_episode_at(context, index)->episode.label;
	return label ? rf_text(label) : rf_null("none");
}

static void add_episodes(const rf_story *story, bool is_for_customer, rf_node *page)
{
	bool replayed = story->request.has_policy, is_shown = story->episodes->len > 1;
	bool shows_limits = replayed;
	for (guint i = 0; i < story->episodes->len; i++) {
		const char *label = rf_story_episode_at(story, i)->episode.label;
		shows_limits &= !label || g_str_equal(label, shown(story, is_for_customer, label, page));
	}
	const struct rf_column columns[] = {
		{ "start", "Start", RF_TIME, offsetof(struct rf_episode, start_us) },
		{ "end", "End", RF_TIME, offsetof(struct rf_episode, end_us) },
		{ "requests", "Calls", RF_COUNT, offsetof(struct rf_episode, requests) },
		{ "refused", replayed ? "Refused in replay" : "Refused", RF_COUNT, REFUSED, get_cell },
		{ "logged_refused", replayed && story->logs_verdicts ? "In the log" : NULL, RF_COUNT, LOGGED_REFUSED,
		  get_cell },
		{ "lost", rf_shown_if(rf_losses_need_telling(&story->lost, story->refused), "Lost"), RF_COUNT, LOST,
		  get_cell },
		{ "limit", shows_limits ? "Limit" : NULL, RF_TEXT, 0, get_limit },
		{ "caller", story->callers->len > 1 ? "Key" : NULL, RF_CALLER, CALLER, get_cell },
	};
	struct rf_table table = { .rows = story->episodes->data,
				  .row_bytes = sizeof(struct rf_story_episode),
				  .row_count = story->episodes->len,
				  .context = story,
				  .preview_rows = is_for_customer ? 0 : PREVIEW_EPISODES,
				  .main = true };
	rf_set_columns(&table, columns, G_N_ELEMENTS(columns), page);
	const char *label = rf_keep_printf(page, "%s, the %s first", rf_counted(story->episode_count, "episode").text,
					   story->request.at ? "nearest" : "worst");
	rf_add_table(page, "episodes", is_shown ? label : NULL, &table);
}

rf_node *rf_describe_story(const rf_story *story, bool is_for_customer)
{
	rf_node *root = rf_object_new();
	rf_node *page = is_for_customer ? rf_add_object(root, NULL, "Your API calls and our rate limits") : root;
	add_totals(story, page);
	say_if_not_at(story, page);
	if (story->told)
		say_episode(story, is_for_customer, page);
	else
		say_no_episode(story, page);
	say_waits(story, "wait in queues", story->queued, page);
	say_waits(story, "be held back by a limit", story->held, page);
	add_remedies(story, is_for_customer, page);
	if (story->told)
		rf_describe_story_detail(story, page);
	add_episodes(story, is_for_customer, page);
	return root;
}
