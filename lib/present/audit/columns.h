/* Declares the tables of an audit, which have a row for each caller. */
#pragma once

#include "present/audit/audit.h"

enum rf_audit_view {
	RF_VIEW_BUSIEST = 1 << 0, /* the main table, which JSON and CSV give with every column */
	RF_VIEW_BURSTIEST = 1 << 1,
	RF_VIEW_RETRIES = 1 << 2,
};

/* A table of `callers`, in that order. People see only the view's columns that this log can fill. */
struct rf_table rf_audit_table(const rf_audit *audit, enum rf_audit_view view, const uint32_t *callers, size_t count,
			       rf_node *owner);

/* The value of a sum of costs, which is null if the sum has saturated. */
struct rf_value rf_cost_value(int64_t cost);
