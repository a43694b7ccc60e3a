/*
 * Exports a policy to nginx as a shadow: a dry run that is kept apart from the limits in force. `limit_req_dry_run`
 * covers every limit of a block, and a block's own `limit_req` hides those that it would inherit, so no dry run can
 * stand beside a real limit. Instead the user's servers mirror each request's key and path to a server of ours, which
 * has the limits and its own log.
 */
#include "gateway/export/routes.h"
#include "gateway/nginx/internal.h"
#include "gateway/nginx/zones.h"
#include "replay/setup/logged_fields.h"

#define MIRROR_PATH RF_NGINX_SHADOW_PATH
#define LOG_NAME "ratefit-shadow.log"

/* A value of the request that the mirror sends on, in the header X-Ratefit-ID. */
struct sent_field {
	const char *role, *id;
	const char *variable; /* the variable that holds it in the user's server */
	const char *logged_name;
};

static void add_field(struct rf_export *export, GPtrArray *fields, const char *role, const char *id,
		      const char *attribute)
{
	struct sent_field *field = rf_config_new0(export->config, struct sent_field);
	const char *variable = rf_nginx_attribute_variable(export, attribute);

	/*
	 * It is logged under its variable's name, so that ratefit treats a key or a token as it does in the user's own
	 * log.
	 */
	*field = (struct sent_field){ role, id, variable, variable + 1 };
	g_ptr_array_add(fields, field);
}

static bool needs_host(struct rf_export *export)
{
	for (size_t i = 0; i < export->limits->len; i++)
		if (rf_counts_by(((const struct rf_exported_limit *)export->limits->pdata[i])->limit, RF_HOST))
			return !g_hash_table_contains(export->role_attributes, RF_HOST);
	return rf_export_hosts(export)->len > 0;
}

static const GPtrArray *sent_fields(struct rf_export *export)
{
	GPtrArray *fields = rf_config_list(export->config);
	g_autoptr(GList) roles = g_list_sort(g_hash_table_get_keys(export->role_attributes), (GCompareFunc)strcmp);

	add_field(export, fields, RF_ADDRESS, "address", RF_ADDRESS);
	if (!g_str_equal(export->key, RF_ADDRESS))
		add_field(export, fields, "caller", "caller", export->key);
	if (needs_host(export))
		add_field(export, fields, RF_HOST, "host", RF_HOST);
	if (export->tier_attribute)
		add_field(export, fields, "tier", "tier", export->tier_attribute);
	for (const GList *role = roles; role; role = role->next)
		add_field(export, fields, role->data, rf_config_printf(export->config, "field%u", fields->len),
			  g_hash_table_lookup(export->role_attributes, role->data));
	return fields;
}

static const char *received(struct rf_export *export, const struct sent_field *field)
{
	return rf_config_printf(export->config, "$http_x_ratefit_%s", field->id);
}

/* NULL if no field is sent for the role. */
static const struct sent_field *find_field(const GPtrArray *fields, const char *role)
{
	for (size_t i = 0; i < fields->len; i++)
		if (g_str_equal(((const struct sent_field *)fields->pdata[i])->role, role))
			return fields->pdata[i];
	return NULL;
}

static void append_flag(GString *command, const char *role, const char *name)
{
	g_autofree char *pair = g_strconcat(role, "=", name, NULL);
	g_autofree char *quoted = g_shell_quote(pair);

	g_string_append_printf(command, " --field %s",
			       g_regex_match_simple("\\A[\\w=]+\\z", pair, G_REGEX_RAW, 0) ? pair : quoted);
}

/* Whether the shadow alone knows the callers' tiers, from its map of callers. */
static bool logs_mapped_tier(const struct rf_export *export)
{
	return !export->tier_attribute && export->policy->tiers->len > 1;
}

/*
 * The flags with which `calibrate` reads the shadow's log. They override the policy's `input`, which is for the user's
 * log.
 */
