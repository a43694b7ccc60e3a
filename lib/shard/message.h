/*
 * What the processes of a run over shards send each other: a GVariant behind a head with its length, its checksum,
 * the program's version and the fingerprint of the job. Parcels can follow one another in a file.
 */
#pragma once

#include "base/error.h"
#include "containers/tally.h"

#include <stdio.h>

/* Both consume a floating `body`. A failed write shows in the stream. */
void rf_message_write(FILE *stream, uint64_t fingerprint, GVariant *body);
uint64_t rf_message_checksum(GVariant *body);
/* What rf_message_write() writes. */
size_t rf_message_bytes(GVariant *body);

#define RF_ANY_FINGERPRINT 0

/* Hands each parcel of a file to `take`. One that is damaged, or of another type, job or version, is an error. */
bool rf_messages_read(const char *path, const char *type, uint64_t fingerprint,
		      bool (*take)(void *context, GVariant *body, GError **error), void *context, GError **error);

/* A floating array of a fixed-size type, and the way back. */
GVariant *rf_array_variant(const char *element_type, const void *elements, size_t count, size_t element_bytes);
GVariant *rf_tally_variant(const struct rf_tally *tally);
void rf_tally_add_variant(struct rf_tally *tally, GVariant *entries);
