/* The flags that say how limits are fitted, which the recommend and report commands share. */
#pragma once

#include "cli/command.h"
#include "tune/recommend/recommend.h"

extern const struct rf_option rf_fit_options[];

/* A request, and what it borrows from the flags. Start it as zeros. */
typedef struct rf_fit_flags {
	struct rf_recommend_request request;
	GPtrArray *floors, *kept;
	GStrv tier_order;
} rf_fit_flags;

void rf_fit_flags_clear(rf_fit_flags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_fit_flags, rf_fit_flags_clear)

/* As rf_call_input_request(). The input flags also go into the policy, so that it reads the same logs without them. */
struct rf_input_request *rf_call_fit_input(rf_call *call, rf_policy *policy, rf_fields fields, GError **error);

/* The defaults for `policy`, with the flags applied. The scenario and the span are left to the command. */
bool rf_call_fit_flags(const rf_call *call, const rf_policy *policy, rf_fit_flags *flags, GError **error);
