/* Reads a limit from YAML or from its one-line form (a SPEC), and writes it as YAML, by one table of its keys. */
#include "policy/keys.h"

#define LOGGED "logged"
#define OTHER_ROUTES "default"

static const char *const alignments[] = { "epoch", "calendar", "first-use", NULL };
static const char *const missing_choices[] = { "caller", "address", "shared", "unlimited", NULL };
static const char *const charge_moments[] = { "arrival", "completion", NULL };

/* Months and years vary in length. Fixed windows can follow the calendar; other algorithms use these days. */
static const struct long_period {
	const char *suffix;
	int months, days;
} long_periods[] = { { "/month", 1, 30 }, { "/year", 12, 365 } };

struct rf_words rf_rule_rate_spec(const struct rf_rule *rule)
{
	struct rf_words count = rf_decimal_spec(rule->rate.count, rule->decimals);
	for (size_t i = 0; i < G_N_ELEMENTS(long_periods); i++)
		if (rule->months == long_periods[i].months)
			return rf_words_printf("%s%s", count.text, long_periods[i].suffix);
	return rf_words_printf("%s%s", count.text, strchr(rf_rate_spec(rule->rate).text, '/'));
}

/* Reads a number of the rule that counts a named cost. All its numbers get the decimals of the finest. */
static bool read_decimal(const rf_yaml *node, const char *text, struct rf_rule *rule, int64_t *member, GError **error)
{
	struct rf_fixed_point number;
	if (!rf_parse_decimal(text, &number, error))
		return rf_yaml_locate(node, error);
	if (!rf_rule_refine(rule, number.decimals) || !rf_add_zeros(&number.digits, rule->decimals - number.decimals))
		return rf_yaml_fail(node, error, "%s: '%s' gives the limit too many digits", node->key, text);
	*member = number.digits;
	return true;
}

/* A rate of a named cost keeps its period: 0.75/min is not 3/4min, which would be another window. */
static bool read_decimal_rate(const rf_yaml *node, const char *slash, struct rf_rule *rule, GError **error)
{
	g_autofree char *count = g_strndup(node->text, (size_t)(slash - node->text));
	g_autofree char *period = g_strchug(g_strdup(slash + 1));
	if (!rule->months && !rf_parse_duration(period, &rule->rate.period_us, error))
		return rf_yaml_locate(node, error);
	return read_decimal(node, count, rule, &rule->rate.count, error);
}

static bool read_rate(const rf_yaml *node, void *object, GError **error)
{
	rf_limit *limit = object;
	struct rf_rule *rule = &limit->rule;
	const char *slash = node->text ? strrchr(node->text, '/') : NULL;
	for (size_t i = 0; slash && i < G_N_ELEMENTS(long_periods); i++) {
		if (g_str_equal(slash, long_periods[i].suffix)) {
			rule->months = long_periods[i].months;
			rule->rate.period_us = long_periods[i].days * RF_DAY_US;
		}
	}
	if (slash && limit->cost_name)
		return read_decimal_rate(node, slash, rule, error);
	if (!slash || !rule->months)
		return rf_yaml_rate(node, &rule->rate, error);
	g_autofree char *count = g_strndup(node->text, (size_t)(slash - node->text));
	return rf_parse_count(count, &rule->rate.count, error) || rf_yaml_locate(node, error);
}

static bool read_size(const rf_yaml *node, rf_limit *limit, int64_t *member, GError **error)
{
	return limit->cost_name && node->text ? read_decimal(node, node->text, &limit->rule, member, error)
					      : rf_yaml_count(node, 0, RF_MOST_COUNT, member, error);
}

static void write_size(rf_yaml *map, const char *name, const struct rf_rule *rule, int64_t size)
{
	if (size)
		rf_yaml_add_plain(map, name, rf_decimal_spec(size, rule->decimals).text);
}

static bool read_burst(const rf_yaml *node, void *limit, GError **error)
{
	return read_size(node, limit, &((rf_limit *)limit)->rule.burst, error);
}

