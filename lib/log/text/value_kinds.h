/* Tells what kind of thing a value of a log is, from its spelling alone. Values must be padded (see RF_PADDING). */
#pragma once

#include "log/text/scan.h"

bool rf_looks_like_number(struct rf_str value);
bool rf_looks_like_count(struct rf_str value);
/* Whether the value has three decimals, as nginx writes seconds: 0.057. */
bool rf_looks_like_nginx_seconds(struct rf_str value);
/* Whether it is a duration such as 12ms. */
bool rf_has_own_unit(struct rf_str value);
/* False for a date, and for a number as large as the seconds since 1970. */
bool rf_could_be_duration(struct rf_str value);

/* Any number passes, since stamps may count from a log's start. */
bool rf_looks_like_stamp(struct rf_str value);
bool rf_looks_like_absolute_time(struct rf_str value);
/* Whether it is an absolute time with a fraction of a second. */
bool rf_looks_like_fine_time(struct rf_str value);
bool rf_looks_like_clock(struct rf_str value);

/* Whether it is an address with no port, or a list that starts with one. */
bool rf_looks_like_addresses(struct rf_str value);
/* Whether it is a name with dots, such as api.example.com, perhaps with a port. */
bool rf_looks_like_domain(struct rf_str value);

bool rf_looks_like_method(struct rf_str value);
bool rf_looks_like_request_line(struct rf_str value);
