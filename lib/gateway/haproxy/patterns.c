/* Turns HAProxy's ways of matching into questions about a probe: look-ups, path tests, sites and regexes. */
#include "gateway/haproxy/patterns.h"

#define PLAIN_TEXT "((?:[-\\w/~%]|\\\\[-./])*)"

struct rf_haproxy_patterns *rf_haproxy_patterns_new(rf_config *config, struct rf_place place, const char *method)
{
	struct rf_haproxy_patterns *patterns = rf_config_new0(config, struct rf_haproxy_patterns);

	*patterns = (struct rf_haproxy_patterns){ method, .lookup = rf_lookup_new(config, place),
						  .entries = rf_config_list(config), .files = rf_config_list(config),
						  .served = rf_config_table(config) };
	patterns->lookup->origin = patterns;
	return patterns;
}

void rf_haproxy_patterns_add(rf_config *config, struct rf_haproxy_patterns *patterns, struct rf_haproxy_entry entry)
{
	rf_lookup_add(patterns->lookup, entry.key, entry.value);
	g_ptr_array_add(patterns->entries, rf_config_keep(config, g_memdup2(&entry, sizeof(entry)), g_free));
}

static int longest_first(const void *a, const void *b)
{
	return (int)strlen(*(const char *const *)b) - (int)strlen(*(const char *const *)a);
}

bool rf_haproxy_patterns_read(rf_config *config, struct rf_haproxy_patterns *patterns, const char *name,
			      struct rf_place from, GError **error)
{
	const GPtrArray *lines = rf_haproxy_read_lines(config, name, from, error);

	g_ptr_array_add(patterns->files, (void *)rf_haproxy_path(config, name, from));
	for (size_t i = 0; lines && i < lines->len; i++) {
		const struct rf_haproxy_file_line *line = lines->pdata[i];
		size_t length = patterns->is_map ? strcspn(line->text, " \t") : strlen(line->text);
		const char *rest = line->text + length;

		rf_haproxy_patterns_add(
			config, patterns,
			(struct rf_haproxy_entry){ rf_config_printf(config, "%.*s", (int)length, line->text),
						   patterns->label ? patterns->label : rest + strspn(rest, " \t"),
						   line->place,
						   .extent = { line->begin, line->begin + strlen(line->text) } });
	}
	if (patterns->is_map && g_str_equal(patterns->method, "beg"))
		g_ptr_array_sort(patterns->lookup->keys, longest_first);
	return lines != NULL;
}

static const char *pattern_regex(rf_config *config, const char *method, bool caseless, const char *pattern)
{
	static const struct {
		const char *method, *before, *after;
	} forms[] = { { "str", "^", "$" },
		      { "beg", "^", "" },
		      { "end", "", "$" },
		      { "sub", "", "" },
		      { "dir", "(?:^|/)", "(?:/|$)" },
		      { "dom", "(?:^|[./:])", "(?:[./:]|$)" } };
	const char *flags = caseless ? "(?i)" : "";
	g_autofree char *bare = g_strdup(pattern);

	if (g_str_equal(method, "dir"))
		g_strdelimit(g_strstrip(g_strdelimit(bare, "/", ' ')), " ", '/');
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		if (g_str_equal(forms[i].method, method))
			return rf_config_printf(config, "%s%s%s%s", flags, forms[i].before,
						rf_regex_quote(config, bare), forms[i].after);
	return rf_config_printf(config, "%s%s", flags, pattern);
}

static const char *replace_all(rf_config *config, const char *text, const char *pattern, const char *replacement)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);

	return rf_config_keep(config, g_regex_replace(regex, text, -1, 0, replacement, 0, NULL), g_free);
}

/* The host with wildcards that a regex of plain text and `.*` spells; else NULL. */
static const char *wildcard_of_regex(rf_config *config, const char *regex)
{
	const char *text = replace_all(config, regex, "^\\(\\?i\\)|\\((?:\\?:)?:(?:\\\\d|\\[0-9\\])[+*]\\)\\?", "");

	if (!g_regex_match_simple("^\\^?(?:[-\\w]|\\\\[-.]|\\.[*+]?)+\\$?$", text, G_REGEX_RAW, 0))
		return NULL;
	text = rf_config_printf(config, "%s%s%s", *text == '^' ? "" : "*", text,
				g_str_has_suffix(text, "$") ? "" : "*");
	return replace_all(config, replace_all(config, text, "(?<!\\\\)\\.[*+]", "*"), "[\\\\^$]", "");
}

