/* Describes each cost's peaks: of all traffic, of each model and of each caller. */
#include "present/audit/columns.h"
#include "result/table_builder.h"

#define ROWS_SHOWN 5

enum figure { TOTAL, CALENDAR, ROLLING, FIGURES };
#define SHOWN_DECIMALS 2
#define SHOWN_DIGITS 3

static const char *const figure_keys[FIGURES] = { "total", "peak_minute", "rolling_peak_minute" };

static struct rf_value figure_of(const struct rf_audited_cost *cost, const struct rf_cost_peaks *peaks,
				 enum figure figure)
{
	rf_int128 digits = figure == TOTAL ? peaks->total : figure == CALENDAR ? peaks->calendar : peaks->rolling;
	if (digits == RF_ABSENT || digits == INT64_MAX || cost->decimals == 0)
		return rf_cost_value(digits == RF_ABSENT ? INT64_MAX : (int64_t)MIN(digits, INT64_MAX));
	return digits > INT64_MAX ? rf_real((double)digits / (double)rf_power_of_ten(cost->decimals))
				  : rf_decimal_or_null((int64_t)digits, cost->decimals);
}

/* For people, who size a limit by it: rounded up to the digits that are shown. */
static struct rf_value shown_peak(const struct rf_audited_cost *cost, const struct rf_cost_peaks *peaks,
				  enum figure figure)
{
	struct rf_value peak = figure_of(cost, peaks, figure);
	if (peak.type != RF_DECIMAL || cost->decimals <= SHOWN_DECIMALS)
		return peak;
	int64_t step = rf_power_of_ten(cost->decimals - SHOWN_DECIMALS);
	while (step > 1 && peak.integer / step < rf_power_of_ten(SHOWN_DIGITS - 1))
		step /= 10;
	peak.integer = rf_add_saturating(peak.integer, step - 1) / step * step;
	return peak;
}

/* A column's `offset` is its cost's index times FIGURES, plus its figure. */
static struct rf_value caller_figure(const struct rf_column *column, const void *context, size_t caller)
{
	const rf_cost_audit *costs = ((const rf_audit *)context)->costs;
	size_t index = column->offset / FIGURES;
	return figure_of(rf_audited_cost_at(costs, index), &costs->callers[caller * costs->costs->len + index],
			 column->offset % FIGURES);
}

static struct rf_value shown_caller_peak(const struct rf_column *column, const void *context, size_t caller)
{
	const rf_cost_audit *costs = ((const rf_audit *)context)->costs;
	size_t index = column->offset / FIGURES;
	return shown_peak(rf_audited_cost_at(costs, index), &costs->callers[caller * costs->costs->len + index],
			  ROLLING);
}

static struct rf_column caller_column(const rf_cost_audit *costs, size_t index, enum figure figure)
{
	return (struct rf_column){ NULL, NULL, rf_audited_cost_at(costs, index)->decimals ? RF_DECIMAL : RF_COUNT,
				   index * FIGURES + figure, caller_figure };
}

void rf_add_cost_columns(const rf_audit *audit, GArray *columns, rf_node *owner)
{
	static const char *const prefixes[FIGURES] = { "cost", "peak_minute_cost", "rolling_peak_minute_cost" };
	for (guint i = 1; audit->costs && i < audit->costs->costs->len; i++) {
		const struct rf_audited_cost *cost = rf_audited_cost_at(audit->costs, i);
		/* Every audit has the logged cost's other two columns. */
		for (enum figure figure = cost->compiled ? TOTAL : ROLLING; figure < FIGURES; figure++) {
			struct rf_column column = caller_column(audit->costs, i, figure);
			column.key = cost->compiled ? rf_keep_printf(owner, "%s_%s", prefixes[figure], cost->name)
						    : prefixes[figure];
			g_array_append_val(columns, column);
		}
	}
}

/* A column's `offset` is its cost's index. */
static struct rf_value breakdown_peak(const struct rf_column *column, const void *context, size_t index)
{
	const rf_audit *audit = context;
	const struct rf_audited_cost *cost = rf_audited_cost_at(audit->costs, column->offset);
	uint32_t pool = rf_breakdown_at(audit->breakdown, index)->value;
	return pool ? (column->key ? figure_of : shown_peak)(cost, &cost->pools[pool], ROLLING) : rf_null("-");
}

