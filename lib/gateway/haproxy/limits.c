/* Turns what happens to a probe at each threshold of a counter into a limit, and reports what no limit can say. */
#include "gateway/haproxy/limits.h"

#include <inttypes.h>

#define MOST_THRESHOLDS 32 /* of one counter */

/* One counter that the probe is counted in or tested by. */
struct finding {
	struct rf_haproxy_counter counter;
	struct rf_haproxy_table *table;
	GArray *thresholds; /* struct rf_haproxy_threshold, from all its runs */
	int64_t bound; /* the least count of earlier requests at which the request is refused, or else marked */
	struct rf_haproxy_transaction *over; /* the run at that count; NULL if there is none */
	bool refuses;
	int slot, stage; /* `slot` is -1 if the request is not counted */
};

struct search {
	const struct rf_haproxy_transaction *start, *first;
	struct rf_import *import;
	rf_probe *probe;
	GArray *findings; /* struct finding */
};

static void clear_finding(void *data)
{
	struct finding *finding = data;

	g_array_unref(finding->thresholds);
	g_clear_pointer(&finding->over, rf_haproxy_transaction_free);
}

static struct finding *finding_at(const struct search *search, size_t index)
{
	return &g_array_index(search->findings, struct finding, index);
}

static struct rf_haproxy_threshold *threshold_at(const GArray *thresholds, size_t index)
{
	return &g_array_index(thresholds, struct rf_haproxy_threshold, index);
}

static void note(const struct search *search, const struct rf_haproxy_rule *rule, const char *text)
{
	if (rf_probe_is_final(search->probe))
		rf_config_note(search->import->config, rule->line->place, "%s", text);
}

static void leave_out(const struct search *search, const struct rf_haproxy_rule *rule, const char *why)
{
	if (rf_probe_is_final(search->probe))
		rf_import_leave_out(search->import, rule->line->place, "this rule is left out: %s", why);
}

static struct finding *find(const struct search *search, const struct rf_haproxy_counter *counter)
{
	for (size_t i = 0; i < search->findings->len; i++)
		if (rf_haproxy_same_counter(&finding_at(search, i)->counter, counter))
			return finding_at(search, i);
	return NULL;
}

static struct finding *add_finding(struct search *search, struct rf_haproxy_counter counter)
{
	const struct rf_haproxy_slot *slots = search->first->request.slots;
	struct finding finding = { counter, g_hash_table_lookup(search->start->haproxy->tables, counter.table),
				   .slot = -1 };

	if (find(search, &counter))
		return find(search, &counter);
	for (int slot = RF_HAPROXY_SLOTS; slot-- > 0;)
		if (slots[slot].table && g_str_equal(slots[slot].table, counter.table) &&
		    g_str_equal(slots[slot].key, counter.key))
			finding.slot = slot;
	finding.stage = finding.slot < 0 ? 1 : search->first->stages[finding.slot];
	finding.thresholds = g_array_new(false, false, sizeof(struct rf_haproxy_threshold));
	g_array_append_val(search->findings, finding);
	return finding_at(search, search->findings->len - 1);
}

static bool has_threshold(const GArray *thresholds, const struct rf_haproxy_threshold *wanted)
{
	for (size_t i = 0; i < thresholds->len; i++) {
		const struct rf_haproxy_threshold *known = threshold_at(thresholds, i);
		if (known->rule == wanted->rule && known->earlier_requests == wanted->earlier_requests &&
		    known->term == wanted->term && known->test_line == wanted->test_line &&
		    rf_haproxy_same_counter(&known->counter, &wanted->counter))
			return true;
	}
	return false;
}

