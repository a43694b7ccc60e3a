/* A block is a batch of requests held as one array for each field. Requests enter and leave a trace in blocks. */
#pragma once

#include "base/units.h"

#define RF_BLOCK_ROWS 8192
#define RF_AMOUNT_FIELDS 24
#define RF_CUSTOM_FIELDS 8

/* What the gateway's own limiter did, as far as the log tells. */
enum rf_logged {
	RF_LOGGED_UNKNOWN,
	RF_LOGGED_PASSED,
	RF_LOGGED_DELAYED,
	RF_LOGGED_REFUSED,
	RF_LOGGED_DRY_DELAYED, /* served at once, in a dry run */
	RF_LOGGED_DRY_REFUSED, /* served, in a dry run */
};

/* By value, as SQL and filters spell them; NULL for RF_LOGGED_UNKNOWN. */
extern const char *const rf_logged_names[RF_LOGGED_DRY_REFUSED + 1];

#define RF_STATUS_LIMIT 1000
#define RF_SIGNATURE_HEALTH_CHECK 0x80u /* in the SIGNATURE column, whose other bits hash the log line */

/* In the CALL column: a call that only its body tells from others, and the log has no id for it. */
#define RF_OPAQUE_CALL UINT32_MAX

/* The low bits of the MESH column, for a service mesh's logs. The other bits hash the call and its request id. */
#define RF_MESH_INBOUND 1u
#define RF_MESH_OUTBOUND 2u
#define RF_MESH_HAS_ID 4u
#define RF_MESH_FLAGS 7u

/* The low bits of the RESOURCE column. The others are 1 + the sum of the ids in the path, or 0 if it has none. */
#define RF_RESOURCE_READ 1u /* by GET or HEAD, so the URL says all that was asked for */
#define RF_RESOURCE_ASSET 2u /* a script, style sheet, image or font, which browsers load with a page */
#define RF_RESOURCE_ID_SHIFT 2

/*
 * The fields of a request, as X(ID, type, member, named). A named field holds ids of strings in a dictionary
 * (trace/names.h). In a row that lacks a value, an int64 column holds RF_ABSENT and any other 0, which is the id of the
 * empty name. Every row has an arrival and a caller.
 */
#define RF_FIELDS(X)                                                                                        \
	X(ARRIVAL, int64_t, arrival_us, false)                                                              \
	X(CALLER, uint32_t, callers, true)                                                                  \
	X(LOGGED, uint8_t, logged, false) /* enum rf_logged */                                              \
	X(STATUS, uint16_t, status, false)                                                                  \
	X(DURATION, int64_t, duration_us, false)                                                            \
	X(COST, int64_t, cost, false)                                                                       \
	X(RETRY_AFTER, int64_t, retry_after_us, false)                                                      \
	X(QUERY, uint32_t, query_hash, false)                                                               \
	X(CALL, uint32_t, call_hash, false) /* of the method, path, query and any call id */                \
	X(RESOURCE, uint32_t, resource, false) /* made from the method and path, and never stored */        \
	X(SIGNATURE, uint8_t, signature, false) /* finds copies of a log line */                            \
	X(MESH, uint32_t, mesh, false) /* pairs a mesh's outbound and inbound lines */                      \
	X(EXCLUDED, bool, excluded, false) /* the filter leaves the row out, once copies have been found */ \
	X(TIER, uint32_t, tier, true)                                                                       \
	X(ORG, uint32_t, org, true)                                                                         \
	X(ADDRESS, uint32_t, address, true)                                                                 \
	X(METHOD, uint32_t, method, true)                                                                   \
	X(PATH, uint32_t, path, true) /* without its query */                                               \
	X(ROUTE, uint32_t, route, true) /* the path with its ids replaced: far fewer names */               \
	X(REPLICA, uint32_t, replica, true)                                                                 \
	X(AGENT, uint32_t, agent, true)                                                                     \
	X(MODEL, uint32_t, model, true) /* the language model that was asked for */                         \
	X(HOST, uint32_t, host, true) /* in lower case, without a port */

enum rf_field {
#define X(id, type, member, named) RF_FIELD_##id,
	RF_FIELDS(X)
#undef X
		RF_FIELD_AMOUNT, /* the first of the log's own numeric fields (trace/amount.h) */
	RF_FIELD_CUSTOM = RF_FIELD_AMOUNT + RF_AMOUNT_FIELDS, /* the first of the user's own fields, which hold names */
	RF_FIELD_COUNT = RF_FIELD_CUSTOM + RF_CUSTOM_FIELDS,
};

/* A set of fields. */
typedef uint64_t rf_fields;
#define RF_FIELD_BIT(field) (UINT64_C(1) << (field))
#define RF_WITH(id) RF_FIELD_BIT(RF_FIELD_##id)
#define RF_ALL_FIELDS (RF_FIELD_BIT(RF_FIELD_COUNT) - 1)
#define RF_ALL_AMOUNTS (RF_WITH(CUSTOM) - RF_WITH(AMOUNT))

