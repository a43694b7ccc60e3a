/* Parses HAProxy's sample expressions into a fetch and its converters, and evaluates them for a probe. */
#include "gateway/haproxy/sample.h"

#define MOST_NUMBER INT32_MAX
#define MOST_VALUE_BYTES 16384 /* the size of HAProxy's buffer */

struct call {
	const char *text, *name;
	const char *arguments[3]; /* "" where not given */
	struct rf_haproxy_patterns map;
};

struct rf_haproxy_expression {
	struct rf_place place;
	GPtrArray *calls; /* the fetch, then the converters */
};

static const char *const counter_names[RF_HAPROXY_COUNTERS] = { "http_req_rate", "conn_cur" };

bool rf_haproxy_reads_counter(const char *text)
{
	return g_regex_match_simple("(^|,)(sc\\d*_|table_|src_(?!port|is_local)|[fb]e_(conn|req_rate|sess_rate)|"
				    "dst_conn|queue|avg_queue)",
				    text, G_REGEX_RAW, 0);
}

static const char *pattern_regex(rf_config *config, const struct rf_haproxy_patterns *patterns, const char *pattern)
{
	static const struct {
		const char *method, *before, *after;
	} forms[] = { { "str", "^", "$" },
		      { "beg", "^", "" },
		      { "end", "", "$" },
		      { "sub", "", "" },
		      { "dir", "(?:^|/)", "(?:/|$)" },
		      { "dom", "(?:^|\\.)", "(?:[.:]|$)" } };
	const char *flags = patterns->caseless ? "(?i)" : "";
	g_autofree char *bare = g_strdup(pattern);

	if (g_str_equal(patterns->method, "dir")) {
		g_strdelimit(g_strstrip(g_strdelimit(bare, "/", ' ')), " ", '/');
	}
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		if (g_str_equal(forms[i].method, patterns->method))
			return rf_config_printf(config, "%s%s%s%s", flags, forms[i].before,
						rf_regex_quote(config, bare), forms[i].after);
	return rf_config_printf(config, "%s%s", flags, pattern);
}

const char *rf_haproxy_match(struct rf_haproxy_request *request, const char *value,
			     const struct rf_haproxy_patterns *patterns)
{
	const GPtrArray *keys = patterns->lookup->keys;
	bool by_table = RF_ONE_OF(patterns->method, "str", "ip", "int");
	const char *result = by_table ? rf_probe_look_up(request->probe, value, patterns->lookup) : NULL;

	if (by_table && (!patterns->caseless || !rf_value_is_literal(value)))
		return result;
	for (size_t i = 0; i < keys->len && !result; i++)
		if (rf_probe_matches(request->probe, patterns->lookup->place, value,
				     pattern_regex(request->config, patterns, keys->pdata[i])))
			result = g_hash_table_lookup(patterns->lookup->results, keys->pdata[i]);
	return result;
}

static int longest_first(const void *a, const void *b)
{
	return (int)strlen(*(const char *const *)b) - (int)strlen(*(const char *const *)a);
}

/* Reads the file of a converter such as map, map_beg or map_str_int, whose second word says how keys are matched. */
static bool read_map(rf_config *config, struct call *call, struct rf_place place, GError **error)
{
	g_auto(GStrv) words = g_strsplit(call->name, "_", 3);
	const GPtrArray *lines = rf_haproxy_read_lines(config, call->arguments[0], place, error);

	call->map.method = rf_config_printf(config, "%s", words[1] ? words[1] : "str");
	call->map.lookup = rf_lookup_new(config, place);
	for (size_t i = 0; lines && i < lines->len; i++) {
		const char *line = lines->pdata[i];
		size_t length = strcspn(line, " \t");
		rf_lookup_add(call->map.lookup, rf_config_printf(config, "%.*s", (int)length, line),
			      line + length + strspn(line + length, " \t"));
	}
	if (g_str_equal(call->map.method, "beg"))
		g_ptr_array_sort(call->map.lookup->keys, longest_first);
	return lines != NULL;
}

/* Reads `name(a,b)`, and returns what follows it. */
static const char *scan_call(rf_config *config, const char *text, struct call *call)
{
	size_t name_length = strcspn(text, "(,"), length = name_length;
	size_t inside = text[length] == '(' ? strcspn(text + length + 1, ")") : 0;
	g_autofree char *listed = g_strndup(text + length + (inside > 0), inside);
	g_auto(GStrv) arguments = g_strsplit(listed, ",", G_N_ELEMENTS(call->arguments));

	length += inside + strcspn(text + length + inside + (inside > 0), ",") + (inside > 0);
	call->text = rf_config_printf(config, "%.*s", (int)length, text);
	call->name = rf_config_printf(config, "%.*s", (int)name_length, text);
	for (size_t i = 0; i < G_N_ELEMENTS(call->arguments); i++)
		call->arguments[i] = i < g_strv_length(arguments) ? rf_config_printf(config, "%s", arguments[i]) : "";
	return text + length;
}

