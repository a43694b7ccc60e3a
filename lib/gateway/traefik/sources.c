/* Reads Traefik's files and folders, and those that they name, and lists their routers, middlewares and services. */
#include "gateway/traefik/internal.h"

#include "containers/sort.h"

#define STATIC_KEYS "entryPoints accessLog providers core"

struct rf_traefik_item *rf_traefik_add_item(struct rf_traefik_setup *traefik, GPtrArray *items, const char *name,
					    const char *provider, const rf_yaml *node)
{
	struct rf_traefik_item *item = rf_config_new0(traefik->config, struct rf_traefik_item);

	*item = (struct rf_traefik_item){ name, provider, .node = node, .owner = node,
					  .copies = rf_config_list(traefik->config) };
	g_ptr_array_add(items, item);
	return item;
}

static bool has_all_of(const rf_yaml *node, const rf_yaml *other)
{
	if (!node || g_strcmp0(node->text, other->text) != 0)
		return false;
	for (size_t i = 0; i < rf_yaml_length(other); i++) {
		const rf_yaml *child = rf_yaml_at(other, i);
		if (child->kind != RF_YAML_NULL &&
		    !has_all_of(child->key ? rf_import_get(node, child->key) : rf_yaml_at(node, i), child))
			return false;
	}
	return true;
}

/* Among files, the first definition holds. Containers must agree. */
static void add_again(struct rf_traefik_setup *traefik, struct rf_traefik_item *first, const rf_yaml *node)
{
	rf_config *config = traefik->config;
	const char *place = rf_place_words(config, rf_yaml_place(first->node));

	if (g_str_equal(first->provider, RF_TRAEFIK_FILE))
		rf_config_remark(config, rf_yaml_place(node), "Traefik skips this %s, which %s defines first",
				 first->name, place);
	else if (has_all_of(first->node, node) && has_all_of(node, first->node))
		g_ptr_array_add(first->copies, (void *)node);
	else
		rf_config_note(config, rf_yaml_place(node),
			       "%s is defined differently at %s: the policy has that one, but Traefik drops both",
			       first->name, place);
}

static void add_items(struct rf_traefik_setup *traefik, GPtrArray *items, const rf_yaml *map, const char *provider)
{
	const struct rf_traefik_item user = { .provider = provider };

	for (size_t i = 0; map && map->kind == RF_YAML_MAP && i < rf_yaml_length(map); i++) {
		const rf_yaml *node = rf_yaml_at(map, i);
		struct rf_traefik_item *first = rf_traefik_find(items, node->key, &user);

		if (!first)
			rf_traefik_add_item(traefik, items, node->key, provider, node);
		else if (items != traefik->services)
			add_again(traefik, first, node);
	}
}

static void add_dynamic_config(struct rf_traefik_setup *traefik, const rf_yaml *root, const char *provider)
{
	const rf_yaml *http = rf_import_get(root, "http"),
		      *tcp = rf_import_get(rf_import_get(root, "tcp"), "middlewares");

	add_items(traefik, traefik->router_items, rf_import_get(http, "routers"), provider);
	add_items(traefik, traefik->middlewares, rf_import_get(http, "middlewares"), provider);
	add_items(traefik, traefik->services, rf_import_get(http, "services"), provider);
	for (size_t i = 0; i < rf_yaml_length(tcp); i++)
		if (rf_import_get(rf_yaml_at(tcp, i), "inFlightConn"))
			rf_import_leave_out(traefik->import, rf_yaml_place(rf_yaml_at(tcp, i)),
					    "this middleware is left out: ratefit has no model of TCP's connections");
}

static bool is_static_config(const rf_yaml *document)
{
	for (size_t i = 0; i < rf_yaml_length(document); i++)
		if (rf_import_key_is_among(rf_yaml_at(document, i), STATIC_KEYS))
			return true;
	return false;
}

static bool was_read(const struct rf_traefik_setup *traefik, const char *path)
{
	const GPtrArray *files = rf_config_files(traefik->config);
	g_autofree char *wanted = g_canonicalize_filename(path, NULL);
	bool found = false;

	for (size_t i = 0; i < files->len && !found; i++) {
		g_autofree char *known = g_canonicalize_filename(files->pdata[i], NULL);
		found = g_str_equal(known, wanted);
	}
	return found;
}

static bool read_file(struct rf_traefik_setup *traefik, const char *path, GError **error)
{
	if (was_read(traefik, path))
		return true;
	if (g_str_has_suffix(path, ".toml"))
		return rf_fail_at(error, path, 0,
				  "ratefit reads Traefik's YAML, not TOML (convert it, as with yq -oy)");
	const rf_yaml *documents = rf_import_templated_yaml(traefik->import, path, "{{", error);
	for (size_t i = 0; i < rf_yaml_length(documents); i++) {
		const rf_yaml *document = rf_yaml_at(documents, i);

		if (is_static_config(document))
			traefik->static_config = document;
		add_dynamic_config(traefik, document, RF_TRAEFIK_FILE);
		rf_traefik_add_resource(traefik, document);
		if (!rf_traefik_gather_labels(traefik, document, error))
			return false;
	}
	return documents != NULL;
}

