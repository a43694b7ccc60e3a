/*
 * Turns one caller's results into episodes, in constant memory. A run is a series of requests with no pause between
 * them. An episode takes in the run that leads to its first refusal and the run that follows its last. What counts as a
 * pause depends on how fast the episode turns out to be, so runs are followed for several lengths of pause at once.
 */
#include "tune/episodes/internal.h"

#define PAUSES 4
#define USUAL_PAUSE 1
#define GAPS_IN_A_PAUSE 4
#define LONGEST_TAIL_US RF_MINUTE_US /* a run that goes on for longer is the caller's usual traffic */
#define MOST_CAUSES 8

static const int64_t pause_us[PAUSES] = { 100 * RF_MS_US, RF_SECOND_US, 10 * RF_SECOND_US, RF_MINUTE_US };

/* One of the caller's requests. They are numbered from 1. */
struct mark {
	int64_t time_us, number;
	int64_t logged_before, logged_through; /* the caller's refusals in the log, without and with this request */
};

struct cause {
	const rf_limit *limit;
	int tier;
	int64_t refused;
	enum rf_layer layer;
};

struct open_episode {
	struct mark first, last; /* refusals or losses */
	struct mark leads[PAUSES], tails[PAUSES];
	int64_t refused, hit, given_up;
	struct rf_losses lost;
	int first_tier;
	struct cause causes[MOST_CAUSES];
};

struct rf_recorder {
	const struct rf_episode_search *search;
	struct rf_caller_episodes found;
	GArray *listed; /* NULL until the first episode ends */
	struct mark latest, runs[PAUSES]; /* the first request of each current run */
	int64_t taken_number, last_day; /* of the last episode: its last request, and the day of its start */
	struct open_episode *open;
};

rf_recorder *rf_recorder_new(const struct rf_episode_search *search, uint32_t caller)
{
	return g_memdup2(&(rf_recorder){ search, { caller }, .last_day = INT64_MIN }, sizeof(rf_recorder));
}

void rf_recorder_free(rf_recorder *recorder)
{
	g_clear_pointer(&recorder->listed, g_array_unref);
	g_free(recorder->open);
	g_free(recorder);
}

static int pause_of(const struct open_episode *open)
{
	int64_t gaps = open->last.number - open->first.number;
	int64_t gap_us = gaps ? (open->last.time_us - open->first.time_us) / gaps : RF_MINUTE_US;
	int pause = USUAL_PAUSE;
	while (pause + 1 < PAUSES && pause_us[pause] < GAPS_IN_A_PAUSE * gap_us)
		pause++;
	return pause;
}

static struct mark start_of(const rf_recorder *recorder, int pause)
{
	const struct open_episode *open = recorder->open;
	for (; pause >= 0; pause--)
		if (open->leads[pause].number > recorder->taken_number &&
		    open->first.time_us - open->leads[pause].time_us <= RF_EPISODE_GAP_US)
			return open->leads[pause];
	return open->first;
}

static struct mark end_of(const struct open_episode *open, int pause)
{
	for (; pause >= 0; pause--)
		if (open->tails[pause].time_us - open->last.time_us <= LONGEST_TAIL_US)
			return open->tails[pause];
	return open->last;
}

static void list_episode(rf_recorder *recorder, const struct rf_episode *episode)
{
	const struct rf_episodes_request *request = recorder->search->request;
	if (!recorder->listed)
		recorder->listed = g_array_new(false, false, sizeof(*episode));
	GArray *listed = recorder->listed;
	const struct rf_span *at = request->at_by_caller ? &request->at_by_caller[recorder->found.caller] : request->at;
	guint place = listed->len;
	while (place > 0 && rf_compare_episodes(episode, &g_array_index(listed, struct rf_episode, place - 1), at) < 0)
		place--;
	g_array_insert_vals(listed, place, episode, 1);
	g_array_set_size(listed, (guint)MIN(listed->len, MAX(request->most_episodes, 1)));
}

static int64_t hit_before(const rf_recorder *recorder, struct mark start, struct mark end)
{
	const rf_episodes *before = recorder->search->request->before;
	const struct rf_caller_episodes *found = before ? rf_episodes_of(before, recorder->found.caller) : NULL;
	int64_t hit = 0;
	for (size_t i = 0; found && i < found->listed_count; i++)
		if (found->episodes[i].start_us <= end.time_us && found->episodes[i].end_us >= start.time_us)
			hit += found->episodes[i].hit;
	return hit;
}

