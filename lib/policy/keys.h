/*
 * Describes the keys of a policy file as tables, and declares the folder's other private parts. One row of a table says
 * how a key is read, how it is written, and how it appears in the JSON Schema.
 */
#pragma once

#include "policy/policy.h"

#define RF_MOST_ROUTES 10000
#define RF_MOST_LIMITS 1000 /* in one list, and for one tier */

/* The C type of the struct member at a key's `offset`. */
enum rf_key_type {
	RF_KEY_CUSTOM, /* no member: the key's `read` and `write` do the work */
	RF_KEY_TEXT,
	RF_KEY_TEXTS,
	RF_KEY_FLAG,
	RF_KEY_COUNT,
	RF_KEY_INT,
	RF_KEY_CHOICE, /* an enum */
	RF_KEY_DURATION,
	RF_KEY_SHARE,
	RF_KEY_CALLER_LIST, /* written as a list of names, or a map of names to notes */
	RF_KEY_LIMITS,
	RF_KEY_SECTION, /* an rf_yaml, kept as written and interpreted later */
};

struct rf_key {
	const char *name; /* NULL ends a table */
	enum rf_key_type type;
	size_t offset;
	const char *help;
	int64_t least, most; /* the range of a number; a list with `least` above 0 may not be empty */
	const char *const *choices;
	bool usually_one; /* a list of one is written without brackets */
	bool dated; /* an entry of a caller list may be {days: [...], reason: ...} */
	bool optional; /* a share or duration that `none` unsets */
	unsigned takes; /* for a limit's key: the enum rf_takes bit that its algorithm must have */

	bool (*read)(const rf_yaml *node, void *object, GError **error);
	void (*write)(rf_yaml *map, const char *name, const void *object);
	const char *schema; /* the key's JSON Schema; if NULL, it follows from `type` */
};

extern const struct rf_key rf_policy_keys[], rf_route_keys[], rf_tier_keys[], rf_override_keys[], rf_assignment_keys[],
	rf_limit_keys[], rf_target_keys[], rf_fitted_keys[];

/* The keys inside RF_KEY_SECTION sections. These rows have no offset, and serve only for checks and the schema. */
extern const struct rf_key rf_client_keys[], rf_client_rule_keys[], rf_deployment_keys[], rf_outage_keys[],
	rf_provider_keys[], rf_provider_tier_keys[], rf_speed_keys[], rf_incident_keys[], rf_cooldown_keys[],
	rf_chain_keys[], rf_team_keys[];

/* These build a key's `schema`. A `name` is one of the definitions in schema.c. */
#define RF_SCHEMA_OF(name) "{\"$ref\": \"#/definitions/" name "\"}"
#define RF_SCHEMA_MAP(schema) "{\"type\": [\"object\", \"null\"], \"additionalProperties\": " schema "}"
#define RF_SCHEMA_LIST(schema) "{\"type\": [\"array\", \"null\"], \"items\": " schema "}"
#define RF_SCHEMA_EITHER(one, other) "{\"anyOf\": [" one ", " other "]}"
#define RF_SCHEMA_TERM "{\"type\": [\"string\", \"integer\", \"array\"]}"
#define RF_SCHEMA_TEXT_OR(schema) RF_SCHEMA_EITHER("{\"type\": \"string\"}", schema)

/* A key that is neither in the table nor among `others` (which may be NULL) is an error. */
bool rf_keys_check(const rf_yaml *map, const struct rf_key *keys, const char *const *others, GError **error);
bool rf_key_read(const rf_yaml *node, const struct rf_key *key, void *object, GError **error);
/* Reads the keys that `map` has, in the table's order. An unknown key is an error. */
bool rf_keys_read(const rf_yaml *map, const struct rf_key *keys, void *object, GError **error);
/* Adds the keys in which `object` differs from `defaults`. */
void rf_keys_write(rf_yaml *map, const struct rf_key *keys, const void *object, const void *defaults);

/* The `input` section, whose keys are those of rf_log_setting_table. */
bool rf_input_section_read(const rf_yaml *node, void *policy, GError **error);
void rf_input_section_write(rf_yaml *map, const char *name, const void *policy);
/* One entry of `routes`. `mapped_roles` are the user's own in the policy's `input`. */
bool rf_route_read(const rf_yaml *node, const char *const *mapped_roles, rf_route *route, GError **error);
void rf_route_write(rf_yaml *map, const rf_route *route);
/* The `costs` section. The routes must have been read. */
bool rf_costs_read(const rf_yaml *node, void *policy, GError **error);
void rf_costs_write(rf_yaml *map, const char *name, const void *policy);
/* The `callers` section: a map, or the path of a CSV. */
bool rf_callers_read(const rf_yaml *node, void *policy, GError **error);
void rf_callers_write(rf_yaml *map, const char *name, const void *policy);
/* Adds the callers' details to the section that rf_callers_write() made, which may be NULL. */
void rf_callers_add_details(rf_yaml *section, const rf_policy *policy);

/* Whether the limit's numbers make a limiter for a caller with so many seats. */
bool rf_limit_check(const rf_limit *limit, int64_t seats, GError **error);
/* Fails if the policy has no tier of this name; NULL passes. The error names the file and line of `place`. */
bool rf_policy_check_tier_name(const rf_policy *policy, const char *name, const rf_yaml *place, GError **error);
bool rf_policy_check_route_name(const rf_policy *policy, const char *name, const rf_yaml *place, GError **error);
