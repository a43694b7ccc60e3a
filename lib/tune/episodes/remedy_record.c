/* Makes a remedy of the numbers that a search finds. */
#include "tune/episodes/internal.h"

int64_t *rf_remedy_size_in(struct rf_rule *rule, enum rf_remedy_kind kind)
{
	if (rf_rule_caps_concurrency(rule))
		return &rule->max;
	return kind == RF_REMEDY_BURST && rf_rule_has_burst(rule) ? &rule->burst : &rule->rate.count;
}

int64_t rf_pace_period_us(const rf_limit *limit)
{
	return rf_rule_caps_concurrency(&limit->rule) ? RF_MINUTE_US : MAX(limit->rule.rate.period_us, RF_MINUTE_US);
}

static rf_limit *resized(const rf_limit *limit, enum rf_remedy_kind kind, int64_t size)
{
	rf_limit *copy = rf_limit_copy(limit);
	struct rf_rule rule = limit->rule;
	*rf_remedy_size_in(&rule, kind) = size;
	rf_limit_resize(copy, &rule);
	return copy;
}

struct rf_remedy rf_remedy_of(const struct rf_episode_search *search, enum rf_remedy_kind kind,
			      const struct rf_remedy_record *record)
{
	struct rf_remedy remedy = { kind,
				    .limit_count = (size_t)record->limit_count,
				    .wait_us = record->wait_us,
				    .refused_left = record->refused_left,
				    .lost_elsewhere = record->lost_elsewhere,
				    .lost_left = record->lost_left,
				    .has_layers = search->policy->outbound->providers->len > 0 };
	if (kind == RF_REMEDY_TIER)
		remedy.tier = rf_policy_tier_name(search->policy, (int)record->tier);
	for (size_t i = 0; i < remedy.limit_count; i++) {
		const rf_limit *own = search->limits->pdata[record->limits[i]];
		if (kind == RF_REMEDY_PACE) {
			remedy.limits[i] = rf_limit_new(&rf_token_bucket);
			remedy.limits[i]->rule.rate = (struct rf_rate){ record->sizes[0], rf_pace_period_us(own) };
			remedy.limits[i]->rule.burst = record->sizes[1];
		} else if (kind == RF_REMEDY_TIER) {
			remedy.limits[i] = rf_limit_copy(own);
		} else {
			const struct rf_outcome_row *row = rf_provider_row(search, own);
			remedy.providers[i] = row ? row->provider : NULL;
			remedy.replaced[i] = own;
			remedy.limits[i] = resized(own, kind, record->sizes[i]);
			remedy.rounded[i] = record->round_sizes[i] ? resized(own, kind, record->round_sizes[i]) : NULL;
		}
	}
	return remedy;
}

struct rf_trial rf_remedy_trial(const struct rf_remedy *remedy, uint32_t caller, const int *tier)
{
	return (struct rf_trial){ .replaced = remedy->replaced,
				  .resized = remedy->limits,
				  .resized_count = remedy->replaced[0] ? remedy->limit_count : 0,
				  .caller = caller,
				  .tier = remedy->tier ? tier : NULL,
				  .pace = remedy->kind == RF_REMEDY_PACE ? &remedy->limits[0]->rule : NULL };
}

void rf_remedy_clear(struct rf_remedy *remedy)
{
	for (size_t i = 0; i < remedy->limit_count; i++) {
		g_clear_pointer(&remedy->limits[i], rf_limit_free);
		g_clear_pointer(&remedy->rounded[i], rf_limit_free);
	}
}
