/*
 * Exports a policy as one Lua script for Redis: a table of tiers, and token buckets that it tests and charges in one
 * step.
 */
#include "gateway/export/routes.h"

#include <inttypes.h>

#define MOST_TICKS (INT64_C(1) << 51) /* Lua's numbers are exact below 2^53, and the script adds two such counts */

static const char usage[] =
	"-- Call it for each request, with one key (the prefix of all counters) and names with their values:\n"
	"--   redis-cli --eval limits.lua '{ratefit}' , caller key-17 route reports\n"
	"-- Besides caller and route: cost, where a limit counts logged costs; tier, to skip the table of callers;\n"
	"-- time_us, in place of Redis's clock; and any other field that a limit counts by, such as org.\n"
	"-- It returns: admitted (1 or 0), the limit that refused or in a dry run would have (else ''), the budget\n"
	"-- left, the milliseconds to wait, and the time used, in microseconds. Send the wait as Retry-After, in "
	"seconds\n"
	"-- rounded up. It is -1 if there is none to send: the cost can never pass, or the limit has retry_after: "
	"false.\n"
	"-- Budgets are whole ticks, so the arithmetic is exact: a cost of 1 is `unit` ticks, and `refill` come back\n"
	"-- each microsecond.\n\n";

static const char script[] =
	"local request = {}\n"
	"for i = 1, #ARGV - 1, 2 do request[ARGV[i]] = ARGV[i + 1] end\n"
	"if not request.caller then return redis.error_reply('ratefit: name the caller') end\n"
	"local tier = tier_of(request) or default_tier\n"
	"local route = request.route or ''\n"
	"request.org = orgs()[request.caller] or request.org\n"
	"local clock = redis.call('TIME')\n"
	"local now = tonumber(request.time_us) or clock[1] * 1000000 + clock[2]\n"
	"\n"
	"local function key_of(limit)\n"
	"  -- A dry run has counters of its own, so that it never charges those of a script in force.\n"
	"  local name = KEYS[1] .. (limit.dry_run and ':shadow.' or ':') .. limit.name\n"
	"  local key = name\n"
	"  for _, field in ipairs(limit.per) do\n"
	"    local value = request[field]\n"
	"    if not value then return name .. '::' .. request.caller end\n"
	"    key = key .. ':' .. #value .. ':' .. value\n"
	"  end\n"
	"  return key\n"
	"end\n"
	"\n"
	"local buckets, refused, admitted, wait_us, fixed_ms = {}, '', true, 0, nil\n"
	"for _, limit in ipairs(tiers[tier] or tiers[default_tier]) do\n"
	"  local cost = limit.costs[route]\n"
	"  if cost == nil then cost = limit.cost end\n"
	"  if cost == 'logged' then cost = math.max(math.ceil(tonumber(request.cost) or limit.unlogged), 0) end\n"
	"  if cost then\n"
	"    local key = key_of(limit)\n"
	"    local state = redis.call('HMGET', key, 'used', 'time_us')\n"
	"    local last = tonumber(state[2]) or now\n"
	"    local used = math.max((tonumber(state[1]) or 0) - math.max(now - last, 0) * limit.refill, 0)\n"
	"    local lacking = used + (cost - limit.burst) * limit.unit\n"
	"    if lacking > 0 then\n"
	"      if refused == '' or (admitted and not limit.dry_run) then refused, fixed_ms = limit.name, limit.wait_ms "
	"end\n"
	"      admitted = admitted and limit.dry_run == true\n"
	"      wait_us = math.max(wait_us, cost > limit.burst and math.huge or math.ceil(lacking / limit.refill))\n"
	"    end\n"
	"    buckets[#buckets + 1] = {limit = limit, key = key, used = used, cost = cost, time = math.max(now, last)}\n"
	"  end\n"
	"end\n"
	"\n"
	"-- A request that one limit refuses is charged to none. One that only a dry run refuses is charged to the "
	"others.\n"
	"local left = math.huge\n"
	"for _, bucket in ipairs(buckets) do\n"
	"  local limit = bucket.limit\n"
	"  if refused == '' or (admitted and not limit.dry_run) then\n"
	"    bucket.used = bucket.used + bucket.cost * limit.unit\n"
	"    redis.call('HSET', bucket.key, 'used', ('%.0f'):format(bucket.used), 'time_us', "
	"('%.0f'):format(bucket.time))\n"
	"    redis.call('PEXPIRE', bucket.key, ('%.0f'):format(bucket.used / limit.refill / 1000 + 60000))\n"
	"  end\n"
	"  left = math.min(left, limit.burst - math.ceil(bucket.used / limit.unit))\n"
	"end\n"
	"return {admitted and 1 or 0, refused, left < math.huge and left or -1,\n"
	"        fixed_ms or wait_us < math.huge and math.ceil(wait_us / 1000) or -1, now}\n";