static void write_burst(rf_yaml *map, const char *name, const void *limit)
{
	write_size(map, name, &((const rf_limit *)limit)->rule, ((const rf_limit *)limit)->rule.burst);
}

static bool read_max(const rf_yaml *node, void *limit, GError **error)
{
	return read_size(node, limit, &((rf_limit *)limit)->rule.max, error);
}

static void write_max(rf_yaml *map, const char *name, const void *limit)
{
	write_size(map, name, &((const rf_limit *)limit)->rule, ((const rf_limit *)limit)->rule.max);
}

static void write_rate(rf_yaml *map, const char *name, const void *object)
{
	const struct rf_rule *rule = &((const rf_limit *)object)->rule;
	if (rule->algorithm->takes & RF_TAKES_RATE)
		rf_yaml_add_text(map, name, rf_rule_rate_spec(rule).text);
}

/* read_map() has already looked the algorithm up, since the other keys' defaults depend on it. */
static bool read_algorithm(const rf_yaml *node, G_GNUC_UNUSED void *object, GError **error)
{
	return rf_yaml_expect(node, RF_YAML_SCALAR, error);
}

static void write_algorithm(rf_yaml *map, const char *name, const void *object)
{
	rf_yaml_add_text(map, name, ((const rf_limit *)object)->rule.algorithm->name);
}

static bool read_nodelay(const rf_yaml *node, void *object, GError **error)
{
	struct rf_rule *rule = &((rf_limit *)object)->rule;
	bool nodelay = false;
	if (!rf_yaml_flag(node, &nodelay, error))
		return false;
	if (nodelay && rule->delay != 0)
		return rf_yaml_fail(node, error, "delay and nodelay exclude each other (keep one)");
	rule->delay = nodelay ? RF_NODELAY : rule->delay;
	return true;
}

static void write_nodelay(rf_yaml *map, const char *name, const void *object)
{
	if (((const rf_limit *)object)->rule.delay == RF_NODELAY)
		rf_yaml_add_plain(map, name, "true");
}

static bool read_charge(const rf_yaml *node, void *object, GError **error)
{
	int moment = 0;
	bool read = rf_yaml_choice(node, charge_moments, &moment, error);
	((rf_limit *)object)->rule.on_completion = moment;
	return read;
}

static void write_charge(rf_yaml *map, const char *name, const void *object)
{
	const struct rf_rule *rule = &((const rf_limit *)object)->rule;
	if (rule->on_completion && !rule->reserves)
		rf_yaml_add_text(map, name, charge_moments[true]);
}

static bool read_reserve(const rf_yaml *node, void *object, GError **error)
{
	rf_limit *limit = object;
	if (!rf_yaml_expect(node, RF_YAML_SCALAR, error))
		return false;
	if (!limit->cost_logged)
		return rf_yaml_fail(node, error, "reserve needs a cost from the log to settle to (try cost: tokens)");
	limit->rule.on_completion = limit->rule.reserves = true;
	if (rf_is_cost_name(node->text)) {
		limit->reserve_name = g_strdup(node->text);
		return true;
	}
	return (rf_parse_decimal(node->text, &limit->reserve, NULL) && limit->reserve.digits >= 0 &&
		(limit->cost_name || limit->reserve.decimals == 0)) ||
	       rf_yaml_fail(node, error, "reserve: '%s' is no field, cost or amount (try max_tokens or 4000)",
			    node->text);
}

static void write_reserve(rf_yaml *map, const char *name, const void *object)
{
	const rf_limit *limit = object;
	if (limit->rule.reserves && limit->reserve_name)
		rf_yaml_add_text(map, name, limit->reserve_name);
	else if (limit->rule.reserves)
		rf_yaml_add_plain(map, name, rf_decimal_spec(limit->reserve.digits, limit->reserve.decimals).text);
}

/* The cost of a request whose line has none. Such a request used no tokens, but is still one request. */
static int64_t default_cost(const rf_limit *limit)
{
	return limit->cost_name ? 0 : 1;
}

