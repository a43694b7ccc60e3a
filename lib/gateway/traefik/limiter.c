/* Reads Traefik's rateLimit and inFlightReq middlewares, and applies them to a probe. */
#include "gateway/traefik/internal.h"

#define HEADER_NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "!#$%&'*+-.^_`|~"

const rf_yaml *rf_traefik_limiter_of(const rf_yaml *middleware)
{
	const rf_yaml *rate = rf_import_get(middleware, "rateLimit");

	return rate ? rate : rf_import_get(middleware, "inFlightReq");
}

/* Parses a duration as Go spells it, such as 1m30s. A bare number is seconds, and NULL or 0 is one second. */
static bool read_period(const rf_yaml *node, int64_t *period_us, GError **error)
{
	const char *text = "1s";

	if (!rf_yaml_text(node, &text, error))
		return false;

	*period_us = 0;
	for (const char *end; *text; text = end) {
		const char *unit = text + strspn(text, G_CSET_DIGITS ".");
		end = unit + strcspn(unit, G_CSET_DIGITS ".");
		bool minutes = end == unit + 1 && *unit == 'm';
		g_autofree char *spelled = g_strdup_printf("%.*s%s", (int)(end - text), text,
							   end == unit ? "s"
							   : minutes   ? "in"
								       : "");
		int64_t part_us;
		if (!rf_parse_duration(spelled, &part_us, error))
			return rf_yaml_locate(node, error);
		*period_us = rf_add_saturating(*period_us, part_us);
	}
	*period_us = *period_us ? *period_us : RF_SECOND_US;
	return true;
}

static bool read_rule(struct rf_traefik_setup *traefik, const rf_yaml *limiter, struct rf_rule *rule, GError **error)
{
	if (rf_import_key_is_among(limiter, "inFlightReq")) {
		rf_import_note_unknown_keys(traefik->import, limiter, "amount sourceCriterion");
		*rule = rf_rule_of(&rf_concurrency);
		return rf_yaml_count(rf_import_get(limiter, "amount"), 0, RF_MOST_COUNT, &rule->max, error);
	}
	rf_import_note_unknown_keys(traefik->import, limiter, "average period burst sourceCriterion redis");
	*rule = rf_rule_of(&rf_traefik);
	bool read = rf_yaml_count(rf_import_get(limiter, "average"), 0, RF_MOST_COUNT, &rule->rate.count, error) &&
		    rf_yaml_count(rf_import_get(limiter, "burst"), 0, RF_MOST_COUNT, &rule->burst, error) &&
		    read_period(rf_import_get(limiter, "period"), &rule->rate.period_us, error);
	rule->burst = MAX(rule->burst, 1);
	return read;
}

static void check_criterion(struct rf_traefik_setup *traefik, const rf_yaml *criterion)
{
	int given = (rf_import_get(criterion, "ipStrategy") != NULL) + rf_import_flag(criterion, "requestHost", false) +
		    (*rf_import_text(criterion, "requestHeaderName", "") != '\0');

	rf_import_note_unknown_keys(traefik->import, criterion, "ipStrategy requestHeaderName requestHost");
	rf_import_note_unknown_keys(traefik->import, rf_import_get(criterion, "ipStrategy"),
				    "depth excludedIPs ipv6Subnet");
	if (given > 1)
		rf_config_note(
			traefik->config, rf_yaml_place(criterion),
			"Traefik takes one criterion, so it drops the routers that use this, but the policy has them");
}

