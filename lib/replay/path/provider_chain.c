/* Walks a chain: chooses each call's provider, retries, falls back, and skips the providers that are cooling down. */
#include "replay/path/path.h"

struct cooldown {
	int64_t failures, since_us, until_us;
	uint32_t refusing_row; /* of the call that began it */
};

static const struct rf_chain_link *link_at(const rf_chain_walk *walk, uint32_t link)
{
	return &g_array_index(walk->chain->links, struct rf_chain_link, link);
}

/* NULL if the provider has none. While the shared store is down, each replica remembers for itself. */
static struct cooldown *cooldown_of(rf_engine *engine, const rf_chain_walk *walk, uint32_t provider, int64_t now_us)
{
	if (!rf_provider_of(engine, provider)->cooldown.after)
		return NULL;
	size_t replica = rf_own_counters_at(engine, walk, provider, now_us);
	void *key = GSIZE_TO_POINTER(replica * RF_MOST_PROVIDERS + provider);
	struct cooldown *cooldown = g_hash_table_lookup(engine->providers->cooldowns, key);
	if (!cooldown) {
		cooldown = g_new(struct cooldown, 1);
		*cooldown = (struct cooldown){ .until_us = RF_NO_TIME };
		g_hash_table_insert(engine->providers->cooldowns, key, cooldown);
	}
	return cooldown;
}

static bool is_cooling(const struct cooldown *cooldown, int64_t now_us)
{
	return cooldown && now_us < cooldown->until_us;
}

static void count_for_cooldown(rf_engine *engine, const rf_chain_walk *walk, struct cooldown *cooldown,
			       int64_t header_us, int64_t now_us)
{
	const struct rf_cooldown *rule = &rf_provider_of(engine, walk->provider)->cooldown;
	if (!cooldown || is_cooling(cooldown, now_us))
		return;
	if (cooldown->failures == 0 || now_us - cooldown->since_us >= rule->within_us)
		*cooldown = (struct cooldown){ .since_us = now_us, .until_us = RF_NO_TIME };
	if (++cooldown->failures < rule->after)
		return;
	int64_t length_us = rule->obeys_retry_after && header_us != RF_NEVER ? header_us : rule->for_us;
	*cooldown = (struct cooldown){ .until_us = rf_add_saturating(now_us, length_us),
				       .refusing_row = walk->refusing_row };
	rf_provider_counts_of(engine, walk)->cooldowns += rf_walk_is_counted(walk);
}

/*
 * Smooth weighted round-robin among the links that are not cooling down: each earns its weight, and the one with most
 * credit is chosen and pays the total.
 */
static uint32_t choose_link(rf_engine *engine, const rf_chain_walk *walk, const struct rf_chain_link *step,
			    int64_t now_us)
{
	if (step->step_end - step->step_begin == 1)
		return step->step_begin;
	int64_t *credits = g_hash_table_lookup(engine->providers->credits, walk->chain), earned = 0;
	if (!credits) {
		credits = g_new0(int64_t, walk->chain->links->len);
		g_hash_table_insert(engine->providers->credits, (rf_chain *)walk->chain, credits);
	}
	uint32_t chosen = step->step_begin;
	for (uint32_t link = step->step_begin; link < step->step_end; link++) {
		if (is_cooling(cooldown_of(engine, walk, link_at(walk, link)->provider, now_us), now_us))
			continue;
		credits[link] += link_at(walk, link)->weight;
		if (earned == 0 || credits[link] > credits[chosen])
			chosen = link;
		earned += link_at(walk, link)->weight;
	}
	credits[chosen] -= earned;
	return chosen;
}

/* Returns the round's first link. */
static uint32_t begin_round(rf_engine *engine, rf_chain_walk *walk, const struct rf_chain_link *step, int64_t now_us)
{
	walk->rounds++;
	walk->links_left = step->step_end - step->step_begin - 1;
	return walk->first_link = choose_link(engine, walk, step, now_us);
}

static void call(rf_engine *engine, const struct rf_event *event, int64_t now_us);

static void move_to(rf_engine *engine, rf_chain_walk *walk, uint32_t link, int64_t now_us)
{
	uint32_t provider = link_at(walk, link)->provider;
	bool falls_back = provider != walk->provider && rf_walk_is_counted(walk);
	engine->counters.sums->clients.fallbacks += falls_back;
	rf_provider_counts_of(engine, walk)->fallbacks += falls_back;
	walk->provider = provider;
	walk->retries = 0;
	rf_walk_continue(engine, walk, call, now_us, now_us);
}

/*
 * Leaves a provider. In a spread with `retries`, a call that `reached` its provider ends the round. Otherwise the round
 * goes on to the other links, in the order written.
 */
static void move_on(rf_engine *engine, rf_chain_walk *walk, bool reached, int64_t now_us)
{
	const struct rf_chain_link *step = link_at(walk, walk->first_link);
	bool ends_round = reached && walk->chain->retries != RF_ABSENT && step->step_end - step->step_begin > 1;
	if (ends_round && walk->rounds <= walk->chain->retries) {
		move_to(engine, walk, begin_round(engine, walk, step, now_us), now_us);
	} else if (!ends_round && walk->links_left > 0) {
		uint32_t link = step->step_end - 1 - walk->links_left--;
		move_to(engine, walk, link + (link >= walk->first_link), now_us);
	} else if (step->step_end < walk->chain->links->len) {
		walk->rounds = 0;
		move_to(engine, walk, begin_round(engine, walk, link_at(walk, step->step_end), now_us), now_us);
	} else {
		rf_walk_end(engine, walk, RF_WALK_EXHAUSTED, now_us);
	}
}