static bool read_route_cost(const rf_yaml *node, const char *route, rf_limit *limit, GError **error)
{
	int64_t cost = 1;
	bool is_default = strcmp(route, OTHER_ROUTES) == 0;
	if (is_default && rf_is_cost_name(node->text)) {
		g_free(limit->cost_name);
		limit->cost_name = g_strdup(node->text);
		limit->rule.unit = g_intern_string(node->text);
	}
	if (is_default && (limit->cost_name || g_strcmp0(node->text, LOGGED) == 0)) {
		limit->cost_logged = true;
		cost = default_cost(limit);
	} else if (!rf_yaml_count(node, 0, RF_MOST_COUNT, &cost, error)) {
		return false;
	}
	if (is_default)
		limit->cost = cost;
	else
		rf_limit_set_cost(limit, route, cost);
	return true;
}

/* Reads a cost for all routes, or a SPEC's ROUTE:COST. */
static bool read_cost_word(const rf_yaml *node, rf_limit *limit, GError **error)
{
	if (!rf_yaml_expect(node, RF_YAML_SCALAR, error))
		return false;
	char *colon = strrchr(node->text, ':');
	if (!colon && !node->key)
		return rf_yaml_fail(node, error, "the cost '%s' names no route (try cost=writes:5,reports:50)",
				    node->text);
	g_autofree char *route = colon ? g_strndup(node->text, (size_t)(colon - node->text)) : g_strdup(OTHER_ROUTES);
	rf_yaml cost_node = *node;
	cost_node.text = colon ? colon + 1 : node->text;
	return read_route_cost(&cost_node, route, limit, error);
}

static bool read_cost(const rf_yaml *node, void *object, GError **error)
{
	if (!node->children)
		return read_cost_word(node, object, error);
	if (rf_yaml_length(node) > RF_MOST_ROUTES)
		return rf_yaml_fail(node, error, "costs for more than %d routes", RF_MOST_ROUTES);
	for (size_t i = 0; i < rf_yaml_length(node); i++) {
		const rf_yaml *entry = rf_yaml_at(node, i);
		if (!(entry->key ? read_route_cost(entry, entry->key, object, error)
				 : read_cost_word(entry, object, error)))
			return false;
	}
	return true;
}

static void write_cost(rf_yaml *map, const char *name, const void *object)
{
	const rf_limit *limit = object;
	if (limit->route_costs->len > 0) {
		map = rf_yaml_add(map, name, rf_yaml_new(RF_YAML_MAP));
		name = OTHER_ROUTES;
	}
	for (guint i = 0; i < limit->route_costs->len; i++) {
		struct rf_route_cost route_cost = g_array_index(limit->route_costs, struct rf_route_cost, i);
		rf_yaml_add_count(map, route_cost.route, route_cost.cost);
	}
	if (limit->cost_logged)
		rf_yaml_add_text(map, name, limit->cost_name ? limit->cost_name : LOGGED);
	else if (limit->cost != 1)
		rf_yaml_add_count(map, name, limit->cost);
}

static bool read_unlogged_cost(const rf_yaml *node, void *object, GError **error)
{
	rf_limit *limit = object;
	if (!limit->cost_logged)
		return rf_yaml_fail(node, error, "%s needs cost: " LOGGED, node->key);
	return rf_yaml_count(node, 0, RF_MOST_COUNT, &limit->cost, error);
}

static void write_unlogged_cost(rf_yaml *map, const char *name, const void *object)
{
	const rf_limit *limit = object;
	if (limit->cost_logged && limit->cost != default_cost(limit))
		rf_yaml_add_count(map, name, limit->cost);
}

