/* The recommended policy: what changes, how it did on unseen days, and its text. */
#include "present/report/parts.h"
#include "tune/monthly/remedies.h"

#define MOST_SHOWN_BYTES 300000
#define MOST_SHOWN_NAMES 2000

/* Writing YAML would escape the marks around a caller's name, so names wait outside as numbered stand-ins. */
#define STAND_IN "ratefit-caller-"

struct abridging {
	GPtrArray *names;
	bool is_cut;
};

static void replace_name(struct abridging *abridging, char **name)
{
	g_ptr_array_add(abridging->names, *name);
	*name = g_strdup_printf(STAND_IN "%u", abridging->names->len - 1);
}

static void take_names(struct abridging *abridging, rf_yaml *node)
{
	static const char *const lists_of_callers[] = { "callers", "overrides", "exempt", "excused", "only", NULL };
	bool lists_callers = node->key && g_strv_contains(lists_of_callers, node->key);
	if (lists_callers && node->text)
		replace_name(abridging, &node->text);
	if (lists_callers && rf_yaml_length(node) > MOST_SHOWN_NAMES) {
		g_ptr_array_set_size(node->children, MOST_SHOWN_NAMES);
		abridging->is_cut = true;
	}
	for (guint i = 0; node->children && i < node->children->len; i++) {
		rf_yaml *child = node->children->pdata[i];
		if (lists_callers && (child->key || child->text))
			replace_name(abridging, child->key ? &child->key : &child->text);
		take_names(abridging, child);
	}
}

static gboolean put_name_back(const GMatchInfo *match, GString *out, void *context)
{
	const GPtrArray *names = context;
	g_autofree char *number = g_match_info_fetch(match, 1);
	guint64 index = g_ascii_strtoull(number, NULL, 10);
	g_autoptr(GString) name = g_string_new(index < names->len ? names->pdata[index] : "");
	g_string_replace(name, "\\", "\\\\", 0);
	g_string_replace(name, "\"", "\\\"", 0);
	g_string_append_printf(out, "\"" RF_CALLER_FORMAT "\"", name->str);
	return false;
}

/* The text without its comments, with long lists of callers cut, and with the names marked. */
static char *abridge(const char *text, struct abridging *abridging)
{
	g_autoptr(rf_yaml) root = rf_yaml_parse(rf_str_of(text), "", NULL);
	if (!root) {
		abridging->is_cut = true;
		return g_strdup("");
	}
	take_names(abridging, root);
	g_autoptr(GString) written = g_string_new(NULL);
	rf_yaml_write(written, root);
	g_autoptr(GRegex) stand_in = g_regex_new("\"?" STAND_IN "(\\d+)\"?", G_REGEX_RAW, 0, NULL);
	return g_regex_replace_eval(stand_in, written->str, -1, 0, 0, put_name_back, abridging->names, NULL);
}

static bool holds_secrets(const char *text, const rf_secrets *secrets)
{
	g_autofree char *shareable = rf_shareable_text(rf_str_of(text), secrets);
	return !g_str_equal(shareable, text);
}

static bool names_secrets(const GPtrArray *names, const rf_secrets *secrets)
{
	g_autoptr(GString) shareable = g_string_new(NULL);
	for (guint i = 0; i < names->len; i++) {
		rf_append_shareable_name(g_string_truncate(shareable, 0), rf_str_of(names->pdata[i]), secrets);
		if (!g_str_equal(shareable->str, names->pdata[i]))
			return true;
	}
	return false;
}

static void show_text(rf_policy *policy, const rf_secrets *secrets, rf_node *part)
{
	bool leaves_out_callers = policy->callers->len > MOST_SHOWN_NAMES;
	if (leaves_out_callers)
		rf_policy_clear_callers(policy);
	g_autofree char *text = rf_policy_text(policy);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	struct abridging abridging = { names, leaves_out_callers };
	/* Its comments name callers too. */
	bool hides_keys = secrets && (secrets->callers_are_keys || holds_secrets(text, secrets));
	g_autofree char *abridged = hides_keys || strlen(text) > MOST_SHOWN_BYTES ? abridge(text, &abridging) : NULL;
	bool is_shortened = hides_keys && (names_secrets(names, secrets) || holds_secrets(abridged, secrets));
	bool is_usable = !abridging.is_cut && !is_shortened;
	if (!is_usable)
		rf_say(part, RF_CAUTION, "%s here, so take the file from ratefit recommend --write-policy.",
		       abridging.is_cut ? "Its long lists of callers are cut" : "Its keys are shortened");
	rf_add_code(part, NULL, "", abridged ? abridged : text)->style = is_usable ? "copyable" : NULL;
}

