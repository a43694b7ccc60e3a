/* Creates, frees and sorts the records that describe log sources, and names the reasons for unreadable lines. */
#include "log/source.h"

#include "secret/secret.h"
#include "trace/amount.h"

#define FIELDS_SHOWN 12

const char *rf_flaw_key(enum rf_flaw flaw)
{
#define X(id, key, words) key,
	static const char *const keys[] = { RF_FLAWS(X) };
#undef X
	return keys[flaw];
}

const char *rf_flaw_words(enum rf_flaw flaw)
{
#define X(id, key, words) words,
	static const char *const phrases[] = { RF_FLAWS(X) };
#undef X
	return phrases[flaw];
}

struct rf_source *rf_source_new(const char *name)
{
	struct rf_source *source = g_new0(struct rf_source, 1);
	source->name = g_strdup(name);
	source->mapping = g_new0(char *, 1);
	source->hints = g_new0(char *, 1);
	source->health_checks = g_new0(char *, 1);
	source->amounts = g_new0(char *, 1);
	source->numeric_fields = g_new0(char *, 1);
	source->days = g_array_new(FALSE, FALSE, sizeof(struct rf_source_day));
	source->known = -1;
	return source;
}

void rf_source_free(struct rf_source *source)
{
	if (!source)
		return;
	g_free(source->name);
	g_free(source->skipped);
	g_free(source->duplicate_of);
	g_free(source->missing_field);
	g_free(source->format);
	g_strfreev(source->mapping);
	g_strfreev(source->hints);
	g_strfreev(source->health_checks);
	g_strfreev(source->amounts);
	g_strfreev(source->numeric_fields);
	g_array_unref(source->days);
	g_free(source);
}

/* The reason may list the file's fields, which are its first row. In a stray file, that is often a customer's key. */
char *rf_shareable_skip_reason(const struct rf_source *source)
{
	const char *reason = source->skipped;
	if (!reason)
		return NULL;
	const char *aside = strstr(reason, " (its fields are "), *clause = strstr(reason, "; the fields are ");
	g_autofree char *kept = aside	 ? g_strndup(reason, (size_t)(aside - reason))
				: clause ? g_strdup_printf("%.*s)", (int)(clause - reason), reason)
					 : g_strdup(reason);
	return rf_shareable_text(rf_str_of(kept), NULL);
}

static int by_name(const void *a, const void *b)
{
	const struct rf_source *const *left = a, *const *right = b;
	return strcmp((*left)->name, (*right)->name);
}

void rf_sources_sort(GPtrArray *sources)
{
	g_ptr_array_sort(sources, by_name);
}

static void add_new(GPtrArray *names, char **more)
{
	for (; *more; more++)
		if (!g_ptr_array_find_with_equal_func(names, *more, g_str_equal, NULL))
			g_ptr_array_add(names, *more);
}

bool rf_fail_for_amount(const GPtrArray *sources, const char *name, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, true);
	for (guint i = 0; i < sources->len; i++)
		add_new(names, ((const struct rf_source *)sources->pdata[i])->numeric_fields);
	guint own_count = names->len;
	for (guint i = 0; i < sources->len; i++)
		add_new(names, ((const struct rf_source *)sources->pdata[i])->amounts);
	const char *nearest = rf_nearest_name(name, (const char *const *)names->pdata);
	g_ptr_array_set_size(names, (int)MIN(own_count, FIELDS_SHOWN));
	g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
	g_autofree char *advice = nearest     ? g_strdup_printf("did you mean %s?", nearest)
				  : own_count ? g_strdup_printf("those with numbers are %s%s.", list,
								own_count > FIELDS_SHOWN ? ".." : "")
					      : g_strdup("the first lines have none with numbers.");
	g_set_error(error, RF_ERROR, RF_ERROR_UNLOGGED,
		    "no log has a field '%s' (%s To read another under that name, add --field %s=NAME%s)", name, advice,
		    name,
		    g_str_equal(name, RF_RESPONSE_COST) ? ". To work it out, give the policy `costs: {response_cost: "
							  "{prompt_tokens: PRICE, completion_tokens: PRICE}}`"
							: "");
	return false;
}