/* Takes the thresholds of a run. One on another counter that only shows now is tested along with this counter. */
static void learn_thresholds(const struct search *search, struct finding *finding,
			     const struct rf_haproxy_transaction *run)
{
	const GArray *met = run->request.thresholds;

	for (size_t i = 0; i < met->len; i++) {
		const struct rf_haproxy_threshold *threshold = threshold_at(met, i);

		if (!rf_haproxy_same_counter(&threshold->counter, &finding->counter)) {
			if (!has_threshold(search->first->request.thresholds, threshold))
				leave_out(search, threshold->rule,
					  "it acts only while another counter is over its bound too");
		} else if (!has_threshold(finding->thresholds, threshold)) {
			g_array_append_val(finding->thresholds, *threshold);
		}
	}
}

static const struct rf_haproxy_threshold *next_threshold(const struct finding *finding, int64_t after)
{
	const struct rf_haproxy_threshold *next = NULL;

	for (size_t i = 0; i < finding->thresholds->len; i++) {
		const struct rf_haproxy_threshold *threshold = threshold_at(finding->thresholds, i);
		if (threshold->earlier_requests > after &&
		    (!next || threshold->earlier_requests < next->earlier_requests))
			next = threshold;
	}
	return next;
}

static bool is_counted(const struct finding *finding, const struct rf_haproxy_transaction *run)
{
	return rf_haproxy_own_count(&run->request, &finding->counter) > 0;
}

/* Another backend that serves the request, if only with a page of its own, does not refuse it. */
static bool is_refused(const struct rf_haproxy_transaction *first, const struct rf_haproxy_transaction *run)
{
	if (!run->is_answered || (first->is_answered && run->answer == first->answer && run->backend == first->backend))
		return false;
	return run->reply.status / 100 != 2 || !run->backend || run->backend == first->backend;
}

/* The first rule that fires only in this run, or NULL. */
static const struct rf_haproxy_rule *newly_fired(const struct rf_haproxy_transaction *first,
						 const struct rf_haproxy_transaction *run)
{
	for (size_t i = 0; i < run->fired->len; i++)
		if (!g_ptr_array_find(first->fired, run->fired->pdata[i], NULL))
			return run->fired->pdata[i];
	return NULL;
}

/* Returns whether the run differs from the first only in a mark, such as a header, which makes a dry run. */
static bool is_marked(const struct search *search, const struct rf_haproxy_transaction *run,
		      const struct rf_haproxy_threshold *threshold)
{
	const struct rf_haproxy_rule *rule = newly_fired(search->first, run);

	if (run->backend != search->first->backend)
		leave_out(search, threshold->rule, "it sends requests to another backend, which does not refuse them");
	else if (run->request.is_flagged && !search->first->request.is_flagged)
		leave_out(search, threshold->rule, "it marks a caller for later requests, which is not modelled");
	else if (memcmp(run->stages, search->first->stages, sizeof(run->stages)) != 0)
		note(search, threshold->rule,
		     "tracking that depends on a counter is not modelled: it is taken as empty");
	else
		return rule && rule->action != RF_HAPROXY_SILENCE;
	return false;
}

static void try_thresholds(const struct search *search, struct finding *finding)
{
	struct rf_haproxy_transaction start = *search->start;
	struct rf_haproxy_threshold assumed = { .earlier_requests = -1 };

	start.request.assumed = &assumed;
	for (int i = 0; i < MOST_THRESHOLDS && next_threshold(finding, assumed.earlier_requests); i++) {
		assumed = *next_threshold(finding, assumed.earlier_requests);
		g_autoptr(rf_haproxy_transaction) run = rf_haproxy_run(&start);
		bool refuses = is_refused(search->first, run);

		run->request.assumed = NULL;
		learn_thresholds(search, finding, run);
		if (finding->refuses && !refuses)
			note(search, assumed.rule,
			     "HAProxy admits requests again at a higher count, but the policy does not");
		else if (finding->refuses && is_counted(finding, run) != is_counted(finding, finding->over))
			note(search, assumed.rule,
			     "HAProxy counts refused requests only up to this bound, but the policy counts all");
		if (finding->refuses || (!refuses && (!is_marked(search, run, &assumed) || finding->over)))
			continue;
		g_clear_pointer(&finding->over, rf_haproxy_transaction_free);
		finding->over = g_steal_pointer(&run);
		finding->bound = assumed.earlier_requests;
		finding->refuses = refuses;
	}
}

