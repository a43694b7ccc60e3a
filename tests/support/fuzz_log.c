/* Holds the fuzz targets for whole logs, and for the times and numbers in logs and in options. */
#include "input/details.h"
#include "log/source.h"
#include "log/text/address.h"
#include "log/text/stamp.h"
#include "present/audit/audit.h"
#include "present/input/input.h"
#include "support/fuzz.h"

static bool take_settings(struct rf_str *bytes, rf_log_settings *settings, GError **error)
{
	while (rf_str_starts(*bytes, RF_STR("!"))) {
		g_autofree char *line = fuzz_take_line(bytes);
		g_auto(GStrv) parts = g_strsplit(line + 1, "=", 2);
		const struct rf_log_setting *row = rf_log_setting_table;
		while (row->key && g_strcmp0(row->key, parts[0]) != 0)
			row++;
		if (row->key && parts[1] && !rf_log_settings_set(settings, row->key, parts[1], error))
			return false;
	}
	return true;
}

static void expect_nothing_lost(const rf_input *input)
{
	int64_t requests = 0;
	for (guint i = 0; i < input->details->sources->len; i++) {
		const struct rf_source *source = input->details->sources->pdata[i];
		int64_t flaws = 0;
		for (enum rf_flaw flaw = 0; flaw < RF_FLAW_COUNT; flaw++)
			flaws += source->flaws[flaw];
		g_assert(flaws == source->unreadable);
		requests += source->requests;
	}
	g_assert(requests == rf_trace_summary(input->trace)->requests);
}

/* The input is lines `!key=value` of the policy's `input` section, and then the log. */
bool fuzz_log(struct rf_str bytes)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(rf_log_settings) settings = rf_log_settings_new();
	g_autoptr(rf_input) input =
		take_settings(&bytes, settings, &error) ? fuzz_open(bytes, settings, RF_ALL_FIELDS, &error) : NULL;
	if (!fuzz_expect_cause(input, error))
		return false;
	expect_nothing_lost(input);
	g_autoptr(rf_audit) audit = rf_audit_run(input, RF_DEFAULT_BURST_THRESHOLD, NULL);
	bool audited = audit && rf_audit_break_down(audit, NULL, NULL);
	g_assert(audited);
	g_autoptr(rf_node) result = rf_describe_audit(audit);
	rf_describe_input(input, result);
	fuzz_render(result);
	return true;
}

static bool read_stamp(struct rf_str text, const struct rf_stamp_rules *rules, struct rf_stamp_cache *cache)
{
	struct rf_stamp quick, plain;
	bool read = rf_parse_stamp(text, rules, &(struct rf_stamp_cache){ 0 }, &plain);
	g_assert(read == rf_read_stamp(text, rules, cache, &quick));
	g_assert(!read || (quick.time_us == plain.time_us && quick.resolution == plain.resolution &&
			   quick.zoneless == plain.zoneless));
	return read;
}

static void read_other_fields(struct rf_str text, char decimal_mark)
{
	int64_t value;
	for (enum rf_unit unit = RF_UNIT_NS; unit <= RF_UNIT_DAYS; unit++)
		g_assert(!rf_read_duration(text, unit, decimal_mark, &value) || value >= RF_ABSENT);
	g_assert(!rf_read_cost(text, decimal_mark, &value) || (value >= RF_ABSENT && value <= RF_MAX_LOGGED_COST));
	struct rf_network network;
	g_assert(!rf_parse_network(text, &network) || rf_network_contains(&network, &network));
}

/* The input is a line whose first byte picks the rules, then a field on each line. The cache must change no stamp. */
bool fuzz_stamp(struct rf_str bytes)
{
	g_autofree char *choice = fuzz_take_line(&bytes);
	unsigned pick = (unsigned char)*choice;
	g_autoptr(rf_zone) zone = pick & 1 ? rf_zone_new("-03:30", NULL) : NULL;
	struct rf_stamp_rules rules = { zone, pick / 12 % (RF_UNIT_DAYS + 1), pick / 4 % 3, pick & 2 ? ',' : '.' };
	struct rf_stamp_cache cache = { 0 };
	bool any = false;
	while (bytes.len) {
		g_autofree char *line = fuzz_take_line(&bytes);
		g_autofree char *padding = g_strnfill(RF_PADDING - 1, '1');
		g_autofree char *padded = g_strconcat(line, padding, NULL);
		struct rf_str text = { padded, strlen(line) };
		any |= read_stamp(text, &rules, &cache);
		read_other_fields(text, rules.decimal_mark);
	}
	return any;
}

/* Whatever is read must be written so that it reads back the same. */
static bool read_unit(const char *text)
{
	int64_t value, again;
	struct rf_rate rate, rate_again;
	struct rf_share share, share_again;
	bool is_duration = rf_parse_duration(text, &value, NULL), is_rate = rf_parse_rate(text, &rate, NULL);
	bool is_share = rf_parse_share(text, &share, NULL);
	g_assert(!is_duration || (rf_parse_duration(rf_duration_spec(value).text, &again, NULL) && again == value));
	g_assert(!is_rate || (rf_parse_rate(rf_rate_spec(rate).text, &rate_again, NULL) &&
			      rate_again.count == rate.count && rate_again.period_us == rate.period_us));
	g_assert(!is_share ||
		 (rf_parse_share(rf_share_spec(share).text, &share_again, NULL) &&
		  (rf_int128)share.parts * share_again.whole == (rf_int128)share_again.parts * share.whole));
	g_assert(!rf_parse_count(text, &value, NULL) || value >= 0);
	g_assert(!rf_parse_bytes(text, &value, NULL) || value >= 0);
	g_assert(!rf_parse_factor(text, &share, NULL) || (share.parts >= 0 && share.whole > 0));
	bool is_time = rf_parse_time(text, NULL, &value, NULL);
	g_assert(!is_time || rf_month_span(NULL, value).end_us > value);
	return is_duration || is_rate || is_share || is_time;
}

/* The input has an option's value on each line. */
bool fuzz_units(struct rf_str bytes)
{
	bool any = false;
	while (bytes.len) {
		g_autofree char *line = fuzz_take_line(&bytes);
		any |= read_unit(line);
	}
	return any;
}
