/* Reads the settings of ingress-nginx's controller, and reports the settings and annotations that are not modelled. */
#include "gateway/kubernetes/ingress_nginx.h"

#define DEFAULT_STATUS 503
#define TOO_MANY_REQUESTS 429

/* These act after nginx's limits, which run before any check of access, or on the backend's side only. */
#define HARMLESS_ANNOTATIONS                                                                                       \
	"^(affinity.*|session-cookie-.*|auth-(?!snippet).*|enable-global-auth|satisfy|backend-protocol|cors-.*|"   \
	"client-body-buffer-size|connection-proxy-header|custom-headers|default-backend|fastcgi-.*|http2-push-"    \
	"preload|"                                                                                                 \
	"load-balance|upstream-.*|mirror-.*|proxy-.*|service-upstream|ssl-(ciphers|prefer-server-ciphers)|"        \
	"(white|allow|deny)list-source-range|x-forwarded-prefix|enable-(opentelemetry|opentracing|rewrite-log)|"   \
	"open(telemetry|tracing)-.*|preserve-trailing-slash|use-port-in-redirects|from-to-www-redirect|canary-.*|" \
	"(permanent|temporal)-redirect-code|relative-redirects|secure-backends)$"
#define MODELLED_ANNOTATIONS                                                                                        \
	"^(limit-(rps|rpm|connections|burst-multiplier|whitelist|allowlist)|use-regex|rewrite-target|server-alias|" \
	"enable-cors|app-root|(permanent|temporal)-redirect|canary|(force-)?ssl-redirect|enable-access-log)$"
#define KNOWN_SETTINGS                                                                                                 \
	"^(limit-(req|conn)-status-code|limit-conn-zone-variable|log-format-.*|(force-)?ssl-redirect|"                 \
	"allow-(snippet-annotations|backend-server-header|cross-namespace-resources)|annotations?-.*|add-headers|"     \
	"hide-headers|(access|error)-log-(path|level|params)|http-access-log-path|enable-access-log-for-default-"      \
	"backend|"                                                                                                     \
	"(proxy|upstream|ssl|hsts|gzip|brotli|client|keep-alive|http2|worker|max-worker|grpc|global-auth|syslog)(-.*)" \
	"?|"                                                                                                           \
	"(opentelemetry|otlp|otel|opentracing|jaeger|zipkin|datadog|geoip2|no-auth|no-tls-redirect)-.*|"               \
	"use-(forwarded-headers|proxy-protocol|gzip|http2|geoip2?|port-in-redirects)|forwarded-for-.*|"                \
	"enable-(real-ip|brotli|ocsp|underscores-in-headers|multi-accept|opentelemetry|opentracing|syslog|aio-write|"  \
	"serial-reloads)|compute-full-forwarded-for|generate-request-id|ignore-invalid-headers|server-tokens|"         \
	"large-client-header-buffers|.*-hash-(max|bucket)-size|load-balance|retry-non-idempotent|reuse-port|"          \
	"disable-ipv6(-dns)?|bind-address|lua-shared-dicts|http-redirect-code|strict-validate-path-type|"              \
	"(white|allow|deny)list-source-range|nginx-status-.*|default-type|service-upstream|relative-redirects)$"

static bool matches(const char *regex, const char *name)
{
	return g_regex_match_simple(regex, name, G_REGEX_RAW, 0);
}

const rf_yaml *rf_ingress_annotation(const rf_yaml *ingress, const char *name)
{
	g_autofree char *key = g_strconcat(RF_INGRESS_NGINX_PREFIX, name, NULL);

	return rf_yaml_get(rf_kubernetes_metadata(ingress, "annotations"), key);
}

bool rf_ingress_annotation_is(const rf_yaml *ingress, const char *name, const char *value)
{
	const rf_yaml *annotation = rf_ingress_annotation(ingress, name);

	return annotation && annotation->text && g_ascii_strcasecmp(annotation->text, value) == 0;
}

/* Reports an annotation or a setting that is neither modelled nor harmless. */
static void note_entry(struct rf_import *import, const rf_yaml *entry, const char *name)
{
	struct rf_place place = rf_yaml_place(entry);

	if (!entry->text || RF_ONE_OF(entry->text, "", "false", "0"))
		return;
	if (RF_ONE_OF(name, "limit-rate", "limit-rate-after"))
		rf_config_remark(import->config, place, "%s is left out: it slows responses, and refuses none", name);
	else if (g_str_has_prefix(name, "global-rate-limit"))
		rf_import_leave_out(import, place, "%s is left out: ratefit has no model of it", name);
	else if (g_str_has_suffix(name, "snippet") && matches("\\blimit_(req|conn)", entry->text))
		rf_import_leave_out(import, place,
				    "the limits in %s are left out (to have them, give `import nginx` the output of "
				    "`nginx -T` in the controller's pod)",
				    name);
	else if (RF_ONE_OF(name, "disable-access-log", "disable-http-access-log", "skip-access-log-urls"))
		rf_config_note(import->config, place, "%s leaves requests out of the log, which a replay cannot see",
			       name);
	else
		rf_import_note_unknown(import, place, name);
}

