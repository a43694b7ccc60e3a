/* One customer's story: its episodes, a close look at one of them, and that one's remedies. */
#pragma once

#include "directory/directory.h"
#include "tune/episodes/episodes.h"
#include "tune/monthly/axis.h"

#define RF_MOST_STORY_EPISODES 1000 /* of each caller */
#define RF_HABIT_DAYS 3 /* episodes on so many days are a habit */

struct rf_story_request {
	struct rf_candidate
		candidate; /* its policy is empty, unless `has_policy`; its demand is the log as it stands */
	bool has_policy;
	const rf_directory *directory;
	const char *name; /* see rf_find_customer() */
	const struct rf_span *at; /* optional */
	struct rf_span span; /* the arrivals to tell of; earlier ones only use up budgets */
};

struct rf_story_episode {
	struct rf_episode episode;
	uint32_t caller;
};

struct rf_sent {
	const char *method, *name; /* a route, or an agent with no method */
	int64_t requests;
};

struct rf_story_step {
	int64_t start_us, requests, refused, logged_refused, lost, hit;
};

/* What the log shows of the calls that failed in an episode: those refused, or answered with a 5xx. */
struct rf_story_retries {
	int64_t failed, server_errors, opaque;
	int64_t sent_again; /* RF_ABSENT if the log cannot tell calls apart */
	int64_t median_wait_us; /* from a failed call's end */
	int64_t told_to_wait, too_soon; /* of those sent again: they had a Retry-After, and came before it ran out */
};

struct rf_story_habit {
	int64_t active_days, episode_days;
	int weekday, hour; /* on which all of a habit's episodes start (Monday is 0), else -1 */
	int64_t window_us; /* the episode's length in whole seconds */
	/* Over the days with no episode, each day's most requests in one window. RF_ABSENT if there is no such day. */
	int64_t median_peak, highest_peak;
};

/* A close look at one episode. */
struct rf_story_detail {
	GArray *routes, *agents; /* struct rf_sent, the most requests first */
	GArray *timeline; /* struct rf_story_step */
	int64_t step_us, peak_second;
	const char *logged_tier; /* NULL if the log has none */
	struct rf_story_retries retries;
	struct rf_story_habit habit; /* of the episode's caller */
};

/* The calls that wait in one way. */
struct rf_story_waits {
	int64_t calls, longest_us;
};

/* It borrows the input and what the request points to. */
typedef struct rf_story {
	struct rf_story_request request;
	const rf_input *input;
	GArray *callers; /* uint32, busiest first */
	int64_t requests, refused, logged_refused, episode_count;
	struct rf_losses lost;
	struct rf_story_waits queued, held; /* in the replay */
	bool logs_verdicts;
	GArray *episodes; /* struct rf_story_episode: the nearest to `at` first, then the worst */

	/* The rest is about the first episode, if there is one. */
	bool is_at; /* it overlaps `at` */
	struct rf_caller_episodes *told; /* its caller's, with remedies that count the whole customer; else NULL */
	struct rf_story_detail detail;
	GHashTable *private_names; /* of its limits, routes and tiers, those that are named after another customer */
	rf_episodes *all, *own;
} rf_story;

rf_fields rf_story_fields(const struct rf_candidate *candidate);
rf_story *rf_story_new(rf_input *input, const struct rf_story_request *request, GError **error);
void rf_story_free(rf_story *story);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_story, rf_story_free)

static inline const struct rf_story_episode *rf_story_episode_at(const rf_story *story, size_t index)
{
	return &g_array_index(story->episodes, struct rf_story_episode, index);
}

/* totals.c: finds the waits, and what each remedy leaves to all the customer's callers, in one pass. */
bool rf_story_find_totals(rf_story *story, GError **error);
/* detail.c: fills `detail`, in one pass. */
bool rf_story_find_detail(rf_story *story, GError **error);
