/* Builds a source's mapping from fields to roles: it parses the syntax of --field, and settles units and defaults. */
#include "log/format/field_guess.h"
#include "log/text/models.h"
#include "log/text/path.h"
#include "secret/secret.h"

struct mapper {
	struct rf_mapping *mapping;
	struct rf_field_samples *samples;
	const struct rf_format *format;
	const struct rf_log_options *options;
	guint shown_fields; /* how many fields the first lines had; those added later follow them */
	char *problem, *missing_field;
};

static bool read_month(struct rf_str word, struct rf_date *month)
{
	if (word.len != strlen("2026-11") || !rf_starts_like(word, "9999-99"))
		return false;
	struct rf_date first_day = { (int)strtol(word.ptr, NULL, 10), (int)strtol(word.ptr + 5, NULL, 10), 1 };
	if (rf_date_is_valid(first_day))
		*month = first_day;
	return rf_date_is_valid(first_day);
}

/* Takes :ms, :end, :dmy, :2026-11 and the like off the end of a name. */
static struct rf_str take_modifiers(struct rf_mapping *mapping, struct rf_str name, struct rf_term *term)
{
	for (const char *colon; name.len && (colon = memrchr(name.ptr, ':', name.len));) {
		struct rf_str word = rf_str_between(colon + 1, rf_end(name));
		if (rf_unit_named(word))
			term->unit = (uint8_t)rf_unit_named(word);
		else if (rf_is_among(word, "start end"))
			mapping->edge = *word.ptr == 's' ? RF_EDGE_START : RF_EDGE_END;
		else if (rf_is_among(word, "dmy mdy"))
			mapping->order = *word.ptr == 'd' ? RF_DAY_FIRST : RF_MONTH_FIRST;
		else if (!read_month(word, &mapping->first_month))
			break;
		name = rf_str_between(name.ptr, colon);
	}
	return name;
}

/* With `may_come`, a name that is not found is added, for later records. */
static int find_field(struct mapper *mapper, struct rf_str name, bool by_user, bool may_come)
{
	if (by_user && rf_str_starts(name, RF_STR("$")))
		name = rf_str_between(name.ptr + 1, rf_end(name));
	struct rf_str key = mapper->samples->collector_key;
	g_autofree char *path = key.len && !by_user
					? g_strdup_printf("%.*s%.*s", (int)key.len, key.ptr, (int)name.len, name.ptr)
					: NULL;
	if (path)
		name = rf_str_of(path);
	int field = rf_field_samples_find(mapper->samples, name);
	if (field < 0 && by_user)
		field = rf_field_samples_find_loosely(mapper->samples, name);
	return field < 0 && may_come ? rf_field_samples_add(mapper->samples, name) : field;
}

/*
 * Adds the terms of text like `a|b+c:ms`, and returns whether every name was found. A missing refusal field keeps its
 * position, since refusal rules take their fields by position.
 */
static bool add_terms(struct mapper *mapper, enum rf_role role, const char *text, bool by_user)
{
	struct rf_field_rule *rule = &mapper->mapping->rules[role];
	bool one_name = rf_field_samples_find(mapper->samples, rf_str_of(text)) >= 0, all_found = true;
	bool may_come = mapper->samples->open_ended;
	if (mapper->samples->takes_labels)
		may_come = by_user && (may_come || strchr(text, '|'));
	for (const char *at = text, *end; *at; at = end + (*end != '\0')) {
		end = at + strcspn(at, one_name ? "" : "|+");
		struct rf_term term = { .joins = at > text && at[-1] == '+' };
		struct rf_str name = rf_trim(rf_str_between(at, end));
		int field = find_field(mapper, one_name ? name : take_modifiers(mapper->mapping, name, &term), by_user,
				       may_come);
		term.field = field < 0 ? RF_NO_FIELD : (uint16_t)field;
		all_found &= field >= 0 && rule->count < RF_MAX_TERMS;
		if ((field >= 0 || role == RF_ROLE_REFUSAL_FIELDS) && rule->count < RF_MAX_TERMS)
			rule->terms[rule->count++] = term;
	}
	return all_found;
}

