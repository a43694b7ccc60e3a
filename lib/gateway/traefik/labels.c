/* Reads containers' labels, and the flags, environment and mounts of Traefik's own container, from Compose files. */
#include "gateway/traefik/internal.h"

#define FLAG_REGEX "(?i)^--(entrypoints|accesslog|providers|core|configfile)\\b"

struct gathering {
	struct rf_traefik_setup *traefik;
	GHashTable *variables; /* NULL unless it is a Compose file */
};

/* A label, a flag or a variable of the environment, such as traefik.a.b=c. */
struct setting {
	const rf_yaml *node;
	const char *name, *value;
	struct rf_yaml_span span; /* of the value */
	const struct rf_yaml_variable *variable; /* of the value */
};

rf_yaml *rf_traefik_add_node(rf_yaml *parent, const char *key, const char *text, const rf_yaml *from)
{
	rf_yaml *node = text ? rf_yaml_add_text(parent, key, text) : rf_yaml_add(parent, key, rf_yaml_new(RF_YAML_MAP));

	node->file = g_ref_string_acquire(from->file);
	node->line = from->line;
	return node;
}

static const char *expanded(const struct gathering *gathering, const char *text,
			    const struct rf_yaml_variable **variable)
{
	const struct rf_yaml_variable *ignored = NULL;

	if (!gathering->variables)
		return text;
	return rf_compose_expand(gathering->traefik->import, gathering->variables, text,
				 variable ? variable : &ignored);
}

/* `text` is the node's, or one word of it. An entry of a map has its name in its key. */
static struct setting read_setting(const struct gathering *gathering, const rf_yaml *node, const char *text)
{
	struct setting setting = { node, node->key, text, node->span, node->variable };
	size_t name_bytes = strcspn(text, "=");

	if (!node->key || text != node->text) {
		bool is_verbatim =
			text == node->text && text[name_bytes] && node->span.end - node->span.begin == strlen(text);

		setting.name = rf_config_printf(gathering->traefik->config, "%.*s", (int)name_bytes, text);
		setting.value = text[name_bytes] ? text + name_bytes + 1 : "true";
		setting.span = is_verbatim ? (struct rf_yaml_span){ node->span.begin + (uint32_t)name_bytes + 1,
								    node->span.end }
					   : (struct rf_yaml_span){ 0 };
	}
	setting.name = expanded(gathering, setting.name, NULL);
	setting.value = expanded(gathering, setting.value, &setting.variable);
	return setting;
}

static rf_yaml *child_named(const rf_yaml *map, const char *key)
{
	for (size_t i = 0; i < rf_yaml_length(map); i++)
		if (g_ascii_strcasecmp(rf_yaml_at(map, i)->key, key) == 0)
			return map->children->pdata[i];
	return NULL;
}

/*
 * Puts the setting where a file would have it. A later value wins, and `tls.options=a` takes the place of `tls=true`.
 */
static void add_setting(rf_yaml *root, const struct setting *setting, const char *prefix, const char *separators)
{
	if (g_ascii_strncasecmp(setting->name, prefix, strlen(prefix)) != 0)
		return;
	g_autoptr(GString) path = g_string_new(setting->name + strlen(prefix));
	g_string_replace(path, "]", "", 0);
	g_auto(GStrv) keys = g_strsplit_set(path->str, separators, RF_CONFIG_MAX_DEPTH);
	rf_yaml *node = root;

	for (char **key = keys; *key; key++) {
		rf_yaml *child = child_named(node, *key);

		if (child && child->text) {
			g_ptr_array_remove(node->children, child);
			child = NULL;
		}
		node = child ? child : rf_traefik_add_node(node, *key, key[1] ? NULL : setting->value, setting->node);
	}
	if (node->text) {
		node->span = setting->span;
		node->variable = setting->variable;
	}
}

static void add_settings(const struct gathering *gathering, rf_yaml *root, const rf_yaml *list, const char *prefix,
			 const char *separators)
{
	for (size_t i = 0; i < rf_yaml_length(list); i++) {
		const rf_yaml *node = rf_yaml_at(list, i);
		if (!node->text)
			continue;
		struct setting setting = read_setting(gathering, node, node->text);
		add_setting(root, &setting, prefix, separators);
	}
}

/* A later file adds to the labels that an earlier one gave the same service. */
static void add_labels(const struct gathering *gathering, const rf_yaml *labels, const char *service)
{
	struct rf_traefik_setup *traefik = gathering->traefik;
	const char *name = service ? service : rf_place_words(traefik->config, rf_yaml_place(labels));
	rf_yaml *container = child_named(traefik->containers, name);

	add_settings(gathering, container ? container : rf_traefik_add_node(traefik->containers, name, NULL, labels),
		     labels, "traefik.", ".[");
}

