/* Evaluates the fetch with which a sample expression starts. A fetch that is not known here is reported. */
#include "gateway/haproxy/sample.h"

const char *const rf_haproxy_data_type_names[RF_HAPROXY_DATA_TYPES] = { "http_req_rate", "conn_rate", "conn_cur" };

static const struct rf_haproxy_sample nothing;

static struct rf_haproxy_sample value_of(const char *value)
{
	return (struct rf_haproxy_sample){ .value = value };
}

void rf_haproxy_note(const struct rf_haproxy_request *request, const char *format, ...)
{
	va_list arguments;

	if (!rf_probe_is_final(request->probe))
		return;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	rf_config_note(request->config, request->line->place, "%s", text);
}

static bool reads_slot(const char *name)
{
	return g_str_has_prefix(name, "sc") && name[2 + strspn(name + 2, G_CSET_DIGITS)] == '_';
}

bool rf_haproxy_reads_counter(const char *name)
{
	if (reads_slot(name))
		return !g_str_has_suffix(name, "_tracked");
	if (g_str_has_prefix(name, "src_"))
		return !RF_ONE_OF(name, "src_port", "src_is_local");
	return g_str_has_prefix(name, "table_") ||
	       RF_ONE_OF(name, "in_table", "fe_conn", "fe_req_rate", "fe_sess_rate", "be_conn", "be_sess_rate",
			 "dst_conn", "queue", "avg_queue");
}

const char *rf_haproxy_attribute_of_fetch(rf_config *config, const struct rf_haproxy_call *fetch)
{
	const char *name = fetch->name;

	if (RF_ONE_OF(name, "hdr", "req.hdr", "req.fhdr", "hdr_ip", "req.hdr_ip", "hdr_val", "req.hdr_val", "hdr_cnt",
		      "req.hdr_cnt", "req.fhdr_cnt"))
		return g_ascii_strcasecmp(fetch->arguments[0], "host")
			       ? rf_header_attribute(config, fetch->arguments[0])
			       : RF_HOST;
	if (RF_ONE_OF(name, "path", "url", "pathq", "capture.req.uri"))
		return RF_PATH;
	if (RF_ONE_OF(name, "method", "capture.req.method"))
		return RF_METHOD;
	if (RF_ONE_OF(name, "ssl_fc_sni", "req.ssl_sni", "req_ssl_sni"))
		return RF_HOST;
	if (g_str_equal(name, "src"))
		return RF_ADDRESS;
	if (g_str_equal(name, "http_auth_user"))
		return RF_USER;
	if (g_str_equal(name, "http_auth_bearer"))
		return rf_header_attribute(config, *fetch->arguments[0] ? fetch->arguments[0] : "authorization");
	if (RF_ONE_OF(name, "url_param", "urlp"))
		return rf_config_printf(config, "url_param(%s)", fetch->arguments[0]);
	if (RF_ONE_OF(name, "cook", "cookie", "req.cook"))
		return rf_config_printf(config, "req.cook(%s)", fetch->arguments[0]);
	return RF_ONE_OF(name, "query", "req.body_param", "ssl_c_s_dn", "ssl_c_sha1", "ssl_c_serial", "ssl_c_der",
			 "capture.req.hdr", "fc_src")
		       ? fetch->text
		       : NULL;
}

int64_t rf_haproxy_own_count(const struct rf_haproxy_request *request, const struct rf_haproxy_counter *counter)
{
	int64_t count = 0;

	for (const struct rf_haproxy_slot *slot = request->slots; slot < request->slots + RF_HAPROXY_SLOTS; slot++)
		count += slot->table && (slot->counted || counter->type != RF_HAPROXY_REQUEST_RATE) &&
			 g_str_equal(slot->table, counter->table) && g_str_equal(slot->key, counter->key);
	return count;
}

/* A gpc or gpt is the usual mark of a ban. Only a mark that this request has just caused is seen. */
static struct rf_haproxy_sample read_mark(struct rf_haproxy_request *request, const char *name)
{
	if (strstr(name, "_inc_gpc")) {
		request->is_flagged = true;
		return value_of("1");
	}
	if (strstr(name, "_clr_gpc"))
		return value_of("0");
	if (rf_probe_is_final(request->probe))
		rf_import_leave_out(request->import, request->line->place,
				    "%s is not modelled, so a caller that it marks is not refused later on", name);
	return value_of(request->is_flagged && !g_str_has_suffix(name, "_rate") ? "1" : "0");
}

