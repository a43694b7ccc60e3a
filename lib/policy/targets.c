/* Reads and writes a policy's `targets` section and the --target flag, and supplies the default targets. */
#include "policy/keys.h"

#define WHOLE_LOG "all"

struct rf_targets rf_default_targets(void)
{
	return (struct rf_targets){
		.rejection = { 1, 20 },
		.window_us = RF_DAY_US,
		.min_requests = 20,
		.utilization_p95 = { 9, 10 },
		.delay_p95_us = RF_ABSENT,
		.delay_max_us = RF_ABSENT,
		.capacity_concurrency = RF_ABSENT,
		.recovery_p95_us = RF_ABSENT,
		.queue_p95_us = RF_ABSENT,
		.queue_max_us = RF_ABSENT,
		.latency_p95_us = RF_ABSENT,
		.latency_max_us = RF_ABSENT,
	};
}

static bool read_window(const rf_yaml *node, void *object, GError **error)
{
	struct rf_targets *targets = object;
	if (g_strcmp0(node->text, WHOLE_LOG) == 0) {
		targets->window_us = RF_WHOLE_LOG_US;
		return true;
	}
	return rf_yaml_duration(node, &targets->window_us, error) &&
	       (targets->window_us >= RF_SECOND_US ||
		rf_yaml_fail(node, error, "the window is at least a second (try hour, day or " WHOLE_LOG ")"));
}

static void write_window(rf_yaml *map, const char *name, const void *object)
{
	int64_t window_us = ((const struct rf_targets *)object)->window_us;
	if (window_us != RF_DAY_US)
		rf_yaml_add_text(map, name,
				 window_us == RF_WHOLE_LOG_US ? WHOLE_LOG : rf_duration_spec(window_us).text);
}

static bool read_one_capacity(const rf_yaml *node, struct rf_targets *targets, GError **error)
{
	if (node->text && strchr(node->text, '/'))
		return rf_yaml_rate(node, &targets->capacity_rate, error);
	return rf_yaml_count(node, 1, RF_MOST_COUNT, &targets->capacity_concurrency, error);
}

static bool read_capacity(const rf_yaml *node, void *object, GError **error)
{
	struct rf_targets *targets = object;
	targets->capacity_rate = (struct rf_rate){ 0, 0 };
	targets->capacity_concurrency = RF_ABSENT;
	if (node->kind != RF_YAML_LIST)
		return g_strcmp0(node->text, "none") == 0 || read_one_capacity(node, targets, error);
	for (size_t i = 0; i < rf_yaml_length(node); i++)
		if (!read_one_capacity(rf_yaml_at(node, i), targets, error))
			return false;
	size_t kinds = (size_t)(targets->capacity_rate.count > 0) + (targets->capacity_concurrency != RF_ABSENT);
	return kinds == rf_yaml_length(node) ||
	       rf_yaml_fail(node, error, "capacity takes a rate, a number in flight, or one of each (try 500/s)");
}

static void write_capacity(rf_yaml *map, const char *name, const void *object)
{
	const struct rf_targets *targets = object;
	bool has_rate = targets->capacity_rate.count > 0, has_concurrency = targets->capacity_concurrency != RF_ABSENT;
	if (has_rate && has_concurrency) {
		map = rf_yaml_add_texts(map, name, NULL);
		name = NULL;
	}
	if (has_rate)
		rf_yaml_add_text(map, name, rf_rate_spec(targets->capacity_rate).text);
	if (has_concurrency)
		rf_yaml_add_count(map, name, targets->capacity_concurrency);
}

static bool read_utilization(const rf_yaml *node, void *object, GError **error)
{
	struct rf_share *share = &((struct rf_targets *)object)->utilization_p95;
	if (g_strcmp0(node->text, "none") == 0) {
		*share = (struct rf_share){ 0, 0 };
		return true;
	}
	return rf_yaml_share(node, share, error) &&
	       (RF_FULL_BP % share->whole == 0 ||
		rf_yaml_fail(node, error, "utilization is measured to a hundredth of a percent (try 90%% or 99.95%%)"));
}

static void write_utilization(rf_yaml *map, const char *name, const void *object)
{
	struct rf_share share = ((const struct rf_targets *)object)->utilization_p95;
	struct rf_share default_share = rf_default_targets().utilization_p95;
	if (share.parts != default_share.parts || share.whole != default_share.whole)
		rf_yaml_add_text(map, name, rf_share_is_set(share) ? rf_share_spec(share).text : "none");
}

/* For `unreadable` and `lost`, where `none` differs from leaving the key out. */
static bool read_defaulted(const rf_yaml *node, void *object, GError **error)
{
	struct rf_targets *targets = object;
	struct rf_share *share = g_str_equal(node->key, "lost") ? &targets->lost : &targets->unreadable;
	*share = RF_NO_TARGET;
	return g_strcmp0(node->text, "none") == 0 || rf_yaml_share(node, share, error);
}