static void call(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	rf_chain_walk *walk = event->subject;
	const struct cooldown *cooldown = cooldown_of(engine, walk, walk->provider, now_us);
	if (!is_cooling(cooldown, now_us)) {
		rf_own_limits_enter(engine, walk, now_us);
		return;
	}
	rf_walk_enter_layer(engine, walk, RF_LAYER_PROVIDER, now_us);
	rf_walk_set_answer(walk, (struct rf_answer){ RF_TOO_MANY_REQUESTS, cooldown->until_us - now_us, "cooldown",
						     cooldown->until_us });
	walk->refusing_row = cooldown->refusing_row;
	rf_provider_counts_of(engine, walk)->skipped += rf_walk_is_counted(walk);
	rf_walk_report_call(engine, walk, &(struct rf_attempt_result){ false, now_us, now_us, now_us }, false);
	move_on(engine, walk, false, now_us);
}

void rf_chain_begin(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	rf_chain_walk *walk = event->subject;
	walk->rounds = walk->retries = 0;
	walk->provider = link_at(walk, begin_round(engine, walk, link_at(walk, 0), now_us))->provider;
	call(engine, event, now_us);
}

static void note_quota(const rf_engine *engine, const rf_chain_walk *walk, int64_t now_us)
{
	const rf_run *run = engine->run;
	struct rf_tally *quotas = &engine->counters.tallies[RF_TALLY_QUOTAS];
	int64_t day = rf_zone_day(run->zone, now_us), key = day * RF_MOST_PROVIDERS + walk->provider;
	if (rf_walk_is_counted(walk) && rf_tally_get(quotas, key) == 0)
		rf_tally_add(quotas, key, 1 + now_us - rf_day_span(run->zone, day).begin_us);
}

/* A chain's own rule for retries is for falling back. With one provider, a client that has a model retries instead. */
static bool leaves_retries_to_client(const rf_chain_walk *walk)
{
	return walk->chain->retries == RF_ABSENT && walk->chain->links->len == 1 && rf_has_client_model(walk->waiting);
}

/* How often the provider is called again. A chain's `retries` at a spread are rounds, and not these. */
static int64_t retries_at(const rf_provider *provider, const rf_chain_walk *walk)
{
	const struct rf_chain_link *step = link_at(walk, walk->first_link);
	if (provider->retries != RF_ABSENT)
		return provider->retries;
	if (leaves_retries_to_client(walk))
		return 0;
	return step->step_end - step->step_begin == 1 ? walk->chain->retries : MIN(walk->chain->retries, 0);
}

/* The wait before the same provider is called again, or RF_NEVER. */
static int64_t retry_wait_us(const rf_provider *provider, const rf_chain_walk *walk, int64_t header_us)
{
	int64_t retries = retries_at(provider, walk);
	bool obeys = header_us != RF_NEVER && header_us <= walk->chain->max_wait_us;
	if (retries == RF_ABSENT)
		return obeys && walk->retries == 0 && walk->refusing_row != RF_NO_ROW ? header_us + RF_SECOND_US
										      : RF_NEVER;
	if (walk->retries >= retries)
		return RF_NEVER;
	if (header_us != RF_NEVER)
		return obeys ? header_us : RF_NEVER;
	int64_t wait_us = provider->backoff_us;
	for (int64_t retry = 0; retry < walk->retries && wait_us < provider->backoff_cap_us; retry++)
		wait_us *= 2;
	return MIN(wait_us, provider->backoff_cap_us);
}

void rf_chain_go_on(rf_engine *engine, rf_chain_walk *walk, int64_t now_us)
{
	struct rf_wait wait = rf_wait_to_pass(engine, walk->last, now_us);
	int64_t header_us = rf_retry_after_header_us(engine, walk->last, now_us);
	struct cooldown *cooldown = cooldown_of(engine, walk, walk->provider, now_us);
	if (wait.on_quota)
		note_quota(engine, walk, now_us);
	count_for_cooldown(engine, walk, cooldown, header_us, now_us);

	bool reached = walk->last == &walk->real, can_help = reached && !wait.on_quota && wait.wait_us != RF_NEVER;
	int64_t wait_us = can_help ? retry_wait_us(rf_provider_of(engine, walk->provider), walk, header_us) : RF_NEVER;
	if (wait_us > rf_last_sending_us(engine, walk->waiting) - now_us || is_cooling(cooldown, now_us + wait_us)) {
		move_on(engine, walk, reached, now_us);
		return;
	}
	walk->retries++;
	rf_walk_count_wait(engine, walk, wait_us);
	if (rf_walk_is_counted(walk))
		rf_count_retry(&engine->counters, now_us + wait_us);
	rf_walk_continue(engine, walk, call, now_us + wait_us, now_us);
}
