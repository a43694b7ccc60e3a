/* Presents the result of `ratefit explain`: what a policy really allows, and the pitfalls of its limits. */
#pragma once

#include "explain/explain.h"
#include "result/tree.h"

/* The result borrows nothing. */
rf_node *rf_describe_explanation(const rf_explanation *explanation);

/* The stable name of a kind of pitfall in the JSON. */
const char *rf_pitfall_code(enum rf_pitfall_kind kind);
/* Says what goes wrong, and how to mend it. Free it with g_free(). */
char *rf_pitfall_message(const struct rf_pitfall *pitfall);