static void write_defaulted(rf_yaml *map, const char *name, const void *object)
{
	const struct rf_targets *targets = object;
	struct rf_share share = g_str_equal(name, "lost") ? targets->lost : targets->unreadable;
	if (rf_target_is_given(share))
		rf_yaml_add_text(map, name, rf_share_is_set(share) ? rf_share_spec(share).text : "none");
}

#define DEFAULTED .read = read_defaulted, .write = write_defaulted, .schema = "{\"type\": [\"string\", \"number\"]}"
#define AT(member) offsetof(struct rf_targets, member)

const struct rf_key rf_target_keys[] = {
	{ "rejection", RF_KEY_SHARE, AT(rejection),
	  "The share of a caller's requests that may be refused in a window." },
	{ "window", .help = "The time over which a caller is judged: a duration, or all.", .read = read_window,
	  .write = write_window, .schema = "{\"type\": \"string\"}" },
	{ "min_requests", RF_KEY_COUNT, AT(min_requests),
	  "A caller with fewer requests in a window is judged as if it had this many.", .most = RF_MOST_COUNT },
	{ "utilization_p95", .help = "The most of a limit's budget that may be in use for 95% of requests.",
	  .read = read_utilization, .write = write_utilization, .schema = "{\"type\": [\"string\", \"number\"]}" },
	{ "utilization_floor", RF_KEY_SHARE, AT(utilization_floor),
	  "A limit whose utilization p95 is below this is too loose.", .optional = true },
	{ "delay_p95", RF_KEY_DURATION, AT(delay_p95_us), "The longest hold for 95% of admitted requests.",
	  .optional = true },
	{ "delay_max", RF_KEY_DURATION, AT(delay_max_us), "The longest hold of any request.", .optional = true },
	{ "unreadable", .help = "The share of the log's lines that may be unreadable; 5% unless given.", DEFAULTED },
	{ "may_fail", RF_KEY_SHARE, AT(may_fail), "The share of callers that may miss the rejection target.",
	  .optional = true },
	{ "capacity", .help = "What the backend can take: a rate, a number of requests in flight, or a list of both.",
	  .read = read_capacity, .write = write_capacity,
	  .schema = "{\"type\": [\"string\", \"integer\", \"array\"]}" },
	{ "lost",
	  .help = "The share of requests that may never be served; with clients, that of rejection unless given.",
	  DEFAULTED },
	{ "recovery_p95", RF_KEY_DURATION, AT(recovery_p95_us),
	  "The longest time from a first refusal to success, for 95% of retried requests.", .optional = true },
	{ "queue_p95", RF_KEY_DURATION, AT(queue_p95_us), "The longest wait in queues, for 95% of requests.",
	  .optional = true },
	{ "queue_max", RF_KEY_DURATION, AT(queue_max_us), "The longest wait of any request in queues.",
	  .optional = true },
	{ "latency_p95", RF_KEY_DURATION, AT(latency_p95_us),
	  "The longest time from arrival to the end of the answer, for 95% of served requests.", .optional = true },
	{ "latency_max", RF_KEY_DURATION, AT(latency_max_us), "The longest such time of any served request.",
	  .optional = true },
	{ "excused", RF_KEY_CALLER_LIST, AT(excused),
	  "Callers that set no limit and fail no check, each with its reason, or with {days, reason}.", .dated = true },
	{ NULL },
};

bool rf_targets_set(struct rf_targets *targets, const char *assignment, GError **error)
{
	const char *equals = strchr(assignment, '=');
	if (!equals)
		return rf_fail(error, "'%s' is not KEY=VALUE (try rejection=1%%)", assignment);
	g_autofree char *key = g_strdelimit(g_strndup(assignment, (size_t)(equals - assignment)), "-", '_');
	g_auto(GStrv) values = g_strsplit(equals + 1, ",", 0);
	g_autoptr(rf_yaml) map = rf_yaml_new(RF_YAML_MAP);
	if (g_strv_length(values) > 1)
		rf_yaml_add_texts(map, key, (const char *const *)values);
	else
		rf_yaml_add_text(map, key, equals + 1);
	return rf_keys_read(map, rf_target_keys, targets, error);
}

struct rf_words rf_window_words(const struct rf_targets *targets)
{
	int64_t window_us = targets->window_us;
	if (window_us == RF_WHOLE_LOG_US)
		return (struct rf_words){ "the whole log" };
	if (window_us == RF_DAY_US)
		return (struct rf_words){ "a day" };
	if (window_us == RF_HOUR_US)
		return (struct rf_words){ "an hour" };
	return rf_words_printf("a window of %s", rf_duration_spec(window_us).text);
}

struct rf_rate rf_capacity_in_seconds(const struct rf_targets *targets)
{
	struct rf_rate rate = targets->capacity_rate;
	if (!rate.count)
		return (struct rf_rate){ 0, RF_SECOND_US };
	int64_t window_us = rf_ceil_div(rate.period_us, RF_SECOND_US) * RF_SECOND_US;
	return (struct rf_rate){ (int64_t)MIN((rf_int128)rate.count * window_us / rate.period_us, INT64_MAX),
				 window_us };
}
