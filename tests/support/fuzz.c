/*
 * Implements the helpers that the fuzz targets share: opening bytes as a log, and checking errors and rendered output.
 */
#include "support/fuzz.h"

#include "render/render.h"

#include <cJSON.h>
#include <sys/mman.h>
#include <unistd.h>

fuzz_target *fuzz_find(const char *name)
{
#define X(target)                       \
	if (g_str_equal(name, #target)) \
		return fuzz_##target;
	FUZZ_TARGETS(X)
#undef X
	return NULL;
}

char *fuzz_take_line(struct rf_str *bytes)
{
	const char *end = bytes->ptr + bytes->len, *line_end = memchr(bytes->ptr, '\n', bytes->len);
	char *line = g_strndup(bytes->ptr, (size_t)((line_end ? line_end : end) - bytes->ptr));
	*bytes = rf_str_between(line_end ? line_end + 1 : end, end);
	return line;
}

rf_input *fuzz_open(struct rf_str log, const rf_log_settings *settings, rf_fields fields, GError **error)
{
	int file = memfd_create("log", MFD_CLOEXEC);
	g_assert(file >= 0 && write(file, log.ptr, log.len) == (ssize_t)log.len);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
	struct rf_input_request request = {
		(const char *const[]){ path, NULL }, settings, fields, RF_ALL_TIME, { 1, 64 << 20 }
	};
	rf_input *input = rf_input_open(&request, error);
	close(file);
	return input;
}

bool fuzz_expect_cause(bool succeeded, const GError *error)
{
	g_assert(succeeded ? !error : error && *error->message);
	return succeeded;
}

void fuzz_render(const rf_node *result)
{
	g_autoptr(rf_secrets) secrets = rf_secrets_new();
	secrets->callers_are_keys = true;
	rf_writer *const writers[] = { rf_write_json, rf_write_terminal, rf_write_csv, rf_write_markdown };
	for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
		g_autofree char *text = NULL;
		size_t length = 0;
		FILE *out = open_memstream(&text, &length);
		writers[i](out, result, &(struct rf_render_options){ RF_TOP_DEFAULT, .secrets = secrets, .width = 60 });
		g_assert(fclose(out) == 0 && g_utf8_validate_len(text, length, NULL) && !strchr(text, '\033'));
		if (writers[i] == rf_write_json) {
			cJSON *parsed = cJSON_ParseWithOpts(text, NULL, true);
			g_assert(parsed);
			cJSON_Delete(parsed);
		}
	}
}
