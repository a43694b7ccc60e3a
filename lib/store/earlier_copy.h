/*
 * The reader takes a file for an earlier copy of a known log if their marks agree, but marks cover as little as half of
 * it. The stored requests settle the rest.
 */
#pragma once

#include "log/read/reader.h"
#include "store/record.h"
#include "store/store.h"

/*
 * Sets `is_copy` if the file's requests are the first ones of `record`, or if a prune has made that unknowable. If the
 * record has lost copies, it is left to the search for those.
 */
bool rf_check_earlier_copy(rf_store *store, const rf_record *record, struct rf_log_file *file,
			   const rf_log_settings *settings, bool *is_copy, GError **error);
