/*
 * A message is what the processes of a run over shards send each other: a GVariant behind a head with its length, its
 * checksum, the program's version and the fingerprint of the job. A file may hold several messages.
 */
#pragma once

#include "base/error.h"
#include "containers/tally.h"

#include <stdio.h>

/* Both consume a floating `body`. A failed write shows in ferror(stream). */
void rf_message_write(FILE *stream, uint64_t fingerprint, GVariant *body);
uint64_t rf_message_checksum(GVariant *body);
/* The number of bytes that rf_message_write() writes. */
size_t rf_message_bytes(GVariant *body);

#define RF_ANY_FINGERPRINT 0

/* Hands each message of a file to `take`. One that is damaged, or of another type, job or version, is an error. */
bool rf_messages_read(const char *path, const char *type, uint64_t fingerprint,
		      bool (*take)(void *context, GVariant *body, GError **error), void *context, GError **error);

/* These convert arrays and tallies to floating GVariants, and add such a variant to a tally. */
GVariant *rf_array_variant(const char *element_type, const void *elements, size_t count, size_t element_bytes);
GVariant *rf_tally_variant(const struct rf_tally *tally);
void rf_tally_add_variant(struct rf_tally *tally, GVariant *entries);
