/* What a row of the report's table of callers opens to: its episodes and their remedies, as data for the script. */
#include "present/episodes/episodes.h"
#include "present/report/parts.h"

static void put_episodes(const rf_analysis *analysis, const struct rf_caller_episodes *found, guint row,
			 rf_table_builder *builder, rf_node *owner)
{
	for (const struct rf_episode *episode = found->episodes; episode < found->episodes + found->listed_count;
	     episode++) {
		rf_table_builder_put(builder, "row", "", rf_count(row));
		rf_table_builder_put(builder, "start", "Start",
				     rf_time(rf_floor_div(episode->start_us, RF_SECOND_US) * RF_SECOND_US));
		rf_table_builder_put(builder, "length", "Length",
				     rf_text(rf_keep_printf(owner, "%s", rf_episode_length_words(episode).text)));
		rf_table_builder_put(builder, "requests", "Calls", rf_count(episode->requests));
		rf_table_builder_put(builder, "logged_refused",
				     rf_shown_if(analysis->total.logged_refused, "Logged refusals"),
				     rf_count(episode->logged_refused));
		rf_table_builder_put(builder, "refused", "Simulated refusals", rf_count(episode->refused));
		if (analysis->outcome->has_clients)
			rf_table_builder_put(builder, "lost", "Never served",
					     rf_count(rf_losses_total(&episode->lost)));
		rf_table_builder_put(builder, "limit", "Limit",
				     rf_text(episode->label ? episode->label
					     : episode->hit ? "none"
							    : "in the log only"));
		rf_table_builder_end_row(builder);
	}
}

/* A line of the style "remedy" is a bullet under the line before. */
static void put_line(rf_table_builder *builder, guint row, const char *style, const char *text)
{
	rf_table_builder_put(builder, "row", "", rf_count(row));
	rf_table_builder_put(builder, "style", "", rf_text(style));
	rf_table_builder_put(builder, "text", "", rf_text(text));
	rf_table_builder_end_row(builder);
}

static const char *advice_words(const struct rf_caller_episodes *found, rf_node *owner)
{
	if (!found->chosen->label)
		return found->chosen->hit ? "No limit refuses these calls."
					  : "The policy under review admits these calls.";
	g_autofree char *binding = rf_binding_words(found);
	if (binding)
		return rf_keep_printf(owner, "No higher limit of yours helps, as %s.%s", binding,
				      found->remedy_count ? " This avoids it:" : "");
	if (found->remedy_count)
		return found->remedy_count > 1 ? "Any one of these avoids it:" : "This avoids it:";
	return found->remedies_skipped ? "The command below finds its remedies." : "No remedy was found.";
}

static void put_remedies(const rf_analysis *analysis, const struct rf_caller_episodes *found, guint row,
			 rf_table_builder *builder, rf_node *owner)
{
	if (found->episode_count > (int64_t)found->listed_count)
		put_line(builder, row, "note",
			 rf_keep_printf(owner, "These are the worst %zu of %s, on %s.", found->listed_count,
					rf_counted(found->episode_count, "episode").text,
					rf_counted(found->episode_days, "day").text));
	g_autofree char *story = rf_episode_words(found->chosen);
	put_line(builder, row, "",
		 rf_keep_printf(owner, "%s %s: %s. %s", found->episode_count > 1 ? "The worst, at" : "At",
				rf_minute_words(analysis->input->zone, found->chosen->start_us).text, story,
				advice_words(found, owner)));
	for (size_t i = 0; i < found->remedy_count; i++) {
		g_autofree char *words = rf_remedy_words(&found->remedies[i]);
		int64_t left = found->remedies[i].refused_left;
		put_line(builder, row, "remedy",
			 left ? rf_keep_printf(owner, "%s; that leaves %s at other times", words,
					       rf_counted(left, "refusal").text)
			      : rf_keep_printf(owner, "%s", words));
	}
}

void rf_describe_report_episodes(const rf_analysis *analysis, const struct rf_caller_figures *callers, rf_node *parent)
{
	rf_table_builder *episodes = rf_table_builder_new(), *lines = rf_table_builder_new();
	for (guint row = 0; callers->episodes && row < MIN(callers->refused_count, callers->listed_count); row++) {
		const struct rf_caller_episodes *found =
			rf_episodes_of(callers->episodes, g_array_index(callers->findable, uint32_t, row));
		if (!found) {
			put_line(lines, row, "", "Its logged refusals are not among the requests that were replayed.");
			continue;
		}
		put_episodes(analysis, found, row, episodes, parent);
		put_remedies(analysis, found, row, lines, parent);
	}
	rf_add_built_table(parent, NULL, NULL, episodes)->style = "data episodes";
	rf_add_built_table(parent, NULL, NULL, lines)->style = "data lines";
}
