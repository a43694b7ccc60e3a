/* Puts each warning about the input into words: what was seen, what follows from it, and the remedy. */
#include "input/totals.h"
#include "present/input/input.h"

#define MOST_LISTED 3
#define READ_A_WEEK "so it may miss a weekly peak, and a limit fitted to it may be too tight. Read at least seven days."
#define DAMAGED "was damaged by a rotation during an ingest"
#define INGEST_AGAIN "Ingest the logs of that time again to make it whole."

static const char *const codes[RF_WARNING_KINDS] = {
	[RF_WARN_UNREADABLE] = "unreadable",
	[RF_WARN_SKIPPED_FILE] = "skipped-file",
	[RF_WARN_GONE_FILE] = "skipped-file",
	[RF_WARN_DUPLICATE_FILES] = "duplicate-input",
	[RF_WARN_UNDECIDED_COPIES] = "overlapping-input",
	[RF_WARN_PAIRED_REQUESTS] = "overlapping-input",
	[RF_WARN_ORPHAN_BLOCKS] = "damaged-store",
	[RF_WARN_CORRECTED_SOURCE] = "damaged-store",
	[RF_WARN_UNUSED_FIELD] = "unused-field",
	[RF_WARN_SAMPLED] = "sampled",
	[RF_WARN_CUT_RESULT] = "cut-result",
	[RF_WARN_UNMATCHED_FILTER] = "unmatched-filter",
	[RF_WARN_PARTLY_LOGGED_ROLE] = "partly-logged",
	[RF_WARN_PARTLY_LOGGED_HOST] = "partly-logged",
	[RF_WARN_PARTLY_LOGGED_AMOUNT] = "partly-logged",
	[RF_WARN_UNLOGGED_CACHE] = "unlogged-cache",
	[RF_WARN_PARTLY_KEYED] = "partly-keyed",
	[RF_WARN_STEP_BACK] = "implausible-time",
	[RF_WARN_BUNCHED_503S] = "refused-with-503",
	[RF_WARN_ESTIMATED_COSTS] = "estimated-cost",
	[RF_WARN_KEYED_BY_ADDRESS] = "keyed-by-address",
	[RF_WARN_NO_CALLER] = "no-caller",
	[RF_WARN_PROXY_ADDRESS] = "proxy-address",
	[RF_WARN_SHARED_IDENTITY] = "shared-identity",
	[RF_WARN_STRAY_REQUESTS] = "implausible-time",
	[RF_WARN_STRAY_LINES] = "implausible-time",
	[RF_WARN_ONE_STAMP] = "implausible-time",
	[RF_WARN_ONE_MINUTE_OF_HOUR] = "implausible-time",
	[RF_WARN_ONE_SECOND_OF_MINUTE] = "implausible-time",
	[RF_WARN_REPEATED_HOUR] = "implausible-time",
	[RF_WARN_COARSE_TIME] = "coarse-time",
	[RF_WARN_SHORT_LOG] = "short-log",
	[RF_WARN_FEW_DAYS] = "short-log",
	[RF_WARN_GAPS] = "gap",
	[RF_WARN_ALREADY_THROTTLED] = "already-throttled",
	[RF_WARN_UNMATCHED_CALLERS] = "unmatched-callers",
	[RF_WARN_UNKNOWN_TIER] = "unknown-tier",
	[RF_WARN_NO_TIERS] = "no-tiers",
	[RF_WARN_MASKED_NETWORK] = "masked-network",
	[RF_WARN_NO_ADDRESSES] = "no-addresses",
	[RF_WARN_NO_DURATIONS_TO_CHARGE] = "no-durations",
	[RF_WARN_NO_DURATIONS_FOR_WORKERS] = "no-durations",
	[RF_WARN_UNMATCHED_MODEL] = "unmatched-model",
	[RF_WARN_UNMATCHED_CLIENTS] = "unmatched-clients",
	[RF_WARN_IDLE_OUTAGE] = "idle-outage",
	[RF_WARN_IDLE_ON_OUTAGE] = "idle-deployment",
	[RF_WARN_IDLE_COUNTERS] = "idle-deployment",
	[RF_WARN_NO_VERDICTS] = "no-verdicts",
	[RF_WARN_NO_PATHS] = "no-paths",
	[RF_WARN_UNUSED_FLOOR] = "unused-floor",
	[RF_WARN_FIELDS_ASSUMED] = "fields-assumed",
};

