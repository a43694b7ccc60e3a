/* Matches short text against shapes and lists of words, and normalizes field names. */
#include "log/text/scan.h"

bool rf_starts_like(struct rf_str text, const char *shape)
{
	for (size_t i = 0; shape[i]; i++) {
		if (i == text.len)
			return false;
		if (shape[i] == '9' ? !rf_is_digit(text.ptr[i]) : shape[i] != '?' && shape[i] != text.ptr[i])
			return false;
	}
	return true;
}

bool rf_is_among(struct rf_str word, const char *words)
{
	for (const char *at = words; at && *at;) {
		const char *end = strchrnul(at, ' ');
		if (rf_str_equal(word, rf_str_between(at, end)))
			return true;
		at = end + (*end != '\0');
	}
	return false;
}

void rf_normalize_name(const char *name, char *normalized, size_t size)
{
	size_t length = 0;
	for (; *name && length + 1 < size; name++)
		if (g_ascii_isalnum(*name))
			normalized[length++] = (char)(*name | 0x20); /* digits and small letters have that bit */
		else if ((unsigned char)*name > 127)
			normalized[length++] = *name;
	normalized[length] = '\0';
}
