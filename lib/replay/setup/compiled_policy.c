#include "replay/setup/compiled_policy.h"

#include "base/random.h"

#include <xxhash.h>

/* What is needed only while a rulebook is made. */
struct builder {
	rf_rulebook *book;
	rf_survey *survey;
	const rf_input *input;
	uint32_t caller_count;
	uint32_t *first_row; /* by tier, and one more */
};

/* Whose plan it is. */
struct holder {
	int tier; /* -1 for a provider */
	uint32_t first_row, end_row;
	int64_t seats;
};

GPtrArray *rf_every_limit(const rf_policy *policy, const rf_outbound *outbound)
{
	GPtrArray *limits = rf_policy_all_limits(policy);
	for (guint i = 0; outbound && i < outbound->providers->len; i++)
		g_ptr_array_extend(limits, ((const rf_provider *)outbound->providers->pdata[i])->limits, NULL, NULL);
	return limits;
}

static void free_plan(void *data)
{
	struct rf_limit_set *plan = data;
	g_free(plan->limiters);
	g_free(plan->limits);
	g_free(plan->by_route);
	g_free(plan->checks);
	g_free(plan);
}

static void clear_row(void *row)
{
	g_free(((struct rf_row *)row)->label);
}

static void add_rows(rf_rulebook *book, int tier, const char *prefix, const GPtrArray *limits)
{
	for (guint i = 0; i < limits->len; i++) {
		g_autofree char *label = rf_limit_label(limits->pdata[i]);
		struct rf_row row = { tier, limits->pdata[i],
				      prefix ? g_strconcat(prefix, ": ", label, NULL) : g_strdup(label) };
		g_array_append_val(book->rows, row);
	}
}

/* An override's own limit has no row of its own, and counts in the tier's last. */
static uint32_t row_of(const rf_rulebook *book, const struct holder *holder, const rf_limit *limit)
{
	uint32_t row = holder->first_row;
	while (row + 1 < holder->end_row && g_array_index(book->rows, struct rf_row, row).limit != limit)
		row++;
	return row;
}

static uint64_t counter_of(const rf_rulebook *book, const struct rf_keying *keying, int tier)
{
	const rf_limit *limit = keying->limit;
	if (limit->counter)
		return XXH3_64bits(limit->counter, strlen(limit->counter));
	bool across_tiers = g_ptr_array_find(book->policy->limits, limit, NULL);
	return rf_mix(rf_mix(0, keying->number), across_tiers ? 0 : (uint64_t)(tier + 1));
}

static int32_t place_state(struct rf_limit_set *plan, const struct rf_check *check)
{
	for (const struct rf_check *earlier = plan->limits; earlier < check; earlier++)
		if (earlier->counter == check->counter && earlier->state_at != RF_KEYED)
			return earlier->state_at;
	uint32_t at = plan->state_words;
	plan->state_words += rf_state_words(check);
	plan->releases |= check->limiter->rule.algorithm->release != NULL;
	return (int32_t)at;
}

static enum rf_form form_of(const struct rf_rule *rule)
{
	if (rule->ban_us || rule->on_completion)
		return RF_FORM_OTHER;
	if (rule->algorithm == &rf_token_bucket || rule->algorithm == &rf_envoy_local)
		return RF_FORM_BUCKET;
	if (rule->algorithm->commit == rf_fixed_window.commit)
		return RF_FORM_WINDOW;
	return rule->algorithm->commit == rf_concurrency.commit ? RF_FORM_CAP : RF_FORM_OTHER;
}

