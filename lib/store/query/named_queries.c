/* Finds the named queries among the files that are built into the program. */
#include "store/query/named_queries.h"

#include "base/embedded.h"

#include <string.h>

#define FOLDER "queries/named/"

static void clear_query(void *query)
{
	g_free(((struct rf_named_query *)query)->name);
	g_free(((struct rf_named_query *)query)->description);
}

GArray *rf_named_queries(void)
{
	GArray *list = g_array_new(false, false, sizeof(struct rf_named_query));
	g_array_set_clear_func(list, clear_query);
	for (const struct rf_embedded_file *file = rf_embedded_files; file->path; file++) {
		if (!g_str_has_prefix(file->path, FOLDER))
			continue;
		const char *name = file->path + strlen(FOLDER), *comment = file->text + strlen("-- ");
		struct rf_named_query query = { g_strndup(name, strcspn(name, ".")),
						g_strndup(comment, strcspn(comment, "\n")), file->text };
		g_array_append_val(list, query);
	}
	return list;
}

const char *rf_query_sql(const char *text, GError **error)
{
	if (text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_")] != '\0')
		return text;
	g_autoptr(GArray) list = rf_named_queries();
	g_autofree const char **names = g_new0(const char *, list->len + 1);
	g_autofree char *typed = g_strdelimit(g_strdup(text), "_", '-');
	for (guint index = 0; index < list->len; index++) {
		const struct rf_named_query *query = &g_array_index(list, struct rf_named_query, index);
		if (g_str_equal(query->name, typed))
			return query->sql;
		names[index] = query->name;
	}
	const char *nearest = rf_nearest_name(typed, names);
	if (nearest)
		rf_fail(error, "no query is named '%s' (did you mean %s? `ratefit query --list` shows them)", text,
			nearest);
	else
		rf_fail(error, "no query is named '%s' (`ratefit query --list` shows them; put SQL in quotes)", text);
	return NULL;
}
