/* The report's section "Recommended policy": what it changes, its text, and how it did on unseen days. */
#include "present/policy/policy.h"
#include "present/replay/totals.h"
#include "present/report/parts.h"

#define MOST_SHOWN_BYTES 300000
#define MOST_SHOWN_NAMES 2000

struct abridgement {
	const rf_secrets *secrets; /* NULL if keys are shown whole */
	bool is_cut, names_a_secret;
};

static void mark_caller(struct abridgement *abridgement, rf_yaml *node, bool in_key)
{
	const char *name = in_key ? node->key : node->text;
	if (!name)
		return;
	*(in_key ? &node->key_is_caller : &node->text_is_caller) = true;
	if (!abridgement->secrets)
		return;
	g_autoptr(GString) shareable = g_string_new(NULL);
	rf_append_shareable_name(shareable, rf_str_of(name), abridgement->secrets);
	abridgement->names_a_secret |= !g_str_equal(shareable->str, name);
}

/* Drops the comments, cuts long lists of callers, and marks their names so that the renderer can shorten keys. */
static void abridge(struct abridgement *abridgement, rf_yaml *node)
{
	static const char *const lists_of_callers[] = { "callers", "overrides", "exempt", "excused", "only", NULL };
	bool lists_callers = node->key && g_strv_contains(lists_of_callers, node->key);
	g_clear_pointer(&node->comment, g_free);
	if (lists_callers)
		mark_caller(abridgement, node, false);
	if (lists_callers && rf_yaml_length(node) > MOST_SHOWN_NAMES) {
		g_ptr_array_set_size(node->children, MOST_SHOWN_NAMES);
		abridgement->is_cut = true;
	}
	for (guint i = 0; node->children && i < node->children->len; i++) {
		rf_yaml *child = node->children->pdata[i];
		if (lists_callers)
			mark_caller(abridgement, child, child->key != NULL);
		abridge(abridgement, child);
	}
}

static bool holds_secrets(const char *text, const rf_secrets *secrets)
{
	g_autofree char *shareable = rf_shareable_text(rf_str_of(text), secrets);
	return !g_str_equal(shareable, text);
}

/* A copy with shortened keys or missing callers would load, and give those callers the wrong limits. */
static void mark_incomplete(rf_yaml *root, GString *text)
{
	rf_yaml *version = (rf_yaml *)rf_yaml_get(root, "version");
	g_free(version->text);
	version->text = g_strdup(RF_INCOMPLETE_VERSION);
	rf_yaml_write(g_string_truncate(text, 0), root);
}

static void show_text(rf_policy *policy, const rf_secrets *secrets, rf_node *part)
{
	bool leaves_out_callers = policy->callers->len > MOST_SHOWN_NAMES;
	if (leaves_out_callers)
		rf_policy_clear_callers(policy);
	g_autoptr(rf_yaml) root = rf_policy_file_yaml(policy);
	g_autoptr(GString) text = g_string_new(NULL);
	rf_yaml_write(text, root);
	/* The policy's comments name callers too, so the whole text is searched. */
	bool hides_keys = secrets && (secrets->callers_are_keys || holds_secrets(text->str, secrets));
	struct abridgement abridgement = { hides_keys ? secrets : NULL, .is_cut = leaves_out_callers };
	if (hides_keys || text->len > MOST_SHOWN_BYTES) {
		abridge(&abridgement, root);
		rf_yaml_write(g_string_truncate(text, 0), root);
	}
	bool is_shortened = hides_keys && (abridgement.names_a_secret || holds_secrets(text->str, secrets));
	bool is_usable = !abridgement.is_cut && !is_shortened;
	if (!is_usable) {
		mark_incomplete(root, text);
		rf_say(part, RF_CAUTION,
		       "%s here, so a copy does not load. Take the file from ratefit recommend --write-policy.",
		       abridgement.is_cut ? "Its long lists of callers are cut" : "Its keys are shortened");
	}
	rf_add_code(part, NULL, "", text->str)->style = is_usable ? "copyable" : NULL;
}

