/* Finds how a source is written, from its head alone: so no result depends on which file came first. */
#pragma once

#include "log/format/parser.h"

#define RF_SHORT_HEAD_BYTES ((size_t)64 << 10)
#define RF_LONG_HEAD_BYTES ((size_t)4 << 20)

typedef struct rf_detector rf_detector;

/* Threads may share it. It borrows the options, and its parsers borrow from it. */
rf_detector *rf_detector_new(const struct rf_log_options *options);
void rf_detector_free(rf_detector *detector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_detector, rf_detector_free)

struct rf_head {
	struct rf_str text; /* padded */
	bool complete; /* it is all of the source */
	bool thorough; /* look at every line, and take a doubtful format too */
};

/* Its owner frees each member. */
struct rf_detection {
	struct rf_parser *parser; /* NULL if the head holds no request */
	char *why_not; /* then: the likely cause, with what to try */
	char *problem; /* a log that cannot be read as the user asks, or not without asking */
	char *missing_field; /* a field that the user named, and that the head lacks */
	char *format, **mapping, **hints;
	struct rf_origin origin;
	bool only_health_checks; /* among the first requests */
};

void rf_detect(const rf_detector *detector, struct rf_head head, struct rf_workspace *work, struct rf_detection *found);
void rf_detection_clear(struct rf_detection *found);
