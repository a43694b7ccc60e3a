/* Evaluates the converters of a sample expression. One that is not known here is reported where it matters. */
#include "gateway/haproxy/sample.h"

#include <inttypes.h>

#define MOST_NUMBER INT32_MAX
#define MOST_VALUE_BYTES 16384 /* the size of HAProxy's buffer */

static const struct rf_haproxy_sample nothing;

static bool is_hash(const char *name)
{
	return RF_ONE_OF(name, "hex", "base64", "ub64enc", "sha1", "sha2", "digest", "hmac", "crc32", "crc32c", "djb2",
			 "sdbm", "wt6", "xxh32", "xxh64", "xxh3");
}

static bool drops_port(const struct rf_haproxy_call *call)
{
	const char *const *arguments = call->arguments;

	if (RF_ONE_OF(call->name, "field", "word"))
		return g_str_equal(arguments[0], "1") && g_str_equal(arguments[1], ":");
	return g_str_equal(call->name, "host_only") ||
	       (g_str_equal(call->name, "regsub") && *arguments[0] == ':' && !*arguments[1]);
}

static bool drops_scheme(const struct rf_haproxy_call *call)
{
	const char *const *arguments = call->arguments;

	if (RF_ONE_OF(call->name, "field", "word"))
		return RF_ONE_OF(arguments[0], "2", "-1") && g_str_equal(arguments[1], " ");
	return g_str_equal(call->name, "regsub") && strcasestr(arguments[0], "bearer") && !*arguments[1];
}

bool rf_haproxy_respells(const struct rf_haproxy_call *converter, const char *attribute)
{
	if (g_str_equal(converter->name, "ipmask"))
		return g_str_equal(converter->arguments[0], "32") && RF_ONE_OF(converter->arguments[1], "", "128");
	return is_hash(converter->name) || RF_ONE_OF(converter->name, "lower", "upper", "json", "debug") ||
	       (g_strcmp0(attribute, RF_HOST) == 0 && drops_port(converter)) ||
	       (g_strcmp0(attribute, RF_HEADER "authorization") == 0 && drops_scheme(converter));
}

/* Whether the sample is a counter or a number. A number is parsed into `offset`. */
static bool is_numeric(struct rf_haproxy_sample *sample)
{
	return sample->counter.table || (sample->value && g_ascii_string_to_signed(sample->value, 10, -MOST_NUMBER,
										   MOST_NUMBER, &sample->offset, NULL));
}

static struct rf_haproxy_sample operand_of(struct rf_haproxy_request *request, const struct rf_haproxy_call *call)
{
	if (g_ascii_isalpha(*call->arguments[0]))
		return rf_haproxy_variable(request, call->arguments[0]);
	return (struct rf_haproxy_sample){ call->arguments[0], .number = call->numbers[0] };
}

static struct rf_haproxy_sample number_of(rf_config *config, int64_t number)
{
	return (struct rf_haproxy_sample){ rf_config_printf(config, "%" PRId64, number) };
}

static struct rf_haproxy_sample calculate(struct rf_haproxy_request *request, struct rf_haproxy_sample left,
					  const struct rf_haproxy_call *call)
{
	struct rf_haproxy_sample right = operand_of(request, call);
	bool adds = RF_ONE_OF(call->name, "add", "sub");
	int sign = g_str_equal(call->name, "sub") ? -1 : 1;

	if (!rf_haproxy_found(right))
		return nothing;
	if (!is_numeric(&left) || !is_numeric(&right) ||
	    (adds ? !left.value && !right.value : !left.value || !right.value)) {
		rf_haproxy_note(request, "%s is not modelled on these values: it is taken to find nothing", call->text);
		return nothing;
	}
	if (g_str_equal(call->name, "div"))
		return number_of(request->config, right.offset ? left.offset / right.offset : MOST_NUMBER);
	int64_t result = adds ? left.offset + sign * right.offset : left.offset * right.offset;
	result = CLAMP(result, -MOST_NUMBER, MOST_NUMBER);
	if (left.value && right.value)
		return number_of(request->config, result);
	struct rf_haproxy_sample sum = left.value ? right : left;
	sum.sign *= left.value ? sign : 1;
	sum.offset = result;
	/* Only a number that stands against the counter is a bound, as in `rate,sub(limit)` or `limit,sub(rate)`. */
	sum.number = sign < 0 && !sum.number.text ? (left.value ? left : right).number : nothing.number;
	return sum;
}

