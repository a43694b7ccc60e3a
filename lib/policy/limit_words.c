/* Formats a limit in the one-line form that --limit takes (a SPEC), and as a phrase for people. */
#include "policy/limit.h"

/* Whether the text needs no quotes in a SPEC, where commas and colons are separators. */
static bool is_simple_text(const char *text)
{
	return text && *text && !text[strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-./%@")];
}

static bool is_simple(const rf_yaml *node)
{
	for (size_t i = 0; i < rf_yaml_length(node); i++) {
		const rf_yaml *child = rf_yaml_at(node, i);
		if (!is_simple_text(child->text) || (child->key && !is_simple_text(child->key)))
			return false;
	}
	/* Only the costs have a short form as a map. */
	return node->kind == RF_YAML_MAP ? strcmp(node->key, "cost") == 0
					 : node->children || is_simple_text(node->text);
}

static void append_quoted(GString *spec, const rf_yaml *node)
{
	g_autoptr(GString) text = g_string_new(node->text);
	if (node->children || strpbrk(node->text, ",[{\"'")) {
		rf_yaml flow = *node;
		flow.flow = true;
		rf_yaml_write(g_string_truncate(text, 0), &flow);
		g_strchomp(text->str);
	}
	g_autofree char *quoted = g_shell_quote(text->str);
	g_string_append(spec, quoted);
}

static void append_value(GString *spec, const rf_yaml *node)
{
	if (!is_simple(node)) {
		append_quoted(spec, node);
		return;
	}
	g_string_append(spec, node->text ? node->text : "");
	for (size_t i = 0; i < rf_yaml_length(node); i++) {
		const rf_yaml *child = rf_yaml_at(node, i);
		g_string_append_printf(spec, "%s%s%s%s", i ? "," : "", child->key ? child->key : "",
				       child->key ? ":" : "", child->text);
	}
}

char *rf_limit_spec(const rf_limit *limit)
{
	g_autoptr(rf_yaml) map = rf_limit_yaml(limit);
	GString *spec = g_string_new(limit->rule.algorithm->name);
	for (size_t i = 0; i < rf_yaml_length(map); i++) {
		const rf_yaml *entry = rf_yaml_at(map, i);
		if (strcmp(entry->key, "algorithm") == 0)
			continue;
		g_string_append_printf(spec, " %s", entry->key);
		if (entry->quoted || g_strcmp0(entry->text, "true") != 0) {
			g_string_append_c(spec, '=');
			append_value(spec, entry);
		}
	}
	return g_string_free(spec, false);
}

char *rf_limit_label(const rf_limit *limit)
{
	if (limit->name)
		return g_strdup(limit->name);
	g_autoptr(rf_limit) numbers = rf_limit_new(limit->rule.algorithm);
	numbers->rule = limit->rule;
	numbers->cost_name = g_strdup(limit->cost_name);
	numbers->cost_logged = limit->cost_name != NULL;
	numbers->cost = !numbers->cost_logged;
	numbers->reserve_name = g_strdup(limit->reserve_name);
	numbers->reserve = limit->reserve;
	numbers->per = g_strdupv(limit->per);
	numbers->routes = g_strdupv(limit->routes);
	return rf_limit_spec(numbers);
}

static void append_numbers(GString *words, const struct rf_rule *rule, const char *cost_name)
{
	g_autofree char *unit = g_strconcat(cost_name ? " " : "", cost_name, NULL);
	const struct rf_algorithm *algorithm = rule->algorithm;
	bool per_second = rule->rate.period_us == RF_SECOND_US;
	/* nginx's burst leaves out the request itself, so its numbers are given as its configuration has them. */
	if (algorithm == &rf_nginx && !cost_name && (per_second || rule->rate.period_us == RF_MINUTE_US)) {
		g_string_append_printf(words, "%" G_GINT64_FORMAT "r/%c burst=%" G_GINT64_FORMAT " (nginx)",
				       rule->rate.count, per_second ? 's' : 'm', rule->burst);
		return;
	}
	if (algorithm->takes & RF_TAKES_MAX)
		g_string_append_printf(words, "%s%s in flight", rf_exact_decimal_words(rule->max, rule->decimals).text,
				       unit);
	else
		g_string_append_printf(words, "%s%s%s", rf_exact_decimal_words(rule->rate.count, rule->decimals).text,
				       unit, strchr(rf_rule_rate_spec(rule).text, '/'));
	if (algorithm->takes & RF_TAKES_BURST)
		g_string_append_printf(words, " with bursts of %s",
				       rf_exact_decimal_words(rf_rule_capacity(rule), rule->decimals).text);
	if (algorithm != &rf_token_bucket && algorithm != &rf_concurrency)
		g_string_append_printf(words, " (%s)", algorithm->name);
}

static void append_names(GString *words, const char *preposition, GStrv names)
{
	for (char **name = names; name && *name; name++) {
		if (name == names)
			g_string_append_printf(words, ", %s %s", preposition, *name);
		else
			g_string_append_printf(words, "%s%s", name[1] ? ", " : " and ", *name);
	}
}

char *rf_limit_words(const rf_limit *limit)
{
	GString *words = g_string_new(NULL);
	append_numbers(words, &limit->rule, limit->cost_name ? limit->cost_name : limit->rule.unit);
	if (!limit->cost_name && strcmp(rf_limit_unit(limit), "requests") != 0)
		g_string_append(words, limit->cost_logged ? ", by logged cost" : ", by weighted cost");
	if (limit->rule.reserves && limit->cost_logged)
		g_string_append_printf(
			words, ", reserving %s",
			limit->reserve_name
				? limit->reserve_name
				: rf_exact_decimal_words(limit->reserve.digits, limit->reserve.decimals).text);
	if (limit->per_seat)
		g_string_append_printf(words, ", plus %s a seat", rf_count_words(limit->per_seat).text);
	if (rf_limit_is_per(limit, "all"))
		g_string_append(words, ", for all callers together");
	else
		append_names(words, "per", limit->per);
	append_names(words, "on", limit->routes);
	append_names(words, "except", limit->except);
	if (limit->anonymous)
		g_string_append(words, ", for anonymous requests");
	if (limit->rule.ban_us)
		g_string_append_printf(words, ", then banned for %s", rf_duration_words(limit->rule.ban_us).text);
	return g_string_free(words, false);
}
