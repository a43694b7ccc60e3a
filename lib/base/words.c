/* Formats the counts, durations, rates and shares that base/units.h declares, either exactly or rounded for people. */
#include "base/units.h"

#include <inttypes.h>
#include <string.h>

struct rf_words rf_words_printf(const char *format, ...)
{
	struct rf_words words;
	va_list arguments;
	va_start(arguments, format);
	g_vsnprintf(words.text, sizeof(words.text), format, arguments);
	va_end(arguments);
	return words;
}

struct time_unit {
	const char *name;
	int64_t size_us;
};

static const struct time_unit time_units[] = {
	{ "day", RF_DAY_US },  { "h", RF_HOUR_US }, { "min", RF_MINUTE_US },
	{ "s", RF_SECOND_US }, { "ms", RF_MS_US },  { "us", 1 },
};

static const struct time_unit *largest_exact_unit(int64_t duration_us)
{
	const struct time_unit *unit = time_units;
	while (duration_us % unit->size_us != 0)
		unit++;
	return unit;
}

struct rf_words rf_duration_spec(int64_t duration_us)
{
	if (duration_us == 0)
		return rf_words_printf("0s");
	const struct time_unit *unit = largest_exact_unit(duration_us);
	int64_t count = duration_us / unit->size_us;
	return rf_words_printf("%" PRId64 "%s%s", count, unit->name, unit == time_units && count > 1 ? "s" : "");
}

struct rf_words rf_rate_spec(struct rf_rate rate)
{
	const struct time_unit *unit = largest_exact_unit(rate.period_us);
	struct rf_words period = rf_duration_spec(rate.period_us);
	return rf_words_printf("%" PRId64 "/%s", rate.count,
			       rate.period_us == unit->size_us ? unit->name : period.text);
}

struct rf_words rf_share_spec(struct rf_share share)
{
	rf_int128 rest = (rf_int128)share.parts * 100;
	g_autoptr(GString) digits = g_string_new(NULL);
	g_string_printf(digits, "%" PRId64, (int64_t)(rest / share.whole));
	rest %= share.whole;
	for (int place = 0; rest != 0 && place < RF_MOST_DECIMALS; place++, rest %= share.whole) {
		rest *= 10;
		g_string_append_printf(digits, "%s%d", place == 0 ? "." : "", (int)(rest / share.whole));
	}
	return rf_words_printf("%s%%", digits->str);
}

struct rf_words rf_count_words(int64_t count)
{
	char reversed[32];
	size_t length = 0;
	uint64_t rest = count < 0 ? -(uint64_t)count : (uint64_t)count;
	do {
		if (length % 4 == 3)
			reversed[length++] = ',';
		reversed[length++] = (char)('0' + rest % 10);
		rest /= 10;
	} while (rest > 0);
	if (count < 0)
		reversed[length++] = '-';
	struct rf_words words = { "" };
	for (size_t i = 0; i < length; i++)
		words.text[i] = reversed[length - 1 - i];
	return words;
}

/* Rounded to `places` decimals, without zeros at the end. */
static struct rf_words decimal_words(rf_int128 parts, int64_t whole, int places)
{
	int64_t steps = 1;
	for (int place = 0; place < places; place++)
		steps *= 10;
	rf_int128 rounded = (parts * steps * 2 + whole) / ((rf_int128)whole * 2);
	int64_t fraction = (int64_t)(rounded % steps);
	for (; places > 0 && fraction % 10 == 0; places--)
		fraction /= 10;
	struct rf_words units = rf_count_words((int64_t)(rounded / steps));
	return places > 0 ? rf_words_printf("%s.%0*" PRId64, units.text, places, fraction) : units;
}

struct rf_words rf_duration_words(int64_t duration_us)
{
	if (duration_us <= 0)
		return rf_words_printf("0 s");
	const struct time_unit *unit = time_units;
	/* 90 s reads better than 1.5 min. */
	while (duration_us % unit->size_us != 0 && duration_us < unit->size_us * (unit->size_us > RF_SECOND_US ? 2 : 1))
		unit++;
	bool plural = unit == time_units && duration_us != RF_DAY_US;
	return rf_words_printf("%s %s%s", decimal_words(duration_us, unit->size_us, 1).text, unit->name,
			       plural ? "s" : "");
}

struct rf_words rf_step_words(int64_t step_us)
{
	const char *word = step_us == RF_SECOND_US   ? "second"
			   : step_us == RF_MINUTE_US ? "minute"
			   : step_us == RF_HOUR_US   ? "hour"
			   : step_us == RF_DAY_US    ? "day"
						     : NULL;
	return word ? rf_words_printf("%s", word) : rf_duration_words(step_us);
}

struct rf_words rf_share_words(int64_t parts, int64_t whole)
{
	if (whole <= 0 || parts == 0)
		return rf_words_printf("0%%");
	const char *sign = parts < 0 ? "-" : "";
	rf_int128 size = parts < 0 ? -(rf_int128)parts : parts;
	if (size * 10000 < whole)
		return rf_words_printf("%s<0.01%%", sign);
	if (size < whole && (whole - size) * 1000 < whole)
		return rf_words_printf("%s>99.9%%", sign);
	return rf_words_printf("%s%s%%", sign, decimal_words(size * 100, whole, size * 100 < whole ? 2 : 1).text);
}

struct rf_words rf_counted(int64_t count, const char *noun)
{
	return rf_words_printf("%s %s%s", rf_count_words(count).text, noun, count == 1 ? "" : "s");
}
