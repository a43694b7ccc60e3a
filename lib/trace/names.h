/*
 * A dictionary of strings, which any number of threads may fill and read at once.
 * Ids count up from 0 in the order that threads happen to add them, so an id never decides an order.
 */
#pragma once

#include "base/str.h"

#include <stdint.h>

#define RF_NO_NAME UINT32_MAX

typedef struct rf_names rf_names;

rf_names *rf_names_new(void);
void rf_names_free(rf_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_names, rf_names_free)

/* Takes any bytes; what is not valid UTF-8 is kept as rf_append_valid_utf8() spells it. */
uint32_t rf_names_add(rf_names *names, struct rf_str text);
/* The same for `count` strings, and quicker: their cache misses overlap. */
void rf_names_add_all(rf_names *names, const struct rf_str *texts, size_t count, uint32_t *ids);
/* Returns the id of `text`, or RF_NO_NAME if it was never added. */
uint32_t rf_names_find(const rf_names *names, struct rf_str text);
/* The text is valid UTF-8, ends in NUL, and lives as long as the dictionary. */
const char *rf_names_text(const rf_names *names, uint32_t id);
/* The same for `count` ids, with their lengths, and quicker. */
void rf_names_texts(const rf_names *names, const uint32_t *ids, size_t count, struct rf_str *texts);
uint32_t rf_names_count(const rf_names *names);
