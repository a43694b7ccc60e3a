/* Recognises what servers print beside their access log, so that it does not count as unreadable traffic. */
#pragma once

#include "log/text/scan.h"

/* Whether a padded line that fits no format, and is not empty, is a server's own message. */
bool rf_is_gateway_message(struct rf_str line);
/* Whether a padded line has a method before a path, in whatever format; and whether a status follows them. */
bool rf_mentions_call(struct rf_str line);
bool rf_mentions_answered_call(struct rf_str line);
