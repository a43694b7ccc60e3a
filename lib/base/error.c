/* Builds error messages, and finds the name that a mistyped one is nearest to, for "did you mean" hints. */
#include "base/error.h"

#include <inttypes.h>
#include <string.h>

bool rf_fail(GError **error, const char *format, ...)
{
	if (!error)
		return false;
	va_list arguments;
	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(RF_ERROR, RF_ERROR_INPUT, format, arguments));
	va_end(arguments);
	return false;
}

bool rf_fail_at(GError **error, const char *file, int64_t line, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *cause = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (line > 0)
		return rf_fail(error, "%s:%" PRId64 ": %s", file, line, cause);
	return rf_fail(error, "%s: %s", file, cause);
}

#define LONGEST_NAME 64

static bool same_letter(char a, char b)
{
	return g_ascii_tolower(a) == g_ascii_tolower(b) || (a == '-' && b == '_') || (a == '_' && b == '-');
}

/* Counts the letters that must be added, dropped, changed or swapped with a neighbour to turn `a` into `b`. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
	size_t edits[LONGEST_NAME + 1][LONGEST_NAME + 1];
	for (size_t i = 0; i <= a_len; i++) {
		for (size_t j = 0; j <= b_len; j++) {
			if (i == 0 || j == 0) {
				edits[i][j] = i + j;
				continue;
			}
			size_t least = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
			least = MIN(least, edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
				least = MIN(least, edits[i - 2][j - 2] + 1);
			edits[i][j] = least;
		}
	}
	return edits[a_len][b_len];
}

const char *rf_nearest_name(const char *typed, const char *const *names)
{
	size_t typed_len = strlen(typed);
	if (typed_len > LONGEST_NAME)
		return NULL;
	size_t most_edits = (typed_len + 2) / 3;
	const char *nearest = NULL;
	size_t fewest_edits = most_edits + 1;
	for (; *names; names++) {
		size_t edits = edit_distance(typed, typed_len, *names, MIN(strlen(*names), LONGEST_NAME));
		/* A name that contains the typed text, or is contained in it, is always near enough. */
		if (typed_len >= 3 && (strstr(*names, typed) || (strlen(*names) >= 3 && strstr(typed, *names))))
			edits = MIN(edits, most_edits);
		if (edits < fewest_edits) {
			fewest_edits = edits;
			nearest = *names;
		}
	}
	return nearest;
}
