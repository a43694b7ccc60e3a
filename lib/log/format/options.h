/* Holds the settings for reading logs in parsed form: a compiled layout, a time zone and trusted networks. */
#pragma once

#include "base/calendar.h"
#include "log/format/roles.h"
#include "log/format/settings.h"
#include "log/layout/layout.h"
#include "log/layout/template_syntax.h"

/* A zeroed struct can be cleared. */
struct rf_log_options {
	const char *format;
	rf_layout *layout; /* of --log-format or --regex */
	enum rf_template_syntax syntax;
	const char *fields[RF_ROLE_COUNT]; /* by role: the NAME of --field ROLE=NAME */
	const char *const *custom;
	const char *const *amounts,
		*const *named_amounts; /* by column, and those that the user named; both end in NULL */
	rf_zone *zone;
	bool statuses_given, refuses[RF_STATUS_LIMIT];
	GArray *trusted; /* struct rf_network */
	bool masked;
};

/* Borrows from `settings`, whose values were checked when they were set. */
void rf_log_options_init(struct rf_log_options *options, const rf_log_settings *settings, bool reads_amounts);
void rf_log_options_clear(struct rf_log_options *options);