static bool read_retry_after(const rf_yaml *node, void *object, GError **error)
{
	int64_t *retry_after_us = &((rf_limit *)object)->retry_after_us;
	bool is_sent = true;
	if (!rf_yaml_expect(node, RF_YAML_SCALAR, error))
		return false;
	if (rf_yaml_flag(node, &is_sent, NULL)) {
		*retry_after_us = is_sent ? RF_RETRY_AFTER_EXACT : RF_RETRY_AFTER_NONE;
		return true;
	}
	return (rf_parse_duration(node->text, retry_after_us, NULL) && *retry_after_us > 0) ||
	       rf_yaml_fail(node, error, "%s: '%s' is not true, false or a wait above zero (such as 30s)", node->key,
			    node->text);
}

static void write_retry_after(rf_yaml *map, const char *name, const void *object)
{
	int64_t retry_after_us = ((const rf_limit *)object)->retry_after_us;
	if (retry_after_us == RF_RETRY_AFTER_NONE)
		rf_yaml_add_plain(map, name, "false");
	else if (retry_after_us != RF_RETRY_AFTER_EXACT)
		rf_yaml_add_text(map, name, rf_duration_spec(retry_after_us).text);
}

#define AT(member) offsetof(rf_limit, member)
#define ANY_COUNT .most = RF_MOST_COUNT
#define SIZE_SCHEMA "{\"type\": [\"number\", \"string\"], \"pattern\": \"^[0-9][0-9_.]* *[kKM]?$\"}"

const struct rf_key rf_limit_keys[] = {
	{ "name", RF_KEY_TEXT, AT(name), "Names it in results, and replaces an inherited limit of that name." },
	{ "algorithm", .help = "How it counts; token-bucket by default.", .read = read_algorithm,
	  .write = write_algorithm, .schema = "{\"$ref\": \"#/definitions/algorithm\"}" },
	{ "rate", .help = "A count per period: 60/min, 100/10s, 10000/month.", .takes = RF_TAKES_RATE,
	  .read = read_rate, .write = write_rate, .schema = "{\"type\": \"string\", \"pattern\": \"/\"}" },
	{ "burst", .help = "The bucket's capacity; for nginx, one less.", ANY_COUNT, .takes = RF_TAKES_BURST,
	  .read = read_burst, .write = write_burst, .schema = SIZE_SCHEMA },
	{ "max", .help = "The most requests in flight.", ANY_COUNT, .takes = RF_TAKES_MAX, .read = read_max,
	  .write = write_max, .schema = SIZE_SCHEMA },
	{ "delay", RF_KEY_COUNT, AT(rule.delay), "As in nginx: how much of the burst passes without a hold.", ANY_COUNT,
	  .takes = RF_TAKES_DELAY },
	{ "nodelay", .help = "As in nginx: no request is held.", .takes = RF_TAKES_DELAY, .read = read_nodelay,
	  .write = write_nodelay, .schema = "{\"type\": \"boolean\"}" },
	{ "align", RF_KEY_CHOICE, AT(rule.align), "Where a fixed window begins.", .choices = alignments,
	  .takes = RF_TAKES_ALIGN },
	{ "expire", RF_KEY_DURATION, AT(rule.expire_us), "As in HAProxy: a key that is idle this long is forgotten.",
	  .takes = RF_TAKES_EXPIRE },
	{ "cost", .help = "What a request costs: a number, logged, a cost's or a field's name, or a map by route.",
	  .read = read_cost, .write = write_cost, .schema = "{\"type\": [\"integer\", \"string\", \"object\"]}" },
	{ "unlogged_cost", .help = "With a cost from the log, the cost of a request whose line has none.",
	  .read = read_unlogged_cost, .write = write_unlogged_cost, .schema = "{\"type\": [\"integer\", \"string\"]}" },
	{ "charge", .help = "When the cost is taken.", .choices = charge_moments, .takes = RF_TAKES_COMPLETION,
	  .read = read_charge, .write = write_charge },
	{ "reserve",
	  .help = "A field, a cost or an amount that is taken on arrival, and settled when the request ends.",
	  .takes = RF_TAKES_COMPLETION, .read = read_reserve, .write = write_reserve,
	  .schema = "{\"type\": [\"number\", \"string\"]}" },
	{ "count_refused", RF_KEY_FLAG, AT(rule.count_refused), "Whether refused requests are charged too.",
	  .takes = RF_TAKES_COUNT_REFUSED },
	{ "ban", RF_KEY_DURATION, AT(rule.ban_us), "Once it refuses, it refuses everything for this long." },
	{ "routes", RF_KEY_TEXTS, AT(routes), "The routes that it sees; by default, every request.", .least = 1 },
	{ "except", RF_KEY_TEXTS, AT(except), "Routes that it does not see." },
	{ "per", RF_KEY_TEXTS, AT(per),
	  "What has a counter of its own: caller, org, address, all, or a list of fields.", .least = 1,
	  .usually_one = true },
	{ "missing", RF_KEY_CHOICE, AT(missing), "The counter of a request that lacks the key.",
	  .choices = missing_choices },
	{ "exempt", RF_KEY_CALLER_LIST, AT(exempt), "Callers, addresses and networks that it does not see." },
	{ "only", RF_KEY_CALLER_LIST, AT(only), "The only callers, addresses and networks that it sees.", .least = 1 },
	{ "anonymous", RF_KEY_FLAG, AT(anonymous), "It sees only requests with no identity but their address." },
	{ "counter", RF_KEY_TEXT, AT(counter), "Limits with the same name here share their counters." },
	{ "stage", RF_KEY_INT, AT(stage), "A later stage sees what earlier ones admitted and charged.", .least = 1,
	  .most = RF_MOST_STAGE },
	{ "per_seat", RF_KEY_COUNT, AT(per_seat), "What each further seat adds to the rate's count, or to max.",
	  ANY_COUNT },
	{ "seats_included", RF_KEY_COUNT, AT(seats_included), "The seats that add nothing.", ANY_COUNT },
	{ "cap", RF_KEY_COUNT, AT(cap), "The most that seats can raise the limit to.", .least = 1, ANY_COUNT },
	{ "status", RF_KEY_INT, AT(status), "The status with which the gateway refuses.", .least = 200, .most = 599 },
	{ "retry_after", .help = "A refusal's Retry-After header: true (the real wait), false (none) or a fixed wait.",
	  .read = read_retry_after, .write = write_retry_after, .schema = "{\"type\": [\"boolean\", \"string\"]}" },
	{ "retry_after_ms", RF_KEY_FLAG, AT(retry_after_ms), "A refusal gives the wait in retry-after-ms too." },
	{ "dry_run", RF_KEY_FLAG, AT(dry_run), "The gateway only logs its verdicts." },
	{ "pinned", RF_KEY_FLAG, AT(pinned), "recommend leaves it as it is." },
	{ NULL },
};