const char *rf_warning_code(const struct rf_warning *warning)
{
	return codes[warning->kind];
}

/* "12 of 80 requests (15%)" */
static void append_count_of_whole(GString *out, const struct rf_warning *warning, const char *noun)
{
	g_string_append_printf(out, "%s of %s (%s)", rf_count_words(warning->count).text,
			       rf_counted(warning->whole, noun).text,
			       rf_share_words(warning->count, warning->whole).text);
}

/* "from A to B", where B is the span's last minute. */
static void append_span(GString *out, const rf_zone *zone, struct rf_span span)
{
	g_string_append_printf(out, "from %s to %s", rf_minute_words(zone, span.begin_us).text,
			       rf_minute_words(zone, span.end_us - 1).text);
}

static void append_item(GString *out, const rf_zone *zone, enum rf_warning_kind kind,
			const struct rf_warning_item *item)
{
	static const char *const evidence_nouns[] = {
		[RF_MANY_USERS] = "users", [RF_MANY_AGENTS] = "user agents", [RF_MANY_ADDRESSES] = "addresses"
	};
	switch (kind) {
	case RF_WARN_UNREADABLE:
		g_string_append_printf(out, "%s (%s, %s)",
				       item->name ? item->name
						  : rf_day_words(rf_zone_day(NULL, item->span.begin_us)).text,
				       rf_count_words(item->count).text, rf_share_words(item->count, item->whole).text);
		return;
	case RF_WARN_DUPLICATE_FILES:
		g_string_append_printf(out, "%s repeats %s", item->name, item->other);
		return;
	case RF_WARN_CUT_RESULT:
		g_string_append_printf(out, "%s (%s entries", item->name, rf_count_words(item->count).text);
		if (item->other)
			g_string_append_printf(out, ", and none just %s %s", item->other,
					       rf_minute_words(zone, item->span.begin_us).text);
		g_string_append_c(out, ')');
		return;
	case RF_WARN_PROXY_ADDRESS:
		g_string_append_printf(out, RF_CALLER_FORMAT, item->name);
		return;
	case RF_WARN_SHARED_IDENTITY:
		g_string_append_printf(out, RF_CALLER_FORMAT " (%s or more %s in a day)", item->name,
				       rf_count_words(item->count).text, evidence_nouns[item->evidence]);
		return;
	case RF_WARN_GAPS:
	case RF_WARN_PARTLY_KEYED:
		g_string_append_printf(out, "from %s to %s (%s)", rf_minute_words(zone, item->span.begin_us).text,
				       rf_minute_words(zone, item->span.end_us).text,
				       rf_duration_words(item->span.end_us - item->span.begin_us).text);
		return;
	case RF_WARN_UNDECIDED_COPIES:
		g_string_append(out, rf_counted(item->count, "line").text);
		if (g_str_equal(item->name, item->other))
			g_string_append_printf(out, " twice in %s (", item->name);
		else
			g_string_append_printf(out, " in both %s and %s (", item->name, item->other);
		break;
	default:
		g_string_append_printf(out, "%s and %s (", item->name, item->other);
	}
	append_span(out, zone, item->span);
	g_string_append_c(out, ')');
}

/* "a, b and c", or "a, b, c and 5 more". */
static void append_list(GString *out, const rf_zone *zone, enum rf_warning_kind kind, const GArray *items)
{
	for (guint i = 0; i < MIN(items->len, MOST_LISTED); i++) {
		if (i > 0)
			g_string_append(out, i + 1 == items->len ? " and " : ", ");
		append_item(out, zone, kind, &g_array_index(items, struct rf_warning_item, i));
	}
	if (items->len > MOST_LISTED)
		g_string_append_printf(out, " and %s more", rf_count_words(items->len - MOST_LISTED).text);
}

static void append_worst(GString *out, const char *heading, const GArray *items)
{
	if (items->len == 0)
		return;
	g_string_append_printf(out, " %s: ", heading);
	append_list(out, NULL, RF_WARN_UNREADABLE, items);
	g_string_append_c(out, '.');
}

/* " (a.log:3, :8, :9)": the source's first few lines with this flaw. */
static void append_examples(GString *out, const struct rf_source *source, enum rf_flaw flaw)
{
	const int64_t *lines = source->flaw_lines[flaw];
	g_string_append_printf(out, " (%s:%" G_GINT64_FORMAT, source->name, lines[0]);
	for (size_t example = 1; example < RF_SOURCE_EXAMPLES && lines[example]; example++)
		g_string_append_printf(out, ", :%" G_GINT64_FORMAT, lines[example]);
	g_string_append_c(out, ')');
}