static bool prepare_limit(struct builder *builder, const struct holder *holder, const rf_limit *limit,
			  struct rf_limit_set *plan, GError **error)
{
	rf_rulebook *book = builder->book;
	struct rf_limiter *limiter = &plan->limiters[plan->limit_count];
	struct rf_rule rule = rf_limit_rule(limit, holder->seats);
	g_autofree char *subject = rf_limit_subject(book->policy, limit);
	if (!rf_limiter_init(limiter, &rule, builder->input->zone, error)) {
		g_prefix_error(error, "%s, with %s: ", subject, rf_counted(holder->seats, "seat").text);
		return false;
	}
	/* With no durations, a cost that is charged on completion is charged at once. A cap would pass everything. */
	bool is_cap = limiter->needs_finish && !rule.on_completion;
	if (is_cap && !rf_require_column(builder->input, RF_FIELD_DURATION, subject, error))
		return false;
	if (rule.on_completion && !(rf_trace_summary(builder->input->trace)->fields & RF_WITH(DURATION)))
		rf_survey_warn(
			builder->survey, "no-durations",
			"The log has no durations, so a cost that is charged on completion is charged right after "
			"arrival (if it has them, map them with --field duration=NAME).");
	book->needs_durations |= limiter->needs_finish;

	const struct rf_keying *keying = g_hash_table_lookup(book->sorter->keyings, limit);
	struct rf_check *check = &plan->limits[plan->limit_count++];
	*check = (struct rf_check){ .limiter = limiter,
				    .keying = keying,
				    .counter = counter_of(book, keying, holder->tier),
				    .row = row_of(book, holder, limit),
				    .form = form_of(&rule) };
	check->state_at = keying->by_caller && holder->tier >= 0 ? place_state(plan, check) : RF_KEYED;
	check->direct = check->state_at != RF_KEYED && !keying->filters;
	return true;
}

/* Returns the end of the checks that it wrote from `next` on. */
static struct rf_check *list_checks(const struct rf_limit_set *plan, const char *route, struct rf_check *next,
				    struct rf_checks *checks)
{
	checks->begin = next;
	for (uint32_t i = 0; i < plan->limit_count; i++) {
		const rf_limit *limit = plan->limits[i].keying->limit;
		if (!rf_limit_covers(limit, route))
			continue;
		if (next > checks->begin)
			next[-1].ends_stage = next[-1].keying->limit->stage != limit->stage;
		*next = plan->limits[i];
		int64_t cost = rf_limit_cost(limit, route);
		next->cost_logged = cost == RF_ABSENT;
		next->cost = next->cost_logged ? limit->cost : cost;
		next->ends_stage = true;
		checks->finishes |= next++->limiter->needs_finish;
	}
	checks->end = next;
	return next;
}

static bool add_plan(struct builder *builder, const struct holder *holder, const GPtrArray *limits, GError **error)
{
	rf_rulebook *book = builder->book;
	struct rf_limit_set *plan = g_new0(struct rf_limit_set, 1);
	g_ptr_array_add(book->plans, plan);
	book->most_limits = MAX(book->most_limits, limits->len);
	plan->seats = holder->seats;
	plan->limiters = g_new(struct rf_limiter, limits->len);
	plan->limits = g_new(struct rf_check, limits->len);
	for (guint i = 0; i < limits->len; i++)
		if (!prepare_limit(builder, holder, limits->pdata[i], plan, error))
			return false;

	const GPtrArray *routes = book->policy->routes;
	plan->by_route = g_new0(struct rf_checks, routes->len + 1);
	plan->checks = g_new(struct rf_check, ((size_t)routes->len + 1) * limits->len + 1);
	struct rf_check *next = list_checks(plan, NULL, plan->checks, plan->by_route);
	for (guint i = 0; i < routes->len; i++)
		next = list_checks(plan, ((const rf_route *)routes->pdata[i])->name, next, &plan->by_route[i + 1]);
	return true;
}

static bool add_tier_plan(struct builder *builder, int tier, const rf_tier *override, int64_t seats, GError **error)
{
	const rf_policy *policy = builder->book->policy;
	g_autoptr(GPtrArray) limits = rf_policy_limits(policy, policy->tiers->pdata[tier], override);
	struct holder holder = { tier, builder->first_row[tier], builder->first_row[tier + 1], seats };
	return add_plan(builder, &holder, limits, error);
}

/* By caller; NULL if none has any. */
static const rf_tier **find_overrides(const struct builder *builder)
{
	const GPtrArray *overrides = builder->book->policy->overrides;
	const rf_tier **override_of = overrides->len ? g_new0(const rf_tier *, builder->caller_count) : NULL;
	for (guint i = 0; i < overrides->len; i++) {
		const rf_tier *override = overrides->pdata[i];
		uint32_t caller = rf_input_find_caller(builder->input, override->name);
		if (caller != RF_NO_NAME && override->limits->len > 0)
			override_of[caller] = override;
	}
	return override_of;
}

