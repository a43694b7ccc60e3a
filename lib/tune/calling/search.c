/*
 * The search. It tries each tier and order with the clients as they are. Wherever a cheaper one misses the targets, it
 * changes one more setting at a time while that helps. Last, it makes sure that no single change betters the result.
 */
#include "tune/calling/search.h"

#define MOST_ROUNDS 4 /* of changes from one start */
#define BATCH_TIERS 128 /* one pass counts for about so many tiers, over all its candidates */

#define RULED_OUT_MISS (INT64_MAX / 2)
#define HARM_PARTS 100 /* a team is harmed if it loses a further request in so many, and more than one */

struct searcher {
	const struct rf_judge *judge;
	rf_search *search;
	const rf_settings *settings;
};

static void free_tried(void *data)
{
	g_array_unref(((rf_tried *)data)->changes);
	g_free(((rf_tried *)data)->teams);
	g_free(data);
}

static rf_tried *find_tried(const rf_search *search, const struct rf_setting_choice *choice)
{
	for (guint index = 0; index < search->tried->len; index++)
		if (memcmp(&((rf_tried *)search->tried->pdata[index])->choice, choice, sizeof(*choice)) == 0)
			return search->tried->pdata[index];
	return NULL;
}

/* The tiers and orders of a choice, with all else as the policy has it. */
static struct rf_setting_choice plan_of(const rf_settings *settings, struct rf_setting_choice choice)
{
	for (int index = 0; index < settings->count; index++)
		choice.value[index] = settings->all[index].kind <= RF_SETTING_ORDER ? choice.value[index] : 0;
	return choice;
}

const rf_tried *rf_plan_of(const rf_search *search, const rf_tried *tried)
{
	struct rf_setting_choice plan = plan_of(search->settings, tried->choice);
	return find_tried(search, &plan);
}

/* Whether a candidate's settings move loss to some team, which then misses its targets. */
static bool moves_loss(const rf_search *search, const rf_tried *tried)
{
	const rf_tried *plan = rf_plan_of(search, tried);
	for (guint team = 0; search->teams && plan && plan->teams && team < search->teams->all->len; team++) {
		const struct rf_team_counts *counts = &tried->teams[team];
		if (counts->fails && counts->lost - plan->teams[team].lost > MAX(counts->requests / HARM_PARTS, 1))
			return true;
	}
	return false;
}

static void note_replay(const struct searcher *searcher, rf_tried *tried, const rf_judged *judged)
{
	const rf_search *search = searcher->search;
	rf_note_figures(tried, judged, searcher->judge->most_wait_us);
	tried->teams = search->teams ? rf_count_teams(search->teams, judged->card) : NULL;
	if ((search->divides && !rf_floors_fit(search->teams, judged->policy)) || moves_loss(search, tried)) {
		tried->is_ruled_out = tried->is_explored = true;
		tried->miss = RULED_OUT_MISS;
	}
}

/* Replays the policies of the last candidates that were listed, and empties the batch. */
static bool replay_batch(const struct searcher *searcher, GPtrArray *batch, GError **error)
{
	if (!batch->len)
		return true;
	GPtrArray *policies = g_ptr_array_new(), *tried = searcher->search->tried;
	while (batch->len)
		g_ptr_array_add(policies, g_ptr_array_steal_index(batch, 0));
	g_autoptr(GPtrArray) judged = rf_judge_policies(searcher->judge, policies, error);
	for (guint index = 0; judged && index < judged->len; index++)
		note_replay(searcher, tried->pdata[tried->len - judged->len + index], judged->pdata[index]);
	return judged != NULL;
}

/*
 * Replays those of the choices that are new and valid, and adds all that have a replay to `found`, which may be NULL.
 */
static bool try_choices(const struct searcher *searcher, const GArray *choices, GPtrArray *found, GError **error)
{
	rf_search *search = searcher->search;
	g_autoptr(GPtrArray) batch = g_ptr_array_new_with_free_func((GDestroyNotify)rf_policy_free);
	for (guint index = 0; index < choices->len; index++) {
		const struct rf_setting_choice *choice = &g_array_index(choices, struct rf_setting_choice, index);
		rf_tried *tried = find_tried(search, choice);
		search->is_cut_short |= !tried && search->tried->len == RF_MOST_TRIED;
		g_autoptr(GArray) changes = rf_setting_changes_new();
		rf_policy *policy = tried || search->is_cut_short
					    ? NULL
					    : rf_policy_with_choice(searcher->settings, choice, changes);
		if (policy) {
			tried = g_new(rf_tried, 1);
			*tried = (rf_tried){ *choice, g_steal_pointer(&changes) };
			g_ptr_array_add(search->tried, tried);
			g_ptr_array_add(batch, policy);
			if ((search->divides && !rf_open_team_limits(search->teams, policy, error)) ||
			    (batch->len * policy->tiers->len >= BATCH_TIERS && !replay_batch(searcher, batch, error)))
				return false;
		}
		if (tried && found)
			g_ptr_array_add(found, tried);
	}
	return replay_batch(searcher, batch, error);
}

