/*
 * Answers the questions that an importer asks about a probe, an imagined request (see gateway/import/probe.h). It also
 * records the attributes, look-ups and path tests that were asked about, from which further probes are made.
 *
 * A probe has no real address or headers. Its values are strings with placeholders for those unknown parts, so a test
 * on a value is either decided here, or makes explore.c run the importer again for each possible answer.
 */
#include "gateway/config/networks.h"
#include "gateway/import/internal.h"

#include <inttypes.h>

struct rf_lookup *rf_lookup_new(rf_config *config, struct rf_place place)
{
	struct rf_lookup *lookup = rf_config_new0(config, struct rf_lookup);

	*lookup = (struct rf_lookup){ place, rf_config_table(config), rf_config_list(config) };
	return lookup;
}

void rf_lookup_add(struct rf_lookup *lookup, const char *key, const char *result)
{
	if (g_hash_table_contains(lookup->results, key))
		return;
	g_hash_table_insert(lookup->results, (void *)key, (void *)result);
	g_ptr_array_add(lookup->keys, (void *)key);
}

const char *rf_placeholder(rf_config *config, const char *attribute)
{
	return rf_config_concat(config, RF_PLACEHOLDER_OPEN, attribute, RF_PLACEHOLDER_CLOSE);
}

const char *rf_value_with(rf_config *config, const char *value, const char *attribute, const char *text)
{
	if (!strstr(value, attribute))
		return value;
	g_autoptr(GString) filled = g_string_new(value);
	g_string_replace(filled, rf_placeholder(config, attribute), text, 0);
	return rf_config_intern(config, filled->str);
}

bool rf_value_is_literal(const char *value)
{
	return !strchr(value, *RF_PLACEHOLDER_OPEN);
}

GStrv rf_value_attributes(const char *value)
{
	g_autoptr(GStrvBuilder) attributes = g_strv_builder_new();

	for (const char *at = strstr(value, RF_PLACEHOLDER_OPEN); at; at = strstr(at + 1, RF_PLACEHOLDER_OPEN)) {
		g_autofree char *attribute = g_strndup(at + 1, strcspn(at + 1, RF_PLACEHOLDER_CLOSE));
		g_strv_builder_add(attributes, attribute);
	}
	return g_strv_builder_end(attributes);
}

static bool is_caller(const struct rf_exploration *exploration, const char *attribute)
{
	return g_strcmp0(attribute, exploration->caller_attribute) == 0;
}

static void add_attribute(struct rf_exploration *exploration, GPtrArray *attributes, const char *attribute)
{
	if (!rf_list_has(attributes, attribute))
		g_ptr_array_add(attributes, (void *)rf_config_intern(exploration->config, attribute));
}

static bool is_nearly_always_sent(const char *attribute)
{
	return RF_ONE_OF(attribute, RF_HEADER "user-agent", RF_HEADER "accept", "$request", "$server_protocol");
}

/* The caller's name, if the probe carries it in this attribute. */
static const char *caller_value(rf_probe *probe, const char *attribute)
{
	const struct rf_exploration *exploration = probe->exploration;
	const char *carrier = rf_caller_class_at(exploration, probe->caller_class)->carrier;

	if (probe->caller_class == RF_ANONYMOUS ||
	    !g_str_equal(attribute, carrier ? carrier : exploration->caller_attribute))
		return "";
	return rf_placeholder(exploration->config, exploration->caller_attribute);
}

/*
 * An attribute that is no caller, tier or part of a key can only serve as a condition. Until the final run it is taken
 * as present, to find the limits behind it. The final run takes it as absent, as it is in most requests.
 * One that most requests have stays present, and matches nothing.
 */
