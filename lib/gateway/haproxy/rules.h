/* HAProxy's proxies, stick tables and rules, as the importer reads them. */
#pragma once

#include "gateway/haproxy/condition.h"

#define RF_HAPROXY_SHADOW_PREFIX "ratefit_shadow"

/* The order in which a proxy's rules run. A request is counted in http_req_rate once it is past CONTENT. */
enum rf_haproxy_phase {
	RF_HAPROXY_CONNECTION,
	RF_HAPROXY_SESSION,
	RF_HAPROXY_CONTENT,
	RF_HAPROXY_MONITOR,
	RF_HAPROXY_HTTP,
	RF_HAPROXY_STATS,
	RF_HAPROXY_REDIRECT,
	RF_HAPROXY_SWITCHING,
	RF_HAPROXY_RESPONSE, /* http-response, which only a server's answer meets */
	RF_HAPROXY_AFTER_RESPONSE,
};

enum rf_haproxy_action {
	RF_HAPROXY_TRACK,
	RF_HAPROXY_SET, /* a variable, a header, the path or the method */
	RF_HAPROXY_UNSET,
	RF_HAPROXY_REPLACE, /* by a regex */
	RF_HAPROXY_SET_SOURCE,
	RF_HAPROXY_ALLOW,
	RF_HAPROXY_ANSWER, /* HAProxy answers or drops the request itself */
	RF_HAPROXY_ROUTE,
	RF_HAPROXY_FLAG, /* raises a gpc or gpt */
	RF_HAPROXY_SILENCE, /* keeps the request out of the log */
	RF_HAPROXY_SET_RETRY_AFTER,
	RF_HAPROXY_HARMLESS,
	RF_HAPROXY_UNKNOWN,
};

struct rf_haproxy_rule {
	const struct rf_directive *line;
	const struct rf_haproxy_proxy *proxy;
	enum rf_haproxy_phase phase;
	enum rf_haproxy_action action;
	size_t action_word; /* the index of the action's name */
	rf_haproxy_condition *condition;
	GPtrArray *value; /* a format: the key, the value or the backend */
	const char *target; /* a table, a variable or an attribute; for monitor-uri and stats, the path */
	int slot;

	/* rf_haproxy_choose_rules() sets these. */
	bool tests_counter; /* its condition compares a counter */
	bool depends_on_counter; /* it does, or it reads what a rule has set because of one */
	bool tracks_late; /* it counts a request only after a rule has tested the table */
	bool only_diverts; /* a use_backend that matters only if a later one would lead to a limit */
	bool is_needed; /* it can change what is counted, refused or logged */
};

struct rf_haproxy_proxy {
	const struct rf_directive *section;
	const char *name;
	GPtrArray *rules; /* by phase, and then as written */
	/* Where a request goes that no use_backend rule takes; NULL if there is none, or it is the proxy itself. */
	const struct rf_haproxy_proxy *default_backend;
	bool has_servers;
	bool limits; /* requests that come through it can meet a limit, here or in a backend */
};

/* The binds of a frontend that the log does not tell apart. */
struct rf_haproxy_listener {
	const char *name; /* as the log spells it */
	const struct rf_haproxy_proxy *frontend;
	GPtrArray *binds;
};

struct rf_haproxy_table {
	const struct rf_directive *line;
	const char *name;
	bool stores[RF_HAPROXY_DATA_TYPES];
	int64_t periods_us[RF_HAPROXY_DATA_TYPES], expire_us; /* each is 0 if the table has none */
	bool is_tested[RF_HAPROXY_DATA_TYPES], refuses[RF_HAPROXY_DATA_TYPES]; /* for some probe so far */
};

struct rf_haproxy {
	struct rf_import *import;
	rf_config *config;
	const struct rf_directive *root;
	GPtrArray *proxies, *frontends; /* struct rf_haproxy_proxy */
	GPtrArray *listeners;
	const struct rf_haproxy_log *log; /* by which the policy reads all lines; NULL if no frontend limits */
	GHashTable *backends, *tables; /* by name */
	GHashTable *key_attributes; /* those that the limits' own rules read */
	/*
	 * Samples whose values the importer cannot work out, and takes as attributes of the request: variables that a
	 * script sets, and logged samples with converters that are not modelled.
	 */
	GHashTable *opaque_samples;
	GHashTable *error_files, *origins; /* each keeps what was read or made once */
	GHashTable *logged_statuses; /* of refusals whose clients get another status */
	GPtrArray *exempt; /* the callers that meet no limit, as they were imported */
	GPtrArray *shadow_lines; /* those of a shadow beside the limits, which the importer passes over */
	GPtrArray *process_variables; /* the rules of the global section that set them */
	struct rf_lookup *ipv6;
	bool has_noted_port;
};

bool rf_haproxy_read_proxies(struct rf_haproxy *haproxy, GError **error);
/* Marks the rules that are needed, and reads the files that they name. */
bool rf_haproxy_choose_rules(struct rf_haproxy *haproxy, GError **error);

static inline struct rf_haproxy_rule *rf_haproxy_rule_at(const struct rf_haproxy_proxy *proxy, size_t index)
{
	return proxy->rules->pdata[index];
}

static inline int rf_haproxy_count_stored(const struct rf_haproxy_table *table)
{
	return table->stores[RF_HAPROXY_REQUEST_RATE] + table->stores[RF_HAPROXY_CONNECTION_RATE] +
	       table->stores[RF_HAPROXY_IN_FLIGHT];
}

static inline const char *rf_haproxy_action_name(const struct rf_haproxy_rule *rule)
{
	return rule->line->words[rule->action_word];
}

/* Whether the rule records a dry run's refusal, in the word that nginx has for one. */
static inline bool rf_haproxy_logs_verdict(const struct rf_haproxy_rule *rule)
{
	return rule->action == RF_HAPROXY_SET && g_strv_contains(rule->line->words, "str(REJECTED_DRY_RUN)");
}

/* Whether some rule of the frontend can send requests to the backend. */
bool rf_haproxy_routes_to(const struct rf_haproxy_proxy *frontend, const struct rf_haproxy_proxy *backend);
bool rf_haproxy_takes_http(const struct rf_haproxy_proxy *frontend);
const struct rf_haproxy_listener *rf_haproxy_listener_of(const struct rf_haproxy *haproxy,
							 const char *name); /* or NULL */

/* Whether the action leaves alone what is counted, refused and logged. */
bool rf_haproxy_is_harmless_action(const char *name);
/* Reports the limits that are not built from stick tables, and what is not known on a limited request's way. */
void rf_haproxy_report_keywords(struct rf_haproxy *haproxy);
