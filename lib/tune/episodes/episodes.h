/*
 * Finds callers' episodes, and the remedies of one episode of each. An episode is a caller's refusals and losses,
 * at most RF_EPISODE_GAP_US apart, with the requests that lead up to them and follow them without a pause.
 *
 *	struct rf_episodes_request request = { &candidate, callers, .most_episodes = 5, .wants_remedies = true };
 *	g_autoptr(rf_episodes) episodes = rf_episodes_find(facts, &request, error);
 *	const struct rf_caller_episodes *found = rf_episodes_of(episodes, caller);
 *
 * The input needs the columns of rf_candidate_fields(). All callers are done in one pass, or in two if some
 * share counters.
 */
#pragma once

#include "replay/engine/trials.h"

#define RF_EPISODE_GAP_US (5 * RF_MINUTE_US)
#define RF_MOST_REMEDY_LIMITS 3

/* The requests that are never served, by the layer that loses them. */
struct rf_losses {
	int64_t at[RF_LAYERS];
};

static inline int64_t rf_losses_total(const struct rf_losses *losses)
{
	int64_t total = 0;
	for (enum rf_layer layer = 0; layer < RF_LAYERS; layer++)
		total += losses->at[layer];
	return total;
}

/* A simulated retry is not another request. A retry in the log is one. */
struct rf_episode {
	int64_t start_us, end_us; /* the arrivals of its first and last requests */
	int64_t first_refused_us;
	int64_t requests;
	int64_t refused, logged_refused; /* by the replay, and by the gateway among the requests of the demand */
	int64_t hit; /* refused by the replay, or lost */
	int64_t hit_before; /* in the episodes of the request's `before` that it overlaps */
	struct rf_losses lost;
	int64_t given_up; /* of those lost: see rf_result_is_given_up() */
	const rf_limit *limit; /* the one that refuses most; NULL if none does */
	const char *label; /* of that limit, or rf_label_without_limit(); NULL if the replay refuses nothing */
	enum rf_layer layer; /* of that limit. Beyond RF_LAYER_LIMITS, its label names the provider */
	const char *limit_tier; /* the caller's tier, if the limit is that tier's own and there are several */
	int tier; /* the caller's at the time, as an index of the policy's */
};

enum rf_remedy_kind { RF_REMEDY_BURST, RF_REMEDY_RATE, RF_REMEDY_TIER, RF_REMEDY_PACE, RF_REMEDY_KINDS };

/*
 * The least change of one kind with which a replay of the whole trace and the whole path refuses none of the episode's
 * requests, and loses none in their stead. With providers, it takes nothing from other callers. It never changes a
 * provider's real limit.
 */
struct rf_remedy {
	enum rf_remedy_kind kind;
	/*
	 * For a burst or a rate, the episode's limit with new numbers, and then any others that must grow with it. For
	 * a tier, its tightest limit, if it has any. For a pace, the bucket that the caller's client keeps to.
	 */
	rf_limit *limits[RF_MOST_REMEDY_LIMITS];
	const rf_limit *replaced[RF_MOST_REMEDY_LIMITS]; /* for a burst or a rate: the policy's own */
	const rf_provider *providers[RF_MOST_REMEDY_LIMITS]; /* in whose `own_limits` each of those is, or NULL */
	bool has_layers; /* the policy has providers, so a limit's layer needs saying */
	size_t limit_count;
	/* For a burst or a rate: `limits` in round numbers, if they differ and a replay confirms those too; else NULLs.
	 */
	rf_limit *rounded[RF_MOST_REMEDY_LIMITS];
	const char *tier; /* for a tier */
	int64_t wait_us; /* for a pace: the longest that a request of the episode waits in the client */
	int64_t refused_left, lost_elsewhere; /* the caller's refusals and losses at other times, with this remedy */
	int64_t lost_left; /* the episode's requests that are still lost, though nothing refuses them */
};

struct rf_caller_episodes {
	uint32_t caller;
	int64_t requests, refused, logged_refused; /* in all of the request's span */
	struct rf_losses lost; /* likewise */
	int64_t episode_count, episode_days; /* of all its episodes, listed or not; the days on which one starts */
	struct rf_episode *episodes; /* the worst `most_episodes`, in order of time */
	size_t listed_count;
	const struct rf_episode *chosen; /* one of those: the worst, or the nearest to the request's `at` */
	struct rf_remedy remedies[RF_REMEDY_KINDS]; /* of `chosen`, by kind; a kind that cannot help is left out */
	size_t remedy_count;
	const rf_limit *binding; /* a provider's real limit, if that is why no higher limit of ours helps; else NULL */
	const rf_provider *binding_provider;
	bool remedies_skipped; /* it shares counters with too many refused callers to search for them all */
};

struct rf_episodes_request {
	const struct rf_candidate *candidate; /* with a policy that has no limits, it finds only what the log shows */
	const bool *callers; /* by caller; NULL is everyone, which takes more memory than naming the refused */
	size_t most_episodes; /* to list for each caller; at least one is */
	bool counts_logged; /* a refusal in the log makes an episode too, though the replay admits the request */
	bool wants_remedies;
	const struct rf_span *at; /* optional: choose the worst episode in this span, or else the nearest to it */
	const struct rf_span *at_by_caller; /* optional: each caller's own `at` */
	const struct rf_episodes *before; /* optional: a baseline's. The worst episode is then the one that grew most */
	const struct rf_span *span; /* optional: the arrivals that count; others only use up budgets */
};

static inline bool rf_episodes_count(const struct rf_episodes_request *request, int64_t arrival_us)
{
	return !request->span || (arrival_us >= request->span->begin_us && arrival_us < request->span->end_us);
}

/* It borrows the candidate's policy and the input. */
typedef struct rf_episodes {
	GArray *callers; /* struct rf_caller_episodes, by id, of those that have an episode */
	struct rf_trials *trials;
} rf_episodes;

rf_episodes *rf_episodes_find(rf_caller_facts *facts, const struct rf_episodes_request *request, GError **error);
void rf_episodes_free(rf_episodes *episodes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_episodes, rf_episodes_free)

/* NULL if the caller has no episode, or was not asked for. */
const struct rf_caller_episodes *rf_episodes_of(const rf_episodes *episodes, uint32_t caller);
/* The trial of a remedy for this caller. It borrows the remedy, and `tier`, which is the index of its tier. */
struct rf_trial rf_remedy_trial(const struct rf_remedy *remedy, uint32_t caller, const int *tier);
/* Negative if `a` is the one to choose: it is nearer to `at`, which may be NULL; or else worse; or else earlier. */
int rf_compare_episodes(const struct rf_episode *a, const struct rf_episode *b, const struct rf_span *at);
