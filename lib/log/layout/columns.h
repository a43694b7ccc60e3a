/* Splits lines whose columns have no header, and stand between spaces or another separator. */
#pragma once

#include "log/layout/layout.h"
#include "log/layout/words.h"

#define RF_MAX_COLUMNS 64

/*
 * Fills up to RF_MAX_COLUMNS cells and returns their count. Between spaces, a cell may be quoted or bracketed, and a
 * date, its clock and its zone are one cell. Between other separators it may be quoted.
 */
size_t rf_cut_columns(struct rf_str line, char separator, struct rf_word *cells);

struct rf_log_column {
	const char *name; /* if NULL, it is column1, column2... by its position */
	bool (*fits)(struct rf_str value); /* if set, a line whose value fails it has shifted, and is unreadable */
};

/* A line must have `count` cells; with `allows_more`, at least as many. */
rf_layout *rf_columns_layout(char separator, const struct rf_log_column *columns, size_t count, bool allows_more);