bool rf_traefik_read_limiter(struct rf_traefik_setup *traefik, struct rf_traefik_step *step, GError **error)
{
	const rf_yaml *limiter = step->settings, *criterion = rf_import_get(limiter, "sourceCriterion");
	const rf_yaml *const needed[] = { rf_import_get(limiter, "average"),
					  rf_import_get(limiter, "period"),
					  rf_import_get(limiter, "burst"),
					  rf_import_get(limiter, "amount"),
					  rf_import_get(criterion, "requestHeaderName"),
					  rf_import_get(criterion, "requestHost") };
	struct rf_applied_limit *limit = rf_config_new0(traefik->config, struct rf_applied_limit);

	*limit = (struct rf_applied_limit){ rf_yaml_place(limiter), .origin = step->middleware };
	for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
		if (!rf_require_variables(traefik->config, needed[i], error))
			return false;
	if (!rf_yaml_expect(limiter, RF_YAML_MAP, error) || !read_rule(traefik, limiter, &limit->rule, error))
		return false;
	check_criterion(traefik, criterion);
	if (limit->rule.rate.count || limit->rule.max)
		step->limit = limit;
	else if (rf_rule_caps_concurrency(&limit->rule))
		rf_import_leave_out(traefik->import, limit->place,
				    "%s is left out: with an amount of 0 it refuses every request",
				    step->middleware->name);
	else
		rf_config_remark(traefik->config, limit->place, "%s limits nothing: its average is 0",
				 step->middleware->name);
	return true;
}

/* The log's ClientHost is X-Forwarded-For, and ratefit takes the last address in it that is not a trusted proxy's. */
static void follow_strategy(struct rf_traefik_request *request, const rf_yaml *strategy)
{
	struct rf_traefik_setup *traefik = request->traefik;
	const char *depth = rf_import_text(strategy, "depth", "0");
	const rf_yaml *excluded = g_str_equal(depth, "0") ? rf_import_get(strategy, "excludedIPs") : NULL;

	if (excluded && !traefik->proxies && !rf_find_unknown_variable(excluded))
		traefik->proxies = excluded;
	if (excluded == traefik->proxies && RF_ONE_OF(depth, "0", "1"))
		rf_traefik_doubt(request, strategy,
				 "this finds no address in a request without a trusted X-Forwarded-For, so all those "
				 "are alike, but the policy has each one's peer");
	else
		rf_traefik_doubt(
			request, strategy,
			"the policy has the last forwarded address: give --trusted-proxy to match this ipStrategy");
}

const char *rf_traefik_address(struct rf_traefik_request *request, const rf_yaml *strategy)
{
	struct rf_traefik_setup *traefik = request->traefik;
	bool is_forwarded =
		strategy && (!g_str_equal(rf_import_text(strategy, "depth", "0"), "0") ||
			     rf_import_texts(traefik->config, rf_import_get(strategy, "excludedIPs"))->len > 0);
	bool may_trust = rf_traefik_may_trust_proxy(request->entry_point);

	if (is_forwarded && !may_trust) {
		rf_config_remark(traefik->config, rf_yaml_place(strategy),
				 "this ipStrategy finds no address on %s, which does not trust X-Forwarded-For",
				 request->entry_point->name);
		return "";
	}
	if (is_forwarded)
		follow_strategy(request, strategy);
	if (rf_import_get(strategy, "ipv6Subnet"))
		rf_traefik_doubt(request, strategy, "ipv6Subnet is not modelled: the policy has each address apart");
	traefik->counts_by_forwarded |= is_forwarded;
	traefik->counts_by_peer |= !is_forwarded && may_trust && rf_import_get(request->entry_point->node, "address");
	return rf_probe_attribute(request->probe, RF_ADDRESS);
}

/*
 * No request has a header whose name is invalid, Go takes Host out of them, and one that a middleware set is constant.
 */
static const char *header_key(struct rf_traefik_request *request, const char *header)
{
	bool is_constant = header[strspn(header, HEADER_NAME_CHARACTERS)] || g_ascii_strcasecmp(header, "Host") == 0;

	for (size_t i = 0; i < request->set_headers->len; i++)
		is_constant |= g_ascii_strcasecmp(((const rf_yaml *)request->set_headers->pdata[i])->key, header) == 0;
	if (is_constant)
		return "";
	/* Traefik sets this header itself, where it does not trust the request's. */
	if (g_ascii_strcasecmp(header, "X-Real-Ip") == 0 && !rf_traefik_may_trust_proxy(request->entry_point))
		return rf_probe_attribute(request->probe, RF_ADDRESS);
	if (g_ascii_strcasecmp(header, "X-Forwarded-For") == 0 && !rf_traefik_may_trust_proxy(request->entry_point))
		return "";
	g_ptr_array_add(request->key_headers, (void *)header);
	return rf_probe_attribute(request->probe, rf_header_attribute(request->traefik->config, header));
}

