/* Presents what `ratefit query` prints: the rows of a query, or the list of named queries. */
#pragma once

#include "result/tree.h"
#include "store/query/query.h"

/* Adds the table `rows` to `parent`. The table borrows `result`, which must live until the tree is rendered. */
void rf_describe_query(const rf_query_result *result, rf_node *parent);
/* Adds the table `queries` to `parent`, which keeps a reference to `queries`, an array of struct rf_named_query. */
void rf_describe_named_queries(GArray *queries, rf_node *parent);