const char *rf_probe_attribute_at(rf_probe *probe, struct rf_place place, const char *attribute)
{
	struct rf_exploration *exploration = probe->exploration;
	const char *tier_value = rf_caller_class_at(exploration, probe->caller_class)->tier_value;
	rf_config *config = exploration->config;

	exploration->steps++;
	exploration->method_was_read |= g_str_equal(attribute, RF_METHOD);
	if (g_str_equal(attribute, RF_HOST))
		return exploration->import->site->host;
	if (!rf_attribute_is_identity(attribute))
		return rf_placeholder(config, attribute);
	add_attribute(exploration, exploration->identities_read, attribute);
	if (exploration->absent && rf_list_has(exploration->absent, attribute))
		return "";
	if (is_caller(exploration, attribute) || rf_list_has(exploration->fallbacks, attribute))
		return caller_value(probe, attribute);
	if (g_strcmp0(attribute, exploration->tier_attribute) == 0)
		return tier_value ? tier_value : rf_placeholder(config, attribute);
	if (rf_list_has(exploration->key_attributes, attribute) || is_nearly_always_sent(attribute))
		return rf_placeholder(config, attribute);
	probe->guesses++;
	if (!exploration->is_final_run)
		return rf_placeholder(config, attribute);
	if (rf_probe_is_final(probe))
		rf_config_note(
			config, place,
			"the limits depend on %s, which a policy cannot test: it has the limits of requests without it",
			rf_attribute_words(config, attribute));
	return "";
}

const char *rf_probe_attribute(rf_probe *probe, const char *attribute)
{
	return rf_probe_attribute_at(probe, (struct rf_place){ probe->exploration->import->request->paths[0] },
				     attribute);
}

const char *rf_probe_host(rf_probe *probe)
{
	return rf_placeholder(probe->exploration->config, RF_HOST);
}

bool rf_probe_is_final(const rf_probe *probe)
{
	return probe->exploration->is_final_run && !probe->exploration->paths.undecided;
}

int rf_probe_guesses(const rf_probe *probe)
{
	return probe->guesses;
}

void rf_probe_assume(rf_probe *probe, struct rf_place place, const char *note)
{
	probe->guesses++;
	if (rf_probe_is_final(probe))
		rf_config_note(probe->exploration->config, place, "%s", note);
}

bool rf_probe_cannot_tell(rf_probe *probe, struct rf_place place, const char *what)
{
	rf_probe_assume(probe, place,
			rf_config_printf(probe->exploration->config,
					 "a policy cannot test %s: it is taken as not matching", what));
	return false;
}

bool rf_probe_path(rf_probe *probe, struct rf_place place, enum rf_path_kind kind, const char *text)
{
	struct rf_path_cases *paths = &probe->exploration->paths;
	struct rf_path_test *test = rf_path_cases_test(paths, kind, text);

	probe->exploration->steps++;
	return test ? rf_path_ask(paths, test)
		    : rf_probe_cannot_tell(probe, place, "this regular expression, which does not compile");
}

/* Records the look-up, so that the next run probes each group of callers or addresses that it tells apart. */
static void register_lookup(struct rf_exploration *exploration, const char *attribute, struct rf_lookup *lookup)
{
	GPtrArray *known = g_hash_table_lookup(exploration->lookups, attribute);

	if (!known) {
		known = rf_config_list(exploration->config);
		g_hash_table_insert(exploration->lookups, (void *)rf_config_intern(exploration->config, attribute),
				    known);
	}
	if (lookup->registered_in != known && !g_ptr_array_find(known, lookup, NULL)) {
		g_ptr_array_add(known, lookup);
		exploration->found_new_lookup = true;
	}
	lookup->registered_in = known;
}

const char *rf_look_up_network(rf_config *config, struct rf_lookup *lookup, const struct rf_listed_network *network)
{
	if (!lookup->by_network) {
		lookup->by_network = rf_config_table(config);
		for (size_t i = lookup->keys->len; i-- > 0;) {
			const char *bits = rf_network_bits(config, lookup->keys->pdata[i]);
			if (bits)
				g_hash_table_insert(lookup->by_network, (void *)bits,
						    g_hash_table_lookup(lookup->results, lookup->keys->pdata[i]));
		}
	}
	return network ? rf_network_find(lookup->by_network, network->bits, strlen(network->bits)) : NULL;
}

/* A value split at its first placeholder, after the probe's method and host have been filled in. */
struct split_value {
	const char *before, *attribute; /* `attribute` is NULL if there is no placeholder */
	bool is_whole; /* the value is nothing but the placeholder */
	bool is_last; /* no text follows the placeholder */
};

static struct split_value split_text(rf_config *config, const char *text)
{
	g_auto(GStrv) parts = g_strsplit_set(text, RF_PLACEHOLDER_OPEN RF_PLACEHOLDER_CLOSE, 3);

