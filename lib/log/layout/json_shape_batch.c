/* One loop, which is compiled for numbers, for strings, and for strings with AVX2. */
#include "log/layout/json_shape_batch.h"

/* The text before a value, with a string's opening quote, and the byte that ends the value. */
struct delimiters {
	char prefix[RF_SHORT_TEXT_BYTES];
	size_t prefix_bytes;
	char closer;
};

/* Returns where the value after the prefix stops, or NULL if the text does not start with the prefix. */
typedef const char *value_finder(const struct delimiters *delimiters, const char *at, const char *end);

static inline const char *find_number(const struct delimiters *delimiters, const char *at, const char *end)
{
	(void)end;
	const char *begin = at + delimiters->prefix_bytes;
	return G_LIKELY(rf_short_equal(at, delimiters->prefix, delimiters->prefix_bytes))
		       ? begin + rf_count_few_digits(begin)
		       : NULL;
}

static inline const char *find_string(const struct delimiters *delimiters, const char *at, const char *end)
{
	return G_LIKELY(rf_short_equal(at, delimiters->prefix, delimiters->prefix_bytes))
		       ? rf_find_either_or_overrun(at + delimiters->prefix_bytes, end, '"', '\\')
		       : NULL;
}

__attribute__((always_inline)) static inline rf_record_set take_all(value_finder *find,
								    const struct delimiters delimiters, bool is_string,
								    struct rf_record_cursors *cursors,
								    struct rf_str *value, size_t width)
{
	rf_record_set unusual = 0;
	for (size_t i = 0, count = cursors->count; i < count; i++, value += width) {
		const char *at = cursors->at[i], *end = cursors->end[i], *stop = find(&delimiters, at, end);
		if (G_LIKELY(stop) && G_LIKELY(stop < end) && G_LIKELY(*stop == delimiters.closer)) {
			*value = rf_str_between(at + delimiters.prefix_bytes, stop);
			cursors->at[i] = stop + is_string;
		} else {
			unusual |= RF_RECORD_BIT(i);
		}
	}
	return unusual;
}

#ifdef __x86_64__
#include <immintrin.h>

__attribute__((target("avx2"))) static inline unsigned equal_bytes(const char *at, __m256i bytes)
{
	return (unsigned)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)at), bytes));
}

__attribute__((target("avx2"))) static inline const char *find_string_avx2(const struct delimiters *delimiters,
									   const char *at, const char *end)
{
	unsigned equal = equal_bytes(at, _mm256_loadu_si256((const void *)delimiters->prefix));
	if (G_UNLIKELY(~equal & (unsigned)((UINT64_C(1) << delimiters->prefix_bytes) - 1)))
		return NULL;
	at += delimiters->prefix_bytes;
	unsigned hits = equal_bytes(at, _mm256_set1_epi8('"')) | equal_bytes(at, _mm256_set1_epi8('\\'));
	return G_LIKELY(hits) ? at + (unsigned)__builtin_ctz(hits) : rf_find_either(at + 32, end, '"', '\\');
}

__attribute__((target("avx2"), flatten)) static rf_record_set take_strings_avx2(const struct delimiters *delimiters,
										struct rf_record_cursors *cursors,
										struct rf_str *values, size_t width)
{
	return take_all(find_string_avx2, *delimiters, true, cursors, values, width);
}
#endif

__attribute__((flatten)) rf_record_set rf_shape_take_usual(const struct rf_json_shape *shape,
							   const struct rf_shape_step *step,
							   struct rf_record_cursors *cursors, struct rf_str *values,
							   size_t width)
{
	if (step->prefix_bytes >= RF_SHORT_TEXT_BYTES)
		return UINT64_MAX;
	struct delimiters delimiters = { .prefix_bytes = step->prefix_bytes, .closer = shape->text[step[1].prefix_at] };
	memcpy(delimiters.prefix, shape->text + step->prefix_at, sizeof(delimiters.prefix));
	if (!step->was_string)
		return take_all(find_number, delimiters, false, cursors, values, width);
	delimiters.closer = delimiters.prefix[delimiters.prefix_bytes++] = '"';
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		return take_strings_avx2(&delimiters, cursors, values, width);
#endif
	return take_all(find_string, delimiters, true, cursors, values, width);
}