static bool find_flags(const rf_yaml *node, void *context)
{
	const struct gathering *gathering = context;

	if (!node->text || !strstr(node->text, "--"))
		return true;
	bool is_command = g_strcmp0(node->key, "command") == 0;
	g_auto(GStrv) words = g_strsplit_set(node->text, is_command ? " \t\n" : "", -1);
	for (char **word = words; *word && (is_command || !node->key); word++) {
		if (!g_regex_match_simple(FLAG_REGEX, *word, G_REGEX_RAW, 0))
			continue;
		struct setting setting = read_setting(gathering, node, *word);
		add_setting(gathering->traefik->flags, &setting, "--", ".[");
	}
	return true;
}

static bool find_labels(const rf_yaml *node, void *gathering)
{
	if (node->key && g_ascii_strcasecmp(node->key, "labels") == 0)
		add_labels(gathering, node, NULL);
	return true;
}

static void add_mount(const struct gathering *gathering, const rf_yaml *volume)
{
	struct rf_traefik_setup *traefik = gathering->traefik;
	g_auto(GStrv) parts = g_strsplit(volume->text ? expanded(gathering, volume->text, NULL) : "::", ":", 3);
	g_autofree char *folder = g_path_get_dirname(volume->file);

	if (g_strv_length(parts) < 2)
		return;
	const char *outside = expanded(gathering, rf_import_text(volume, "source", parts[0]), NULL);
	const char *inside = rf_import_text(volume, "target", parts[1]);
	if (!*outside || !strchr("./", *outside) || *inside != '/')
		return;
	outside = rf_config_printf(traefik->config, "%s",
				   outside + (g_str_has_prefix(outside, "./") && outside[2] ? 2 : 0));
	g_ptr_array_add(traefik->mounts, rf_config_keep(traefik->config, g_canonicalize_filename(inside, "/"), g_free));
	g_ptr_array_add(traefik->mounts, (void *)rf_config_resolve(traefik->config, folder, outside, NULL));
}

static void add_service(const struct gathering *gathering, const rf_yaml *service)
{
	const rf_yaml *own = rf_import_get(service, "labels"), *volumes = rf_import_get(service, "volumes");
	const rf_yaml *deployed = rf_import_get(rf_import_get(service, "deploy"), "labels");
	const char *image = expanded(gathering, rf_import_text(service, "image", ""), NULL);
	bool is_traefik = g_regex_match_simple("(^|/)traefik([:@]|$)", image, G_REGEX_RAW, 0);

	if (own)
		add_labels(gathering, own, service->key);
	if (deployed)
		add_labels(gathering, deployed, service->key);
	rf_import_walk(rf_import_get(service, "command"), find_flags, (void *)gathering);
	if (!is_traefik)
		return;
	gathering->traefik->is_version_2 |= g_regex_match_simple("traefik:v?2\\b", image, G_REGEX_RAW, 0);
	add_settings(gathering, gathering->traefik->flags, rf_import_get(service, "environment"), "TRAEFIK_", "_");
	for (size_t i = 0; i < rf_yaml_length(volumes); i++)
		add_mount(gathering, rf_yaml_at(volumes, i));
}

bool rf_traefik_gather_labels(struct rf_traefik_setup *traefik, const rf_yaml *document, GError **error)
{
	const rf_yaml *services = rf_import_get(document, "services");
	struct gathering gathering = { traefik };

	if (!services || services->kind != RF_YAML_MAP) {
		rf_import_walk(document, find_labels, &gathering);
		rf_import_walk(document, find_flags, &gathering);
		return true;
	}
	gathering.variables = rf_compose_variables(traefik->import, document->file, error);
	for (size_t i = 0; gathering.variables && i < rf_yaml_length(services); i++) {
		const rf_yaml *service = rf_yaml_at(services, i);
		const rf_yaml *other =
			rf_import_get(service, rf_import_get(service, "extends") ? "extends" : "label_file");

		add_service(&gathering, service);
		if (other)
			rf_config_note(traefik->config, rf_yaml_place(other),
				       "the labels from `%s` are not read (pipe in docker compose config)", other->key);
	}
	if (rf_import_get(document, "include"))
		rf_config_note(traefik->config, rf_yaml_place(rf_import_get(document, "include")),
			       "the included files are not read (pipe in docker compose config)");
	return gathering.variables != NULL;
}
