/*
 * A condition says which requests are meant, as the user wrote it: `host=api.example.com path=/login,/signup`. It has
 * terms that must all hold, and a term holds if the request has one of its values. Filters and routes are made of them.
 */
#pragma once

#include "base/error.h"

struct rf_match_term {
	char *role;
	GStrv values; /* at least one; "" stands for no value */
};

/* Returns an empty array of struct rf_match_term, which owns them. */
GArray *rf_condition_new(void);
GArray *rf_condition_copy(const GArray *condition);
void rf_condition_add(GArray *condition, const char *role, const char *const *values);

static inline struct rf_match_term *rf_match_term_at(const GArray *condition, size_t index)
{
	return &g_array_index(condition, struct rf_match_term, index);
}

/* Splits the text into terms and values. rf_term_test_new() checks what they say. */
GArray *rf_condition_parse(const char *text, GError **error);
/* The text that parses as this condition. Free it with g_free(). */
char *rf_condition_text(const GArray *condition);

/* Replaces each value that names one caller or one address by what `rename` returns, unless that is NULL. Returns
 * whether any was. */
bool rf_condition_rename(GArray *condition, char *(*rename)(const void *context, const char *name),
			 const void *context);
/* A `rename` that gives the fingerprint of a token, or of any name if the bool at `every_name` is set. */
char *rf_mask_in_condition(const void *every_name, const char *name);
