/* Checks and keeps the settings for reading logs as text, and parses them into a struct rf_log_options. */
#include "log/format/formats.h"
#include "log/format/options.h"
#include "log/layout/template_syntax.h"
#include "log/text/address.h"
#include "log/text/amounts.h"
#include "match/filter.h"

enum key {
	FORMAT,
	LOG_FORMAT,
	REGEX,
	FIELDS,
	AMOUNTS,
	TIMEZONE,
	REFUSED_STATUS,
	TRUSTED_PROXIES,
	MASK_CALLERS,
	WHERE,
	EXCLUDE,
	KEYS
};

const struct rf_log_setting rf_log_setting_table[KEYS + 1] = {
	[FORMAT] = { "format", "format", "NAME", "the log's format, such as nginx, envoy or csv (default: detected)" },
	[LOG_FORMAT] = { "log-format", "log_format", "STRING",
			 "the log's lines, in the syntax of nginx, Apache or Envoy" },
	[REGEX] = { "regex", "regex", "PATTERN", "the log's lines, as a pattern whose named groups are the fields" },
	[FIELDS] = { "field", "fields", "ROLE=NAME",
		     "give a field a role: time, caller, tier, org, address, host, method, path, status, duration, "
		     "cost, model, call_id, "
		     "replica, agent, verdict, retry_after, sample_rate, or a name of your own",
		     true },
	[AMOUNTS] = { "amount", "amounts", "NAME",
		      "a numeric field to audit or ingest, besides the usual tokens and price", true },
	[TIMEZONE] = { "timezone", "timezone", "ZONE",
		       "the zone of calendar days, and of stamps that name none (default: UTC)" },
	[REFUSED_STATUS] = { "refused-status", "refused_status", "CODE",
			     "a status that means the limiter refused (default: the format's own sign, or 429)", true },
	[TRUSTED_PROXIES] = { "trusted-proxy", "trusted_proxies", "CIDR",
			      "proxies to look past in X-Forwarded-For for the client's address", true },
	[MASK_CALLERS] = { "mask-callers", "mask_callers", NULL, "replace every caller's name with a fingerprint" },
	[WHERE] = { "where", "where", "COND",
		    "keep only the requests that meet such a condition, as in 'host=api.example.com path=/v1/*'", true,
		    .chooses_traffic = true },
	[EXCLUDE] = { "exclude", "exclude", "COND",
		      "leave out the requests that meet it, as in path=/healthz, status=5xx or "
		      "time=2026-11-12T09:00/20min",
		      true, .chooses_traffic = true },
};

struct rf_log_settings {
	GPtrArray *values[KEYS];
	GPtrArray *custom, *named_amounts;
	const char *amounts[RF_AMOUNT_FIELDS + 1];
};

/* The known amounts come first, so that naming one of them changes no column of a store. */
static void list_amounts(rf_log_settings *settings)
{
	const char *const *named = rf_log_settings_named_amounts(settings);
	size_t count = 0, spare = RF_AMOUNT_FIELDS - settings->named_amounts->len;
	for (const struct rf_known_amount *known = rf_known_amounts; known->name; known++) {
		bool is_named = g_strv_contains(named, known->name);
		if (!is_named && spare == 0)
			continue;
		spare -= !is_named;
		settings->amounts[count++] = known->name;
	}
	for (; *named; named++)
		if (!rf_known_amount_named(*named))
			settings->amounts[count++] = *named;
}

static void insert_sorted(GPtrArray *names, const char *name)
{
	guint at = 0;
	while (at < names->len && strcmp(names->pdata[at], name) < 0)
		at++;
	g_ptr_array_insert(names, (int)at, g_strdup(name));
}

rf_log_settings *rf_log_settings_new(void)
{
	rf_log_settings *settings = g_new0(rf_log_settings, 1);
	for (enum key key = 0; key < KEYS; key++)
		settings->values[key] = g_ptr_array_new_null_terminated(1, g_free, TRUE);
	settings->custom = g_ptr_array_new_null_terminated(1, g_free, TRUE);
	settings->named_amounts = g_ptr_array_new_null_terminated(1, g_free, TRUE);
	list_amounts(settings);
	return settings;
}

void rf_log_settings_free(rf_log_settings *settings)
{
	if (!settings)
		return;
	for (enum key key = 0; key < KEYS; key++)
		g_ptr_array_unref(settings->values[key]);
	g_ptr_array_unref(settings->custom);
	g_ptr_array_unref(settings->named_amounts);
	g_free(settings);
}

static enum key key_named(const char *name)
{
	enum key key = 0;
	while (key < KEYS && strcmp(rf_log_setting_table[key].key, name) != 0)
		key++;
	g_assert(key < KEYS);
	return key;
}

static const char *const *values_of(const rf_log_settings *settings, enum key key)
{
	return (const char *const *)settings->values[key]->pdata;
}

const char *const *rf_log_settings_get(const rf_log_settings *settings, const char *key)
{
	return values_of(settings, key_named(key));
}

