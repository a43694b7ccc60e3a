/* The named queries: the SQL files of queries/named, which are built into the program. */
#pragma once

#include "base/error.h"

struct rf_named_query {
	char *name; /* the file's name, without `.sql` */
	char *description; /* the comment on the file's first line */
	const char *sql;
};

/* Returns every named query, as an array of struct rf_named_query that owns their names and descriptions. */
GArray *rf_named_queries(void);
/* Returns the SQL of the query that `text` names, or `text` itself if it is SQL. Fails for an unknown name. */
const char *rf_query_sql(const char *text, GError **error);
