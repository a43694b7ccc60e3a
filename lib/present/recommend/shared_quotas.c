/* Says how callers' or orgs' limits add up against the quotas that they share. */
#include "present/recommend/internal.h"

struct rf_words rf_times_words(int64_t amount, int64_t whole)
{
	double factor = (double)amount / (double)whole;
	if (amount <= whole)
		return rf_share_words(amount, whole);
	return factor < 10 ? rf_words_printf("%.3g×", MAX(factor, 1.01))
			   : rf_words_printf("%s×", rf_count_words(amount / whole).text);
}

const char *rf_shared_quota_words(rf_node *owner, const struct rf_shared_quota *quota)
{
	const struct rf_rule *rule = &quota->rule;
	const char *whose = !quota->provider	   ? "the shared"
			    : quota->providers > 1 ? "the providers'"
						   : rf_keep_printf(owner, "%s's", quota->provider);
	struct rf_rule simple = rf_rule_simplified(*rule);
	return rf_keep_printf(owner, "%s %s %s%s", whose, rf_decimal_words(simple.rate.count, simple.decimals).text,
			      rf_limit_unit(quota->limit), strchr(rf_rule_rate_spec(rule).text, '/'));
}

void rf_say_limits_total(const rf_outcome *outcome, const GArray *quotas, rf_node *parent)
{
	rf_node *list = quotas->len ? rf_add_list(parent, "shared_quotas", NULL) : NULL;
	for (guint index = 0; index < quotas->len; index++) {
		const struct rf_shared_quota *quota = rf_shared_quota_at(quotas, index);
		struct rf_limits_total total = rf_limits_total_of(outcome, quota);
		rf_node *entry = rf_add_object(list, NULL, NULL);
		rf_add(entry, "name", NULL, rf_text(quota->limit->name));
		rf_add(entry, "teams", NULL, rf_count(total.teams));
		rf_add(entry, "limits_factor", NULL, rf_real((double)total.count / (double)quota->rule.rate.count));
		if (total.teams > 1)
			rf_say(parent, RF_PLAIN, "The limits of %s callers or orgs add up to %s%s %s%s.",
			       rf_count_words(total.teams).text,
			       rf_times_words(total.count, quota->rule.rate.count).text,
			       total.count <= quota->rule.rate.count ? " of" : "", rf_shared_quota_words(parent, quota),
			       total.count > quota->rule.rate.count && total.teams <= RF_MOST_TEAMS
				       ? " (`teams: {}` divides it)"
				       : "");
	}
}