/* Returns false if the pattern cannot be written with wildcards. A policy's hosts have no port. */
static bool add_hosts(rf_config *config, struct rf_lookup *hosts, const char *method, const char *pattern,
		      const char *result)
{
	static const char *const forms[][3] = { { "str", "", "" },   { "beg", "", "*" },    { "end", "*", "" },
						{ "sub", "*", "*" }, { "dom", "", "" },	    { "dom", "*.", "" },
						{ "dom", "", ".*" }, { "dom", "*.", ".*" }, { "reg", "", "" } };
	const char *text = g_str_equal(method, "reg") ? wildcard_of_regex(config, pattern) : pattern;
	g_autofree char *name = text ? g_ascii_strdown(text, (gssize)strcspn(text, ":")) : NULL;
	bool added = false;

	for (size_t i = 0; name && i < G_N_ELEMENTS(forms); i++) {
		if (!g_str_equal(forms[i][0], method))
			continue;
		const char *bare = name + (*forms[i][0] == 'd' && *name == '.');
		rf_lookup_add(
			hosts,
			rf_config_printf(config, "%s%s%s", forms[i][1], bare, strchr(text, ':') ? "" : forms[i][2]),
			result);
		added = true;
	}
	return added;
}

/* NULL unless every pattern can be written with wildcards. */
static struct rf_lookup *hosts_of(rf_config *config, struct rf_haproxy_patterns *patterns)
{
	const struct rf_lookup *lookup = patterns->lookup;
	struct rf_lookup *hosts = patterns->hosts ? patterns->hosts : rf_lookup_new(config, lookup->place);

	for (size_t i = 0; !patterns->hosts && i < lookup->keys->len; i++)
		if (!add_hosts(config, hosts, patterns->method, lookup->keys->pdata[i],
			       g_hash_table_lookup(lookup->results, lookup->keys->pdata[i])))
			return NULL;
	return patterns->hosts = hosts;
}

/* Whether the patterns treat a host alike with a port and without. */
static bool allows_port(const struct rf_haproxy_patterns *patterns)
{
	const GPtrArray *keys = patterns->lookup->keys;
	size_t with_port = 0;

	for (size_t i = 0; i < keys->len; i++)
		with_port += strchr(keys->pdata[i], ':') != NULL;
	if (g_str_equal(patterns->method, "reg"))
		return with_port == keys->len;
	return RF_ONE_OF(patterns->method, "str", "end") ? with_port * 2 == keys->len : with_port == 0;
}

static const char *match_host(struct rf_haproxy_request *request, const struct rf_haproxy_patterns *patterns)
{
	const char *host = request->import->site->host;
	const GPtrArray *keys = patterns->hosts->keys;

	/* The look-up makes each key a site. Nothing is gained by that where the host is known already. */
	if (!*host || strchr(host, '*'))
		rf_probe_look_up(request->probe, request->host, patterns->hosts);
	if (g_str_equal(patterns->method, "str"))
		return g_hash_table_lookup(patterns->hosts->results, host);
	for (size_t i = 0; i < keys->len; i++)
		if (rf_host_matches(keys->pdata[i], host))
			return g_hash_table_lookup(patterns->hosts->results, keys->pdata[i]);
	if (*host == '*' && !g_str_has_suffix(host, "*") && RF_ONE_OF(patterns->method, "beg", "sub"))
		rf_haproxy_note(request, "a host under %s is taken not to match this rule's other pattern of hosts",
				host);
	return NULL;
}

/* The plain text before the path, if the value is no more than that and the path; else NULL. */
static const char *text_before_path(struct rf_haproxy_request *request, const char *value)
{
	const char *path = request->path;

	if (!g_str_has_suffix(value, path))
		return NULL;
	const char *before = rf_config_printf(request->config, "%.*s", (int)(strlen(value) - strlen(path)), value);
	return rf_value_is_literal(before) ? before : NULL;
}