struct rf_haproxy_sample rf_haproxy_read_counter(struct rf_haproxy_request *request, const struct rf_haproxy_call *call,
						 const char *table, const char *key)
{
	struct rf_haproxy_sample sample = { .counter = { *table ? table : request->proxy_name, key }, .sign = 1 };

	if (strstr(call->name, "_gpc") || strstr(call->name, "_gpt"))
		return read_mark(request, call->name);
	while (sample.counter.type < RF_HAPROXY_DATA_TYPES &&
	       !g_str_has_suffix(call->name, rf_haproxy_data_type_names[sample.counter.type]))
		sample.counter.type++;
	if (sample.counter.type == RF_HAPROXY_DATA_TYPES) {
		if (rf_probe_is_final(request->probe))
			rf_import_leave_out(request->import, request->line->place,
					    "%s is not modelled, so what it limits is left out", call->name);
		return value_of("0");
	}
	sample.own_count = rf_haproxy_own_count(request, &sample.counter);
	return sample;
}

/* Reads sc0_NAME(table) or sc_NAME(0,table). With a table, the slot gives only the key. */
static struct rf_haproxy_sample fetch_from_slot(struct rf_haproxy_request *request, const struct rf_haproxy_call *call)
{
	bool is_numbered = g_ascii_isdigit(call->name[2]);
	bool has_index = g_str_has_suffix(call->name, "_gpc") || g_str_has_suffix(call->name, "_gpt") ||
			 g_str_has_suffix(call->name, "_gpc_rate");
	const char *table = call->arguments[!is_numbered + has_index];
	int64_t index = is_numbered ? call->name[2] - '0' : 0;

	if (!is_numbered)
		rf_config_number(call->arguments[has_index], 0, RF_HAPROXY_SLOTS - 1, &index);
	const struct rf_haproxy_slot *slot = &request->slots[index];
	if (g_str_has_suffix(call->name, "_tracked"))
		return value_of(slot->table ? "1" : "0");
	return slot->table ? rf_haproxy_read_counter(request, call, *table ? table : slot->table, slot->key) : nothing;
}

struct rf_haproxy_sample rf_haproxy_read_attribute(struct rf_haproxy_request *request, const char *attribute)
{
	const struct rf_haproxy_sample *set = g_hash_table_lookup(request->variables, attribute);

	if (set)
		return *set;
	if (g_str_equal(attribute, RF_HOST))
		return (struct rf_haproxy_sample){ request->host, .has_port = true };
	if (g_str_equal(attribute, RF_PATH))
		return value_of(request->path);
	if (g_str_equal(attribute, RF_ADDRESS) && !request->address_reader)
		request->address_reader = request->line;
	const char *value = rf_probe_attribute_at(request->probe, request->line->place, attribute);
	return *value ? value_of(value) : nothing;
}

struct rf_haproxy_sample rf_haproxy_variable(struct rf_haproxy_request *request, const char *name)
{
	const struct rf_haproxy_sample *sample = g_hash_table_lookup(request->variables, name);
	const char *attribute = g_hash_table_size(request->opaque_samples)
					? g_hash_table_lookup(request->opaque_samples,
							      rf_config_concat(request->config, "var(", name, ")"))
					: NULL;

	if (attribute)
		return rf_haproxy_read_attribute(request, attribute);
	struct rf_haproxy_sample value = sample ? *sample : nothing;
	if (value.value && !value.number.variable)
		value.number.variable = name;
	return value;
}

static const char *bind_value(rf_config *config, const struct rf_directive *bind, const char *fetch)
{
	const char *address = rf_directive_argument(bind, ""), *port = strrchr(address, ':');

	if (g_str_equal(fetch, "ssl_fc"))
		return g_strv_contains(bind->words, "ssl") ? "1" : "0";
	if (g_str_equal(fetch, "so_name"))
		return rf_directive_after(bind, "name");
	return port && !strpbrk(address, ",") && !strchr(port, '-') ? rf_config_printf(config, "%s", port + 1) : NULL;
}

/* Where the binds differ, one with TLS is taken, since the others mostly redirect to it. */
static struct rf_haproxy_sample fetch_from_bind(struct rf_haproxy_request *request, const char *name)
{
	const char *chosen = NULL;
	bool differ = false;

