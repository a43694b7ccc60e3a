/* Tells what requests cost under some limits, whichever policy or provider those belong to. */
#pragma once

#include "replay/setup/compiled_policy.h"
#include "tune/shares/judge.h"

/* What some requests cost under one limit. */
struct rf_usage {
	int64_t requests, total;
	int64_t largest; /* the most budget that one of them needs on arrival */
};

typedef struct rf_meter rf_meter;

/* `limits` are rf_limit. They are known by their index from here on. */
rf_meter *rf_meter_new(const struct rf_judge *judge, const rf_policy *policy, const GPtrArray *limits, GError **error);
void rf_meter_free(rf_meter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_meter, rf_meter_free)

/* The decimals of the costs that it gives for a limit. */
int rf_meter_decimals(const rf_meter *meter, size_t limit);
/* One row's cost under each limit, or RF_ABSENT where that does not see it. Only one thread may call this. */
void rf_meter_row(rf_meter *meter, const struct rf_block *block, uint32_t row, int64_t *costs);
/* Measures the whole demand: for each caller, an entry for each limit. Free it with g_free(). */
struct rf_usage *rf_meter_usage(const rf_meter *meter, GError **error);