const rf_haproxy_expression *rf_haproxy_expression_new(rf_config *config, const char *text, struct rf_place place,
						       GError **error)
{
	rf_haproxy_expression *expression = rf_config_new0(config, rf_haproxy_expression);

	*expression = (rf_haproxy_expression){ place, rf_config_list(config) };
	do {
		struct call *call = rf_config_new0(config, struct call);
		text = scan_call(config, text, call);
		g_ptr_array_add(expression->calls, call);
		if (expression->calls->len > RF_CONFIG_MAX_DEPTH) {
			rf_fail_in(error, place, "this sample has over %d converters", RF_CONFIG_MAX_DEPTH);
			return NULL;
		}
		if (g_str_has_prefix(call->name, "map") && !read_map(config, call, place, error))
			return NULL;
	} while (*text++ == ',');
	return expression;
}

static const char *attribute_of(rf_config *config, const struct call *call)
{
	if (RF_ONE_OF(call->name, "hdr", "req.hdr", "req.fhdr", "hdr_ip", "req.hdr_ip"))
		return g_ascii_strcasecmp(call->arguments[0], "host") ? rf_header_attribute(config, call->arguments[0])
								      : RF_HOST;
	if (RF_ONE_OF(call->name, "path", "url", "pathq", "capture.req.uri"))
		return RF_PATH;
	if (RF_ONE_OF(call->name, "ssl_fc_sni", "req.ssl_sni"))
		return RF_HOST;
	if (g_str_equal(call->name, "http_auth_bearer"))
		return RF_HEADER "authorization";
	return g_str_equal(call->name, "src")		   ? RF_ADDRESS
	       : g_str_equal(call->name, "http_auth_user") ? RF_USER
							   : call->text;
}

const char *rf_haproxy_attribute(rf_config *config, const char *fetch)
{
	struct call call;

	scan_call(config, fetch, &call);
	return attribute_of(config, &call);
}

static struct rf_haproxy_sample value_of(const char *value)
{
	return (struct rf_haproxy_sample){ .value = value };
}

/*
 * Reads the counter with whose name the fetch's `name` ends. If `slot` is negative, the slot that tracks the key and
 * the table of `wanted` is meant.
 */
static struct rf_haproxy_sample read_counter(struct rf_haproxy_request *request, struct rf_place place,
					     const char *name, int slot, struct rf_haproxy_slot wanted)
{
	int counter = 0;

	while (counter < RF_HAPROXY_COUNTERS && !g_str_has_suffix(name, counter_names[counter]))
		counter++;
	/* The usual way to flag an abuser: the increment is always true. */
	if (strstr(name, "_inc_gpc"))
		return value_of("1");
	if (counter == RF_HAPROXY_COUNTERS) {
		rf_config_note(request->config, place, "%s is not modelled, so what it limits is left out", name);
		return value_of("");
	}
	for (int i = 0; i < RF_HAPROXY_SLOTS; i++) {
		const struct rf_haproxy_slot *tracked = &request->slots[i];
		const char *key = slot >= 0 ? request->slots[slot].key : wanted.key;
		if (tracked->table && g_strcmp0(tracked->key, key) == 0 &&
		    (*wanted.table ? g_str_equal(tracked->table, wanted.table) : i == slot))
			return (struct rf_haproxy_sample){ NULL, i, 1, (enum rf_haproxy_counter)counter,
							   -tracked->only_read };
	}
	/* A request that is not yet tracked is not in the count that it reads, hence the offset of -1. */
	for (int i = RF_HAPROXY_SLOTS - 1; slot < 0 && *wanted.key && i >= RF_HAPROXY_SLOTS / 2; i--) {
		if (request->slots[i].table)
			continue;
		request->slots[i] = (struct rf_haproxy_slot){ wanted.table, wanted.key, .only_read = true };
		return (struct rf_haproxy_sample){ NULL, i, 1, (enum rf_haproxy_counter)counter, -1 };
	}
	return value_of("");
}

static struct rf_haproxy_sample fetch_counter(struct rf_haproxy_request *request, const struct call *call,
					      struct rf_place place)
{
	bool numbered = g_str_has_prefix(call->name, "sc") && g_ascii_isdigit(call->name[2]);
	const char *table = call->arguments[g_str_has_prefix(call->name, "sc_")];
	int64_t slot = numbered ? call->name[2] - '0' : 0;

	if (!g_str_has_prefix(call->name, "sc"))
		return read_counter(request, place, call->name, -1,
				    (struct rf_haproxy_slot){ *table ? table : request->proxy,
							      rf_probe_attribute(request->probe, RF_ADDRESS) });
	if (!numbered)
		rf_config_number(call->arguments[0], 0, RF_HAPROXY_SLOTS - 1, &slot);
	if (g_str_has_suffix(call->name, "_tracked"))
		return value_of(slot < RF_HAPROXY_SLOTS && request->slots[slot].table ? "1" : "0");
	return read_counter(request, place, call->name, (int)slot, (struct rf_haproxy_slot){ table });
}

