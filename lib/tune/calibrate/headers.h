/* Declares the limits that a log's rate limit headers state, and how far the logged calls bear them out. */
#pragma once

#include "input/input.h"
#include "policy/policy.h"

/* Only the first three give a limit. */
enum rf_header_finding {
	RF_HEADER_CONFIRMED, /* a replay of the logged calls gives the logged `remaining` */
	RF_HEADER_UNCONFIRMED, /* the log has no `remaining` */
	RF_HEADER_CONTRADICTED, /* no replay gives it */
	RF_HEADER_VARIES, /* the header has several values */
	RF_HEADER_NO_PERIOD,
	RF_HEADER_NO_TOKENS, /* the log lacks what the limit counts */
};

struct rf_header_limit {
	const char *header; /* its usual name */
	bool counts_requests;
	int64_t least, most; /* of its values */
	enum rf_header_finding finding;
	const rf_limit *limit; /* in the policy of all the headers; NULL if it gives none */
	int64_t compared, matching; /* values of `remaining` */
};

typedef struct rf_header_limits {
	GArray *limits; /* struct rf_header_limit; empty if the log has no such header */
	rf_policy *policy;
} rf_header_limits;

rf_header_limits *rf_header_limits_read(const rf_input *input, GError **error);
void rf_header_limits_free(rf_header_limits *headers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_header_limits, rf_header_limits_free)

static inline const struct rf_header_limit *rf_header_limit_at(const rf_header_limits *headers, size_t index)
{
	return &g_array_index(headers->limits, struct rf_header_limit, index);
}

/* Whether the policy has a limit of that kind and size, and of that rate if it is confirmed. The header must have one
 * value. */
bool rf_header_limit_is_in(const struct rf_header_limit *header, const rf_policy *policy);
