/* Finds the fields that hold the amounts: by the name that the user gave, or by the usual spellings of a known one. */
#include "log/format/field_guess.h"
#include "secret/secret.h"

#define MOST_ALTERNATIVES 2
#define MOST_JSON_TERMS 36 /* leaves the other roles enough of RF_MAX_JSON_PATHS */
#define MOST_NUMERIC_FIELDS 64
#define NAME_BYTES 256
#define NO_MATCH INT_MAX

static const char *last_part(const char *name)
{
	const char *dot = strrchr(name, '.');
	return dot ? dot + 1 : name;
}

static int depth_of(const char *name)
{
	int dots = 0;
	for (; *name; name++)
		dots += *name == '.';
	return dots;
}

/* The place among `spellings` of the one that the field has, or -1. A header may have any prefix. */
static int spelling_of(const struct rf_field_sample *field, const char *spellings, bool is_header)
{
	char own[NAME_BYTES];
	rf_normalize_name(last_part(field->inner_name), own, sizeof(own));
	size_t length = strlen(own);
	int place = 0;
	for (const char *at = spellings, *end; *at; at = end + (*end != '\0'), place++) {
		end = strchrnul(at, ' ');
		struct rf_str word = rf_str_between(at, end);
		size_t skipped = is_header && length > word.len ? length - word.len : 0;
		if (rf_str_equal(rf_str_of(own + skipped), word) || rf_str_equal(rf_str_of(field->leaf), word))
			return place;
	}
	return -1;
}

/* Lower is better: the outermost field, then the provider's own header, then the first spelling. */
static int rank_of(const struct rf_field_sample *field, const struct rf_known_amount *known, bool is_named)
{
	bool is_header = rf_is_header_amount(known->kind);
	int spelling = spelling_of(field, known->spellings, is_header);
	if (spelling < 0)
		return NO_MATCH;
	/* LiteLLM logs each model's price list and context size, under the same names. */
	bool describes_model = strstr(field->normalized, "modelmap") || strstr(field->normalized, "modelinfo");
	if (describes_model || (!is_named && !is_header && field->count && !rf_mostly(field, rf_looks_like_number)))
		return NO_MATCH;
	return depth_of(field->inner_name) * 32 + (strstr(field->normalized, "llmprovider") ? 0 : 16) + spelling;
}

static bool has_term(const struct rf_field_rule *rule, int field)
{
	for (unsigned i = 0; i < rule->count; i++)
		if (rule->terms[i].field == field)
			return true;
	return false;
}

static bool may_have_spelling(const struct rf_field_samples *samples, const char *spellings)
{
	for (const char *at = spellings, *end; *at; at = end + (*end != '\0'))
		if (rf_some_name_may_end_in(samples, rf_str_between(at, end = strchrnul(at, ' '))))
			return true;
	return false;
}

static bool add_best(struct rf_field_rule *rule, const struct rf_field_samples *samples,
		     const struct rf_known_amount *known, bool is_named)
{
	if (!may_have_spelling(samples, known->spellings))
		return false;
	int best = -1, best_rank = NO_MATCH;
	for (int i = 0; i < (int)samples->fields->len; i++) {
		int rank = has_term(rule, i) ? NO_MATCH : rank_of(rf_field_samples_at(samples, i), known, is_named);
		best = rank < best_rank ? i : best;
		best_rank = MIN(rank, best_rank);
	}
	if (best >= 0)
		rf_field_rule_add(rule, (struct rf_term){ (uint16_t)best });
	return best >= 0;
}

/* Adds the field `name` that stands beside `sibling`, even if only later records can have it. */
static void add_beside(struct rf_field_rule *rule, struct rf_field_samples *samples, const char *sibling,
		       const char *name, bool joins)
{
	g_autofree char *path = g_strdup_printf("%.*s%s", (int)(last_part(sibling) - sibling), sibling, name);
	int field = rf_field_samples_find(samples, rf_str_of(path));
	if (field < 0 && samples->open_ended && samples->fields->len < RF_MAX_FIELDS)
		field = rf_field_samples_add(samples, rf_str_of(path));
	if (field >= 0)
		rf_field_rule_add(rule, (struct rf_term){ (uint16_t)field, .joins = joins });
}

/* Anthropic's input_tokens leave out those that the cache read or wrote. A prompt's tokens include them. */
static void find_known(struct rf_field_rule *rule, struct rf_field_samples *samples,
		       const struct rf_known_amount *known, bool is_named)
{
	if (!add_best(rule, samples, known, is_named))
		return;
	const char *best = rf_field_samples_at(samples, rule->terms[0].field)->name;
	if (g_str_equal(last_part(best), "input_tokens")) {
		add_beside(rule, samples, best, "cache_read_input_tokens", true);
		add_beside(rule, samples, best, "cache_creation_input_tokens", true);
	}
	for (int i = 1; i < MOST_ALTERNATIVES; i++)
		add_best(rule, samples, known, false);
}

