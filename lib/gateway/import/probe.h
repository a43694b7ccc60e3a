/*
 * How an importer turns a gateway's configuration into a policy.
 *
 * Gateways choose limits through maps, variables, conditions and nested blocks, which have no direct translation
 * into a policy. So an importer does not translate them. It supplies one function, `decide`, that does what the
 * gateway would do with one request, and reports each limit that applies. This one limits /v1/ by address:
 *
 *	static void decide(void *context, rf_probe *probe)
 *	{
 *		struct rf_applied_limit limit = { place, "api", .rule = rule };
 *
 *		limit.key = rf_probe_attribute(probe, RF_ADDRESS);
 *		if (rf_probe_path(probe, place, RF_PATH_PREFIX, "/v1/"))
 *			rf_probe_apply_limit(probe, &limit);
 *	}
 *
 * The request is a *probe*: an imagined one, which stands for a whole class of requests. `decide` can learn about it
 * only through the functions below, so its questions reveal what the configuration depends on. rf_explore() calls
 * `decide` again and again, until every answer has been tried:
 *
 * 1. When `decide` tests the path, it is run once with the test passing and once with it failing. Each combination
 *    of answers, for each method, is a *request class*. The example has two: under /v1/, and all other paths.
 * 2. When `decide` looks the caller or the address up in a table, the keys that get the same results form a *caller
 *    class* or an *address class*. Each of those is probed too, as are unlisted callers and requests with no caller.
 * 3. All this is done for each *site*: a listener and a host that the importer has listed.
 * 4. The limits that were reported are written as a policy. Request classes become routes, caller classes become
 *    tiers or exemptions, and address classes become a limit's `only` or `exempt`.
 *
 * An *attribute* names a part of a request, such as RF_ADDRESS or a header (gateway/config/attribute.h). A probe has
 * no real address or header, so reading one gives a *placeholder*: the attribute's name between two control bytes.
 * A *value* is text that may hold placeholders. An importer joins values as its gateway joins strings, and the
 * placeholders that end up in a limit's key say what the limit counts by.
 */
#pragma once

#include "gateway/config/attribute.h"
#include "gateway/config/paths.h"
#include "gateway/import/import.h"

typedef struct rf_probe rf_probe;

/*
 * A look-up table in the configuration, such as an nginx `map` or the patterns of a condition. Its keys may be
 * networks. It is known by its address, so make it once, and not anew for each probe.
 */
struct rf_lookup {
	struct rf_place place;
	GHashTable *results;
	GPtrArray *keys; /* in the order written */
	const char *otherwise; /* optional: the result for all other keys, which may give the default tier its name */
	GHashTable *by_network; /* filled when an address is first looked up */
	const GPtrArray *registered_in; /* the last list of an exploration that is known to hold it */
	const void *origin; /* optional: what the gateway's patcher needs to edit the table */
};

struct rf_lookup *rf_lookup_new(rf_config *config, struct rf_place place);
void rf_lookup_add(struct rf_lookup *lookup, const char *key, const char *result); /* a key keeps its first result */

#define RF_NEVER_REACHED 1000000000 /* the bound of a limit that `counts_only` */

/* A limit of the gateway that applies to a probe. Limits with the same name and key share a counter. */
struct rf_applied_limit {
	struct rf_place place;
	const char *name;
	const char *key; /* a value; without a placeholder, all requests share one counter */
	struct rf_rule rule;
	int stage; /* 0 for the algorithm's default */
	int status; /* 0 if the configuration leaves it at 429 */
	bool dry_run;
	bool counts_only; /* it never refuses, but charges a counter by which other limits refuse */
	int64_t retry_after_us; /* as in rf_limit */
	int64_t cost; /* 0 stands for 1; with `cost_logged`, it is the cost of a request whose line has none */
	bool cost_logged;
	const void *origin; /* optional: what the gateway's patcher needs to edit the limit, such as its directive */
	bool is_approximate; /* left false; it is set if a probe that met the limit had to guess */
	GPtrArray *origins; /* left NULL; it gathers the `origin` of every limit that is equal to this one */
};

/* The value of an attribute: a placeholder, the host's name, or "" if the probe lacks the attribute. */
const char *rf_probe_attribute(rf_probe *probe, const char *attribute);
/* The same, where the line that reads it is known, so that a note can name it. */
const char *rf_probe_attribute_at(rf_probe *probe, struct rf_place place, const char *attribute);
/* The host as a placeholder: a key with it counts each host apart, and a look-up of it adds its keys as sites. */
const char *rf_probe_host(rf_probe *probe);
/*
 * Reports the value that the log's field `name` would have. The policy reads the caller or the tier from such a field.
 */
void rf_probe_log_value(rf_probe *probe, const char *name, const char *value);
/* The same for a variable, named as an attribute. A patch can use one that holds the caller or the tier. */
void rf_probe_derive(rf_probe *probe, const char *attribute, const char *value);
/* The result that the table has for the value, or NULL. */
const char *rf_probe_look_up(rf_probe *probe, const char *value, struct rf_lookup *lookup);
/* These test a value against a regex, a value against a text, and the path. `place` is for notes. */
bool rf_probe_matches(rf_probe *probe, struct rf_place place, const char *value, const char *regex);
bool rf_probe_equals(rf_probe *probe, struct rf_place place, const char *value, const char *text);
bool rf_probe_path(rf_probe *probe, struct rf_place place, enum rf_path_kind kind, const char *text);
/* Whether the value has no placeholder, so that it is plain text. */
bool rf_value_is_literal(const char *value);

/*
 * Reports that the limit applies to the probe. The struct is copied, but its strings must live as long as the config.
 */
void rf_probe_apply_limit(rf_probe *probe, const struct rf_applied_limit *applied);
/* Records that an expected line (see rf_import_expect()) had an effect, though no applied limit has it as its place. */
void rf_probe_mark_reached(rf_probe *probe, struct rf_place place);
/* Whether the answers so far were certain, and the probe's limits will be used. Make notes on a probe only if so. */
bool rf_probe_is_final(const rf_probe *probe);
/* Notes that the importer takes something for granted about the probe, such as that no file answers it. */
void rf_probe_assume(rf_probe *probe, struct rf_place place, const char *note);
/* How many of the probe's answers so far were assumed, since a policy cannot test what was asked. */
int rf_probe_guesses(const rf_probe *probe);
/* Notes that the configuration tests `what`, which a policy cannot test. Returns false, the answer to assume. */
bool rf_probe_cannot_tell(rf_probe *probe, struct rf_place place, const char *what);

typedef void rf_decide(void *context, rf_probe *probe);

/* Runs `decide` on probes, and fills the import's policy. `decide` must always treat the same probe in the same way. */
bool rf_explore(struct rf_import *import, rf_decide *decide, void *context, GError **error);
