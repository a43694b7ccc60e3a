/* Puts episodes and remedies into words and tables. */
#include "present/episodes/episodes.h"

#include "result/table_builder.h"

const char *const rf_remedy_kind_names[RF_REMEDY_KINDS] = { "burst", "rate", "tier", "pace" };

struct rf_words rf_episode_length_words(const struct rf_episode *episode)
{
	int64_t length_us = episode->end_us - episode->start_us;
	int64_t unit_us = length_us < 2 * RF_MINUTE_US ? RF_SECOND_US : RF_MINUTE_US;
	if (length_us >= 2 * RF_HOUR_US)
		return rf_duration_words(length_us);
	return rf_words_printf("%s %s", rf_count_words(MAX((length_us + unit_us / 2) / unit_us, 1)).text,
			       unit_us == RF_SECOND_US ? "s" : "min");
}

bool rf_losses_need_telling(const struct rf_losses *lost, int64_t refused)
{
	int64_t total = rf_losses_total(lost);
	return total > 0 && (total != refused || total != lost->at[RF_LAYER_LIMITS]);
}

char *rf_losses_words(const struct rf_losses *lost, int64_t requests)
{
	static const char *const places[RF_LAYERS] = { "in the client", "at the limits", "at own_limits",
						       "at a provider" };
	int64_t total = rf_losses_total(lost);
	GString *words = g_string_new(NULL);
	g_string_printf(words, "%s (%s) would be lost", rf_count_words(total).text,
			rf_share_words(total, requests).text);
	const char *separator = ": ";
	for (enum rf_layer layer = 0; layer < RF_LAYERS; layer++) {
		if (lost->at[layer] == total)
			g_string_append_printf(words, " %s", places[layer]);
		else if (lost->at[layer])
			g_string_append_printf(words, "%s%s %s", separator, rf_count_words(lost->at[layer]).text,
					       places[layer]);
		separator = lost->at[layer] ? ", " : separator;
	}
	return g_string_free(words, false);
}

static void append_refusals(GString *words, const struct rf_episode *episode)
{
	int64_t refused = episode->refused ? episode->refused : episode->logged_refused;
	g_string_append_printf(words, ", %s (%s) %srefused ", rf_count_words(refused).text,
			       rf_share_words(refused, episode->requests).text,
			       episode->logged_refused ? "" : "would be ");
	if (!episode->refused) {
		g_string_append(words, "in the log");
	} else if (!episode->limit) {
		g_string_append_printf(words, "in a %s", episode->label);
	} else if (episode->layer > RF_LAYER_LIMITS) {
		g_string_append_printf(words, "at %s", episode->label);
	} else if (!episode->limit->name) {
		g_autofree char *numbers = rf_limit_words(episode->limit);
		g_string_append_printf(words, "by the limit of %s", numbers);
	} else if (!episode->limit_tier) {
		g_string_append_printf(words, "by the limit '%s'", episode->limit->name);
	} else {
		g_string_append_printf(words, "by %s's limit", episode->limit_tier);
		if (!g_str_equal(episode->limit->name, episode->limit_tier))
			g_string_append_printf(words, " '%s'", episode->limit->name);
	}
}

char *rf_episode_words(const struct rf_episode *episode)
{
	GString *words = g_string_new(NULL);
	g_string_printf(words, "%s in %s", rf_counted(episode->requests, "call").text,
			rf_episode_length_words(episode).text);
	bool has_refusals = episode->refused || episode->logged_refused;
	if (has_refusals)
		append_refusals(words, episode);
	if (rf_losses_need_telling(&episode->lost, episode->refused)) {
		g_autofree char *lost = rf_losses_words(&episode->lost, episode->requests);
		g_string_append_printf(words, "%s%s", has_refusals ? "; in the end " : ", ", lost);
	}
	return g_string_free(words, false);
}

