/*
 * The engine: a discrete-event simulation of one run (run.h) over one partition. This header is private to its files
 * and to those of replay/path.
 *
 * Most requests are decided in place, in their block (fast_path.c, decide.c). One that has to wait, for a hold, its
 * client (client.c) or a provider (replay/path), is copied out as a waiting request, and an event resumes it.
 */
#pragma once

#include "containers/heap.h"
#include "replay/engine/counters.h"
#include "replay/setup/balancer.h"

#define RF_NO_STATE SIZE_MAX
#define RF_NO_EVENT SIZE_MAX

/* What the engine keeps for one caller of the partition. */
struct rf_caller_state {
	const struct rf_limit_set *limit_set; /* NULL once the state has been released */
	size_t states_at;
	bool has_parts; /* it changes tier or has excused days, so each request finds its own counters */
	int64_t requests_left; /* at least as many as the requests that it has yet to send */
	struct rf_caller_counters counters;
	uint64_t seed; /* only where the run draws random numbers */
	uint64_t requests, balanced_attempts; /* so far: they number its requests, and rotate it over the replicas */
	struct rf_client_state *client_states;
	struct rf_caller_state *next_free;
};

/* An answer other than a limit's refusal: a provider's error, or the want of one. */
struct rf_answer {
	int status;
	int64_t retry_after_us; /* as in rf_limit */
	/* If it counts as a refusal: its cause, and until when that refuses every call. */
	const char *label;
	int64_t until_us;
};

/* A request on its way through the limits. */
struct rf_live_request {
	struct rf_classified_request request;
	struct rf_caller_state *caller_state;
	struct rf_caller_counters *counters; /* its caller's, on its tier */
	const struct rf_checks *checks;
	const struct rf_check *next; /* the first of the stages that it has not passed */
	const struct rf_check *reported; /* as in struct rf_decision */
	const struct rf_answer *answer; /* NULL unless a provider failed it */
	int64_t sent_us, longest_hold_us;
	int64_t reserved_us; /* when its reserves were taken */
	uint64_t number; /* among its caller's requests */
	uint32_t replica; /* whose counters it meets, from 1; 0 for the shared ones */
	int reported_bp, attempt;
	bool counted, suspended, failed_closed;
	uint8_t layer; /* the enum rf_layer of its checks, with RF_MEASURE_LATENCY; else 0, and path.c never sees it */
};

/* Limits that will yet charge an attempt, as a pacing client counts them. */
struct rf_owing {
	const struct rf_checks *checks; /* NULL if there are none */
	uint32_t replica;
	bool arrived; /* they have taken what they take on arrival */
};

/*
 * A live request that outlasts its block: it has a copy of its row, and what its client remembers of it.
 */
struct rf_waiting_request {
	struct rf_live_request live;
	struct rf_waiting_request *next; /* in a queue, or in the free list */
	struct rf_client_state *client_state;
	int64_t waiting_since_us, first_refused_us, deadline_us;
	int64_t signature; /* while it is `in_flight` */
	bool has_worker, has_token, passed_pacing, in_flight, duplicate;
	struct rf_owing owing[2]; /* at our limits, and at a provider; zeroed between attempts */
	/* With RF_MEASURE_LATENCY, from its first attempt on. `waiting_since_us` is then RF_NEVER while it is sent. */
	int64_t queued_us;
	int calls;
	enum rf_layer last_layer;
};

/* Waiting requests, first in, first out. */
struct rf_queue {
	struct rf_waiting_request *head, *tail;
};

typedef struct rf_engine rf_engine;

struct rf_event;
typedef void rf_fire(rf_engine *engine, const struct rf_event *event, int64_t now_us);

struct rf_event {
	rf_fire *fire;
	void *subject;
	size_t state_at; /* also links the free events */
	int64_t cost, reserved_us;
};

/* Orders the events of one instant: all that ends comes before all that starts. The log's own requests come last. */
enum rf_phase { RF_ENDING, RF_STARTING };

/* A limit's verdict, until it is committed. */
struct rf_peeked {
	const struct rf_check *check;
	size_t state_at;
	int64_t cost;
	struct rf_verdict verdict;
};

/* The states of the limiters, in one array. They are addressed by index, because the array moves when it grows. */
struct rf_states {
	int64_t *words;
	size_t count, capacity;
	struct rf_tally keyed; /* by key: 1 + the place */
	GArray *to_release;
	struct rf_peeked *peeked; /* room for the limits of one request */
};

