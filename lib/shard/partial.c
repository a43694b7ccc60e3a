/* Converts a pass's accumulators to a partial result that another process can read, and adds one to a pass. */
#include "shard/internal.h"
#include "shard/message.h"

static bool is_zeros(const char *bytes, size_t count)
{
	return bytes[0] == 0 && memcmp(bytes, bytes + 1, count - 1) == 0;
}

static char *entry_of(const struct rf_pass *pass, uint32_t caller)
{
	return (char *)pass->per_caller + caller * pass->per_caller_bytes;
}

GVariant *rf_partial_of(const struct rf_pass *pass, uint32_t caller_count)
{
	g_autoptr(GArray) callers = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GString) entries = g_string_new(NULL);
	for (uint32_t caller = 0; pass->per_caller && pass->per_caller_bytes > 0 && caller < caller_count; caller++) {
		if (is_zeros(entry_of(pass, caller), pass->per_caller_bytes))
			continue;
		g_array_append_val(callers, caller);
		g_string_append_len(entries, entry_of(pass, caller), (gssize)pass->per_caller_bytes);
	}
	GVariantBuilder tallies = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa(xx)"));
	for (size_t i = 0; i < pass->tally_count; i++)
		g_variant_builder_add_value(&tallies, rf_tally_variant(&pass->tallies[i]));
	return g_variant_new(
		"(@au@ay@ax@axaa(xx))", rf_array_variant("u", callers->data, callers->len, sizeof(uint32_t)),
		rf_array_variant("y", entries->str, entries->len, 1),
		rf_array_variant("x", pass->sums, pass->sums_bytes / sizeof(int64_t), sizeof(int64_t)),
		rf_array_variant("x", pass->maxima, pass->maxima_bytes / sizeof(int64_t), sizeof(int64_t)), &tallies);
}

static bool add_entries(const struct rf_pass *pass, uint32_t caller_count, GVariant *callers, GVariant *entries)
{
	size_t count;
	const uint32_t *caller = g_variant_get_fixed_array(callers, &count, sizeof(*caller));
	const char *entry = g_variant_get_data(entries);
	if (g_variant_get_size(entries) != count * pass->per_caller_bytes)
		return false;
	for (size_t i = 0; i < count; i++, entry += pass->per_caller_bytes) {
		if (caller[i] >= caller_count || !pass->per_caller ||
		    !is_zeros(entry_of(pass, caller[i]), pass->per_caller_bytes))
			return false;
		memcpy(entry_of(pass, caller[i]), entry, pass->per_caller_bytes);
	}
	return true;
}

bool rf_partial_add(const struct rf_pass *pass, uint32_t caller_count, GVariant *partial, GError **error)
{
	g_autoptr(GVariant) callers = NULL, entries = NULL, sums = NULL, maxima = NULL, tallies = NULL;
	g_variant_get(partial, "(@au@ay@ax@ax@aa(xx))", &callers, &entries, &sums, &maxima, &tallies);
	if (g_variant_get_size(sums) != pass->sums_bytes || g_variant_get_size(maxima) != pass->maxima_bytes ||
	    g_variant_n_children(tallies) != pass->tally_count || !add_entries(pass, caller_count, callers, entries))
		return rf_fail(error, "a partial result does not fit its pass (put the same program on every machine)");

	struct rf_pass without_tallies = *pass;
	without_tallies.tally_count = 0;
	rf_pass_merge(&without_tallies, &(struct rf_visit){ .sums = (void *)g_variant_get_data(sums),
							    .maxima = (void *)g_variant_get_data(maxima) });
	for (size_t i = 0; i < pass->tally_count; i++) {
		g_autoptr(GVariant) tally = g_variant_get_child_value(tallies, i);
		rf_tally_add_variant(&pass->tallies[i], tally);
	}
	return true;
}