static void adjust_limits(struct rf_export *export)
{
	const GPtrArray *limits = rf_export_snapshot(export, export->limits);

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];
		const struct rf_rule *rule = &exported->limit->rule;

		if (rule->burst > MOST_TICKS / rf_rate_reduced(rule->rate).period_us)
			rf_export_leave_out(export, exported, "cannot count it exactly in Lua (try a rounder rate)");
	}
}

static const char *quote(rf_config *config, const char *text)
{
	g_autoptr(GString) quoted = g_string_new(NULL);

	for (const char *at = text; *at; at++) {
		if (rf_is_unprintable_at(text, at))
			g_string_append_printf(quoted, "\\%03d", (guchar)*at);
		else
			g_string_append_printf(quoted, "%s%c", strchr("'\\", *at) ? "\\" : "", *at);
	}
	return rf_config_printf(config, "'%s'", quoted->str);
}

static struct rf_words cost_on(const struct rf_export *export, const struct rf_exported_limit *exported, size_t route)
{
	int64_t cost = rf_limit_cost(exported->limit, rf_export_route_name(export, route));

	if (!rf_export_covers(export, exported, route))
		return rf_words_printf("false");
	return cost == RF_ABSENT ? rf_words_printf("'logged'") : rf_words_printf("%" PRId64, cost);
}

static void write_limit(struct rf_export *export, const struct rf_exported_limit *exported)
{
	const rf_limit *limit = exported->limit;
	struct rf_rate ticks = rf_rate_reduced(limit->rule.rate);
	struct rf_words default_cost = cost_on(export, exported, export->routes->len);
	const char *comma = "";

	rf_export_comment(export, "    ", "%s", rf_export_limit_words(export, exported->written));
	rf_export_print(export,
			"    {name = '%s', burst = %" PRId64 ", unit = %" PRId64 ", refill = %" PRId64 ", per = {%s",
			exported->id, limit->rule.burst, ticks.period_us, ticks.count, limit->per ? "" : "'caller'");
	for (char **field = limit->per; field && *field && !rf_limit_is_per(limit, "all"); field++)
		rf_export_print(export, "%s%s", field > limit->per ? ", " : "", quote(export->config, *field));
	rf_export_print(export, "},%s\n     cost = %s, ", limit->dry_run ? " dry_run = true," : "", default_cost.text);
	if (limit->cost_logged)
		rf_export_print(export, "unlogged = %" PRId64 ", ", limit->cost);
	if (limit->retry_after_us != RF_RETRY_AFTER_EXACT)
		rf_export_print(export, "wait_ms = %" PRId64 ", ",
				limit->retry_after_us == RF_RETRY_AFTER_NONE
					? -1
					: rf_ceil_div(limit->retry_after_us, RF_MS_US));
	rf_export_print(export, "costs = {");
	for (size_t route = 0; route < export->routes->len; route++) {
		struct rf_words cost = cost_on(export, exported, route);
		if (g_str_equal(cost.text, default_cost.text))
			continue;
		rf_export_print(export, "%s[%s] = %s", comma,
				quote(export->config, rf_export_route_name(export, route)), cost.text);
		comma = ", ";
	}
	rf_export_print(export, "}},\n");
}