const char *const *rf_log_settings_custom(const rf_log_settings *settings)
{
	return (const char *const *)settings->custom->pdata;
}

bool rf_log_settings_add_amount(rf_log_settings *settings, const char *name, GError **error)
{
	if (g_strv_contains(rf_log_settings_named_amounts(settings), name))
		return true;
	if (settings->named_amounts->len == RF_AMOUNT_FIELDS)
		return rf_fail(error, "'%s' is one numeric field too many (at most %d)", name, RF_AMOUNT_FIELDS);
	insert_sorted(settings->named_amounts, name);
	list_amounts(settings);
	guint own;
	if (g_ptr_array_find_with_equal_func(settings->custom, name, g_str_equal, &own))
		g_ptr_array_remove_index(settings->custom, own);
	return true;
}

const char *const *rf_log_settings_named_amounts(const rf_log_settings *settings)
{
	return (const char *const *)settings->named_amounts->pdata;
}

const char *const *rf_log_settings_amounts(const rf_log_settings *settings)
{
	return settings->amounts;
}

bool rf_log_settings_masked(const rf_log_settings *settings)
{
	return g_strcmp0(values_of(settings, MASK_CALLERS)[0], "true") == 0;
}

static bool read_list_item(struct rf_log_options *options, enum key key, const char *item, GError **error)
{
	struct rf_network network;
	guint64 status;
	if (key == TRUSTED_PROXIES) {
		if (!rf_parse_network(rf_str_of(item), &network))
			return rf_fail(error, "'%s' is not a network (write it like 10.0.0.0/8)", item);
		g_array_append_val(options->trusted, network);
		return true;
	}
	if (!g_ascii_string_to_unsigned(item, 10, 100, RF_STATUS_LIMIT - 1, &status, NULL))
		return rf_fail(error, "'%s' is not an HTTP status (write it like 503)", item);
	if (!options->statuses_given)
		memset(options->refuses, 0, sizeof(options->refuses));
	options->statuses_given = options->refuses[status] = true;
	return true;
}

static bool read_list(struct rf_log_options *options, enum key key, const char *value, GError **error)
{
	g_auto(GStrv) items = g_strsplit(value, ",", -1);
	for (char **item = items; *item; item++)
		if (!read_list_item(options, key, g_strstrip(*item), error))
			return false;
	return true;
}

static bool read_field(struct rf_log_options *options, const char *value, GError **error)
{
	const char *equals = strchr(value, '=');
	if (!equals || equals == value)
		return rf_fail(error, "'%s' is not ROLE=NAME (write it like caller=http_x_api_key)", value);
	g_autofree char *name = g_strndup(value, (size_t)(equals - value));
	unsigned role = rf_role_named(name);
	for (unsigned i = 0; role == RF_ROLE_CUSTOM && options->amounts[i]; i++)
		if (g_str_equal(options->amounts[i], name))
			role = RF_ROLE_AMOUNT + i;
	if (role >= RF_ROLE_AMOUNT) {
		options->fields[role] = equals + 1;
		return true;
	}
	for (const char *const *custom = options->custom; role >= RF_ROLE_CUSTOM && *custom; custom++, role++)
		if (strcmp(*custom, name) == 0)
			break;
	if (role == RF_ROLE_AMOUNT)
		return rf_fail(error, "'%s' is one role of your own too many (at most %d)", name, RF_CUSTOM_FIELDS);
	options->fields[role] = equals + 1;
	return true;
}

static bool read_value(struct rf_log_options *options, enum key key, const char *value, GError **error)
{
	switch (key) {
	case FORMAT:
		options->format = value;
		return rf_check_format_name(value, error);
	case LOG_FORMAT:
		options->syntax = rf_template_syntax_of(value);
		options->layout = rf_template_layout((const char *[]){ value, NULL }, false, error);
		return options->layout;
	case REGEX:
		options->layout = rf_regex_layout(value, error);
		return options->layout;
	case FIELDS:
		return read_field(options, value, error);
	case AMOUNTS:
		return *value || rf_fail(error, "an amount needs the name of a field");
	case TIMEZONE:
		options->zone = rf_zone_new(value, error);
		return options->zone;
	case MASK_CALLERS:
		options->masked = strcmp(value, "true") == 0;
		return options->masked || strcmp(value, "false") == 0 ||
		       rf_fail(error, "'%s' is not true or false", value);
	case WHERE:
	case EXCLUDE:
		return rf_condition_check(value, error);
	default:
		return read_list(options, key, value, error);
	}
}

static void start_options(struct rf_log_options *options, const rf_log_settings *settings)
{
	*options = (struct rf_log_options){ .custom = rf_log_settings_custom(settings),
					    .amounts = settings->amounts,
					    .named_amounts = rf_log_settings_named_amounts(settings),
					    .refuses[429] = true,
					    .trusted = g_array_new(FALSE, FALSE, sizeof(struct rf_network)) };
}

