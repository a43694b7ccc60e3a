/* The queries of queries/named. The first line of each is a comment that says what it gives. */
#pragma once

#include "result/tree.h"

/* The SQL of the query that `text` names, or else `text` itself. NULL if it is a name, but of no query. */
const char *rf_named_query(const char *text, GError **error);
/* A result with the table `queries`. */
rf_node *rf_named_queries(void);
