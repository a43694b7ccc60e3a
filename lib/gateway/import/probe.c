/* Answers the questions that an importer puts to a probe, and keeps what the questions reveal. */
#include "gateway/config/networks.h"
#include "gateway/import/explore.h"

#include <inttypes.h>

struct rf_choices *rf_choices_new(rf_config *config, struct rf_place place)
{
	struct rf_choices *choices = rf_config_new0(config, struct rf_choices);

	*choices = (struct rf_choices){ place, rf_config_table(config), rf_config_list(config) };
	return choices;
}

void rf_choices_add(struct rf_choices *choices, const char *key, const char *outcome)
{
	if (g_hash_table_contains(choices->outcomes, key))
		return;
	g_hash_table_insert(choices->outcomes, (void *)key, (void *)outcome);
	g_ptr_array_add(choices->keys, (void *)key);
}

const char *rf_header_source(rf_config *config, const char *header)
{
	g_autofree char *name = g_ascii_strdown(header, -1);

	return rf_config_printf(config, RF_HEADER "%s", name);
}

const char *rf_key_source(rf_config *config, const char *key)
{
	const char *name = key + (*key == '$');

	if (RF_ONE_OF(name, RF_ADDRESS, "remote_addr", "binary_remote_addr", "src"))
		return RF_ADDRESS;
	if (RF_ONE_OF(name, RF_USER, "remote_user", "consumer"))
		return RF_USER;
	if (!g_str_has_prefix(name, "http_"))
		return *key == '$' ? rf_config_printf(config, "%s", key) : rf_header_source(config, key);
	g_autofree char *header = g_strdelimit(g_strdup(name + strlen("http_")), "_", '-');
	return rf_header_source(config, header);
}

const char *rf_source_words(rf_config *config, const char *source)
{
	if (g_str_has_prefix(source, RF_HEADER))
		return rf_config_printf(config, "the header %s", source + strlen(RF_HEADER));
	return rf_source_is_identity(source) && !g_str_equal(source, RF_USER)
		       ? source
		       : rf_config_printf(config, "the %s", source);
}

bool rf_source_is_identity(const char *source)
{
	return !RF_ONE_OF(source, RF_ADDRESS, RF_METHOD, RF_PATH, RF_HOST);
}

const char *rf_place_words(rf_config *config, struct rf_place place)
{
	return rf_config_printf(config, "%s:%" G_GINT64_FORMAT, place.file, place.line);
}

bool rf_value_is_known(const char *value)
{
	return !strstr(value, RF_MARK_OPEN);
}

GStrv rf_value_sources(const char *value)
{
	g_autoptr(GStrvBuilder) sources = g_strv_builder_new();

	for (const char *at = strstr(value, RF_MARK_OPEN); at; at = strstr(at + 1, RF_MARK_OPEN)) {
		g_autofree char *source = g_strndup(at + 1, strcspn(at + 1, RF_MARK_CLOSE));
		g_strv_builder_add(sources, source);
	}
	return g_strv_builder_end(sources);
}

static bool is_caller(const struct rf_exploration *exploration, const char *source)
{
	return g_strcmp0(source, exploration->caller) == 0;
}

static void remember(struct rf_exploration *exploration, GPtrArray *sources, const char *source)
{
	if (!rf_list_has(sources, source))
		g_ptr_array_add(sources, (void *)rf_config_printf(exploration->config, "%s", source));
}

/*
 * A field that is neither the caller nor part of a key can only serve as a condition. While the caller is being
 * sought it is taken as present, which shows where it leads; after that as absent, like most requests' fields.
 */
const char *rf_probe_field(rf_probe *probe, const char *source)
{
	struct rf_exploration *exploration = probe->exploration;

	exploration->steps++;
	exploration->asked_method |= g_str_equal(source, RF_METHOD);
	if (g_str_equal(source, RF_HOST))
		return exploration->import->host;
	if (rf_source_is_identity(source))
		remember(exploration, exploration->looked_up, source);
	if (is_caller(exploration, source) && probe->caller == RF_ANONYMOUS)
		return "";
	if (exploration->final && rf_source_is_identity(source) && !is_caller(exploration, source) &&
	    !rf_list_has(exploration->keyed, source)) {
		const char *words = rf_source_words(exploration->config, source);
		rf_config_note(
			exploration->config, (struct rf_place){ exploration->import->request->paths[0] },
			"the limits depend on %s, which a policy cannot test: this one is for requests without it",
			words);
		return "";
	}
	return rf_config_printf(exploration->config, RF_MARK_OPEN "%s" RF_MARK_CLOSE, source);
}

