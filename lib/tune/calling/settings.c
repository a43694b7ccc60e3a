/* Lists a policy's settings, and makes the policy for a choice of their values. */
#include "tune/calling/settings.h"

#include "tune/shares/needs.h"

#define VALUES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define UNSET "" /* as a value: the key is removed */
#define MOST_VALUES 32

const char *const rf_setting_names[] = { "tier",    "order",   "retries", "acquire_timeout", "attempts", "cap", "pace",
					 "reserve", "workers", "rate",	  "deadline",	     NULL };

/* The values after the policy's own. A rate is the provider's, divided by a number or among the callers. */
static const char *const *const listed_values[RF_SETTING_KINDS] = {
	[RF_SETTING_RETRIES] = VALUES("0", "1", "2", "3", "5"),
	[RF_SETTING_ACQUIRE_TIMEOUT] = VALUES("5s", "15s", "30s", "1min", "2min"),
	[RF_SETTING_ATTEMPTS] = VALUES("1", "2", "3", "5", "8"),
	[RF_SETTING_CAP] = VALUES("2s", "8s", "30s", "1min"),
	[RF_SETTING_PACE] = VALUES("true", "false"),
	[RF_SETTING_RESERVE] = VALUES("10%", "25%"),
	[RF_SETTING_WORKERS] = VALUES(UNSET, "32", "16", "8", "4", "2", "1"),
	[RF_SETTING_RATE] = VALUES(UNSET, "1", "2", "4", "callers"),
	[RF_SETTING_DEADLINE] = VALUES(UNSET, "5min", "1min", "30s", "10s"),
};

int rf_patient_value(enum rf_setting_kind kind)
{
	return kind == RF_SETTING_ATTEMPTS || kind == RF_SETTING_CAP ? (int)g_strv_length((char **)listed_values[kind])
								     : 0;
}

static const rf_provider *provider_at(const rf_policy *policy, size_t index)
{
	return policy->outbound->providers->pdata[index];
}

static const rf_provider *first_provider(const rf_policy *policy)
{
	const GPtrArray *chains = policy->outbound->chains;
	return provider_at(
		policy,
		chains->len
			? g_array_index(((const rf_chain *)chains->pdata[0])->links, struct rf_chain_link, 0).provider
			: 0);
}

/* The list of a chain's steps, without its leading `spread`; NULL if it is no list. */
static rf_yaml *steps_of(const rf_yaml *chain)
{
	const rf_yaml *steps = chain->kind == RF_YAML_MAP ? rf_yaml_get(chain, "providers") : chain;
	return steps && steps->kind == RF_YAML_LIST ? (rf_yaml *)steps : NULL;
}

static void add_setting(rf_settings *settings, unsigned kept, struct rf_setting setting)
{
	if (listed_values[setting.kind])
		setting.values = 1 + (int)g_strv_length((char **)listed_values[setting.kind]);
	setting.values = MIN(setting.values, MOST_VALUES);
	if (!(kept & 1U << setting.kind) && setting.values > 1 && settings->count < RF_MOST_SETTINGS)
		settings->all[settings->count++] = setting;
}

/* `retries` and `acquire_timeout` are changed only where they are written, as they describe what the user runs. */
static void list_settings(rf_settings *settings, unsigned kept)
{
	const struct rf_written_sections *written = &settings->given->written;
	for (enum rf_setting_kind kind = RF_SETTING_ATTEMPTS; kind < RF_SETTING_KINDS; kind++)
		add_setting(settings, kept, (struct rf_setting){ kind });
	for (size_t index = 0; index < rf_yaml_length(written->providers); index++) {
		add_setting(settings, kept,
			    (struct rf_setting){ RF_SETTING_TIER, false, index,
						 (int)provider_at(settings->given, index)->tiers->len });
		for (enum rf_setting_kind kind = RF_SETTING_RETRIES; kind <= RF_SETTING_ACQUIRE_TIMEOUT; kind++)
			if (rf_yaml_get(rf_yaml_at(written->providers, index), rf_setting_names[kind]))
				add_setting(settings, kept, (struct rf_setting){ kind, false, index });
	}
	for (size_t index = 0; index < rf_yaml_length(written->chains); index++) {
		int steps = (int)rf_yaml_length(steps_of(rf_yaml_at(written->chains, index)));
		add_setting(settings, kept,
			    (struct rf_setting){ RF_SETTING_ORDER, true, index, steps > 2 ? 2 * steps : steps });
		if (rf_yaml_get(rf_yaml_at(written->chains, index), "retries"))
			add_setting(settings, kept, (struct rf_setting){ RF_SETTING_RETRIES, true, index });
	}
}