static inline bool rf_field_is_amount(enum rf_field field)
{
	return field >= RF_FIELD_AMOUNT && field < RF_FIELD_CUSTOM;
}

/* Returns the first field of the set that is at least `least`, or RF_FIELD_COUNT if there is none. */
static inline enum rf_field rf_next_field(rf_fields fields, unsigned least)
{
	return (enum rf_field)(least + (unsigned)__builtin_ctzll((fields | RF_FIELD_BIT(RF_FIELD_COUNT)) >> least));
}

#define RF_EACH_FIELD(field, fields)                                                 \
	for (enum rf_field field = rf_next_field(fields, 0); field < RF_FIELD_COUNT; \
	     field = rf_next_field(fields, field + 1))

/* Up to RF_BLOCK_ROWS requests. A column is NULL if it was not asked for, or if no source has it. */
struct rf_block {
	size_t count;
	uint32_t caller; /* the caller of every row, if `callers` is NULL */
	union {
		void *column[RF_FIELD_COUNT];
		struct {
#define X(id, type, member, named) type *member;
			RF_FIELDS(X)
#undef X
			int64_t *amounts[RF_AMOUNT_FIELDS]; /* packed */
			uint32_t *custom[RF_CUSTOM_FIELDS];
		};
	};
};

static inline uint32_t rf_block_caller(const struct rf_block *block, size_t row)
{
	return block->callers ? block->callers[row] : block->caller;
}

/* A row's id in a named column, or its status or verdict; 0 if the block lacks the column. */
static inline uint32_t rf_block_value(const struct rf_block *block, enum rf_field field, size_t row)
{
	if (!block->column[field])
		return field == RF_FIELD_CALLER ? block->caller : 0;
	if (field == RF_FIELD_STATUS)
		return MIN(block->status[row], RF_STATUS_LIMIT - 1U);
	return field == RF_FIELD_LOGGED ? block->logged[row] : ((const uint32_t *)block->column[field])[row];
}

/* The name by which users know a column, such as "host"; NULL for one that they never see, or one of their own. */
const char *rf_field_name(enum rf_field field);
/* The column of that name, among the user's `own` too (ending in NULL); RF_FIELD_COUNT if there is none. */
enum rf_field rf_field_named(const char *name, const char *const *own);
/* The column's name that `typed` most likely meant, or NULL. */
const char *rf_nearest_field_name(const char *typed);
size_t rf_field_bytes(enum rf_field field);
bool rf_field_is_named(enum rf_field field);
size_t rf_row_bytes(rf_fields fields);

/* An empty block with room for `capacity` rows of `fields`. Free it with g_free(). */
struct rf_block *rf_block_new(rf_fields fields, size_t capacity);
/* An empty block whose columns lie in `memory`, which must be rf_columns_bytes() long. */
struct rf_block rf_block_over(void *memory, rf_fields fields, size_t capacity);
size_t rf_columns_bytes(rf_fields fields, size_t capacity);
rf_fields rf_block_fields(const struct rf_block *block);
/* Whether any row has a value in this column. */
bool rf_block_has_value(const struct rf_block *block, enum rf_field field);
/* Copies into every column that `to` has; one that `from` lacks is filled as absent. Leaves `count` alone. */
void rf_block_copy(struct rf_block *to, size_t to_row, const struct rf_block *from, size_t from_row, size_t count);
/* Lists in `rows` the rows that are not flagged in `dropped`, which may be NULL. Returns their number. */
size_t rf_kept_rows(const bool *dropped, size_t count, uint16_t *rows);
/* Fills each column of `to` with the listed rows of `from`. `rows` is ascending, so `to` may be `from`. */
void rf_block_select(struct rf_block *to, const struct rf_block *from, const uint16_t *rows, size_t count);

/* Runs `statement` with `width` a constant equal to a field's `bytes`, so that its copies are single moves. */
#define RF_BY_WIDTH(bytes, width, statement) \
	do {                                 \
		if ((bytes) == 8) {          \
			enum { width = 8 };  \
			statement;           \
		} else if ((bytes) == 4) {   \
			enum { width = 4 };  \
			statement;           \
		} else if ((bytes) == 2) {   \
			enum { width = 2 };  \
			statement;           \
		} else {                     \
			enum { width = 1 };  \
			statement;           \
		}                            \
	} while (0)

/* Whether the log shows the row as refused. */
static inline bool rf_was_refused(const struct rf_block *block, size_t row)
{
	return block->logged && block->logged[row] == RF_LOGGED_REFUSED;
}

/* Whether the row was refused, timed out or failed on the server's side: the call itself was sound. */
static inline bool rf_went_unserved(const struct rf_block *block, size_t row)
{
	return rf_was_refused(block, row) ||
	       (block->status && (block->status[row] >= 500 || block->status[row] == 408 || block->status[row] == 429));
}

/* Equal for equal calls; 0 if the log cannot tell this call from others. */
static inline uint32_t rf_call_at(const struct rf_block *block, size_t row)
{
	return block->call_hash && block->call_hash[row] != RF_OPAQUE_CALL ? block->call_hash[row] : 0;
}
