/* Changes the numbers of Traefik's rateLimit and inFlightReq middlewares where they stand. */
#include "gateway/patch/yaml.h"
#include "gateway/traefik/internal.h"

#define LABEL_START "traefik.http.middlewares."

/* Writes a label like the one of `sibling`, with another last key and value, in the same list or map. */
static bool add_label(struct rf_patch *patch, const rf_yaml *sibling, const char *key, const char *text, GError **error)
{
	const char *file = rf_patch_text(patch, sibling->file);
	size_t key_end = rf_patch_yaml_key_end(patch, sibling), begin = key_end, end = sibling->span.end;

	while (begin > 0 && file[begin] != '\n' &&
	       g_ascii_strncasecmp(file + begin, LABEL_START, strlen(LABEL_START)) != 0)
		begin--;
	if (begin == 0 || file[begin] == '\n')
		return rf_yaml_fail(sibling, error, "ratefit cannot add a label beside this one (add %s=%s yourself)",
				    key, text);
	begin -= strchr("\"'", file[begin - 1]) != NULL;
	int closing_quotes = file[end] && strchr("\"'", file[end]);
	const char *label = rf_config_printf(
		patch->config, "%.*s%s%.*s%s%.*s", (int)(key_end - strlen(sibling->key) - begin), file + begin, key,
		(int)(sibling->span.begin - key_end), file + key_end, text, closing_quotes, file + end);
	size_t start = begin;
	while (start > 0 && strchr(" -", file[start - 1]))
		start--;
	end += (size_t)closing_quotes;
	bool is_flow = !strchr("#\r\n", file[end + strspn(file + end, " \t")]) || start == 0 || file[start - 1] != '\n';
	end += is_flow ? 0 : strcspn(file + end, "\r\n");
	rf_patch_replace(
		patch, sibling->file, (struct rf_extent){ end, end },
		is_flow ? rf_config_printf(patch->config, ", %s", label)
			: rf_config_printf(patch->config, "\n%.*s%s", (int)(begin - start), file + start, label));
	return true;
}

/* A limiter that was put together from labels stands nowhere as a whole. */
static bool set(struct rf_patch *patch, const rf_yaml *limiter, const char *key, const char *text, GError **error)
{
	const rf_yaml *average = rf_import_get(limiter, "average");

	if (limiter->span.end == 0 && average && !rf_import_get(limiter, key))
		return add_label(patch, average, key, text, error);
	return rf_patch_yaml_set(patch, limiter, key, text, error);
}

static bool set_count(struct rf_patch *patch, const rf_yaml *limiter, const char *key, int64_t count, GError **error)
{
	return set(patch, limiter, key, rf_config_printf(patch->config, "%" G_GINT64_FORMAT, count), error);
}

/* Go has no unit longer than an hour. */
static const char *go_duration(rf_config *config, int64_t duration_us)
{
	static const struct {
		const char *name;
		int64_t length_us;
	} units[] = {
		{ "h", RF_HOUR_US }, { "m", RF_MINUTE_US }, { "s", RF_SECOND_US }, { "ms", RF_MS_US }, { "us", 1 }
	};
	size_t i = 0;

	while (duration_us % units[i].length_us)
		i++;
	return rf_config_printf(config, "%" G_GINT64_FORMAT "%s", duration_us / units[i].length_us, units[i].name);
}

/* The period stays if the new rate is a whole number in it. */
static struct rf_rate rate_to_write(struct rf_rate today, struct rf_rate wanted)
{
	struct rf_rate kept = { rf_count_in(wanted, today.period_us), today.period_us };

	return rf_rate_compare(kept, wanted) == 0 ? kept : wanted;
}

static bool resize(struct rf_patch *patch, const rf_yaml *middleware, const struct rf_planned_change *change,
		   GError **error)
{
	const struct rf_rule *today = &change->today->rule, *wanted = &change->wanted->rule;
	const rf_yaml *limiter = rf_traefik_limiter_of(middleware);

	if (rf_rule_caps_concurrency(today))
		return set_count(patch, limiter, "amount", wanted->max, error);
	struct rf_rate rate = rate_to_write(today->rate, wanted->rate);
	return set_count(patch, limiter, "average", rate.count, error) &&
	       (rate.period_us == today->rate.period_us ||
		set(patch, limiter, "period", go_duration(patch->config, rate.period_us), error)) &&
	       (wanted->burst == today->burst || set_count(patch, limiter, "burst", wanted->burst, error));
}

static bool have_same_numbers(const struct rf_rule *a, const struct rf_rule *b)
{
	return rf_rule_caps_concurrency(a) ? a->max == b->max
					   : a->burst == b->burst && rf_rate_compare(a->rate, b->rate) == 0;
}

/* Each router that uses a middleware has a limit of its own in the policy, but the file has the numbers once. */
static bool check_agreement(const struct rf_patch *patch, const struct rf_planned_change *change, GError **error)
{
	const struct rf_traefik_item *middleware = change->today->origin;

	for (size_t i = 0; i < patch->changes->len; i++) {
		const struct rf_planned_change *other = &g_array_index(patch->changes, struct rf_planned_change, i);
		if (other->today->origin != middleware ||
		    have_same_numbers(&other->wanted->rule, &change->wanted->rule))
			continue;
		g_autofree char *own_label = rf_limit_label(change->wanted),
				*other_label = rf_limit_label(other->wanted);
		return rf_fail_in(error, change->today->place,
				  "the limits %s and %s are both the middleware %s (give them the same numbers, or "
				  "give each router a middleware of its own)",
				  own_label, other_label, middleware->name);
	}
	return true;
}

static bool edit(struct rf_patch *patch, GError **error)
{
	for (size_t i = 0; i < patch->changes->len; i++) {
		const struct rf_planned_change *change = &g_array_index(patch->changes, struct rf_planned_change, i);
		const struct rf_traefik_item *middleware = change->today->origin;

		if (!change->resizes)
			continue;
		if (!check_agreement(patch, change, error) || !resize(patch, middleware->node, change, error))
			return false;
		for (size_t c = 0; c < middleware->copies->len; c++)
			if (!resize(patch, middleware->copies->pdata[c], change, error))
				return false;
	}
	return true;
}

const struct rf_patcher rf_traefik_patcher = { .edit = edit };
