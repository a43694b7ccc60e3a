/*
 * Defines a policy in memory: its routes, tiers, limits, callers and targets. Code may use the members directly, and
 * the policy owns them all. To build one:
 *
 *	g_autoptr(rf_policy) policy = rf_policy_new();
 *	g_ptr_array_add(rf_policy_add_tier(policy, "free")->limits, rf_limit_parse(spec, error));
 *	rf_policy_assign(policy, "key-17", "free");
 *	rf_policy_check(policy, error);
 *
 * A policy that was loaded or checked has at least one tier and a `default_tier`, and every name in it resolves.
 */
#pragma once

#include "log/format/settings.h"
#include "policy/costs.h"
#include "policy/limit.h"
#include "policy/route.h"
#include "policy/targets.h"

#define RF_POLICY_VERSION 1
#define RF_INCOMPLETE_VERSION "incomplete" /* the version of a policy that is only for reading, and does not load */
#define RF_DEFAULT_TIER "default" /* the tier of a policy that names none */

/* A tier, or an override: the limits of one caller, on top of its tier's. An override's `name` is the caller. */
typedef struct rf_tier {
	char *name;
	char *extends; /* optional */
	char **org; /* optional: the org whose callers are on this tier, and then any other names that logs give it */
	GPtrArray *limits; /* without the inherited ones: see rf_policy_limits() */
	rf_yaml *clients; /* optional, as written */
	int64_t line;
	char *comment;
} rf_tier;

/* An entry of `callers`, which assigns a caller to a tier and an org. */
typedef struct rf_assignment {
	char *caller;
	char *tier, *org; /* each may be NULL, and wins over the log's field */
	int64_t seats; /* RF_ABSENT if not given, which counts as RF_DEFAULT_SEATS */
	GPtrArray *details; /* texts or NULLs, by the policy's `detail_headings`; may be shorter, or NULL */
	int64_t line;
	char *comment;
} rf_assignment;

#define RF_DEFAULT_SEATS 1

/*
 * The fields of the logs that a policy was fitted to, as --field names them; each may be NULL. Unlike `input`, they do
 * not say how to read a log, so the policy still works on logs of any format.
 */
struct rf_fitted_fields {
	char *caller;
	char *address; /* only if the callers were addresses */
	char *tier; /* only if it gave the tier of a caller that `callers` does not list */
};

void rf_fitted_fields_clear(struct rf_fitted_fields *fields);

/* The sections that a saved policy repeats as the user wrote them. Each may be NULL. */
struct rf_written_sections {
	rf_yaml *clients, *deployment, *providers, *chains, *teams;
};

typedef struct rf_policy {
	char *file; /* NULL if it was not read from one */
	char *comment; /* written at the top of the file */
	rf_log_settings *input; /* never NULL */
	struct rf_fitted_fields fitted_to;
	GPtrArray *routes; /* rf_route */
	GPtrArray *costs; /* rf_cost */
	bool normalize_paths; /* routes match a path as rf_normalize_path() writes it */
	/*
	 * rf_limit, for every tier. Each has one set of counters across the tiers, whereas a tier's limits, inherited
	 * ones too, count that tier's requests only.
	 */
	GPtrArray *limits;
	GPtrArray *tiers; /* rf_tier, in the file's order */
	char *default_tier;
	GPtrArray *callers; /* rf_assignment; change the set only through the functions below */
	GPtrArray *detail_headings; /* of the callers' other columns: see policy/directory.h */
	char *callers_file; /* the CSV that they came from, as it was opened; they are always written inline */
	bool callers_file_has_keys; /* its column of callers is headed key or api_key */
	GPtrArray *overrides; /* rf_tier; add to it only through rf_policy_add_override() */
	rf_caller_list *exempt; /* callers, or addresses of requests, that no limit sees */
	struct rf_targets targets;
	struct rf_written_sections written;
	/* The `written` sections as rf_policy_check() parsed them; NULL until then. */
	GPtrArray *client_rules; /* rf_client_rule, with those of the tiers and overrides, in the order to try them */
	struct rf_deployment *deployment; /* its times are read as UTC: a replay uses rf_deployment_for_run() */
	struct rf_outbound *outbound;
	GHashTable *caller_index, *override_index;
} rf_policy;

rf_policy *rf_policy_new(void);
rf_policy *rf_policy_copy(const rf_policy *policy);
void rf_policy_free(rf_policy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_policy, rf_policy_free)

