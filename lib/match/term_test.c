/* Knows what a value means for each role: a wildcard, a network, a class of statuses, or a span of time. */
#include "match/term_test.h"

#include "log/text/address.h"
#include "secret/secret.h"

static bool add_span(rf_term_test *test, const char *value, const rf_zone *zone, GError **error)
{
	struct rf_span span;
	if (!rf_parse_span(value, zone, &span, error))
		return false;
	g_array_append_val(test->spans, span);
	return span.begin_us < span.end_us || rf_fail(error, "'%s' does not end after it begins", value);
}

bool rf_statuses_add(bool statuses[RF_STATUS_LIMIT], const char *value, GError **error)
{
	size_t digits = strspn(value, G_CSET_DIGITS);
	const char *rest = value + digits;
	bool is_class = g_str_equal(rest, "*") ? digits < 3 : strlen(value) == 3 && strspn(rest, "xX") == strlen(rest);
	if (*value && (!is_class || *value == '0'))
		return rf_fail(error, "'%s' is not a status (write it like 404 or 5xx)", value);
	statuses[0] |= !*value;
	for (unsigned status = 100; *value && status < RF_STATUS_LIMIT; status++)
		statuses[status] |= strncmp(rf_words_printf("%u", status).text, value, digits) == 0;
	return true;
}

static bool add_verdict(rf_term_test *test, const char *value, GError **error)
{
	for (size_t verdict = 0; verdict < G_N_ELEMENTS(rf_logged_names); verdict++)
		if (g_ascii_strcasecmp(value, verdict ? rf_logged_names[verdict] : "") == 0)
			return test->by_number[verdict] = true;
	return rf_fail(error, "'%s' is not a verdict (write passed, delayed, refused, dry-delayed or dry-refused)",
		       value);
}

static void add_plain(rf_term_test *test, struct rf_str text, bool is_prefix)
{
	test->is_plain &= test->plain_count < RF_MOST_PLAIN_VALUES;
	if (!test->is_plain)
		return;
	text.ptr = g_string_chunk_insert_len(test->texts, text.ptr, (gssize)text.len);
	test->plain[test->plain_count++] = (struct rf_plain_value){ text, is_prefix };
}

static void add_whole_name(rf_term_test *test, const char *name)
{
	if (rf_names_find(test->names, rf_str_of(name)) == RF_NO_NAME)
		add_plain(test, rf_str_of(name), false);
	rf_names_add(test->names, rf_str_of(name));
}

/* A name may be logged in either Unicode form, and kept as its fingerprint. A shortened key has the start of that. */
static void add_spellings(rf_term_test *test, const char *name)
{
	add_whole_name(test, name);
	for (GNormalizeMode form = G_NORMALIZE_NFD; form <= G_NORMALIZE_NFC; form++) {
		g_autofree char *spelling = g_utf8_normalize(name, -1, form);
		add_whole_name(test, spelling ? spelling : name);
	}
	if (*name)
		add_whole_name(test, rf_fingerprint(rf_str_of(name)).text);
	const char *digits = rf_shortened_digits(name);
	if (digits) {
		add_whole_name(test, rf_words_printf(RF_FINGERPRINT_PREFIX "%s", digits).text);
		test->shortened_bytes = strlen(RF_FINGERPRINT_PREFIX) + strlen(digits);
	}
	test->lists_fingerprints |= digits || g_str_has_prefix(name, RF_FINGERPRINT_PREFIX);
}

static bool is_path(const rf_term_test *test)
{
	return test->field == RF_FIELD_PATH || test->field == RF_FIELD_ROUTE;
}

static bool ignores_case(const rf_term_test *test)
{
	return test->field == RF_FIELD_METHOD || test->field == RF_FIELD_TIER;
}

/* Refuses a value that could never match, since a limit or a filter with it would silently do nothing. */
static bool check_name(const rf_term_test *test, const char *value, GError **error)
{
	struct rf_network network;
	if (is_path(test) && strstr(value, "://") && !strchr("/*", *value))
		return rf_fail(error, "the path '%s' does not begin with / (give its host under host)", value);
	if (is_path(test) && strchr(value, '?'))
		return rf_fail(error, "the path '%s' has a query, but paths are kept without one", value);
	if (test->field == RF_FIELD_HOST && strchr(value, '/'))
		return rf_fail(error, "'%s' is not a host (write it like api.example.com)", value);
	if (test->field == RF_FIELD_ADDRESS && strchr(value, '/') && !rf_parse_network(rf_str_of(value), &network))
		return rf_fail(error, "'%s' is not a network (write it like 10.0.0.0/8)", value);
	return true;
}

static void add_name(rf_term_test *test, const char *value, GString *pattern)
{
	struct rf_str text = rf_str_of(value);
	struct rf_network network;
	bool is_masked_role = test->field == RF_FIELD_CALLER || test->field == RF_FIELD_ADDRESS;
	bool is_network = is_masked_role && strpbrk(value, "/:") && rf_parse_network(text, &network);
	const char *wildcard = strpbrk(value, is_path(test) ? "*{" : "*");
	if (is_masked_role && (wildcard || (is_network && strchr(value, '/'))))
		test->needs_real_names = g_string_chunk_insert(test->texts, value);
	if (is_network)
		g_array_append_val(test->networks, network);
	if (!wildcard)
		add_spellings(test, value);
	bool has_pseudonym = (is_path(test) || test->field == RF_FIELD_AGENT) && rf_find_key(text).len > 0;
	if (wildcard || has_pseudonym || ignores_case(test))
		rf_append_wildcards(g_string_append(pattern, pattern->len ? "|" : ""), value, is_path(test));
	if (wildcard && g_str_equal(wildcard, "*"))
		add_plain(test, rf_str_between(value, wildcard), true);
	else if (wildcard)
		test->is_plain = false;
	test->is_plain &= !is_network && !has_pseudonym && !ignores_case(test) && !test->lists_fingerprints;
}

