/*
 * Fuzzes policy files and SPECs, the one-line form that --limit takes. A policy that is accepted must read back as it
 * was written, and must replay a log of extreme values.
 */
#include "present/policy/policy.h"
#include "present/replay/outcome.h"
#include "replay/engine/replay.h"
#include "support/fuzz.h"

static const char extremes[] =
	"time,caller,tier,org,address,method,path,status,duration,cost,replica,agent,model\n"
	"2001-01-01T00:00:00Z,key-17,pro,acme,10.0.0.1,GET,/channels/7,200,0s,0,a,sdk,m\n"
	"2026-11-03T08:00:00Z,key-17,pro,acme,10.0.0.1,POST,/v1/reports/1,200,1.5s,70,a,sdk,m\n"
	"2026-11-03T08:00:00Z,key-17,pro,acme,10.0.0.1,POST,/v1/reports/1,429,0s,70,b,sdk,m\n"
	"2026-11-03T08:00:00Z,key-17,pro,acme,10.0.0.1,PUT,/a,200,31000000s,1000000000000,a,sdk,n\n"
	"2026-11-03T08:00:01Z,key-17,pro,acme,10.0.0.1,GET,/a,200,1s,1000000000000,a,sdk,n\n"
	"2026-11-03T08:00:01Z,ann,free,acme,2001:db8::1,GET,/healthz,503,0.001s,1,b,cli,m\n"
	"2026-11-03T08:00:01Z,ann,free,acme,2001:db8::1,GET,/channels/7/a,200,9s,1,b,cli,m\n"
	"2026-11-03T08:00:02Z,,,,192.0.2.1,,,,,,,,\n"
	"2026-12-01T00:00:00Z,ann,gone,other,192.0.2.1,DELETE,/a,200,2s,5,a,cli,m\n";

static void replay(const rf_policy *policy, struct rf_scenario scenario)
{
	g_autoptr(GError) error = NULL;
	struct rf_candidate candidate = { "fuzzed", policy, scenario,
					  .measures = RF_MEASURE_CALLERS | RF_MEASURE_ROUTES | RF_MEASURE_SECONDS |
						      RF_MEASURE_SPREAD };
	if (!fuzz_expect_cause(rf_candidate_check(&candidate, &error), error))
		return;
	g_autoptr(rf_log_settings) settings = rf_log_settings_new();
	g_assert(rf_log_settings_set(settings, "fields", "model=model", NULL));
	g_autoptr(rf_input) input = fuzz_open(rf_str_of(extremes), settings, rf_candidate_fields(&candidate), NULL);
	g_assert(input && input->unreadable == 0);
	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(input);
	g_autoptr(GPtrArray) outcomes = rf_replay(facts, &candidate, 1, NULL, &error);
	if (!fuzz_expect_cause(outcomes, error))
		return;
	g_autoptr(rf_node) result = rf_object_new();
	rf_describe_verdict(outcomes->pdata[0], result);
	rf_describe_details(outcomes->pdata[0], result);
	rf_describe_policy(policy, result, "policy");
	fuzz_render(result);
}

void fuzz_expect_readable(const rf_policy *policy)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *text = rf_policy_text(policy);
	g_autoptr(rf_policy) read = rf_policy_parse(text, "written.yaml", &error);
	if (!read)
		g_error("%s, in:\n%s", error->message, text);
	g_autofree char *second = rf_policy_text(read);
	g_autoptr(rf_policy) read_again = rf_policy_parse(second, "written.yaml", NULL);
	g_assert(read_again);
	g_autofree char *third = rf_policy_text(read_again);
	g_assert_cmpstr(second, ==, third);
}

/* A policy that names a callers file is skipped, since its result would depend on the file system. */
static bool names_a_file(const char *text)
{
	g_autoptr(rf_yaml) root = rf_yaml_parse(rf_str_of(text), "fuzzed.yaml", NULL);
	return rf_yaml_get_text(root, "callers");
}

bool fuzz_policy(struct rf_str bytes)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *text = g_strndup(bytes.ptr, bytes.len);
	if (names_a_file(text))
		return false;
	g_autoptr(rf_policy) policy = rf_policy_parse(text, "fuzzed.yaml", &error);
	if (!fuzz_expect_cause(policy, error))
		return false;
	fuzz_expect_readable(policy);
	replay(policy, (struct rf_scenario){ 0 });
	return true;
}

/* The first line of `bytes` is the value of --limit, and the second that of --clients. */
bool fuzz_spec(struct rf_str bytes)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *limit = fuzz_take_line(&bytes), *client = fuzz_take_line(&bytes);
	g_autoptr(rf_policy) policy = rf_policy_from_spec(limit, &error);
	g_autoptr(rf_yaml) clients = policy && *client ? rf_yaml_from_spec(client, "model", &error) : NULL;
	if (!fuzz_expect_cause(policy && (clients || !*client), error))
		return false;
	fuzz_expect_readable(policy);
	replay(policy, (struct rf_scenario){ .clients = clients });
	return true;
}
