/* Suggests --field settings for unmapped fields that look useful. A hint changes no result: the user decides. */
#include "log/format/field_guess.h"
#include "log/text/address.h"
#include "secret/secret.h"

static bool is_epoch_fraction(struct rf_str value)
{
	return rf_starts_like(value, "9999999999.999") ||
	       (rf_starts_like(value, "1999999999999") && rf_looks_like_count(value));
}

static bool is_nginx_verdict(struct rf_str value)
{
	return g_ascii_isupper(*value.ptr) && rf_read_verdict(value) != RF_LOGGED_UNKNOWN;
}

/* Whether a value is one word, as keys are, and not a number, an address, a URL or a request id. */
static bool could_be_caller(struct rf_str value)
{
	bool request_id = (value.len == 32 && strspn(value.ptr, "0123456789abcdef") >= 32) ||
			  rf_starts_like(value, "???????\?-???\?-???\?-") || (value.len == 16 && value.ptr[15] == '=');
	if (value.len <= strlen("REVALIDATED") && strspn(value.ptr, G_CSET_A_2_Z) >= value.len)
		return false; /* a cache's status, or a country */
	if (rf_contains(value, RF_STR("@")) && !rf_contains(value, RF_STR(".")))
		return false; /* Traefik's router@provider */
	return rf_is_credential(value) || (g_ascii_isalnum(*value.ptr) && !request_id && !rf_looks_like_number(value) &&
					   !rf_looks_like_addresses(value) && !rf_contains(value, RF_STR(" ")) &&
					   !rf_contains(value, RF_STR("/")) && !rf_contains(value, RF_STR(":")));
}

static bool mentions(const struct rf_field_sample *field, const char *const *words)
{
	while (*words && !strstr(field->normalized, *words))
		words++;
	return *words;
}

#define MENTIONS(field, ...) mentions(field, (const char *const[]){ __VA_ARGS__, NULL })

/* Guesses the role of a field that has no name. Returns RF_ROLE_COUNT if none fits. */
static enum rf_role role_by_values(const struct rf_field_sample *field, const char **unit)
{
	if (rf_mostly(field, is_epoch_fraction))
		return RF_ROLE_TIME;
	if (rf_mostly(field, is_nginx_verdict))
		return RF_ROLE_VERDICT;
	if (rf_mostly(field, rf_has_own_unit))
		return RF_ROLE_DURATION;
	if (rf_mostly(field, rf_looks_like_number)) {
		/* In a line of no known format, a whole number is more likely a size. */
		if (g_str_has_prefix(field->name, "column") && !rf_mostly(field, rf_looks_like_nginx_seconds))
			return RF_ROLE_COUNT;
		*unit = rf_mostly(field, rf_looks_like_nginx_seconds) ? ":s" : ":us";
		return RF_ROLE_DURATION;
	}
	if (rf_mostly(field, rf_looks_like_addresses))
		return RF_ROLE_ADDRESS;
	if (rf_mostly(field, rf_looks_like_domain))
		return RF_ROLE_HOST;
	return rf_mostly(field, could_be_caller) ? RF_ROLE_CALLER : RF_ROLE_COUNT;
}

static bool has_five_digits(struct rf_str value)
{
	return rf_starts_like(value, "99999");
}

static bool has_seven_digits(struct rf_str value)
{
	return rf_starts_like(value, "9999999");
}

/* As milliseconds, five digits would be ten seconds a request; as microseconds, seven would be one. */
static const char *likely_unit(const struct rf_field_sample *field)
{
	return rf_mostly(field, has_seven_digits) ? ":ns" : rf_mostly(field, has_five_digits) ? ":us" : ":ms";
}

static bool is_one_address(struct rf_str value)
{
	return !rf_contains(value, RF_STR(" ")) && rf_holds_address(value);
}

static enum rf_role role_by_name(const struct rf_field_sample *field, const char **unit)
{
	bool numeric = rf_mostly(field, rf_looks_like_number);
	if (numeric && MENTIONS(field, "duration", "latency", "elapsed", "time") &&
	    !rf_mostly(field, is_epoch_fraction)) {
		*unit = rf_duration_unit(field) ? "" : likely_unit(field);
		return RF_ROLE_DURATION;
	}
	if (numeric && MENTIONS(field, "tokens", "credits", "weight") && rf_mostly(field, rf_looks_like_count))
		return RF_ROLE_COST;
	if (rf_mostly(field, is_one_address) &&
	    !MENTIONS(field, "upstream", "server", "local", "dest", "dst", "backend", "target", "origin", "pod", "node",
		      "sip", "version", "agent"))
		return RF_ROLE_ADDRESS;
	if (MENTIONS(field, "tier", "plan") && !MENTIONS(field, "tiered"))
		return RF_ROLE_TIER;
	bool names_caller = MENTIONS(field, "key", "token", "authorization", "session", "tenant", "customer", "account",
				     "consumer", "subscription", "clientid", "userid");
	return names_caller && (!numeric || MENTIONS(field, "id")) ? RF_ROLE_CALLER : RF_ROLE_COUNT;
}