static void put_changes(const rf_analysis *analysis, const GPtrArray *limits, const char *tier,
			rf_table_builder *builder, rf_node *owner)
{
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		const rf_fit *fit = rf_analysis_fit(analysis, limit);
		rf_table_builder_put(builder, "tier", "Tier", tier ? rf_text(tier) : rf_null("all"));
		rf_table_builder_put(builder, "limit", "Limit", rf_text(rf_limit_noun(owner, limit)));
		rf_table_builder_put(builder, "current", rf_shown_if(analysis->given, "Today"),
				     rf_text(analysis->given ? rf_rule_words(owner, &limit->rule) : NULL));
		rf_table_builder_put(builder, "least", "Least that would do",
				     fit && fit->requests ? rf_text(rf_rule_words(owner, &fit->fit)) : rf_null("-"));
		rf_table_builder_put(builder, "recommended", "Recommended",
				     fit ? rf_text(rf_rule_words(owner, &fit->limit->rule)) : rf_null("pinned"));
		rf_table_builder_end_row(builder);
	}
}

/* The actions hold back from some cuts, as on one day's evidence. The file does not. */
static void warn_of_cuts(const rf_analysis *analysis, rf_node *part)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(analysis->policy);
	int64_t cuts = 0;
	for (guint i = 0; analysis->given && i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		const rf_fit *fit = rf_analysis_fit(analysis, limit);
		cuts += fit && fit->limit->rule.algorithm == limit->rule.algorithm &&
			rf_raise_rule(&fit->limit->rule, &limit->rule, &(struct rf_rule){ 0 });
	}
	if (cuts)
		rf_say(part, RF_CAUTION,
		       "The file below is fitted to this period alone, and it tightens %s, whether or not an action "
		       "advises that. Pin any limit that you have promised.",
		       rf_counted(cuts, "limit").text);
}

void rf_report_policy(const rf_analysis *analysis, const struct rf_report_request *request, rf_node *parent)
{
	const rf_proposal *proposal = analysis->recommendation->proposal;
	rf_node *part = rf_add_object(parent, "recommendation", "Recommended policy");
	bool passed = rf_scorecard_passes(proposal->card);
	rf_add(part, "passed", NULL, rf_flag(passed));
	rf_add(part, "refused", NULL, rf_count(proposal->outcome->total.refused));
	rf_add(part, "callers_failing", NULL, rf_count(proposal->outcome->total.callers_failing));
	rf_say(part, passed ? RF_GOOD : RF_BAD, "%s On this traffic it refuses %s, and fails %s.",
	       passed ? "It meets every target."
		      : "No policy meets every target; this is the nearest (ratefit recommend says why).",
	       rf_counted(proposal->outcome->total.refused, "request").text,
	       rf_counted(proposal->outcome->total.callers_failing, "caller").text);

	rf_table_builder *builder = rf_table_builder_new();
	put_changes(analysis, analysis->policy->limits, NULL, builder, part);
	for (guint rank = 0; rank < analysis->policy->tiers->len; rank++) {
		const rf_tier *tier = analysis->policy->tiers->pdata[proposal->tier_order[rank]];
		put_changes(analysis, tier->limits, tier->name, builder, part);
	}
	rf_add_built_table(part, "limits", "", builder)->style = "cards";
	warn_of_cuts(analysis, part);
	rf_policy *policy =
		rf_keep(part, rf_recommended_policy(analysis->recommendation), (GDestroyNotify)rf_policy_free);
	if (request->is_json) {
		g_autofree char *text = rf_policy_text(policy);
		rf_policy_describe(policy, part, "policy");
		rf_add_code(part, "policy_text", NULL, text);
	} else {
		show_text(policy, request->secrets, part);
	}
	rf_describe_recommended_backtest(analysis->recommendation, part);
	rf_describe_recommended_trust(analysis->recommendation, part);
}
