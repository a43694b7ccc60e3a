/* Knows which of nginx's directives cannot change what its limits count, and which limit in ways that ratefit lacks. */
#include "gateway/nginx/importer.h"

/* The importer acts these out, or they take effect after the limits and keep the request in its location. */
static const char harmless[] =
	"^((proxy|fastcgi|uwsgi|scgi|grpc|memcached|ssl|gzip|gunzip|brotli|zstd|http2|http3|quic|keepalive|lingering|"
	"client|"
	"open_file_cache|open_log_file_cache|server_names?|map_hash|types|variables_hash|referer_hash|auth|autoindex|"
	"charset|"
	"sub_filter|ssi|userid|image_filter|xslt|mp4|dav|geoip2?|real_ip|secure_link|send|sendfile|tcp|directio|aio|"
	"log|"
	"resolver|rewrite|expires|status|fancyindex|otel|opentracing|opentelemetry|vhost_traffic_status|passenger|"
	"worker|"
	"limit_req|limit_conn|lua|more_set|more_clear|init|init_worker|header_filter|body_filter|balancer|content|acme|"
	"modern_browser|ancient_browser|js_(import|path|set|var|content|header_filter|body_filter))(_.*)?|"
	"absolute_redirect|access_log|add_(header|trailer|before_body|after_body|header_inherit)|addition_types|alias|"
	"allow|"
	"break|chunked_transfer_encoding|connection_pool_size|create_full_put_path|daemon|default_type|deny|"
	"disable_symlinks|empty_gif|env|error_log|error_page|etag|events|flv|geo|health_check|http|if|if_modified_"
	"since|"
	"ignore_invalid_headers|index|internal|large_client_header_buffers|limit_except|listen|load_module|location|"
	"map|"
	"master_process|match|max_ranges|merge_slashes|min_delete_depth|mirror|mirror_request_body|msie_(padding|"
	"refresh)|"
	"output_buffers|override_charset|pcre_jit|perl_(modules|require|set)|pid|port_in_redirect|postpone_output|"
	"random_index|read_ahead|recursive_error_pages|request_pool_size|reset_timedout_connection|return|root|satisfy|"
	"server|server_tokens|set|set_real_ip_from|slice|source_charset|split_clients|stub_status|"
	"subrequest_output_buffer_size|try_files|underscores_in_headers|uninitialized_variable_warn|upstream|user|"
	"valid_referers)$";

bool rf_nginx_is_limit(const struct rf_directive *directive)
{
	return RF_ONE_OF(directive->words[0], "limit_req", "limit_conn");
}

bool rf_nginx_is_pass(const struct rf_directive *directive)
{
	return g_str_has_suffix(directive->words[0], "_pass");
}

static const char *why_unmodelled(const struct rf_directive *directive)
{
	const char *name = directive->words[0], *last = rf_directive_last(directive);

	if (g_str_has_suffix(name, "limit_rate") || g_str_has_suffix(name, "load_rate"))
		return g_str_equal(last, "0") ? NULL : "it limits bytes a second, not requests";
	if (g_str_equal(name, "server") && rf_directive_option(directive, "max_conns="))
		return "max_conns caps the connections to one backend";
	if (RF_ONE_OF(name, "queue", "limit_zone", "limit_traffic_rate", "dynamic_limit_req", "rate_limit"))
		return "ratefit has no model of it";
	if ((strstr(name, "_by_lua") || g_str_has_prefix(name, "js_")) && strstr(last, "limit"))
		return "its script may limit requests";
	return NULL;
}

void rf_nginx_note_unmodelled(struct rf_nginx *nginx, const struct rf_directive *directive)
{
	const char *why = why_unmodelled(directive);

	if (why)
		rf_import_leave_out(nginx->import, directive->place, "%s is left out: %s", directive->words[0], why);
}

void rf_nginx_note_unknown(struct rf_nginx *nginx, const struct rf_directive *block)
{
	g_autoptr(GRegex) known = g_regex_new(harmless, G_REGEX_RAW, 0, NULL);

	for (size_t i = 0; i < block->children->len; i++) {
		const struct rf_directive *directive = block->children->pdata[i];
		const char *name = directive->words[0];

		if (!g_regex_match(known, name, 0, NULL) && !why_unmodelled(directive) &&
		    !g_str_has_prefix(name, "limit_rate"))
			rf_import_note_unknown(nginx->import, directive->place, name);
		if (directive->children &&
		    (g_str_equal(name, "if") || g_hash_table_contains(nginx->passed_blocks, directive)))
			rf_nginx_note_unknown(nginx, directive);
	}
}