static char *unreadable_message(const struct rf_source_totals *totals, const struct rf_warning *warning)
{
	GString *out = g_string_new(NULL);
	append_count_of_whole(out, warning, "line");
	g_string_append(out, " could not be read, so the traffic may be understated");
	const char *separator = totals->unreadable == warning->count ? ":" : ". In the whole files:";
	for (enum rf_flaw flaw = 0; flaw < RF_FLAW_COUNT; flaw++) {
		const struct rf_flaw_total *total = &totals->flaws[flaw];
		if (total->example_count == 0)
			continue;
		g_string_append_printf(out, "%s %s %s", separator, rf_count_words(total->lines).text,
				       rf_flaw_words(flaw));
		append_examples(out, total->examples[0].source, flaw);
		separator = ";";
	}
	g_string_append_c(out, '.');
	append_worst(out, "By file", warning->items);
	append_worst(out, "By day (UTC)", warning->days);
	g_string_append(out,
			totals->only_cut_lines
				? " That is usual for a log that is still being written; else copy it again."
				: " If those lines are requests, describe them with --log-format, --regex or --field.");
	return g_string_free(out, false);
}

/* The pieces that several sentences have. */
struct phrases {
	const char *share; /* "12 of 80 requests (15%)" */
	const char *list; /* the warning's items, as append_list() writes them */
	guint item_count;
	const char *span_in_utc;
};

static char *sources_message(const struct rf_warning *warning, struct phrases phrases)
{
	switch (warning->kind) {
	case RF_WARN_SKIPPED_FILE:
		return g_strdup_printf("%s was skipped: %s", warning->name, warning->other);
	case RF_WARN_GONE_FILE:
		return g_strdup_printf("%s was skipped: it is gone (if it was rotated, the next ingest takes it)",
				       warning->name);
	case RF_WARN_DUPLICATE_FILES:
		return g_strdup_printf(
			"The same content came twice and was read once: %s. Check that no other file was meant.",
			phrases.list);
	case RF_WARN_CUT_RESULT:
		return g_strdup_printf("Loki seems to have stopped at the query's limit, so requests are missing: %s. "
				       "Fetch the further pages, or use logcli with --limit=0.",
				       phrases.list);
	case RF_WARN_UNDECIDED_COPIES:
		return g_strdup_printf(
			"Some equal lines are too few or too regular to tell a copy from replicas that get the "
			"same health checks, so all were counted: %s. If they are copies, leave one out.",
			phrases.list);
	case RF_WARN_PAIRED_REQUESTS:
		return g_strdup_printf(
			"Requests seem to be counted twice, which doubles every rate: they come in pairs in the time "
			"shared by %s. If one file is an excerpt or a second record of the other, leave it out.",
			phrases.list);
	case RF_WARN_ORPHAN_BLOCKS:
		return g_strdup_printf("%s " DAMAGED ": %s %s (UTC) belonged to no log, and %s dropped. " INGEST_AGAIN,
				       warning->name, rf_counted(warning->count, "request").text, phrases.span_in_utc,
				       warning->count == 1 ? "was" : "were");
	case RF_WARN_CORRECTED_SOURCE:
		return g_strdup_printf("%s " DAMAGED
				       ": %s (UTC), it may lack requests or hold them twice. " INGEST_AGAIN,
				       warning->name, phrases.span_in_utc);
	case RF_WARN_UNUSED_FIELD:
		return g_strdup_printf(
			"The field mapped to '%s' changes nothing here: that is no role of ratefit's, and no "
			"limit is per it. Did you mean --field %s=NAME?",
			warning->name, warning->other);
	case RF_WARN_UNLOGGED_CACHE:
		return g_strdup_printf(
			"No log has %s, so a cost counts none (if they have another name, add --field %s=NAME).",
			warning->name, warning->name);
	case RF_WARN_PARTLY_LOGGED_AMOUNT:
		return g_strdup_printf(
			"The first lines of %s have no field %s, which other logs have. Lines without it count 0, so "
			"figures may be too low (leave that log out, or map its field with --field '%s=%s|NAME').",
			warning->name, warning->other, warning->other, warning->other);
	case RF_WARN_SAMPLED:
		return g_strdup_printf("The log is a sample: in %s, the field %s says so for %s. Peaks and bursts "
				       "cannot be had from a "
				       "sample, so no limit can be judged on it. Log every request; if that field "
				       "means something else, "
				       "add --field " RF_NO_SAMPLE_RATE ".",
				       warning->name, warning->other, phrases.share);
	case RF_WARN_UNMATCHED_FILTER:
		return g_strdup_printf(
			"%s matches no request (see which values the log has with `ratefit audit --by ROLE`).",
			warning->name);
	case RF_WARN_PARTLY_LOGGED_HOST:
		return g_strdup_printf(
			"%s have no host, so no route with a host takes them, and its limits miss them (map it "
			"in every log with --field host=NAME; for a store, ingest those logs again).",
			phrases.share);
	case RF_WARN_PARTLY_LOGGED_ROLE:
		return g_strdup_printf(
			"Over 5%% of the requests have no %s, so --where drops them and --exclude keeps them, "
			"whatever theirs was (see `ratefit audit --by %s`).",
			warning->name, warning->name);
	default:
		return NULL;
	}
}

