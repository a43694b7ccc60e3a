/*
 * A signature is a few bits computed from a log line, by which a copy of the line can be recognised after its text is
 * gone. Stores keep signatures, so the way they are computed must never change.
 */
#pragma once

#include "base/random.h"
#include "log/format/health_check.h"
#include "trace/block.h"

#include <xxhash.h>

/* Returns a hash that is never 0. Stores keep these hashes, so they must not change. */
static inline uint32_t rf_short_hash(struct rf_str text, uint64_t seed)
{
	uint32_t hash = (uint32_t)rf_mix(XXH3_64bits(text.ptr, text.len), seed);
	return hash + 1 > 1 ? hash : 1; /* neither 0 nor RF_OPAQUE_CALL */
}

/* Sixteen sums modulo 256: byte i of a text, less a space, goes to sum i % 16. So white space adds nothing. */
typedef uint8_t rf_byte_sums __attribute__((vector_size(16)));
typedef uint64_t rf_sum_words __attribute__((vector_size(16)));

static inline rf_byte_sums rf_sum_bytes_plain(struct rf_str text)
{
	rf_byte_sums sums = { 0 };
	for (size_t i = 0; i < text.len; i++)
		sums[i % 16] = (uint8_t)(sums[i % 16] + MAX((uint8_t)text.ptr[i], ' ') - ' ');
	return sums;
}

/*
 * rf_sum_bytes_plain() with SIMD, in steps of `step` bytes: a multiple of 16, up to RF_PADDING. A step that holds the
 * usual text whole spares a branch. The text must be padded.
 */
static inline rf_byte_sums rf_sum_bytes(struct rf_str text, size_t step)
{
#ifdef __SSE2__
	/* Subtracting 0xff leaves nothing of a byte past the end. */
	static const uint8_t floors[2 * RF_PADDING] = { [0 ... RF_PADDING - 1] = ' ',
							[RF_PADDING... 2 * RF_PADDING - 1] = 0xff };
	const __m128i *at = (const void *)text.ptr, spaces = _mm_set1_epi8(' ');
	const __m128i *floor = (const void *)(floors + RF_PADDING - text.len % step);
	__m128i sums = _mm_setzero_si128();
	for (size_t steps = text.len / step; steps > 0; steps--) {
#pragma GCC unroll 8
		for (size_t i = 0; i < step / 16; i++)
			sums = _mm_add_epi8(sums, _mm_subs_epu8(_mm_loadu_si128(at++), spaces));
	}
#pragma GCC unroll 8
	for (size_t i = 0; i < step / 16; i++)
		sums = _mm_add_epi8(sums, _mm_subs_epu8(_mm_loadu_si128(at + i), _mm_loadu_si128(floor + i)));
	return (rf_byte_sums)sums;
#else
	(void)step;
	return rf_sum_bytes_plain(text);
#endif
}

/* Adds all sixteen sums into the first, so that the positions of the bytes no longer count. */
static inline rf_byte_sums rf_total_of_sums(rf_byte_sums sums)
{
	const uint64_t even = UINT64_C(0x00ff00ff00ff00ff);
	rf_sum_words words = (rf_sum_words)sums, pairs = (words & even) + (words >> 8 & even);
	return (rf_byte_sums){ (uint8_t)((pairs[0] + pairs[1]) * UINT64_C(0x0001000100010001) >> 48) };
}

/*
 * Sums a line without its time stamp, so that a call repeated at other times has the same sums. Positions count, so
 * that pod-12 and pod-21 differ; but not in JSON, which may be indented or have its keys sorted.
 */
static inline rf_byte_sums rf_sum_line(struct rf_str line, struct rf_str stamp, bool is_json)
{
	size_t before = (uintptr_t)stamp.ptr - (uintptr_t)line.ptr;
	/* A stamp that was joined from two fields lies outside the line. */
	if (is_json || before > line.len)
		return rf_total_of_sums(rf_sum_bytes(line, 128) - rf_sum_bytes(stamp, 32));
	return rf_sum_bytes((struct rf_str){ line.ptr, before }, 64) +
	       rf_sum_bytes(rf_str_between(rf_end(stamp), rf_end(line)), 128);
}

/* Returns the SIGNATURE column's value, never 0. `replica` is the host or container that a log collector named. */
static inline uint8_t rf_signature(rf_byte_sums line, struct rf_str replica, struct rf_str url)
{
	rf_sum_words words = (rf_sum_words)(G_UNLIKELY(replica.len) ? line + rf_sum_bytes(replica, 32) : line);
	uint64_t hash = rf_quick_mix(GUINT64_FROM_LE(words[0]), GUINT64_FROM_LE(words[1]));
	unsigned bits = (unsigned)(hash >> 57);
	return (uint8_t)(MAX(bits, 1) + (rf_url_is_health_check(url) ? RF_SIGNATURE_HEALTH_CHECK : 0));
}