static void add_rate_limits(GPtrArray *found, const GPtrArray *limits)
{
	for (guint index = 0; index < limits->len; index++) {
		const rf_limit *limit = limits->pdata[index];
		if (!rf_rule_caps_concurrency(&limit->rule) && limit->rule.rate.period_us <= RF_HOUR_US)
			g_ptr_array_add(found, (void *)limit);
	}
}

static bool measure_usage(rf_settings *settings, const struct rf_judge *judge, GError **error)
{
	const rf_provider *provider = first_provider(settings->given);
	add_rate_limits(settings->limits, provider->limits);
	for (guint tier = 0; tier < provider->tiers->len; tier++)
		add_rate_limits(settings->limits, ((const rf_provider_tier *)provider->tiers->pdata[tier])->limits);
	guint count = settings->limits->len;
	if (!count)
		return true;
	g_autoptr(rf_meter) meter = rf_meter_new(judge, settings->given, settings->limits, error);
	g_autofree struct rf_usage *by_caller = meter ? rf_meter_usage(meter, error) : NULL;
	settings->usage = g_new0(struct rf_usage, count);
	settings->decimals = g_new(int, count);
	for (size_t entry = 0; by_caller && entry < (size_t)settings->callers * count; entry++) {
		struct rf_usage *usage = &settings->usage[entry % count];
		usage->requests += by_caller[entry].requests;
		usage->total = rf_add_saturating(usage->total, by_caller[entry].total);
		settings->decimals[entry % count] = rf_meter_decimals(meter, entry % count);
	}
	return by_caller != NULL;
}

rf_settings *rf_settings_new(const struct rf_judge *judge, const rf_policy *given, unsigned kept, GError **error)
{
	g_autoptr(rf_settings) settings = g_new0(rf_settings, 1);
	settings->given = given;
	settings->callers = rf_trace_summary(rf_caller_facts_input(judge->facts)->trace)->caller_count;
	settings->limits = g_ptr_array_new();
	/* Without durations, nothing shows which calls a deadline would cut off. */
	bool has_durations = rf_trace_summary(rf_caller_facts_input(judge->facts)->trace)->fields & RF_WITH(DURATION) ||
			     rf_providers_give_durations(given->outbound->providers);
	list_settings(settings, has_durations ? kept : kept | 1U << RF_SETTING_DEADLINE);
	return measure_usage(settings, judge, error) ? g_steal_pointer(&settings) : NULL;
}

void rf_settings_free(rf_settings *settings)
{
	if (!settings)
		return;
	g_ptr_array_unref(settings->limits);
	g_free(settings->usage);
	g_free(settings->decimals);
	g_free(settings);
}

int rf_tier_of_value(const rf_settings *settings, int setting, int value)
{
	int given = provider_at(settings->given, settings->all[setting].owner)->tier;
	return value == 0 ? given : value <= given ? value - 1 : value;
}

int rf_value_of_tier(const rf_settings *settings, int setting, int tier)
{
	int given = provider_at(settings->given, settings->all[setting].owner)->tier;
	return tier == given ? 0 : tier < given ? tier + 1 : tier;
}

static void clear_change(void *data)
{
	struct rf_setting_change *change = data;
	g_free(change->owner);
	g_free(change->from);
	g_free(change->to);
}

GArray *rf_setting_changes_new(void)
{
	GArray *changes = g_array_new(false, true, sizeof(struct rf_setting_change));
	g_array_set_clear_func(changes, clear_change);
	return changes;
}