static const char *key_of(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	const rf_yaml *criterion = rf_import_get(step->settings, "sourceCriterion"),
		      *strategy = rf_import_get(criterion, "ipStrategy");
	const char *header = rf_import_text(criterion, "requestHeaderName", "");

	if (*header)
		return header_key(request, header);
	if (!strategy &&
	    (rf_rule_caps_concurrency(&step->limit->rule) || rf_import_flag(criterion, "requestHost", false)))
		return rf_probe_host(request->probe);
	return rf_traefik_address(request, strategy);
}

/* Only a middleware that counts in Redis has one counter for all the places where it is built. */
static const char *counter_name(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	struct rf_traefik_setup *traefik = request->traefik;
	const struct rf_traefik_item *middleware = step->middleware;
	bool is_shared = rf_import_get(step->settings, "redis") != NULL;
	const char *counter =
		is_shared ? rf_config_printf(traefik->config, "%p", (const void *)middleware)
			  : rf_config_printf(traefik->config, "%p %s", (const void *)step, request->counter_owner);
	const char *name = g_hash_table_lookup(traefik->counters, counter);

	if (name)
		return name;
	name = middleware->name;
	if (!is_shared && (middleware->uses > 1 || g_ptr_array_find(request->entry_point->chain.steps, step, NULL)))
		name = rf_config_printf(traefik->config, "%s %s", name, request->router->item->name);
	name = rf_config_unique_name(traefik->config, traefik->counter_names, name, "limit");
	g_hash_table_insert(traefik->counters, (void *)counter, (void *)name);
	return name;
}

static bool sets_header(rf_config *config, const rf_yaml *authentication, const char *header)
{
	GPtrArray *names = rf_import_texts(config, rf_import_get(authentication, "authResponseHeaders"));

	g_ptr_array_add(names, (void *)rf_import_text(authentication, "headerField", ""));
	for (size_t i = 0; *header && i < names->len; i++)
		if (g_ascii_strcasecmp(names->pdata[i], header) == 0)
			return true;
	return false;
}

/*
 * Whether the limiter counts by a header that authentication has set. The log then shows which requests were turned
 * away, since they lack it. Otherwise a policy cannot tell them.
 */
static bool counts_by_login(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	const char *header = rf_import_text(rf_import_get(step->settings, "sourceCriterion"), "requestHeaderName", "");
	bool is_login = false;

	for (size_t i = 0; i < request->authentications->len; i++) {
		const struct rf_traefik_step *login = request->authentications->pdata[i];
		bool sets_key = sets_header(request->traefik->config, login->settings, header);

		if (!sets_key)
			rf_traefik_doubt(
				request, login->settings,
				"%s turns requests away before the limit, but the policy counts them (leave them out, "
				"as with --exclude status=401)",
				login->name);
		else if (rf_import_key_is_among(login->settings, "forwardAuth"))
			rf_traefik_doubt(request, login->settings,
					 "the policy takes the requests without %s for those that %s turns away",
					 header, login->name);
		is_login |= sets_key;
	}
	return is_login;
}

void rf_traefik_apply_limiter(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	struct rf_applied_limit applied = *step->limit;
	bool sends_wait = !rf_rule_caps_concurrency(&applied.rule);

	request->stage = MIN(request->stage + 1, RF_MOST_STAGE);
	applied.stage = request->stage;
	applied.name = counter_name(request, step);
	applied.key = key_of(request, step);
	applied.status = request->status;
	applied.retry_after_us = request->retry_after_us || sends_wait ? request->retry_after_us : RF_RETRY_AFTER_NONE;
	if (!counts_by_login(request, step) || *applied.key)
		rf_probe_apply_limit(request->probe, &applied);
}