static char *keys_taken(const struct rf_algorithm *algorithm)
{
	GString *names = g_string_new(NULL);
	for (const struct rf_key *key = rf_limit_keys; key->name; key++)
		if (key->takes & algorithm->takes)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "", key->name);
	return g_string_free(names, false);
}

static bool check_algorithm_keys(const rf_yaml *map, const struct rf_algorithm *algorithm, GError **error)
{
	for (const struct rf_key *key = rf_limit_keys; key->name; key++) {
		const rf_yaml *given = rf_yaml_get(map, key->name);
		if (given && key->takes && !(key->takes & algorithm->takes)) {
			g_autofree char *taken = keys_taken(algorithm);
			return rf_yaml_fail(given, error, "%s takes no '%s' (it takes %s)", algorithm->name, key->name,
					    taken);
		}
	}
	if (rf_yaml_get(map, "reserve") && g_strcmp0(rf_yaml_get_text(map, "charge"), charge_moments[false]) == 0)
		return rf_yaml_fail(map, error, "a reserve is settled on completion (leave out charge: arrival)");
	if ((algorithm->takes & RF_TAKES_RATE) && !rf_yaml_get(map, "rate"))
		return rf_yaml_fail(map, error, "%s needs a rate (such as 60/min)", algorithm->name);
	if ((algorithm->takes & RF_TAKES_MAX) && !rf_yaml_get(map, "max"))
		return rf_yaml_fail(map, error, "%s needs max, the number of requests in flight", algorithm->name);
	return true;
}