void rf_add_pooled_cost_columns(const rf_audit *audit, GArray *columns, rf_node *owner)
{
	const rf_cost_audit *costs = audit->costs;
	for (guint i = 0;
	     costs && costs->pooled_by == audit->breakdown->field && costs->pool_count > 1 && i < costs->costs->len;
	     i++) {
		const struct rf_audited_cost *cost = rf_audited_cost_at(costs, i);
		enum rf_type type = cost->decimals ? RF_DECIMAL : RF_COUNT;
		struct rf_column exact = { rf_keep_printf(owner, "rolling_peak_minute_%s", cost->name), NULL, type, i,
					   breakdown_peak };
		struct rf_column shown = { NULL, rf_keep_printf(owner, "Any 60 s: %s", cost->name), type, i,
					   breakdown_peak };
		g_array_append_val(columns, exact);
		if (!cost->is_minor)
			g_array_append_val(columns, shown);
	}
}

static void add_peaks(rf_node *node, const struct rf_audited_cost *cost, const struct rf_cost_peaks *peaks)
{
	bool has_times = peaks->rolling > 0 && peaks->rolling < INT64_MAX;
	for (enum figure figure = 0; figure < FIGURES; figure++)
		rf_add(node, figure_keys[figure], NULL, figure_of(cost, peaks, figure));
	rf_add(node, "peak_minute_at", NULL, has_times ? rf_time(peaks->calendar_us) : rf_null(NULL));
	rf_add(node, "rolling_peak_minute_at", NULL, has_times ? rf_time(peaks->rolling_us) : rf_null(NULL));
}

static const char *model_name(const rf_audit *audit, uint32_t model)
{
	return rf_names_text(rf_trace_names(audit->input->trace, RF_FIELD_MODEL), model);
}

static int by_requests(const void *a, const void *b, void *audit)
{
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
	const struct rf_cost_peaks *pools = rf_audited_cost_at(((const rf_audit *)audit)->costs, 0)->pools;
	return pools[left].total != pools[right].total ? RF_COMPARE(pools[right].total, pools[left].total)
						       : strcmp(model_name(audit, left), model_name(audit, right));
}

/* The ids of the models that have requests, busiest first; none if there is only one. */
static GArray *called_models(const rf_audit *audit)
{
	GArray *models = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t model = 1; audit->costs->pooled_by == RF_FIELD_MODEL && model < audit->costs->pool_count; model++)
		if (rf_audited_cost_at(audit->costs, 0)->pools[model].total > 0)
			g_array_append_val(models, model);
	g_array_sort_with_data(models, by_requests, (void *)audit);
	return models->len > 1 ? models : g_array_set_size(models, 0);
}

static void add_for_scripts(const rf_audit *audit, const GArray *models, rf_node *list)
{
	for (guint i = 0; i < audit->costs->costs->len; i++) {
		const struct rf_audited_cost *cost = rf_audited_cost_at(audit->costs, i);
		rf_node *node = rf_add_object(list, NULL, NULL);
		rf_add(node, "name", NULL, rf_text(cost->name));
		add_peaks(node, cost, cost->pools);
		rf_node *by_model = rf_add_list(node, "models", NULL);
		for (guint rank = 0; rank < models->len; rank++) {
			rf_node *entry = rf_add_object(by_model, NULL, NULL);
			rf_add(entry, "model", NULL, rf_text(model_name(audit, g_array_index(models, uint32_t, rank))));
			add_peaks(entry, cost, &cost->pools[g_array_index(models, uint32_t, rank)]);
		}
	}
}

