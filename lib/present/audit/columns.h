/* The figures of an audit that each caller has, as table columns. */
#pragma once

#include "present/audit/audit.h"

enum rf_audit_view {
	RF_VIEW_BUSIEST = 1 << 0, /* also every figure, for scripts */
	RF_VIEW_BURSTIEST = 1 << 1,
	RF_VIEW_RETRIES = 1 << 2,
};

/* A table of `callers`, in their order. People see only the columns that this log can fill. */
struct rf_table rf_audit_table(const rf_audit *audit, enum rf_audit_view view, const uint32_t *callers, size_t count,
			       rf_node *owner);

/* A sum of costs, which may have saturated. */
struct rf_value rf_cost_value(int64_t cost);
