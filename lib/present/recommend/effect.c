/* The first screen's two sides of a recommendation: what it stops, and whom it hurts, now and in the days to come. */
#include "present/protection/protection.h"
#include "present/recommend/internal.h"
#include "present/replay/losses_and_delays.h"
#include "present/replay/outcome.h"
#include "present/replay/scorecard.h"

#define MOST_EXCEPTIONS_SHOWN 2

static const char *name_of(const rf_recommendation *recommendation, uint32_t caller)
{
	return rf_trace_caller(recommendation->input->trace, caller);
}

static void say_missing_quota(const rf_recommendation *recommendation, rf_node *section)
{
	const rf_proposal *proposal = recommendation->proposal;
	for (guint index = 0; index < proposal->quotas->len; index++) {
		const struct rf_quota *quota = &g_array_index(proposal->quotas, struct rf_quota, index);
		if (quota->state == RF_QUOTA_ADDED || quota->of_cost ||
		    quota->tier != rf_policy_default_tier_index(proposal->policy))
			continue;
		rf_say(section, RF_CAUTION, "A quota of %s a day would stop most of that%s.",
		       rf_count_words(quota->count).text,
		       quota->state == RF_QUOTA_OFFERED
			       ? ": --quota 30 adds one"
			       : rf_keep_printf(section, ", but %s cannot enforce one", proposal->gateway->name));
	}
}

/* The threats are those of the default tier, so a tier that they do not speak for is named. */
static void say_tiers_without_quota(const rf_recommendation *recommendation, rf_node *section)
{
	const rf_proposal *proposal = recommendation->proposal;
	guint tier_count = proposal->policy->tiers->len;
	if (recommendation->before || tier_count < 2 || !rf_share_is_set(recommendation->request.quota_factor) ||
	    !rf_shows_a_day(recommendation, proposal->span.end_us) || (proposal->gateway && !proposal->gateway->quota))
		return;
	g_autofree bool *has_quota = g_new0(bool, tier_count);
	for (guint index = 0; index < proposal->quotas->len; index++) {
		const struct rf_quota *quota = &g_array_index(proposal->quotas, struct rf_quota, index);
		has_quota[quota->tier] |= !quota->of_cost;
	}
	g_autoptr(GString) names = g_string_new(NULL);
	for (guint place = 0; place < tier_count; place++) {
		int tier = proposal->tier_order[place];
		if (!has_quota[tier] && rf_judged_counts(&proposal->outcome->tiers[tier]).requests)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "",
					       rf_policy_tier_name(proposal->policy, tier));
	}
	if (names->len)
		rf_say(section, RF_PLAIN, "No daily quota on %s: it would not halve what the rate allows.", names->str);
}

void rf_say_what_is_stopped(const rf_recommendation *recommendation, rf_node *result)
{
	rf_node *section = rf_add_object(result, NULL, "What it stops");
	rf_say_protection(recommendation->protection, section);
	say_missing_quota(recommendation, section);
	say_tiers_without_quota(recommendation, section);
}

/* What no target counts: "set aside" by the screen, or "excused" by the user. */
static const char *uncounted_words(const rf_recommendation *recommendation)
{
	return !recommendation->proposal->set_aside->len				? "excused"
	       : rf_caller_list_length(recommendation->request.policy->targets.excused) ? "excused or set aside"
											: "set aside";
}

static void say_targets_met(const rf_recommendation *recommendation, rf_node *section)
{
	const rf_proposal *proposal = recommendation->proposal;
	const struct rf_targets *targets = &proposal->policy->targets;
	int64_t failing = proposal->outcome->total.callers_failing;
	const char *who = failing ? rf_keep_printf(section, "apart from %s that may_fail allows, none",
						   rf_counted(failing, "caller").text)
			  : proposal->set_aside->len ? rf_keep_printf(section, "outside what is %s, no caller",
								      uncounted_words(recommendation))
			  : proposal->outcome->total_excused.requests ? "no caller that is not excused"
								      : "no caller";
	rf_say(section, RF_PLAIN, "Every target is met: %s fails (has over %s refused in %s).", who,
	       rf_share_spec(targets->rejection).text, rf_window_words(targets).text);
}