bool rf_probe_cannot_tell(rf_probe *probe, struct rf_place place, const char *what)
{
	if (probe->exploration->final)
		rf_config_note(probe->exploration->config, place,
			       "a policy cannot test %s: it is taken as not matching", what);
	return false;
}

static struct rf_path_test *find_test(struct rf_exploration *exploration, enum rf_path_kind kind, const char *text)
{
	const char *name = rf_config_printf(exploration->config, "%d%s", kind, text);
	void *test = NULL;

	if (!g_hash_table_lookup_extended(exploration->tests, name, NULL, &test)) {
		struct rf_path_test *made = rf_path_test_new(exploration->config, kind, text);
		test = made && made->kind != kind ? find_test(exploration, made->kind, made->text) : made;
		g_hash_table_insert(exploration->tests, (void *)name, test);
	}
	return test;
}

static bool is_ruled_out(const struct rf_exploration *exploration, const struct rf_path_test *test)
{
	for (size_t i = 0; i < exploration->failed->len; i++) {
		const struct rf_path_test *failed = exploration->failed->pdata[i];
		if (failed->kind == RF_PATH_PREFIX && g_str_has_prefix(test->stem, failed->text))
			return true;
	}
	return false;
}

bool rf_probe_path(rf_probe *probe, struct rf_place place, enum rf_path_kind kind, const char *text)
{
	struct rf_exploration *exploration = probe->exploration;
	struct rf_path_test *test = find_test(exploration, kind, text);

	exploration->steps++;
	if (!test)
		return rf_probe_cannot_tell(probe, place, "this regular expression, which does not compile");
	enum rf_tristate answer = test->assumed != RF_OPEN ? test->assumed : rf_path_answer(exploration->passed, test);
	if (answer == RF_OPEN && !exploration->open && !is_ruled_out(exploration, test))
		exploration->open = test;
	return answer == RF_YES;
}

/* Has the inquiry tell apart the values that `choices` lists. */
static void learn(struct rf_exploration *exploration, const char *source, struct rf_choices *choices)
{
	GPtrArray *known = g_hash_table_lookup(exploration->choices, source);

	if (!known) {
		known = rf_config_list(exploration->config);
		g_hash_table_insert(exploration->choices, (void *)rf_config_printf(exploration->config, "%s", source),
				    known);
	}
	if (!g_ptr_array_find(known, choices, NULL)) {
		g_ptr_array_add(known, choices);
		exploration->learned = true;
	}
}

const char *rf_choose_network(rf_config *config, struct rf_choices *choices, const struct rf_listed_network *network)
{
	if (!choices->by_network) {
		choices->by_network = rf_config_table(config);
		for (size_t i = choices->keys->len; i-- > 0;) {
			const char *bits = rf_network_bits(config, choices->keys->pdata[i]);
			if (bits)
				g_hash_table_insert(choices->by_network, (void *)bits,
						    g_hash_table_lookup(choices->outcomes, choices->keys->pdata[i]));
		}
	}
	return network ? rf_network_find(choices->by_network, network->bits, strlen(network->bits)) : NULL;
}

/* A value split around its first unknown field. The method is always known. */
struct subject {
	const char *before, *source; /* `source` is NULL if all is known */
	bool alone, last;
};

static struct subject split_value(rf_probe *probe, const char *value)
{
	rf_config *config = probe->exploration->config;
	g_autoptr(GString) text = g_string_new(value);

	g_string_replace(text, RF_MARK_OPEN RF_METHOD RF_MARK_CLOSE, probe->exploration->methods->pdata[probe->method],
			 0);
	g_auto(GStrv) parts = g_strsplit_set(text->str, RF_MARK_OPEN RF_MARK_CLOSE, 3);
	if (g_strv_length(parts) < 3)
		return (struct subject){ rf_config_printf(config, "%s", text->str) };
	return (struct subject){ rf_config_printf(config, "%s", parts[0]), rf_config_printf(config, "%s", parts[1]),
				 !*parts[0] && !*parts[2], !*parts[2] };
}

