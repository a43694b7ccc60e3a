/* The table of gateways, and the search of it by name. */
#include "gateway/gateway.h"

#include "gateway/export/exporter.h"
#include "gateway/import/import.h"
#include "gateway/patch/patcher.h"

/* HAProxy has no quota here: its counter charges refusals too, so one flood would lock a caller out of the next day. */
const struct rf_gateway rf_gateways[] = {
	{ "nginx", rf_nginx_import, &rf_nginx_exporter, rf_nginx_bucket, .counts_all = true, .modelled = true,
	  .patcher = &rf_nginx_patcher, .sign = "^\\s*limit_(req|conn)_zone\\s" },
	{ "haproxy", rf_haproxy_import, &rf_haproxy_exporter, rf_haproxy_bucket, .counts_all = true, .modelled = true,
	  .patcher = &rf_haproxy_patcher },
	{ "traefik", rf_traefik_import, &rf_traefik_exporter, rf_traefik_bucket, .modelled = true,
	  .patcher = &rf_traefik_patcher },
	{ "envoy", rf_envoy_import, &rf_envoy_exporter, rf_envoy_bucket, &rf_envoy_service, .counts_all = true,
	  .modelled = true, .patcher = &rf_envoy_patcher, .sign = "envoy\\.extensions\\.filters\\." },
	{ "kong", rf_kong_import, &rf_kong_exporter, rf_kong_bucket, &rf_kong, .modelled = true,
	  .patcher = &rf_kong_patcher },
	{ "providers", rf_providers_import, &rf_providers_exporter },
	{ "ingress-nginx", rf_ingress_nginx_import, &rf_ingress_nginx_exporter, rf_ingress_nginx_bucket,
	  .modelled = true, .patcher = &rf_ingress_nginx_patcher,
	  .sign = "^[^#\\n]*nginx\\.ingress\\.kubernetes\\.io/" },
	{ "envoy-gateway", rf_envoy_gateway_import, &rf_envoy_gateway_exporter, rf_envoy_gateway_bucket,
	  &rf_envoy_service, .counts_all = true, .modelled = true, .patcher = &rf_envoy_gateway_patcher,
	  .sign = "^[^#\\n]*(gateway\\.envoyproxy\\.io/|BackendTrafficPolicy)" },
	{ "litellm", rf_litellm_import, &rf_litellm_exporter, .modelled = true, .sign = "^[^#\\n]*litellm_params" },
	{ "aws", NULL, &rf_aws_exporter, rf_plain_bucket, &rf_fixed_window },
	{ "cloudflare", NULL, &rf_cloudflare_exporter, rf_cloudflare_bucket },
	{ "redis", NULL, &rf_redis_exporter, rf_plain_bucket, &rf_fixed_window, .counts_all = true, .modelled = true },
	{ "headers", NULL, &rf_headers_exporter },
	{ NULL },
};

bool rf_gateway_supports(const struct rf_gateway *gateway, enum rf_gateway_operation use)
{
	if (use == RF_GATEWAY_IMPORT)
		return gateway->import != NULL;
	if (use == RF_GATEWAY_PATCH)
		return gateway->patcher != NULL;
	return use == RF_GATEWAY_EXPORT || gateway->bucket;
}

bool rf_gateway_has_shadow(const struct rf_gateway *gateway)
{
	return gateway->exporter->can & RF_CAN_SHADOW;
}

bool rf_gateway_counts_amounts(const struct rf_gateway *gateway)
{
	return gateway->exporter->counts_amounts;
}

const struct rf_algorithm *rf_gateway_concurrency(const struct rf_gateway *gateway)
{
	return gateway->exporter->concurrency_algorithm;
}

const struct rf_gateway *rf_gateway_find(const char *name, enum rf_gateway_operation use, GError **error)
{
	static const char *const verbs[] = { "import from", "export to", "fit", "patch" };
	const char *names[G_N_ELEMENTS(rf_gateways)] = { 0 };
	size_t count = 0;

	for (const struct rf_gateway *gateway = rf_gateways; gateway->name; gateway++) {
		if (!rf_gateway_supports(gateway, use))
			continue;
		if (g_str_equal(gateway->name, name))
			return gateway;
		names[count++] = gateway->name;
	}
	const char *nearest = rf_nearest_name(name, names);
	g_autofree char *all = g_strjoinv(", ", (char **)names);
	rf_fail(error, "cannot %s '%s' (%s%s%s)", verbs[use], name, nearest ? "did you mean " : "try one of ",
		nearest ? nearest : all, nearest ? "?" : "");
	return NULL;
}