/* Ends the advice on logged refusals. Only a command that has read the calls knows whether they can be folded. */
static const char *fold_words(const rf_input *input)
{
	const struct rf_trace_summary *summary = input->trace ? rf_trace_summary(input->trace) : NULL;
	if (!summary || !(summary->fields & RF_WITH(CALL)))
		return ", or fold unless they are calls to a model";
	return rf_hides_retries(summary)
		       ? ". The log does not tell one call to a model from another, so no retry or storm is "
			 "recognised (see --field call_id=NAME)"
		       : " or fold";
}

static char *callers_message(const rf_input *input, const struct rf_warning *warning, struct phrases phrases)
{
	switch (warning->kind) {
	case RF_WARN_KEYED_BY_ADDRESS:
		return g_strdup_printf(
			"Callers are told apart by address in %s. One address can be many users, and one user many "
			"addresses. To fit limits per key, log the key and name it with --field caller=NAME.",
			phrases.share);
	case RF_WARN_NO_CALLER:
		return g_strdup_printf("No identity or address is logged in %s, so they count as one caller, `all`. If "
				       "a field names the caller, give it with --field caller=NAME.",
				       phrases.share);
	case RF_WARN_PROXY_ADDRESS:
		return g_strdup_printf(
			"%s come from %s: %s. If that is a proxy or a load balancer, the real callers are "
			"hidden behind it: log X-Forwarded-For and pass --trusted-proxy CIDR, or use --field "
			"caller=NAME.",
			phrases.share, phrases.item_count == 1 ? "one private address" : "a few private addresses",
			phrases.list);
	case RF_WARN_SHARED_IDENTITY:
		return g_strdup_printf("Many clients seem to share one identity: %s. They would share one limit too. "
				       "Tell them apart with "
				       "--field caller=NAME, or give such a caller a tier of its own.",
				       phrases.list);
	case RF_WARN_PARTLY_KEYED:
		return g_strdup_printf("The key is logged for only part of the time: there is none %s, for %s. Those "
				       "count by address, "
				       "so one customer is several callers. Leave that time out with --since, --until "
				       "or --exclude time=.",
				       phrases.list, phrases.share);
	case RF_WARN_BUNCHED_503S:
		return g_strdup_printf("%s with status 503 bunch in the bursts of %s, while others are served. That is "
				       "how nginx refuses "
				       "by default. If a limit was in force, add --refused-status 503.",
				       rf_counted(warning->count, "answer").text,
				       rf_counted(warning->whole, "caller").text);
	case RF_WARN_ESTIMATED_COSTS:
		return g_strdup_printf("%s logged a cost of 0 or none, and would replay as free. Each was given the "
				       "median cost of its "
				       "caller's admitted requests on that route, or of everyone's if it has none.",
				       rf_counted(warning->count, "refused or failed request").text);
	case RF_WARN_ALREADY_THROTTLED:
		return g_strdup_printf(
			"A limit was already in force: the logs show %s as refused. Retries inflate demand, and "
			"callers that held back hide some. Refusals count as demand; compare with --logged-refusals "
			"drop%s.",
			phrases.share, fold_words(input));
	default:
		return NULL;
	}
}