static const char *choose_path(rf_probe *probe, const char *before, const struct rf_choices *choices)
{
	for (size_t i = 0; i < choices->keys->len; i++) {
		const char *key = choices->keys->pdata[i];
		if (g_str_has_prefix(key, before) && key[strlen(before)] == '/' &&
		    rf_probe_path(probe, choices->place, RF_PATH_EXACT, key + strlen(before)))
			return g_hash_table_lookup(choices->outcomes, key);
	}
	return NULL;
}

const char *rf_probe_choose(rf_probe *probe, const char *value, struct rf_choices *choices)
{
	struct rf_exploration *exploration = probe->exploration;
	struct subject subject = split_value(probe, value);

	exploration->steps++;
	if (g_str_equal(value, RF_MARK_OPEN RF_METHOD RF_MARK_CLOSE))
		learn(exploration, RF_METHOD, choices);
	if (!subject.source)
		return g_hash_table_lookup(choices->outcomes, subject.before);
	if (subject.last && g_str_equal(subject.source, RF_PATH))
		return choose_path(probe, subject.before, choices);
	if (subject.alone)
		learn(exploration, subject.source, choices);
	if (subject.alone && g_str_equal(subject.source, RF_ADDRESS))
		return rf_choose_network(exploration->config, choices, exploration->addresses->pdata[probe->address]);
	if (subject.alone && is_caller(exploration, subject.source)) {
		const struct rf_caller_class *kind = exploration->callers->pdata[probe->caller];
		return kind->names->len ? g_hash_table_lookup(choices->outcomes, kind->names->pdata[0]) : NULL;
	}
	if (choices->keys->len > (unsigned)g_hash_table_contains(choices->outcomes, ""))
		rf_probe_cannot_tell(probe, choices->place,
				     rf_config_printf(exploration->config, "%s%s",
						      rf_source_words(exploration->config, subject.source),
						      subject.alone ? "" : " joined with other text"));
	return NULL;
}

static bool text_matches(rf_probe *probe, struct rf_place place, const char *text, const char *regex)
{
	const struct rf_path_test *test = find_test(probe->exploration, RF_PATH_REGEX, regex);

	if (!test)
		return rf_probe_cannot_tell(probe, place, "this regular expression, which does not compile");
	if (test->kind == RF_PATH_REGEX)
		return g_regex_match(test->regex, text, 0, NULL);
	return test->kind == RF_PATH_EXACT ? g_str_equal(text, test->text) : g_str_has_prefix(text, test->text);
}

/* `^POST:/orders` against a method and a path: the two halves meet at the first slash. */
static bool prefixed_path_matches(rf_probe *probe, struct rf_place place, const char *before, const char *regex)
{
	rf_config *config = probe->exploration->config;
	const char *slash = strchr(regex, '/');
	int length = slash ? (int)(slash - regex) - (slash > regex && slash[-1] == '\\') : (int)strlen(regex);
	const char *head = rf_config_printf(config, "%.*s", length, regex);

	if (!strchr(head, '^') || strchr(head, '.') || rf_regex_branches(regex))
		return rf_probe_cannot_tell(probe, place, "this pattern on a path joined with other text");
	if (!slash)
		return text_matches(probe, place, rf_config_printf(config, "%s/", before), regex);
	return text_matches(probe, place, before, rf_config_printf(config, "%s$", head)) &&
	       rf_probe_path(probe, place, RF_PATH_REGEX,
			     rf_config_printf(config, "%s^%s", g_str_has_prefix(regex, "(?i)") ? "(?i)" : "", slash));
}

/* The names that a regex spells out, as a look-up; NULL if it is a true pattern. */
static struct rf_choices *spelled_choices(struct rf_exploration *exploration, struct rf_place place, const char *regex)
{
	void *choices = NULL;

	if (!g_hash_table_lookup_extended(exploration->regexes, regex, NULL, &choices)) {
		GPtrArray *literals = rf_regex_literals(exploration->config, regex);
		choices = literals ? rf_choices_new(exploration->config, place) : NULL;
		for (size_t i = 0; literals && i < literals->len; i++)
			rf_choices_add(choices, literals->pdata[i], "");
		g_hash_table_insert(exploration->regexes, (void *)rf_config_printf(exploration->config, "%s", regex),
				    choices);
	}
	return choices;
}

