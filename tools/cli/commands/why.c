/* Implements `ratefit why`, which tells when and why one customer was refused, and what would avoid it. */
#include "present/why/why.h"
#include "cli/call.h"
#include "cli/replay_options.h"
#include "input/stored.h"
#include "trace/excerpt.h"
#include "tune/why/customer.h"

static const struct rf_option options[] = {
	{ "caller", "NAME",
	  "a key, its shortened form or fingerprint, an org, or a name in the policy's callers file" },
	{ "at", "TIME", "tell the episode at this minute or on this day, or else the nearest; by default, the worst" },
	{ "policy", "FILE", "the limits to replay; without them, it tells only what the log shows" },
	{ "month", "YYYY-MM", "read only this calendar month, or the 'last' one" },
	{ NULL },
};

/* A time stands for all of the month, day, minute or second that it names. */
static bool parse_at(const char *text, const rf_zone *zone, struct rf_span *span, GError **error)
{
	if (strchr(text, '/') || !strchr(text, ':'))
		return rf_parse_span(text, zone, span, error) &&
		       (span->end_us > span->begin_us ||
			rf_fail(error, "'%s' is empty (end it after it begins)", text));
	if (!rf_parse_time(text, zone, &span->begin_us, error))
		return false;
	span->end_us = span->begin_us + (span->begin_us % RF_MINUTE_US ? RF_SECOND_US : RF_MINUTE_US);
	return true;
}

/* A replay of a month begins a day early, so that its budgets are as used as they were. That sets `month`. */
static struct rf_input_request *input_request(rf_call *call, const struct rf_candidate *candidate,
					      struct rf_span *month, GError **error)
{
	struct rf_input_request *request =
		rf_call_input_request(call, candidate->policy->input, rf_story_fields(candidate), error);
	if (request && rf_call_has(call, "month") && rf_call_has(call, "policy")) {
		*month = request->span;
		request->span.begin_us -= RF_DAY_US;
	}
	return request;
}

/* `at` is what the request points to, if it has a time. That is read in the input's zone. */
static rf_story *find_story(rf_call *call, rf_input *input, const struct rf_story_request *request, struct rf_span *at,
			    GError **error)
{
	if (rf_trace_summary(input->trace)->last_us < request->span.begin_us) {
		rf_fail(error, "no request found in the time asked for (the month has none)");
		return NULL;
	}
	/* Refusals in the log are the subject here. */
	rf_remove_warnings(input->warnings, RF_WARN_ALREADY_THROTTLED);
	if (request->at && !parse_at(rf_call_value(call, "at"), input->zone, at, error)) {
		rf_blame_option("at", error);
		return NULL;
	}
	return rf_story_new(input, request, error);
}

/* Reads only the customer's requests. Returns NULL if that is not possible, or not enough. */
static rf_story *find_story_in_excerpt(rf_call *call, const struct rf_input_request *logs,
				       const struct rf_story_request *request, struct rf_span *at)
{
	if (call->step || rf_candidate_scope(&request->candidate, NULL) != RF_SCOPE_CALLER)
		return NULL;
	g_autoptr(GPtrArray) keys = rf_customer_keys(request->candidate.policy, request->directory, request->name);
	g_autoptr(rf_input) input = rf_input_open_excerpt(logs, (const char *const *)keys->pdata);
	g_autoptr(rf_story) story = input ? find_story(call, input, request, at, NULL) : NULL;
	if (!story || rf_trace_fell_short(input->trace))
		return NULL;
	rf_call_take_input(call, g_steal_pointer(&input));
	return g_steal_pointer(&story);
}

static bool tell(rf_call *call, const rf_policy *policy, GError **error)
{
	const char *at_text = rf_call_value(call, "at");
	struct rf_span at;
	if (at_text && !parse_at(at_text, NULL, &at, error))
		return rf_blame_option("at", error);
	g_autoptr(GArray) scenario = rf_call_scenario(call, error);
	if (!scenario)
		return false;
	struct rf_story_request request = { { .policy = policy, .scenario = *rf_scenario_at(scenario, 0) },
					    rf_call_has(call, "policy"),
					    rf_call_directory(call),
					    rf_call_value(call, "caller"),
					    at_text ? &at : NULL,
					    RF_ALL_TIME };
	if (!rf_candidate_check(&request.candidate, error))
		return false;
	const struct rf_input_request *logs = input_request(call, &request.candidate, &request.span, error);
	if (!logs)
		return false;
	g_autoptr(rf_story) story = find_story_in_excerpt(call, logs, &request, &at);
	rf_input *input = story ? NULL : rf_call_open(call, logs, error);
	if (input)
		story = find_story(call, input, &request, &at, error);
	if (!story)
		return false;
	const struct rf_output_format *format = rf_call_output_format(call);
	g_autoptr(rf_node) page = rf_describe_story(story, format && format->is_shared);
	return rf_call_print(call, page, error);
}

static enum rf_exit run(rf_call *call, GError **error)
{
	if (!rf_call_has(call, "caller") || !*rf_call_value(call, "caller")) {
		rf_fail(error,
			"why needs a customer (add --caller NAME: a key, an org, or a name in the callers file)");
		return RF_EXIT_ERROR;
	}
	g_autoptr(rf_policy) policy = rf_call_policy(call, rf_call_value(call, "policy"), error);
	return policy && tell(call, policy, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_why = {
	.name = "why",
	.operands = "INPUT... --caller NAME",
	.summary = "tell when and why one customer was refused, and what would avoid it",
	.description =
		"Finds the customer's episodes (refusals close together), in the log and in a replay of the "
		"policy. For one of them it tells what was sent, how it was retried and whether that is a habit, "
		"and finds the least burst, rate, tier and pace that avoid it. --markdown is fit to send to that "
		"customer.",
	.examples =
		(const char *const[]){
			"ratefit why access.log --caller acme",
			"ratefit why traffic.db --caller acme --at '2026-11-17 14:05' --policy limits.yaml --markdown",
			NULL },
	.options = (const struct rf_option *const[]){ options, rf_scenario_options, NULL },
	.reads_logs = true,
	.prints_result = true,
	.is_for_customers = true,
	.run = run,
};