static void say_refusals(const rf_recommendation *recommendation, rf_node *section)
{
	const rf_outcome *outcome = recommendation->proposal->outcome;
	int64_t refused = outcome->total.refused_requests, excused = outcome->total_excused.refused_requests;
	const char *of_excused = "", *today = "";
	if (excused)
		of_excused = rf_keep_printf(section, ", %s of them %s",
					    excused == refused ? "all" : rf_count_words(excused).text,
					    uncounted_words(recommendation));
	if (recommendation->before)
		today = rf_keep_printf(section, " Today's policy refuses %s, and fails %s.",
				       rf_count_words(recommendation->before->total.refused_requests).text,
				       rf_counted(recommendation->before->total.callers_failing, "caller").text);
	rf_say(section, RF_PLAIN, "It refuses %s of the %s%s.%s", refused ? rf_count_words(refused).text : "none",
	       rf_counted(outcome->total.requests, "request").text, of_excused, today);
}

const char *rf_override_words(rf_node *owner, const rf_recommendation *recommendation, uint32_t caller)
{
	GString *words = g_string_new("an override");
	const char *joint = " of ";
	for (guint index = 0; index < recommendation->proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(recommendation->proposal, index);
		if (!fit->is_new_override || !g_str_equal(fit->override, name_of(recommendation, caller)))
			continue;
		g_string_append_printf(words, "%s%s", joint, rf_rule_words(owner, &fit->limit->rule));
		joint = " and ";
	}
	return rf_keep(owner, g_string_free(words, false), g_free);
}

static void say_exceptions(const rf_recommendation *recommendation, rf_node *section)
{
	const rf_proposal *proposal = recommendation->proposal;
	guint count = proposal->exceptions->len;
	for (guint index = 0; index < MIN(count, MOST_EXCEPTIONS_SHOWN); index++) {
		const struct rf_exception *exception = &g_array_index(proposal->exceptions, struct rf_exception, index);
		const char *remedy =
			exception->new_tier < 0
				? rf_keep_printf(section, "give it %s",
						 rf_override_words(section, recommendation, exception->caller))
				: rf_keep_printf(section, "move it to %s",
						 rf_policy_tier_name(proposal->policy, exception->new_tier));
		bool is_last = index + 1 == MOST_EXCEPTIONS_SHOWN && count > MOST_EXCEPTIONS_SHOWN;
		rf_say(section, RF_CAUTION, RF_CALLER_FORMAT " has outgrown %s: %s.%s",
		       name_of(recommendation, exception->caller),
		       proposal->policy->tiers->len > 1
			       ? rf_policy_tier_name(proposal->policy, proposal->given_tier_of[exception->caller])
			       : "the limit",
		       remedy,
		       is_last ? rf_keep_printf(section, " Likewise %s.",
						rf_counted(count - MOST_EXCEPTIONS_SHOWN, "other").text)
			       : "");
	}
}

static void say_promotions(const rf_recommendation *recommendation, rf_node *section)
{
	const struct rf_findings *findings = &recommendation->findings;
	if (findings->promoted_failing)
		rf_say(section, RF_CAUTION,
		       "Assign callers to their tiers first: on the default one, %s of the %s above it would fail.",
		       rf_count_words(findings->promoted_failing).text, rf_count_words(findings->promoted_fitted).text);
	const struct rf_quota *largest = NULL;
	g_auto(rf_tally) callers = { 0 };
	int64_t count = 0;
	for (guint index = 0; index < recommendation->proposal->quotas->len; index++) {
		const struct rf_quota *quota = &g_array_index(recommendation->proposal->quotas, struct rf_quota, index);
		if (quota->caller == RF_NO_NAME)
			continue;
		largest = largest ? largest : quota;
		count += !rf_tally_get(&callers, quota->caller);
		rf_tally_add(&callers, quota->caller, 1);
	}
	if (largest)
		rf_say(section, RF_CAUTION,
		       "%s a higher quota, up to %s a day for " RF_CALLER_FORMAT ": check that %s.",
		       count == 1 ? "1 caller gets"
				  : rf_keep_printf(section, "%s get", rf_counted(count, "caller").text),
		       rf_count_words(largest->count).text, name_of(recommendation, largest->caller),
		       count == 1 ? "it is a customer" : "they are customers");
}