char *rf_binding_words(const struct rf_caller_episodes *found)
{
	if (!found->binding)
		return NULL;
	g_autofree char *numbers = rf_limit_words(found->binding);
	return g_strdup_printf("the real limit of %s binds, at %s", found->binding_provider->name, numbers);
}

/* "1,200", or with a named cost "2.50 usd" */
static struct rf_words size_words(const struct rf_rule *rule, int64_t size)
{
	return rf_words_printf("%s%s%.24s", rf_exact_decimal_words(size, rule->decimals).text, rule->unit ? " " : "",
			       rule->unit ? rule->unit : "");
}

/* "1,200/min" */
static struct rf_words rate_words(const struct rf_rule *rule)
{
	if (rf_rule_caps_concurrency(rule))
		return rf_words_printf("%s in flight", size_words(rule, rule->max).text);
	return rf_words_printf("%s%s", size_words(rule, rule->rate.count).text,
			       strchr(rf_rule_rate_spec(rule).text, '/'));
}

/* "200 (nginx's burst=199)" or "1,200/min": the number in which `limit` differs from `from`. */
static void append_size(GString *words, const rf_limit *limit, const rf_limit *from, bool names_gateway)
{
	const struct rf_rule *rule = &limit->rule;
	if (rule->burst == from->rule.burst) {
		g_string_append(words, rate_words(rule).text);
		return;
	}
	g_string_append(words, size_words(rule, rf_rule_capacity(rule)).text);
	if (rule->algorithm->burst_offset)
		g_string_append_printf(words, " (%s%sburst=%" G_GINT64_FORMAT ")",
				       names_gateway ? rule->algorithm->name : "", names_gateway ? "'s " : "",
				       rule->burst);
}

static void append_change(GString *words, const struct rf_remedy *remedy, size_t index)
{
	const rf_limit *from = remedy->replaced[index],
		       *to = remedy->rounded[index] ? remedy->rounded[index] : remedy->limits[index];
	bool is_burst = to->rule.burst != from->rule.burst;
	append_size(g_string_append(words, is_burst ? "a burst of " : ""), to, from, true);
	bool is_cap = rf_rule_caps_concurrency(&from->rule);
	g_string_append_printf(words, " in place of %s",
			       is_burst ? size_words(&from->rule, rf_rule_capacity(&from->rule)).text
			       : is_cap ? size_words(&from->rule, from->rule.max).text
					: rate_words(&from->rule).text);
	if ((remedy->limit_count > 1 || remedy->has_layers) && from->name &&
	    !(is_cap && g_str_equal(from->name, "concurrency")))
		g_string_append_printf(words, " for %s", from->name);
	if (remedy->providers[index])
		g_string_append_printf(words, " in the own_limits of %s", remedy->providers[index]->name);
	else if (remedy->has_layers)
		g_string_append(words, " in the limits");
}

/* A bound, so it is rounded up to the tenth of a unit that its words show. */
static struct rf_words most_wait_words(int64_t wait_us)
{
	int64_t unit_us = wait_us > 2 * RF_HOUR_US     ? RF_HOUR_US
			  : wait_us > 2 * RF_MINUTE_US ? RF_MINUTE_US
			  : wait_us > RF_SECOND_US     ? RF_SECOND_US
						       : 10 * RF_MS_US;
	return rf_duration_words(rf_ceil_div(wait_us, unit_us / 10) * (unit_us / 10));
}

static char *pace_words(const struct rf_remedy *remedy)
{
	const struct rf_rule *rule = &remedy->limits[0]->rule;
	struct rf_words burst = rf_words_printf(" after the first %s", rf_count_words(rule->burst).text);
	return g_strdup_printf("pacing the calls at %s%s, which delays none by more than %s", rate_words(rule).text,
			       rule->burst > 1 ? burst.text : "", most_wait_words(remedy->wait_us).text);
}