/* The lowest of the limits that are like this one; NULL if none is. */
static const struct rf_rule *like_rule(const GPtrArray *limits, const rf_limit *limit)
{
	const struct rf_rule *lowest = NULL;
	for (guint index = 0; index < limits->len; index++) {
		const rf_limit *other = limits->pdata[index];
		bool are_caps = rf_rule_caps_concurrency(&other->rule) && rf_rule_caps_concurrency(&limit->rule);
		if (are_caps ? !lowest || other->rule.max < lowest->max
			     : rf_limits_are_alike(other, limit) &&
				       (!lowest || rf_rate_in(&other->rule, lowest) < lowest->rate.count))
			lowest = &other->rule;
	}
	return lowest;
}

static int64_t in_proportion(int64_t number, int64_t now, int64_t before)
{
	return (int64_t)CLAMP((rf_int128)number * now / before, 1, RF_MOST_COUNT);
}

/* Keeps a limit of ours the same part of the provider's. Returns whether it changed. */
static bool follow_tier(rf_limit *own, const rf_provider *before, const rf_provider *now)
{
	const struct rf_rule *from = like_rule(before->limits, own), *to = like_rule(now->limits, own);
	struct rf_rule *rule = &own->rule, was = *rule;
	if (own->pinned || !from || !to)
		return false;
	if (rf_rule_caps_concurrency(rule))
		rule->max = in_proportion(rule->max, to->max, from->max);
	else
		rule->rate.count = in_proportion(rule->rate.count, rf_rate_in(to, from), from->rate.count);
	if (rf_rule_has_burst(rule))
		rule->burst = in_proportion(rf_rule_capacity(&was), rf_capacity_in(to, from), rf_rule_capacity(from)) -
			      rule->algorithm->burst_offset;
	return rule->max != was.max || rule->rate.count != was.rate.count || rule->burst != was.burst;
}

static bool change_tier(const rf_settings *settings, int setting, int value, rf_policy *policy,
			struct rf_setting_change *change)
{
	size_t owner = settings->all[setting].owner;
	const rf_provider *before = provider_at(settings->given, owner);
	rf_yaml *map = policy->written.providers->children->pdata[owner];
	change->from = g_strdup(((const rf_provider_tier *)before->tiers->pdata[before->tier])->name);
	change->to = g_strdup(
		((const rf_provider_tier *)before->tiers->pdata[rf_tier_of_value(settings, setting, value)])->name);
	rf_yaml *tier = (rf_yaml *)rf_yaml_get(map, "tier");
	g_free(tier->text);
	tier->text = g_strdup(change->to);
	if (!rf_policy_read_sections(policy, NULL))
		return false;
	const rf_provider *now = provider_at(policy, owner);
	for (guint index = 0; !now->mirrors_limits && index < now->own_limits->len; index++)
		change->scales_own_limits |= follow_tier(now->own_limits->pdata[index], before, now);
	if (!change->scales_own_limits)
		return true;
	rf_yaml *list = (rf_yaml *)rf_yaml_get(map, "own_limits");
	g_ptr_array_set_size(list->children, 0);
	for (guint index = 0; index < now->own_limits->len; index++) {
		rf_yaml *limit = rf_yaml_add(list, NULL, rf_limit_yaml(now->own_limits->pdata[index]));
		if (!rf_yaml_get(limit, "per"))
			rf_yaml_add_text(limit, "per", "caller");
	}
	return true;
}

static char *order_text(const rf_yaml *steps)
{
	GString *text = g_string_new(NULL);
	for (size_t index = 0; index < rf_yaml_length(steps); index++) {
		const rf_yaml *step = rf_yaml_at(steps, index), *spread = rf_yaml_get(step, "spread");
		g_string_append_printf(text, "%s%s", index ? ", " : "", step->text ? step->text : "");
		for (size_t member = 0; member < rf_yaml_length(spread); member++)
			g_string_append_printf(text, "%s%s", member ? "+" : "", rf_yaml_at(spread, member)->key);
	}
	return g_string_free(text, false);
}

