/*
 * Detects a source's format and builds its parser. It looks only at the source's head, its first bytes, so no result
 * depends on which file was read first.
 */
#pragma once

#include "log/request/batch.h"

#define RF_SHORT_HEAD_BYTES ((size_t)64 << 10)
#define RF_LONG_HEAD_BYTES ((size_t)4 << 20)

typedef struct rf_detector rf_detector;

/* Threads may share a detector. It borrows the options, and its parsers borrow from it. */
rf_detector *rf_detector_new(const struct rf_log_options *options);
void rf_detector_free(rf_detector *detector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_detector, rf_detector_free)

struct rf_head {
	struct rf_str text; /* padded: see RF_PADDING */
	bool complete; /* the head is the whole source */
	bool thorough; /* look at every line, and accept an uncertain format too */
};

/* The result of detection. Free its members with rf_detection_clear(). */
struct rf_detection {
	struct rf_parser *parser; /* NULL if the head holds no request */
	char *why_not; /* without a parser: the likely cause, and what to try */
	bool holds_other_records; /* without a parser: a known format read the lines, and none is a request */
	bool seems_to_hold_requests; /* without a parser: most lines have a method and a path all the same */
	char *problem; /* an error: the log cannot be read as the user asks, or is ambiguous */
	char **amounts, **numeric_fields; /* as a source has them */
	bool lacks_amount; /* the head lacks an amount that the user named, and later records may have it */
	char *missing_field; /* a message, if the head lacks a field that the user named */
	char *format, **mapping, **hints;
	struct rf_origin origin;
	bool only_health_checks; /* among the first requests */
};

void rf_detect(const rf_detector *detector, struct rf_head head, struct rf_batch *batch, struct rf_detection *found);

/* Whether a later header may change the source's columns, as in W3C logs and in CSV files that were joined. */
static inline bool rf_follows_headers(const struct rf_parser *parser)
{
	return parser && (parser->header || parser->format->kind == RF_FORMAT_W3C);
}

/* For such a parser: the length of the padded text up to the next header, or all of it. */
size_t rf_bytes_before_header(const struct rf_parser *parser, struct rf_str text);
/* Builds the parser for the rows under the header that starts `head`. With no rows, it gives no parser or problem. */
void rf_detect_at_header(const struct rf_parser *current, struct rf_head head, struct rf_batch *batch,
			 struct rf_detection *found);

void rf_detection_clear(struct rf_detection *found);