static struct rf_haproxy_sample look_up(struct rf_haproxy_request *request, struct rf_haproxy_sample input,
					const struct rf_haproxy_call *call)
{
	const char *result = rf_haproxy_match(request, input, call->map);

	if (result)
		return (struct rf_haproxy_sample){ result, .number = { .map = call->map, .text = result } };
	struct rf_haproxy_sample otherwise = { call->arguments[1], .number = call->numbers[1] };
	otherwise.number.map = otherwise.number.line ? call->map : NULL;
	return *otherwise.value ? otherwise : nothing;
}

static struct rf_haproxy_sample concatenate(struct rf_haproxy_request *request, struct rf_haproxy_sample input,
					    const struct rf_haproxy_call *call)
{
	const char *middle = *call->arguments[1] ? rf_haproxy_variable(request, call->arguments[1]).value : NULL;

	input.value = rf_config_printf(request->config, "%.*s%s%.*s%s", MOST_VALUE_BYTES, input.value,
				       call->arguments[0], MOST_VALUE_BYTES, middle ? middle : "", call->arguments[2]);
	input.number = nothing.number;
	return input;
}

/* Converts plain text, as far as the converter is known. Else it returns NULL. */
static const char *convert_text(rf_config *config, const char *text, const struct rf_haproxy_call *call)
{
	bool holds = !RF_ONE_OF(text, "0", "");

	if (RF_ONE_OF(call->name, "lower", "upper"))
		return rf_config_keep(config, (*call->name == 'l' ? g_ascii_strdown : g_ascii_strup)(text, -1), g_free);
	if (RF_ONE_OF(call->name, "bool", "not"))
		return holds == g_str_equal(call->name, "bool") ? "1" : "0";
	return g_str_equal(call->name, "iif") ? call->arguments[!holds] : NULL;
}

static struct rf_haproxy_sample convert_value(struct rf_haproxy_request *request, struct rf_haproxy_sample input,
					      const struct rf_haproxy_call *call, const char *attribute)
{
	const char *text = rf_value_is_literal(input.value) ? convert_text(request->config, input.value, call) : NULL;

	if (text)
		return (struct rf_haproxy_sample){ text };
	if (g_str_equal(call->name, "regsub") &&
	    rf_haproxy_substitute_prefix(request, &input, call->arguments[0], call->arguments[1]))
		return input;
	attribute = g_str_equal(input.value, request->host) ? RF_HOST : attribute;
	if (!rf_haproxy_respells(call, attribute))
		rf_haproxy_note(request, "the converter %s is not modelled: the whole value is used instead",
				call->name);
	input.has_port &= !drops_port(call);
	input.is_hashed |= is_hash(call->name);
	input.is_folded |= RF_ONE_OF(call->name, "lower", "upper");
	return input;
}

struct rf_haproxy_sample rf_haproxy_convert(struct rf_haproxy_request *request, struct rf_haproxy_sample input,
					    const struct rf_haproxy_call *call, const char *attribute)
{
	if (RF_ONE_OF(call->name, "add", "sub", "mul", "div"))
		return calculate(request, input, call);
	if (!input.value) {
		rf_haproxy_note(request, "%s on a counter is not modelled, so what it limits is left out", call->name);
		return nothing;
	}
	if (rf_haproxy_reads_counter(call->name))
		return rf_haproxy_read_counter(request, call, call->arguments[0], input.value);
	if (call->map)
		return look_up(request, input, call);
	if (g_str_equal(call->name, "concat"))
		return concatenate(request, input, call);
	return convert_value(request, input, call, attribute);
}
