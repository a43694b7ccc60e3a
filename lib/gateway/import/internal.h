/* The state of an inquiry, shared by its three steps: probe.c answers, inquiry.c explores and draft.c writes. */
#pragma once

#include "gateway/import/probe.h"

#define RF_PLACEHOLDER_OPEN "\1"
#define RF_PLACEHOLDER_CLOSE "\2"
#define RF_MOST_CLASSES 64 /* of addresses, and of methods: each is a bit */
#define RF_ALL_METHODS UINT64_MAX

/* The first two kinds of caller. Of addresses and methods, too, the first kind is the unlisted one. */
enum { RF_UNLISTED, RF_ANONYMOUS };

/* Callers that every look-up treats alike. */
struct rf_caller_class {
	GPtrArray *names;
	const char *label; /* what the configuration calls them, or NULL */
};

struct rf_listed_network {
	const char *text, *bits;
	size_t address_class;
	const struct rf_listed_network *parent; /* the narrowest listed network around it, or NULL */
};

/* A kind of caller meets a limit, from these kinds of address. */
struct rf_match {
	size_t caller_class;
	const struct rf_applied_limit *applied;
	uint64_t address_classes;
};

/* The requests of these methods that pass these tests, and that no earlier leaf has taken. */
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
	bool is_final_run; /* the caller and the host are settled, so notes count */

	/* What the probes have learned so far. */
	GPtrArray *identities_read, *key_attributes; /* sources */
	GHashTable *lookups; /* by source, a list of the struct rf_lookup that it was looked up in */
	GHashTable *tests, *applied_limits, *regex_lookups, *reached;
	bool found_new_lookup; /* of a look-up since the kinds were made */
	bool method_was_read;
	int64_t steps;

	const char *caller_attribute; /* a source, or NULL */
	GPtrArray *caller_classes, *networks, *address_classes, *methods; /* `addresses` has one network of each kind */
	GPtrArray *passed, *failed; /* the tests on the way to the leaf in hand */
	struct rf_path_test *undecided; /* the first test that they did not settle */
	GPtrArray *request_classes;
};

struct rf_probe {
	struct rf_exploration *exploration;
	size_t caller_class, address_class, method;
	GArray *matches;
};

/* The outcome for a network, by the longest match. */
const char *rf_look_up_network(rf_config *config, struct rf_lookup *lookup, const struct rf_listed_network *network);
/* The sources in a value, in order. Free it with g_strfreev(). */
GStrv rf_value_attributes(const char *value);
const char *rf_place_words(rf_config *config, struct rf_place place);
/* Equal for uses that differ in nothing but their place and key. */
const char *rf_applied_limit_signature(rf_config *config, const struct rf_applied_limit *applied);

static inline bool rf_request_classes_match_alike(const struct rf_request_class *a, const struct rf_request_class *b)
{
	return a->matches->len == b->matches->len &&
	       (a->matches->len == 0 ||
		memcmp(a->matches->data, b->matches->data, a->matches->len * sizeof(struct rf_match)) == 0);
}

/* Writes the leaves into the import's policy. */
void rf_build_policy(struct rf_exploration *exploration);