struct rf_engine {
	const rf_run *run;
	const struct rf_observer *observer; /* NULL unless this run is observed */
	struct rf_visit observer_visit;
	bool only_observes; /* nothing reads the counts, so attempts need not be counted */
	const struct rf_span *offered; /* if set, the requests that arrive at other times are left out */
	size_t caller_bytes;
	struct rf_counters counters;
	struct rf_states states;
	rf_feed *feed;
	rf_matcher **matcher, **matchers; /* the candidate's, and all */
	size_t matcher_count;
	int routes[RF_BLOCK_ROWS]; /* of the current block's rows */

	struct rf_caller_state *caller_states, *free_caller_states;
	size_t caller_state_count, caller_state_capacity;
	uint32_t *caller_state_index; /* by caller: 1 + its index in `caller_states` */

	struct rf_heap heap;
	struct rf_event *events;
	size_t event_count, event_capacity, free_event;
	uint64_t scheduled;
	int64_t in_service;

	GPtrArray *waiting_slabs;
	struct rf_waiting_request *free_waiting;
	uint8_t waiting_fields[RF_FIELD_COUNT]; /* the columns that a waiting request keeps, besides the caller */
	size_t waiting_field_count;
	uint8_t field_bytes[RF_FIELD_COUNT];
	struct rf_tally in_flight; /* by signature */
	struct rf_providers *providers;
	GArray *quota_uses; /* see shortfalls.c; NULL while there are none */
	struct rf_tally quota_keys; /* by key: 1 + the index of its use */
};

/* `most_limits` is the most limits in any limit set of any run. */
rf_engine *rf_engine_new(const rf_trace *trace, size_t candidate_count, size_t most_limits);
void rf_engine_free(rf_engine *engine);
/* Replays one partition. rf_counters_open() must have been called for the run. */
void rf_engine_run(rf_engine *engine, const rf_run *run, rf_cursor *cursor);

static inline struct rf_classified_request rf_classified_row(const rf_engine *engine,
							     const struct rf_caller_state *caller_state,
							     const struct rf_block *block, uint32_t row)
{
	return (struct rf_classified_request){ block, row, caller_state->counters.caller, engine->routes[row],
					       caller_state->counters.tier };
}

/* Random bits for one purpose in a request's current attempt. */
static inline uint64_t rf_draw(const struct rf_live_request *live, enum rf_draw purpose)
{
	return rf_attempt_bits(live->caller_state->seed, live->number, live->attempt, purpose);
}

/* The replica that the balancer gives the attempt, from 0. */
static inline uint32_t rf_choose_replica(const rf_engine *engine, const struct rf_live_request *live)
{
	struct rf_caller_state *caller_state = live->caller_state;
	return rf_balance(engine->run->deployment,
			  (struct rf_dispatch){ caller_state->seed, live->number, live->attempt,
						caller_state->balanced_attempts++, live->request.block,
						live->request.row });
}

/* states.c */

size_t rf_states_add(struct rf_states *states, size_t words);
void rf_states_init(struct rf_states *states, size_t most_limits);
void rf_states_reset(struct rf_states *states);
void rf_states_clear(struct rf_states *states);

/*
 * The index of the state that a request meets, or RF_NO_STATE if the limit does not see it. `replica` is as in struct
 * rf_live_request.
 */
size_t rf_find_state(rf_engine *engine, const struct rf_caller_state *caller_state,
		     const struct rf_classified_request *request, const struct rf_check *check, uint32_t replica);

struct rf_caller_state *rf_add_caller_state(rf_engine *engine, uint32_t caller);

/* Finds or makes a caller's state, in a partition of several callers. */
static inline struct rf_caller_state *rf_find_caller_state(rf_engine *engine, uint32_t caller)
{
	uint32_t place = engine->caller_state_index[caller];
	return place ? &engine->caller_states[place - 1] : rf_add_caller_state(engine, caller);
}

void rf_release_caller(rf_engine *engine, struct rf_caller_state *caller_state);

/* Frees a caller's state after its last request, if no event is pending. A partition may have millions of callers. */
static inline void rf_row_done(rf_engine *engine, struct rf_caller_state *caller_state)
{
	if (--caller_state->requests_left == 0 && engine->heap.count == 0)
		rf_release_caller(engine, caller_state);
}

