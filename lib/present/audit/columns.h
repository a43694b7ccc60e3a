/* Declares the tables of an audit, which have a row for each caller. */
#pragma once

#include "audit/costs.h"
#include "present/audit/audit.h"

enum rf_audit_view {
	RF_VIEW_BUSIEST = 1 << 0, /* the main table, which JSON and CSV give with every column */
	RF_VIEW_BURSTIEST = 1 << 1,
	RF_VIEW_RETRIES = 1 << 2,
	RF_VIEW_COSTS = 1 << 3,
};

/* A table of `callers`, in that order. People see only the view's columns that this log can fill. */
struct rf_table rf_audit_table(const rf_audit *audit, enum rf_audit_view view, const uint32_t *callers, size_t count,
			       rf_node *owner);

/* The value of a sum of costs, which is null if the sum has saturated. */
struct rf_value rf_cost_value(int64_t cost);

/* Appends each caller's figures of the audit's `costs`, for scripts, to an array of struct rf_column. */
void rf_add_cost_columns(const rf_audit *audit, GArray *columns, rf_node *owner);
/* Each cost's peak for each row of the breakdown, where it was measured. */
void rf_add_pooled_cost_columns(const rf_audit *audit, GArray *columns, rf_node *owner);
void rf_describe_costs(const rf_audit *audit, rf_node *result);

/* The table of the audit's `breakdown`, which it must have. */
void rf_describe_breakdown(const rf_audit *audit, rf_node *result);
/* Says if there are several hosts or health checks, with the flags that leave them out. */
void rf_describe_other_traffic(const rf_audit *audit, rf_node *result);
