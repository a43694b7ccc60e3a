/* Builds the table of `check --notify`: whom to write to, with the evidence and what would avoid it. */
#include "present/check/internal.h"
#include "present/episodes/episodes.h"

enum cell {
	ORG,
	CALLER,
	TIER,
	EFFECT,
	FIRST_STEP,
	REQUESTS,
	REFUSED_BEFORE,
	REFUSED,
	LOST_BEFORE,
	LOST,
	EPISODES,
	START,
	END,
	EPISODE_REQUESTS,
	EPISODE_REFUSED,
	LIMIT,
	EVIDENCE,
	REMEDY,
	CELLS, /* the caller's details are numbered from here */
};

static const char *const cell_keys[CELLS] = {
	"org",	    "caller",	      "tier",	     "effect",		 "first_step",
	"requests", "refused_before", "refused",     "lost_before",	 "lost",
	"episodes", "episode_start",  "episode_end", "episode_requests", "episode_refused",
	"limit",    "evidence",	      "remedy",
};

static const char *const harm_names[] = {
	[RF_HARM_NEWLY_FAILS] = "fails",
	[RF_HARM_FAILS_WORSE] = "fails worse",
	[RF_HARM_WITHIN_TARGET] = "within target",
	[RF_HARM_LOSES_MORE] = "loses more",
	[RF_HARM_EXCUSED] = "excused",
};

struct notices {
	const rf_check_result *check;
	const rf_directory *directory;
	const rf_secrets *secrets;
	rf_node *owner;
};

static struct rf_value shared_text(const struct notices *notices, const char *text)
{
	if (!text || !notices->secrets)
		return rf_text(text);
	return rf_text(rf_keep(notices->owner, rf_shareable_text(rf_str_of(text), notices->secrets), g_free));
}

static struct rf_value shared_name(const struct notices *notices, const char *name)
{
	if (!notices->secrets)
		return rf_text(name);
	GString *shown = g_string_new(NULL);
	rf_append_shareable_name(shown, rf_str_of(name), notices->secrets);
	return rf_text(rf_keep(notices->owner, g_string_free(shown, false), g_free));
}

/* A detail of one word, such as an account's id, may look like a key, and must stay whole to be of use. */
static struct rf_value detail_cell(const struct notices *notices, const char *caller, size_t index)
{
	const char *heading = rf_directory_headings(notices->directory)->pdata[index];
	const char *detail = rf_directory_detail(notices->directory, caller, heading);
	if (detail && (rf_is_key_field(heading) || g_str_equal(detail, caller)))
		return shared_name(notices, detail);
	bool may_hold_key = detail && (strstr(detail, caller) || strchr(detail, ' ') ||
				       rf_has_listed_secret(rf_str_of(detail), notices->secrets));
	return may_hold_key ? shared_text(notices, detail) : rf_text(detail);
}

static char *evidence_words(const rf_zone *zone, const struct rf_caller_episodes *found)
{
	g_autofree char *episode = rf_episode_words(found->chosen);
	GString *words = g_string_new(NULL);
	g_string_printf(words, "From %s %s: %s.", rf_minute_words(zone, found->chosen->start_us).text,
			rf_zone_name(zone), episode);
	if (found->episode_count > 1)
		g_string_append_printf(words, " It is one of %s, on %s.",
				       rf_counted(found->episode_count, "episode").text,
				       rf_counted(found->episode_days, "day").text);
	return g_string_free(words, false);
}

static char *remedy_words(const struct rf_caller_episodes *found)
{
	if (!found->remedy_count && found->binding)
		return g_strdup("none, as a provider's real limit binds");
	if (!found->remedy_count)
		return g_strdup(found->remedies_skipped
					? "not searched for, as many callers share its limit (ask ratefit why)"
					: "none found");
	GString *words = g_string_new(NULL);
	for (size_t i = 0; i < found->remedy_count; i++) {
		g_autofree char *remedy = rf_remedy_words(&found->remedies[i]);
		g_string_append_printf(words, "%s%s", i ? ". Or " : "", remedy);
		if (found->remedies[i].refused_left)
			g_string_append_printf(words, " (which leaves %s at other times)",
					       rf_counted(found->remedies[i].refused_left, "refusal").text);
	}
	return g_string_free(words, false);
}

static struct rf_value episode_cell(const struct notices *notices, const struct rf_caller_episodes *found,
				    enum cell cell)
{
	g_autofree char *words = NULL;
	switch (cell) {
	case EPISODES:
		return rf_count(found->episode_count);
	case START:
		return rf_time(found->chosen->start_us);
	case END:
		return rf_time(found->chosen->end_us);
	case EPISODE_REQUESTS:
		return rf_count(found->chosen->requests);
	case EPISODE_REFUSED:
		return rf_count(found->chosen->refused);
	case LIMIT:
		return shared_text(notices, found->chosen->label);
	default:
		words = cell == REMEDY ? remedy_words(found)
				       : evidence_words(notices->check->card->outcome->input->zone, found);
		return shared_text(notices, rf_keep(notices->owner, g_steal_pointer(&words), g_free));
	}
}