	if (g_strv_length(parts) < 3)
		return (struct split_value){ text };
	return (struct split_value){ rf_config_intern(config, parts[0]), rf_config_intern(config, parts[1]),
				     !*parts[0] && !*parts[2], !*parts[2] };
}

static struct split_value split_at_placeholder(rf_probe *probe, const char *value)
{
	rf_config *config = probe->exploration->config;
	const char *host = probe->exploration->import->site->host;
	const char *text = rf_value_with(config, value, RF_METHOD, probe->exploration->methods->pdata[probe->method]);

	text = rf_value_with(config, text, RF_HOST, *host ? host : "*");
	if (rf_value_is_literal(text))
		return (struct split_value){ text };
	struct split_value *split = g_hash_table_lookup(probe->exploration->split_values, text);
	if (!split) {
		text = rf_config_intern(config, text);
		split = rf_config_new0(config, struct split_value);
		*split = split_text(config, text);
		g_hash_table_insert(probe->exploration->split_values, (void *)text, split);
	}
	return *split;
}

static const char *look_up_path(rf_probe *probe, const char *before, const struct rf_lookup *lookup)
{
	for (size_t i = 0; i < lookup->keys->len; i++) {
		const char *key = lookup->keys->pdata[i];
		if (g_str_has_prefix(key, before) && key[strlen(before)] == '/' &&
		    rf_probe_path(probe, lookup->place, RF_PATH_EXACT, key + strlen(before)))
			return g_hash_table_lookup(lookup->results, key);
	}
	return NULL;
}

/* The host's own key wins, and then the longest with a wildcard. */
static const char *look_up_host(struct rf_exploration *exploration, struct rf_lookup *lookup)
{
	const char *host = exploration->import->site->host, *best = NULL;

	register_lookup(exploration, RF_HOST, lookup);
	if (!*host || g_hash_table_contains(lookup->results, host))
		return *host ? g_hash_table_lookup(lookup->results, host) : NULL;
	for (size_t i = 0; i < lookup->keys->len; i++)
		if (rf_host_matches(lookup->keys->pdata[i], host) &&
		    (!best || strlen(lookup->keys->pdata[i]) > strlen(best)))
			best = lookup->keys->pdata[i];
	return best ? g_hash_table_lookup(lookup->results, best) : NULL;
}

const char *rf_probe_look_up(rf_probe *probe, const char *value, struct rf_lookup *lookup)
{
	struct rf_exploration *exploration = probe->exploration;

	exploration->steps++;
	if (rf_value_is_literal(value))
		return g_hash_table_lookup(lookup->results, value);
	struct split_value split = split_at_placeholder(probe, value);
	if (g_str_equal(value, RF_PLACEHOLDER_OPEN RF_METHOD RF_PLACEHOLDER_CLOSE))
		register_lookup(exploration, RF_METHOD, lookup);
	if (g_str_equal(value, RF_PLACEHOLDER_OPEN RF_HOST RF_PLACEHOLDER_CLOSE))
		return look_up_host(exploration, lookup);
	if (!split.attribute)
		return g_hash_table_lookup(lookup->results, split.before);
	if (split.is_last && g_str_equal(split.attribute, RF_PATH))
		return look_up_path(probe, split.before, lookup);
	if (split.is_whole)
		register_lookup(exploration, split.attribute, lookup);
	if (split.is_whole && g_str_equal(split.attribute, RF_ADDRESS))
		return rf_look_up_network(exploration->config, lookup,
					  exploration->address_classes->pdata[probe->address_class]);
	if (split.is_whole && is_caller(exploration, split.attribute)) {
		const struct rf_caller_class *caller_class = rf_caller_class_at(exploration, probe->caller_class);
		return caller_class->names->len ? g_hash_table_lookup(lookup->results, caller_class->names->pdata[0])
						: NULL;
	}
	if (split.is_whole && g_strcmp0(split.attribute, exploration->tier_attribute) == 0)
		return NULL;
	bool has_nonempty_key = lookup->keys->len > (g_hash_table_contains(lookup->results, "") ? 1 : 0);
	if (has_nonempty_key || (lookup->keys->len && is_nearly_always_sent(split.attribute)))
		rf_probe_cannot_tell(probe, lookup->place,
				     rf_config_printf(exploration->config, "%s%s",
						      rf_attribute_words(exploration->config, split.attribute),
						      split.is_whole ? "" : " joined with other text"));
	return NULL;
}

