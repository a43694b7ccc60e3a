/* Holds the user's settings for reading logs, which come from the input flags and the policy's `input` section. */
#pragma once

#include "base/error.h"

/* One row gives a flag (`log-format`), a policy key (`log_format`) and their help. */
struct rf_log_setting {
	const char *flag, *key;
	const char *argument; /* NULL for a switch, whose value is "true" or "false" */
	const char *help;
	bool repeats; /* a list in the policy; `fields` is a map there, and ROLE=NAME here */
	bool chooses_traffic; /* it applies to requests once they are read, so a store does not depend on it */
};

/* A NULL flag ends the table. */
extern const struct rf_log_setting rf_log_setting_table[];

/* The value of `fields` by which the user says that a log is whole, whatever its lines say. */
#define RF_NO_SAMPLE_RATE "sample_rate="

typedef struct rf_log_settings rf_log_settings;

rf_log_settings *rf_log_settings_new(void);
void rf_log_settings_free(rf_log_settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_log_settings, rf_log_settings_free)

/* Checks the value. A later value replaces an earlier one; for `fields`, the one for the same role. */
bool rf_log_settings_set(rf_log_settings *settings, const char *key, const char *value, GError **error);
/* Returns a key's values as they were given. The list ends in NULL, and is never NULL itself. */
const char *const *rf_log_settings_get(const rf_log_settings *settings, const char *key);
/* Adds what `fallback` says and `settings` does not: flags win over the policy. Exclusions and amounts add up. */
void rf_log_settings_fill(rf_log_settings *settings, const rf_log_settings *fallback);

/* Returns the user's own roles from `fields`, which `per:` can name: sorted, at most RF_CUSTOM_FIELDS, then NULL. */
const char *const *rf_log_settings_custom(const rf_log_settings *settings);
/*
 * Asks for one of the log's numeric fields (trace/amount.h), as a policy's cost does. Opening an input with
 * RF_WITH(AMOUNT) then fails if no log has it. rf_log_settings_fill() hands the name on, but it is no setting to write.
 */
bool rf_log_settings_add_amount(rf_log_settings *settings, const char *name, GError **error);
/* The amounts that were asked for: sorted, then NULL. */
const char *const *rf_log_settings_named_amounts(const rf_log_settings *settings);
/* The amounts to read, by column: the known ones for which there is room, and then the others that were asked for. */
const char *const *rf_log_settings_amounts(const rf_log_settings *settings);
bool rf_log_settings_masked(const rf_log_settings *settings);

/* Whether `where` or `exclude` is set. */
bool rf_log_settings_choose_traffic(const rf_log_settings *settings);
/* The filter that they make (match/filter.h), for rows with these columns of the user's own. */
struct rf_filter *rf_log_settings_filter(const rf_log_settings *settings, const char *const *own_roles,
					 bool names_are_masked, GError **error);
/* Applies rf_condition_rename() to their conditions. */
void rf_log_settings_rename_callers(rf_log_settings *settings, char *(*rename)(const void *context, const char *name),
				    const void *context);
