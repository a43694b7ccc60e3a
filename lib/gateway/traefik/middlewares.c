/*
 * Acts out Traefik's middlewares on a probe. One that answers a request keeps it from the limiters after it. Where a
 * policy cannot say which requests those are, or the type is unknown, that is noted.
 */
#include "gateway/traefik/internal.h"

#define CORS_KEYS                                                                                                \
	"accessControlAllowCredentials accessControlAllowHeaders accessControlAllowMethods accessControlMaxAge " \
	"accessControlAllowOriginList accessControlAllowOriginListRegex accessControlExposeHeaders addVaryHeader"
#define HEADERS_KEYS                                                                                              \
	CORS_KEYS " customRequestHeaders customResponseHeaders allowedHosts hostsProxyHeaders sslProxyHeaders "   \
		  "stsSeconds stsIncludeSubdomains stsPreload forceSTSHeader frameDeny customFrameOptionsValue "  \
		  "contentTypeNosniff browserXssFilter customBrowserXSSValue contentSecurityPolicy publicKey "    \
		  "contentSecurityPolicyReportOnly referrerPolicy permissionsPolicy featurePolicy isDevelopment " \
		  "sslRedirect sslTemporaryRedirect sslHost"

void rf_traefik_doubt(struct rf_traefik_request *request, const rf_yaml *node, const char *format, ...)
{
	va_list arguments;

	if (!rf_probe_is_final(request->probe))
		return;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	struct rf_traefik_doubt doubt = { rf_yaml_place(node), rf_config_printf(request->traefik->config, "%s", text) };
	g_array_append_val(request->doubts, doubt);
}

static bool run_limiter(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	if (!step->limit)
		return true;
	rf_traefik_apply_limiter(request, step);
	if (!rf_probe_is_final(request->probe))
		return true;
	for (size_t i = 0; i < request->doubts->len; i++) {
		struct rf_traefik_doubt doubt = g_array_index(request->doubts, struct rf_traefik_doubt, i);
		rf_config_note(request->traefik->config, doubt.place, "%s", doubt.text);
	}
	rf_traefik_note_unlogged(request);
	return true;
}

static bool has_cors(const rf_yaml *settings)
{
	for (size_t i = 0; i < rf_yaml_length(settings); i++) {
		const rf_yaml *entry = rf_yaml_at(settings, i);
		if (rf_import_key_is_among(entry, CORS_KEYS) &&
		    (entry->text ? !RF_ONE_OF(entry->text, "", "0", "false") : rf_yaml_length(entry) > 0))
			return true;
	}
	return false;
}

static void set_headers(struct rf_traefik_request *request, const rf_yaml *settings)
{
	const rf_yaml *headers = rf_import_get(settings, "customRequestHeaders");
	const char *wait = rf_import_text(rf_import_get(settings, "customResponseHeaders"), "Retry-After", NULL);
	int64_t wait_s = 0;

	for (size_t i = 0; headers && headers->kind == RF_YAML_MAP && i < rf_yaml_length(headers); i++) {
		const rf_yaml *header = rf_yaml_at(headers, i);

		g_ptr_array_add(request->set_headers, (void *)header);
		for (size_t k = 0; k < request->key_headers->len && rf_probe_is_final(request->probe); k++)
			if (g_ascii_strcasecmp(request->key_headers->pdata[k], header->key) == 0)
				rf_config_note(request->traefik->config, rf_yaml_place(header),
					       "a limit has counted by %s, but the log gets the value that is set here",
					       header->key);
	}
	/* The answer passes the middlewares in reverse, so the first one has the last word. */
	if (wait && !request->retry_after_us)
		request->retry_after_us = rf_config_number(wait, 1, RF_DAY_US / RF_SECOND_US, &wait_s)
						  ? wait_s * RF_SECOND_US
						  : RF_RETRY_AFTER_NONE;
}

static bool run_headers(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	const rf_yaml *settings = step->settings;

	for (size_t i = 0; i < rf_yaml_length(settings); i++) {
		const rf_yaml *entry = rf_yaml_at(settings, i);
		if (entry->key && rf_import_key_is_among(entry, "allowedHosts"))
			rf_traefik_doubt(
				request, entry,
				"%s answers requests for other hosts before the limit, but the policy counts them",
				step->name);
		else if (entry->key && !rf_import_key_is_among(entry, HEADERS_KEYS))
			rf_traefik_doubt(request, entry,
					 "ratefit does not know `%s`: if it answers requests before the limit, the "
					 "policy misses that",
					 entry->key);
	}
	if (rf_import_flag(settings, "sslRedirect", false) && rf_traefik_redirects_scheme(request, step, "https"))
		return false;
	set_headers(request, settings);
	if (!has_cors(settings))
		return true;
	rf_traefik_doubt(request, settings,
			 "%s answers CORS preflights before the limit: the policy takes every OPTIONS request for one",
			 step->name);
	return !rf_probe_equals(request->probe, rf_yaml_place(settings), rf_probe_attribute(request->probe, RF_METHOD),
				"OPTIONS");
}

