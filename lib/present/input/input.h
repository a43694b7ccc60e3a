/* What a command read and what it warns of, as part of a result tree and as sentences. */
#pragma once

#include "input/input.h"
#include "result/tree.h"

/* Adds the `input` object. Its `warnings` are for scripts only, since people get them on standard error. */
void rf_describe_input(const rf_input *input, rf_node *result);
/* Adds to an `input` object all that needs no trace: the copies, the formats, the flaws and the warnings. */
void rf_describe_sources(const rf_input *input, rf_node *node);
/* Adds a sentence for each warning. */
void rf_say_warnings(const rf_input *input, enum rf_tone tone, rf_node *parent);

/* The name that scripts and docs/health.md know it by. Several kinds may share one. */
const char *rf_warning_code(const struct rf_warning *warning);
/* Its sentence, with the remedy, which may hold RF_CALLER_FORMAT marks. Free it with g_free(). */
char *rf_warning_message(const rf_input *input, const struct rf_warning *warning);
