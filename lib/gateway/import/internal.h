/*
 * The state that the parts of rf_explore() share; gateway/import/probe.h explains the method and its terms. explore.c
 * chooses the probes, probe.c answers an importer's questions about them, and build_policy.c writes the results.
 */
#pragma once

#include "gateway/import/probe.h"

/* A placeholder is an attribute's name between these two bytes. */
#define RF_PLACEHOLDER_OPEN "\1"
#define RF_PLACEHOLDER_CLOSE "\2"
#define RF_MOST_CLASSES 64 /* of addresses, and of methods, since a set of them is a 64-bit mask */
#define RF_ALL_METHODS UINT64_MAX

/*
 * The indexes of the first two caller classes: callers that no look-up lists, and requests with no caller. The second
 * exists only if some attribute names the caller. The first address class and the first method are unlisted too.
 */
enum { RF_UNLISTED, RF_ANONYMOUS };

/* Callers for whom every look-up gives the same result. */
struct rf_caller_class {
	GPtrArray *names;
	const char *label; /* what the configuration calls these callers, or NULL */
};

/* A network that some look-up lists. `bits` is as rf_network_bits() spells it. */
struct rf_listed_network {
	const char *text, *bits;
	size_t address_class;
	const struct rf_listed_network *parent; /* the narrowest listed network that contains it, or NULL */
};

/* Says that a limit applies to one caller class, for requests from a set of address classes (a bit for each). */
struct rf_match {
	size_t caller_class;
	const struct rf_applied_limit *applied;
	uint64_t address_classes;
};

/*
 * One route of the policy being built: the requests that have one of `methods` (a bit for each), pass every path test
 * of `passed`, and are in no earlier class of the list. `matches` holds the struct rf_match that apply to them.
 */
struct rf_request_class {
	uint64_t methods;
	GPtrArray *passed;
	GArray *matches;
};

struct rf_exploration {
	struct rf_import *import;
	rf_config *config;
	rf_decide *decide;
	void *context;
	bool is_final_run; /* the caller's attribute and the host are chosen; only then are conditions noted */

	/* What the importer's questions have revealed so far. */
	GPtrArray *identities_read; /* the attributes that were read and could name a caller */
	GPtrArray *key_attributes; /* the attributes in limits' keys */
	GHashTable *lookups; /* by attribute, a list of the struct rf_lookup in which it was looked up */
	GHashTable *tests, *applied_limits, *regex_lookups; /* each keeps one copy of equal items */
	GHashTable *reached; /* the places of the lines that had an effect */
	bool found_new_lookup; /* since the classes were last made */
	bool method_was_read;
	int64_t steps; /* a rough count of the work done, by which a huge configuration is given up */

	/* What the probes vary. */
	const char *caller_attribute; /* NULL if no attribute names the caller */
	GPtrArray *caller_classes; /* struct rf_caller_class */
	GPtrArray *networks; /* every struct rf_listed_network */
	GPtrArray *address_classes; /* one network of each class; NULL for the unlisted class */
	GPtrArray *methods;
	GPtrArray *passed, *failed; /* the path tests that the current branch assumes to pass, and to fail */
	struct rf_path_test *undecided; /* the first path test asked for that those assumptions do not decide */

	GPtrArray *request_classes; /* the result, in the order of the routes */
};

struct rf_probe {
	struct rf_exploration *exploration;
	size_t caller_class, address_class, method; /* indexes of the exploration's lists */
	GArray *matches; /* struct rf_match, gathered from all the probes of one branch */
};

/* The look-up's result for a network, by the longest match. NULL if there is none, or if `network` is NULL. */
const char *rf_look_up_network(rf_config *config, struct rf_lookup *lookup, const struct rf_listed_network *network);
/* The attributes whose placeholders are in a value, in order. Free the list with g_strfreev(). */
GStrv rf_value_attributes(const char *value);
const char *rf_place_words(rf_config *config, struct rf_place place);
/* A text that is equal for limits that differ only in their place, their key and `counts_only`. */
const char *rf_applied_limit_signature(rf_config *config, const struct rf_applied_limit *applied);

static inline bool rf_request_classes_match_alike(const struct rf_request_class *a, const struct rf_request_class *b)
{
	return a->matches->len == b->matches->len &&
	       (a->matches->len == 0 ||
		memcmp(a->matches->data, b->matches->data, a->matches->len * sizeof(struct rf_match)) == 0);
}

/* Writes the request classes and the caller classes into the import's policy. */
void rf_build_policy(struct rf_exploration *exploration);