static const char *calibrate_flags(struct rf_export *export, const GPtrArray *fields)
{
	static const char *const always_logged[] = { "time=msec", "method=method", "path=path",
						     "verdict=limit_req_status", NULL };
	GString *flags = g_string_new("--format json");

	for (size_t i = 1; i < fields->len; i++) {
		const struct sent_field *field = fields->pdata[i];
		append_flag(flags, field->role, field->logged_name);
	}
	for (const char *const *pair = rf_log_settings_get(export->policy->input, "fields"); *pair; pair++) {
		g_autofree char *role = g_strndup(*pair, strcspn(*pair, "="));
		const char *name =
			g_str_equal(role, RF_ADDRESS) ? "remote_addr" : rf_value_of_role(always_logged, role);

		if (g_str_equal(role, "tier") && logs_mapped_tier(export))
			name = "tier";
		if (g_str_equal(role, RF_ADDRESS) || !find_field(fields, role))
			append_flag(flags, role, name ? name : "");
	}
	return rf_config_keep(export->config, g_string_free(flags, false), g_free);
}

static const char steps[] =
	"# A shadow: it logs what these limits would refuse, and changes no verdict. It gets a copy of each request's\n"
	"# key and path after your own limits have run, so it sees only what they admit. It needs nginx 1.17.6.\n"
	"#\n"
	"# 1. Keep the limits that you have. Include this file at the end of the http block.\n"
	"# 2. Put the lines that start with #> first in each server block to watch, in place of an earlier shadow's.\n"
	"#    This prints them, to paste or to include: sed -n 's/^#> //p' THIS-FILE\n"
	"# 3. Only if you have a `mirror URI` of your own, since a block with one inherits none: repeat any that is\n"
	"#    in the http block in those servers, and add `mirror " MIRROR_PATH ";` to each location with yours.\n"
	"# 4. Only if a location streams request bodies (grpc_pass, dav_methods, or a `..._request_buffering off` of\n"
	"#    its own or inherited): add `mirror off;` to it, since a mirror makes nginx read the whole body first.\n"
	"#\n";

/*
 * The mirror's request passes through the server's rewrites, and inherits whatever its location does not set. So the
 * `if` comes first, and the location overrides all that would count, log, cache, refuse or redirect it. An internal
 * redirect mirrors a request again, and the variable, which both copies share, stops the second.
 */
static const char mirror_start[] =
	"#> if ($uri = " MIRROR_PATH ") { break; }\n"
	"#> mirror " MIRROR_PATH ";\n"
	"#> location = " MIRROR_PATH " {\n"
	"#>     internal;\n"
	"#>     uninitialized_variable_warn off;\n"
	"#>     if ($ratefit_shadow_sent) { return 204; }\n"
	"#>     if ($ratefit_shadow_holds_slot) { return 204; }\n"
	"#>     set $ratefit_shadow_sent 1;\n"
	"#>     limit_req zone=ratefit_shadow-no-rate; limit_conn ratefit_shadow-no-cap 1;\n"
	"#>     access_log off; client_max_body_size 0; error_page 599 " MIRROR_PATH ";\n"
	"#>     proxy_cache off; proxy_store off; proxy_bind off; proxy_ignore_client_abort on;\n"
	"#>     proxy_connect_timeout 1s; proxy_send_timeout 1s; proxy_read_timeout 1s;\n"
	"#>     proxy_pass_request_headers off; proxy_pass_request_body off;\n"
	"#>     proxy_http_version 1.1; proxy_method $ratefit_shadow_method;\n"
	"#>     proxy_set_header Connection \"\"; proxy_set_header Content-Length \"\";\n";