/* The rule that stands for the limit: the one that refuses, if it also has the comparison. */
static const struct rf_haproxy_rule *deciding_rule(const struct finding *finding)
{
	const struct rf_haproxy_rule *rule = NULL;

	for (size_t i = 0; i < finding->thresholds->len; i++) {
		const struct rf_haproxy_threshold *threshold = threshold_at(finding->thresholds, i);
		if (threshold->earlier_requests == finding->bound &&
		    (!rule || threshold->rule == finding->over->answer || threshold->rule == finding->over->route))
			rule = threshold->rule;
	}
	return rule;
}

/* A rule may refuse only while another counter is under its bound. */
static void check_counters_together(const struct search *search, const struct finding *finding)
{
	struct rf_haproxy_transaction start = *search->start;
	struct rf_haproxy_threshold assumed = { finding->counter, finding->bound };

	start.request.assumed = &assumed;
	start.request.others_are_full = true;
	g_autoptr(rf_haproxy_transaction) run = rf_haproxy_run(&start);
	if (!is_refused(search->first, run))
		note(search, deciding_rule(finding),
		     "this rule depends on another counter too, which is taken as empty");
}

/* Why the counter cannot be replayed, or NULL. */
static const char *why_uncounted(const struct search *search, const struct finding *finding)
{
	const struct rf_haproxy_request *request = &search->first->request;

	if (!finding->table || !finding->table->stores[finding->counter.type])
		return "no table here stores the counter that it reads";
	if (finding->slot >= 0 && finding->counter.type != RF_HAPROXY_REQUEST_RATE &&
	    request->slots[finding->slot].tracker->phase < RF_HAPROXY_CONTENT)
		return "it counts connections, which a log does not show";
	return NULL;
}

/* Returns whether the finding makes a limit. A mark is no dry run on a counter by which other requests are refused. */
static bool judge(const struct search *search, struct finding *finding)
{
	enum rf_haproxy_data_type type = finding->counter.type;
	const char *why = why_uncounted(search, finding);

	if (why && finding->over)
		leave_out(search, deciding_rule(finding), why);
	if (why)
		return false;
	if (rf_haproxy_own_count(&search->first->request, &finding->counter) == 0) {
		if (finding->refuses && !rf_list_has(search->first->spared_tables, finding->counter.table))
			note(search, deciding_rule(finding),
			     "this rule also refuses requests that its table does not count, but the policy admits "
			     "those");
		return false;
	}
	finding->table->is_tested[type] |= finding->over != NULL;
	finding->table->refuses[type] |= finding->refuses;
	if (!finding->refuses && finding->table->refuses[type])
		g_clear_pointer(&finding->over, rf_haproxy_transaction_free);
	return finding->table->is_tested[type];
}

static bool counts_refusals(const struct finding *finding)
{
	return !finding->refuses || is_counted(finding, finding->over);
}

/* Raises a stage if need be, so that a policy charges `other` just if HAProxy does when `refusing` refuses. */
static bool order_pair(struct finding *refusing, struct finding *other)
{
	if (refusing == other || !refusing->refuses || other->counter.type == RF_HAPROXY_IN_FLIGHT)
		return false;
	bool is_charged = is_counted(other, refusing->over);
	struct finding *earlier = is_charged ? other : refusing, *later = is_charged ? refusing : other;
	int least = earlier->stage + (is_charged != counts_refusals(other));

	if (later->stage >= least)
		return false;
	later->stage = least;
	return true;
}

