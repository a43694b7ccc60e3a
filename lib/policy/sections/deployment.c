/* Reads a policy's `deployment` section, and looks up the outages that it lists. */
#include "policy/sections/deployment.h"

#include "policy/keys.h"

const char *const rf_balancer_names[] = { "round-robin", "random", "hashed", "logged", NULL };
const char *const rf_on_outage_names[] = { "open", "closed", "local", NULL };
static const char *const counter_names[] = { "shared", "local", NULL };

const struct rf_key rf_deployment_keys[] = {
	{ "replicas", RF_KEY_COUNT, .help = "The number of gateways." },
	{ "counters", RF_KEY_CHOICE, .help = "Whether each replica counts for itself.", .choices = counter_names },
	{ "balancer", RF_KEY_CHOICE, .help = "How requests are shared among the replicas.",
	  .choices = rf_balancer_names },
	{ "outages", RF_KEY_SECTION, .help = "When the shared store is down.",
	  .schema = RF_SCHEMA_LIST(RF_SCHEMA_TEXT_OR(RF_SCHEMA_OF("outage"))) },
	{ "on_outage", RF_KEY_CHOICE, .help = "What the gateways do meanwhile.", .choices = rf_on_outage_names },
	{ NULL },
};

const struct rf_key rf_outage_keys[] = {
	{ "from", RF_KEY_TEXT, .help = "When it begins." },
	{ "until", RF_KEY_TEXT, .help = "When it ends." },
	{ "for", RF_KEY_DURATION, .help = "How long it lasts." },
	{ NULL },
};

static bool read_time(const rf_yaml *node, const rf_zone *zone, int64_t *time_us, GError **error)
{
	const char *text = NULL;
	return rf_yaml_text(node, &text, error) &&
	       (!text || rf_parse_time(text, zone, time_us, error) || rf_yaml_locate(node, error));
}

static bool read_outage(const rf_yaml *node, const rf_zone *zone, struct rf_span *span, GError **error)
{
	if (node->kind == RF_YAML_SCALAR)
		return rf_parse_span(node->text, zone, span, error) || rf_yaml_locate(node, error);
	if (!rf_keys_check(node, rf_outage_keys, NULL, error))
		return false;
	const rf_yaml *from = rf_yaml_get(node, "from"), *until = rf_yaml_get(node, "until");
	const rf_yaml *length = rf_yaml_get(node, "for");
	if (!from || !until == !length)
		return rf_yaml_fail(node, error, "an outage needs `from`, and either `until` or `for`");
	int64_t length_us = 0;
	if (!read_time(from, zone, &span->begin_us, error) || !rf_yaml_duration(length, &length_us, error))
		return false;
	span->end_us = rf_add_saturating(span->begin_us, length_us);
	return read_time(until, zone, &span->end_us, error);
}

static int earlier_first(const void *a, const void *b)
{
	const struct rf_span *left = a, *right = b;
	return RF_COMPARE(left->begin_us, right->begin_us);
}

static void join_overlaps(GArray *outages)
{
	g_array_sort(outages, earlier_first);
	struct rf_span *spans = (struct rf_span *)outages->data;
	guint kept = 0;
	for (guint i = 0; i < outages->len; i++)
		if (kept > 0 && spans[i].begin_us <= spans[kept - 1].end_us)
			spans[kept - 1].end_us = MAX(spans[kept - 1].end_us, spans[i].end_us);
		else
			spans[kept++] = spans[i];
	g_array_set_size(outages, kept);
}

static bool read_outages(const rf_yaml *list, const rf_zone *zone, GArray *outages, GError **error)
{
	if (!rf_yaml_expect(list, RF_YAML_LIST, error))
		return false;
	for (size_t i = 0; i < rf_yaml_length(list); i++) {
		struct rf_span span = { 0 };
		if (!read_outage(rf_yaml_at(list, i), zone, &span, error))
			return false;
		if (span.end_us <= span.begin_us)
			return rf_yaml_fail(rf_yaml_at(list, i), error, "an outage must end after it begins");
		g_array_append_val(outages, span);
	}
	join_overlaps(outages);
	return true;
}