bool rf_probe_matches(rf_probe *probe, struct rf_place place, const char *value, const char *regex)
{
	struct rf_exploration *exploration = probe->exploration;
	struct subject subject = split_value(probe, value);
	const char *caseless = regex + (g_str_has_prefix(regex, "(?i)") ? strlen("(?i)") : 0);

	exploration->steps++;
	if (!subject.source)
		return text_matches(probe, place, subject.before, regex);
	if (RF_ONE_OF(caseless, "", "^", ".", ".*", ".+", "^.", "^.*", "^.+", "^.*$", "^.+$", "(.+)", "^(.+)$",
		      "^(.*)$"))
		return true;
	if (subject.last && g_str_equal(subject.source, RF_PATH))
		return subject.alone ? rf_probe_path(probe, place, RF_PATH_REGEX, regex)
				     : prefixed_path_matches(probe, place, subject.before, regex);
	struct rf_choices *choices = spelled_choices(exploration, place, caseless);
	if (choices)
		return rf_probe_choose(probe, value, choices) != NULL;
	return rf_probe_cannot_tell(probe, place,
				    rf_config_printf(exploration->config, "%s against a pattern",
						     rf_source_words(exploration->config, subject.source)));
}

bool rf_probe_equals(rf_probe *probe, struct rf_place place, const char *value, const char *text)
{
	rf_config *config = probe->exploration->config;

	return rf_probe_matches(probe, place, value, rf_config_printf(config, "^%s$", rf_regex_quote(config, text)));
}

const char *rf_applied_limit_terms(rf_config *config, const struct rf_applied_limit *use)
{
	const struct rf_rule *rule = &use->rule;

	return rf_config_printf(config, "%s %" PRId64 "/%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %d %d %d %d %s",
				rule->algorithm->name, rule->rate.count, rule->rate.period_us, rule->burst, rule->max,
				rule->delay, rule->count_refused, use->stage, use->status, use->dry_run, use->name);
}

/* The one copy of an equal use, or NULL if no limiter takes its numbers. */
static const struct rf_applied_limit *find_use(struct rf_exploration *exploration, const struct rf_applied_limit *use)
{
	const char *name = rf_config_printf(exploration->config, "%s\n%s",
					    rf_applied_limit_terms(exploration->config, use), use->key);
	struct rf_applied_limit *known = g_hash_table_lookup(exploration->uses, name);
	g_autoptr(GError) error = NULL;
	struct rf_limiter limiter;

	if (known)
		return known;
	if (!rf_limiter_init(&limiter, &use->rule, NULL, &error)) {
		rf_config_note(exploration->config, use->place, "this limit is left out: %s", error->message);
		return NULL;
	}
	known = rf_config_keep(exploration->config, g_memdup2(use, sizeof(*use)), g_free);
	g_hash_table_insert(exploration->uses, (void *)name, known);
	g_auto(GStrv) sources = rf_value_sources(use->key);
	for (char **source = sources; *source; source++)
		remember(exploration, exploration->keyed, *source);
	return known;
}

void rf_probe_heeds(rf_probe *probe, struct rf_place place)
{
	if (!probe->exploration->open)
		g_hash_table_add(probe->exploration->reached,
				 (void *)rf_place_words(probe->exploration->config, place));
}

void rf_probe_meets(rf_probe *probe, const struct rf_applied_limit *use)
{
	probe->exploration->steps += 10;
	/* With a test unsettled, this probe is no real kind of request. */
	if (probe->exploration->open)
		return;
	struct rf_match match = { probe->caller, find_use(probe->exploration, use), UINT64_C(1) << probe->address };
	if (!match.use)
		return;
	rf_probe_heeds(probe, use->place);
	for (size_t i = probe->matches->len; i-- > 0;) {
		struct rf_match *earlier = &g_array_index(probe->matches, struct rf_match, i);
		if (earlier->caller != match.caller)
			break;
		if (earlier->use == match.use) {
			earlier->addresses |= match.addresses;
			return;
		}
	}
	g_array_append_val(probe->matches, match);
}
