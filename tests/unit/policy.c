/* Tests the policy file: what it means, how it is written back, and the errors for a bad one. */
#include "policy/policy.h"
#include "base/random.h"
#include "secret/secret.h"

#include <cJSON.h>
#include <glib/gstdio.h>

static char *source_path(const char *path)
{
	const char *source = g_getenv("RATEFIT_SOURCE");
	return g_build_filename(source ? source : ".", path, NULL);
}

static rf_policy *load(const char *path)
{
	g_autofree char *whole = source_path(path);
	g_autoptr(GError) error = NULL;
	rf_policy *policy = rf_policy_load(whole, &error);
	if (!policy)
		g_error("%s", error->message);
	return policy;
}

static rf_policy *parse(const char *text)
{
	g_autoptr(GError) error = NULL;
	rf_policy *policy = rf_policy_parse(text, "p.yaml", &error);
	if (!policy)
		g_error("%s", error->message);
	return policy;
}

static void assert_refused(const char *text, const char *message_start)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(rf_policy) policy = rf_policy_parse(text, "p.yaml", &error);
	if (policy || !g_str_has_prefix(error->message, message_start))
		g_test_fail_printf("expected \"%s\", got \"%s\"", message_start, error ? error->message : "no error");
}

#define EVERYTHING "tests/data/policy/everything.yaml"

/* The fixture has every key, laid out as the writer should. */
static void test_written_as_read(void)
{
	g_autofree char *path = source_path(EVERYTHING), *expected = NULL;
	g_assert_true(g_file_get_contents(path, &expected, NULL, NULL));
	g_autoptr(rf_policy) policy = load(EVERYTHING);
	g_autoptr(rf_policy) copy = rf_policy_copy(policy);
	g_autofree char *text = rf_policy_text(copy);
	g_assert_cmpstr(text, ==, expected);
}

static void assert_spec_reads_back(const rf_limit *limit)
{
	g_autofree char *spec = rf_limit_spec(limit);
	g_autoptr(rf_limit) again = rf_limit_parse(spec, NULL);
	g_autoptr(rf_yaml) before = rf_limit_yaml(limit);
	g_autoptr(rf_yaml) after = again ? rf_limit_yaml(again) : rf_yaml_new(RF_YAML_NULL);
	g_autoptr(GString) before_text = g_string_new(NULL);
	g_autoptr(GString) after_text = g_string_new(NULL);
	rf_yaml_write(before_text, before);
	rf_yaml_write(after_text, after);
	g_assert_cmpstr(after_text->str, ==, before_text->str);
}

static void test_retry_after(void)
{
	static const struct {
		const char *given, *written;
		int64_t retry_after_us;
	} cases[] = {
		{ "max=1 retry_after", "concurrency max=1", RF_RETRY_AFTER_EXACT },
		{ "max=1 retry_after=false", "concurrency max=1 retry_after=false", RF_RETRY_AFTER_NONE },
		{ "max=1 retry_after=1.5min", "concurrency max=1 retry_after=90s", 90 * RF_SECOND_US },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *given = g_strconcat("concurrency ", cases[i].given, NULL);
		g_autoptr(rf_limit) limit = rf_limit_parse(given, NULL);
		g_assert_cmpint(limit->retry_after_us, ==, cases[i].retry_after_us);
		g_autofree char *written = rf_limit_spec(limit);
		g_assert_cmpstr(written, ==, cases[i].written);
	}
}

static void test_specs(void)
{
	g_autoptr(rf_policy) policy = load(EVERYTHING);
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	g_assert_cmpuint(limits->len, ==, 10);
	for (guint i = 0; i < limits->len; i++)
		assert_spec_reads_back(limits->pdata[i]);
	g_autofree char *spec = rf_limit_spec(limits->pdata[1]), *words = rf_limit_words(limits->pdata[4]);
	g_assert_cmpstr(spec, ==,
			"token-bucket name=rate rate=60/min burst=60 cost=writes:5,reports:50,default:2 except=health");
	g_assert_cmpstr(words, ==, "10r/s burst=20 (nginx), on writes");
}

