/* Our limiter in front of a provider: whose counters a call meets, and the queues in which it waits for room. */
#include "base/random.h"
#include "replay/path/path.h"

/* The calls that wait for the same counters, first in, first out. Calls for other counters can pass them. */
struct rf_own_queue {
	int64_t key;
	uint32_t provider;
	GQueue walks;
	const struct rf_check *blocking; /* the limit that its head last waited for */
	int64_t wake_us; /* of the latest wake-up scheduled; any other is ignored */
};

static bool counts_locally(const rf_engine *engine, uint32_t provider)
{
	const rf_deployment *deployment = engine->run->deployment;
	return deployment && rf_provider_counts_locally(rf_provider_of(engine, provider), deployment->local);
}

static bool is_store_down(const rf_engine *engine, uint32_t provider, int64_t now_us)
{
	const rf_deployment *deployment = engine->run->deployment;
	return deployment && !counts_locally(engine, provider) && rf_outage_left_us(deployment, now_us) > 0;
}

uint32_t rf_own_counters_at(const rf_engine *engine, const rf_chain_walk *walk, uint32_t provider, int64_t now_us)
{
	return counts_locally(engine, provider) || is_store_down(engine, provider, now_us) ? walk->replica : 0;
}

/* What a call finds at our limiter, before it is charged. */
struct prospect {
	int64_t key; /* equal for calls that meet the same counters */
	bool meets_any;
	const struct rf_check *blocking; /* NULL if there is room */
	int64_t wait_us; /* for the limits that time refills */
	bool is_hopeless; /* it is not worth waiting for */
};

static struct prospect look(rf_engine *engine, rf_chain_walk *walk, int64_t now_us)
{
	struct rf_live_request *live = &walk->own;
	bool for_slots_only = rf_provider_of(engine, walk->provider)->queues_for_slots_only;
	struct prospect prospect = { .key = walk->provider };
	live->replica = rf_own_counters_at(engine, walk, walk->provider, now_us);
	for (const struct rf_check *check = live->checks->begin; check < live->checks->end; check++) {
		size_t at = rf_find_state(engine, live->caller_state, &live->request, check, live->replica);
		if (at == RF_NO_STATE)
			continue;
		prospect.meets_any = true;
		prospect.key = (int64_t)rf_mix((uint64_t)prospect.key, at);
		const struct rf_rule *rule = &check->limiter->rule;
		int64_t wait_us = rf_limiter_retry_after(check->limiter, engine->states.words + at, now_us,
							 rf_check_cost(check, &live->request));
		if (wait_us == 0)
			continue;
		bool is_cap = rf_rule_caps_concurrency(rule) && !rule->ban_us;
		prospect.blocking = prospect.blocking ? prospect.blocking : check;
		/* A slot of a named counter may be freed by a call to another provider, which wakes no queue here. */
		prospect.wait_us = MAX(prospect.wait_us, is_cap && !check->key_spec->limit->counter ? 0 : wait_us);
		prospect.is_hopeless |=
			wait_us == RF_NEVER || rule->rate.period_us >= RF_DAY_US || (for_slots_only && !is_cap);
	}
	return prospect;
}

static bool has_no_counters(const rf_engine *engine, const rf_chain_walk *walk, int64_t now_us)
{
	return is_store_down(engine, walk->provider, now_us) &&
	       engine->run->deployment->on_outage != RF_FALL_BACK_TO_LOCAL;
}

static bool must_wait(const rf_engine *engine, const rf_chain_walk *walk, const struct prospect *prospect,
		      int64_t now_us)
{
	return prospect->blocking && !prospect->is_hopeless && !has_no_counters(engine, walk, now_us);
}

/* Lets the limiter decide. With no counters to ask, it fails open or closed. */
static void ask(rf_engine *engine, rf_chain_walk *walk, int64_t now_us)
{
	struct rf_live_request *live = &walk->own;
	bool is_blind = has_no_counters(engine, walk, now_us);
	live->sent_us = now_us;
	live->replica = rf_own_counters_at(engine, walk, walk->provider, now_us);
	live->failed_closed = is_blind && engine->run->deployment->on_outage == RF_FAIL_CLOSED &&
			      look(engine, walk, now_us).meets_any;
	rf_decide(engine, live, is_blind ? live->next : live->checks->end, now_us);
}

static GPtrArray *busy_queues_of(const rf_engine *engine, uint32_t provider)
{
	return engine->providers->busy_queues->pdata[provider];
}

