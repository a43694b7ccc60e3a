/*
 * Runs each fuzz target on its files in tests/fuzz/inputs. A file named refused-* must be refused, and any other
 * accepted.
 */
#include "support/fuzz.h"

static void replay_inputs(const void *target)
{
	g_autofree char *path = g_build_filename(g_getenv("RATEFIT_SOURCE"), "tests/fuzz/inputs", target, NULL);
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	int count = 0;
	for (const char *name; folder && (name = g_dir_read_name(folder)); count++) {
		g_autofree char *file = g_build_filename(path, name, NULL), *bytes = NULL;
		size_t length = 0;
		g_assert_true(g_file_get_contents(file, &bytes, &length, NULL));
		bool accepted = fuzz_find(target)((struct rf_str){ bytes, length });
		if (accepted == g_str_has_prefix(name, "refused-"))
			g_test_fail_printf("%s was %s", file, accepted ? "accepted" : "refused");
	}
	g_assert_cmpint(count, >, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
#define X(name) g_test_add_data_func("/fuzz-inputs/" #name, #name, replay_inputs);
	FUZZ_TARGETS(X)
#undef X
	return g_test_run();
}
