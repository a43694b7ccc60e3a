/* Sentences on the requests that a replay loses or delays, which its count of refusals does not show. */
#include "present/replay/losses_and_delays.h"

#include "present/replay/outcome.h"
#include "present/replay/path.h"

void rf_say_losses(const rf_outcome *outcome, rf_node *parent)
{
	const struct rf_counts *total = &outcome->total;
	bool has_providers = outcome->provider_count > 0;
	if (outcome->has_clients && !has_providers && (total->refused_requests || total->lost))
		rf_say(parent, RF_PLAIN, "Refusals count at the first attempt. In the end %s (%s) %s never served.",
		       rf_counted(total->lost, "request").text, rf_share_words(total->lost, total->requests).text,
		       total->lost == 1 ? "is" : "are");
	if (!has_providers)
		rf_describe_loss_causes(outcome, parent);
	rf_say_path(outcome, parent);
	rf_say_oversized(outcome, parent);
}

void rf_say_oversized(const rf_outcome *outcome, rf_node *parent)
{
	int64_t oversized = rf_outcome_oversized_requests(outcome);
	if (oversized)
		rf_say(parent, RF_CAUTION,
		       "%s %s more than a limit holds when it is full, so no wait or retry would help. If such "
		       "requests are legitimate, raise that limit to the highest cost.",
		       rf_counted(oversized, "request").text, oversized == 1 ? "costs" : "cost");
}

void rf_say_delays(const rf_outcome *outcome, rf_node *parent)
{
	const struct rf_counts *total = &outcome->total;
	if (!total->delayed)
		return;
	int64_t longest_us = rf_outcome_longest_delay_us(outcome);
	struct rf_words longest = { "" };
	if (longest_us)
		longest = rf_words_printf(", for up to %s", rf_duration_words(longest_us).text);
	const struct rf_targets *targets = &outcome->policy->targets;
	bool bounded = targets->delay_p95_us != RF_ABSENT || targets->delay_max_us != RF_ABSENT;
	rf_say(parent, RF_PLAIN, "It holds back %s (%s) before it admits them%s%s.%s",
	       rf_counted(total->delayed, "request").text, rf_share_words(total->delayed, total->requests).text,
	       longest.text, longest_us && outcome->total_excused.delayed ? " (excused callers aside)" : "",
	       bounded ? "" : " No target bounds that wait (set delay_p95 or delay_max).");
}
