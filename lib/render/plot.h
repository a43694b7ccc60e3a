/*
 * Draws the plots of a result tree as SVG, with gnuplot. A string in a gnuplot script can run commands, so the
 * script gets only numbers: a text cell becomes a numbered placeholder, which is filled in after gnuplot has ended.
 */
#pragma once

#include "render/render.h"

struct rf_drawing {
	rf_node *node;
	char *name; /* its template, and its number among the plots of that template: "utilization-2" */
	char *svg; /* one element, whose ids begin with the name; reports/plot.css colours it */
};

/* A struct rf_drawing for each plot that has a label, in order. An error says what to install. */
GPtrArray *rf_draw_plots(rf_node *result, const struct rf_render_options *options, unsigned threads, GError **error);
/* Removes the plots' labels, so that only JSON and CSV show their data. It is for an output that has no pictures. */
void rf_hide_plots(rf_node *result);
/* Writes a drawing as a standalone SVG file. */
void rf_write_svg(FILE *out, const struct rf_drawing *drawing);