static void add_pooled_table(const rf_cost_audit *costs, rf_node *section)
{
	rf_table_builder *table = rf_table_builder_new();
	for (guint i = 0; i < costs->costs->len; i++) {
		const struct rf_audited_cost *cost = rf_audited_cost_at(costs, i);
		if (cost->is_minor)
			continue;
		rf_table_builder_put(table, NULL, "All callers", rf_text(cost->name));
		rf_table_builder_put(table, NULL, "Any 60 s", shown_peak(cost, cost->pools, ROLLING));
		rf_table_builder_put(table, NULL, "From",
				     cost->pools->rolling > 0 && cost->pools->rolling < INT64_MAX
					     ? rf_time(cost->pools->rolling_us)
					     : rf_null("-"));
		rf_table_builder_put(table, NULL, "Calendar minute", shown_peak(cost, cost->pools, CALENDAR));
		rf_table_builder_put(table, NULL, "Total", figure_of(cost, cost->pools, TOTAL));
		rf_table_builder_end_row(table);
	}
	rf_add_built_table(section, NULL, "", table);
}

static void add_model_table(const rf_audit *audit, const GArray *models, rf_node *section)
{
	rf_table_builder *table = rf_table_builder_new();
	for (guint rank = 0; rank < models->len; rank++) {
		uint32_t model = g_array_index(models, uint32_t, rank);
		rf_table_builder_put(table, NULL, "Model, any 60 s", rf_text(model_name(audit, model)));
		for (guint i = 0; i < audit->costs->costs->len; i++) {
			const struct rf_audited_cost *cost = rf_audited_cost_at(audit->costs, i);
			if (!cost->is_minor)
				rf_table_builder_put(table, NULL, cost->name,
						     shown_peak(cost, &cost->pools[model], ROLLING));
		}
		rf_table_builder_end_row(table);
	}
	rf_add_built_table(section, NULL, "", table)->table.preview_rows = ROWS_SHOWN;
}

static int by_first_cost(const void *a, const void *b, void *context)
{
	const rf_cost_audit *costs = context;
	return RF_COMPARE(costs->callers[(size_t) * (const uint32_t *)b * costs->costs->len + 1].rolling,
			  costs->callers[(size_t) * (const uint32_t *)a * costs->costs->len + 1].rolling);
}

static void add_caller_table(const rf_audit *audit, rf_node *section)
{
	uint32_t count = rf_trace_summary(audit->input->trace)->caller_count;
	GArray *order = rf_keep(section, g_array_new(false, false, sizeof(uint32_t)), (GDestroyNotify)g_array_unref);
	g_array_sort_with_data(g_array_append_vals(order, audit->busiest_first, count), by_first_cost, audit->costs);
	struct rf_table table = rf_audit_table(audit, RF_VIEW_COSTS, (const void *)order->data, count, section);
	g_autoptr(GArray) columns = g_array_new(false, false, sizeof(struct rf_column));
	struct rf_column column = rf_with_label(table.columns[0], "Caller, any 60 s");
	g_array_append_val(columns, column);
	for (guint i = 0; i < audit->costs->costs->len; i++) {
		column = rf_with_label(caller_column(audit->costs, i, ROLLING),
				       rf_audited_cost_at(audit->costs, i)->name);
		column.get = shown_caller_peak;
		if (!rf_audited_cost_at(audit->costs, i)->is_minor)
			g_array_append_val(columns, column);
	}
	rf_set_columns(&table, (const void *)columns->data, columns->len, section);
	rf_add_table(section, NULL, "", &table);
}

void rf_describe_costs(const rf_audit *audit, rf_node *result)
{
	rf_node *list = rf_add_list(result, "costs", NULL);
	if (!audit->costs || audit->costs->costs->len == 0)
		return;
	g_autoptr(GArray) models = called_models(audit);
	add_for_scripts(audit, models, list);
	rf_node *section = rf_add_object(result, NULL, "Peak costs a minute");
	rf_say(section, RF_PLAIN,
	       "Size a limit or a provider's tier by any 60 s: a calendar minute can cut a burst in two.");
	if (audit->costs->unserved > 0)
		rf_say(section, RF_PLAIN, "Demand was higher: for %s, only what was logged counts.",
		       rf_counted(audit->costs->unserved, "refused or failed call").text);
	add_pooled_table(audit->costs, section);
	if (models->len > 0)
		add_model_table(audit, models, section);
	if (rf_trace_summary(audit->input->trace)->caller_count > 1)
		add_caller_table(audit, section);
}