static GArray *choices_new(const struct rf_setting_choice *first)
{
	return g_array_append_vals(g_array_new(false, false, sizeof(*first)), first, 1);
}

/* A choice, and all that differ from it in one setting of the kinds from `first` to `last`. */
static GArray *neighbours(const rf_settings *settings, const struct rf_setting_choice *choice,
			  enum rf_setting_kind first, enum rf_setting_kind last)
{
	GArray *choices = choices_new(choice);
	for (int index = 0; index < settings->count; index++) {
		const struct rf_setting *setting = &settings->all[index];
		struct rf_setting_choice other = *choice;
		for (int value = 0; setting->kind >= first && setting->kind <= last && value < setting->values;
		     value++) {
			other.value[index] = (uint8_t)value;
			if (value != choice->value[index])
				g_array_append_val(choices, other);
		}
	}
	return choices;
}

/* More attempts and longer waits often help only together. */
static void add_patient(const rf_settings *settings, struct rf_setting_choice choice, GArray *choices)
{
	for (int index = 0; index < settings->count; index++) {
		int value = rf_patient_value(settings->all[index].kind);
		if (!value)
			continue;
		choice.value[index] = (uint8_t)value;
		g_array_append_val(choices, choice);
	}
}

/* More attempts add load for everybody, so they come last: only if no other change is worth making. */
static const rf_tried *next_step(const GPtrArray *found, const rf_tried *from)
{
	g_autoptr(GPtrArray) others = g_ptr_array_new();
	for (guint index = 0; index < found->len; index++)
		if (!rf_adds_attempts(found->pdata[index]))
			g_ptr_array_add(others, found->pdata[index]);
	const rf_tried *next = rf_best_of(others);
	return next && !next->is_slow && rf_is_worth_changes(next->miss, from->miss, 1) ? next : rf_best_of(found);
}

/* Changes one setting at a time, but no tier or order, until the targets are met or nothing comes nearer. */
static bool explore(const struct searcher *searcher, rf_tried *start, GError **error)
{
	start->is_explored = true;
	const rf_tried *best = start;
	for (int round = 0; best->miss && round < MOST_ROUNDS; round++) {
		g_autoptr(GArray) choices =
			neighbours(searcher->settings, &best->choice, RF_SETTING_RETRIES, RF_SETTING_DEADLINE);
		g_autoptr(GPtrArray) found = g_ptr_array_new();
		add_patient(searcher->settings, best->choice, choices);
		if (!try_choices(searcher, choices, found, error))
			return false;
		const rf_tried *next = next_step(found, best);
		if (next->miss >= best->miss)
			break;
		best = next;
	}
	return true;
}

static struct rf_setting_choice highest_tiers(const rf_settings *settings)
{
	struct rf_setting_choice choice = { 0 };
	for (int index = 0; index < settings->count; index++)
		if (settings->all[index].kind == RF_SETTING_TIER)
			choice.value[index] =
				(uint8_t)rf_value_of_tier(settings, index, settings->all[index].values - 1);
	return choice;
}

/*
 * Of the tiers and orders around the best, one that is worth exploring; NULL if there is none. It is the next tier down
 * or a cheaper order, or any other order while the targets are missed.
 */
static rf_tried *next_start(const GPtrArray *plans, const rf_tried *best)
{
	const rf_tried *own = plans->pdata[0];
	for (guint index = 0; index < plans->len; index++) {
		rf_tried *plan = plans->pdata[index];
		bool is_cheaper =
			plan->tiers == own->tiers - 1 ||
			(plan->tiers == own->tiers && plan->full_price < own->full_price - own->calls_price / 100);
		if (!plan->is_explored && plan->miss && (best->miss ? plan->tiers == own->tiers : is_cheaper))
			return plan;
	}
	return NULL;
}

