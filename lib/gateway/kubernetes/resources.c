/* Lists the resources in YAML files by age, and looks up what all resources have. */
#include "gateway/kubernetes/resources.h"

const rf_yaml *rf_kubernetes_metadata(const rf_yaml *resource, const char *key)
{
	return rf_import_get(rf_import_get(resource, "metadata"), key);
}

const rf_yaml *rf_kubernetes_spec(const rf_yaml *resource, const char *key)
{
	return rf_import_get(rf_import_get(resource, "spec"), key);
}

const char *rf_kubernetes_kind(const rf_yaml *resource)
{
	return rf_import_text(resource, "kind", "");
}

const char *rf_kubernetes_name(const rf_yaml *resource)
{
	return rf_import_text(rf_import_get(resource, "metadata"), "name", "");
}

const char *rf_kubernetes_namespace(const rf_yaml *resource)
{
	return rf_import_text(rf_import_get(resource, "metadata"), "namespace", "default");
}

/* A manifest has no stamp until it is applied, so it counts as the newest. Stamps are in UTC, and sort as text. */
static int oldest_first(const void *a, const void *b)
{
	return strcmp(rf_import_text(rf_import_get(*(const rf_yaml *const *)a, "metadata"), "creationTimestamp", "~"),
		      rf_import_text(rf_import_get(*(const rf_yaml *const *)b, "metadata"), "creationTimestamp", "~"));
}

const GPtrArray *rf_kubernetes_read(struct rf_import *import, GError **error)
{
	GPtrArray *resources = rf_config_list(import->config);

	for (const char *const *path = import->request->paths; *path; path++) {
		const GPtrArray *files = rf_config_folder(import->config, *path, "\\.(ya?ml|json)$");
		for (size_t f = 0; f < files->len; f++) {
			const rf_yaml *documents = rf_import_yaml(import, files->pdata[f], error);
			if (!documents)
				return NULL;
			for (size_t i = 0; i < rf_yaml_length(documents); i++)
				g_ptr_array_add(resources, (void *)rf_yaml_at(documents, i));
		}
	}
	g_ptr_array_sort(resources, oldest_first);
	return resources;
}

bool rf_kubernetes_path_is_under(rf_config *config, rf_probe *probe, struct rf_place place, const char *prefix)
{
	int length = (int)strlen(prefix) - g_str_has_suffix(prefix, "/");

	return length == 0 ||
	       rf_probe_path(probe, place, RF_PATH_EXACT, rf_config_printf(config, "%.*s", length, prefix)) ||
	       rf_probe_path(probe, place, RF_PATH_PREFIX, rf_config_printf(config, "%.*s/", length, prefix));
}