/* Tests a path that is now `added`, followed by what the logged path has after `removed`. */
static bool test_rewritten(struct rf_haproxy_request *request, const char *added, const char *removed,
			   enum rf_path_kind kind, bool caseless, const char *text)
{
	int (*compare)(const char *, const char *, size_t) = caseless ? g_ascii_strncasecmp : strncmp;
	size_t length = strlen(added);

	if (kind == RF_PATH_PREFIX && compare(added, text, strlen(text)) == 0)
		return true;
	if (compare(text, added, length) != 0)
		return false;
	const char *logged = rf_config_printf(request->config, "%s%s", removed ? removed : "", text + length);
	return *logged == '/' &&
	       rf_probe_path(request->probe, request->line->place, RF_PATH_REGEX,
			     pattern_regex(request->config, kind == RF_PATH_PREFIX ? "beg" : "str", caseless, logged));
}

/* Matches `base` against a pattern such as example.com/api. */
static bool base_matches(struct rf_haproxy_request *request, struct rf_haproxy_sample sample, const char *method,
			 bool caseless, const char *pattern)
{
	const char *slash = strchr(pattern, '/'), *host = request->host;
	const char *name = rf_config_printf(request->config, "%.*s", (int)(slash - pattern), pattern);
	const char *added = text_before_path(request, sample.value + strlen(host));

	return rf_probe_equals(request->probe, request->line->place, host, name) &&
	       test_rewritten(request, added, sample.removed_prefix, *method == 'b' ? RF_PATH_PREFIX : RF_PATH_EXACT,
			      caseless, slash);
}

static bool matches(struct rf_haproxy_request *request, struct rf_haproxy_sample sample, const char *method,
		    bool caseless, const char *pattern)
{
	const char *added = text_before_path(request, sample.value), *host = request->host;
	bool is_anchored = RF_ONE_OF(method, "str", "beg");
	bool is_rewritten = added && (sample.removed_prefix || *added == '/');

	if (is_anchored && strchr(pattern, '/') && g_str_has_prefix(sample.value, host) &&
	    text_before_path(request, sample.value + strlen(host)))
		return base_matches(request, sample, method, caseless, pattern);
	if (is_rewritten && is_anchored)
		return test_rewritten(request, added, sample.removed_prefix,
				      *method == 'b' ? RF_PATH_PREFIX : RF_PATH_EXACT, caseless, pattern);
	if (is_rewritten && !(g_str_equal(method, "end") && !strchr(pattern, '/')))
		rf_haproxy_note(request, "this rule tests a rewritten path, but the policy tests the path in the log");
	return rf_probe_matches(request->probe, request->line->place,
				is_rewritten ? sample.value + strlen(added) : sample.value,
				pattern_regex(request->config, method, caseless, pattern));
}

static const char *look_up(struct rf_haproxy_request *request, const char *value, struct rf_haproxy_patterns *patterns)
{
	struct rf_haproxy_hit hit = { patterns, rf_probe_look_up(request->probe, value, patterns->lookup) };

	g_array_append_val(request->hits, hit);
	return hit.result;
}

const char *rf_haproxy_match(struct rf_haproxy_request *request, struct rf_haproxy_sample sample,
			     struct rf_haproxy_patterns *patterns)
{
	const GPtrArray *keys = patterns->lookup->keys;
	const char *path = request->path;
	bool has_path = g_str_has_suffix(sample.value, path), caseless = patterns->caseless || sample.is_folded;
	bool is_plain_path = has_path && g_str_equal(sample.value, path) && !sample.removed_prefix && !caseless;