rf_policy *rf_policy_load(const char *path, GError **error);
/* `file` is for errors, and a callers file is found beside it. */
rf_policy *rf_policy_parse(const char *text, const char *file, GError **error);
/* A policy of one tier, RF_DEFAULT_TIER, with one limit such as 'token-bucket rate=60/min'. */
rf_policy *rf_policy_from_spec(const char *spec, GError **error);
/*
 * Completes and checks a policy. If no tier is written, it adds RF_DEFAULT_TIER and the tiers that `callers` names. It
 * chooses a `default_tier` if there is none, checks names, patterns and numbers, and calls rf_policy_read_sections().
 */
bool rf_policy_check(rf_policy *policy, GError **error);
/* Sets `client_rules`, `deployment` and `outbound`. Call it again after a change to what is kept as written. */
bool rf_policy_read_sections(rf_policy *policy, GError **error);
/* Asks the policy's `input` for the amounts of a cost or a field, which may be NULL. rf_policy_check() calls it. */
bool rf_policy_ask_for_cost(const rf_policy *policy, const char *name, GError **error);
/* The same for a limit's cost and reserve, for a limit that is in none of the policy's own lists. */
bool rf_policy_ask_for_limit(const rf_policy *policy, const rf_limit *limit, GError **error);
/* Frees `client_rules`, `deployment` and `outbound`. */
void rf_policy_clear_sections(rf_policy *policy);

/* Each returns the entry of that name, which it adds if there is none. */
rf_route *rf_policy_add_route(rf_policy *policy, const char *name);
rf_tier *rf_policy_add_tier(rf_policy *policy, const char *name);
rf_tier *rf_policy_add_override(rf_policy *policy, const char *caller);
rf_assignment *rf_policy_assign(rf_policy *policy, const char *caller, const char *tier); /* NULL keeps its tier */
void rf_policy_clear_callers(rf_policy *policy);
void rf_policy_clear_details(rf_policy *policy);
void rf_policy_clear_limits(rf_policy *policy); /* its own, its tiers' and its overrides' */

static inline rf_tier *rf_tier_at(const rf_policy *policy, int index)
{
	return policy->tiers->pdata[index];
}

/* Each returns the index of the entry of that name, or -1. */
int rf_policy_route_index(const rf_policy *policy, const char *name);
int rf_policy_tier_index(const rf_policy *policy, const char *name);

static inline int rf_policy_default_tier_index(const rf_policy *policy)
{
	return rf_policy_tier_index(policy, policy->default_tier);
}

/* An index equal to the number of routes stands for the requests on none, and gives NULL. */
const char *rf_policy_route_name(const rf_policy *policy, size_t index);
const char *rf_policy_tier_name(const rf_policy *policy, int index);
/* NULL if there is none. Thread-safe. */
rf_tier *rf_policy_tier(const rf_policy *policy, const char *name);
/* The policy's spelling of a tier's name, ignoring case ("Pro" gives "pro"); else `cell`, or NULL if it is empty. */
const char *rf_policy_tier_spelling(const rf_policy *policy, const char *cell);
rf_tier *rf_policy_org_tier(const rf_policy *policy, const char *org); /* the tier whose `org` has this name */
bool rf_policy_has_org_tiers(const rf_policy *policy);
rf_tier *rf_policy_override(const rf_policy *policy, const char *caller);
rf_assignment *rf_policy_assignment(const rf_policy *policy, const char *caller);

/*
 * The limits that a caller of `tier` meets, by stage and then in the order: the policy's, inherited, the tier's,
 * the override's (which may be NULL). A named limit takes the place of an earlier one of that name. The array
 * borrows them; free it with g_ptr_array_unref().
 */
GPtrArray *rf_policy_limits(const rf_policy *policy, const rf_tier *tier, const rf_tier *override);
/* Every limit that is written in the policy, once each. The array borrows them. */
GPtrArray *rf_policy_all_limits(const rf_policy *policy);
/* A name that none of the policy's limits has: `name`, or that with a number. Free it with g_free(). */
char *rf_unused_limit_name(const rf_policy *policy, const char *name);
/* The `clients` of the tier, else of the nearest that it extends; NULL if none has any. */
const rf_yaml *rf_tier_clients(const rf_policy *policy, const rf_tier *tier);

/*
 * The policy as a YAML tree. Empty sections are left out, except `kept_section` (which may be NULL). So are the
 * callers' details, which are personal data and change no replay.
 */
rf_yaml *rf_policy_yaml(const rf_policy *policy, const char *kept_section);
/* Like rf_policy_yaml(), but also leaves out an empty default tier that reading the file would add anyway. */
rf_yaml *rf_policy_file_yaml(const rf_policy *policy);
/* The file's text, which reads back as the same policy but for the callers' details. Free it with g_free(). */
char *rf_policy_text(const rf_policy *policy);
/* The same with the details, for a policy file that the user keeps. */
char *rf_policy_text_with_details(const rf_policy *policy);
/* The JSON Schema of the file. Free it with g_free(). */
char *rf_policy_schema(void);
