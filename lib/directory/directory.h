/*
 * Says who a caller is, from the details in policies: the columns of a callers file that no limit uses, such as a name,
 * an e-mail address or an owner. Details are untrusted text.
 *
 *	g_autoptr(rf_directory) directory = rf_directory_new();
 *	rf_directory_add_policy(directory, policy);
 *	const char *name = rf_directory_name(directory, rf_trace_caller(trace, caller));
 *
 * A caller is found as the policy spells it, or by its fingerprint. Lookups are thread-safe, and take NULL as the empty
 * directory.
 */
#pragma once

#include "base/error.h"

typedef struct rf_directory rf_directory;

rf_directory *rf_directory_new(void);
/*
 * Copies an entry, unless the caller has one. `name` and each detail may be NULL, and the last details may be missing.
 */
void rf_directory_add(rf_directory *directory, const char *caller, const char *name, const GPtrArray *headings,
		      const GPtrArray *details);
void rf_directory_free(rf_directory *directory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_directory, rf_directory_free)

/* The headings of the details, in the file's order. The directory may not be NULL. */
const GPtrArray *rf_directory_headings(const rf_directory *directory);
/* NULL if the caller has no such detail. */
const char *rf_directory_detail(const rf_directory *directory, const char *caller, const char *heading);

bool rf_directory_has_names(const rf_directory *directory);
/* NULL if the caller has none. */
const char *rf_directory_name(const rf_directory *directory, const char *caller);
/* Whether the caller's name could also be taken for another caller. */
bool rf_directory_shares_name(const rf_directory *directory, const char *caller);
/*
 * The callers of this name, as their policy spells them and in its order. Letter case is ignored. The array borrows
 * them, and may be empty; free it with g_ptr_array_unref().
 */
GPtrArray *rf_directory_callers_named(const rf_directory *directory, const char *name);