static char *times_message(const rf_input *input, const struct rf_warning *warning, struct phrases phrases)
{
	const rf_zone *zone = input->zone;
	bool by_minute = warning->kind == RF_WARN_ONE_MINUTE_OF_HOUR;
	switch (warning->kind) {
	case RF_WARN_STRAY_REQUESTS:
		return g_strdup_printf(
			"The log has %s more than a year from the rest, as far out as %s. That stretches every "
			"figure per day. To leave them out, add --since %s --until %s.",
			rf_counted(warning->count, "request").text,
			rf_day_words(rf_zone_day(zone, warning->time_us)).text,
			rf_day_words(rf_zone_day(zone, warning->span.begin_us)).text,
			rf_day_words(rf_zone_day(zone, warning->span.end_us - RF_MINUTE_US) + 1).text);
	case RF_WARN_STRAY_LINES:
		return g_strdup_printf(
			"The log has %s with a time that cannot be true, left out as unreadable. Check the "
			"gateway's clock, and the unit of the time field.",
			rf_counted(warning->count, "line").text);
	case RF_WARN_ONE_STAMP:
		return g_strdup_printf(
			"All %s have the same time, so no rate can be measured. Name the field that holds each "
			"request's own time with --field time=NAME.",
			rf_counted(warning->count, "request").text);
	case RF_WARN_ONE_MINUTE_OF_HOUR:
	case RF_WARN_ONE_SECOND_OF_MINUTE:
		return g_strdup_printf(
			"%s are stamped in %s :%02d of the %s. Unless all traffic runs on that schedule, the "
			"times were rounded or rewritten, and no rate or peak can be trusted. Use the original log, or "
			"another field with --field time=NAME.",
			phrases.share, by_minute ? "minute" : "second",
			(int)(warning->time_us / (by_minute ? RF_MINUTE_US : RF_SECOND_US)),
			by_minute ? "hour" : "minute");
	case RF_WARN_STEP_BACK:
		return g_strdup_printf(
			"In %s the stamps step back an hour, from %s to %s, and name no zone. If the clocks changed, "
			"two "
			"hours' requests are read as one hour's, at twice the rate. Log in UTC; until then, add "
			"--exclude "
			"time=%s/1h.",
			warning->name, rf_minute_words(zone, warning->span.end_us).text,
			rf_minute_words(zone, warning->span.begin_us).text,
			rf_time_rfc3339(rf_window_span(zone, 15 * RF_MINUTE_US, warning->span.end_us).end_us -
					RF_HOUR_US)
				.text);
	case RF_WARN_REPEATED_HOUR:
		return g_strdup_printf(
			"The clocks went back an hour on %s, and the stamps name no zone, so two hours' requests "
			"are read as one hour's, at twice the rate. Log in UTC; until then, distrust a peak in that "
			"hour.",
			rf_day_words(rf_zone_day(zone, warning->time_us)).text);
	case RF_WARN_COARSE_TIME:
		return g_strdup_printf("Times are logged in whole %s, which invents some bursts and hides others. For "
				       "exact figures, %s.",
				       input->resolution_us < RF_MINUTE_US ? "seconds" : "minutes or more",
				       input->finer_time_advice);
	case RF_WARN_SHORT_LOG:
		return g_strdup_printf("The log covers only %s, " READ_A_WEEK,
				       rf_duration_words(warning->time_us).text);
	case RF_WARN_FEW_DAYS:
		return g_strdup_printf("The log has traffic on only %s, " READ_A_WEEK,
				       rf_counted(warning->count, "day").text);
	case RF_WARN_GAPS:
		return g_strdup_printf("There is no request %s, when there usually are. Unless the service was down, "
				       "look for a missing "
				       "file: peaks in that time are not counted.",
				       phrases.list);
	default:
		return NULL;
	}
}

static char *assumed_fields_message(const GArray *fields)
{
	g_autoptr(GString) flags = g_string_new(NULL);
	for (guint i = 0; i < fields->len; i++)
		rf_append_shell_word(g_string_append(flags, " --field "),
				     g_array_index(fields, struct rf_warning_item, i).name);
	return g_strdup_printf(
		"The logged refusals fit a limit far better with some unmapped fields, so the log was read "
		"as if with%s. Other commands need these flags, or the policy that --write-policy saves.",
		flags->str);
}

