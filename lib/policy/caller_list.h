/*
 * Defines a list of callers' names and networks (10.0.0.0/8), each with an optional note. Policies use it to say who is
 * exempt from a limit or excused from a target.
 */
#pragma once

#include "base/error.h"

typedef struct rf_caller_list rf_caller_list;

/*
 * Every function takes NULL as the empty list, and adding to it allocates one. Adding a name that is already listed
 * replaces its note, and any days.
 */
void rf_caller_list_add(rf_caller_list **callers, const char *name, const char *note);
/* Lists a name for one more calendar day, unless it is listed for all time. A note that is new is appended. */
void rf_caller_list_add_day(rf_caller_list **callers, const char *name, int64_t day, const char *note);
/* Adds an entry of another list, under this name. */
void rf_caller_list_add_from(rf_caller_list **callers, const char *name, const rf_caller_list *from, size_t index);
rf_caller_list *rf_caller_list_copy(const rf_caller_list *callers);
void rf_caller_list_free(rf_caller_list *callers);

/* Entries are indexed in the order in which they were added. */
size_t rf_caller_list_length(const rf_caller_list *callers);
const char *rf_caller_list_name(const rf_caller_list *callers, size_t index);
const char *rf_caller_list_note(const rf_caller_list *callers, size_t index); /* "" if it has none */
const GArray *rf_caller_list_days(const rf_caller_list *callers, size_t index); /* int64_t, rising; NULL for all time */

/* The note of the entry that is `name`, or of a network that holds it; NULL if there is none. Thread-safe. */
const char *rf_caller_list_find(const rf_caller_list *callers, const char *name);
/* Whether some entry is an address or a network. */
bool rf_caller_list_has_addresses(const rf_caller_list *callers);