static bool text_matches(rf_probe *probe, struct rf_place place, const char *text, const char *regex)
{
	const struct rf_path_test *test = rf_path_cases_test(&probe->exploration->paths, RF_PATH_REGEX, regex);

	if (!test)
		return rf_probe_cannot_tell(probe, place, "this regular expression, which does not compile");
	return rf_path_passes(text, test);
}

/*
 * Tests a regex such as `^POST:/orders` against known text followed by the path. The regex splits at its first slash.
 */
static bool prefixed_path_matches(rf_probe *probe, struct rf_place place, const char *before, const char *regex)
{
	rf_config *config = probe->exploration->config;
	const char *slash = strchr(regex, '/');
	int length = slash ? (int)(slash - regex) - (slash > regex && slash[-1] == '\\') : (int)strlen(regex);
	const char *head = rf_config_printf(config, "%.*s", length, regex);

	if (!strchr(head, '^') || strchr(head, '.') || rf_regex_has_alternation(regex))
		return rf_probe_cannot_tell(probe, place, "this pattern on a path joined with other text");
	if (!slash)
		return text_matches(probe, place, rf_config_printf(config, "%s/", before), regex);
	return text_matches(probe, place, before, rf_config_printf(config, "%s$", head)) &&
	       rf_probe_path(probe, place, RF_PATH_REGEX,
			     rf_config_printf(config, "%s^%s", g_str_has_prefix(regex, "(?i)") ? "(?i)" : "", slash));
}

/* Turns a regex that only lists names, such as `^(a|b)$`, into a look-up. NULL for any other regex. */
static struct rf_lookup *lookup_of_regex(struct rf_exploration *exploration, struct rf_place place, const char *regex)
{
	void *lookup = NULL;

	if (!g_hash_table_lookup_extended(exploration->regex_lookups, regex, NULL, &lookup)) {
		GPtrArray *literals = rf_regex_literals(exploration->config, regex);
		lookup = literals ? rf_lookup_new(exploration->config, place) : NULL;
		for (size_t i = 0; literals && i < literals->len; i++)
			rf_lookup_add(lookup, literals->pdata[i], "");
		g_hash_table_insert(exploration->regex_lookups, (void *)rf_config_intern(exploration->config, regex),
				    lookup);
	}
	return lookup;
}

/* Looks the names that a regex lists up, so that they become sites. Other patterns need the whole name of the host. */
static void see_host_pattern(rf_probe *probe, struct rf_place place, const char *value, const char *regex)
{
	struct rf_lookup *lookup = lookup_of_regex(probe->exploration, place, regex);
	const char *host = probe->exploration->import->site->host;

	if (lookup)
		rf_probe_look_up(probe, value, lookup);
	else if (!*host || strchr(host, '*'))
		rf_probe_cannot_tell(probe, place, "this pattern on a host that the configuration does not name");
}

bool rf_probe_matches(rf_probe *probe, struct rf_place place, const char *value, const char *regex)
{
	struct rf_exploration *exploration = probe->exploration;
	struct split_value split = split_at_placeholder(probe, value);
	const char *without_flag = regex + (g_str_has_prefix(regex, "(?i)") ? strlen("(?i)") : 0);

	exploration->steps++;
	if (g_str_has_prefix(value, RF_PLACEHOLDER_OPEN RF_HOST RF_PLACEHOLDER_CLOSE))
		see_host_pattern(probe, place, value, without_flag);
	if (!split.attribute)
		return text_matches(probe, place, split.before, regex);
	if (rf_regex_matches_all(without_flag))
		return true;
	if (split.is_last && g_str_equal(split.attribute, RF_PATH))
		return split.is_whole ? rf_probe_path(probe, place, RF_PATH_REGEX, regex)
				      : prefixed_path_matches(probe, place, split.before, regex);
	struct rf_lookup *lookup = lookup_of_regex(exploration, place, without_flag);
	if (lookup)
		return rf_probe_look_up(probe, value, lookup) != NULL;
	return rf_probe_cannot_tell(probe, place,
				    rf_config_printf(exploration->config, "%s against a pattern",
						     rf_attribute_words(exploration->config, split.attribute)));
}

