/*
 * A few bits of each line, by which a copy of it can be recognised after the line itself is gone. Stores keep them, so
 * the way they are computed must never change.
 */
#pragma once

#include "base/random.h"
#include "log/text/scan.h"
#include "trace/block.h"

#include <xxhash.h>

/* Never 0. Stores keep these hashes, so they must not change. */
static inline uint32_t rf_short_hash(struct rf_str text, uint64_t seed)
{
	uint32_t hash = (uint32_t)rf_mix(XXH3_64bits(text.ptr, text.len), seed);
	return hash ? hash : 1;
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

/* The same, for padded text. */
static inline rf_byte_sums rf_sum_bytes(struct rf_str text)
{
#ifdef __SSE2__
	/* Subtracting 0xff leaves nothing of a byte past the end. */
	static const uint8_t floors[64] = { [0 ... 31] = ' ', [32 ... 63] = 0xff };
	const __m128i *at = (const void *)text.ptr, spaces = _mm_set1_epi8(' ');
	const __m128i *last = at + text.len / 32 * 2, *floor = (const void *)(floors + 32 - text.len % 32);
	__m128i sums = _mm_add_epi8(_mm_subs_epu8(_mm_loadu_si128(last), _mm_loadu_si128(floor)),
				    _mm_subs_epu8(_mm_loadu_si128(last + 1), _mm_loadu_si128(floor + 1)));
	for (; at < last; at += 2)
		sums = _mm_add_epi8(sums, _mm_add_epi8(_mm_subs_epu8(_mm_loadu_si128(at), spaces),
						       _mm_subs_epu8(_mm_loadu_si128(at + 1), spaces)));
	return (rf_byte_sums)sums;
#else
	return rf_sum_bytes_plain(text);
#endif
}

/* All of them as the first, so that the places of the bytes no longer count. */
static inline rf_byte_sums rf_total_of_sums(rf_byte_sums sums)
{
	const uint64_t even = UINT64_C(0x00ff00ff00ff00ff);
	rf_sum_words words = (rf_sum_words)sums, pairs = (words & even) + (words >> 8 & even);
	return (rf_byte_sums){ (uint8_t)((pairs[0] + pairs[1]) * UINT64_C(0x0001000100010001) >> 48) };
}

/*
 * Of a line without its stamp, so that a call that is repeated at other times has the same sums. Places count, so that
 * pod-12 and pod-21 differ; but not in JSON, which may be indented or have its keys sorted.
 */
static inline rf_byte_sums rf_sum_line(struct rf_str line, struct rf_str stamp, bool is_json)
{
	size_t before = (uintptr_t)stamp.ptr - (uintptr_t)line.ptr;
	/* A stamp that was joined from two fields lies outside the line. */
	if (is_json || before > line.len)
		return rf_total_of_sums(rf_sum_bytes(line) - rf_sum_bytes(stamp));
	return rf_sum_bytes((struct rf_str){ line.ptr, before }) +
	       rf_sum_bytes(rf_str_between(rf_end(stamp), rf_end(line)));
}

/* Whether a path is one that load balancers and orchestrators usually probe. */
bool rf_is_health_check(struct rf_str path);

/* A wider and slower test, for the head of a source. */
bool rf_resembles_health_check(struct rf_str url, struct rf_str agent);

/* rf_is_health_check() of a path or a request line. Its last two letters rule out most, which is far quicker. */
static inline bool rf_url_is_health_check(struct rf_str url)
{
	extern const uint32_t rf_health_check_endings[32];
	const size_t protocol_bytes = strlen(" HTTP/1.1");
	if (url.len > protocol_bytes && rf_end(url)[-(int)protocol_bytes] == ' ')
		url.len -= protocol_bytes;
	bool may_be = url.len > 2 && rf_health_check_endings[rf_end(url)[-1] & 31] >> (rf_end(url)[-2] & 31) & 1;
	return G_UNLIKELY(may_be) && rf_is_health_check(url);
}

/* The SIGNATURE column, which is never 0. `replica` is what a wrapper put around the line. */
static inline uint8_t rf_signature(rf_byte_sums line, struct rf_str replica, struct rf_str url)
{
	rf_sum_words words = (rf_sum_words)(G_UNLIKELY(replica.len) ? line + rf_sum_bytes(replica) : line);
	uint64_t hash = rf_quick_mix(GUINT64_FROM_LE(words[0]), GUINT64_FROM_LE(words[1]));
	unsigned bits = (unsigned)(hash >> 57);
	return (uint8_t)(MAX(bits, 1) + (rf_url_is_health_check(url) ? RF_SIGNATURE_HEALTH_CHECK : 0));
}

/* Whether an Envoy cluster's name is one that Istio gives. */
bool rf_is_mesh_cluster(struct rf_str cluster);
/* The MESH column. `refused_here` is set if the proxy that wrote the line refused the call, which then went no further.
 */
uint32_t rf_mesh_call(struct rf_str cluster, struct rf_str request_id, uint32_t call_hash, uint16_t status,
		      bool refused_here);
