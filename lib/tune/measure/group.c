/* Adds up groups' totals, and searches the points in order of allowance for the first that passes. */
#include "tune/measure/group.h"

#include "replay/engine/scorecard.h"

static void clear_group(void *data)
{
	struct rf_group *group = data;
	g_free(group->cells);
	g_free(group->worst_callers);
}

GArray *rf_groups_new(size_t count)
{
	GArray *groups = g_array_new(false, true, sizeof(struct rf_group));
	g_array_set_clear_func(groups, clear_group);
	return g_array_set_size(groups, (guint)count);
}

void rf_group_add(struct rf_group *into, const struct rf_group *from, int sign)
{
	into->callers += sign * from->callers;
	into->callers_seen += sign * from->callers_seen;
	into->requests += sign * from->requests;
	for (int slot = 0; slot < RF_DAY_SLOTS; slot++)
		into->callers_by_day[slot] += sign * from->callers_by_day[slot];
	if (into->point_count < from->point_count) {
		into->cells = g_renew(struct rf_cell, into->cells, from->point_count);
		into->worst_callers = g_renew(int64_t, into->worst_callers, from->point_count);
	}
	for (size_t point = 0; point < from->point_count; point++) {
		if (point == into->point_count) {
			into->cells[point] = (struct rf_cell){ 0 };
			into->worst_callers[into->point_count++] = 0;
		}
		into->cells[point].failing += sign * from->cells[point].failing;
		into->cells[point].over_utilization += sign * from->cells[point].over_utilization;
		into->worst_callers[point] = MAX(into->worst_callers[point], from->worst_callers[point]);
	}
}

struct rf_cell rf_group_cell(const struct rf_group *group, size_t point)
{
	return point < group->point_count ? group->cells[point] : (struct rf_cell){ 0 };
}

bool rf_cell_passes(struct rf_cell cell, int64_t callers, int64_t requests, const struct rf_targets *targets)
{
	/* By nearest rank, the p95 is within its bound exactly if at most a twentieth of the requests exceed it. */
	return cell.over_utilization <= requests / 20 &&
	       (!cell.failing || cell.failing <= rf_callers_that_may_fail(targets, callers));
}

bool rf_groups_pass(const GArray *groups, size_t point, const struct rf_targets *targets)
{
	for (guint index = 0; index < groups->len; index++) {
		const struct rf_group *group = rf_group_at(groups, index);
		if (!rf_cell_passes(rf_group_cell(group, point), group->callers, group->requests, targets))
			return false;
	}
	return true;
}

size_t rf_groups_fit(const GArray *groups, const rf_round_sizes *round_sizes, struct rf_size least,
		     const struct rf_targets *targets)
{
	for (size_t place = 0; place < round_sizes->grid->count; place++) {
		size_t point = round_sizes->order[place];
		if (rf_size_covers(round_sizes->sizes[point], least) && rf_groups_pass(groups, point, targets))
			return point;
	}
	return RF_NO_POINT;
}

size_t rf_group_need(const struct rf_group *group, const rf_round_sizes *round_sizes, struct rf_size least,
		     int64_t tolerated)
{
	for (size_t place = 0; place < round_sizes->grid->count; place++)
		if (rf_size_covers(round_sizes->sizes[round_sizes->order[place]], least) &&
		    rf_group_cell(group, round_sizes->order[place]).failing <= tolerated)
			return round_sizes->order[place];
	return RF_NO_POINT;
}