static void add_tier_rows(struct builder *builder, const rf_tier *const *override_of)
{
	rf_rulebook *book = builder->book;
	const GPtrArray *tiers = book->policy->tiers;
	g_autofree bool *overridden = g_new0(bool, tiers->len);
	for (uint32_t caller = 0; override_of && caller < builder->caller_count; caller++)
		overridden[book->tier_of[caller]] |= override_of[caller] != NULL;
	for (guint tier = 0; tier < tiers->len; tier++) {
		g_autoptr(GPtrArray) limits = rf_policy_limits(book->policy, tiers->pdata[tier], NULL);
		add_rows(book, (int)tier, NULL, limits);
		if (overridden[tier])
			g_array_append_vals(book->rows, &(struct rf_row){ (int)tier, NULL, g_strdup("overrides") }, 1);
		builder->first_row[tier + 1] = book->rows->len;
	}
}

static bool add_provider_plans(struct builder *builder, GError **error)
{
	rf_rulebook *book = builder->book;
	for (guint i = 0; i < book->outbound->providers->len; i++) {
		const rf_provider *provider = book->outbound->providers->pdata[i];
		struct holder holder = { -1, book->rows->len, book->rows->len + provider->limits->len,
					 RF_DEFAULT_SEATS };
		add_rows(book, -1, provider->name, provider->limits);
		if (!add_plan(builder, &holder, provider->limits, error))
			return false;
	}
	return true;
}

/* By caller, or RF_ABSENT. Callers of one org may share its counters, so all get the most that any has. */
static int64_t *find_seats(const struct builder *builder)
{
	const rf_sorter *sorter = builder->book->sorter;
	const GPtrArray *assignments = builder->book->policy->callers;
	int64_t *seats_of = g_new(int64_t, builder->caller_count);
	g_autofree int64_t *org_seats = g_new(int64_t, sorter->org_count);
	memset(seats_of, 0xff, builder->caller_count * sizeof(*seats_of));
	memset(org_seats, 0xff, sorter->org_count * sizeof(*org_seats));
	for (guint i = 0; i < assignments->len; i++) {
		const rf_assignment *assignment = assignments->pdata[i];
		uint32_t caller = rf_input_find_caller(builder->input, assignment->caller);
		uint32_t org = assignment->org ? rf_sorter_org(sorter, assignment->org) : 0;
		if (caller != RF_NO_NAME) {
			seats_of[caller] = assignment->seats;
			org = sorter->org_of[caller];
		}
		org_seats[org] = MAX(org_seats[org], assignment->seats);
	}
	for (uint32_t caller = 0; caller < builder->caller_count; caller++)
		if (sorter->org_of[caller])
			seats_of[caller] = org_seats[sorter->org_of[caller]];
	return seats_of;
}

static bool add_callers_plans(struct builder *builder, const rf_tier *const *override_of, GError **error)
{
	rf_rulebook *book = builder->book;
	g_autofree int64_t *seats_of = book->sorter->uses_seats ? find_seats(builder) : NULL;
	if (!seats_of && !override_of)
		return true;
	book->plan_of = g_new(uint32_t, builder->caller_count);
	g_auto(rf_tally) seated_plans = { 0 };
	for (uint32_t caller = 0; caller < builder->caller_count; caller++) {
		int tier = book->tier_of[caller];
		const rf_tier *override = override_of ? override_of[caller] : NULL;
		int64_t seats = seats_of && seats_of[caller] != RF_ABSENT ? seats_of[caller] : RF_DEFAULT_SEATS;
		int64_t key = (int64_t)rf_mix(rf_mix(0, (uint64_t)seats), (uint64_t)tier);
		int64_t plan = override ? -1 : seats == RF_DEFAULT_SEATS ? tier : rf_tally_get(&seated_plans, key) - 1;
		if (plan < 0) {
			plan = book->plans->len;
			if (!add_tier_plan(builder, tier, override, seats, error))
				return false;
			if (!override)
				rf_tally_add(&seated_plans, key, plan + 1);
		}
		book->plan_of[caller] = (uint32_t)plan;
	}
	return true;
}