/* Whether the first lines have each field of the rule, or have too many fields to tell. */
static bool is_shown(const struct mapper *mapper, const struct rf_field_rule *rule)
{
	for (unsigned i = 0; i < rule->count; i++)
		if (rule->terms[i].field >= mapper->shown_fields)
			return mapper->shown_fields >= RF_MAX_FIELDS;
	return true;
}

/* Of the alternatives a|b, one is enough. In JSON, a field that the first lines lack may still come later. */
static void map_user_fields(struct mapper *mapper, enum rf_role role)
{
	const char *text = mapper->options->fields[role];
	struct rf_field_rule *rule = &mapper->mapping->rules[role];
	bool found = add_terms(mapper, role, text, true);
	if ((found && is_shown(mapper, rule)) || (rule->count && strchr(text, '|')))
		return;
	char **complaint = found ? &mapper->missing_field : &mapper->problem;
	rule->count = found ? rule->count : 0;
	g_autofree char *names = rf_field_samples_names(mapper->samples);
	if (!*complaint)
		*complaint =
			g_strdup_printf("--field %s=%s names a field that this %s log lacks (its fields are %s)",
					rf_given_role_name(role, mapper->options), text, mapper->format->name, names);
}

/* Adds fields that the first lines lack, and later ones may have. `names` are between spaces. */
static void add_late_fields(struct mapper *mapper, struct rf_field_rule *rule, const char *names, bool joins)
{
	for (const char *at = names, *end; *at; at = end + (*end != '\0')) {
		end = strchrnul(at, ' ');
		struct rf_str name = rf_str_between(at, end);
		int field = rf_field_samples_find(mapper->samples, name);
		if (field < 0)
			field = rf_field_samples_add(mapper->samples, name);
		if (!rf_field_samples_at(mapper->samples, field)->count)
			rf_field_rule_add(rule, (struct rf_term){ (uint16_t)field, .joins = joins && rule->count });
	}
}

static const struct rf_field_sample *first_field(const struct mapper *mapper, const struct rf_field_rule *rule)
{
	return rule->count ? rf_field_samples_at(mapper->samples, rule->terms[0].field) : NULL;
}

static const struct rf_field_sample *first_seen_field(const struct mapper *mapper, const struct rf_field_rule *rule)
{
	for (unsigned i = 0; i < rule->count; i++)
		if (rf_field_samples_at(mapper->samples, rule->terms[i].field)->seen)
			return rf_field_samples_at(mapper->samples, rule->terms[i].field);
	return NULL;
}

/* A labelled time replaces the line's own only if it is finer. The line's own serves where the label is missing. */
static void map_labelled_time(struct mapper *mapper, struct rf_field_rule *rule)
{
	struct rf_field_rule labelled = { 0 };
	rf_guess_fields(&labelled, RF_ROLE_TIME, mapper->samples, RF_PLACE_LABEL);
	const struct rf_field_sample *label = first_field(mapper, &labelled), *own = first_field(mapper, rule);
	if (!label || (own && (!rf_mostly(label, rf_looks_like_fine_time) || rf_mostly(own, rf_looks_like_fine_time))))
		return;
	if (rule->count == 1 && rf_stamp_edge(label) != RF_EDGE_START)
		rf_field_rule_add(&labelled, rule->terms[0]);
	*rule = labelled;
}

/* A key outranks a user, even if its label is left out of the first lines because they are anonymous. */
static void map_labelled_caller(struct mapper *mapper, struct rf_field_rule *rule)
{
	struct rf_field_rule callers = { 0 };
	rf_guess_fields(&callers, RF_ROLE_CALLER, mapper->samples, RF_ANY_PLACE);
	*rule = (struct rf_field_rule){ 0 };
	if (!callers.count || strstr(first_field(mapper, &callers)->leaf, "user"))
		add_late_fields(mapper, rule, "api_key key", false);
	for (unsigned i = 0; i < callers.count; i++)
		rf_field_rule_add(rule, callers.terms[i]);
}

