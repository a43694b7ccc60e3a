/* Computes the figures of each section of the report, and frees them. */
#include "tune/monthly/figures.h"

rf_figures *rf_figures_new(const rf_analysis *analysis, const rf_history *history, GError **error)
{
	GArray *what_ifs = rf_what_ifs_new(analysis, error);
	if (!what_ifs)
		return NULL;
	rf_figures *figures = g_new(rf_figures, 1);
	figures->what_ifs = what_ifs;
	figures->worst_moments = rf_worst_moments_new(analysis);
	rf_measure_key_figures(analysis, &figures->key);
	rf_measure_trend(history, &figures->trend);
	rf_measure_traffic(analysis, &figures->traffic);
	rf_measure_callers(analysis, history, &figures->callers);
	return figures;
}

void rf_figures_free(rf_figures *figures)
{
	if (!figures)
		return;
	g_array_unref(figures->what_ifs);
	g_array_unref(figures->worst_moments);
	rf_key_figures_clear(&figures->key);
	rf_trend_clear(&figures->trend);
	g_free(figures->traffic.requests_by_step);
	rf_caller_figures_clear(&figures->callers);
	g_free(figures);
}