static char *change_words(const struct rf_remedy *remedy)
{
	if (remedy->kind == RF_REMEDY_TIER)
		return g_strdup_printf("the %s tier", remedy->tier);
	if (remedy->kind == RF_REMEDY_PACE)
		return pace_words(remedy);
	GString *words = g_string_new(NULL);
	for (size_t i = 0; i < remedy->limit_count; i++)
		append_change(g_string_append(words, i ? ", and " : ""), remedy, i);
	for (size_t i = 0; remedy->rounded[0] && i < remedy->limit_count; i++)
		append_size(g_string_append(words, i ? " and " : "; the least is "), remedy->limits[i],
			    remedy->replaced[i], false);
	return g_string_free(words, false);
}

char *rf_remedy_words(const struct rf_remedy *remedy)
{
	g_autofree char *change = change_words(remedy);
	return remedy->lost_left ? g_strdup_printf("%s (%s would still be lost, with no refusal)", change,
						   rf_counted(remedy->lost_left, "call").text)
				 : g_steal_pointer(&change);
}

static const char *layer_name(const struct rf_remedy *remedy)
{
	return rf_layer_names[remedy->kind == RF_REMEDY_PACE ? RF_LAYER_CLIENT
			      : remedy->providers[0]	     ? RF_LAYER_OWN_LIMITS
							     : RF_LAYER_LIMITS];
}

char *rf_remedy_spec(const struct rf_remedy *remedy)
{
	return remedy->limit_count ? rf_limit_spec(remedy->limits[0]) : NULL;
}

static struct rf_value kept_text(rf_node *owner, char *text)
{
	return rf_text(text ? rf_keep(owner, text, g_free) : NULL);
}

static char *other_specs(const struct rf_remedy *remedy)
{
	g_auto(GStrv) specs = g_new0(char *, RF_MOST_REMEDY_LIMITS);
	for (size_t i = 1; i < remedy->limit_count; i++)
		specs[i - 1] = rf_limit_spec(remedy->limits[i]);
	return specs[0] ? g_strjoinv("; ", specs) : NULL;
}

rf_node *rf_add_remedies(rf_node *parent, const char *label, const struct rf_caller_episodes *found)
{
	rf_table_builder *table = rf_table_builder_new();
	for (size_t i = 0; found && i < found->remedy_count; i++) {
		const struct rf_remedy *remedy = &found->remedies[i];
		rf_table_builder_put(table, "kind", "Kind", rf_text(rf_remedy_kind_names[remedy->kind]));
		rf_table_builder_put(table, "layer", NULL, rf_text(layer_name(remedy)));
		rf_table_builder_put(
			table, "provider", NULL,
			kept_text(parent, remedy->providers[0] ? g_strdup(remedy->providers[0]->name) : NULL));
		rf_table_builder_put(table, "limit", NULL, kept_text(parent, rf_remedy_spec(remedy)));
		const rf_limit *rounded = remedy->rounded[0];
		rf_table_builder_put(table, "round_limit", NULL,
				     kept_text(parent, rounded ? rf_limit_spec(rounded) : NULL));
		rf_table_builder_put(table, "other_limits", NULL, kept_text(parent, other_specs(remedy)));
		rf_table_builder_put(table, "tier", NULL, kept_text(parent, g_strdup(remedy->tier)));
		rf_table_builder_put(table, "wait_s", NULL,
				     rf_duration(remedy->kind == RF_REMEDY_PACE ? remedy->wait_us : RF_ABSENT));
		rf_table_builder_put(table, "refused_left", NULL, rf_count(remedy->refused_left));
		rf_table_builder_put(table, "lost_elsewhere", NULL, rf_count(remedy->lost_elsewhere));
		rf_table_builder_put(table, "lost_left", NULL, rf_count(remedy->lost_left));
		rf_table_builder_put(table, "summary", "What would avoid it",
				     kept_text(parent, rf_remedy_words(remedy)));
		rf_table_builder_end_row(table);
	}
	return rf_add_built_table(parent, "remedies", label, table);
}