static struct rf_value get_cell(const struct rf_column *column, const void *data, size_t index)
{
	const struct notices *notices = data;
	const rf_outcome *outcome = notices->check->card->outcome;
	const struct rf_hurt_caller *hurt = &g_array_index(notices->check->hurt, struct rf_hurt_caller, index);
	const struct rf_caller_episodes *found = rf_check_episodes_of(notices->check, hurt->caller);
	const char *caller = rf_trace_caller(outcome->input->trace, hurt->caller);
	if (column->offset >= CELLS)
		return detail_cell(notices, caller, column->offset - CELLS);
	switch ((enum cell)column->offset) {
	case ORG:
		return shared_text(notices, hurt->org);
	case CALLER:
		return shared_name(notices, caller);
	case TIER:
		return rf_text(rf_policy_tier_name(outcome->policy,
						   found ? found->chosen->tier : outcome->tier_of[hurt->caller]));
	case EFFECT:
		return rf_text(harm_names[hurt->harm]);
	case FIRST_STEP:
		return rf_count((int64_t)hurt->first_step);
	case REQUESTS:
		return rf_count(rf_outcome_caller(outcome, hurt->caller)->requests);
	case REFUSED_BEFORE:
		return notices->check->baseline_card ? rf_count(hurt->refused_before) : rf_null(NULL);
	case REFUSED:
		return rf_count(hurt->refused);
	case LOST_BEFORE:
		return notices->check->baseline_card ? rf_count(hurt->lost_before) : rf_null(NULL);
	case LOST:
		return rf_count(hurt->lost);
	default:
		return found ? episode_cell(notices, found, (enum cell)column->offset) : rf_null(NULL);
	}
}

static const char *detail_key(const char *heading, rf_node *owner)
{
	for (size_t cell = 0; cell < CELLS; cell++)
		if (g_ascii_strcasecmp(heading, cell_keys[cell]) == 0)
			return rf_keep_printf(owner, "customer_%s", heading);
	return heading;
}

static void add_column(GArray *columns, const char *key, size_t cell)
{
	g_array_append_vals(columns, &(struct rf_column){ key, NULL, RF_TEXT, cell, get_cell }, 1);
}

static int compare_groups(const void *a, const void *b, void *context)
{
	const uint32_t *group_of = context;
	return RF_COMPARE(group_of[*(const uint32_t *)a], group_of[*(const uint32_t *)b]);
}

/* An org's rows stand together, where its worst hit caller would stand alone. */
static uint32_t *order_by_org(const GArray *hurt)
{
	uint32_t *order = g_new(uint32_t, hurt->len + 1);
	g_autofree uint32_t *group_of = g_new(uint32_t, hurt->len + 1);
	g_autoptr(GHashTable) first_rows = g_hash_table_new(g_str_hash, g_str_equal);
	for (uint32_t row = 0; row < hurt->len; row++) {
		const char *org = g_array_index(hurt, struct rf_hurt_caller, row).org;
		if (org && !g_hash_table_contains(first_rows, org))
			g_hash_table_insert(first_rows, (char *)org, GUINT_TO_POINTER(row));
		group_of[row] = org ? GPOINTER_TO_UINT(g_hash_table_lookup(first_rows, org)) : row;
		order[row] = row;
	}
	g_qsort_with_data(order, (int)hurt->len, sizeof(*order), compare_groups, group_of);
	return order;
}

rf_node *rf_describe_check_notices(const rf_check_result *check, const rf_directory *directory,
				   const rf_secrets *secrets)
{
	rf_node *page = rf_object_new();
	struct notices *notices = rf_keep(page, g_new(struct notices, 1), g_free);
	*notices = (struct notices){ check, directory, secrets, page };
	const GPtrArray *headings = rf_directory_headings(directory);
	g_autoptr(GArray) columns = g_array_new(false, false, sizeof(struct rf_column));
	for (size_t cell = 0; cell < CELLS; cell++) {
		bool is_of_clients = cell == LOST_BEFORE || cell == LOST;
		if ((cell != FIRST_STEP || check->steps) && (!is_of_clients || check->card->outcome->has_clients))
			add_column(columns, cell_keys[cell], cell);
		for (guint i = 0; cell == CALLER && i < headings->len; i++)
			add_column(columns, detail_key(headings->pdata[i], page), CELLS + i);
	}
	struct rf_table table = { .row_count = check->hurt->len,
				  .order = rf_keep(page, order_by_org(check->hurt), g_free),
				  .context = notices,
				  .main = true };
	rf_set_columns(&table, (const struct rf_column *)(const void *)columns->data, columns->len, page);
	rf_add_table(page, "callers", NULL, &table);
	return page;
}
