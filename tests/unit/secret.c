/* Tests which names count as secrets, and the substitutes that are shown for them. Every key here is invented. */
#include "secret/secret.h"

#define BASE62 G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS

static void test_keys(void)
{
	static const char *const keys[] = {
		"sk_live_inventedinvented",	 "sk-proj-invented-for-this-test",
		"ghp_InventedInventedInvented",	 "AKIAINVENTEDFORTESTS",
		"xoxb-1111-2222-invented",	 "0123456789abcdef0123",
		"123456789012345678901234",	 "123e4567-e89b-42d3-a456-426614174000",
		"qZv7/Kx9+WmJ2pTf/Hn4bYc8RdG=",	 "eyJhbGciOiJub25lIn0.eyJzdWIiOiJpbnZlbnRlZCJ9.",
		"qZvKxWmJpTfHnbYcRdGsLwXe",	 "qzvkxwmjptfhnbycrdgs",
		"XXXXXXXXXXXXXXXXXXXXXXXX",	 "INVENTED0000SECRET0000KEY01",
		"acme:sk_test_inventedinvented", "Bearer invented",
	};
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		g_assert_cmpstr(rf_is_secret(rf_str_of(keys[i]), false) ? keys[i] : "readable", ==, keys[i]);
}

static void test_readable_names(void)
{
	static const char *const names[] = {
		"key-17",
		"acme",
		"acme-corporation-production-eu-west-1",
		"jane.doe@example.com",
		"how-to-set-rate-limits-for-your-api-in-2026",
		"getUserAccountSettingsByOrganization",
		"AWSCognitoIdentityProviderService",
		"internationalization",
		"northamericanwarehouse2024",
		"ResNet50ImageNet1000Classifier",
		"ASIA-SOUTHEAST-1",
		"sk-telecom-production",
		"customer-000000123456",
		"1234567890123456789",
		"ec2-203-0-113-9.compute-1.amazonaws.com",
		"access.log-20261101.gz",
		"%E6%97%A5%E6%9C%AC%E8%AA%9E%E3%81%AE%E8%A8%98%E4%BA%8B",
		"2001:db8:85a3:8d3:1319:8a2e:370:7348",
		"192.0.2.1 fp-0123456789abcdef",
	};
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		g_assert_cmpstr(rf_is_secret(rf_str_of(names[i]), false) ? "secret" : names[i], ==, names[i]);
}

static void test_key_fields(void)
{
	static const char *const labels[] = { "key-17",		  "customer-17",   "jane.doe@example.com",
					      "192.168.100.0/24", "203.0.113.200", "fp-0123456789abcdef" };
	for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
		g_assert_cmpstr(rf_is_secret(rf_str_of(labels[i]), true) ? "secret" : labels[i], ==, labels[i]);
	g_assert_true(rf_is_secret(RF_STR("correct-horse-battery"), true));
	g_assert_true(rf_is_secret(RF_STR("x9Kq2LmZ"), true));
}

/* Checks the shares of random keys that are recognised, which docs/output.md states. */
static void test_random_keys(void)
{
	static const struct {
		const char *alphabet;
		size_t length;
		int least_found; /* of 10,000 */
	} kinds[] = {
		{ BASE62, 16, 9500 },
		{ BASE62, 20, 9980 },
		{ BASE62, 24, 9995 },
		{ BASE62 "-_", 32, 9990 },
		{ G_CSET_a_2_z G_CSET_A_2_Z, 24, 9990 },
		{ G_CSET_a_2_z G_CSET_DIGITS, 24, 9980 },
		{ G_CSET_a_2_z, 24, 9500 },
		{ G_CSET_a_2_z, 32, 10000 },
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		int found = 0;
		for (int trial = 0; trial < 10000; trial++) {
			char key[32];
			for (size_t at = 0; at < kinds[i].length; at++)
				key[at] =
					kinds[i].alphabet[g_rand_int_range(random, 0, (int)strlen(kinds[i].alphabet))];
			found += rf_is_secret((struct rf_str){ key, kinds[i].length }, false);
		}
		g_assert_cmpint(found, >=, kinds[i].least_found);
	}
}

/* The digits are those of sha256sum. */
static void test_text(void)
{
	static const char *const cases[][2] = {
		{ "GET /v1/keys/0123456789abcdef/usage", "GET /v1/keys/0123…9f9f5111f7/usage" },
		{ "no tier for 'qZv7/Kx9+WmJ2pTf/Hn4'.", "no tier for 'qZv7…03ff835693'." },
		{ "exempt=acme,open-sesame-please,b", "exempt=acme,open…1fa898a919,b" },
		{ "open-sesame-pleased long-readable-name", "open-sesame-pleased long-readable-name" },
		{ "/blog/how-to-set-rate-limits at 2026-11-03T14:00:00Z",
		  "/blog/how-to-set-rate-limits at 2026-11-03T14:00:00Z" },
	};
	g_autoptr(rf_secrets) secrets = rf_secrets_new();
	rf_secrets_add_name(secrets, RF_STR("open-sesame-please"), true);
	rf_secrets_add_name(secrets, RF_STR("long-readable-name"), false);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *shown = rf_shareable_text(rf_str_of(cases[i][0]), secrets);
		g_assert_cmpstr(shown, ==, cases[i][1]);
	}
}

static void test_pseudonyms(void)
{
	static const char *const cases[][2] = {
		{ "123e4567-e89b-42d3-a456-426614174000", "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$" },
		{ "cus_qZv7Kx9WmJ2pTf", "^cus_[a-zA-Z0-9]{14}$" },
		{ "sk_live_inventedinventedinventedinventedinvented", "^sk_live_[a-z]{40}$" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GString) pseudonym = g_string_new(NULL);
		rf_append_pseudonym(pseudonym, rf_str_of(cases[i][0]));
		g_assert_true(g_regex_match_simple(cases[i][1], pseudonym->str, 0, 0));
		g_assert_null(strstr(pseudonym->str, cases[i][0] + strlen(cases[i][0]) - 8));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/secret/keys", test_keys);
	g_test_add_func("/secret/readable-names", test_readable_names);
	g_test_add_func("/secret/key-fields", test_key_fields);
	g_test_add_func("/secret/random-keys", test_random_keys);
	g_test_add_func("/secret/text", test_text);
	g_test_add_func("/secret/pseudonyms", test_pseudonyms);
	return g_test_run();
}