static const rf_yaml *setting(const rf_yaml *section, const rf_yaml *changes, const char *key)
{
	const rf_yaml *changed = rf_yaml_get(changes, key);
	return changed ? changed : rf_yaml_get(section, key);
}

rf_deployment *rf_deployment_for_run(const rf_policy *policy, const rf_yaml *changes, const rf_zone *zone,
				     GError **error)
{
	const rf_yaml *section = policy->written.deployment;
	g_autoptr(rf_deployment) deployment = g_new0(rf_deployment, 1);
	deployment->replicas = 1;
	deployment->outages = g_array_new(false, false, sizeof(struct rf_span));
	if (!rf_keys_check(section, rf_deployment_keys, NULL, error) ||
	    !rf_keys_check(changes, rf_deployment_keys, NULL, error) ||
	    !read_outages(setting(section, changes, "outages"), zone, deployment->outages, error))
		return NULL;

	/*
	 * Outages need a shared store, and replicas matter only if each counts for itself. So `counters` defaults to
	 * shared if there are outages, and to local otherwise.
	 */
	const rf_yaml *counters = setting(section, changes, "counters");
	int local = deployment->outages->len == 0, balancer = RF_ROUND_ROBIN, on_outage = RF_FAIL_OPEN;
	if (!rf_yaml_count(setting(section, changes, "replicas"), 1, RF_MOST_REPLICAS, &deployment->replicas, error) ||
	    !rf_yaml_choice(counters, counter_names, &local, error) ||
	    !rf_yaml_choice(setting(section, changes, "balancer"), rf_balancer_names, &balancer, error) ||
	    !rf_yaml_choice(setting(section, changes, "on_outage"), rf_on_outage_names, &on_outage, error))
		return NULL;
	if (local && deployment->outages->len > 0) {
		rf_yaml_fail(counters, error,
			     "local counters have no shared store to lose (use shared counters, or drop the outage)");
		return NULL;
	}
	deployment->local = local;
	deployment->balancer = (enum rf_balancer)balancer;
	deployment->on_outage = (enum rf_on_outage)on_outage;
	return g_steal_pointer(&deployment);
}

void rf_deployment_free(rf_deployment *deployment)
{
	if (!deployment)
		return;
	g_array_unref(deployment->outages);
	g_free(deployment);
}

bool rf_deployment_is_ideal(const rf_deployment *deployment)
{
	bool several = deployment->replicas > 1 || deployment->balancer == RF_AS_LOGGED;
	return deployment->outages->len == 0 && !(deployment->local && several);
}

int64_t rf_deployment_counter_sets(const rf_deployment *deployment)
{
	return deployment && deployment->local ? MAX(deployment->replicas, 1) : 1;
}

/* The first outage that has not ended, or NULL. */
static inline const struct rf_span *next_outage(const rf_deployment *deployment, int64_t time_us)
{
	const struct rf_span *spans = (const struct rf_span *)deployment->outages->data;
	guint ended = 0, bound = deployment->outages->len;
	while (ended < bound) {
		guint middle = ended + (bound - ended) / 2;
		if (spans[middle].end_us <= time_us)
			ended = middle + 1;
		else
			bound = middle;
	}
	return ended < deployment->outages->len ? &spans[ended] : NULL;
}

int64_t rf_outage_left_us(const rf_deployment *deployment, int64_t time_us)
{
	const struct rf_span *outage = next_outage(deployment, time_us);
	return outage && outage->begin_us <= time_us ? MIN(outage->end_us, time_us + RF_MOST_PERIOD_US) - time_us : 0;
}

int64_t rf_next_outage_edge_us(const rf_deployment *deployment, int64_t time_us)
{
	const struct rf_span *outage = next_outage(deployment, time_us);
	if (!outage)
		return RF_NEVER;
	return outage->begin_us > time_us ? outage->begin_us : outage->end_us;
}