bool rf_probe_equals(rf_probe *probe, struct rf_place place, const char *value, const char *text)
{
	rf_config *config = probe->exploration->config;

	return rf_probe_matches(probe, place, value, rf_config_printf(config, "^%s$", rf_regex_quote(config, text)));
}

const char *rf_applied_limit_signature(rf_config *config, const struct rf_applied_limit *applied)
{
	const struct rf_rule *rule = &applied->rule;

	return rf_config_printf(config,
				"%s %" PRId64 "/%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %d %d %d %" PRId64
				" %" PRId64 " %d %d %s",
				rule->algorithm->name, rule->rate.count, rule->rate.period_us, rule->burst, rule->max,
				rule->delay, rule->count_refused, applied->status, applied->dry_run,
				applied->retry_after_us, applied->cost, applied->cost_logged, rule->on_completion,
				applied->name);
}

/* Returns the one stored copy of an equal limit, so that pointers can be compared. NULL if its numbers are invalid. */
static struct rf_applied_limit *intern_applied_limit(struct rf_exploration *exploration,
						     const struct rf_applied_limit *applied)
{
	const char *name = rf_config_printf(exploration->config, "%s %d\n%s",
					    rf_applied_limit_signature(exploration->config, applied), applied->stage,
					    applied->key);
	struct rf_applied_limit *known = g_hash_table_lookup(exploration->applied_limits, name);
	g_autoptr(GError) error = NULL;
	struct rf_limiter limiter;

	if (known)
		return known;
	if (!rf_limiter_init(&limiter, &applied->rule, NULL, &error)) {
		rf_import_leave_out(exploration->import, applied->place, "this limit is left out: %s", error->message);
		return NULL;
	}
	known = rf_config_keep(exploration->config, g_memdup2(applied, sizeof(*applied)), g_free);
	known->origins = rf_config_list(exploration->config);
	g_hash_table_insert(exploration->applied_limits, (void *)name, known);
	g_auto(GStrv) attributes = rf_value_attributes(applied->key);
	for (char **attribute = attributes; *attribute; attribute++)
		add_attribute(exploration, exploration->key_attributes, *attribute);
	return known;
}

void rf_probe_mark_reached(rf_probe *probe, struct rf_place place)
{
	GHashTable *reached = probe->exploration->reached;

	if (!probe->exploration->paths.undecided && !g_hash_table_contains(reached, &place))
		g_hash_table_add(reached, g_memdup2(&place, sizeof(place)));
}

void rf_probe_apply_limit(rf_probe *probe, const struct rf_applied_limit *applied)
{
	struct rf_import *import = probe->exploration->import;
	struct rf_applied_limit countable = *applied;

	probe->exploration->steps += 10;
	/* The answer to an undecided path test was only a guess. The probe will be run again for each answer. */
	if (probe->exploration->paths.undecided)
		return;
	if (!rf_list_has(import->logged, RF_HOST))
		countable.key = rf_value_with(import->config, applied->key, RF_HOST, "host");
	struct rf_applied_limit *known = intern_applied_limit(probe->exploration, &countable);
	struct rf_match match = { probe->caller_class, known, UINT64_C(1) << probe->address_class };
	if (!known)
		return;
	known->is_approximate |= probe->guesses && rf_probe_is_final(probe);
	if (countable.key != applied->key && strstr(applied->key, rf_probe_host(probe)) && rf_probe_is_final(probe))
		rf_config_note(import->config, applied->place,
			       "this limit counts each host apart, but the log does not record the host");
	if (applied->origin && rf_probe_is_final(probe) &&
	    !g_ptr_array_find(match.applied->origins, applied->origin, NULL))
		g_ptr_array_add(match.applied->origins, (void *)applied->origin);
	rf_probe_mark_reached(probe, applied->place);
	for (size_t i = probe->matches->len; i-- > 0;) {
		struct rf_match *earlier = &g_array_index(probe->matches, struct rf_match, i);
		if (earlier->caller_class != match.caller_class)
			break;
		if (earlier->applied == match.applied) {
			earlier->address_classes |= match.address_classes;
			return;
		}
	}
	g_array_append_val(probe->matches, match);
}
