/* The interface between the shared steps of a patch (gateway/patch/patch.h) and each gateway's patcher. */
#pragma once

#include "gateway/export/exporter.h"
#include "gateway/import/probe.h"

/* What becomes of a limit that the configuration has. Every such limit has one, even if it stays as it is. */
struct rf_planned_change {
	const struct rf_applied_limit *today; /* its `origins` say where it stands */
	const rf_limit *wanted; /* with a rule of the gateway's own; NULL if the limit goes */
	bool resizes; /* the rule differs from today's */
	const GPtrArray *skipped; /* the callers that it must no longer see */
	const struct rf_exported_limit *selector; /* see `selection`; NULL if it keeps its routes and networks */
};

/* A new limit that has the key of one in the configuration, and sees the same requests of some of its callers. */
struct rf_planned_addition {
	const struct rf_applied_limit *beside;
	const rf_limit *wanted;
	GPtrArray *callers;
	bool all_but; /* it sees every caller of `beside` but those */
	const struct rf_exported_limit *selector;
};

/*
 * A caller for whom each of the import's `caller_lookups` must give what it gives for `like`. With
 * RF_PATCH_NARROWS it may be a network, or NULL for the callers that no look-up lists.
 */
struct rf_planned_move {
	const char *caller, *like; /* `like` is NULL for a caller that no look-up lists */
	bool is_network; /* both are networks, in the import's `address_lookups` */
};

struct rf_patch {
	rf_config *config; /* it has the files' texts; notes about the patch go to rf_patch_note() */
	const struct rf_import *import;
	const rf_policy *policy; /* the new one */
	const char *caller_attribute; /* what holds the caller: a header, a variable or RF_ADDRESS */

	GArray *changes, *additions, *moves; /* of the structs above */
	/*
	 * The other new limits, or with `shadow` the whole policy, ready to be written; NULL if there are none. The
	 * patcher must give what it defines names that are not taken.
	 */
	struct rf_export *export;
	/*
	 * The limits of the configuration whose requests the export's limits see; NULL if they must see all requests.
	 */
	GHashTable *neighbours;
	/*
	 * Its limits are *selectors*: they count nothing, and only say to which routes and networks another is
	 * narrowed.
	 */
	struct rf_export *selection;

	const GPtrArray *listed_names; /* every caller and network that `policy` names */

	/* These are for the functions below. */
	GArray *edits;
	GHashTable *words; /* in lower case */
	rf_config *notes;
};

enum rf_patcher_capability {
	RF_PATCH_MOVES = 1 << 0, /* `moves` */
	RF_PATCH_BESIDE = 1 << 1, /* `additions`, and a change's `skipped` */
	RF_PATCH_REPLACES = 1 << 2, /* changes with no `wanted`, and `export` */
	RF_PATCH_FINDS_REACH = 1 << 3, /* its importer knows the request's `finds_reach` */
	RF_PATCH_NARROWS = 1 << 4, /* `selection` and `neighbours` */
};

/* One with no capability only changes numbers: any other difference is refused before it is called. */
struct rf_patcher {
	unsigned can;
	/*
	 * If it fails, or the edited files do not have the policy's limits, it is called again with a plan that
	 * replaces more limits. So it need not check whether limits that share a line or a counter agree.
	 */
	bool (*edit)(struct rf_patch *patch, GError **error);
	/* Optional: gives the new policy's limits the nearest rules that the files can spell, by rf_patch_round(). */
	void (*round_rules)(struct rf_patch *patch, const GPtrArray *limits);
};

extern const struct rf_patcher rf_nginx_patcher, rf_haproxy_patcher, rf_traefik_patcher, rf_kong_patcher,
	rf_envoy_patcher, rf_envoy_gateway_patcher, rf_ingress_nginx_patcher;

typedef bool rf_resize(struct rf_patch *patch, const void *origin, const struct rf_planned_change *change,
		       GError **error);

/* Calls `resize` for each origin of each limit whose rule changes. */
bool rf_patch_resize_all(struct rf_patch *patch, rf_resize *resize, GError **error);
/* The text in which a file's extents are counted. */
const char *rf_patch_text(const struct rf_patch *patch, const char *file);
/* The offset at which the line that holds `offset` starts. */
size_t rf_line_start(const char *text, size_t offset);
/* An edit that repeats an earlier one is dropped. Insertions at one place keep their order. `\n` ends a line. */
void rf_patch_replace(struct rf_patch *patch, const char *file, struct rf_extent extent, const char *text);
/* Removes the bytes, and their line too if that leaves nothing on it but a comment that starts with `#`. */
void rf_patch_remove(struct rf_patch *patch, const char *file, struct rf_extent extent);
/* These add lines, each ending in `\n`, with the indentation of the line on which `beside` begins. */
void rf_patch_add_before(struct rf_patch *patch, const char *file, struct rf_extent beside, const char *lines);
void rf_patch_add_after(struct rf_patch *patch, const char *file, struct rf_extent beside, const char *lines);
/* `preferred`, with a number after it if need be, so that it is no word of the files and was not given out before. */
const char *rf_patch_new_name(struct rf_patch *patch, const char *preferred);
/* The same for the start of names, so that no word starts with it and `_`. */
const char *rf_patch_new_prefix(struct rf_patch *patch, const char *preferred);
/* The configuration's limit that has the name and the algorithm of this one of the new policy; or NULL. */
const struct rf_applied_limit *rf_patch_namesake(const struct rf_patch *patch, const rf_limit *limit);
/* Gives the limit this rule, and notes that if it decides differently. */
void rf_patch_round(struct rf_patch *patch, rf_limit *limit, struct rf_rule rule);
/* Notes where the patched gateway differs from the policy. `limit` is the policy's, or NULL. */
void rf_patch_note(struct rf_patch *patch, const rf_limit *limit, const char *format, ...) G_GNUC_PRINTF(3, 4);