/* As Traefik does, it goes into folders, but not into links to them. */
static bool read_path(struct rf_traefik_setup *traefik, const char *path, GError **error)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	GPtrArray *paths = rf_config_folder(traefik->config, path, "(?i)\\.(ya?ml|toml)$");

	if (!folder)
		return read_file(traefik, path, error);
	for (const char *name; (name = g_dir_read_name(folder));) {
		char *inner = rf_config_keep(traefik->config, g_build_filename(path, name, NULL), g_free);
		if (*name != '.' && g_file_test(inner, G_FILE_TEST_IS_DIR) &&
		    !g_file_test(inner, G_FILE_TEST_IS_SYMLINK))
			g_ptr_array_add(paths, inner);
	}
	g_ptr_array_sort(paths, rf_compare_strings);
	for (size_t i = 0; i < paths->len; i++)
		if (!read_path(traefik, paths->pdata[i], error))
			return false;
	return true;
}

/* Reads what a Compose file mounts at or below a path of Traefik's container. Sets `found` if there is any. */
static bool read_mounted(struct rf_traefik_setup *traefik, const char *path, bool *found, GError **error)
{
	g_autofree char *wanted = g_canonicalize_filename(path, "/");

	for (size_t i = 0; i < traefik->mounts->len; i += 2) {
		const char *inside = traefik->mounts->pdata[i], *outside = traefik->mounts->pdata[i + 1];
		size_t length = MIN(strlen(inside), strlen(wanted));

		if (strncmp(inside, wanted, length) != 0 || !strchr("/", inside[length]) ||
		    !strchr("/", wanted[length]))
			continue;
		const char *file = rf_config_printf(traefik->config, "%s%s", outside, wanted + length);
		if (!g_file_test(file, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR))
			continue;
		*found = true;
		if (!read_path(traefik, file, error))
			return false;
	}
	return true;
}

static bool read_mounted_static_config(struct rf_traefik_setup *traefik, GError **error)
{
	const char *const paths[] = { rf_import_text(traefik->flags, "configFile", NULL), "/etc/traefik/traefik.yml",
				      "/etc/traefik/traefik.yaml", "/traefik.yml", "/traefik.yaml" };
	bool found = traefik->static_config != NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(paths) && !found; i++)
		if (paths[i] && !read_mounted(traefik, paths[i], &found, error))
			return false;
	return true;
}

static bool read_file_provider(struct rf_traefik_setup *traefik, GError **error)
{
	const rf_yaml *file = rf_import_get(rf_import_get(traefik->static_config, "providers"), "file");
	const char *name = rf_import_text(file, "directory", rf_import_text(file, "filename", NULL));
	bool found = false;

	if (name && !read_mounted(traefik, name, &found, error))
		return false;
	if (!name || found)
		return true;
	g_autofree char *folder = g_path_get_dirname(file->file);
	const char *path = rf_config_resolve(traefik->config, folder, name, "/traefik/");
	traefik->has_read_file_provider = g_file_test(path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR);
	if (traefik->has_read_file_provider)
		return read_path(traefik, path, error);
	if (!traefik->import->request->paths[1])
		rf_config_note(traefik->config, rf_yaml_place(file),
			       "%s is missing (name the dynamic file after this one)", path);
	return true;
}

static void add_containers(struct rf_traefik_setup *traefik)
{
	const rf_yaml *providers = rf_import_get(traefik->static_config, "providers");
	bool by_default = rf_import_flag(rf_import_get(providers, "docker"), "exposedByDefault", true) &&
			  rf_import_flag(rf_import_get(providers, "swarm"), "exposedByDefault", true);

	for (size_t i = 0; i < rf_yaml_length(traefik->containers); i++) {
		const rf_yaml *labels = rf_yaml_at(traefik->containers, i), *enable = rf_import_get(labels, "enable");

		if (rf_find_unknown_variable(enable) || rf_import_flag(labels, "enable", by_default))
			add_dynamic_config(traefik, labels, RF_TRAEFIK_DOCKER);
		else if (rf_import_get(labels, "http"))
			rf_config_remark(traefik->config, rf_yaml_place(labels),
					 "Traefik skips these labels, since traefik.enable is not true");
		if (rf_import_get(labels, "http"))
			rf_note_variables(traefik->config, enable);
	}
}

bool rf_traefik_read(struct rf_traefik_setup *traefik, GError **error)
{
	for (const char *const *path = traefik->import->request->paths; *path; path++)
		if (!read_path(traefik, *path, error))
			return false;
	if (!read_mounted_static_config(traefik, error))
		return false;
	/* Traefik ignores its flags if it has a static file. */
	if (!traefik->static_config && is_static_config(traefik->flags))
		traefik->static_config = traefik->flags;
	traefik->is_version_2 |= g_str_equal(
		rf_import_text(rf_import_get(traefik->static_config, "core"), "defaultRuleSyntax", ""), "v2");
	if (!read_file_provider(traefik, error))
		return false;
	add_containers(traefik);
	return true;
}
