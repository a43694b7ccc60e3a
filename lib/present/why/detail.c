/* Words the close look at one episode, and draws its timeline. */
#include "present/why/why.h"

#include "present/episodes/episodes.h"
#include "result/table_builder.h"

#define SAID_ROUTES 2
#define LISTED_ROUTES 10
#define LONGEST_SAID_CHARACTERS 130
#define BAR_CELLS 30

static void append_sent(GString *words, const struct rf_sent *sent, int64_t requests)
{
	/* A cut could leave part of a key that a renderer no longer knows for one, so a long name is left out whole. */
	bool fits = g_utf8_strlen(sent->name, -1) <= LONGEST_SAID_CHARACTERS;
	g_string_append_printf(words, "%s%s%s", sent->method, *sent->method ? " " : "", fits ? sent->name : "…");
	if (sent->requests < requests)
		g_string_append_printf(words, " (%s)", rf_share_words(sent->requests, requests).text);
}

static void add_sent(const rf_story *story, rf_node *page, rf_node *list)
{
	const struct rf_story_detail *detail = &story->detail;
	const struct rf_sent *routes = (const struct rf_sent *)detail->routes->data;
	const struct rf_sent *agent = detail->agents->len ? (const struct rf_sent *)detail->agents->data : NULL;
	int64_t requests = story->told->chosen->requests;
	g_autoptr(GString) words = g_string_new(NULL);
	g_string_printf(words, "It sent up to %s a second", rf_counted(detail->peak_second, "call").text);
	for (guint i = 0; i < MIN(detail->routes->len, SAID_ROUTES); i++)
		append_sent(g_string_append(words, i ? " and " : ": "), &routes[i], requests);
	if (agent)
		append_sent(g_string_append(words, ", from "), agent, requests);
	rf_say(list, RF_PLAIN, "%s.", words->str);

	rf_add(page, "peak_second", NULL, rf_count(detail->peak_second));
	rf_add(page, "agent", NULL, rf_text(agent ? agent->name : NULL));
	rf_table_builder *table = rf_table_builder_new();
	for (guint i = 0; i < MIN(detail->routes->len, LISTED_ROUTES); i++) {
		rf_table_builder_put(table, "method", NULL, rf_text(*routes[i].method ? routes[i].method : NULL));
		rf_table_builder_put(table, "route", NULL, rf_text(routes[i].name));
		rf_table_builder_put(table, "requests", NULL, rf_count(routes[i].requests));
		rf_table_builder_end_row(table);
	}
	rf_add_built_table(page, "routes", NULL, table);
}

static void say_retries(const struct rf_story_retries *retries, rf_node *list)
{
	if (retries->failed == 0 || retries->sent_again == RF_ABSENT) {
		rf_say(list, RF_PLAIN, "The log does not show how it retries: it has %s.",
		       retries->opaque
			       ? "nothing that tells one call to a model from another (see --field call_id=NAME)"
		       : retries->failed ? "no paths"
					 : "no refusal here");
		return;
	}
	g_autoptr(GString) words = g_string_new(NULL);
	g_string_printf(words, "Of %s",
			rf_counted(retries->failed, retries->server_errors ? "failed call" : "refused call").text);
	if (retries->server_errors)
		g_string_append_printf(words, " (%s with a 5xx)", rf_count_words(retries->server_errors).text);
	if (retries->sent_again)
		g_string_append_printf(words, ", it sent %s again, after a median of %s",
				       rf_count_words(retries->sent_again).text,
				       rf_duration_words(retries->median_wait_us).text);
	else
		g_string_append(words, ", it sent none again within 5 minutes");
	if (retries->told_to_wait)
		g_string_append_printf(words, "; %s came sooner than Retry-After asked",
				       retries->too_soon ? rf_count_words(retries->too_soon).text : "none");
	rf_say(list, RF_PLAIN, "%s.", words->str);
}

static void add_retries(const struct rf_story_retries *retries, rf_node *page, rf_node *list)
{
	say_retries(retries, list);
	rf_node *node = rf_add_object(page, "retries", NULL);
	rf_add(node, "failed", NULL, rf_count(retries->failed));
	rf_add(node, "server_errors", NULL, rf_count(retries->server_errors));
	rf_add(node, "sent_again", NULL, rf_count_or_null(retries->sent_again));
	rf_add(node, "median_wait_s", NULL, rf_duration(retries->median_wait_us));
	rf_add(node, "too_soon", NULL, rf_count_or_null(retries->told_to_wait ? retries->too_soon : RF_ABSENT));
}