	for (size_t i = 0; i < request->binds->len; i++) {
		const struct rf_directive *bind = request->binds->pdata[i];
		const char *value = bind_value(request->config, bind, name);

		differ |= !value || (chosen && !g_str_equal(chosen, value));
		if (value && (!chosen || g_strv_contains(bind->words, "ssl")))
			chosen = value;
	}
	if (!chosen && g_str_equal(name, "ssl_fc"))
		chosen = "1";
	if (differ || request->binds->len == 0)
		rf_haproxy_note(request, "the log does not show %s: it is taken as %s", name,
				chosen ? chosen : "not matching");
	return value_of(chosen);
}

/* base is the host and the path, url32 a hash of those with the query, and +src adds the address. */
static struct rf_haproxy_sample fetch_base(struct rf_haproxy_request *request, const char *name)
{
	struct rf_haproxy_sample base = rf_haproxy_read_attribute(request, RF_PATH);
	const char *host = rf_haproxy_read_attribute(request, RF_HOST).value;
	const char *address = strchr(name, '+') ? rf_haproxy_read_attribute(request, RF_ADDRESS).value : NULL;

	if (*name == 'u' || g_str_equal(name, "baseq"))
		rf_haproxy_note(request, "%s includes the query, which a policy does not see", name);
	base.has_port = true;
	base.value = rf_config_printf(request->config, "%s%s%s", host ? host : "", base.value ? base.value : "",
				      address ? address : "");
	return base;
}

static struct rf_haproxy_sample fetch_attribute(struct rf_haproxy_request *request, const struct rf_haproxy_call *call,
						const char *attribute)
{
	/* The captured request line is the one that came in, whatever was rewritten since. */
	if (RF_ONE_OF(call->name, "capture.req.uri", "capture.req.method"))
		return value_of(rf_probe_attribute(request->probe, attribute));
	struct rf_haproxy_sample sample = rf_haproxy_read_attribute(request, attribute);
	sample.has_port &= !strstr(call->name, "sni");
	return g_str_has_suffix(call->name, "_cnt") ? value_of(sample.value ? "1" : "0") : sample;
}

static struct rf_haproxy_sample fetch_constant(struct rf_haproxy_request *request, const struct rf_haproxy_call *call)
{
	const char *name = call->name, *argument = call->arguments[0];

	if (RF_ONE_OF(name, "str", "int", "ipv4", "ipv6", "bin", "meth"))
		return (struct rf_haproxy_sample){ argument, .number = call->numbers[0] };
	if (RF_ONE_OF(name, "bool", "always_true", "always_false", "req.proto_http", "req_proto_http"))
		return value_of(g_str_equal(name, "always_false") || RF_ONE_OF(argument, "0", "false") ? "0" : "1");
	if (RF_ONE_OF(name, "fe_id", "fe_name"))
		return value_of(request->frontend_name);
	if (RF_ONE_OF(name, "be_id", "be_name"))
		return value_of(request->proxy_name);
	if (g_str_equal(name, "status") && request->status)
		return value_of(rf_config_printf(request->config, "%d", request->status));
	if (g_str_equal(name, "env") && rf_import_getenv(request->import, argument))
		return value_of(rf_import_getenv(request->import, argument));
	rf_haproxy_note(request, "a policy cannot test %s: it is taken to find nothing", call->text);
	return nothing;
}

struct rf_haproxy_sample rf_haproxy_fetch(struct rf_haproxy_request *request, const struct rf_haproxy_call *call)
{
	const char *name = call->name;

	if (call->attribute)
		return fetch_attribute(request, call, call->attribute);
	if (g_str_equal(name, "var")) {
		struct rf_haproxy_sample sample = rf_haproxy_variable(request, call->arguments[0]);
		return rf_haproxy_found(sample) || !*call->arguments[1]
			       ? sample
			       : (struct rf_haproxy_sample){ call->arguments[1], .number = call->numbers[1] };
	}
	if (reads_slot(name))
		return fetch_from_slot(request, call);
	if (rf_haproxy_reads_counter(name)) {
		bool by_address = g_str_has_prefix(name, "src_");
		return rf_haproxy_read_counter(request, call, call->arguments[0],
					       by_address ? rf_haproxy_read_attribute(request, RF_ADDRESS).value : "");
	}
	if (RF_ONE_OF(name, "base", "baseq", "base32", "base32+src", "url32", "url32+src"))
		return fetch_base(request, name);
	if (RF_ONE_OF(name, "ssl_fc", "dst_port", "so_name"))
		return fetch_from_bind(request, name);
	return fetch_constant(request, call);
}