static void write_tables(struct rf_export *export)
{
	const GPtrArray *assignments = export->policy->callers;
	bool by_org = false;

	rf_export_print(export, "local function callers() return {\n");
	for (size_t p = 0; p < export->groups->len; p++) {
		const struct rf_caller_group *group = export->groups->pdata[p];
		for (size_t i = 0; i < group->callers->len; i++)
			rf_export_print(export, "  [%s] = '%s',\n", quote(export->config, group->callers->pdata[i]),
					group->id);
	}
	rf_export_print(export, "} end\nlocal function orgs() return {\n");
	for (size_t i = 0; i < export->limits->len; i++)
		by_org |= rf_counts_by(((const struct rf_exported_limit *)export->limits->pdata[i])->limit, "org");
	for (size_t i = 0; by_org && i < assignments->len; i++) {
		const rf_assignment *assignment = assignments->pdata[i];
		if (assignment->org)
			rf_export_print(export, "  [%s] = %s,\n", quote(export->config, assignment->caller),
					quote(export->config, assignment->org));
	}
	rf_export_print(export, "} end\n\n");
}

/* With --tier, the code that calls the script passes the tier as the log spells it, but the table of callers wins. */
static void write_tier_function(struct rf_export *export)
{
	if (!export->tier_attribute) {
		rf_export_print(
			export,
			"local function tier_of(request) return request.tier or callers()[request.caller] end\n\n");
		return;
	}
	const GPtrArray *tiers = export->policy->tiers;
	const char *argument = export->request->tier + (*export->request->tier == '$');

	rf_export_print(export, "local named_tiers = {\n");
	for (size_t i = tiers->len; i-- > 0;) {
		const char *name = ((const rf_tier *)tiers->pdata[i])->name;
		g_autofree char *lower = g_ascii_strdown(name, -1);
		rf_export_print(export, "  [%s] = '%s',\n", quote(export->config, lower),
				rf_export_tier_group(export, name)->id);
	}
	rf_export_print(export,
			"}\nlocal function tier_of(request)\n"
			"  return callers()[request.caller] or named_tiers[(request[%s] or ''):lower()]\nend\n\n",
			quote(export->config, argument));
}

static bool write_script(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	if (export->shadow)
		rf_export_print(export, "-- This shadow admits every request. Call it beside the script in force, "
					"never in its place.\n");
	if (export->tier_attribute)
		rf_export_comment(export, "", "Pass the caller's tier as `%s` with every request.",
				  export->request->tier + (*export->request->tier == '$'));
	rf_export_print(export, "%slocal default_tier = '%s'\nlocal tiers = {\n", usage,
			((const struct rf_caller_group *)export->groups->pdata[0])->id);
	for (size_t p = 0; p < export->groups->len; p++) {
		const struct rf_caller_group *group = export->groups->pdata[p];
		rf_export_print(export, "  ['%s'] = {\n", group->id);
		for (size_t i = 0; i < group->limits->len; i++)
			write_limit(export, group->limits->pdata[i]);
		rf_export_print(export, "  },\n");
	}
	rf_export_print(export, "}\n");
	write_tables(export);
	write_tier_function(export);
	rf_export_print(export, "%s", script);
	return true;
}

const struct rf_exporter rf_redis_exporter = {
	.can = RF_ANY_KEY | RF_CAN_ROUTE | RF_CAN_ROUTE_HOSTS | RF_CAN_PCRE | RF_CAN_COUNT_ALL | RF_CAN_COUNT_ANY |
	       RF_CAN_SPAN_TIERS | RF_CAN_COST | RF_CAN_READ_TIER | RF_CAN_SHADOW | RF_CAN_DRY_RUN_ONE,
	.comment = "--",
	.adjust_limits = adjust_limits,
	.write = write_script,
};