static bool run_allow_list(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	const rf_yaml *unknown = rf_find_unknown_variable(step->settings);

	if (rf_probe_is_final(request->probe))
		rf_note_variables(request->traefik->config, step->settings);
	if (unknown || !step->networks)
		return true;
	const char *address = rf_traefik_address(request, rf_import_get(step->settings, "ipStrategy"));
	return rf_probe_look_up(request->probe, address, step->networks) != NULL;
}

static bool run_redirect_scheme(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	return !rf_traefik_redirects_scheme(request, step, rf_import_text(step->settings, "scheme", "https"));
}

static bool run_redirect_regex(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	return !rf_traefik_redirects_url(request, step);
}

/* The router was chosen by the path as it came, and the log has that too. */
static bool run_rewrite(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	request->rewrite = step->settings;
	return true;
}

/* What it means for a limiter depends on that limiter's key. */
static bool run_authentication(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	g_ptr_array_add(request->authentications, (void *)step);
	return true;
}

static bool covers_refusals(const char *range)
{
	const char *dash = strchr(range, '-');

	return g_ascii_strtoll(range, NULL, 10) <= RF_TOO_MANY_REQUESTS &&
	       g_ascii_strtoll(dash ? dash + 1 : range, NULL, 10) >= RF_TOO_MANY_REQUESTS;
}

/* An error page takes the place of the whole refusal, with its headers. */
static bool run_errors(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	const GPtrArray *ranges = rf_import_texts(request->traefik->config, rf_import_get(step->settings, "status"));
	const rf_yaml *rewrites = rf_import_get(step->settings, "statusRewrites");
	bool covers = false;
	int64_t status;

	for (size_t i = 0; i < ranges->len; i++)
		covers |= covers_refusals(ranges->pdata[i]);
	if (!covers)
		return true;
	request->retry_after_us = request->retry_after_us ? request->retry_after_us : RF_RETRY_AFTER_NONE;
	for (size_t i = 0; i < rf_yaml_length(rewrites); i++) {
		const rf_yaml *rewrite = rf_yaml_at(rewrites, i);
		if (rewrite->key && covers_refusals(rewrite->key) && rf_config_number(rewrite->text, 200, 599, &status))
			request->status = (int)status;
	}
	rf_traefik_doubt(request, step->settings,
			 "%s serves a page for each refusal, so the log shows refusals as a backend's answers",
			 step->name);
	return true;
}

static bool run_buffering(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	if (!g_str_equal(rf_import_text(step->settings, "maxRequestBodyBytes", "0"), "0"))
		rf_traefik_doubt(
			request, step->settings,
			"%s turns large requests away before the limit, but the policy counts them (leave them out "
			"with --exclude status=413)",
			step->name);
	if (rf_import_get(step->settings, "retryExpression"))
		rf_traefik_doubt(request, step->settings, "the limit counts each retry of %s, which the log lacks",
				 step->name);
	return true;
}

static bool run_retry(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	rf_traefik_doubt(request, step->settings, "the limit counts each retry of %s, which the log lacks", step->name);
	return true;
}

static bool run_circuit_breaker(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	rf_traefik_doubt(request, step->settings,
			 "while it is open, %s answers requests before the limit, but the policy counts them",
			 step->name);
	return true;
}

/* One that is unknown may limit too, so it is noted wherever it stands. */
static bool run_unknown(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	const rf_yaml *settings = step->settings;
	const rf_yaml *plugin = rf_import_key_is_among(settings, "plugin") ? rf_yaml_at(settings, 0) : NULL;

	if (rf_probe_is_final(request->probe) &&
	    !rf_config_noted(request->traefik->config, rf_yaml_place(step->middleware->node)))
		rf_import_note_unknown(request->traefik->import, rf_yaml_place(settings),
				       plugin && plugin->key ? plugin->key : settings->key);
	return true;
}

static const struct {
	const char *types;
	rf_traefik_run_middleware *run; /* NULL if it has no bearing on limits */
} middleware_types[] = {
	{ "rateLimit inFlightReq", run_limiter },
	{ "chain compress contentType grpcWeb passTLSClientCert", NULL },
	{ "headers", run_headers },
	{ "addPrefix stripPrefix stripPrefixRegex replacePath replacePathRegex", run_rewrite },
	{ "basicAuth digestAuth forwardAuth", run_authentication },
	{ "ipAllowList ipWhiteList", run_allow_list },
	{ "redirectScheme", run_redirect_scheme },
	{ "redirectRegex", run_redirect_regex },
	{ "errors", run_errors },
	{ "buffering", run_buffering },
	{ "retry", run_retry },
	{ "circuitBreaker", run_circuit_breaker },
};

rf_traefik_run_middleware *rf_traefik_runner_of(const rf_yaml *settings)
{
	for (size_t i = 0; i < G_N_ELEMENTS(middleware_types); i++)
		if (rf_import_key_is_among(settings, middleware_types[i].types))
			return middleware_types[i].run;
	return run_unknown;
}

bool rf_traefik_run_chain(struct rf_traefik_request *request, const struct rf_traefik_chain *chain)
{
	for (size_t i = 0; i < chain->steps->len; i++) {
		const struct rf_traefik_step *step = chain->steps->pdata[i];
		if (step->run && !step->run(request, step))
			return false;
	}
	return true;
}
