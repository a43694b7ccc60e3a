/* Describes the traffic by the values of a role, and says which of it is probably not the API's. */
#include "match/condition.h"
#include "present/audit/columns.h"
#include "result/table_builder.h"

#define MOST_NAMED_HOSTS 3
#define PREVIEW_ROWS 20

static struct rf_value value_of(const rf_audit *audit, const rf_breakdown *breakdown, uint32_t value)
{
	if (breakdown->field == RF_FIELD_CALLER)
		return rf_caller(rf_trace_caller(audit->input->trace, value));
	if (value == 0)
		return rf_null("(none)");
	if (breakdown->field == RF_FIELD_STATUS)
		return rf_count(value);
	return rf_text(breakdown->field == RF_FIELD_LOGGED
			       ? rf_logged_names[value]
			       : rf_names_text(rf_trace_names(audit->input->trace, breakdown->field), value));
}

static struct rf_value get_value(G_GNUC_UNUSED const struct rf_column *column, const void *context, size_t index)
{
	const rf_audit *audit = context;
	return value_of(audit, audit->breakdown, rf_breakdown_at(audit->breakdown, index)->value);
}

static struct rf_value get_share(G_GNUC_UNUSED const struct rf_column *column, const void *context, size_t index)
{
	const rf_audit *audit = context;
	return rf_share_of(rf_breakdown_at(audit->breakdown, index)->requests,
			   rf_trace_summary(audit->input->trace)->requests);
}

static struct rf_value get_refused(G_GNUC_UNUSED const struct rf_column *column, const void *context, size_t index)
{
	const rf_audit *audit = context;
	return rf_trace_summary(audit->input->trace)->fields & RF_WITH(LOGGED)
		       ? rf_count(rf_breakdown_at(audit->breakdown, index)->logged_refused)
		       : rf_null(NULL);
}

void rf_describe_breakdown(const rf_audit *audit, rf_node *result)
{
	const rf_breakdown *breakdown = audit->breakdown;
	bool has_verdicts = rf_trace_summary(audit->input->trace)->fields & RF_WITH(LOGGED);
	const char *heading = rf_keep_printf(result, "%c%s", g_ascii_toupper(*breakdown->role), breakdown->role + 1);
	const struct rf_column columns[] = {
		{ "value", heading, breakdown->field == RF_FIELD_CALLER ? RF_CALLER : RF_TEXT, .get = get_value },
		{ "requests", "Requests", RF_COUNT, offsetof(struct rf_breakdown_row, requests) },
		{ "share", "Share", RF_SHARE, .get = get_share },
		{ "callers", "Callers", RF_COUNT, offsetof(struct rf_breakdown_row, callers) },
		{ "peak_minute", "One caller's peak/min", RF_COUNT, offsetof(struct rf_breakdown_row, peak_minute) },
		{ "logged_refused", rf_shown_if(has_verdicts, "Refused"), RF_COUNT, .get = get_refused },
	};
	struct rf_table table = { .rows = breakdown->rows->data,
				  .row_bytes = sizeof(struct rf_breakdown_row),
				  .row_count = breakdown->rows->len,
				  .context = audit,
				  .preview_rows = PREVIEW_ROWS,
				  .main = true };
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct rf_column));
	rf_add_pooled_cost_columns(audit, g_array_append_vals(all, columns, G_N_ELEMENTS(columns)), result);
	rf_set_columns(&table, (const void *)all->data, all->len, result);
	rf_add(result, "by", NULL, rf_text(breakdown->role));
	rf_add_table(result, "breakdown", rf_keep_printf(result, "By %s", breakdown->role), &table);
}

/* Appends the flag to `typed`, and lists it for scripts. */
static void suggest(rf_node *suggestions, GString *typed, const char *flag, const char *condition)
{
	g_string_append_printf(typed, " --%s ", flag);
	rf_append_shell_word(typed, condition);
	rf_node *item = rf_add_object(suggestions, NULL, NULL);
	rf_add(item, "flag", NULL, rf_text(rf_keep_printf(item, "--%s", flag)));
	rf_add(item, "condition", NULL, rf_text(condition));
}

static void say_hosts(const rf_audit *audit, rf_node *node, rf_node *suggestions)
{
	const rf_breakdown *hosts = audit->hosts;
	g_autoptr(GString) list = g_string_new(NULL), typed = g_string_new(NULL);
	for (guint i = 0; i < MIN(hosts->rows->len, MOST_NAMED_HOSTS); i++)
		g_string_append_printf(list, "%s%s (%s)", i ? ", " : "",
				       value_of(audit, hosts, rf_breakdown_at(hosts, i)->value).text,
				       rf_share_words(rf_breakdown_at(hosts, i)->requests,
						      rf_trace_summary(audit->input->trace)->requests)
					       .text);
	g_autoptr(GArray) busiest = rf_condition_new();
	rf_condition_add(busiest, "host",
			 (const char *[]){ value_of(audit, hosts, rf_breakdown_at(hosts, 0)->value).text, NULL });
	g_autofree char *condition = rf_condition_text(busiest);
	suggest(suggestions, typed, "where", condition);
	rf_say(node, RF_CAUTION, "The log has %s: %s%s. If a limit is for one of them, keep only that:%s",
	       rf_counted(hosts->rows->len, "host").text, list->str,
	       hosts->rows->len > MOST_NAMED_HOSTS ? " and more" : "", typed->str);
}

void rf_describe_other_traffic(const rf_audit *audit, rf_node *result)
{
	rf_node *node = rf_add_object(result, NULL, rf_shown_if(audit->hosts || *audit->health_checks, ""));
	rf_node *suggestions = rf_add_list(node, "suggested_filters", NULL);
	if (audit->hosts)
		say_hosts(audit, node, suggestions);
	g_autoptr(GString) typed = g_string_new(NULL);
	for (char **condition = audit->health_checks; *condition; condition++)
		suggest(suggestions, typed, "exclude", *condition);
	if (typed->len)
		rf_say(node, RF_CAUTION, "The log has health checks. To leave them out:%s", typed->str);
}