static int64_t default_burst(const struct rf_rule *rule)
{
	return rule->algorithm->no_default_burst ? 1 - rule->algorithm->burst_offset : rule->rate.count;
}

static rf_limit *read_map(const rf_yaml *map, GError **error)
{
	const rf_yaml *named = rf_yaml_get(map, "algorithm");
	if (named && named->text && g_ascii_isdigit(*named->text) && strchr(named->text, '/')) {
		rf_yaml_fail(named, error, "a rate needs its key (write rate=%s)", named->text);
		return NULL;
	}
	const struct rf_algorithm *algorithm =
		named && named->text ? rf_algorithm_find(named->text, error) : &rf_token_bucket;
	if (!algorithm) {
		rf_yaml_locate(named, error);
		return NULL;
	}
	g_autoptr(rf_limit) limit = rf_limit_new(algorithm);
	limit->line = map->line;
	/* The cost is read first, since it decides whether the numbers may have decimals. */
	const rf_yaml *cost = rf_yaml_get(map, "cost");
	if ((cost && !read_cost(cost, limit, error)) || !rf_keys_read(map, rf_limit_keys, limit, error) ||
	    !check_algorithm_keys(map, algorithm, error))
		return NULL;
	if ((algorithm->takes & RF_TAKES_BURST) && !rf_yaml_get(map, "burst"))
		limit->rule.burst = default_burst(&limit->rule);
	if (rf_limit_is_per(limit, "caller"))
		g_clear_pointer(&limit->per, g_strfreev);
	if (!rf_limit_check(limit, 0, error)) {
		rf_yaml_locate(map, error);
		return NULL;
	}
	return g_steal_pointer(&limit);
}

rf_limit *rf_limit_parse(const char *spec, GError **error)
{
	g_autoptr(rf_yaml) map = rf_yaml_from_spec(spec, "algorithm", error);
	return map ? read_map(map, error) : NULL;
}

/* `node` is a map, or a scalar that holds a SPEC. */
static rf_limit *read_limit(const rf_yaml *node, GError **error)
{
	if (node->kind != RF_YAML_SCALAR)
		return read_map(node, error);
	rf_limit *limit = rf_limit_parse(node->text, error);
	if (limit)
		limit->line = node->line;
	else
		rf_yaml_locate(node, error);
	return limit;
}

bool rf_limits_read(const rf_yaml *node, GPtrArray *limits, GError **error)
{
	if (!rf_yaml_expect(node, RF_YAML_LIST, error))
		return false;
	if (rf_yaml_length(node) > RF_MOST_LIMITS)
		return rf_yaml_fail(node, error, "more than %d limits in one list", RF_MOST_LIMITS);
	for (size_t i = 0; i < rf_yaml_length(node); i++) {
		rf_limit *limit = read_limit(rf_yaml_at(node, i), error);
		if (!limit)
			return false;
		g_ptr_array_add(limits, limit);
	}
	return true;
}

rf_yaml *rf_limit_yaml(const rf_limit *limit)
{
	g_autoptr(rf_limit) defaults = rf_limit_new(limit->rule.algorithm);
	/* Nothing is written that the algorithm does not take, whatever the rule holds. */
	struct rf_key keys[G_N_ELEMENTS(rf_limit_keys)];
	size_t count = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (!rf_limit_keys[i].takes || (rf_limit_keys[i].takes & limit->rule.algorithm->takes))
			keys[count++] = rf_limit_keys[i];
	if (limit->rule.delay == RF_NODELAY)
		defaults->rule.delay = RF_NODELAY;
	rf_yaml *map = rf_yaml_new(RF_YAML_MAP);
	map->flow = true;
	map->comment = g_strdup(limit->comment);
	rf_keys_write(map, keys, limit, defaults);
	return map;
}