/* Labels add to what a known line says. They never replace its address, request or status. */
static void map_labels(struct mapper *mapper, enum rf_role role)
{
	struct rf_field_rule *rules = mapper->mapping->rules, *rule = &rules[role];
	bool in_request = role == RF_ROLE_METHOD || role == RF_ROLE_PATH || role == RF_ROLE_QUERY;
	if (role == RF_ROLE_TIME) {
		if (!mapper->format->fields[role])
			map_labelled_time(mapper, rule);
	} else if (role == RF_ROLE_CALLER) {
		map_labelled_caller(mapper, rule);
	} else if (rule->count == 0 && !(in_request && rules[RF_ROLE_REQUEST].count)) {
		rf_guess_fields(rule, role, mapper->samples, RF_PLACE_LABEL);
		if (role == RF_ROLE_VERDICT && rule->count == 0)
			add_late_fields(mapper, rule, "limit_req_status lrs", true);
	}
}

static void map_role(struct mapper *mapper, enum rf_role role)
{
	struct rf_field_rule *rule = &mapper->mapping->rules[role];
	const struct rf_field_samples *samples = mapper->samples;
	if (mapper->options->fields[role])
		map_user_fields(mapper, role);
	if (mapper->options->fields[role] || role >= RF_ROLE_CUSTOM)
		return;
	const char *format_fields = mapper->format->fields[role];
	if (format_fields)
		add_terms(mapper, role, format_fields, false);
	else
		rf_guess_fields(rule, role, samples, RF_PLACE_OWN);
	if (!format_fields && rule->count == 0 && samples->collector_key.len)
		rf_guess_fields(rule, role, samples, RF_PLACE_OUTER);
	if (format_fields && role == RF_ROLE_CALLER)
		rf_map_key_headers(rule, samples);
	if (samples->open_ended && samples->takes_labels)
		map_labels(mapper, role);
	else if (role == RF_ROLE_CALLER && samples->open_ended && !format_fields && rule->count == 0)
		add_late_fields(mapper, rule, "api_key", false); /* the first lines may hold anonymous requests only */
}

static void map_amount(struct mapper *mapper, enum rf_role role)
{
	const char *format_fields =
		rf_value_of_role(mapper->format->amounts, rf_given_role_name(role, mapper->options));
	if (mapper->options->fields[role])
		map_user_fields(mapper, role);
	else if (format_fields)
		add_terms(mapper, role, format_fields, false);
	else
		rf_guess_amount(mapper->mapping, role, mapper->samples, mapper->options);
}

static bool counts_tokens(const struct rf_field_samples *samples)
{
	for (int i = 0; i < (int)samples->fields->len; i++)
		if (g_str_has_suffix(rf_field_samples_at(samples, i)->normalized, "tokens") &&
		    rf_field_samples_at(samples, i)->count)
			return true;
	return false;
}

/* A phone has a model too. A field is taken for a language model's by its values, or beside counts of tokens. */
static void settle_model(struct mapper *mapper)
{
	struct rf_field_rule *rules = mapper->mapping->rules, *rule = &rules[RF_ROLE_MODEL];
	if (mapper->options->fields[RF_ROLE_MODEL] || mapper->format->fields[RF_ROLE_MODEL])
		return;
	const struct rf_field_sample *model = first_field(mapper, rule),
				     *path = first_field(mapper, &rules[RF_ROLE_PATH]);
	if (model && (model == path || rf_mostly(model, rf_looks_like_model) || counts_tokens(mapper->samples)))
		return;
	*rule = path && rf_mostly(path, rf_looks_like_model) ? rules[RF_ROLE_PATH] : (struct rf_field_rule){ 0 };
}

static bool has_host(struct rf_str url)
{
	return rf_url_host(url).len > 0;
}

/* Drops a host that no record has or that is the client's, and else takes it from URLs that are absolute. */
static void settle_host(struct mapper *mapper)
{
	struct rf_field_rule *rules = mapper->mapping->rules, *rule = &rules[RF_ROLE_HOST];
	if (mapper->options->fields[RF_ROLE_HOST])
		return;
	const struct rf_field_sample *host = first_seen_field(mapper, rule);
	if (!host || host == first_seen_field(mapper, &rules[RF_ROLE_ADDRESS]))
		rule->count = 0;
	const struct rf_field_rule *url = &rules[rules[RF_ROLE_PATH].count ? RF_ROLE_PATH : RF_ROLE_REQUEST];
	if (rule->count == 0 && url->count && !mapper->format->fields[RF_ROLE_HOST] &&
	    rf_mostly(first_field(mapper, url), has_host))
		rf_field_rule_add(rule, url->terms[0]);
}

