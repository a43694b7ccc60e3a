/*
 * Measures each cost's peak a minute: of each caller, of each model or other pool, and of all traffic. Costs count as
 * logged, at their request's arrival.
 */
#pragma once

#include "input/input.h"
#include "policy/compiled_cost.h"

/* In the cost's decimals. A peak of INT64_MAX, or a total of RF_ABSENT, is too large to count. */
struct rf_cost_peaks {
	rf_int128 total;
	int64_t calendar, calendar_us; /* the most in a calendar minute, and the first minute with as much */
	int64_t rolling, rolling_us; /* the most in any 60 seconds, and the first arrival of the first such span */
};

enum rf_audited_kind { RF_AUDITED_REQUESTS, RF_AUDITED_LOGGED_COST, RF_AUDITED_NAMED_COST };

struct rf_audited_cost {
	enum rf_audited_kind kind;
	const char *name;
	int decimals;
	bool is_unasked; /* a known amount that the log happens to have */
	bool is_minor; /* nobody asked for it, and it is a part of another or the same */
	struct rf_cost_peaks *pools; /* of all traffic, and then by the id of a value of `pooled_by` */
	rf_compiled_cost *compiled; /* of a named cost */
};

typedef struct rf_cost_audit {
	GArray *costs; /* struct rf_audited_cost: the requests, and then the costs. Empty if there is no cost */
	enum rf_field pooled_by; /* a named field, such as the model */
	uint32_t pool_count; /* 1 if the field has no value, or too many */
	struct rf_cost_peaks *callers; /* by caller, and within that by cost */
	int64_t unserved; /* the requests that were refused or failed */
} rf_cost_audit;

/* The columns that it reads. */
rf_fields rf_cost_audit_fields(const rf_policy *policy);
/*
 * Audits the costs that the policy has, or else the log's tokens, price and cost; and any amount that the settings
 * name. It borrows its arguments.
 */
rf_cost_audit *rf_cost_audit_run(rf_input *input, const rf_policy *policy, const rf_log_settings *settings,
				 enum rf_field pooled_by, GError **error);
void rf_cost_audit_free(rf_cost_audit *audit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_cost_audit, rf_cost_audit_free)

static inline struct rf_audited_cost *rf_audited_cost_at(const rf_cost_audit *audit, size_t index)
{
	return &g_array_index(audit->costs, struct rf_audited_cost, index);
}