void rf_log_options_init(struct rf_log_options *options, const rf_log_settings *settings, bool reads_amounts)
{
	static const char *const none[] = { NULL };
	start_options(options, settings);
	for (enum key key = 0; !rf_log_setting_table[key].chooses_traffic; key++)
		for (const char *const *value = values_of(settings, key); *value; value++)
			read_value(options, key, *value, NULL);
	if (!reads_amounts)
		options->amounts = options->named_amounts = none;
}

void rf_log_options_clear(struct rf_log_options *options)
{
	rf_layout_unref(options->layout);
	rf_zone_free(options->zone);
	g_clear_pointer(&options->trusted, g_array_unref);
}

/* Returns the index of the ROLE=NAME setting that has the same role as `field`, or -1. */
static int find_role(const rf_log_settings *settings, const char *field)
{
	for (guint i = 0; i < settings->values[FIELDS]->len; i++)
		if (strncmp(values_of(settings, FIELDS)[i], field, strcspn(field, "=") + 1) == 0)
			return (int)i;
	return -1;
}

static void make_room_for_field(rf_log_settings *settings, const char *field)
{
	int earlier = find_role(settings, field);
	g_autofree char *role = g_strndup(field, strcspn(field, "="));
	if (earlier >= 0) {
		g_ptr_array_remove_index(settings->values[FIELDS], (guint)earlier);
	} else if (rf_role_named(role) == RF_ROLE_CUSTOM && !g_strv_contains(settings->amounts, role)) {
		insert_sorted(settings->custom, role);
	}
}

static bool describes_lines(enum key key)
{
	return key == LOG_FORMAT || key == REGEX;
}

static bool lines_are_described(const rf_log_settings *settings)
{
	return settings->values[LOG_FORMAT]->len || settings->values[REGEX]->len;
}

static bool set(rf_log_settings *settings, enum key key, const char *value, GError **error)
{
	struct rf_log_options scratch;
	start_options(&scratch, settings);
	bool valid = read_value(&scratch, key, value, error);
	rf_log_options_clear(&scratch);
	if (!valid)
		return false;
	if (describes_lines(key) && lines_are_described(settings) && settings->values[key]->len == 0)
		return rf_fail(error, "a log format and a regex both describe the lines (keep one)");
	if (key == AMOUNTS && !rf_log_settings_add_amount(settings, value, error))
		return false;
	if ((key == AMOUNTS || rf_log_setting_table[key].chooses_traffic) &&
	    g_strv_contains(values_of(settings, key), value))
		return true;
	if (key == FIELDS)
		make_room_for_field(settings, value);
	else if (!rf_log_setting_table[key].repeats)
		g_ptr_array_set_size(settings->values[key], 0);
	g_ptr_array_add(settings->values[key], g_strdup(value));
	return true;
}

bool rf_log_settings_set(rf_log_settings *settings, const char *key, const char *value, GError **error)
{
	return set(settings, key_named(key), value, error);
}

void rf_log_settings_fill(rf_log_settings *settings, const rf_log_settings *fallback)
{
	for (const char *const *name = rf_log_settings_named_amounts(fallback); *name; name++)
		rf_log_settings_add_amount(settings, *name, NULL);
	bool format_given = settings->values[FORMAT]->len || lines_are_described(settings);
	for (enum key key = 0; key < KEYS; key++) {
		bool given = key == FORMAT || describes_lines(key) ? format_given : settings->values[key]->len > 0;
		for (const char *const *value = values_of(fallback, key); *value; value++)
			if (key == FIELDS ? find_role(settings, *value) < 0
					  : !given || key == EXCLUDE || key == AMOUNTS)
				set(settings, key, *value, NULL);
	}
}

bool rf_log_settings_choose_traffic(const rf_log_settings *settings)
{
	return settings->values[WHERE]->len || settings->values[EXCLUDE]->len;
}

rf_filter *rf_log_settings_filter(const rf_log_settings *settings, const char *const *own_roles, bool names_are_masked,
				  GError **error)
{
	const char *zone_name = values_of(settings, TIMEZONE)[0];
	g_autoptr(rf_zone) zone = zone_name ? rf_zone_new(zone_name, NULL) : NULL;
	return rf_filter_new(&(struct rf_filter_request){ values_of(settings, WHERE), values_of(settings, EXCLUDE),
							  own_roles, zone, names_are_masked },
			     error);
}

void rf_log_settings_rename_callers(rf_log_settings *settings, char *(*rename)(const void *context, const char *name),
				    const void *context)
{
	for (enum key key = WHERE; key <= EXCLUDE; key++) {
		for (char **text = (char **)settings->values[key]->pdata; *text; text++) {
			g_autoptr(GArray) condition = rf_condition_parse(*text, NULL);
			if (!rf_condition_rename(condition, rename, context))
				continue;
			g_free(*text);
			*text = rf_condition_text(condition);
		}
	}
}