/* A collector's stamp may mark the start, the end or neither, so a duration is only suggested with it. */
static void settle_collectors_time(struct mapper *mapper)
{
	const struct rf_field_sample *stamps = first_field(mapper, &mapper->mapping->rules[RF_ROLE_TIME]);
	const char *const *given = mapper->options->fields;
	if (stamps && stamps->place == RF_PLACE_OUTER && !given[RF_ROLE_TIME] && !given[RF_ROLE_DURATION])
		mapper->mapping->rules[RF_ROLE_DURATION].count = 0;
}

/* nginx's `main` format and HAProxy's captures hold an unnamed X-Forwarded-For, which --trusted-proxy asks for. */
static void map_unnamed_forwarding(struct mapper *mapper)
{
	struct rf_field_rule *rule = &mapper->mapping->rules[RF_ROLE_FORWARDED];
	if (mapper->options->trusted->len == 0 || mapper->options->fields[RF_ROLE_FORWARDED])
		return;
	int user = mapper->samples->takes_labels ? rf_field_samples_find(mapper->samples, RF_STR("remote_user")) : -1;
	if (user >= 0 && rf_mostly(rf_field_samples_at(mapper->samples, user), rf_looks_like_addresses))
		rf_field_rule_add(rule,
				  (struct rf_term){ .field = (uint16_t)user }); /* it stands in the user's place */
	for (int i = 0; rule->count == 0 && i < (int)mapper->samples->fields->len; i++) {
		const struct rf_field_sample *field = rf_field_samples_at(mapper->samples, i);
		bool default_position = mapper->format->combined && strcmp(field->name, "extra1") == 0 &&
					field->count == 0 && !field->repeats_label;
		if (default_position || (rf_is_unnamed(field) && rf_mostly(field, rf_looks_like_addresses)))
			rf_field_rule_add(rule, (struct rf_term){ .field = (uint16_t)i });
	}
}

static bool has_fraction(struct rf_str value)
{
	return rf_looks_like_number(value) && rf_contains(value, RF_STR("."));
}

static void settle_term(struct mapper *mapper, enum rf_role role, struct rf_term *term)
{
	const struct rf_field_sample *field = rf_field_samples_at(mapper->samples, term->field);
	term->secret = rf_holds_secrets(field);
	term->holds_keys = rf_is_key_field(field->normalized);
	if (role >= RF_ROLE_AMOUNT)
		term->kind = (uint8_t)rf_amount_kind_of(rf_given_role_name(role, mapper->options));
	if (role == RF_ROLE_CALLER)
		term->kind = (uint8_t)rf_caller_kind_of(field);
	if ((role == RF_ROLE_DURATION || role == RF_ROLE_RETRY_AFTER) && !term->unit)
		term->unit = (uint8_t)rf_duration_unit(field);
	/* W3C's time-taken is in seconds. IIS writes milliseconds, and never a fraction. */
	if (role == RF_ROLE_DURATION && strcmp(field->name, "time-taken") == 0 && !mapper->options->fields[role] &&
	    rf_mostly(field, has_fraction))
		term->unit = RF_UNIT_S;
	if (role == RF_ROLE_RETRY_AFTER && !term->unit)
		term->unit = RF_UNIT_S;
	if (role == RF_ROLE_DURATION && !term->unit && !mapper->problem)
		mapper->problem =
			g_strdup_printf("the unit of %s is unknown (give it, as in --field duration=%s:ms; the "
					"units are s, ms, us and ns)",
					field->name, field->name);
}

static bool is_whole_number(struct rf_str value)
{
	return strspn(value.ptr, G_CSET_DIGITS) >= value.len;
}

static bool is_in_milliseconds(struct rf_str value)
{
	return value.len > 2 && memcmp(rf_end(value) - 2, "ms", 2) == 0 &&
	       is_whole_number((struct rf_str){ value.ptr, value.len - 2 });
}

