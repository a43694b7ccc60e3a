#include "store/query/named_queries.h"

#include "base/embedded.h"

#include <string.h>

#define FOLDER "queries/named/"

struct named {
	const char *name, *description, *sql;
};

/* `owner` keeps the list and its text. */
static const GArray *list_named(rf_node *owner)
{
	GArray *list = rf_keep(owner, g_array_new(false, false, sizeof(struct named)), (GDestroyNotify)g_array_unref);
	for (const struct rf_embedded_file *file = rf_embedded_files; file->path; file++) {
		if (!g_str_has_prefix(file->path, FOLDER))
			continue;
		const char *name = file->path + strlen(FOLDER), *comment = file->text + strlen("-- ");
		struct named query = { rf_keep_printf(owner, "%.*s", (int)strcspn(name, "."), name),
				       rf_keep_printf(owner, "%.*s", (int)strcspn(comment, "\n"), comment),
				       file->text };
		g_array_append_val(list, query);
	}
	return list;
}

const char *rf_named_query(const char *text, GError **error)
{
	if (text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_")] != '\0')
		return text;
	g_autoptr(rf_node) owner = rf_object_new();
	const GArray *list = list_named(owner);
	const char **names = rf_keep(owner, (void *)g_new0(const char *, list->len + 1), g_free);
	g_autofree char *typed = g_strdelimit(g_strdup(text), "_", '-');
	for (guint index = 0; index < list->len; index++) {
		const struct named *query = &g_array_index(list, struct named, index);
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

rf_node *rf_named_queries(void)
{
	static const struct rf_column columns[] = {
		{ "name", "Query", RF_TEXT, offsetof(struct named, name) },
		{ "description", "Gives", RF_TEXT, offsetof(struct named, description) },
		{ "sql", NULL, RF_TEXT, offsetof(struct named, sql) },
	};
	rf_node *result = rf_object_new();
	const GArray *list = list_named(result);
	rf_add_table(result, "queries", "",
		     &(struct rf_table){ .columns = columns,
					 .column_count = G_N_ELEMENTS(columns),
					 .rows = list->data,
					 .row_bytes = sizeof(struct named),
					 .row_count = list->len,
					 .main = true });
	return result;
}