/* Goes on until the best has no better neighbour, and no cheaper tier or order is left to explore. */
static bool descend(const struct searcher *searcher, GError **error)
{
	const rf_settings *settings = searcher->settings;
	rf_search *search = searcher->search;
	for (guint known = 0; known < search->tried->len;) {
		known = search->tried->len;
		const rf_tried *best = rf_best_of(search->tried);
		struct rf_setting_choice plan = plan_of(settings, best->choice);
		g_autoptr(GArray) around = neighbours(settings, &plan, RF_SETTING_TIER, RF_SETTING_ORDER);
		g_autoptr(GArray) alike = neighbours(settings, &best->choice, RF_SETTING_TIER, RF_SETTING_ORDER);
		g_autoptr(GPtrArray) plans = g_ptr_array_new();
		if (!try_choices(searcher, around, plans, error) || !try_choices(searcher, alike, NULL, error))
			return false;
		if (rf_best_of(search->tried) != best || search->is_cut_short)
			continue;
		rf_tried *start = next_start(plans, best);
		g_autoptr(GArray) others = neighbours(settings, &best->choice, RF_SETTING_RETRIES, RF_SETTING_DEADLINE);
		if (start ? !explore(searcher, start, error) : !try_choices(searcher, others, NULL, error))
			return false;
		known = start ? 0 : known;
	}
	return true;
}

static bool run(const struct searcher *searcher, GError **error)
{
	rf_search *search = searcher->search;
	struct rf_setting_choice highest = highest_tiers(searcher->settings);
	g_autoptr(GArray) first =
		neighbours(searcher->settings, &(struct rf_setting_choice){ 0 }, RF_SETTING_TIER, RF_SETTING_ORDER);
	g_array_append_val(first, highest);
	if (!try_choices(searcher, first, NULL, error))
		return false;
	rf_tried *top = find_tried(search, &highest);
	return (!top || !rf_best_of(search->tried)->miss || explore(searcher, top, error)) && descend(searcher, error);
}

rf_search *rf_search_settings(const struct rf_judge *judge, const rf_policy *policy, const rf_teams *teams,
			      bool divides, unsigned kept, GError **error)
{
	g_autoptr(rf_search) search = g_new(rf_search, 1);
	*search = (rf_search){ rf_settings_new(judge, policy, kept, error), teams, divides,
			       g_ptr_array_new_with_free_func(free_tried) };
	if (!search->settings || !run(&(struct searcher){ judge, search, search->settings }, error))
		return NULL;
	search->best = rf_best_of(search->tried);
	search->best = search->best->miss ? rf_nearest_of(search) : search->best;
	return g_steal_pointer(&search);
}

const rf_tried *rf_try_higher_tiers(const struct rf_judge *judge, rf_search *search, const rf_judged *divided,
				    GError **error)
{
	const rf_settings *settings = search->settings;
	struct rf_setting_choice higher = search->best->choice;
	for (int index = 0; index < settings->count; index++) {
		if (settings->all[index].kind != RF_SETTING_TIER)
			continue;
		int tier = MIN(rf_tier_of_value(settings, index, higher.value[index]) + 1,
			       settings->all[index].values - 1);
		higher.value[index] = (uint8_t)rf_value_of_tier(settings, index, tier);
	}
	if (memcmp(&higher, &search->best->choice, sizeof(higher)) == 0)
		return search->best;
	/* The higher tier may need none of the other changes. */
	struct rf_setting_choice plan = plan_of(settings, higher);
	g_autoptr(GArray) choices = g_array_append_val(choices_new(&plan), higher);
	g_autoptr(GPtrArray) found = g_ptr_array_new();
	if (!try_choices(&(struct searcher){ judge, search, settings }, choices, found, error))
		return NULL;
	const rf_tried *tried = rf_best_of(found);
	if (!tried)
		return search->best;
	for (guint index = 0; index < search->tried->len; index++) {
		rf_tried *other = search->tried->pdata[index];
		other->is_divided |= other == search->best;
		if (other == search->best)
			rf_note_figures(other, divided, judge->most_wait_us);
		other->is_ruled_out |= !other->miss && other->tiers < tried->tiers;
	}
	return tried;
}

void rf_search_free(rf_search *search)
{
	if (!search)
		return;
	rf_settings_free(search->settings);
	g_ptr_array_unref(search->tried);
	g_free(search);
}