/* The last moment at which the request is still sent. At its deadline, only a call that takes no time is answered. */
static inline int64_t rf_last_sending_us(const rf_engine *engine, const struct rf_waiting_request *waiting)
{
	return waiting->deadline_us - engine->run->calls_take_time;
}

/* waiting.c */

void rf_fire_events(rf_engine *engine, int64_t until_us);
/* Schedules an event. Fill it in at once, since the next call may move it. */
struct rf_event *rf_schedule(rf_engine *engine, int64_t time_us, enum rf_phase phase);

/* Copies a request out of its block so that it can wait. One that is waiting already is returned as it is. */
struct rf_waiting_request *rf_suspend(rf_engine *engine, struct rf_live_request *live);
void rf_release_request(rf_engine *engine, struct rf_waiting_request *waiting);
void rf_waiting_slab_free(void *data);
void rf_queue_push(struct rf_queue *queue, struct rf_waiting_request *waiting);
struct rf_waiting_request *rf_queue_pop(struct rf_queue *queue);

/* decide.c */

/* When the service of an admitted request ends. */
static inline int64_t rf_service_end_us(const rf_run *run, const struct rf_block *block, uint32_t row, int64_t start_us)
{
	return run->medians ? rf_add_saturating(start_us, MIN(block->duration_us[row], RF_MOST_PERIOD_US)) : start_us;
}

/* The end of an admitted request. */
struct rf_ending {
	const struct rf_classified_request *request;
	int64_t reserved_us, end_us;
	bool served; /* else it used nothing of a cost that the log gives */
};

/* Tells a limiter that `needs_finish` of a request's end, when that comes. */
void rf_finish_at(rf_engine *engine, const struct rf_peeked *admitted, int64_t now_us, struct rf_ending ending);
/* Does so for each limit that has admitted the request. */
void rf_finish_passed_stages(rf_engine *engine, const struct rf_live_request *live, int64_t now_us, int64_t end_us,
			     bool served);
/* Passes the stages from `live->next` up to `end`, and hands the verdict on. */
void rf_decide(rf_engine *engine, struct rf_live_request *live, const struct rf_check *end, int64_t now_us);
/* Makes one attempt, against `live->checks`. */
void rf_send(rf_engine *engine, struct rf_live_request *live, int64_t now_us);

struct rf_wait {
	int64_t wait_us; /* may be RF_NEVER */
	bool on_quota; /* a limit of a day or longer is among those to wait for */
};

/* How long it is until all the request's limits would admit it. */
struct rf_wait rf_wait_to_pass(rf_engine *engine, const struct rf_live_request *live, int64_t now_us);
/* How long a refused request would stay refused. In an outage, that is longer than the Retry-After says. */
int64_t rf_locked_out_for_us(rf_engine *engine, const struct rf_live_request *live, int64_t now_us);
/* What a refusal's Retry-After says, in whole seconds; RF_NEVER if it has none. */
int64_t rf_retry_after_header_us(rf_engine *engine, const struct rf_live_request *live, int64_t now_us);

#define RF_OUTAGE_STATUS 503

/* The status of a refused attempt, or RF_NO_RESPONSE. */
static inline int rf_status_seen(const struct rf_live_request *live)
{
	if (live->answer)
		return live->answer->status;
	return live->reported ? rf_limit_status_seen(live->reported->key_spec->limit) : RF_OUTAGE_STATUS;
}

/* The kind of Retry-After of a refused attempt, as in rf_limit. */
static inline int64_t rf_retry_after_seen_us(const struct rf_live_request *live)
{
	if (live->answer)
		return live->answer->retry_after_us;
	return live->reported ? rf_limit_retry_after_seen_us(live->reported->key_spec->limit) : RF_RETRY_AFTER_EXACT;
}

/* What became of an attempt. */
struct rf_attempt_result {
	bool admitted;
	int64_t now_us, start_us, end_us; /* of the verdict, and of the service if it was admitted */
};

/* observe.c */

struct rf_decision rf_decision_of(rf_engine *engine, const struct rf_live_request *live,
				  const struct rf_attempt_result *result);
void rf_observe(const rf_engine *engine, const struct rf_decision *decision);
/* Its layer is the client, unless the run measures the path. */
void rf_observe_end(const rf_engine *engine, const struct rf_waiting_request *waiting, enum rf_request_end end);
void rf_measure_service(rf_engine *engine, const struct rf_attempt_result *result);