static void note_redirect_to_tls(const struct rf_ingress_controller *controller, const rf_yaml *ingress)
{
	bool by_default = rf_import_flag(controller->settings, "ssl-redirect", true);
	bool where_tls = by_default ? !rf_ingress_annotation_is(ingress, "ssl-redirect", "false")
				    : rf_ingress_annotation_is(ingress, "ssl-redirect", "true");

	if ((where_tls && rf_kubernetes_spec(ingress, "tls")) ||
	    rf_ingress_annotation_is(ingress, "force-ssl-redirect", "true") ||
	    rf_import_flag(controller->settings, "force-ssl-redirect", false))
		rf_config_note(controller->import->config, (struct rf_place){ ingress->file },
			       "plain HTTP is redirected before the limits, which never count it; a replay does (leave "
			       "it out with --exclude status=308)");
}

void rf_ingress_note_annotations(const struct rf_ingress_controller *controller, const rf_yaml *ingress,
				 bool is_limited)
{
	const rf_yaml *annotations = rf_kubernetes_metadata(ingress, "annotations");
	struct rf_import *import = controller->import;

	for (size_t i = 0; annotations && annotations->kind == RF_YAML_MAP && i < rf_yaml_length(annotations); i++) {
		const rf_yaml *entry = rf_yaml_at(annotations, i);
		bool is_own = g_str_has_prefix(entry->key, RF_INGRESS_NGINX_PREFIX);
		const char *name = entry->key + (is_own ? strlen(RF_INGRESS_NGINX_PREFIX) : 0);

		if (!is_own && matches("^(ingress\\.kubernetes\\.io|nginx\\.org)/limit-", name))
			rf_import_leave_out(
				import, rf_yaml_place(entry),
				"%s is left out: ingress-nginx reads annotations under " RF_INGRESS_NGINX_PREFIX, name);
		/* A server's snippet reaches the paths of other Ingresses too. */
		else if (is_own && (is_limited || matches("limit|snippet", name)) &&
			 !matches(MODELLED_ANNOTATIONS "|" HARMLESS_ANNOTATIONS, name))
			note_entry(import, entry, name);
	}
	if (!is_limited)
		return;
	note_redirect_to_tls(controller, ingress);
	if (rf_ingress_annotation_is(ingress, "enable-access-log", "false"))
		rf_config_note(import->config, rf_yaml_place(rf_ingress_annotation(ingress, "enable-access-log")),
			       "these requests are limited but not logged, so a replay cannot see them");
}

static bool is_controllers(const rf_yaml *resource)
{
	const rf_yaml *labels = rf_kubernetes_metadata(resource, "labels");

	if (g_str_equal(rf_import_text(labels, "app.kubernetes.io/name", ""), "ingress-nginx"))
		return g_str_equal(rf_import_text(labels, "app.kubernetes.io/component", "controller"), "controller") &&
		       !matches("tcp|udp|headers", rf_kubernetes_name(resource));
	return matches("(ingress-nginx|nginx-ingress)(-\\w+)?-controller$|^nginx-configuration$",
		       rf_kubernetes_name(resource));
}

/* The settings in a ConfigMap, or in the values of the controller's Helm chart; NULL for anything else. */
static const rf_yaml *settings_in(const rf_yaml *resource)
{
	const rf_yaml *data = rf_import_get(resource, "data");

	if (!g_str_equal(rf_kubernetes_kind(resource), "ConfigMap"))
		return rf_import_get(rf_import_get(resource, "controller"), "config");
	return is_controllers(resource) || rf_import_get(data, "limit-req-status-code") ||
			       rf_import_get(data, "limit-conn-status-code") ||
			       rf_import_get(data, "log-format-upstream")
		       ? data
		       : NULL;
}

static const rf_yaml *replicas_in(const rf_yaml *resource)
{
	if (g_str_equal(rf_kubernetes_kind(resource), "Deployment") && is_controllers(resource))
		return rf_kubernetes_spec(resource, "replicas");
	return rf_import_get(rf_import_get(resource, "controller"), "replicaCount");
}

