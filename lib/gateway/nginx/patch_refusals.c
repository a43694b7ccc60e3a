/*
 * Patches how nginx answers a refusal. These settings are a block's, not a limit's, and blocks inherit them. So one is
 * changed only if every limit under it wants the same.
 */
#include "gateway/nginx/patcher.h"

#include <inttypes.h>

/* The limits of the new policy that take a setting from one block. */
struct demand {
	const struct rf_directive *block;
	const struct rf_directive *setting; /* NULL if the block must get one */
	const char *value; /* NULL if the limits disagree */
	bool changes;
};

/* A limit of the new policy, and a block in which it will stand. */
struct placed_limit {
	const rf_limit *wanted;
	const struct rf_directive *block;
	const struct rf_applied_limit *today; /* of a limit in that block; NULL if it has none */
};

static void place_beside(GArray *placed, const rf_limit *wanted, const struct rf_applied_limit *today)
{
	for (size_t i = 0; wanted && i < today->origins->len; i++) {
		struct placed_limit limit = { wanted, ((const struct rf_directive *)today->origins->pdata[i])->parent,
					      today };
		g_array_append_val(placed, limit);
	}
}

static GArray *placed_limits(const struct rf_patch *patch)
{
	const struct rf_nginx *nginx = patch->import->parsed;
	GArray *placed = rf_config_array(patch->config, sizeof(struct placed_limit));

	for (size_t i = 0; i < patch->changes->len; i++) {
		const struct rf_planned_change *change = &g_array_index(patch->changes, struct rf_planned_change, i);
		place_beside(placed, change->wanted, change->today);
	}
	for (size_t i = 0; i < patch->additions->len; i++) {
		const struct rf_planned_addition *addition =
			&g_array_index(patch->additions, struct rf_planned_addition, i);
		place_beside(placed, addition->wanted, addition->beside);
	}
	/*
	 * The exporter's limits stand in many blocks. They take what those have, and set only what no old limit uses.
	 */
	for (size_t i = 0, kept = placed->len; patch->export && i < patch->export->limits->len; i++) {
		struct placed_limit limit = {
			((const struct rf_exported_limit *)patch->export->limits->pdata[i])->limit, nginx->http
		};
		size_t k = 0;

		while (k < kept && g_array_index(placed, struct placed_limit, k).wanted->rule.algorithm !=
					   limit.wanted->rule.algorithm)
			k++;
		if (k == kept)
			g_array_append_val(placed, limit);
	}
	return placed;
}

static void add_demand(GArray *demands, struct demand demand)
{
	for (size_t i = 0; i < demands->len; i++) {
		struct demand *known = &g_array_index(demands, struct demand, i);
		if (known->block != demand.block || known->setting != demand.setting)
			continue;
		known->changes |= demand.changes;
		known->value = g_strcmp0(known->value, demand.value) == 0 ? known->value : NULL;
		return;
	}
	g_array_append_val(demands, demand);
}

static void add_to_block(struct rf_patch *patch, const struct rf_directive *block, const char *line)
{
	if (block == ((const struct rf_nginx *)patch->import->parsed)->http)
		rf_nginx_add_definitions(patch, line);
	else
		rf_nginx_add_at_start(patch, block, line);
}

static const char *kind_of(const rf_limit *limit)
{
	return rf_rule_caps_concurrency(&limit->rule) ? "limit_conn" : "limit_req";
}

static void meet_demand(struct rf_patch *patch, const char *name, const struct demand *demand)
{
	if (demand->setting && demand->setting->parent == demand->block)
		rf_nginx_replace_word(patch, demand->setting, 1, demand->value);
	else
		add_to_block(patch, demand->block, rf_config_printf(patch->config, "%s %s;\n", name, demand->value));
}

/* What each block with limits of this kind wants of a setting. `suffix` is "status" or "dry_run". */
static GArray *demands_of_blocks(struct rf_patch *patch, const GArray *placed, const char *kind, const char *suffix)
{
	GArray *demands = rf_config_array(patch->config, sizeof(struct demand));
	bool is_status = g_str_equal(suffix, "status");

	for (size_t i = 0; i < placed->len; i++) {
		const struct placed_limit *limit = &g_array_index(placed, struct placed_limit, i);
		const struct rf_directive *setting =
			rf_directive_inherited(limit->block, rf_config_printf(patch->config, "%s_%s", kind, suffix));
		const char *own = rf_directive_argument(setting, is_status ? "503" : "off");
		const struct rf_directive *page = is_status ? rf_nginx_error_page(limit->block, own) : NULL;
		const char *value = is_status ? rf_config_printf(patch->config, "%d", rf_refusal_status(limit->wanted))
				    : limit->wanted->dry_run ? "on"
							     : "off";

		/* A page that sets the status may already give the wanted one. */
		if (page && rf_directive_option(page, "=") && limit->today &&
		    limit->today->status == rf_refusal_status(limit->wanted))
			value = own;
		if (g_str_equal(kind_of(limit->wanted), kind))
			add_demand(demands, (struct demand){ limit->block, setting, value, !g_str_equal(own, value) });
	}
	return demands;
}