static struct rf_own_queue *find_queue(rf_engine *engine, const rf_chain_walk *walk, int64_t key)
{
	struct rf_own_queue *queue = g_hash_table_lookup(engine->providers->queues, &key);
	if (!queue) {
		queue = g_new(struct rf_own_queue, 1);
		*queue = (struct rf_own_queue){ key, walk->provider, G_QUEUE_INIT, .wake_us = RF_NO_TIME };
		g_hash_table_insert(engine->providers->queues, &queue->key, queue);
	}
	return queue;
}

static void join(rf_engine *engine, rf_chain_walk *walk, struct rf_own_queue *queue)
{
	if (queue->walks.length == 0)
		g_ptr_array_add(busy_queues_of(engine, queue->provider), queue);
	walk->queue = queue;
	walk->queue_link = (GList){ walk };
	/* A call that an outage moves to other counters keeps its place by age. */
	GList *before = queue->walks.tail;
	while (before && ((rf_chain_walk *)before->data)->queued_since_us > walk->queued_since_us)
		before = before->prev;
	g_queue_insert_after_link(&queue->walks, before, &walk->queue_link);
}

static void unlink_walk(rf_engine *engine, rf_chain_walk *walk)
{
	g_queue_unlink(&walk->queue->walks, &walk->queue_link);
	if (walk->queue->walks.length == 0)
		g_ptr_array_remove(busy_queues_of(engine, walk->provider), walk->queue);
}

static void stop_waiting(rf_engine *engine, rf_chain_walk *walk, int64_t now_us)
{
	unlink_walk(engine, walk);
	walk->turn++;
	walk->waiting->queued_us += now_us - walk->queued_since_us;
	rf_walk_count_wait(engine, walk, now_us - walk->queued_since_us);
}

static void wake(rf_engine *engine, const struct rf_event *event, int64_t now_us);

static void wake_at(rf_engine *engine, struct rf_own_queue *queue, int64_t wake_us)
{
	if (wake_us != queue->wake_us && wake_us != RF_NEVER)
		*rf_schedule(engine, queue->wake_us = wake_us, RF_STARTING) = (struct rf_event){ wake, queue };
}

/* A slot wakes the queue when it is freed. The counters change when an outage begins or ends. */
static void sleep_for(rf_engine *engine, struct rf_own_queue *queue, const struct prospect *prospect, int64_t now_us)
{
	const rf_deployment *deployment = engine->run->deployment;
	int64_t wake_us = prospect->wait_us ? rf_add_saturating(now_us, prospect->wait_us) : RF_NEVER;
	queue->blocking = prospect->blocking;
	wake_at(engine, queue, MIN(wake_us, deployment ? rf_next_outage_edge_us(deployment, now_us) : RF_NEVER));
}

/* Lets the head go if it can, and returns whether another call may follow. */
static bool advance(rf_engine *engine, struct rf_own_queue *queue, int64_t now_us)
{
	rf_chain_walk *walk = g_queue_peek_head(&queue->walks);
	if (!walk)
		return false;
	struct prospect prospect = look(engine, walk, now_us);
	if (prospect.key != queue->key && !has_no_counters(engine, walk, now_us)) {
		unlink_walk(engine, walk);
		join(engine, walk, find_queue(engine, walk, prospect.key));
		walk->queue->wake_us = RF_NO_TIME;
		walk->queue->blocking = queue->blocking;
		wake_at(engine, walk->queue, now_us);
	} else if (must_wait(engine, walk, &prospect, now_us)) {
		sleep_for(engine, queue, &prospect, now_us);
		return false;
	} else {
		stop_waiting(engine, walk, now_us);
		ask(engine, walk, now_us);
	}
	return true;
}

static void drain(rf_engine *engine, struct rf_own_queue *queue, int64_t now_us)
{
	while (advance(engine, queue, now_us))
		continue;
}

static void wake(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	struct rf_own_queue *queue = event->subject;
	if (now_us == queue->wake_us)
		drain(engine, queue, now_us);
}

static int64_t head_since_us(struct rf_own_queue *queue)
{
	return ((const rf_chain_walk *)g_queue_peek_head(&queue->walks))->queued_since_us;
}

/* Several queues may wait for one slot, which goes to the call that has waited longest. */
static void on_room(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	GPtrArray *busy = event->subject;
	if (busy->len == 1) {
		drain(engine, busy->pdata[0], now_us);
		return;
	}
	g_autoptr(GPtrArray) open = g_ptr_array_new();
	g_ptr_array_extend(open, busy, NULL, NULL);
	while (open->len > 0) {
		guint oldest = 0;
		for (guint i = 1; i < open->len; i++)
			if (head_since_us(open->pdata[i]) < head_since_us(open->pdata[oldest]))
				oldest = i;
		struct rf_own_queue *queue = open->pdata[oldest];
		if (!advance(engine, queue, now_us) || queue->walks.length == 0)
			g_ptr_array_remove_index(open, oldest);
	}
}