static void say_suspicion(const rf_recommendation *recommendation, rf_node *section)
{
	uint32_t suspect = recommendation->findings.favoured_suspect;
	if (suspect == RF_NO_NAME)
		return;
	g_autofree char *evidence = rf_profile_evidence(recommendation->profiles, suspect);
	rf_say(section, RF_CAUTION,
	       "These limits make room for a suspect, " RF_CALLER_FORMAT
	       ": %s. If it is no customer, add --target excused=CALLER.",
	       name_of(recommendation, suspect), evidence);
}

#define FEW_CALLERS 5

/* The few callers with no plan are often probes, and no guide to what a newcomer needs. */
static void say_thin_default(const rf_recommendation *recommendation, rf_node *section)
{
	const rf_proposal *proposal = recommendation->proposal;
	int64_t callers = proposal->outcome->tiers[rf_policy_default_tier_index(proposal->policy)].all.callers;
	if (recommendation->before || proposal->proposed || !callers || callers >= FEW_CALLERS ||
	    proposal->outcome->total.callers < 10 * callers)
		return;
	g_auto(GStrv) conditions = rf_input_health_checks(recommendation->input);
	g_autoptr(GString) flags = g_string_new(NULL);
	for (char **condition = conditions; *condition; condition++)
		rf_append_shell_word(g_string_append(flags, " --exclude "), *condition);
	rf_say(section, RF_CAUTION, "New callers get %s, which is fitted to only %s. %s%s",
	       proposal->policy->default_tier, rf_counted(callers, "caller").text,
	       flags->len ? "The log has health checks. To leave them out:" : "If they need more, give a --floor.",
	       flags->str);
}

void rf_describe_forecast(const rf_recommendation *recommendation, rf_node *result)
{
	const struct rf_forecast *forecast = &recommendation->forecast;
	rf_node *node = rf_add_object(result, "forecast", NULL);
	rf_add(node, "days", NULL, rf_count(forecast->days));
	rf_add(node, "low", NULL, rf_count_or_null(forecast->low));
	rf_add(node, "high", NULL, rf_count_or_null(forecast->high));
	if (forecast->high == RF_ABSENT)
		return;
	struct rf_words range = forecast->high ? rf_words_printf("%s to %s callers", rf_count_words(forecast->low).text,
								 rf_count_words(forecast->high).text)
					       : (struct rf_words){ "no caller" };
	rf_say(result, RF_PLAIN, "Expect %s to fail in the next %s, counting new ones and abusers.", range.text,
	       forecast->days == 1 ? "day" : rf_counted(forecast->days, "day").text);
}

/* Says why a quota is raised although it refuses nothing in the log. */
static void say_todays_shortfall(const rf_recommendation *recommendation, rf_node *section)
{
	const rf_scorecard *card = recommendation->proposal->screened_card;
	for (guint index = 0; card && index < card->scores->len; index++) {
		const struct rf_score *score = rf_score_at(card, index);
		if (score->shortfall && rf_score_fails(score)) {
			rf_say(section, RF_PLAIN, "Today's quota does not last. %s",
			       rf_card_score_words(section, card, score));
			return;
		}
	}
}

void rf_say_who_is_hurt(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	rf_node *section = rf_add_object(result, NULL, "Whom it hurts");
	if (rf_scorecard_passes(proposal->card))
		say_targets_met(recommendation, section);
	say_refusals(recommendation, section);
	if (rf_scorecard_passes(proposal->card))
		say_todays_shortfall(recommendation, section);
	rf_say_losses(proposal->outcome, section);
	rf_say_delays(proposal->outcome, section);
	say_exceptions(recommendation, section);
	if (recommendation->findings.cut_limits)
		rf_say(section, RF_CAUTION, "To keep a limit that you have promised, give it `pinned: true`.");
	say_thin_default(recommendation, section);
	say_promotions(recommendation, section);
	say_suspicion(recommendation, section);
	bool depends_on_stamps = rf_outcome_depends_on_stamps(proposal->outcome);
	rf_describe_spread(proposal->outcome, depends_on_stamps,
			   depends_on_stamps ? section : rf_add_object(section, NULL, NULL));
	rf_describe_forecast(recommendation, section);
}
