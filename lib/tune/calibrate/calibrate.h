/*
 * Measures how well a policy predicts the refusals that a log shows, and looks for the cause where it does not.
 * Without a policy, it infers the limit that predicts them best.
 *
 *	... open the input with rf_calibrate_fields(policy) ...
 *	g_autoptr(rf_calibration) calibration = rf_calibrate(input, policy, error);
 *	if (calibration && calibration->diagnosis == RF_DIAGNOSIS_HYPOTHESIS)
 *		... calibration->cause ...
 */
#pragma once

#include "tune/calibrate/headers.h"
#include "tune/calibrate/hypothesis.h"

/* In these two, `logged` and `predicted` count refusals. */
struct rf_caller_agreement {
	int64_t requests, logged, predicted, mismatches;
	int64_t first_mismatch_us;
	/* The replay's working memory: the predicted less the logged refusals, of one hypothesis at one stamp. */
	int64_t hypothesis, stamp, surplus;
};

struct rf_day_agreement {
	int64_t day; /* as from rf_zone_day() */
	int64_t logged, predicted, mismatches;
};

/* The likeliest reason why the replay disagrees with the log. */
enum rf_diagnosis {
	RF_DIAGNOSIS_NONE, /* no other hypothesis was tried, as when the two agree */
	RF_DIAGNOSIS_HYPOTHESIS, /* see the calibration's `cause` */
	RF_DIAGNOSIS_COARSE_TIME, /* the totals are as near as whole-second stamps allow */
	RF_DIAGNOSIS_ADDRESSES_ONLY, /* the gateway may count by an API key, and the callers here are addresses */
	RF_DIAGNOSIS_OTHER_LIMITER, /* many logged refusals came far from every limit */
	RF_DIAGNOSIS_UNKNOWN,
};

/* How far an inferred limit can be trusted. */
enum rf_inference_grade {
	RF_INFERENCE_UNFIT, /* it makes over half as many mistakes as a limit that never refuses */
	RF_INFERENCE_FEW_REFUSALS, /* many other limits would fit them too */
	RF_INFERENCE_ROUGH,
	RF_INFERENCE_CLOSE,
	RF_INFERENCE_STATED, /* the headers state the limits, and the log neither confirms them all nor refutes them */
	RF_INFERENCE_CONTRADICTED, /* the headers state them, but the logged verdicts differ */
};

/* It borrows the input and the given policy. */
typedef struct rf_calibration {
	const rf_input *input;
	rf_header_limits *headers;
	const rf_policy *given; /* NULL if the policy was inferred */
	bool rests_on_guesses; /* the verdicts turn on costs that refusals do not log */

	/* These are of the policy that was given or inferred. */
	struct rf_agreement agreement;
	struct rf_caller_agreement *callers; /* by caller id */
	GArray *refused_callers; /* uint32 ids of those with a logged or predicted refusal, most mismatches first */
	GArray *days; /* struct rf_day_agreement, for each day with a logged or predicted refusal */

	GArray *alternatives; /* struct rf_hypothesis: those that were tried to explain a disagreement, best first */
	enum rf_diagnosis diagnosis;
	const struct rf_hypothesis *cause; /* one of `alternatives`, or NULL */

	/* These are set only by rf_calibrate_infer(). */
	GArray *fits; /* struct rf_hypothesis: the best limit of each algorithm and of several, best first */
	rf_policy *inferred; /* the policy of the first of `fits` */
	enum rf_inference_grade grade;
} rf_calibration;

/* The columns to open the input with. `policy` may be NULL. */
rf_fields rf_calibrate_fields(const rf_policy *policy);

/* Compares the policy's verdicts with the logged ones. Where they disagree, it tries what might explain that. */
rf_calibration *rf_calibrate(rf_input *input, const rf_policy *policy, GError **error);
/* Finds the limits that fit the logged headers and refusals best, and compares their verdicts in the same way. */
rf_calibration *rf_calibrate_infer(rf_input *input, GError **error);
void rf_calibration_free(rf_calibration *calibration);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_calibration, rf_calibration_free)

/* Whether the logs look like a record of calls to someone else's API, so that the limits in them are a provider's. */
bool rf_logs_outbound_calls(const rf_input *input);
/* Moves the top-level limits of a copy of `inferred` to a provider that takes every request. */
bool rf_give_limits_to_provider(rf_policy *policy, const rf_input *input, GError **error);

/*
 * Reads the logs again with the fields that the input suggests. Returns the request's settings plus those fields if
 * they at least halve the mismatches of `inference`, and else NULL. `inference` is NULL if no limit could be inferred.
 */
rf_log_settings *rf_calibrate_better_settings(const rf_input *input, const struct rf_input_request *request,
					      const rf_calibration *inference);
