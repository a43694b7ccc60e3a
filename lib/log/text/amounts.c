/* Lists the known amounts. */
#include "log/text/amounts.h"

const struct rf_known_amount rf_known_amounts[] = {
	{ RF_PROMPT_TOKENS },	      { RF_COMPLETION_TOKENS }, { RF_TOTAL_TOKENS },	 { RF_CACHED_TOKENS },
	{ RF_CACHE_CREATION_TOKENS }, { RF_MAX_TOKENS },	{ RF_RESPONSE_COST },	 { RF_LIMIT_REQUESTS },
	{ RF_REMAINING_REQUESTS },    { RF_LIMIT_TOKENS },	{ RF_REMAINING_TOKENS }, { NULL },
};