static void refuse(rf_engine *engine, rf_chain_walk *walk, int64_t now_us)
{
	rf_walk_count_refusal(engine, walk, now_us);
	rf_own_limits_leave(engine, walk, false, now_us);
	rf_chain_go_on(engine, walk, now_us);
}

static void on_timeout(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	rf_chain_walk *walk = event->subject;
	/* Room that comes at this very moment is in time. The call may move to another queue meanwhile. */
	struct rf_own_queue *queue;
	do {
		if (walk->turn != event->cost)
			return;
		drain(engine, queue = walk->queue, now_us);
	} while (walk->turn != event->cost || queue != walk->queue);
	stop_waiting(engine, walk, now_us);
	walk->own.sent_us = now_us;
	walk->own.reported = queue->blocking;
	engine->counters.limits[queue->blocking->row].requests += rf_walk_is_counted(walk);
	refuse(engine, walk, now_us);
	drain(engine, queue, now_us);
}

static void on_deadline(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	rf_chain_walk *walk = event->subject;
	if (walk->turn != event->cost)
		return;
	struct rf_own_queue *queue = walk->queue;
	stop_waiting(engine, walk, now_us);
	rf_walk_end(engine, walk, RF_WALK_GIVEN_UP, now_us);
	queue->wake_us = RF_NO_TIME;
	wake_at(engine, queue, now_us);
}

static void queue_or_ask(rf_engine *engine, rf_chain_walk *walk, int64_t timeout_us, int64_t now_us)
{
	struct prospect prospect = look(engine, walk, now_us);
	struct rf_own_queue *queue = find_queue(engine, walk, prospect.key);
	bool is_first = queue->walks.length == 0;
	if (prospect.is_hopeless || has_no_counters(engine, walk, now_us) || (is_first && !prospect.blocking)) {
		ask(engine, walk, now_us);
		return;
	}
	walk->queued_since_us = now_us;
	join(engine, walk, queue);
	if (is_first)
		sleep_for(engine, queue, &prospect, now_us);
	if (timeout_us <= rf_last_sending_us(engine, walk->waiting) - now_us)
		*rf_schedule(engine, now_us + timeout_us, RF_STARTING) =
			(struct rf_event){ on_timeout, walk, .cost = walk->turn };
	else
		*rf_schedule(engine, walk->waiting->deadline_us, RF_ENDING) =
			(struct rf_event){ on_deadline, walk, .cost = walk->turn };
}

void rf_own_limits_enter(rf_engine *engine, rf_chain_walk *walk, int64_t now_us)
{
	const rf_provider *provider = rf_provider_of(engine, walk->provider);
	if (provider->own_limits->len == 0) {
		walk->own.checks = NULL;
		rf_provider_call(engine, walk, now_us);
		return;
	}
	rf_walk_enter_layer(engine, walk, RF_LAYER_OWN_LIMITS, now_us);
	if (provider->acquire_timeout_us == RF_ABSENT)
		ask(engine, walk, now_us);
	else
		queue_or_ask(engine, walk, provider->acquire_timeout_us, now_us);
}

static void end_hold(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	rf_provider_call(engine, event->subject, now_us);
}

void rf_own_limits_on_verdict(rf_engine *engine, rf_chain_walk *walk, const struct rf_attempt_result *result)
{
	if (!result->admitted) {
		refuse(engine, walk, result->now_us);
		return;
	}
	int64_t deadline_us = walk->waiting->deadline_us;
	rf_walk_count_hold(engine, walk, &walk->own, result->start_us);
	walk->waiting->queued_us += MIN(result->start_us, deadline_us) - walk->own.sent_us;
	if (result->start_us == walk->own.sent_us)
		rf_provider_call(engine, walk, result->now_us);
	else
		rf_walk_continue(engine, walk, end_hold, result->start_us, result->now_us);
}

void rf_own_limits_leave(rf_engine *engine, rf_chain_walk *walk, bool answered, int64_t now_us)
{
	struct rf_live_request *live = &walk->own;
	if (!live->checks || !live->checks->finishes || live->next == live->checks->begin)
		return;
	rf_finish_passed_stages(engine, live, now_us, now_us, answered);
	live->next = live->checks->begin;
	GPtrArray *queues = busy_queues_of(engine, walk->provider);
	if (queues->len > 0)
		*rf_schedule(engine, now_us, RF_STARTING) = (struct rf_event){ on_room, queues };
}
