/* Lists the log formats in which ratefit-generate can print its requests. */
#pragma once

#include "traffic.h"

struct line_format {
	const char *name;
	const char *header;
	void (*print)(const struct request *request);
};

/* A NULL name ends the table. */
extern const struct line_format line_formats[];
