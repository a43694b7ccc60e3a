/* Formats typed values: rounded and with units for people, and as exact numbers for JSON and CSV. */
#include "render/value.h"

#include "base/decimal.h"
#include "directory/directory.h"
#include "render/text.h"

#include <math.h>

/* 2^53: a double holds every integer below this exactly. */
#define EXACT_IN_DOUBLE 9007199254740992.0

#define LONGEST_NAME_CELLS 32

bool rf_is_amount(enum rf_type type)
{
	return type == RF_COUNT || type == RF_DECIMAL || type == RF_REAL || type == RF_SHARE || type == RF_DURATION;
}

static void append_key(GString *out, struct rf_str name, const struct rf_render_options *options)
{
	if (!options->secrets) {
		rf_append_visible(out, name, "");
		return;
	}
	g_autoptr(GString) shareable = g_string_new(NULL);
	rf_append_shareable_name(shareable, name, options->secrets);
	rf_append_visible(out, rf_str_of(shareable->str), "");
}

void rf_append_caller(GString *out, struct rf_str name, const struct rf_render_options *options)
{
	g_autofree char *key = rf_directory_has_names(options->directory) ? g_strndup(name.ptr, name.len) : NULL;
	const char *listed_name = key ? rf_directory_name(options->directory, key) : NULL;
	if (!listed_name || g_str_equal(listed_name, key)) {
		append_key(out, name, options);
		return;
	}
	g_autoptr(GString) shown = g_string_new(NULL);
	rf_append_text(shown, rf_str_of(listed_name), "", options);
	bool is_cut = rf_text_width(shown->str) > LONGEST_NAME_CELLS;
	rf_cut_text(shown, LONGEST_NAME_CELLS);
	g_string_append(out, shown->str);
	if (is_cut || options->shows_keys || rf_directory_shares_name(options->directory, key)) {
		append_key(g_string_append(out, " ("), name, options);
		g_string_append_c(out, ')');
	}
}

void rf_append_code(GString *out, const char *text, const char *kept, const struct rf_render_options *options)
{
	rf_append_prose(out, text, kept, &(struct rf_render_options){ .secrets = options->secrets });
}

void rf_append_text(GString *out, struct rf_str text, const char *kept, const struct rf_render_options *options)
{
	g_autofree char *shareable = options->secrets ? rf_shareable_text(text, options->secrets) : NULL;
	rf_append_visible(out, shareable ? rf_str_of(shareable) : text, kept);
}

void rf_append_prose(GString *out, const char *text, const char *kept, const struct rf_render_options *options)
{
	for (struct rf_text_run run; rf_next_text_run(&text, &run);) {
		if (run.is_caller)
			rf_append_caller(out, run.text, options);
		else
			rf_append_text(out, run.text, kept, options);
	}
}

/* People compare three significant digits at most, so a value from 100 up is shown as a whole number. */
static void append_real(GString *out, double real)
{
	if (fabs(real) >= 99.95 && fabs(real) < EXACT_IN_DOUBLE)
		g_string_append(out, rf_count_words(llround(real)).text);
	else
		g_string_append_printf(out, "%.3g", real);
}

void rf_append_words(GString *out, struct rf_value value, const struct rf_render_options *options)
{
	switch (value.type) {
	case RF_NULL:
		rf_append_prose(out, value.text ? value.text : "not measurable", "", options);
		break;
	case RF_FLAG:
		g_string_append(out, value.integer ? "yes" : "no");
		break;
	case RF_COUNT:
		if (value.decimals == RF_UNGROUPED)
			g_string_append_printf(out, "%" G_GINT64_FORMAT, value.integer);
		else
			g_string_append(out, rf_count_words(value.integer).text);
		break;
	case RF_DECIMAL:
		g_string_append(out, rf_decimal_words(value.integer, value.decimals).text);
		break;
	case RF_REAL:
		append_real(out, value.real);
		break;
	case RF_SHARE:
		g_string_append(out, rf_share_words(value.share.parts, value.share.whole).text);
		break;
	case RF_DURATION:
		g_string_append(out, rf_duration_words(value.integer).text);
		break;
	case RF_TIME:
		g_string_append(out, rf_time_words(options->zone, value.integer).text);
		break;
	case RF_TEXT:
		rf_append_prose(out, value.text, "", options);
		break;
	case RF_CALLER:
		rf_append_caller(out, rf_str_of(value.text), options);
		break;
	}
}

/* `scaled` / 10^decimals, without trailing zeros. */
static char *put_decimal(char *out, int64_t scaled, int decimals)
{
	uint64_t rest = scaled < 0 ? -(uint64_t)scaled : (uint64_t)scaled;
	for (; decimals > 0 && rest % 10 == 0; decimals--)
		rest /= 10;
	char backwards[RF_NUMBER_BYTES];
	int count = 0;
	do {
		backwards[count++] = (char)('0' + rest % 10);
		rest /= 10;
	} while (rest || count <= decimals);
	if (scaled < 0)
		*out++ = '-';
	for (; count > 0; count--) {
		if (count == decimals)
			*out++ = '.';
		*out++ = backwards[count - 1];
	}
	return out;
}

/*
 * Avoids printf where it can: that is ten times slower, which shows with several reals for each of a million callers.
 */
static char *put_real(char *out, double real)
{
	double size = fabs(real);
	if (size < EXACT_IN_DOUBLE && real == trunc(real))
		return put_decimal(out, (int64_t)real, 0);
	if (size < 1e-5 || size >= 1e14)
		return out + snprintf(out, RF_NUMBER_BYTES, "%.17g", real);

	int decimals = 0;
	double scale = 1;
	for (; size * scale < 1e14; decimals++)
		scale *= 10;
	double digits = round(real * scale);
	if (digits / scale == real)
		return put_decimal(out, (int64_t)digits, decimals);

	/* Fifteen digits did not read back; seventeen always do. */
	int exponent;
	rf_int128 exact = (int64_t)ldexp(frexp(real, &exponent), 53) * (rf_int128)(uint64_t)scale * 100;
	int shift = 53 - exponent;
	return put_decimal(out, (int64_t)((exact + ((rf_int128)1 << (shift - 1))) >> shift), decimals + 2);
}

char *rf_put_number(char *out, struct rf_value value)
{
	switch (value.type) {
	case RF_FLAG:
		return value.integer ? mempcpy(out, "true", 4) : mempcpy(out, "false", 5);
	case RF_REAL:
		return put_real(out, value.real);
	case RF_SHARE:
		return put_real(out, (double)value.share.parts / (double)value.share.whole);
	case RF_DURATION:
		return put_decimal(out, value.integer, 6);
	default:
		return put_decimal(out, value.integer, value.decimals);
	}
}