/* Moves one step to the front, and for the later values reverses the rest. That gives every order of three steps. */
static bool change_order(rf_yaml *steps, int value, struct rf_setting_change *change)
{
	GPtrArray *order = steps->children;
	guint count = order->len;
	change->from = order_text(steps);
	g_ptr_array_insert(order, 0, g_ptr_array_steal_index(order, (guint)value % count));
	for (guint place = 1; (guint)value >= count && place < count - 1; place++)
		g_ptr_array_insert(order, (int)place, g_ptr_array_steal_index(order, count - 1));
	change->to = order_text(steps);
	return true;
}

/* The requests a minute that the first provider admits, at their mean cost; RF_ABSENT if it has no such limit. */
static int64_t provider_rate(const rf_settings *settings, const rf_policy *policy)
{
	int64_t lowest = RF_ABSENT;
	for (guint index = 0; index < settings->limits->len; index++) {
		const struct rf_rule *rule = like_rule(first_provider(policy)->limits, settings->limits->pdata[index]);
		struct rf_rule minute = { .rate = { 1, RF_MINUTE_US }, .decimals = settings->decimals[index] };
		const struct rf_usage *usage = &settings->usage[index];
		if (!rule || !usage->total)
			continue;
		int64_t rate = in_proportion(rf_rate_in(rule, &minute), usage->requests, usage->total);
		lowest = lowest == RF_ABSENT ? rate : MIN(lowest, rate);
	}
	return lowest;
}

static bool change_clients(const rf_settings *settings, const char *value, rf_policy *policy,
			   struct rf_setting_change *change)
{
	if (change->kind == RF_SETTING_RATE && *value) {
		int64_t divisor = g_ascii_isdigit(*value) ? g_ascii_strtoll(value, NULL, 10) : settings->callers;
		int64_t rate = rf_policy_read_sections(policy, NULL) ? provider_rate(settings, policy) / divisor : 0;
		if (rate < 1)
			return false;
		change->to = g_strdup(
			rf_rate_spec((struct rf_rate){ rf_round_to_digits(rate, 2, false), RF_MINUTE_US }).text);
	} else if (*value) {
		change->to = g_strdup(value);
	}
	return rf_change_clients(policy, change);
}

static bool apply(const rf_settings *settings, int index, int value, rf_policy *policy,
		  struct rf_setting_change *change)
{
	const struct rf_setting *setting = &settings->all[index];
	change->kind = setting->kind;
	if (setting->kind >= RF_SETTING_ATTEMPTS)
		return change_clients(settings, listed_values[setting->kind][value - 1], policy, change);
	rf_yaml *owner = (setting->is_of_chain ? policy->written.chains : policy->written.providers)
				 ->children->pdata[setting->owner];
	change->owner = g_strdup(owner->key);
	change->is_only_owner =
		rf_yaml_length(policy->written.providers) == 1 && rf_yaml_length(policy->written.chains) <= 1;
	if (setting->kind == RF_SETTING_TIER)
		return change_tier(settings, index, value, policy, change);
	if (setting->kind == RF_SETTING_ORDER)
		return change_order(steps_of(owner), value, change);
	change->from = g_strdup(rf_yaml_get_text(owner, rf_setting_names[setting->kind]));
	change->to = g_strdup(listed_values[setting->kind][value - 1]);
	rf_set_key(owner, rf_setting_names[setting->kind], change->to);
	return !g_str_equal(change->from, change->to);
}

rf_policy *rf_policy_with_choice(const rf_settings *settings, const struct rf_setting_choice *choice, GArray *changes)
{
	g_autoptr(rf_policy) policy = rf_policy_copy(settings->given);
	/* A rate follows the tier and the order, and a cap needs a client that retries. */
	for (enum rf_setting_kind kind = 0; kind < RF_SETTING_KINDS; kind++) {
		for (int index = 0; index < settings->count; index++) {
			if (settings->all[index].kind != kind || !choice->value[index])
				continue;
			g_array_set_size(changes, changes->len + 1);
			if (!apply(settings, index, choice->value[index], policy,
				   &g_array_index(changes, struct rf_setting_change, changes->len - 1)))
				return NULL;
		}
	}
	return rf_policy_read_sections(policy, NULL) ? g_steal_pointer(&policy) : NULL;
}