static void find_own(struct rf_field_rule *rule, struct rf_field_samples *samples, const char *name)
{
	int field = rf_field_samples_find(samples, rf_str_of(name));
	if (field < 0)
		field = rf_field_samples_find_loosely(samples, rf_str_of(name));
	char spelling[NAME_BYTES];
	rf_normalize_name(name, spelling, sizeof(spelling));
	if (field >= 0)
		rf_field_rule_add(rule, (struct rf_term){ (uint16_t)field });
	else if (*spelling)
		add_best(rule, samples, &(struct rf_known_amount){ name, RF_AMOUNT_OWN, spelling }, true);
}

/* The name of the field of a prompt's tokens, which is mapped first; NULL if there is none. */
static const char *prompt_field(const struct rf_mapping *mapping, const struct rf_field_samples *samples)
{
	const struct rf_field_rule *rule = &mapping->rules[RF_ROLE_AMOUNT];
	return rule->count ? rf_field_samples_at(samples, rule->terms[0].field)->name : NULL;
}

/* The first records may be failures, or have no cache hit. Later ones would have the amount beside the prompt's. */
static void add_late(struct rf_field_rule *rule, struct rf_field_samples *samples, const char *prompt, const char *name)
{
	enum rf_amount_kind kind = rf_amount_kind_of(name);
	if (!prompt || kind == RF_AMOUNT_OWN || rf_is_header_amount(kind))
		return;
	if (g_str_equal(name, RF_CACHED_TOKENS))
		add_beside(rule, samples, prompt,
			   g_str_has_suffix(prompt, "input_tokens") ? "input_tokens_details.cached_tokens"
								    : "prompt_tokens_details.cached_tokens",
			   false);
	if (kind == RF_AMOUNT_CACHED_TOKENS && g_str_has_suffix(prompt, "input_tokens"))
		add_beside(rule, samples, prompt,
			   g_str_equal(name, RF_CACHED_TOKENS) ? "cache_read_input_tokens"
							       : "cache_creation_input_tokens",
			   false);
	add_beside(rule, samples, prompt, name, false);
}

void rf_guess_amount(struct rf_mapping *mapping, enum rf_role role, struct rf_field_samples *samples,
		     const struct rf_log_options *options)
{
	struct rf_field_rule *rule = &mapping->rules[role];
	const char *name = options->amounts[role - RF_ROLE_AMOUNT];
	const struct rf_known_amount *known = rf_known_amount_named(name);
	bool is_named = g_strv_contains(options->named_amounts, name);
	if (known)
		find_known(rule, samples, known, is_named);
	else
		find_own(rule, samples, name);
	if (rule->count || !samples->open_ended)
		return;
	add_late(rule, samples, prompt_field(mapping, samples), name);
	if (is_named)
		add_beside(rule, samples, "", name, false);
}

void rf_trim_amounts(struct rf_mapping *mapping, const struct rf_log_options *options)
{
	unsigned terms = 0;
	for (unsigned i = 0; options->amounts[i]; i++)
		terms += mapping->rules[RF_ROLE_AMOUNT + i].count;
	for (unsigned i = g_strv_length((char **)options->amounts); terms > MOST_JSON_TERMS && i-- > 0;) {
		struct rf_field_rule *rule = &mapping->rules[RF_ROLE_AMOUNT + i];
		if (rule->count > 1 && !rule->terms[1].joins && !options->fields[RF_ROLE_AMOUNT + i]) {
			terms -= rule->count - 1;
			rule->count = 1;
		}
	}
}

char **rf_mapped_amounts(const struct rf_mapping *mapping, const struct rf_field_samples *samples,
			 const struct rf_format *format, const struct rf_log_options *options)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	for (unsigned i = 0; options->amounts[i]; i++) {
		const struct rf_field_rule *rule = &mapping->rules[RF_ROLE_AMOUNT + i];
		bool is_had = rule->count && !options->fields[RF_ROLE_AMOUNT + i] &&
			      rf_value_of_role(format->amounts, options->amounts[i]);
		for (const struct rf_term *term = rule->terms; term < rule->terms + rule->count; term++)
			is_had |= rf_field_samples_at(samples, term->field)->seen;
		if (is_had)
			g_strv_builder_add(names, options->amounts[i]);
	}
	return g_strv_builder_end(names);
}

char **rf_numeric_fields(const struct rf_field_samples *samples)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	size_t count = rf_field_names_could_be_data(samples) ? MOST_NUMERIC_FIELDS : 0;
	for (int i = 0; i < (int)samples->fields->len && count < MOST_NUMERIC_FIELDS; i++) {
		const struct rf_field_sample *field = rf_field_samples_at(samples, i);
		if (!rf_mostly(field, rf_looks_like_number) || strstr(field->normalized, "modelmap"))
			continue;
		g_autofree char *name = rf_shareable_text(rf_str_of(field->name), NULL);
		g_strv_builder_add(names, name);
		count++;
	}
	return g_strv_builder_end(names);
}