static void write_head(struct rf_export *export, const GPtrArray *fields, const char *listen)
{
	rf_export_print(export, "%s%s", steps, mirror_start);
	for (size_t i = 0; i < fields->len; i++) {
		const struct sent_field *field = fields->pdata[i];
		rf_export_print(export, "#>     proxy_set_header X-Ratefit-%s $ratefit_shadow_sent_%s;\n", field->id,
				field->id);
	}
	rf_export_print(export,
			"#>     proxy_pass http://ratefit_shadow$request_uri;\n#> }\n#\n"
			"# The verdicts go to " LOG_NAME " in nginx's prefix (see nginx -V). It holds whole keys, "
			"and needs rotating.\n# To compare them with a replay:\n");
	rf_export_comment(export, "", "  ratefit calibrate " LOG_NAME " --policy POLICY %s",
			  calibrate_flags(export, fields));
	if (g_str_has_prefix(listen, "unix:"))
		rf_export_comment(export, "", "If nginx is killed outright, delete %s before it starts again.",
				  listen + strlen("unix:"));
	rf_export_print(export, "\n");
}

/* A line break in a value would end its header. The method is the client's, which `error_page` may have changed. */
static void write_sent_values(struct rf_export *export, const GPtrArray *fields)
{
	for (size_t i = 0; i < fields->len; i++) {
		const struct sent_field *field = fields->pdata[i];
		rf_export_print(export,
				"map %s $ratefit_shadow_sent_%s { default %s; \"~[[:cntrl:]]\" unprintable; }\n",
				field->variable, field->id, field->variable);
	}
	rf_export_print(
		export,
		"map $request $ratefit_shadow_method { default GET; \"~^(?<rfs_method>[A-Z_-]+) \" $rfs_method; }\n"
		"# A limit with no key counts nothing, and keeps a block from inheriting yours.\n"
		"limit_req_zone \"\" zone=ratefit_shadow-no-rate:1m rate=1r/s;\n"
		"limit_conn_zone \"\" zone=ratefit_shadow-no-cap:1m;\n\n");
}

/*
 * A request keeps its slot of a `limit_conn` until its copy is done. One that is answered from a file or a cache would
 * have freed the slot at once, so it gets no copy. The mirror runs after the location's handler, so such an answer
 * shows in the bytes sent, of which "100 Continue" takes 25.
 */
static void write_slot_test(struct rf_export *export)
{
	rf_export_print(
		export,
		"# A request under a limit_conn that is answered at once gets no copy, which would hold its slot.\n"
		"map $bytes_sent $ratefit_shadow_answered { default 1; 0 0; 25 0; }\n"
		"map $limit_conn_status $ratefit_shadow_holds_slot { default 0; PASSED $ratefit_shadow_answered; "
		"}\n\n");
}

/* A replay needs the tier as the policy names it. Only a `geo` can hold a dollar sign as text. */
static void write_tier_names(struct rf_export *export)
{
	rf_export_print(export,
			"geo $rfs_dollar { default \"$\"; }\nmap $ratefit_shadow_tier $ratefit_shadow_tier_name {\n");
	for (size_t i = 0; i < export->groups->len; i++) {
		const struct rf_caller_group *group = export->groups->pdata[i];
		g_autoptr(GString) name = g_string_new(group->tier);

		g_string_replace(name, "$", "${rfs_dollar}", 0);
		if (rf_policy_tier(export->policy, group->tier) && rf_is_printable(group->tier))
			rf_export_print(export, "    %s %s;\n", rf_nginx_map_key(export->config, group->id),
					rf_nginx_quote(export->config, name->str));
	}
	rf_export_print(export, "}\n");
}

/* The query is left out, since it may hold secrets that the user's own log does not. */
static void write_log_format(struct rf_export *export, const GPtrArray *fields)
{
	const struct sent_field *caller = find_field(fields, "caller");
	GHashTable *logged = rf_config_table(export->config);

	if (logs_mapped_tier(export))
		write_tier_names(export);
	rf_export_print(export,
			"map $request_uri $ratefit_shadow_path { \"~^(?<rfs_path>[^?]*)\" $rfs_path; }\n"
			"map $limit_req_status $ratefit_shadow_verdict { default $limit_req_status; \"\" PASSED; }\n"
			"log_format ratefit_shadow escape=json\n"
			"    '{\"msec\":$msec,\"method\":\"$request_method\",\"path\":\"$ratefit_shadow_path\",'\n");
	for (size_t i = 0; i < fields->len; i++) {
		const struct sent_field *field = fields->pdata[i];
		if (g_hash_table_add(logged, (void *)field->logged_name))
			rf_export_print(export, "    '\"%s\":\"%s\",'\n", field->logged_name, received(export, field));
	}
	if (logs_mapped_tier(export))
		rf_export_print(export, "    '\"tier\":\"$ratefit_shadow_tier_name\",'\n");
	/* ratefit detects the caller's field only under a well-known name. */
	if (caller && !RF_ONE_OF(caller->logged_name, "http_x_api_key", "remote_user") &&
	    g_hash_table_add(logged, "api_key"))
		rf_export_print(export, "    '\"api_key\":\"%s\",'\n", received(export, caller));
	rf_export_print(export, "    '\"limit_req_status\":\"$ratefit_shadow_verdict\"}';\n\n");
}