	if (sample.is_hashed) {
		rf_probe_cannot_tell(request->probe, request->line->place, "a hashed or encoded value");
		return NULL;
	}
	if (sample.changed_by && rf_probe_is_final(request->probe))
		rf_config_note(request->config, sample.changed_by->place,
			       "this rewrite is not modelled: later rules are taken to see the request as it came");
	if (sample.has_port && !request->port_reader && !allows_port(patterns))
		request->port_reader = request->line;
	if (g_str_equal(sample.value, request->host) && hosts_of(request->config, patterns))
		return match_host(request, patterns);
	if (RF_ONE_OF(patterns->method, "ip", "int") ||
	    (g_str_equal(patterns->method, "str") &&
	     (has_path ? is_plain_path : !caseless || !rf_value_is_literal(sample.value))))
		return look_up(request, sample.value, patterns);
	for (size_t i = 0; i < keys->len; i++)
		if (is_plain_path && g_str_equal(patterns->method, "beg") && *(const char *)keys->pdata[i] == '/'
			    ? rf_probe_path(request->probe, request->line->place, RF_PATH_PREFIX, keys->pdata[i])
			    : matches(request, sample, patterns->method, caseless, keys->pdata[i]))
			return g_hash_table_lookup(patterns->lookup->results, keys->pdata[i]);
	return NULL;
}

/* Replaces the prefix of a path, and returns whether the path had it. */
static bool replace_prefix(struct rf_haproxy_request *request, struct rf_haproxy_sample *path, const char *prefix,
			   const char *replacement)
{
	const char *added = text_before_path(request, path->value);
	size_t common = MIN(strlen(added), strlen(prefix));

	if (!g_str_equal(prefix, "/") || *added || path->removed_prefix)
		if (!test_rewritten(request, added, path->removed_prefix, RF_PATH_PREFIX, false, prefix))
			return false;
	path->removed_prefix = rf_config_printf(request->config, "%s%s",
						path->removed_prefix ? path->removed_prefix : "", prefix + common);
	path->value = rf_config_printf(request->config, "%s%s", replacement, path->value + common);
	return true;
}

/* The groups of `pattern` in the text, each without its backslashes. NULL if it does not match. */
static GStrv groups_in(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	GStrv groups = g_regex_match(regex, text, 0, &match) ? g_match_info_fetch_all(match) : NULL;

	for (char **group = groups; group && *group; group++) {
		GString *plain = g_string_new(*group);
		g_string_replace(plain, "\\", "", 0);
		g_free(*group);
		*group = g_string_free(plain, false);
	}
	return groups;
}

bool rf_haproxy_substitute_prefix(struct rf_haproxy_request *request, struct rf_haproxy_sample *path, const char *regex,
				  const char *replacement)
{
	g_auto(GStrv) groups = groups_in("^\\^" PLAIN_TEXT "((?:/\\?)?)$", regex);

	if (!groups || strchr(replacement, '\\') || !text_before_path(request, path->value))
		return false;
	if (!*groups[2] ||
	    !replace_prefix(request, path, rf_config_printf(request->config, "%s/", groups[1]), replacement))
		replace_prefix(request, path, groups[1], replacement);
	return true;
}

void rf_haproxy_replace_path(struct rf_haproxy_request *request, struct rf_haproxy_sample *path, const char *regex,
			     const char *replacement)
{
	/* The usual forms: ^/api/(.*) /\1, ^/api(/.*)$ \1 and /api(/)?(.*) /\2. */
	g_auto(GStrv) from = groups_in("^\\^?" PLAIN_TEXT "(/\\?|\\(/\\)\\?|)\\((/?)\\.\\*\\)\\$?$", regex);
	g_auto(GStrv) to = groups_in("^([-\\w/.~]*)\\\\([12])$", replacement);

	if (from && to && *to[2] == (*from[2] == '(' ? '2' : '1') && text_before_path(request, path->value)) {
		const char *added = rf_config_printf(request->config, "%s%s", to[1], from[3]);
		const char *with_slash = rf_config_printf(request->config, "%s/", from[1]);

		if (((*from[2] || *from[3]) && replace_prefix(request, path, with_slash, added)) ||
		    (!*from[3] && replace_prefix(request, path, from[1], added)) || *regex == '^')
			return;
	}
	if (!matches(request, *path, "reg", false, regex))
		return;
	if (strpbrk(replacement, "\\%"))
		path->changed_by = request->line;
	else
		*path = (struct rf_haproxy_sample){ replacement };
}
