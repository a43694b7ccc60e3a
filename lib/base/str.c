/* Appends text to a string in forms that are safe to show: as valid UTF-8, or quoted for a shell. */
#include "base/str.h"

void rf_append_valid_utf8(GString *out, struct rf_str text)
{
	while (text.len > 0) {
		const char *valid_end;
		g_utf8_validate_len(text.ptr, text.len, &valid_end);
		g_string_append_len(out, text.ptr, valid_end - text.ptr);
		if (valid_end == text.ptr + text.len)
			return;
		g_string_append_printf(out, "\\x%02X", (unsigned char)*valid_end);
		text = rf_str_between(valid_end + 1, text.ptr + text.len);
	}
}

void rf_append_shell_word(GString *out, const char *word)
{
	bool is_plain = *word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_./=,:%+@")];
	g_autofree char *quoted = is_plain ? NULL : g_shell_quote(word);
	g_string_append(out, is_plain ? word : quoted);
}
