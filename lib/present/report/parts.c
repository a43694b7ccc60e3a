/* Words and nodes that several sections of the monthly report share. */
#include "present/report/parts.h"

rf_node *rf_add_plots(rf_node *parent, const char *key, const char *label)
{
	rf_node *plots = rf_add_list(parent, key, label);
	plots->style = "plots";
	return plots;
}

const char *rf_limit_noun(rf_node *owner, const rf_limit *limit)
{
	if (limit->name)
		return g_str_has_suffix(limit->name, "limit") || g_str_has_suffix(limit->name, "quota")
			       ? limit->name
			       : rf_keep_printf(owner, "%s limit", limit->name);
	const char *noun = rf_rule_caps_concurrency(&limit->rule)     ? "concurrency cap"
			   : limit->rule.rate.period_us >= RF_HOUR_US ? "quota"
			   : limit->cost_logged			      ? "cost budget"
								      : "rate limit";
	if (limit->routes)
		return rf_keep_printf(owner, "%s on %s", noun,
				      (char *)rf_keep(owner, g_strjoinv(", ", limit->routes), g_free));
	if (rf_limit_is_per(limit, "all"))
		return rf_keep_printf(owner, "overall %s", noun);
	return rf_limit_is_per(limit, "caller") ? noun : rf_keep_printf(owner, "%s per %s", noun, limit->per[0]);
}

rf_node *rf_add_time_plot(rf_node *plots, const char *key, const char *label, const char *template_name,
			  const struct rf_steps *steps)
{
	rf_node *plot = rf_add_plot(plots, key, label, template_name);
	rf_add(plot, "begin", NULL, rf_time(steps->begin_us));
	rf_add(plot, "end", NULL, rf_time(steps->begin_us + (int64_t)steps->count * steps->step_us));
	rf_add(plot, "step_s", NULL, rf_duration(steps->step_us));
	return plot;
}

void rf_put_step(rf_table_builder *builder, const struct rf_steps *steps, size_t step)
{
	rf_table_builder_put(builder, "time", NULL, rf_time(steps->begin_us + (int64_t)step * steps->step_us));
}
