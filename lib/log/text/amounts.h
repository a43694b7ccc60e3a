/* Reads amounts from log text, and knows the names that logs of calls to language models give to the usual ones. */
#pragma once

#include "log/text/stamp.h"
#include "trace/amount.h"

enum rf_amount_kind {
	RF_AMOUNT_OWN, /* one that only the user names */
	RF_AMOUNT_TOKENS,
	RF_AMOUNT_CACHED_TOKENS, /* a part of the prompt's, which many logs leave out when it is 0 */
	RF_AMOUNT_PRICE,
	RF_AMOUNT_REQUESTED, /* what the caller asked for at most */
	RF_AMOUNT_HEADER,
	RF_AMOUNT_RESET, /* a header that holds a duration or a time */
};

struct rf_known_amount {
	const char *name;
	enum rf_amount_kind kind;
	/* Between spaces, as rf_normalize_name() spells them: the last part of a field's name, or the end of a
	 * header's. */
	const char *spellings;
};

/* A NULL name ends the table. */
extern const struct rf_known_amount rf_known_amounts[];

/* NULL for an amount of the user's own. */
const struct rf_known_amount *rf_known_amount_named(const char *name);
enum rf_amount_kind rf_amount_kind_of(const char *name);

static inline bool rf_is_header_amount(enum rf_amount_kind kind)
{
	return kind == RF_AMOUNT_HEADER || kind == RF_AMOUNT_RESET;
}

/* Reads 1200, 1,200, 0.00012375 or 1.2375e-4, rounded to trillionths. False if it is no number from 0 to 10^12. */
bool rf_read_amount(struct rf_str text, enum rf_amount_kind kind, char decimal_mark, rf_int128 *trillionths);