/*
 * The server overrides what it may inherit from the http block. It answers by `try_files`, since `return` would answer
 * before the limits run.
 */
static void write_server(struct rf_export *export, const GPtrArray *limits, const char *listen)
{
	rf_export_print(
		export,
		"upstream ratefit_shadow { server %s max_fails=0; keepalive 16; }\n"
		"server {\n    listen %s;\n    access_log " LOG_NAME " ratefit_shadow;\n"
		"    large_client_header_buffers 4 64k;\n    mirror off;\n    satisfy any;\n    allow all;\n"
		"    limit_conn ratefit_shadow-no-cap 1;\n    limit_req_dry_run on;\n    limit_req_log_level info;\n",
		listen, listen);
	for (size_t i = 0; i < limits->len; i++)
		rf_export_print(export, "    %s\n", (const char *)limits->pdata[i]);
	if (limits->len == 0)
		rf_export_print(export, "    limit_req zone=ratefit_shadow-no-rate;\n");
	rf_export_print(export, "    location / { root /dev/null; try_files /none =204; }\n}\n");
}

/* Any user can make a socket in /tmp. It is named after the policy, since one machine may run several nginx. */
static const char *default_listen(struct rf_export *export)
{
	g_autofree char *text = rf_policy_text(export->policy);

	return rf_config_printf(export->config, "unix:/tmp/ratefit-shadow-%08x.sock", g_str_hash(text));
}

bool rf_nginx_write_shadow(struct rf_export *export, GError **error)
{
	const char *listen = export->request->listen ? export->request->listen : default_listen(export);
	const GPtrArray *fields = sent_fields(export);
	const struct sent_field *caller = find_field(fields, "caller"), *tier = find_field(fields, "tier");
	const char *address = received(export, find_field(fields, RF_ADDRESS));
	struct rf_nginx_writer writer = { export,
					  .prefix = RF_NGINX_SHADOW_NAME,
					  .short_prefix = "rfs",
					  .zone_prefix = RF_NGINX_SHADOW_NAME "_",
					  .key = caller ? received(export, caller) : address,
					  .tier = tier ? received(export, tier) : NULL,
					  .address = address,
					  .counted_address = address,
					  .host = "$http_x_ratefit_host",
					  .roles = rf_config_table(export->config) };

	/* Whoever can reach the server can write to its log. */
	if (!g_regex_match_simple("\\A(unix:/[\\w./-]+|(127(\\.\\d+){3}|\\[::1\\]):\\d+)\\z", listen, G_REGEX_RAW, 0))
		return rf_fail(error, "--listen: nginx's shadow needs a socket or a loopback port of its own (write "
				      "unix:/run/ratefit-shadow.sock or 127.0.0.1:8429)");
	for (size_t i = 0; i < fields->len; i++) {
		const struct sent_field *field = fields->pdata[i];
		g_hash_table_insert(writer.roles, (void *)field->role, (void *)received(export, field));
	}
	write_head(export, fields, listen);
	write_sent_values(export, fields);
	write_slot_test(export);
	const GPtrArray *limits = rf_nginx_write_zones(&writer);
	write_log_format(export, fields);
	write_server(export, limits, listen);
	return true;
}