/* A label's name may be too short to tell. The times of nginx's upstream (urt, uct...) are only part of a request's. */
static enum rf_role likely_role(const struct rf_field_sample *field, const char **unit)
{
	if (rf_is_unnamed(field))
		return field->repeats_label ? RF_ROLE_COUNT : role_by_values(field, unit);
	if (field->place != RF_PLACE_LABEL)
		return role_by_name(field, unit);
	if (MENTIONS(field, "upstream", "requestid") ||
	    rf_is_among(rf_str_of(field->normalized), "urt uct uht ut ua us ul cs"))
		return RF_ROLE_COUNT;
	enum rf_role role = role_by_name(field, unit);
	return role == RF_ROLE_COUNT ? role_by_values(field, unit) : role;
}

static bool is_mapped(const struct rf_mapping *mapping, int field)
{
	for (const struct rf_field_rule *rule = mapping->rules; rule < mapping->rules + RF_ROLE_AMOUNT; rule++)
		for (unsigned i = 0; i < rule->count; i++)
			if (rule->terms[i].field == field)
				return true;
	return false;
}

static bool is_role_covered(const struct rf_mapping *mapping, const struct rf_field_samples *samples, enum rf_role role)
{
	const struct rf_field_rule *rule = &mapping->rules[role];
	if (role == RF_ROLE_DURATION && mapping->rules[RF_ROLE_END_TIME].count)
		return true;
	for (unsigned i = 0; i < rule->count; i++) {
		const struct rf_field_sample *field = rf_field_samples_at(samples, rule->terms[i].field);
		bool could_be_better =
			(role == RF_ROLE_TIME && strcmp(field->name, "time_local") == 0) ||
			(role == RF_ROLE_ADDRESS && field->count && rf_is_private_address(field->values[0]));
		if (field->count && !could_be_better)
			return true;
	}
	return false;
}

/* Returns N for the field extraN, and 0 for any other. */
static long extra_number(const struct rf_field_sample *field)
{
	return rf_starts_like(rf_str_of(field->name), "extra9") ? strtol(field->name + strlen("extra"), NULL, 10) : 0;
}

static bool shows_unit(const struct rf_field_sample *field)
{
	return rf_mostly(field, rf_has_own_unit) || rf_mostly(field, rf_looks_like_nginx_seconds);
}

/* A whole number may be a size or a counter, so a later value such as 0.250 or 250ms is the likelier duration. */
static bool has_likelier_duration(const struct rf_field_samples *samples, int index)
{
	if (!rf_is_unnamed(rf_field_samples_at(samples, index)) || shows_unit(rf_field_samples_at(samples, index)))
		return false;
	for (int i = index + 1; i < (int)samples->fields->len; i++) {
		const struct rf_field_sample *field = rf_field_samples_at(samples, i);
		const char *unit;
		if (shows_unit(field) && likely_role(field, &unit) == RF_ROLE_DURATION)
			return true;
	}
	return false;
}

char **rf_mapping_hints(const struct rf_mapping *mapping, const struct rf_field_samples *samples,
			const struct rf_format *format)
{
	GPtrArray *hints = g_ptr_array_new();
	bool hinted[RF_ROLE_COUNT] = { 0 };
	for (int i = 0; i < (int)samples->fields->len; i++) {
		const struct rf_field_sample *field = rf_field_samples_at(samples, i);
		long extra = extra_number(field);
		if (field->count == 0 || is_mapped(mapping, i) || (extra && extra <= format->builtin_extras))
			continue;
		const char *unit = "";
		enum rf_role role = likely_role(field, &unit);
		if (role == RF_ROLE_DURATION && has_likelier_duration(samples, i))
			continue;
		/* A named address is suggested only where the log would have none. */
		if (role == RF_ROLE_ADDRESS && field->place != RF_PLACE_LABEL && !rf_is_unnamed(field) &&
		    mapping->rules[RF_ROLE_ADDRESS].count + mapping->rules[RF_ROLE_FORWARDED].count)
			continue;
		if (role == RF_ROLE_COUNT || hinted[role] || is_role_covered(mapping, samples, role))
			continue;
		hinted[role] = true;
		g_ptr_array_add(hints, g_strconcat(rf_role_name(role), "=", field->name, unit, NULL));
	}
	g_ptr_array_add(hints, NULL);
	return (char **)g_ptr_array_free(hints, FALSE);
}
