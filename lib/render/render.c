#include "render/render.h"

#include <string.h>

static const struct rf_output_format forms[] = {
	{ "json", ".json", rf_write_json, false },
	{ "csv", ".csv", rf_write_csv, false },
	{ "markdown", ".md", rf_write_markdown, true },
};

const struct rf_output_format *rf_output_format_find(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		if (strcmp(forms[i].name, name) == 0)
			return &forms[i];
	return NULL;
}

const struct rf_output_format *rf_output_format_of_path(const char *path)
{
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		if (g_str_has_suffix(path, forms[i].extension))
			return &forms[i];
	return NULL;
}