static void put_changes(const rf_analysis *analysis, const GPtrArray *limits, const char *tier,
			rf_table_builder *builder, rf_node *owner)
{
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		const rf_fit *fit = rf_analysis_fit(analysis, limit);
		rf_table_builder_put(builder, "tier", "Tier", tier ? rf_text(tier) : rf_null("all"));
		rf_table_builder_put(builder, "limit", "Limit", rf_text(rf_limit_noun(owner, limit)));
		rf_table_builder_put(builder, "current", rf_shown_if(analysis->policy_given, "Today"),
				     rf_text(analysis->policy_given ? rf_rule_words(owner, &limit->rule) : NULL));
		rf_table_builder_put(builder, "least", "Least that would do",
				     fit && fit->requests ? rf_text(rf_rule_words(owner, &fit->fit)) : rf_null("-"));
		rf_table_builder_put(builder, "recommended", "Recommended",
				     fit	     ? rf_text(rf_rule_words(owner, &fit->limit->rule))
				     : limit->pinned ? rf_null("pinned")
						     : rf_text(rf_rule_words(owner, &limit->rule)));
		rf_table_builder_end_row(builder);
	}
}

/* The actions advise no cut below what an earlier month needed, but the recommended file makes every cut. */
static void warn_of_cuts(int64_t cuts, rf_node *part)
{
	if (cuts)
		rf_say(part, RF_CAUTION,
		       "The file below is fitted to this period alone, and it tightens %s, whether or not an action "
		       "advises that. Pin any limit that you have promised.",
		       rf_counted(cuts, "limit").text);
}

static void say_no_recommendation(const rf_analysis *analysis, rf_node *part)
{
	const rf_outcome *today = analysis->outcome, *raised = analysis->recommendation->proposal->outcome;
	rf_say(part, RF_BAD,
	       "None: most of what higher limits let through would be lost at the providers. Lost requests would go "
	       "from %s to %s, and those lost there from %s to %s. Run ratefit recommend, which also tries providers' "
	       "tiers, chains and clients' settings.",
	       rf_count_words(today->total.lost).text, rf_count_words(raised->total.lost).text,
	       rf_count_words(rf_lost_beyond_limits(today)).text, rf_count_words(rf_lost_beyond_limits(raised)).text);
}

void rf_describe_report_policy(const rf_analysis *analysis, const struct rf_report_options *options, rf_node *parent)
{
	const rf_proposal *proposal = analysis->recommendation->proposal;
	rf_node *part = rf_add_object(parent, "recommendation", "Recommended policy");
	bool passed = rf_scorecard_passes(proposal->card);
	rf_add(part, "passed", NULL, rf_flag(passed));
	bool moves_loss = rf_raises_only_move_loss(analysis);
	rf_add(part, "moves_loss", NULL, rf_flag(moves_loss));
	if (moves_loss && !options->is_json) {
		say_no_recommendation(analysis, part);
		return;
	}
	rf_add_total(part, &proposal->outcome->total, RF_TOTAL_REFUSED, NULL);
	rf_add_total(part, &proposal->outcome->total, RF_TOTAL_CALLERS_FAILING, NULL);
	rf_say(part, passed ? RF_GOOD : RF_BAD, "%s On this traffic it would refuse %s%s, and fail %s.",
	       passed ? "It meets every target."
	       : proposal->outcome->provider_count
		       ? "No change of your limits alone meets every target (ratefit recommend also tunes providers "
			 "and clients)."
		       : "No policy meets every target; this is the nearest (ratefit recommend says why).",
	       rf_counted(proposal->outcome->total.refused_requests, "request").text,
	       proposal->outcome->has_clients
		       ? rf_words_printf(", lose %s", rf_count_words(proposal->outcome->total.lost).text).text
		       : "",
	       rf_counted(proposal->outcome->total.callers_failing, "caller").text);

	rf_table_builder *builder = rf_table_builder_new();
	put_changes(analysis, analysis->policy->limits, NULL, builder, part);
	for (guint rank = 0; rank < analysis->policy->tiers->len; rank++) {
		const rf_tier *tier = analysis->policy->tiers->pdata[proposal->tier_order[rank]];
		put_changes(analysis, tier->limits, tier->name, builder, part);
	}
	rf_add_built_table(part, "limits", "", builder);
	warn_of_cuts(analysis->recommendation->findings.cut_limits, part);
	rf_describe_forecast(analysis->recommendation, part);
	rf_policy *policy =
		rf_keep(part, rf_recommended_policy(analysis->recommendation), (GDestroyNotify)rf_policy_free);
	if (options->is_json) {
		g_autofree char *text = rf_policy_text(policy);
		rf_describe_policy(policy, part, "policy");
		rf_add_code(part, "policy_text", NULL, text);
	} else {
		show_text(policy, options->secrets, part);
	}
	rf_describe_recommended_backtest(analysis->recommendation, options->is_json, part);
	rf_describe_recommended_trust(analysis->recommendation, part);
}