static char *algorithms_of(const rf_policy *policy, const char *tier, const char *caller)
{
	g_autoptr(GPtrArray) limits =
		rf_policy_limits(policy, rf_policy_tier(policy, tier), rf_policy_override(policy, caller));
	GString *names = g_string_new(NULL);
	for (guint i = 0; i < limits->len; i++)
		g_string_append_printf(names, "%s%s", i ? " " : "",
				       ((rf_limit *)limits->pdata[i])->rule.algorithm->name);
	return g_string_free(names, false);
}

static void test_inheritance(void)
{
	g_autoptr(rf_policy) policy = load(EVERYTHING);
	g_autofree char *base = algorithms_of(policy, "free", "nobody"),
			*overridden = algorithms_of(policy, "pro", "key-17");
	g_assert_cmpstr(base, ==, "concurrency token-bucket fixed-window nginx-conn");
	g_assert_cmpstr(overridden, ==,
			"concurrency gcra fixed-window nginx token-bucket haproxy nginx-conn sliding-log");
}

static void test_costs_and_seats(void)
{
	g_autoptr(rf_policy) policy = load(EVERYTHING);
	const rf_limit *rate = rf_policy_tier(policy, "free")->limits->pdata[0];
	g_assert_cmpint(rf_limit_cost(rate, "reports"), ==, 50);
	g_assert_cmpint(rf_limit_cost(rate, NULL), ==, 2);
	g_assert_true(rf_limit_covers(rate, NULL) && !rf_limit_covers(rate, "health"));
	const rf_limit *quota = rf_policy_tier(policy, "free")->limits->pdata[2];
	g_assert_cmpint(rf_limit_rule(quota, 1).rate.count, ==, 10000);
	g_assert_cmpint(rf_limit_rule(quota, 4).rate.count, ==, 11000);
	g_assert_cmpint(rf_limit_rule(quota, 400).rate.count, ==, 12000);
	g_autoptr(rf_limit) bucket = rf_limit_parse("token-bucket rate=10/s burst=20 per_seat=5", NULL);
	g_assert_cmpint(rf_limit_rule(bucket, 4).burst, ==, 60);
}

static int match(rf_matcher *matcher, const char *method, const char *path)
{
	struct rf_routed_request request = {
		.names = { [RF_FIELD_METHOD] = rf_str_of(method), [RF_FIELD_PATH] = rf_str_of(path) }
	};
	return rf_matcher_match(matcher, &request);
}

static void test_routes(void)
{
	g_autoptr(rf_policy) policy = load(EVERYTHING);
	g_autoptr(rf_router) router = rf_router_new(policy->routes, false, NULL, NULL, NULL);
	g_autoptr(rf_matcher) matcher = rf_matcher_new(router);
	g_assert_cmpint(match(matcher, "POST", "/v1/reports/a/b"), ==, 0);
	g_assert_cmpint(match(matcher, "post", "/x/v1/reports/a"), ==, 2);
	g_assert_cmpint(match(matcher, "GET", "/v1/reports/a"), ==, RF_NO_ROUTE);
	g_assert_cmpint(match(matcher, "GET", "/ready"), ==, 3);
	g_assert_cmpint(match(matcher, "GET", "/channels/"), ==, RF_NO_ROUTE);
	g_assert_cmpint(match(matcher, "PUT", "/channels/42/messages"), ==, 1);
	g_assert_true(rf_str_equal(rf_matcher_parameter(matcher, "id"), RF_STR("42")));
	g_assert_cmpuint(rf_matcher_parameter(matcher, "other").len, ==, 0);
	g_assert_true(rf_router_has_parameter(router, "id") && !rf_router_has_parameter(router, "other"));
}

static void test_route_step_limit(void)
{
	g_autoptr(rf_policy) policy = parse("routes: {dot: {path: /a.b}, slow: {regex: '^/(a+)+$'}}");
	g_autoptr(rf_router) router = rf_router_new(policy->routes, false, NULL, NULL, NULL);
	g_autoptr(rf_matcher) matcher = rf_matcher_new(router);
	g_assert_cmpint(match(matcher, "GET", "/axb"), ==, RF_NO_ROUTE);
	g_assert_cmpint(match(matcher, "GET", "/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"), ==,
			RF_ROUTE_STEP_LIMIT);
}