static bool add_plans(struct builder *builder, GError **error)
{
	g_autofree const rf_tier **override_of = find_overrides(builder);
	add_tier_rows(builder, override_of);
	for (guint tier = 0; tier < builder->book->policy->tiers->len; tier++)
		if (!add_tier_plan(builder, (int)tier, NULL, RF_DEFAULT_SEATS, error))
			return false;
	return add_provider_plans(builder, error) && add_callers_plans(builder, override_of, error);
}

static uint32_t *partition(const struct builder *builder, const GPtrArray *limits)
{
	const rf_sorter *sorter = builder->book->sorter;
	enum rf_scope scope = builder->book->outbound->providers->len > 0 ? RF_SCOPE_ALL : RF_SCOPE_CALLER;
	for (guint i = 0; i < limits->len; i++)
		scope = MAX(scope, rf_key_scope(limits->pdata[i]));
	if (scope == RF_SCOPE_CALLER)
		return NULL;
	uint32_t *partition_of = g_new0(uint32_t, builder->caller_count);
	if (scope == RF_SCOPE_ALL || sorter->org_varies)
		return partition_of;
	g_autofree uint32_t *first_member = g_new0(uint32_t, sorter->org_count); /* 1 + the caller */
	for (uint32_t caller = 0; caller < builder->caller_count; caller++) {
		uint32_t org = sorter->org_of[caller];
		if (org == 0 || !first_member[org])
			first_member[org] = caller + 1;
		partition_of[caller] = first_member[org] - 1;
	}
	return partition_of;
}

rf_rulebook *rf_rulebook_new(rf_survey *survey, const rf_policy *policy, const uint16_t *tier_of, GError **error)
{
	g_autoptr(rf_rulebook) book = g_new0(rf_rulebook, 1);
	book->policy = policy;
	book->plans = g_ptr_array_new_with_free_func(free_plan);
	book->rows = g_array_new(false, false, sizeof(struct rf_row));
	g_array_set_clear_func(book->rows, clear_row);
	if (!tier_of)
		tier_of = book->own_tier_of = rf_survey_tiers(survey, policy, error);
	book->tier_of = tier_of;
	book->outbound = tier_of ? rf_outbound_read(policy, error) : NULL;
	if (!book->outbound)
		return NULL;

	g_autoptr(GPtrArray) limits = rf_every_limit(policy, book->outbound);
	g_autofree uint32_t *first_row = g_new0(uint32_t, policy->tiers->len + 1);
	const rf_input *input = rf_survey_input(survey);
	struct builder builder = { book, survey, input, rf_trace_summary(input->trace)->caller_count, first_row };
	book->sorter = rf_sorter_new(survey, policy, limits, error);
	if (!book->sorter || !add_plans(&builder, error))
		return NULL;
	book->partition_of = partition(&builder, limits);
	return g_steal_pointer(&book);
}

void rf_rulebook_free(rf_rulebook *rulebook)
{
	if (!rulebook)
		return;
	g_ptr_array_unref(rulebook->plans);
	g_array_unref(rulebook->rows);
	rf_sorter_free(rulebook->sorter);
	rf_outbound_free(rulebook->outbound);
	g_free(rulebook->own_tier_of);
	g_free(rulebook->plan_of);
	g_free(rulebook->partition_of);
	g_free(rulebook);
}

const uint32_t *rf_rulebook_partitions(const rf_rulebook *rulebook)
{
	return rulebook->partition_of;
}

bool rf_rulebook_check(const rf_rulebook *rulebook, GError **error)
{
	uint32_t path = atomic_load(&rulebook->sorter->too_hard_path);
	if (!path)
		return true;
	const rf_names *paths = rf_trace_names(rulebook->sorter->input->trace, RF_FIELD_PATH);
	return rf_fail(error, "a route's pattern took more than %s steps on the path %.200s (simplify the pattern)",
		       rf_count_words(RF_ROUTE_MOST_STEPS).text, rf_names_text(paths, path - 1));
}