/*
 * nginx stamps the end of a request, and Apache and Traefik the start. Their lines look alike, but their durations do
 * not.
 */
static enum rf_edge likely_edge(const struct mapper *mapper)
{
	const struct rf_field_rule *time = &mapper->mapping->rules[RF_ROLE_TIME],
				   *duration = &mapper->mapping->rules[RF_ROLE_DURATION];
	const struct rf_field_sample *timer =
		duration->count ? rf_field_samples_at(mapper->samples, duration->terms[0].field) : NULL;
	const char *given_format = mapper->options->format ? mapper->options->format : "";
	const struct rf_field_sample *stamps = first_field(mapper, time);
	if (stamps && stamps->place == RF_PLACE_LABEL && rf_mostly(stamps, is_whole_number))
		return strstr(stamps->normalized, "end") ? RF_EDGE_END : RF_EDGE_START; /* Apache's %{msec}t */
	if (stamps && stamps->place == RF_PLACE_LABEL && rf_stamp_edge(stamps))
		return rf_stamp_edge(stamps);
	bool by_traefik = timer && rf_is_unnamed(timer) && rf_mostly(timer, is_in_milliseconds);
	if (mapper->format->combined && (g_str_has_prefix(given_format, "apache") || by_traefik))
		return RF_EDGE_START;
	if (mapper->format->combined && timer && timer->place == RF_PLACE_LABEL && !*given_format)
		return rf_mostly(timer, has_fraction) ? RF_EDGE_END : RF_EDGE_START;
	if (mapper->format->combined)
		return timer && duration->terms[0].unit == RF_UNIT_US && !*given_format ? RF_EDGE_START : RF_EDGE_END;
	enum rf_edge named = stamps ? rf_stamp_edge(stamps) : RF_EDGE_START;
	if (named)
		return named;
	if (mapper->format->kind == RF_FORMAT_W3C)
		return RF_EDGE_END;
	bool nginx_timer = timer && (strcmp(timer->inner_name, "request_time") == 0 ||
				     ((strstr(timer->inner_name, "time") || strcmp(timer->leaf, "rt") == 0) &&
				      rf_mostly(timer, rf_looks_like_nginx_seconds)));
	return g_str_has_prefix(given_format, "nginx") || (nginx_timer && mapper->format->kind != RF_FORMAT_TABLE)
		       ? RF_EDGE_END
		       : RF_EDGE_START;
}

char *rf_map_fields(struct rf_mapping *mapping, struct rf_field_samples *samples, const struct rf_format *format,
		    const struct rf_log_options *options, char **missing_field)
{
	*mapping = (struct rf_mapping){ 0 };
	struct mapper mapper = { mapping, samples, format, options, samples->fields->len };
	for (enum rf_role role = 0; role < RF_ROLE_AMOUNT; role++)
		map_role(&mapper, role);
	for (unsigned i = 0; options->amounts[i]; i++)
		map_amount(&mapper, RF_ROLE_AMOUNT + i);
	rf_trim_amounts(mapping, options);
	settle_model(&mapper);
	map_unnamed_forwarding(&mapper);
	settle_host(&mapper);
	settle_collectors_time(&mapper);
	/* Only a log with two lines for a call needs the request id, and each mapped field slows the reading of JSON.
	 */
	if (mapping->rules[RF_ROLE_CLUSTER].count == 0 && !format->fields[RF_ROLE_REQUEST_ID])
		mapping->rules[RF_ROLE_REQUEST_ID].count = 0;
	for (enum rf_role role = 0; role < RF_ROLE_COUNT; role++)
		for (unsigned i = 0; role != RF_ROLE_REFUSAL_FIELDS && i < mapping->rules[role].count; i++)
			settle_term(&mapper, role, &mapping->rules[role].terms[i]);
	if (!mapping->edge)
		mapping->edge = likely_edge(&mapper);
	if (mapping->edge == RF_EDGE_END || mapping->rules[RF_ROLE_DURATION].count)
		mapping->rules[RF_ROLE_END_TIME].count = 0;
	*missing_field = mapper.missing_field;
	return mapper.problem;
}
