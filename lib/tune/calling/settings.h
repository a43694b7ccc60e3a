/*
 * The settings of the calling side that a search may change, and the values that it tries. A choice gives each setting
 * the index of a value, where 0 leaves it as the policy has it, and a lower index is a milder change.
 */
#pragma once

#include "tune/shares/meter.h"

/* Those up to RF_SETTING_ORDER are about what is bought, and the others about how it is called. */
enum rf_setting_kind {
	RF_SETTING_TIER,
	RF_SETTING_ORDER,
	RF_SETTING_RETRIES,
	RF_SETTING_ACQUIRE_TIMEOUT,
	RF_SETTING_ATTEMPTS,
	RF_SETTING_CAP,
	RF_SETTING_PACE,
	RF_SETTING_RESERVE,
	RF_SETTING_WORKERS,
	RF_SETTING_RATE,
	RF_SETTING_DEADLINE,
	RF_SETTING_KINDS,
};

/* As --keep and the policy name them. It ends in NULL. */
extern const char *const rf_setting_names[RF_SETTING_KINDS + 1];

#define RF_MOST_SETTINGS 64

struct rf_setting {
	enum rf_setting_kind kind;
	bool is_of_chain;
	size_t owner; /* the index of its provider or chain; a client's setting holds for every client that is not
			 pinned */
	int values;
};

struct rf_setting_choice {
	uint8_t value[RF_MOST_SETTINGS];
};

/* What a choice changes, in the policy's own spelling. `from` and `to` are NULL where a key is not set. */
struct rf_setting_change {
	enum rf_setting_kind kind;
	char *owner; /* the provider or chain; NULL for the clients */
	bool is_only_owner; /* the policy has one provider, and at most one chain */
	char *from, *to;
	bool adds_backoff; /* the client did not retry at all, and now backs off with full jitter */
	bool scales_own_limits; /* our limiter for the provider follows its tier */
};

typedef struct rf_settings {
	const rf_policy *given;
	struct rf_setting all[RF_MOST_SETTINGS];
	int count;
	int64_t callers;
	/* The limits of the provider that is called first, on all its tiers, and what the demand costs under each. */
	GPtrArray *limits;
	struct rf_usage *usage;
	int *decimals;
} rf_settings;

/* It borrows the policy. `kept` has a bit for each kind that must not change. */
rf_settings *rf_settings_new(const struct rf_judge *judge, const rf_policy *given, unsigned kept, GError **error);
void rf_settings_free(rf_settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_settings, rf_settings_free)

/* For a tier's setting: the index of the provider's tier that a value stands for, and the other way round. */
int rf_tier_of_value(const rf_settings *settings, int setting, int value);
int rf_value_of_tier(const rf_settings *settings, int setting, int tier);
/* The value that retries most patiently, for `attempts` and `cap`; else 0. */
int rf_patient_value(enum rf_setting_kind kind);

GArray *rf_setting_changes_new(void);
/* The checked policy, with its changes appended to `changes`. NULL if one of them is not valid, or changes nothing. */
rf_policy *rf_policy_with_choice(const rf_settings *settings, const struct rf_setting_choice *choice, GArray *changes);

/* client_settings.c. Sets a key in every client that is not pinned, or with a NULL value removes it. */
bool rf_change_clients(rf_policy *policy, struct rf_setting_change *change);
/* Replaces a key's value in its place, adds the key, or with a NULL value removes it. */
void rf_set_key(rf_yaml *map, const char *key, const char *value);
