/*
 * Searches and compares log text many bytes at a time. The inline functions read past the end of their text, so it must
 * be padded: followed by RF_PADDING readable bytes.
 */
#pragma once

#include "base/str.h"

#include <stdint.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* This many bytes can be read past the end of any log text, and of anything in an arena. */
#define RF_PADDING 128
#define RF_MAX_LINE_BYTES ((size_t)16 << 20)

/* Returns the first `a` or `b` from `at` on, or `end`. This is the scalar version of rf_find_either(). */
static inline const char *rf_find_either_plain(const char *at, const char *end, char a, char b)
{
	while (at < end && *at != a && *at != b)
		at++;
	return MIN(at, end);
}

#ifdef __SSE2__
/* A bit for each `a` or `b` in 32 bytes. */
static inline unsigned rf_hits_of_either(const char *at, char a, char b)
{
	const __m128i all_a = _mm_set1_epi8(a), all_b = _mm_set1_epi8(b);
	__m128i low = _mm_loadu_si128((const void *)at), high = _mm_loadu_si128((const void *)(at + 16));
	low = _mm_or_si128(_mm_cmpeq_epi8(low, all_a), _mm_cmpeq_epi8(low, all_b));
	high = _mm_or_si128(_mm_cmpeq_epi8(high, all_a), _mm_cmpeq_epi8(high, all_b));
	return (unsigned)_mm_movemask_epi8(low) | (unsigned)_mm_movemask_epi8(high) << 16;
}
#endif

/* Like rf_find_either(), but where it finds nothing it may return up to 32 bytes past `end`. `at` is not past that. */
static inline const char *rf_find_either_or_overrun(const char *at, const char *end, char a, char b)
{
#ifdef __SSE2__
	/* The first step stands apart from the loop, so that a short field takes no jump. */
	unsigned hits = rf_hits_of_either(at, a, b);
	if (G_UNLIKELY(!hits))
		do
			if ((at += 32) >= end)
				return end;
		while (!(hits = rf_hits_of_either(at, a, b)));
	return at + (unsigned)__builtin_ctz(hits);
#else
	return rf_find_either_plain(at, end, a, b);
#endif
}

static inline const char *rf_find_either(const char *at, const char *end, char a, char b)
{
	if (at >= end)
		return end;
	at = rf_find_either_or_overrun(at, end, a, b);
	return MIN(at, end);
}

static inline const char *rf_find(const char *at, const char *end, char c)
{
	return rf_find_either(at, end, c, c);
}

/* A bit for each `c` in 64 bytes. */
static inline uint64_t rf_hits_in_64(const char *at, char c)
{
#ifdef __SSE2__
	return rf_hits_of_either(at, c, c) | (uint64_t)rf_hits_of_either(at + 32, c, c) << 32;
#else
	uint64_t hits = 0;
	for (unsigned i = 0; i < 64; i++)
		hits |= (uint64_t)(at[i] == c) << i;
	return hits;
#endif
}

/* The quote that closes a string whose text starts at `at`, past backslash escapes; or `end`. */
static inline const char *rf_find_closing_quote(const char *at, const char *end)
{
	while ((at = rf_find_either(at, end, '"', '\\')) < end && *at == '\\')
		at += 2;
	return at;
}

static inline uint64_t rf_word_at(const char *at)
{
	uint64_t word;
	memcpy(&word, at, sizeof(word));
	return word;
}

/* A mask that keeps the first `bytes` of a word from rf_word_at(). */
static inline uint64_t rf_word_mask(size_t bytes)
{
	return GUINT64_FROM_LE(bytes >= 8 ? UINT64_MAX : (UINT64_C(1) << 8 * bytes) - 1);
}

#define RF_SHORT_TEXT_BYTES 32

/* memcmp() == 0, for padded text of at most RF_SHORT_TEXT_BYTES. */
static inline bool rf_short_equal(const char *a, const char *b, size_t bytes)
{
#ifdef __SSE2__
	__m128i low = _mm_cmpeq_epi8(_mm_loadu_si128((const void *)a), _mm_loadu_si128((const void *)b));
	__m128i high = _mm_cmpeq_epi8(_mm_loadu_si128((const void *)(a + 16)), _mm_loadu_si128((const void *)(b + 16)));
	unsigned equal = (unsigned)_mm_movemask_epi8(low) | (unsigned)_mm_movemask_epi8(high) << 16;
	return !(~equal & (unsigned)((UINT64_C(1) << bytes) - 1));
#else
	return memcmp(a, b, bytes) == 0;
#endif
}

/* memcmp() == 0, for padded text that is mostly short. */
static inline bool rf_padded_equal(const char *a, const char *b, size_t bytes)
{
	return G_LIKELY(bytes <= RF_SHORT_TEXT_BYTES) ? rf_short_equal(a, b, bytes) : memcmp(a, b, bytes) == 0;
}

/* Loads eight bytes, the first lowest, so that each digit becomes its value and any other byte is over 9. */
static inline uint64_t rf_digits_at(const char *at)
{
	return GUINT64_FROM_LE(rf_word_at(at)) ^ UINT64_C(0x3030303030303030);
}

/* Returns 0 if all eight bytes are digits; else its lowest set bit lies in the first byte that is not. */
static inline uint64_t rf_non_digits(uint64_t digits)
{
	return (digits | (digits + UINT64_C(0x0606060606060606))) & UINT64_C(0xf0f0f0f0f0f0f0f0);
}

/* How many digits padded text starts with, up to seven. */
static inline size_t rf_count_few_digits(const char *at)
{
	return (size_t)__builtin_ctzll(rf_non_digits(rf_digits_at(at)) | UINT64_C(1) << 63) / 8;
}

/* Returns the number that one to eight digits of padded text spell, or -1 if a byte is not a digit. */
static inline int64_t rf_read_few_digits(const char *at, size_t count)
{
	uint64_t digits = rf_digits_at(at) << (64 - 8 * count);
	if (rf_non_digits(digits))
		return -1;
	digits = (digits * 10 + (digits >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
	digits = (digits * 100 + (digits >> 16)) & UINT64_C(0x0000ffff0000ffff);
	return (int64_t)((digits * 10000 + (digits >> 32)) & UINT32_MAX);
}

static inline bool rf_is_digit(char c)
{
	return (unsigned char)(c - '0') < 10;
}

static inline const char *rf_end(struct rf_str text)
{
	return text.len ? text.ptr + text.len : text.ptr;
}

static inline struct rf_str rf_trim(struct rf_str text)
{
	while (text.len && g_ascii_isspace(text.ptr[text.len - 1]))
		text.len--;
	for (; text.len && g_ascii_isspace(*text.ptr); text.len--)
		text.ptr++;
	return text;
}

static inline bool rf_contains(struct rf_str text, struct rf_str part)
{
	return text.len && memmem(text.ptr, text.len, part.ptr, part.len);
}

/* Whether `text` begins like `shape`, in which 9 stands for any digit and ? for any byte. */
bool rf_starts_like(struct rf_str text, const char *shape);
/* Whether `word` is one of the space-separated `words`. */
bool rf_is_among(struct rf_str word, const char *words);
/* Copies a name in lower case and without punctuation, so that X-Api-Key and x_api_key become equal. */
void rf_normalize_name(const char *name, char *normalized, size_t size);