static bool read_status(const rf_yaml *settings, const char *key, int *status, GError **error)
{
	int64_t code = DEFAULT_STATUS;
	bool read = rf_yaml_count(rf_import_get(settings, key), 400, 599, &code, error);

	*status = (int)code;
	return read;
}

/* The controller gives this variable to the zones of requests too, whatever the setting's name says. */
static bool read_key(struct rf_ingress_controller *controller, GError **error)
{
	const rf_yaml *variable = rf_import_get(controller->settings, "limit-conn-zone-variable");

	controller->key = RF_ADDRESS;
	if (!variable)
		return true;
	if (!variable->text || !matches("^\\$\\w+$", variable->text))
		return rf_yaml_fail(
			variable, error,
			"ratefit reads only one variable here (give `import nginx` the output of `nginx -T` "
			"in the controller's pod)");
	controller->key = rf_parse_attribute(controller->import->config, variable->text);
	return true;
}

static const char *log_format(const struct rf_ingress_controller *controller)
{
	return rf_import_text(controller->settings, "log-format-upstream", NULL);
}

bool rf_ingress_controller_read(struct rf_ingress_controller *controller, const GPtrArray *resources, GError **error)
{
	struct rf_import *import = controller->import;

	for (size_t i = 0; i < resources->len; i++) {
		const rf_yaml *settings = settings_in(resources->pdata[i]);
		if (settings && controller->settings)
			rf_config_note(import->config, rf_yaml_place(settings),
				       "these settings are taken for another controller's, and left out");
		else if (settings)
			controller->settings = settings;
		if (!rf_yaml_count(replicas_in(resources->pdata[i]), 0, UINT16_MAX, &controller->replicas, error))
			return false;
	}
	if (!rf_yaml_expect(controller->settings, RF_YAML_MAP, error))
		return false;
	for (size_t i = 0; i < rf_yaml_length(controller->settings); i++) {
		const rf_yaml *entry = rf_yaml_at(controller->settings, i);
		if (!matches(KNOWN_SETTINGS, entry->key))
			note_entry(import, entry, entry->key);
	}
	if (log_format(controller) &&
	    matches("\\$\\{?(host|http_host|best_http_host|server_name)\\b", log_format(controller)))
		g_ptr_array_add(import->logged, RF_HOST);
	return read_status(controller->settings, "limit-req-status-code", &controller->request_status, error) &&
	       read_status(controller->settings, "limit-conn-status-code", &controller->connection_status, error) &&
	       read_key(controller, error);
}

static bool is_usual_status(int status)
{
	return status == DEFAULT_STATUS || status == TOO_MANY_REQUESTS;
}

static void describe_log(const struct rf_ingress_controller *controller, struct rf_place place)
{
	struct rf_import *import = controller->import;
	const char *format = log_format(controller);

	/* The reader of the default format takes these for refusals only if no backend was tried. */
	import->log_marks_refusals = !format && is_usual_status(controller->request_status) &&
				     is_usual_status(controller->connection_status);
	if (format)
		rf_import_set_input(import, place, "log_format",
				    g_strstrip(rf_config_keep(import->config, g_strdup(format), g_free)));
	if (!rf_import_field(import, "caller"))
		return;
	const char *variable = rf_nginx_variable_name(import->config, controller->key);
	rf_import_map_field(import, place, "caller", variable);
	if (!matches(rf_config_printf(import->config, "\\$\\{?%s\\b", variable),
		     format ? format : "$remote_user $http_referer $http_user_agent"))
		rf_config_note(import->config, place,
			       "the limits count by $%s, which the log does not record (add it to log-format-upstream)",
			       variable);
}

void rf_ingress_controller_describe(const struct rf_ingress_controller *controller)
{
	struct rf_import *import = controller->import;
	struct rf_place file = { import->request->paths[0] };

	describe_log(controller, controller->settings ? rf_yaml_place(controller->settings) : file);
	if (import->expected->len == 0)
		return;
	if (!controller->settings)
		rf_config_note(
			import->config, file,
			"without the controller's ConfigMap, refusals are taken to be 503 and the log to have the "
			"default format (name its file too)");
	if (controller->replicas == 0)
		rf_config_note(import->config, file,
			       "each pod of the controller counts for itself, and the policy has one (name the "
			       "controller's Deployment too, or replay with --replicas)");
	if (controller->replicas > 1) {
		import->policy->written.deployment = rf_yaml_new(RF_YAML_MAP);
		rf_yaml_add_count(import->policy->written.deployment, "replicas", controller->replicas);
	}
}
