/*
 * Lists the filters and settings of Envoy that change no limit's verdicts, and reports all others that are not
 * modelled.
 */
#include "gateway/envoy/internal.h"

/* These change headers only after the limits, in the router. */
#define HEADER_KEYS                                                                                                  \
	"name metadata typed_per_filter_config request_headers_to_add request_headers_to_remove "                    \
	"response_headers_to_add response_headers_to_remove request_mirror_policies per_request_buffer_limit_bytes " \
	"request_body_buffer_limit "
#define MANAGER_KEYS                                                                                                 \
	"@type stat_prefix codec_type route_config rds http_filters access_log access_log_options tracing "          \
	"access_log_flush_interval flush_access_log_on_new_request add_user_agent common_http_protocol_options "     \
	"http_protocol_options http2_protocol_options http3_protocol_options http1_safe_max_connection_duration "    \
	"server_name server_header_transformation scheme_header_transformation max_request_headers_kb "              \
	"stream_idle_timeout stream_flush_timeout request_timeout request_headers_timeout drain_timeout "            \
	"delayed_close_timeout use_remote_address xff_num_trusted_hops original_ip_detection_extensions "            \
	"internal_address_config skip_xff_append via generate_request_id preserve_external_request_id "              \
	"always_set_request_id_in_response request_id_extension forward_client_cert_details proxy_100_continue "     \
	"set_current_client_cert_details upgrade_configs normalize_path merge_slashes "                              \
	"path_with_escaped_slashes_action "                                                                          \
	"strip_matching_host_port strip_any_host_port strip_trailing_host_dot stream_error_on_invalid_http_message " \
	"proxy_status_config append_x_forwarded_port append_local_overload add_proxy_protocol_connection_state "     \
	"represent_ipv4_remote_address_as_ipv4_mapped_ipv6 local_reply_config"
#define ROUTE_CONFIG_KEYS                                                                        \
	HEADER_KEYS "@type virtual_hosts validate_clusters max_direct_response_body_size_bytes " \
		    "most_specific_header_mutations_wins ignore_port_in_host_matching internal_only_headers"
#define HOST_KEYS                                                                                              \
	HEADER_KEYS "domains routes rate_limits cors virtual_clusters retry_policy retry_policy_typed_config " \
		    "hedge_policy include_request_attempt_count include_attempt_count_in_response "            \
		    "include_is_timeout_retry_header"
#define ROUTE_KEYS HEADER_KEYS "match route redirect direct_response decorator tracing stat_prefix"
#define ACTION_KEYS                                                                                                  \
	"cluster cluster_header weighted_clusters cluster_not_found_response_code metadata_match prefix_rewrite "    \
	"regex_rewrite path_rewrite path_rewrite_policy host_rewrite host_rewrite_literal auto_host_rewrite "        \
	"host_rewrite_header host_rewrite_path_regex append_x_forwarded_host timeout idle_timeout flush_timeout "    \
	"early_data_policy retry_policy retry_policy_typed_config request_mirror_policies priority rate_limits "     \
	"include_vh_rate_limits hash_policy cors max_grpc_timeout grpc_timeout_offset upgrade_configs hedge_policy " \
	"max_stream_duration"

void rf_envoy_note_unknown_in_rate_limits(struct rf_envoy *envoy, const rf_yaml *rate_limits)
{
	for (size_t i = 0; i < rf_yaml_length(rate_limits); i++) {
		const rf_yaml *item = rf_yaml_at(rate_limits, i), *actions = rf_import_get(item, "actions");

		rf_import_note_unknown_keys(
			envoy->import, item,
			"actions stage disable_key hits_addend apply_on_stream_done x_ratelimit_option");
		rf_import_note_unknown_keys(envoy->import, rf_import_get(item, "hits_addend"), "number format");
		for (size_t a = 0; a < rf_yaml_length(actions); a++) {
			const rf_yaml *action = rf_yaml_at(actions, a);
			rf_import_note_unknown_keys(envoy->import, rf_import_get(action, "request_headers"),
						    "header_name descriptor_key skip_if_absent");
			rf_import_note_unknown_keys(envoy->import, rf_import_get(action, "metadata"),
						    "descriptor_key metadata_key source skip_if_absent");
		}
	}
}

static void note_route(struct rf_import *import, const rf_yaml *route)
{
	const rf_yaml *action = rf_import_get(route, "route");
	const rf_yaml *clusters = rf_import_get(rf_import_get(action, "weighted_clusters"), "clusters");

	rf_import_note_unknown_keys(import, route, ROUTE_KEYS);
	rf_import_note_unknown_keys(import, action, ACTION_KEYS);
	for (size_t i = 0; i < rf_yaml_length(clusters); i++) {
		const rf_yaml *own = rf_import_get(rf_yaml_at(clusters, i), "typed_per_filter_config");
		if (own)
			rf_import_note_unknown(import, rf_yaml_place(own),
					       "a weighted cluster's typed_per_filter_config");
	}
}

static void note_filter(struct rf_envoy *envoy, const rf_yaml *filter)
{
	const char *kind = rf_envoy_filter_kind(envoy->config, filter);
	struct rf_place place = rf_yaml_place(filter);

	if (RF_ONE_OF(kind, "jwt_authn", "ext_authz", "rbac", "basic_auth", "api_key_auth", "oauth2", "csrf"))
		rf_config_note(envoy->config, place,
			       "%s turns requests away before the limits, which never count those; a replay does "
			       "(leave them out with --exclude status=401,403)",
			       kind);
	else if (!RF_ONE_OF(kind, "local_ratelimit", "ratelimit", "health_check", "cors", "router", "compressor",
			    "decompressor", "grpc_web", "grpc_stats", "grpc_http1_bridge", "tap", "set_metadata",
			    "header_to_metadata", "istio.stats", "istio.alpn", "istio.metadata_exchange") &&
		 !rf_config_noted(envoy->config, place))
		rf_import_note_unknown(envoy->import, place, kind);
}

static void note_manager(struct rf_envoy *envoy, const rf_yaml *manager)
{
	const rf_yaml *mappers = rf_import_get(rf_import_get(manager, "local_reply_config"), "mappers");

	rf_import_note_unknown_keys(envoy->import, manager, MANAGER_KEYS);
	if (mappers)
		rf_config_note(envoy->config, rf_yaml_place(mappers),
			       "these mappers are not read: if one changes a refusal's status or adds Retry-After, set "
			       "that in the policy");
}

void rf_envoy_note_unknown(struct rf_envoy *envoy, const struct rf_envoy_listener *listener)
{
	size_t count = listener->filters->len;

	/* What follows the last limit sees only admitted requests. */
	while (count > 0 && !RF_ONE_OF(rf_envoy_filter_kind(envoy->config, listener->filters->pdata[count - 1]),
				       "local_ratelimit", "ratelimit"))
		count--;
	if (count == 0)
		return;
	for (size_t i = 0; i < count; i++)
		note_filter(envoy, listener->filters->pdata[i]);
	note_manager(envoy, listener->manager);
	for (size_t i = 0; i < listener->virtual_hosts->len; i++) {
		const rf_yaml *host = listener->virtual_hosts->pdata[i], *routes = rf_import_get(host, "routes");

		rf_import_note_unknown_keys(envoy->import, g_hash_table_lookup(envoy->route_configs, host),
					    ROUTE_CONFIG_KEYS);
		rf_import_note_unknown_keys(envoy->import, host, HOST_KEYS);
		for (size_t r = 0; r < rf_yaml_length(routes); r++)
			note_route(envoy->import, rf_yaml_at(routes, r));
	}
}
