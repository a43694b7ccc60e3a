/*
 * Fills in what a program puts into a YAML file before the gateway reads it: Compose's variables, and the Go templates
 * of Traefik, decK and Helm. A scalar that has one gets a `variable`, which says how sure its value is.
 */
#pragma once

#include "gateway/import/documents.h"

/*
 * Like rf_import_yaml(), for a file whose templates start with `opening`: "{{", or "${{". Only `env` is run, with its
 * default. Of `if` and `range`, the first branch is read once, and that is noted.
 */
const rf_yaml *rf_import_templated_yaml(struct rf_import *import, const char *path, const char *opening,
					GError **error);

/* The variables of the `.env` file beside a Compose file, by name; the table is empty if there is none. */
GHashTable *rf_compose_variables(struct rf_import *import, const char *compose_path, GError **error);
/*
 * The text with its variables filled in from the environment, or else from `variables`. One with no value becomes
 * ${NAME}. `*variable` is set to the most doubtful, unless it is more doubtful already.
 */
const char *rf_compose_expand(struct rf_import *import, GHashTable *variables, const char *text,
			      const struct rf_yaml_variable **variable);

/* The first scalar at or below the node that has an unknown variable; or NULL. */
const rf_yaml *rf_find_unknown_variable(const rf_yaml *node);
/* For a scalar that has an unknown variable, a sentence that says so, with the remedy. */
const char *rf_unknown_variable_words(rf_config *config, const rf_yaml *scalar);
/* Tells the user of each variable at or below the node, since the running gateway may have another value. */
void rf_note_variables(rf_config *config, const rf_yaml *node);
/* The same, but an unknown variable is an error. */
bool rf_require_variables(rf_config *config, const rf_yaml *node, GError **error);
