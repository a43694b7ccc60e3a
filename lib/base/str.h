/* Defines struct rf_str, a slice of text that someone else owns, and the basic operations on it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* The bytes are borrowed, and need not end in a NUL. */
struct rf_str {
	const char *ptr;
	size_t len;
};

#define RF_STR(literal) ((struct rf_str){ "" literal, sizeof(literal) - 1 })

static inline struct rf_str rf_str_of(const char *text)
{
	return (struct rf_str){ text, strlen(text) };
}

static inline struct rf_str rf_str_between(const char *begin, const char *end)
{
	return (struct rf_str){ begin, (size_t)(end - begin) };
}

static inline bool rf_str_equal(struct rf_str a, struct rf_str b)
{
	return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool rf_str_starts(struct rf_str text, struct rf_str prefix)
{
	return text.len >= prefix.len && rf_str_equal((struct rf_str){ text.ptr, prefix.len }, prefix);
}

/* The text after its UTF-8 byte order mark, if it has one. */
static inline struct rf_str rf_skip_byte_order_mark(struct rf_str text)
{
	const struct rf_str mark = RF_STR("\xef\xbb\xbf");
	return rf_str_starts(text, mark) ? (struct rf_str){ text.ptr + mark.len, text.len - mark.len } : text;
}

/* Appends `text` as valid UTF-8. A NUL or a stray byte becomes \xHH, so different names stay different. */
void rf_append_valid_utf8(GString *out, struct rf_str text);
/* Appends `word` for a shell, in quotes only if it needs them. */
void rf_append_shell_word(GString *out, const char *word);