/* A setting that blocks inherit is changed if they all agree, and otherwise each gets its own. */
static bool patch_setting(struct rf_patch *patch, const GArray *placed, const char *kind, const char *suffix,
			  GError **error)
{
	const char *name = rf_config_printf(patch->config, "%s_%s", kind, suffix);
	const GArray *demands = demands_of_blocks(patch, placed, kind, suffix);
	bool is_status = g_str_equal(suffix, "status");

	for (size_t i = 0; i < demands->len; i++) {
		struct demand demand = g_array_index(demands, struct demand, i);
		bool all_agree = !patch->import->request->host && (demand.setting || is_status);

		if (!demand.value && !is_status)
			return rf_fail(
				error,
				"nginx's dry run is for all limits of the block at %s, so watch one with --shadow",
				rf_place_words(patch->config, demand.block->place));
		for (size_t k = 0; k < demands->len; k++) {
			const struct demand *other = &g_array_index(demands, struct demand, k);
			all_agree &= other->setting != demand.setting || g_strcmp0(other->value, demand.value) == 0;
		}
		if (all_agree)
			demand.block = demand.setting ? demand.setting->parent
						      : ((const struct rf_nginx *)patch->import->parsed)->http;
		if (demand.value && demand.changes)
			meet_demand(patch, name, &demand);
	}
	return true;
}

/* The demand of one limit on the block that answers its refusals. Its value is "" for no header. */
static struct demand header_demand(struct rf_patch *patch, const struct placed_limit *limit)
{
	const struct rf_nginx *nginx = patch->import->parsed;
	const struct rf_directive *page = limit->today ? g_hash_table_lookup(nginx->refusal_pages, limit->block) : NULL;
	const struct rf_directive *block = page ? page : limit->block,
				  *any = rf_directive_inherited(block, "add_header");
	const struct rf_directive *header = rf_nginx_retry_after_header(block);
	int64_t wanted_us = limit->wanted->retry_after_us,
		today_us = limit->today ? limit->today->retry_after_us : RF_RETRY_AFTER_NONE;
	int64_t wait_s = wanted_us == RF_RETRY_AFTER_EXACT && today_us > 0 ? today_us / RF_SECOND_US
									   : rf_fixed_retry_after_s(limit->wanted);

	return (struct demand){ any ? any->parent : nginx->http, header,
				wanted_us == RF_RETRY_AFTER_NONE ? ""
								 : rf_config_printf(patch->config, "%" PRId64, wait_s),
				wanted_us == RF_RETRY_AFTER_NONE ? today_us > 0 : today_us != wait_s * RF_SECOND_US };
}

/* Limits that ask for the real wait, which nginx cannot send, agree on the shortest of their fixed ones. */
static void share_waits(GArray *demands, const GArray *placed)
{
	for (size_t i = 0; i < demands->len; i++) {
		struct demand *demand = &g_array_index(demands, struct demand, i);
		for (size_t k = 0;
		     k < demands->len &&
		     g_array_index(placed, struct placed_limit, i).wanted->retry_after_us == RF_RETRY_AFTER_EXACT;
		     k++) {
			const struct demand *other = &g_array_index(demands, struct demand, k);
			if (other->block == demand->block && *other->value &&
			    g_ascii_strtoll(other->value, NULL, 10) < g_ascii_strtoll(demand->value, NULL, 10))
				demand->value = other->value;
		}
	}
}

static void add_header(struct rf_patch *patch, const struct demand *demand)
{
	const char *variable = rf_patch_new_name(patch, "retry after");
	const struct rf_directive *other = rf_directive_child(demand->block, "add_header");
	const char *line = rf_config_printf(patch->config, "add_header Retry-After $%s always;\n", variable);

	rf_nginx_add_definitions(
		patch,
		rf_config_printf(patch->config,
				 "map $limit_req_status$limit_conn_status $%s { default \"\"; ~REJECTED$ %s; }\n",
				 variable, demand->value));
	if (other)
		rf_nginx_add_after(patch, other, line);
	else
		add_to_block(patch, demand->block, line);
}

static void patch_retry_after(struct rf_patch *patch, const GArray *placed)
{
	g_autoptr(GArray) each = g_array_new(false, false, sizeof(struct demand)),
			  demands = g_array_new(false, false, sizeof(struct demand));

	for (size_t i = 0; i < placed->len; i++) {
		struct demand demand = header_demand(patch, &g_array_index(placed, struct placed_limit, i));
		g_array_append_val(each, demand);
	}
	share_waits(each, placed);
	for (size_t i = 0; i < each->len; i++)
		add_demand(demands, g_array_index(each, struct demand, i));
	for (size_t i = 0; i < demands->len; i++) {
		const struct demand *demand = &g_array_index(demands, struct demand, i);

		if (!demand->value || !demand->changes)
			continue;
		if (!demand->setting && *demand->value)
			add_header(patch, demand);
		else if (demand->setting && *demand->value && g_ascii_isdigit(*demand->setting->words[2]))
			rf_nginx_replace_word(patch, demand->setting, 2, demand->value);
	}
}

bool rf_nginx_patch_refusals(struct rf_patch *patch, GError **error)
{
	static const char *const kinds[] = { "limit_req", "limit_conn" };
	const GArray *placed = placed_limits(patch);

	for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++)
		if (!patch_setting(patch, placed, kinds[k], "status", error) ||
		    !patch_setting(patch, placed, kinds[k], "dry_run", error))
			return false;
	patch_retry_after(patch, placed);
	return true;
}