static void order_stages(const struct search *search)
{
	size_t count = search->findings->len;
	const struct finding *raised_by = NULL;

	for (size_t round = 0; round <= count && (round == 0 || raised_by); round++) {
		raised_by = NULL;
		for (size_t pair = 0; pair < count * count; pair++)
			if (order_pair(finding_at(search, pair / count), finding_at(search, pair % count)))
				raised_by = finding_at(search, pair / count);
	}
	if (!raised_by)
		return;
	note(search, deciding_rule(raised_by),
	     "the counters are tracked and tested in an order that a policy's stages cannot have, so a request that "
	     "one "
	     "limit refuses may count differently in another");
	for (size_t i = 0; i < count; i++)
		finding_at(search, i)->stage = search->first->stages[finding_at(search, i)->slot];
}

/* Equal origins are one struct, so that a limit lists each once. */
static const struct rf_haproxy_origin *origin_of(const struct search *search, const struct finding *finding)
{
	struct rf_haproxy *haproxy = search->start->haproxy;
	g_autoptr(GArray) thresholds = g_array_new(false, false, sizeof(struct rf_haproxy_threshold));
	struct rf_haproxy_origin origin = { search->start->frontend,
					    finding->table,
					    finding->counter.type,
					    search->first->request.slots[finding->slot].tracker,
					    finding->over && finding->refuses ? finding->over->answer : NULL,
					    thresholds,
					    .bound = finding->bound };
	g_autoptr(GString) name = g_string_new(NULL);

	g_string_printf(name, "%p %p %p %d", (void *)origin.frontend, (void *)origin.tracker, (void *)origin.answer,
			origin.type);
	for (size_t i = 0; finding->over && i < finding->thresholds->len; i++) {
		const struct rf_haproxy_threshold *threshold = threshold_at(finding->thresholds, i);
		g_array_append_val(thresholds, *threshold);
		g_string_append_printf(name, " %p %s %" PRId64, (void *)threshold->term,
				       rf_haproxy_number_name(haproxy->config, &threshold->number), finding->bound);
	}
	if (!g_hash_table_contains(haproxy->origins, name->str)) {
		rf_config_keep(haproxy->config, g_array_ref(thresholds), (GDestroyNotify)g_array_unref);
		g_hash_table_insert(haproxy->origins, (void *)rf_config_printf(haproxy->config, "%s", name->str),
				    rf_config_keep(haproxy->config, g_memdup2(&origin, sizeof(origin)), g_free));
	}
	return g_hash_table_lookup(haproxy->origins, name->str);
}

static struct rf_rule rule_of(const struct search *search, const struct finding *finding)
{
	int64_t times = rf_haproxy_own_count(&search->first->request, &finding->counter);
	int64_t bound = finding->over ? rf_ceil_div(finding->bound, times) : RF_NEVER_REACHED;
	int64_t period_us = finding->table->periods_us[finding->counter.type], expire_us = finding->table->expire_us;
	struct rf_rule rule = rf_rule_of(finding->counter.type == RF_HAPROXY_IN_FLIGHT ? &rf_concurrency : &rf_haproxy);

	if (times > 1)
		note(search, search->first->request.slots[finding->slot].tracker,
		     "another slot tracks the same entry, so a request counts more than once: the limit is divided by "
		     "that");
	if (finding->counter.type == RF_HAPROXY_IN_FLIGHT) {
		rule.max = bound;
		return rule;
	}
	rule.rate = (struct rf_rate){ bound, period_us };
	rule.count_refused = counts_refusals(finding);
	/* An expiry of two periods or more changes nothing, since the rate has fallen to 0 by then. */
	rule.expire_us = expire_us / 2 < period_us ? expire_us : 0;
	return rule;
}

static void report_doubts(const struct search *search, const struct rf_haproxy_transaction *run)
{
	for (size_t i = 0; rf_probe_is_final(search->probe) && i < run->doubts->len; i++) {
		const struct rf_haproxy_doubt *doubt = &g_array_index(run->doubts, struct rf_haproxy_doubt, i);
		rf_config_note(search->import->config, doubt->place, "%s", doubt->text);
	}
}

