/*
 * Defines a policy's `costs`. A cost is a named sum of a log's numeric fields, each times a weight, such as tokens or
 * dollars. Wherever a cost is named, a name that `costs` lacks stands for the log's field of that name.
 */
#pragma once

#include "base/decimal.h"

#define RF_PER_REQUEST "per_request" /* in place of a field: it is 1 for every request */

struct rf_weight {
	char *field;
	struct rf_fixed_point factor; /* may be negative */
};

typedef struct rf_cost {
	char *name;
	GArray *weights; /* struct rf_weight; may be empty if `routes` is not */
	/* rf_cost, each named after a route. There, its weights replace the general ones of the same fields. */
	GPtrArray *routes;
	int64_t line;
} rf_cost;

/* An empty array that owns its costs. */
GPtrArray *rf_costs_new(void);
void rf_costs_copy(GPtrArray *to, const GPtrArray *from);
/* NULL if there is none, or `name` is NULL. */
rf_cost *rf_costs_find(const GPtrArray *costs, const char *name);
/* Returns the cost of that name, which it adds if there is none. It serves for a cost's `routes` too. */
rf_cost *rf_costs_add(GPtrArray *costs, const char *name);
/* NULL if `cost` is, or has no weight of its own for the field. */
struct rf_weight *rf_cost_weight(const rf_cost *cost, const char *field);
void rf_cost_set_weight(rf_cost *cost, const char *field, struct rf_fixed_point factor);

/* Whether the text can name a cost or a field: it is no number, and not the word "logged". */
bool rf_is_cost_name(const char *text);
/* Adds the fields that the cost of this name reads to `fields`, unless they are there. It borrows the names. */
void rf_cost_list_fields(const GPtrArray *costs, const char *name, GPtrArray *fields);
/* Whether a request's route is needed for the cost of this name, which may be NULL. */
bool rf_cost_differs_by_route(const GPtrArray *costs, const char *name);
/* Whether the cost of this name is known to have decimals before a log is read. */
bool rf_cost_has_fractions(const GPtrArray *costs, const char *name);
/* A fixed cost with so many more decimals. One that overflows is above any limit, and gives the largest integer. */
int64_t rf_cost_with_decimals(int64_t digits, int places);