static void test_caller_list(void)
{
	rf_caller_list *callers = NULL;
	rf_caller_list_add(&callers, "key-1", NULL);
	g_assert_false(rf_caller_list_has_addresses(callers));
	rf_caller_list_add(&callers, "172.16.0.0/12", "office");
	rf_caller_list_add(&callers, "2001:db8::/32", "lab");
	g_assert_cmpstr(rf_caller_list_find(callers, "key-1"), ==, "");
	g_assert_cmpstr(rf_caller_list_find(callers, "172.31.255.1"), ==, "office");
	g_assert_cmpstr(rf_caller_list_find(callers, "::ffff:172.16.0.1"), ==, "office");
	g_assert_cmpstr(rf_caller_list_find(callers, "2001:db8:1::5"), ==, "lab");
	g_assert_null(rf_caller_list_find(callers, "172.32.0.1"));
	g_assert_null(rf_caller_list_find(callers, "key-2"));
	rf_caller_list_free(callers);
}

static void test_targets(void)
{
	struct rf_targets targets = rf_default_targets();
	g_assert_false(rf_window_fails(&targets, 3, 1));
	g_assert_true(rf_window_fails(&targets, 3, 2));
	g_assert_false(rf_window_fails(&targets, 100, 5));
	static const char *const assignments[] = { "rejection=1%", "window=all", "capacity=500/s,20", "excused=::1",
						   "lost=none" };
	for (size_t i = 0; i < G_N_ELEMENTS(assignments); i++)
		g_assert_true(rf_targets_set(&targets, assignments[i], NULL));
	g_assert_true(rf_window_fails(&targets, 100, 2));
	g_assert_cmpint(targets.window_us, ==, RF_WHOLE_LOG_US);
	g_assert_cmpint(targets.capacity_rate.count + targets.capacity_concurrency, ==, 520);
	g_assert_nonnull(rf_caller_list_find(targets.excused, "::1"));
	g_autoptr(GError) error = NULL;
	g_assert_false(rf_targets_set(&targets, "rejections=1%", &error));
	g_assert_cmpstr(error->message, ==, "unknown key 'rejections' (did you mean 'rejection'?)");
	rf_caller_list_free(targets.excused);
}

