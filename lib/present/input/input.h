/* Declares the functions that describe what a command read, and that put its warnings into words. */
#pragma once

#include "input/input.h"
#include "result/tree.h"

/* Adds the `input` object. Its `warnings` are for scripts only, since people get them on standard error. */
void rf_describe_input(const rf_input *input, rf_node *result);
/* Adds to an `input` object the parts that need no trace: duplicates, formats, unreadable lines and warnings. */
void rf_describe_sources(const rf_input *input, rf_node *node);
/* Adds a sentence for each warning. */
void rf_say_warnings(const rf_input *input, enum rf_tone tone, rf_node *parent);

/* The warning's name in JSON and in docs/health.md. Several kinds may share one. */
const char *rf_warning_code(const struct rf_warning *warning);
/* The warning's text, with the remedy. It may hold RF_CALLER_FORMAT marks. Free it with g_free(). */
char *rf_warning_message(const rf_input *input, const struct rf_warning *warning);
