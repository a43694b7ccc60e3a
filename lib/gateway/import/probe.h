/*
 * An importer does not translate its gateway's rules. It acts them out on a probe, an imagined request, and says
 * which limits that request meets. rf_explore() sends one probe of each kind that the rules can tell apart, and
 * writes the routes, tiers and exemptions that give the same answers.
 *
 *	static void decide(void *context, rf_probe *probe)
 *	{
 *		if (rf_probe_path(probe, place, RF_PATH_PREFIX, "/v1/"))
 *			rf_probe_apply_limit(probe, &(struct rf_applied_limit){ place, "api", rf_probe_attribute(probe,
 *RF_ADDRESS), rule
 *});
 *	}
 *
 * A *source* names a field of a request: one of the five below, "header:NAME" in lower case, or any other text.
 * A *value* is text in which the fields' contents stand as marks, so that values can be joined into keys.
 */
#pragma once

#include "gateway/config/attribute.h"
#include "gateway/config/paths.h"
#include "gateway/import/import.h"

typedef struct rf_probe rf_probe;

/* A look-up table of the configuration: a map, or the patterns of a condition. Its keys may be networks. */
struct rf_lookup {
	struct rf_place place;
	GHashTable *results;
	GPtrArray *keys; /* in the order written */
	const char *otherwise; /* optional: what the configuration calls all other callers */
	GHashTable *by_network; /* made on first use */
};

struct rf_lookup *rf_lookup_new(rf_config *config, struct rf_place place);
void rf_lookup_add(struct rf_lookup *lookup, const char *key, const char *result); /* the first one stays */

/* A limit that a request meets. Those of one name and key share a counter. */
struct rf_applied_limit {
	struct rf_place place;
	const char *name;
	const char *key; /* a value; one without marks is a counter for all */
	struct rf_rule rule;
	int stage; /* 0 for the algorithm's own */
	int status; /* 0 if the configuration leaves it at 429 */
	bool dry_run;
	bool counts_only; /* it never refuses, and matters only to other uses of its counter */
};

/* A value: "" if the request lacks the field. */
const char *rf_probe_attribute(rf_probe *probe, const char *attribute);
/* The outcome that `choices` has for the value, or NULL. */
const char *rf_probe_look_up(rf_probe *probe, const char *value, struct rf_lookup *lookup);
bool rf_probe_matches(rf_probe *probe, struct rf_place place, const char *value, const char *regex);
bool rf_probe_equals(rf_probe *probe, struct rf_place place, const char *value, const char *text);
bool rf_probe_path(rf_probe *probe, struct rf_place place, enum rf_path_kind kind, const char *text);
/* Whether the value holds no field, so that it is the text itself. */
bool rf_value_is_literal(const char *value);

void rf_probe_apply_limit(rf_probe *probe, const struct rf_applied_limit *applied);
/* Says that the line has had its effect, though it is not the place of a use. */
void rf_probe_mark_reached(rf_probe *probe, struct rf_place place);
/* Notes that the rules depend on something that a policy cannot ask, and returns false, the answer assumed. */
bool rf_probe_cannot_tell(rf_probe *probe, struct rf_place place, const char *what);

typedef void rf_decide(void *context, rf_probe *probe);

/* Fills the import's policy. `decide` must give the same answers to the same probe. */
bool rf_explore(struct rf_import *import, rf_decide *decide, void *context, GError **error);