static void close_episode(rf_recorder *recorder)
{
	const struct open_episode *open = recorder->open;
	struct mark start = start_of(recorder, pause_of(open)), end = end_of(open, pause_of(open));
	const struct cause *cause = open->causes;
	for (size_t i = 1; i < MOST_CAUSES; i++)
		cause = open->causes[i].refused > cause->refused ? &open->causes[i] : cause;
	list_episode(recorder, &(struct rf_episode){ .start_us = start.time_us,
						     .end_us = end.time_us,
						     .first_refused_us = open->first.time_us,
						     .requests = end.number - start.number + 1,
						     .refused = open->refused,
						     .logged_refused = end.logged_through - start.logged_before,
						     .hit = open->hit,
						     .hit_before = hit_before(recorder, start, end),
						     .lost = open->lost,
						     .given_up = open->given_up,
						     .limit = cause->limit,
						     .layer = cause->layer,
						     .tier = cause->refused ? cause->tier : open->first_tier });
	int64_t day = rf_zone_day(recorder->search->input->zone, start.time_us);
	recorder->found.episode_count++;
	recorder->found.episode_days += day != recorder->last_day;
	recorder->last_day = day;
	recorder->taken_number = end.number;
	g_clear_pointer(&recorder->open, g_free);
}

static void note_cause(struct open_episode *open, const struct rf_request_result *result)
{
	for (struct cause *cause = open->causes; cause < open->causes + MOST_CAUSES; cause++)
		if (cause->refused == 0 || (cause->limit == result->limit && cause->tier == result->tier &&
					    (cause->limit || cause->layer == result->refusing_layer))) {
			*cause = (struct cause){ result->limit, result->tier, cause->refused + 1,
						 result->refusing_layer };
			return;
		}
}

static void note_hit(rf_recorder *recorder, const struct rf_request_result *result)
{
	if (!recorder->open) {
		recorder->open = g_new(struct open_episode, 1);
		*recorder->open = (struct open_episode){ .first = recorder->latest, .first_tier = result->tier };
		memcpy(recorder->open->leads, recorder->runs, sizeof(recorder->runs));
	}
	recorder->open->last = recorder->latest;
	for (int pause = 0; pause < PAUSES; pause++)
		recorder->open->tails[pause] = recorder->latest;
	recorder->open->refused += result->refused;
	recorder->open->hit += rf_result_is_hit(result);
	recorder->open->lost.at[result->layer] += rf_result_is_lost(result);
	recorder->open->given_up += rf_result_is_given_up(result);
	if (result->ever_refused && rf_result_is_hit(result))
		note_cause(recorder->open, result);
}

static void follow_runs(rf_recorder *recorder, struct mark now)
{
	struct open_episode *open = recorder->open;
	for (int pause = 0; pause < PAUSES; pause++)
		if (now.number == 1 || now.time_us - recorder->latest.time_us > pause_us[pause])
			recorder->runs[pause] = now;
		else if (open && open->tails[pause].number == recorder->latest.number)
			open->tails[pause] = now;
	recorder->latest = now;
}

/* A request that a limit holds can be decided after a later one. It then counts at the later one's time. */
void rf_recorder_see(rf_recorder *recorder, const struct rf_request_result *result)
{
	int64_t arrival_us = result->arrival_us, number = ++recorder->found.requests;
	bool logged = result->logged_refused;
	struct mark now = { number == 1 ? arrival_us : MAX(arrival_us, recorder->latest.time_us), number,
			    recorder->found.logged_refused, recorder->found.logged_refused + logged };
	if (recorder->open && now.time_us - recorder->open->last.time_us > RF_EPISODE_GAP_US)
		close_episode(recorder);
	follow_runs(recorder, now);
	recorder->found.refused += result->refused;
	recorder->found.lost.at[result->layer] += rf_result_is_lost(result);
	recorder->found.logged_refused += logged;
	if (rf_result_is_hit(result) || (logged && recorder->search->request->counts_logged))
		note_hit(recorder, result);
}

const struct rf_caller_episodes *rf_recorder_finish(rf_recorder *recorder)
{
	if (recorder->open)
		close_episode(recorder);
	if (recorder->listed) {
		recorder->found.chosen = recorder->found.episodes = (struct rf_episode *)recorder->listed->data;
		recorder->found.listed_count = recorder->listed->len;
	}
	return &recorder->found;
}
