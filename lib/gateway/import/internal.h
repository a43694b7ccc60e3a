/*
 * The state that the parts of rf_explore() share; gateway/import/probe.h explains the method and its terms. keys.c,
 * classes.c and sites.c choose the probes, explore.c runs them, probe.c answers an importer's questions about them, and
 * build_policy.c writes the results.
 */
#pragma once

#include "gateway/config/path_cases.h"
#include "gateway/import/probe.h"

/* A placeholder is an attribute's name between these two bytes. */
#define RF_PLACEHOLDER_OPEN "\1"
#define RF_PLACEHOLDER_CLOSE "\2"
#define RF_MOST_CLASSES 64 /* of addresses, and of methods, since a set of them is a 64-bit mask */
#define RF_ALL_METHODS UINT64_MAX
#define RF_MOST_STEPS 40000000

/*
 * The indexes of the first two caller classes: callers that no look-up lists, and requests with no caller. The second
 * is probed only if some attribute names the caller. The first address class and the first method are unlisted too.
 */
enum { RF_UNLISTED, RF_ANONYMOUS };

/* Callers for whom every look-up gives the same result. */
struct rf_caller_class {
	GPtrArray *names;
	const char *label; /* what the configuration calls these callers, or NULL */
	const char *tier_value; /* what their requests carry as the tier; NULL for a value that no look-up lists */
	const char *carrier; /* the fallback that carries their names; NULL for the caller's own attribute */
	size_t original; /* the class that this one is a variant of, or its own index */
};

/* What one field of the log, or one variable, held over all probes. */
struct rf_logged_value {
	const char *name;
	bool is_logged, gives_address; /* the latter for requests with no caller */
	const char *placeholder; /* the one that it always held; "" if there was no such one */
	GHashTable *texts; /* by caller class, the plain text that it always held; NULL if there was no such text */
};

/* What the gateway does with a request that lacks an attribute of a key, other than the caller's. */
struct rf_other_key {
	GPtrArray *fallbacks;
	GHashTable *missing; /* by a limit's name, its enum rf_missing once the fallbacks are absent too */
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
 * One route of the policy being built: the requests of some sites that have one of `methods` (a bit for each), pass
 * every path test of `passed`, and are in no earlier class of the list. `matches` holds the struct rf_match that apply
 * to them.
 */
struct rf_request_class {
	uint64_t methods;
	GPtrArray *passed;
	GArray *matches;
	const char *listener; /* NULL for any */
	const GPtrArray *hosts; /* NULL for any */
};

struct rf_exploration {
	struct rf_import *import;
	rf_config *config;
	rf_decide *decide;
	void *context;
	bool is_final_run; /* the keys and the sites are chosen; only then are conditions noted */

	/* What the importer's questions have revealed so far. */
	GPtrArray *identities_read; /* the attributes that were read and could name a caller */
	GPtrArray *key_attributes; /* the attributes in limits' keys */
	GHashTable *lookups; /* by attribute, a list of the struct rf_lookup in which it was looked up */
	GHashTable *applied_limits, *regex_lookups; /* each keeps one copy of equal items */
	GHashTable *split_values; /* by value: see probe.c */
	GHashTable *reached; /* the places of the lines that had an effect */
	GPtrArray *logged_values; /* struct rf_logged_value */
	GHashTable *logged_by_name[2]; /* the same, by `is_logged` */
	bool found_new_lookup; /* since the classes were last made */
	bool method_was_read;
	bool has_guessed; /* in the final run */
	int64_t steps; /* a rough count of the work done, by which a huge configuration is given up */

