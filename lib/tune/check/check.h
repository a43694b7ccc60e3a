/*
 * The plan review: whether a policy meets its targets, whom it hurts, what it stops, what changes against the
 * policy in force, and how far the verdict can be trusted.
 */
#pragma once

#include "replay/engine/replay.h"
#include "result/tree.h"

struct rf_check_request {
	const rf_policy *policy;
	const rf_policy *baseline; /* optional; it is judged by the targets of `policy` */
	struct rf_scenario scenario;
};

/* Tells a mistake in the clients or the deployment before any log is read. */
bool rf_check_request_validate(const struct rf_check_request *request, GError **error);
/* The columns to open the input with. */
rf_fields rf_check_fields(const struct rf_check_request *request);

/* The result borrows the input and both policies. Its main table is the targets, and its `passed` the verdict. */
rf_node *rf_check_policy(rf_input *input, const struct rf_check_request *request, GError **error);