static void say_habit(const struct rf_story_habit *habit, const struct rf_episode *episode, rf_node *list)
{
	static const char *const weekdays[] = { "Monday", "Tuesday",  "Wednesday", "Thursday",
						"Friday", "Saturday", "Sunday" };
	const char *verdict = habit->episode_days >= RF_HABIT_DAYS ? "This is its habit"
			      : habit->active_days < RF_HABIT_DAYS ? "It is too soon to tell a habit"
			      : habit->episode_days > 1		   ? "This is not the only time"
								   : "This is not its habit";
	g_autoptr(GString) words = g_string_new(NULL);
	if (habit->active_days == 1) {
		rf_say(list, RF_PLAIN, "It has calls on one day only, which cannot show a habit.");
		return;
	}
	g_string_printf(words, "%s: it has episodes on %s of its %s", verdict, rf_count_words(habit->episode_days).text,
			rf_counted(habit->active_days, "active day").text);
	if (habit->weekday >= 0)
		g_string_append_printf(words, ", always a %s", weekdays[habit->weekday]);
	if (habit->hour >= 0)
		g_string_append_printf(words, ", starting between %02d:00 and %02d:00", habit->hour, habit->hour + 1);
	if (habit->median_peak != RF_ABSENT)
		g_string_append_printf(words, ". On the others, its busiest %s has about %s, and at most %s",
				       rf_episode_length_words(episode).text,
				       rf_counted(habit->median_peak, "call").text,
				       rf_count_words(habit->highest_peak).text);
	rf_say(list, RF_PLAIN, "%s.", words->str);
}

static void add_habit(const struct rf_story_habit *habit, const struct rf_episode *episode, rf_node *page,
		      rf_node *list)
{
	say_habit(habit, episode, list);
	rf_node *node = rf_add_object(page, "habit", NULL);
	rf_add(node, "is_habit", NULL, rf_flag(habit->episode_days >= RF_HABIT_DAYS));
	rf_add(node, "episode_days", NULL, rf_count(habit->episode_days));
	rf_add(node, "active_days", NULL, rf_count(habit->active_days));
	rf_add(node, "window_s", NULL, rf_duration(habit->window_us));
	rf_add(node, "median_peak", NULL, rf_count_or_null(habit->median_peak));
	rf_add(node, "highest_peak", NULL, rf_count_or_null(habit->highest_peak));
}

static char *bar(int64_t requests, int64_t refused, int64_t most)
{
	int64_t cells = rf_ceil_div(requests * BAR_CELLS, most), refused_cells = rf_ceil_div(refused * BAR_CELLS, most);
	GString *text = g_string_new(NULL);
	for (int64_t cell = 0; cell < cells; cell++)
		g_string_append(text, cell < cells - refused_cells ? "░" : "█");
	return g_string_free(text, false);
}

static void add_timeline(const rf_story *story, rf_node *page)
{
	const GArray *timeline = story->detail.timeline;
	const struct rf_story_step *steps = (const struct rf_story_step *)timeline->data;
	const struct rf_episode *episode = story->told->chosen;
	bool replayed = story->request.has_policy;
	bool shows_both = replayed && story->logs_verdicts && episode->refused != episode->logged_refused;
	bool shows_lost = rf_losses_need_telling(&episode->lost, episode->refused);
	int64_t most = 1;
	for (guint i = 0; i < timeline->len; i++)
		most = MAX(most, steps[i].requests);
	const char *heading = rf_keep_printf(page, "Each %s from", rf_step_words(story->detail.step_us).text);
	rf_table_builder *table = rf_table_builder_new();
	for (const struct rf_story_step *step = steps; step < steps + timeline->len; step++) {
		rf_table_builder_put(table, "start", heading, rf_time(step->start_us));
		rf_table_builder_put(table, "requests", "Calls", rf_count(step->requests));
		rf_table_builder_put(table, "refused", shows_both ? "Refused in replay" : "Refused",
				     rf_count(replayed ? step->refused : step->logged_refused));
		rf_table_builder_put(table, "logged_refused", rf_shown_if(shows_both, "In the log"),
				     rf_count_or_null(story->logs_verdicts ? step->logged_refused : RF_ABSENT));
		rf_table_builder_put(table, "lost", rf_shown_if(shows_lost, "Lost"),
				     rf_count_or_null(replayed ? step->lost : RF_ABSENT));
		char *cells = bar(step->requests, episode->hit ? step->hit : step->logged_refused, most);
		rf_table_builder_put(table, NULL, shows_lost ? "░ served, █ refused or lost" : "░ admitted, █ refused",
				     rf_text(rf_keep(page, cells, g_free)));
		rf_table_builder_end_row(table);
	}
	rf_add_built_table(page, "timeline", rf_shown_if(timeline->len > 1, ""), table);
}

void rf_describe_story_detail(const rf_story *story, rf_node *page)
{
	rf_node *list = rf_add_list(page, NULL, "What it did");
	add_sent(story, page, list);
	add_retries(&story->detail.retries, page, list);
	add_habit(&story->detail.habit, story->told->chosen, page, list);
	add_timeline(story, page);
}
