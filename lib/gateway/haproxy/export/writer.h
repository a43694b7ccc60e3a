/* Writes an export's limits as HAProxy's tables and rules, for a whole configuration or for a patch of the user's. */
#pragma once

#include "gateway/export/routes.h"

#define RF_HAPROXY_USUAL_SLOTS 3 /* HAProxy tracks a request in up to three slots, sc0 to sc2 */
#define RF_HAPROXY_KEY_BYTES 256

struct rf_haproxy_writer {
	struct rf_export *export;
	rf_config *config;
	const char *prefix; /* of every name, for rules that stand among the user's; else NULL */
	int slots[RF_HAPROXY_USUAL_SLOTS]; /* those to use, in turn */
	const GArray *turns; /* for each limit, an index of `slots` */

	/* These are for a patch. */
	const char *frontend; /* the name of the one that gets the rules, for routes by listener */
	bool has_tls; /* the log marks some of its requests with a `~` */
	GHashTable *borrowed_slots; /* by limit of a shadow, 1 + the slot in which the user counts for it; or NULL */
	const GPtrArray *fallbacks; /* the attributes that name the caller, in turn, where the key is absent; or NULL */
};

/*
 * Gives each limit the first turn that no overlapping limit has, and leaves out the limits that find none. Those in
 * `borrowed_slots`, which may be NULL, get -1.
 */
const GArray *rf_haproxy_assign_turns(struct rf_export *export, GHashTable *borrowed_slots);
int rf_haproxy_count_turns(const GArray *turns);
/* The first limit on the same counter, whose table serves all limits on that counter. */
const struct rf_exported_limit *rf_haproxy_table_owner(const struct rf_export *export,
						       const struct rf_exported_limit *exported);

/* These print to the export. `after_name` ends the first line of each backend. */
void rf_haproxy_write_tables(const struct rf_haproxy_writer *writer, const char *after_name);
void rf_haproxy_write_rules(const struct rf_haproxy_writer *writer);
/* Whether some limit sees requests of the writer's frontend. */
bool rf_haproxy_limits_frontend(const struct rf_haproxy_writer *writer);
/* The attributes besides the address, method and path that a log needs for a replay of the limits. */
GPtrArray *rf_haproxy_attributes_to_log(const struct rf_export *export);

bool rf_haproxy_has_dry_run(const struct rf_export *export);

const char *rf_haproxy_variable_name(const struct rf_haproxy_writer *writer, const char *name);
const char *rf_haproxy_fetch_of(rf_config *config, const char *attribute);
const char *rf_haproxy_quote(rf_config *config, const char *text);
/* The lines of an ACL, each with `indent` before it. */
const char *rf_haproxy_acl_lines(rf_config *config, const char *indent, const char *name, const char *test,
				 const GPtrArray *patterns);
struct rf_words rf_haproxy_duration_words(int64_t duration_us);
/* An expiry that keeps an entry for as long as the rule needs it. */
int64_t rf_haproxy_expiry_us(const struct rf_rule *rule);
