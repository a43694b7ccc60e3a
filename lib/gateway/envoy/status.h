/* The statuses with which Envoy's rate limit filters can refuse: its API takes only those of an enum. */
#pragma once

#include "gateway/config/config.h"

/* The status from 400 on that a name (TooManyRequests) or a number spells; 0 if Envoy has none such. */
int rf_envoy_status(const char *text);
