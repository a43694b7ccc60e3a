/* Decides what a field named `host` means, from its values and from the fields beside it. */
#include "log/format/field_guess.h"
#include "log/text/address.h"

/* Whether some field in the same place has one of the names. */
static bool stands_beside(const struct rf_field_sample *field, const struct rf_field_samples *samples,
			  const char *names)
{
	for (int i = 0; i < (int)samples->fields->len; i++) {
		const struct rf_field_sample *other = rf_field_samples_at(samples, i);
		if (other->place == field->place && rf_is_among(rf_str_of(other->inner_name), names))
			return true;
	}
	return false;
}

/* Whether the field is at the top, and another `host` stands under a key with the request's method or path. */
static bool has_nested_twin(const struct rf_field_sample *field, const struct rf_field_samples *samples)
{
	for (int i = 0; !strchr(field->name, '.') && i < (int)samples->fields->len; i++) {
		const struct rf_field_sample *other = rf_field_samples_at(samples, i);
		const char *dot = strrchr(other->name, '.');
		if (!dot || !rf_is_among(rf_str_of(dot + 1), "method path uri url request"))
			continue;
		g_autofree char *twin = g_strdup_printf("%.*s.host", (int)(dot - other->name), other->name);
		if (rf_field_samples_find(samples, rf_str_of(twin)) >= 0)
			return true;
	}
	return false;
}

/* Logstash, Beats, Vector, Datadog, Splunk, GELF and syslog each add `host` beside one of these. */
static bool is_collectors(const struct rf_field_sample *field, const struct rf_field_samples *samples)
{
	return field->place == RF_PLACE_OUTER || has_nested_twin(field, samples) ||
	       stands_beside(
		       field, samples,
		       "@version ecs.version agent.type beat.name log.file.path source_type ddsource ddtags sourcetype "
		       "short_message facility");
}

static bool has_client_names(const struct rf_field_sample *field, const struct rf_field_samples *samples)
{
	return stands_beside(field, samples, "logname") ||
	       (stands_beside(field, samples, "code") && stands_beside(field, samples, "size") &&
		!stands_beside(field, samples, "remote remote_addr client_ip"));
}

/* One address, or a private one, could be the server's own. */
static bool has_several_public_addresses(const struct rf_field_sample *field)
{
	bool differ = false;
	for (size_t i = 0; i < field->count; i++) {
		if (!rf_looks_like_addresses(field->values[i]) || rf_is_private_address(field->values[i]))
			return false;
		differ |= !rf_str_equal(field->values[i], field->values[0]);
	}
	return differ;
}

bool rf_is_client_host(const struct rf_field_sample *field, const struct rf_field_samples *samples)
{
	return has_client_names(field, samples) ||
	       (!is_collectors(field, samples) && has_several_public_addresses(field));
}

bool rf_is_logging_host(const struct rf_field_sample *field, const struct rf_field_samples *samples)
{
	return is_collectors(field, samples) && !has_client_names(field, samples);
}

/* A machine's name has no dots, or is a cloud's ip-10-0-0-1.ec2.internal. It never has a port. */
static bool looks_like_site(struct rf_str value)
{
	const char *colon = memchr(value.ptr, ':', value.len);
	bool has_port = colon && colon == memrchr(value.ptr, ':', value.len) &&
			rf_starts_like(rf_str_between(colon, rf_end(value)), ":9");
	return has_port || (rf_looks_like_domain(value) && !rf_starts_like(value, "ip-9"));
}

static bool looks_like_id(struct rf_str value)
{
	return rf_find_either(value.ptr, rf_end(value), '.', ':') == rf_end(value) &&
	       (value.len >= 32 || rf_is_digit(rf_end(value)[-1]));
}

/* A field that was added to a known line may put the request's id in the host's place. No two ids are equal. */
static bool holds_ids(const struct rf_field_sample *field)
{
	for (size_t i = 1; i < field->count; i++)
		for (size_t other = 0; other < i; other++)
			if (rf_str_equal(field->values[i], field->values[other]))
				return false;
	return field->count > 2 && rf_mostly(field, looks_like_id);
}

bool rf_is_called_host(const struct rf_field_sample *field, const struct rf_field_samples *samples)
{
	const char *name = field->normalized;
	if (field->place == RF_PLACE_OUTER || !field->seen)
		return false;
	/* In a template or after it, the names are nginx's variables. */
	if (samples->takes_labels && !g_str_has_prefix(name, "domain"))
		return !holds_ids(field);
	if (strstr(name, "domain") || strstr(name, "servername"))
		return rf_mostly(field, rf_looks_like_domain) &&
		       !(strstr(name, "servername") && is_collectors(field, samples));
	bool of_request =
		strstr(name, "req") || strstr(name, "http") || strstr(name, "header") || g_str_has_prefix(name, "cs");
	if (of_request || strcmp(field->leaf, "host") != 0)
		return true;
	return !is_collectors(field, samples) && !has_client_names(field, samples) && rf_mostly(field, looks_like_site);
}