static void describe_refusal(const struct search *search, const struct finding *finding,
			     struct rf_applied_limit *applied)
{
	const struct rf_haproxy_reply *reply = &finding->over->reply;
	struct rf_haproxy *haproxy = search->start->haproxy;

	applied->status = reply->status;
	applied->retry_after_us = reply->retry_after_us;
	if (!rf_probe_is_final(search->probe))
		return;
	if (reply->computed_by)
		rf_config_note(haproxy->config, reply->computed_by->place,
			       "this Retry-After is no fixed number of seconds: it is taken to be the real wait");
	if (reply->logged_status != reply->status && reply->logged_status)
		g_hash_table_add(haproxy->logged_statuses, GINT_TO_POINTER(reply->logged_status));
	if (applied->rule.count_refused)
		report_doubts(search, finding->over);
}

static void apply(const struct search *search, const struct finding *finding)
{
	static const char *const suffixes[RF_HAPROXY_DATA_TYPES] = { "", " conn_rate", " in flight" };
	const struct rf_haproxy_rule *rule =
		finding->over ? deciding_rule(finding) : search->first->request.slots[finding->slot].tracker;
	struct rf_applied_limit applied = {
		rule->line->place,
		rf_config_printf(search->import->config, "%s%s", finding->counter.table,
				 rf_haproxy_count_stored(finding->table) > 1 ? suffixes[finding->counter.type] : ""),
		finding->counter.key,
		rule_of(search, finding),
		MIN(finding->stage, RF_MOST_STAGE),
		.dry_run = finding->over && !finding->refuses,
		.counts_only = !finding->over,
		.origin = rf_probe_is_final(search->probe) ? origin_of(search, finding) : NULL,
	};

	if (applied.dry_run && rf_probe_is_final(search->probe))
		rf_import_expect(search->import, applied.place);
	if (finding->over && finding->refuses)
		describe_refusal(search, finding, &applied);
	if (applied.dry_run && !rf_haproxy_logs_verdict(newly_fired(search->first, finding->over)))
		note(search, rule,
		     "this rule marks requests and refuses none: it becomes a dry run, which a replay refuses by");
	for (size_t i = 0; finding->over && i < finding->thresholds->len; i++)
		rf_probe_mark_reached(search->probe, threshold_at(finding->thresholds, i)->rule->line->place);
	rf_probe_apply_limit(search->probe, &applied);
}

void rf_haproxy_apply_limits(const struct rf_haproxy_transaction *start, const struct rf_haproxy_transaction *first)
{
	g_autoptr(GArray) findings = g_array_new(false, false, sizeof(struct finding));
	struct search search = { start, first, start->request.import, start->request.probe, findings };
	const GArray *met = first->request.thresholds;

	g_array_set_clear_func(findings, clear_finding);
	for (const struct rf_haproxy_slot *slot = first->request.slots; slot < first->request.slots + RF_HAPROXY_SLOTS;
	     slot++)
		for (enum rf_haproxy_data_type type = 0; slot->table && type < RF_HAPROXY_DATA_TYPES; type++)
			add_finding(&search, (struct rf_haproxy_counter){ slot->table, slot->key, type });
	for (size_t i = 0; i < met->len; i++)
		add_finding(&search, threshold_at(met, i)->counter);
	for (unsigned i = findings->len; i-- > 0;) {
		learn_thresholds(&search, finding_at(&search, i), first);
		try_thresholds(&search, finding_at(&search, i));
		if (finding_at(&search, i)->refuses && met->len > 1)
			check_counters_together(&search, finding_at(&search, i));
		if (!judge(&search, finding_at(&search, i)))
			g_array_remove_index(findings, i);
	}
	order_stages(&search);
	for (size_t i = 0; i < findings->len; i++)
		apply(&search, finding_at(&search, i));
	if (findings->len)
		report_doubts(&search, first);
}