static void test_errors(void)
{
	static const char *const cases[][2] = {
		{ "", "p.yaml: the file is empty" },
		{ "- a", "p.yaml:1: this is not a policy" },
		{ "version: 2\nfuture: 1", "p.yaml:1: version 2 is newer" },
		{ "version: 1\ntier: {}", "p.yaml:2: unknown key 'tier' (did you mean 'tiers'?)" },
		{ "limits:\n- {rate: 1/s,\n   brust: 2}", "p.yaml:3: unknown key 'brust' (did you mean 'burst'?)" },
		{ "limits: [{rate: 10,000/day}]", "p.yaml:1: a comma cut '000/day' off a value" },
		{ "limits: [{rate: 1/s, burst: }]", "p.yaml:1: 'burst' takes one value, but has nothing" },
		{ "limits: [{rate: 1/s, burst: 0}]", "p.yaml:1: burst must be at least 1" },
		{ "limits: [{algorithm: tokenbucket}]",
		  "p.yaml:1: unknown algorithm 'tokenbucket' (did you mean 'token-bucket'?" },
		{ "limits: [fixed-window rate=1/s burst=2]",
		  "p.yaml:1: 'fixed-window rate=1/s burst=2': fixed-window takes no 'burst'" },
		{ "limits: [{algorithm: concurrency}]", "p.yaml:1: concurrency needs max" },
		{ "limits: [{rate: 1/day, burst: 1000M}]", "p.yaml:1: a budget of 1,000,000,000 is too large" },
		{ "limits: [{rate: 2000000000M/s}]", "p.yaml:1: the rate is too large" },
		{ "limits: [{rate: 0/month}]", "p.yaml:1: the rate must be at least 1" },
		{ "limits: [{rate: 1/s, cost: 99999999999999999999}]",
		  "p.yaml:1: cost: '99999999999999999999' is not" },
		{ "limits: [nginx rate=100/h]", "p.yaml:1: 'nginx rate=100/h': nginx takes a whole number" },
		{ "limits: [{rate: 1/s, routes: []}]", "p.yaml:1: 'routes' is empty" },
		{ "routes: {writes: {}}\nlimits: [{rate: 1/s, cost: {write: 5}}]",
		  "p.yaml:2: unknown route 'write' (did you" },
		{ "routes: {a: {path: v1/x}}", "p.yaml:1: the path 'v1/x' does not begin with /" },
		{ "routes:\n a: {regex: '('}", "p.yaml:2: the route 'a' has a bad pattern" },
		{ "routes:\n a: {path: /u/{id}}", "p.yaml:2: bad YAML" },
		{ "tiers:\n a: {extends: b}\n b: {extends: a}", "p.yaml:2: the tiers that 'a' extends form a circle" },
		{ "tiers: {free: }\ndefault_tier: fre", "p.yaml:2: unknown tier 'fre' (did you mean 'free'?)" },
		{ "tiers: {free: }\ncallers:\n k: pro", "p.yaml:3: unknown tier 'pro'" },
		{ "callers:\n k: default\n k: default", "p.yaml:3: the key 'k' is given twice" },
		{ "limits: [{name: a, rate: 1/s}, {name: a, rate: 2/s}]",
		  "p.yaml:1: two limits in one list are named 'a'" },
		{ "limits: [{counter: z, rate: 1/s}, {counter: z, rate: 1/s}]",
		  "p.yaml:1: a request could be charged twice" },
		{ "tiers:\n a: {limits: [{counter: z, rate: 1/s}]}\n b: {limits: [{counter: z, rate: 2/s}]}",
		  "p.yaml:3: limits that share the counter 'z' need the same" },
		{ "targets: {rejection: 5}", "p.yaml:1: rejection: '5' is not a share" },
		{ "targets: {utilization_p95: 99.999%}", "p.yaml:1: utilization is measured to a hundredth" },
		{ "input: {timezone: Mars/Base}", "p.yaml:1: " },
		{ "version: 1\n---\nversion: 1", "p.yaml:3: a second document" },
		{ "version: 1\n# caf\xe9\n", "p.yaml:2: " },
		{ "exempt: [\"a\\0b\"]", "p.yaml:1: a value holds a NUL" },
		{ "exempt: &a [*a]", "p.yaml:1: the alias *a names no anchor" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_refused(cases[i][0], cases[i][1]);
}

static void test_yaml_bounds(void)
{
	g_autofree char *deep = g_strnfill(200000, '[');
	assert_refused(deep, "p.yaml:1: nested more than 64 deep");
	g_autofree char *long_text = g_strnfill(1000, 'x');
	g_autoptr(GString) doubling = g_string_new(NULL);
	g_string_printf(doubling, "{a0: &a0 %s", long_text);
	for (int i = 1; i < 40; i++)
		g_string_append_printf(doubling, ", a%d: &a%d [*a%d, *a%d]", i, i, i - 1, i - 1);
	assert_refused(doubling->str, "p.yaml:1: aliases expand to more than 64 MiB");
	g_autoptr(GString) nesting = g_string_new("{a0: &a0 x");
	for (int i = 1; i < 100; i++)
		g_string_append_printf(nesting, ", a%d: &a%d [*a%d]", i, i, i - 1);
	assert_refused(nesting->str, "p.yaml:1: nested more than 64 deep");
}

static void test_anchors_and_json(void)
{
	g_autoptr(rf_policy) merged = parse("limits:\n- {<<: &base {rate: 5/s, burst: 7}}\n- {burst: 9, <<: [*base]}");
	const rf_limit *second = merged->limits->pdata[1];
	g_assert_cmpint(second->rule.rate.count * 100 + second->rule.burst, ==, 509);
	g_autoptr(rf_policy) json = parse(
		"{\"callers\": {\"\\ud83d\\ude00\": \"default\"}, \"limits\": [{\"rate\": \"1\\/s\", \"burst\": 3}]}");
	g_assert_nonnull(rf_policy_assignment(json, "\xf0\x9f\x98\x80"));
	g_assert_cmpint(((rf_limit *)json->limits->pdata[0])->rule.burst, ==, 3);
}

static char *awkward_name(uint64_t seed)
{
	static const char *const fragments[] = { "a",
						 "1",
						 "e3",
						 " ",
						 "\n",
						 "\r",
						 "\t",
						 "#",
						 ":",
						 ": ",
						 "-",
						 "- ",
						 "'",
						 "\"",
						 "\\",
						 "{",
						 "]",
						 ",",
						 "*",
						 "&",
						 "!",
						 "%",
						 "~",
						 "null",
						 "no",
						 "<<",
						 "?",
						 "|",
						 "=",
						 "é",
						 "\x7f",
						 "\x1b",
						 "\xc2\x85",
						 "\xe2\x80\xa8",
						 "\xef\xbb\xbf",
						 "\xf0\x9f\x98\x80",
						 "---" };
	GString *name = g_string_new(NULL);
	for (uint64_t i = 0; i < (seed % 50 == 0 ? 900 : 1 + seed % 4); i++)
		g_string_append(name, fragments[rf_below(rf_mix(seed, i), G_N_ELEMENTS(fragments))]);
	return g_string_free(name, false);
}

/* Names come from logs, and must stay text as keys, values and comments. */
static void test_any_name_reads_back(void)
{
	for (uint64_t seed = 0; seed < 600 && !g_test_failed(); seed++) {
		g_autofree char *name = awkward_name(seed);
		g_autoptr(rf_policy) policy = rf_policy_new();
		policy->comment = g_strdup_printf("about " RF_CALLER_FORMAT, name);
		rf_limit *limit = rf_limit_parse("token-bucket rate=1/s", NULL);
		g_ptr_array_add(rf_policy_add_tier(policy, name)->limits, limit);
		limit->name = g_strdup(name);
		rf_policy_add_route(policy, name);
		rf_limit_set_cost(limit, name, 3);
		rf_caller_list_add(&limit->exempt, name, NULL);
		assert_spec_reads_back(limit);
		limit->comment = g_strdup(name);
		rf_policy_assign(policy, name, name);
		g_autofree char *text = rf_policy_text(policy);
		g_autoptr(rf_policy) again = parse(text);
		const rf_assignment *assignment = rf_policy_assignment(again, name);
		g_assert_cmpstr(assignment ? assignment->tier : NULL, ==, name);
		const rf_limit *read = ((rf_tier *)again->tiers->pdata[0])->limits->pdata[0];
		g_assert_cmpint(rf_limit_cost(read, name), ==, 3);
		g_assert_nonnull(rf_caller_list_find(read->exempt, name));
	}
}

static rf_policy *with_callers_file(const char *csv, GError **error)
{
	g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
	g_autofree char *path = g_build_filename(folder, "callers.csv", NULL),
			*file = g_build_filename(folder, "p.yaml", NULL);
	g_assert_true(g_file_set_contents(path, csv, -1, NULL));
	rf_policy *policy = rf_policy_parse("tiers: {free: , pro: }\ncallers: callers.csv", file, error);
	g_assert_true(g_remove(path) == 0 && g_rmdir(folder) == 0);
	return policy;
}

static void test_callers_file(void)
{
	g_autoptr(rf_policy) policy = with_callers_file(
		"\xef\xbb\xbfOur "
		"customers\r\n\r\nCaller;Tier;Org;Seats\r\nk1;Pro;acme;12\r\n;;;\r\nk2;;acme;\r\nk1;pro;acme;12\r\n",
		NULL);
	g_autofree char *text = policy ? rf_policy_text(policy) : g_strdup("");
	g_assert_true(g_str_has_suffix(text, "callers:\n  k1: {tier: pro, org: acme, seats: 12}\n  k2: {org: acme}\n"));
	static const char *const cases[][2] = {
		{ "caller,tier\nk1,pro\nk1,free\n", "callers.csv:3: this caller has other values on line 2" },
		{ "caller,tier\nk1,gold\n", "callers.csv:2: unknown tier 'gold'" },
		{ "caller,tier\n,pro\n", "callers.csv:2: this row names no caller" },
		{ "caller,tier\n1.23457E+15,pro\n", "callers.csv:2: a spreadsheet has rounded" },
		{ "caller;seats\nk1;1.000\n", "callers.csv:2: '1.000' is not a number of seats" },
		{ "caller,level\nk1,pro\n", "callers.csv: " },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		g_autoptr(rf_policy) refused = with_callers_file(cases[i][0], &error);
		if (refused || !strstr(error->message, cases[i][1]))
			g_test_fail_printf("expected \"%s\", got \"%s\"", cases[i][1],
					   error ? error->message : "no error");
	}
}

static void test_examples(void)
{
	g_autoptr(rf_policy) github = load("docs/examples/github.yaml");
	const rf_limit *primary = rf_policy_tier(github, "installation")->limits->pdata[0];
	g_assert_cmpint(rf_limit_rule(primary, 60).rate.count, ==, 7000);
	g_autoptr(rf_policy) stripe = load("docs/examples/stripe.yaml");
	g_autoptr(GPtrArray) test_mode = rf_policy_limits(stripe, rf_policy_tier(stripe, "test"), NULL);
	g_assert_cmpuint(test_mode->len, ==, 7);
	g_assert_cmpint(((rf_limit *)test_mode->pdata[0])->rule.rate.count, ==, 25);
	g_autoptr(rf_policy) shopify = load("docs/examples/shopify.yaml");
	g_assert_cmpuint(shopify->tiers->len, ==, 4);
	g_autoptr(rf_policy) provider = load("docs/examples/llm-provider.yaml");
	g_assert_true(((rf_limit *)rf_policy_tier(provider, "anthropic-style")->limits->pdata[1])->rule.on_completion);
	g_autoptr(rf_policy) tiers = load("docs/examples/tiers.yaml");
	g_assert_cmpstr(tiers->default_tier, ==, "free");
}

static const cJSON *member(const cJSON *json, const char *name)
{
	return cJSON_GetObjectItemCaseSensitive(json, name);
}

static void assert_documented(const cJSON *schema, const char *manual)
{
	for (const cJSON *key = member(schema, "properties")->child; key; key = key->next) {
		g_autofree char *quoted = g_strdup_printf("`%s`", key->string);
		if (!strstr(manual, quoted) || !cJSON_IsString(member(key, "description")))
			g_test_fail_printf("the key %s is not documented", quoted);
	}
}

static void test_schema_and_manual(void)
{
	g_autofree char *text = rf_policy_schema(), *path = source_path("docs/policy.md"), *manual = NULL;
	g_assert_true(g_file_get_contents(path, &manual, NULL, NULL));
	cJSON *schema = cJSON_Parse(text);
	assert_documented(schema, manual);
	static const char *const parts[] = { "route", "limit", "tier", "caller", "override", "targets" };
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		assert_documented(member(member(schema, "definitions"), parts[i]), manual);
	cJSON_Delete(schema);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	g_test_add_func("/policy/written-as-read", test_written_as_read);
	g_test_add_func("/policy/specs", test_specs);
	g_test_add_func("/policy/retry-after", test_retry_after);
	g_test_add_func("/policy/inheritance", test_inheritance);
	g_test_add_func("/policy/costs-and-seats", test_costs_and_seats);
	g_test_add_func("/policy/routes", test_routes);
	g_test_add_func("/policy/route-step-limit", test_route_step_limit);
	g_test_add_func("/policy/caller-list", test_caller_list);
	g_test_add_func("/policy/targets", test_targets);
	g_test_add_func("/policy/errors", test_errors);
	g_test_add_func("/policy/yaml-bounds", test_yaml_bounds);
	g_test_add_func("/policy/anchors-and-json", test_anchors_and_json);
	g_test_add_func("/policy/any-name-reads-back", test_any_name_reads_back);
	g_test_add_func("/policy/callers-file", test_callers_file);
	g_test_add_func("/policy/examples", test_examples);
	g_test_add_func("/policy/schema-and-manual", test_schema_and_manual);
	return g_test_run();
}