	/* What the probes vary. */
	const char *caller_attribute; /* NULL if no attribute names the caller */
	GPtrArray *fallbacks; /* the attributes that name the caller, in turn, where that one is absent */
	GHashTable *other_keys; /* by attribute of a key that is not the caller, a struct rf_other_key */
	const GPtrArray *absent; /* attributes that every probe lacks, while those are worked out; or NULL */
	const char *tier_attribute; /* NULL if no attribute of a request holds its tier */
	/*
	 * struct rf_caller_class. Those from `first_variant` on are *variants*: a class with its key in a fallback, or
	 * with another tier's value. A policy treats a variant as its original, so a difference is noted.
	 */
	GPtrArray *caller_classes;
	size_t first_variant;
	GPtrArray *networks; /* every struct rf_listed_network */
	GPtrArray *address_classes; /* one network of each class; NULL for the unlisted class */
	GPtrArray *methods;
	struct rf_path_cases paths;

	GHashTable *site_classes; /* by site, its request classes */
	const char *last_run; /* the signature of the run that found those, which is not made twice in a row */
	GPtrArray *request_classes; /* the result, in the order of the routes */
};

struct rf_probe {
	struct rf_exploration *exploration;
	size_t caller_class, address_class, method; /* indexes of the exploration's lists */
	GArray *matches; /* struct rf_match, gathered from all the probes of one branch */
	int guesses;
};

/* The look-up's result for a network, by the longest match. NULL if there is none, or if `network` is NULL. */
const char *rf_look_up_network(rf_config *config, struct rf_lookup *lookup, const struct rf_listed_network *network);
/* The attributes whose placeholders are in a value, in order. Free the list with g_strfreev(). */
GStrv rf_value_attributes(const char *value);
const char *rf_placeholder(rf_config *config, const char *attribute);
/* The value with one attribute's placeholders replaced by `text`. */
const char *rf_value_with(rf_config *config, const char *value, const char *attribute, const char *text);
/* A text that is equal for limits that differ only in their place, key and stage, and in `counts_only`. */
const char *rf_applied_limit_signature(rf_config *config, const struct rf_applied_limit *applied);

static inline bool rf_request_classes_match_alike(const struct rf_request_class *a, const struct rf_request_class *b)
{
	return a->matches->len == b->matches->len &&
	       (a->matches->len == 0 ||
		memcmp(a->matches->data, b->matches->data, a->matches->len * sizeof(struct rf_match)) == 0);
}

static inline struct rf_caller_class *rf_caller_class_at(const struct rf_exploration *exploration, size_t index)
{
	return exploration->caller_classes->pdata[index];
}

/* The look-ups that an attribute, which may be NULL, has been put to. */
const GPtrArray *rf_lookups_of(struct rf_exploration *exploration, const char *attribute);
/* Makes the classes of callers and of addresses, and the list of methods, from the look-ups seen so far. */
void rf_make_classes(struct rf_exploration *exploration);
/* Fills `site_classes`. This and the next return false if the work exceeds its bounds. */
bool rf_explore_sites(struct rf_exploration *exploration);
/* Chooses the attributes that hold the caller and the tier. */
bool rf_choose_keys(struct rf_exploration *exploration);
/* The limits that requests with a caller met in the last run, or those that requests with none did. */
GHashTable *rf_limits_met(struct rf_exploration *exploration, bool anonymous);
/* Fills `other_keys`. */
bool rf_find_other_keys(struct rf_exploration *exploration);
/* The field of the log, or the variable, that always holds this attribute; NULL if none is known to. */
const char *rf_name_of_attribute(struct rf_exploration *exploration, const char *attribute, bool in_log);

/* Drops each request class whose requests would get the same limits from the classes after it. */
void rf_prune_request_classes(GPtrArray *request_classes);
bool rf_same_request_classes(const GPtrArray *a, const GPtrArray *b);

/* Keeps only the sites that --host means. */
void rf_narrow_sites(struct rf_import *import);
/* Where the log does not tell listeners apart, keeps one for each host. */
void rf_choose_listeners(struct rf_exploration *exploration);
/* Fills `request_classes` from those of the sites, and sets the import's `site`. */
void rf_merge_sites(struct rf_exploration *exploration);

/* Adds the routes. Returns one request class for each, and last the class of the requests on no route. */
GPtrArray *rf_build_routes(struct rf_exploration *exploration);
/* Writes the request classes and the caller classes into the import's policy. */
void rf_build_policy(struct rf_exploration *exploration);