static char *policy_message(const rf_zone *zone, const struct rf_warning *warning)
{
	switch (warning->kind) {
	case RF_WARN_UNMATCHED_CALLERS:
		return g_strdup("No caller that the policy lists is in the log, so its `callers` place nobody (check "
				"which field is the caller: --field caller=NAME).");
	case RF_WARN_UNKNOWN_TIER:
		return g_strdup_printf(
			"The log puts %s on a tier that the policy lacks, such as '%s', so the replay puts them on "
			"'%s' (add the tier to the policy, or list them under `callers`).",
			rf_counted(warning->count, "caller").text, warning->name, warning->other);
	case RF_WARN_NO_TIERS:
		return g_strdup_printf(
			"Neither the policy nor the log says who is on which tier, so every caller is on '%s' "
			"(add `callers` to the policy, or map the plan with --field tier=NAME).",
			warning->name);
	case RF_WARN_MASKED_NETWORK:
		return g_strdup_printf("Addresses are masked, so the network %s holds no caller (list its addresses "
				       "one by one, or read the logs unmasked).",
				       warning->name);
	case RF_WARN_NO_ADDRESSES:
		return g_strdup("The log has no address field, so the policy's addresses and networks are matched "
				"against callers' names alone (if it has one, map it with --field address=NAME).");
	case RF_WARN_NO_DURATIONS_TO_CHARGE:
		return g_strdup("The log has no durations, so a cost that is charged on completion is charged right "
				"after arrival (if it has them, map them with --field duration=NAME).");
	case RF_WARN_NO_DURATIONS_FOR_WORKERS:
		if (warning->name)
			return g_strdup("The log has no durations, so a deadline bounds only retries and queues, and "
					"cuts no slow call off (if it has them, map them with --field duration=NAME).");
		return g_strdup("The log has no durations, so a client's worker is busy only while it waits to retry "
				"(if it has them, map them with --field duration=NAME).");
	case RF_WARN_UNMATCHED_MODEL:
		return g_strdup_printf(
			"The route '%s' matches no model in the log, and no route names the log's '%s'. Its "
			"prices and limits apply to nothing (a name must match whole: end it in * for every version).",
			warning->name, warning->other);
	case RF_WARN_UNMATCHED_CLIENTS:
		return g_strdup_printf("No user agent in the log matches the client rule for '%s' (a pattern must "
				       "match the whole agent, in its case: write OpenAI/* or *python*).",
				       warning->name);
	case RF_WARN_IDLE_OUTAGE:
		return g_strdup_printf(
			"The outage from %s lies outside the log, which runs from %s to %s (move it in).",
			rf_time_words(zone, warning->time_us).text, rf_time_words(zone, warning->span.begin_us).text,
			rf_time_words(zone, warning->span.end_us - 1).text);
	case RF_WARN_IDLE_ON_OUTAGE:
		return g_strdup(
			"--on-outage changes nothing, as there is no outage (add one with --outage FROM/LENGTH).");
	case RF_WARN_IDLE_COUNTERS:
		return g_strdup("--counters and --balancer change nothing with one replica (give their number with "
				"--replicas N).");
	case RF_WARN_NO_VERDICTS:
		return g_strdup("The log does not say which requests were refused, so none is dropped or folded (if it "
				"has a status, map it with --field status=NAME).");
	case RF_WARN_NO_PATHS:
		return g_strdup("The log has no paths, so a caller's next request after a refusal is taken for its "
				"retry (if it has them, map them with --field path=NAME).");
	case RF_WARN_UNUSED_FLOOR:
		return g_strdup_printf(
			"The floor '%s' holds for no limit that is being fitted (check its name, algorithm and cost).",
			warning->name);
	default:
		return NULL;
	}
}

char *rf_warning_message(const rf_input *input, const struct rf_warning *warning)
{
	if (warning->kind == RF_WARN_UNREADABLE)
		return unreadable_message(input->source_totals, warning);
	if (warning->kind == RF_WARN_FIELDS_ASSUMED)
		return assumed_fields_message(warning->items);

	g_autoptr(GString) share = g_string_new(NULL), list = g_string_new(NULL), span = g_string_new(NULL);
	append_count_of_whole(share, warning, "request");
	append_span(span, NULL, warning->span);
	if (warning->items)
		append_list(list, input->zone, warning->kind, warning->items);
	struct phrases phrases = { share->str, list->str, warning->items ? warning->items->len : 0, span->str };

	/* Each of these knows some of the kinds, and gives NULL for the others. */
	char *message = sources_message(warning, phrases);
	message = message ? message : callers_message(input, warning, phrases);
	message = message ? message : times_message(input, warning, phrases);
	message = message ? message : policy_message(input->zone, warning);
	g_assert(message);
	return message;
}