/*
 * Counts what a backend or a provider takes on, by second and among those in flight, as far as the run measures them.
 */
static inline void rf_measure_load(rf_engine *engine, const struct rf_attempt_result *result)
{
	rf_count_start(&engine->counters, result->start_us);
	if (engine->run->measures & RF_MEASURE_CONCURRENCY)
		rf_measure_service(engine, result);
}

/* fast_path.c */

bool rf_fast_path_applies(const rf_engine *engine);
/* Decides rows from `first` on, and returns the first that needs rf_send(), or the block's count. */
uint32_t rf_fast_path(rf_engine *engine, const struct rf_block *block, uint32_t first);

/* client.c, and the files of client.h */

void rf_client_submit(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us);
void rf_client_on_response(rf_engine *engine, struct rf_waiting_request *waiting,
			   const struct rf_attempt_result *result);
/* For an attempt that is admitted, and that ends at its deadline with no answer. */
void rf_client_on_cut_off(rf_engine *engine, struct rf_waiting_request *waiting,
			  const struct rf_attempt_result *result);
/* Whether the same call is in flight. */
bool rf_is_duplicate(const rf_engine *engine, const struct rf_classified_request *request);
/* Marks a call as in flight until `end_us`, for a request that the fast path admitted. */
void rf_keep_in_flight(rf_engine *engine, const struct rf_classified_request *request, int64_t end_us);
void rf_client_states_free(struct rf_client_state *client_states);
/* Lets a client that paces itself read the headers of `live`, which is the request at our limits or at a provider. */
void rf_client_read_headers(rf_engine *engine, struct rf_waiting_request *waiting, const struct rf_live_request *live,
			    const struct rf_attempt_result *result);
/* `last` is the call whose answer the client gets, or NULL if the deadline came first. */
void rf_client_on_chain_end(rf_engine *engine, struct rf_waiting_request *waiting, struct rf_live_request *last,
			    const struct rf_attempt_result *result);
/* Whether the policy or a flag says which client sends the request. */
bool rf_has_client_model(const struct rf_waiting_request *waiting);

/* pacing.c */

typedef struct rf_pacer rf_pacer;

rf_pacer *rf_pacer_new(const struct rf_client *client);
void rf_pacer_free(rf_pacer *pacer);

/*
 * When the request's cost and the reserve are covered under our limits, and at some provider of its chain's first step.
 * The time may be past. RF_NEVER means that a call in flight must end first.
 */
int64_t rf_pacer_ready_us(rf_engine *engine, rf_pacer *pacer, const struct rf_live_request *live);
/* Counts an attempt against its provider from now on, since it may be held on the way there. */
void rf_pacer_note_sending(rf_engine *engine, rf_pacer *pacer, struct rf_waiting_request *waiting);
/* `live` is the attempt at our limits, or its call to a provider. */
void rf_pacer_read_headers(rf_engine *engine, rf_pacer *pacer, struct rf_waiting_request *waiting,
			   const struct rf_live_request *live, const struct rf_attempt_result *result);
/* Stops counting the attempt as in flight, and reads what it was charged. */
void rf_pacer_end_attempt(rf_engine *engine, rf_pacer *pacer, struct rf_waiting_request *waiting, int64_t now_us);

static inline bool rf_is_owing(const struct rf_waiting_request *waiting)
{
	return waiting->owing[0].checks || waiting->owing[1].checks;
}

/* retry.c */

struct rf_retry {
	int64_t wait_us; /* RF_NEVER if the client gives up */
	int64_t *reason; /* if it does: the member of struct rf_client_counts that says why */
};

struct rf_retry rf_plan_retry(rf_engine *engine, const struct rf_client *client, const struct rf_live_request *live,
			      int64_t now_us);

/* replay/path/path.c */

/* NULL if the request goes to no provider. */
const rf_chain *rf_chain_for(const rf_run *run, const struct rf_classified_request *request);
/* Sees a verdict of any layer. Returns false if the attempt ends with it, as it is refused or has no chain. */
bool rf_path_takes_verdict(rf_engine *engine, struct rf_live_request *live, const struct rf_attempt_result *result);
/* Counts the waits and the latency of a request that is served or lost at `end_us`. */
void rf_path_count_end(rf_engine *engine, const struct rf_waiting_request *waiting, bool served, int64_t end_us);
void rf_providers_free(struct rf_providers *providers);