static struct rf_haproxy_sample variable(const struct rf_haproxy_request *request, const char *name,
					 const char *otherwise)
{
	const struct rf_haproxy_sample *sample = g_hash_table_lookup(request->variables, name);

	return sample ? *sample : value_of(otherwise);
}

static struct rf_haproxy_sample fetch(struct rf_haproxy_request *request, const struct call *call,
				      struct rf_place place)
{
	rf_probe *probe = request->probe;
	const char *attribute = attribute_of(request->config, call);

	if (rf_haproxy_reads_counter(call->name))
		return fetch_counter(request, call, place);
	if (RF_ONE_OF(call->name, "str", "int", "bool"))
		return value_of(call->arguments[0]);
	if (RF_ONE_OF(call->name, "always_true", "always_false"))
		return value_of(g_str_equal(call->name, "always_true") ? "1" : "0");
	if (RF_ONE_OF(call->name, "be_id", "fe_id", "be_name", "fe_name"))
		return value_of(request->proxy);
	if (g_str_equal(call->name, "var"))
		return variable(request, call->arguments[0], call->arguments[1]);
	if (g_str_has_prefix(call->name, "base"))
		return value_of(rf_config_printf(request->config, "%s%s%s", rf_probe_attribute(probe, RF_HOST),
						 rf_probe_attribute(probe, RF_PATH),
						 strchr(call->name, '+') ? rf_probe_attribute(probe, RF_ADDRESS) : ""));
	if (g_hash_table_contains(request->variables, attribute))
		return variable(request, attribute, "");
	return value_of(rf_probe_attribute(probe, attribute));
}

/* Whether the sample is a counter or a number. A number is parsed into `offset`. */
static bool is_numeric(struct rf_haproxy_sample *sample)
{
	return !sample->value ||
	       g_ascii_string_to_signed(sample->value, 10, -MOST_NUMBER, MOST_NUMBER, &sample->offset, NULL);
}

static struct rf_haproxy_sample add(struct rf_haproxy_request *request, struct rf_haproxy_sample left,
				    const struct call *call)
{
	struct rf_haproxy_sample right = variable(request, call->arguments[0], call->arguments[0]);
	int sign = g_str_equal(call->name, "sub") ? -1 : 1;

	if (!is_numeric(&left) || !is_numeric(&right) || (!left.value && !right.value))
		return value_of("");
	struct rf_haproxy_sample sum = left.value ? right : left;
	sum.sign *= left.value ? sign : 1;
	sum.offset = CLAMP(left.offset + sign * right.offset, -MOST_NUMBER, MOST_NUMBER);
	return sum.value ? value_of(rf_config_printf(request->config, "%" G_GINT64_FORMAT, sum.offset)) : sum;
}

static struct rf_haproxy_sample convert(struct rf_haproxy_request *request, struct rf_haproxy_sample input,
					const struct call *call, struct rf_place place)
{
	const char *const *arguments = call->arguments;

	if (RF_ONE_OF(call->name, "add", "sub"))
		return add(request, input, call);
	if (!input.value) {
		rf_config_note(request->config, place, "%s on a counter is not modelled, so what it limits is left out",
			       call->name);
		return value_of("");
	}
	if (g_str_has_prefix(call->name, "table_"))
		return read_counter(
			request, place, call->name, -1,
			(struct rf_haproxy_slot){ *arguments[0] ? arguments[0] : request->proxy, input.value });
	if (call->map.lookup) {
		const char *result = rf_haproxy_match(request, input.value, &call->map);
		return value_of(result ? result : arguments[1]);
	}
	if (g_str_equal(call->name, "concat")) {
		const char *middle = variable(request, arguments[1], "").value;
		return value_of(rf_config_printf(request->config, "%.*s%s%.*s%s", MOST_VALUE_BYTES, input.value,
						 arguments[0], MOST_VALUE_BYTES, middle ? middle : "", arguments[2]));
	}
	if (!RF_ONE_OF(call->name, "lower", "upper", "hex", "base64", "sha1", "sha2", "digest", "crc32", "xxh32",
		       "xxh64", "xxh3") &&
	    !rf_value_is_literal(input.value))
		rf_config_note(request->config, place,
			       "the converter %s is not modelled: the whole value is used instead", call->name);
	return input;
}

struct rf_haproxy_sample rf_haproxy_expression_evaluate(const rf_haproxy_expression *expression,
							struct rf_haproxy_request *request)
{
	struct rf_haproxy_sample sample = fetch(request, expression->calls->pdata[0], expression->place);

	for (size_t i = 1; i < expression->calls->len && (!sample.value || *sample.value); i++)
		sample = convert(request, sample, expression->calls->pdata[i], expression->place);
	return sample;
}