/* The value as the reader of logs would spell it, so that its fingerprint is the same too. */
static struct rf_str logged_spelling(enum rf_field field, struct rf_str value, struct rf_arena *arena)
{
	if (field == RF_FIELD_HOST)
		return rf_host_name(value, arena);
	if (field != RF_FIELD_CALLER && field != RF_FIELD_ADDRESS)
		return value;
	struct rf_str padded = { memcpy(rf_arena_take(arena, value.len + 1), value.ptr, value.len), value.len };
	return memchr(value.ptr, '/', value.len) ? value : rf_without_bearer(rf_address_spelling(padded, arena));
}

static bool add_value(rf_term_test *test, const char *value, const rf_zone *zone, GString *pattern, GError **error)
{
	if (test->field == RF_FIELD_ARRIVAL)
		return add_span(test, value, zone, error);
	if (test->field == RF_FIELD_STATUS)
		return rf_statuses_add(test->by_number, value, error);
	if (test->field == RF_FIELD_LOGGED)
		return add_verdict(test, value, error);
	if (!rf_field_is_named(test->field))
		return rf_fail(error, "requests cannot be chosen by their %s (try host, path, caller, status or time)",
			       test->role);
	if (!check_name(test, value, error))
		return false;
	g_auto(rf_arena) arena = { 0 };
	struct rf_str name = logged_spelling(test->field, rf_str_of(value), &arena);
	g_autofree char *spelled = g_strndup(name.ptr, name.len);
	add_name(test, spelled, pattern);
	return true;
}

rf_term_test *rf_term_test_new(const struct rf_match_term *term, const char *const *own_roles, const rf_zone *zone,
			       GError **error)
{
	g_autoptr(rf_term_test) test = g_new(rf_term_test, 1);
	*test = (rf_term_test){ .field = rf_field_named(term->role, own_roles),
				.role = term->role,
				.is_plain = true,
				.names = rf_names_new(),
				.networks = g_array_new(false, false, sizeof(struct rf_network)),
				.spans = g_array_new(false, false, sizeof(struct rf_span)),
				.texts = g_string_chunk_new(64) };
	g_autoptr(GString) pattern = g_string_new(NULL);
	for (char **value = term->values; *value; value++)
		if (!add_value(test, *value, zone, pattern, error))
			return NULL;
	if (pattern->len > 0) {
		test->pattern = rf_pattern_compile(pattern->str,
						   PCRE2_DUPNAMES | (ignores_case(test) ? PCRE2_CASELESS : 0), error);
		if (!test->pattern)
			return NULL;
	}
	return g_steal_pointer(&test);
}

void rf_term_test_free(rf_term_test *test)
{
	if (!test)
		return;
	rf_names_free(test->names);
	pcre2_code_free(test->pattern);
	g_array_unref(test->networks);
	g_array_unref(test->spans);
	g_string_chunk_free(test->texts);
	g_free(test);
}

bool rf_match_term_check(const struct rf_match_term *term, GError **error)
{
	g_autoptr(rf_term_test) test = rf_term_test_new(term, NULL, NULL, error);
	return test != NULL;
}

static bool is_in_network(const GArray *networks, struct rf_str name)
{
	struct rf_network host;
	if (networks->len == 0 || !rf_parse_network(name, &host))
		return false;
	for (guint i = 0; i < networks->len; i++)
		if (rf_network_contains(&g_array_index(networks, struct rf_network, i), &host))
			return true;
	return false;
}

static bool lists_fingerprint_of(const rf_term_test *test, struct rf_str name)
{
	struct rf_words fingerprint = rf_fingerprint(name);
	return rf_names_find(test->names, rf_str_of(fingerprint.text)) != RF_NO_NAME ||
	       (test->shortened_bytes &&
		rf_names_find(test->names, (struct rf_str){ fingerprint.text, test->shortened_bytes }) != RF_NO_NAME);
}

bool rf_term_matches_name(const rf_term_test *test, struct rf_str name, rf_pattern_scratch *scratch)
{
	if (test->is_plain)
		return rf_term_matches_plain(test, name);
	name.ptr = name.len ? name.ptr : "";
	return rf_names_find(test->names, name) != RF_NO_NAME || is_in_network(test->networks, name) ||
	       (test->pattern && rf_pattern_matches(test->pattern, name, scratch)) ||
	       (test->lists_fingerprints && name.len > 0 && lists_fingerprint_of(test, name));
}

bool rf_term_matches_time(const rf_term_test *test, int64_t time_us)
{
	for (guint i = 0; i < test->spans->len; i++) {
		struct rf_span span = g_array_index(test->spans, struct rf_span, i);
		if (time_us >= span.begin_us && time_us < span.end_us)
			return true;
	}
	return false;
}
