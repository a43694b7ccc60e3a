/* Lists the known amounts with their spellings, and parses amounts without floating point. */
#include "log/text/amounts.h"

#define MOST_DECIMAL_DIGITS 19
#define HEADER(what, suffix, spelled) \
	RF_RATE_HEADER_PREFIX what suffix, RF_AMOUNT_HEADER, "ratelimit" what spelled " ratelimit" spelled what
#define RESET(suffix, spelled) \
	RF_RATE_HEADER_PREFIX "reset" suffix, RF_AMOUNT_RESET, "ratelimitreset" spelled " ratelimit" spelled "reset"

/* Where there are more amounts than columns, the last ones give way. */
const struct rf_known_amount rf_known_amounts[] = {
	{ RF_PROMPT_TOKENS, RF_AMOUNT_TOKENS, "prompttokens inputtokens contexttokens prompttokencount" },
	{ RF_COMPLETION_TOKENS, RF_AMOUNT_TOKENS,
	  "completiontokens outputtokens generatedtokens candidatestokencount" },
	{ RF_TOTAL_TOKENS, RF_AMOUNT_TOKENS, "totaltokens totaltokencount" },
	{ RF_CACHED_TOKENS, RF_AMOUNT_CACHED_TOKENS,
	  "cachedtokens cachereadinputtokens cachereadtokens cachedinputtokens cachedprompttokens "
	  "cachedcontenttokencount" },
	{ RF_CACHE_CREATION_TOKENS, RF_AMOUNT_CACHED_TOKENS,
	  "cachecreationtokens cachecreationinputtokens cachewritetokens cachewriteinputtokens" },
	{ RF_MAX_TOKENS, RF_AMOUNT_REQUESTED, "maxtokens maxcompletiontokens maxoutputtokens" },
	{ RF_RESPONSE_COST, RF_AMOUNT_PRICE, "responsecost xlitellmresponsecost costusd" },
	{ HEADER("limit", "-requests", "requests") },
	{ HEADER("remaining", "-requests", "requests") },
	{ HEADER("limit", "-tokens", "tokens") },
	{ HEADER("remaining", "-tokens", "tokens") },
	{ HEADER("limit", "", "") },
	{ HEADER("remaining", "", "") },
	{ HEADER("limit", "-input-tokens", "inputtokens") },
	{ HEADER("remaining", "-input-tokens", "inputtokens") },
	{ HEADER("limit", "-output-tokens", "outputtokens") },
	{ HEADER("remaining", "-output-tokens", "outputtokens") },
	{ RESET("-requests", "requests") },
	{ RESET("-tokens", "tokens") },
	{ RESET("", "") },
	{ NULL },
};

const struct rf_known_amount *rf_known_amount_named(const char *name)
{
	for (const struct rf_known_amount *known = rf_known_amounts; known->name; known++)
		if (g_str_equal(known->name, name))
			return known;
	return NULL;
}

enum rf_amount_kind rf_amount_kind_of(const char *name)
{
	const struct rf_known_amount *known = rf_known_amount_named(name);
	return known ? known->kind : RF_AMOUNT_OWN;
}

/* Rounding takes away the noise of a float, as in 0.00013440000000000001 or -1e-20. */
static bool to_trillionths(struct rf_decimal number, rf_int128 *trillionths)
{
	int shift = number.exponent + RF_AMOUNT_PLACES;
	*trillionths = shift < -MOST_DECIMAL_DIGITS - 1 ? 0 : number.digits;
	for (; shift > 0 && *trillionths && *trillionths <= RF_MOST_AMOUNT; shift--)
		*trillionths *= 10;
	for (; shift < 0 && *trillionths; shift++)
		*trillionths = (*trillionths + (shift == -1 ? 5 : 0)) / 10;
	return *trillionths <= RF_MOST_AMOUNT && (!number.negative || *trillionths == 0);
}

/* OpenAI writes a duration such as 6m0s, and Anthropic a time. */
static bool read_reset(struct rf_str text, rf_int128 *trillionths)
{
	struct rf_stamp stamp = { 0 };
	bool read = rf_starts_like(text, "9999-99-99")
			    ? rf_parse_stamp(text, &(struct rf_stamp_rules){ .decimal_mark = '.' },
					     &(struct rf_stamp_cache){ 0 }, &stamp)
			    : rf_read_duration(text, RF_UNIT_S, '.', &stamp.time_us);
	*trillionths = (rf_int128)stamp.time_us * (RF_AMOUNT_ONE / RF_SECOND_US);
	return read && *trillionths >= 0 && *trillionths <= RF_MOST_AMOUNT;
}

bool rf_read_amount(struct rf_str text, enum rf_amount_kind kind, char decimal_mark, rf_int128 *trillionths)
{
	int64_t whole;
	/* 1.200 is a count of 1200 where the comma marks decimals, but no price is written so. */
	if (kind != RF_AMOUNT_PRICE && rf_read_cost(text, decimal_mark, &whole)) {
		*trillionths = (rf_int128)whole * RF_AMOUNT_ONE;
		return true;
	}
	struct rf_decimal number;
	size_t used = rf_read_decimal(text, decimal_mark, &number);
	/* Envoy follows a limit with its policies, as in `60, 60;w=60`. */
	if (used && (used == text.len || (kind == RF_AMOUNT_HEADER && strchr(",;", text.ptr[used]))))
		return to_trillionths(number, trillionths);
	return kind == RF_AMOUNT_RESET && read_reset(text, trillionths);
}
