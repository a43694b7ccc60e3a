/* Gives access to the files of queries/ and reports/, which tools/build/embed compiles into the program. */
#pragma once

#include <stddef.h>

struct rf_embedded_file {
	const char *path; /* as in the source tree: "queries/named/top-callers.sql" */
	const char *text;
};

/* Sorted by path. An entry with a NULL path ends the list. */
extern const struct rf_embedded_file rf_embedded_files[];

/* Returns the file's text, or NULL if there is no such file. */
const char *rf_embedded(const char *path);
