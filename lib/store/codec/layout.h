/*
 * The binary format of an encoded block, which has a section for each column. Stores outlive builds: add to this
 * format, but never change it.
 */
#pragma once

#include "store/codec/codec.h"

#define RF_BLOCK_MAGIC "RFB"
#define RF_BLOCK_VERSION 1
#define RF_SECTION_MOST_BYTES ((size_t)256 << 20) /* once decompressed */
#define RF_MOST_SECTIONS 64
#define RF_MOST_SCALE 12

/* Every number is little-endian. A block is a head, its entries, a checksum of both, and the sections in turn. */
struct __attribute__((packed)) rf_block_head {
	char magic[3];
	uint8_t version;
	uint16_t rows, sections;
	int64_t first_row_us;
};

struct __attribute__((packed)) rf_section_entry {
	uint8_t number;
	uint8_t width; /* bytes of each value */
	uint8_t scale; /* values count in units of 10 to this power */
	uint8_t reserved;
	uint32_t stored_bytes, raw_bytes;
	uint64_t checksum; /* of the stored bytes */
};

#define RF_IDENTITY_SAMPLE_SECTION 0
/* A sample is 64 bits. From the lowest: the row (15), this bit, and the address, agent and user (16 each). */
#define RF_IDENTITY_SAMPLE_PRIVATE_BIT 0x8000

struct rf_section_kind {
	uint8_t number;
	enum rf_field field;
};

/* The columns' sections, in the order that they are written. The identity samples come before them. */
static const struct rf_section_kind rf_section_kinds[] = {
	{ 1, RF_FIELD_ARRIVAL },       { 2, RF_FIELD_CALLER },	      { 3, RF_FIELD_LOGGED },
	{ 4, RF_FIELD_DURATION },      { 5, RF_FIELD_COST },	      { 6, RF_FIELD_RETRY_AFTER },
	{ 18, RF_FIELD_SIGNATURE },    { 19, RF_FIELD_MESH },	      { 7, RF_FIELD_CALL },
	{ 8, RF_FIELD_STATUS },	       { 9, RF_FIELD_TIER },	      { 10, RF_FIELD_ORG },
	{ 11, RF_FIELD_METHOD },       { 12, RF_FIELD_ROUTE },	      { 13, RF_FIELD_REPLICA },
	{ 14, RF_FIELD_ADDRESS },      { 15, RF_FIELD_AGENT },	      { 16, RF_FIELD_PATH },
	{ 17, RF_FIELD_QUERY },	       { 20, RF_FIELD_HOST },	      { 64, RF_FIELD_CUSTOM + 0 },
	{ 65, RF_FIELD_CUSTOM + 1 },   { 66, RF_FIELD_CUSTOM + 2 },   { 67, RF_FIELD_CUSTOM + 3 },
	{ 68, RF_FIELD_CUSTOM + 4 },   { 69, RF_FIELD_CUSTOM + 5 },   { 70, RF_FIELD_CUSTOM + 6 },
	{ 71, RF_FIELD_CUSTOM + 7 },   { 21, RF_FIELD_MODEL },	      { 96, RF_FIELD_AMOUNT + 0 },
	{ 97, RF_FIELD_AMOUNT + 1 },   { 98, RF_FIELD_AMOUNT + 2 },   { 99, RF_FIELD_AMOUNT + 3 },
	{ 100, RF_FIELD_AMOUNT + 4 },  { 101, RF_FIELD_AMOUNT + 5 },  { 102, RF_FIELD_AMOUNT + 6 },
	{ 103, RF_FIELD_AMOUNT + 7 },  { 104, RF_FIELD_AMOUNT + 8 },  { 105, RF_FIELD_AMOUNT + 9 },
	{ 106, RF_FIELD_AMOUNT + 10 }, { 107, RF_FIELD_AMOUNT + 11 }, { 108, RF_FIELD_AMOUNT + 12 },
	{ 109, RF_FIELD_AMOUNT + 13 }, { 110, RF_FIELD_AMOUNT + 14 }, { 111, RF_FIELD_AMOUNT + 15 },
	{ 112, RF_FIELD_AMOUNT + 16 }, { 113, RF_FIELD_AMOUNT + 17 }, { 114, RF_FIELD_AMOUNT + 18 },
	{ 115, RF_FIELD_AMOUNT + 19 }, { 116, RF_FIELD_AMOUNT + 20 }, { 117, RF_FIELD_AMOUNT + 21 },
	{ 118, RF_FIELD_AMOUNT + 22 }, { 119, RF_FIELD_AMOUNT + 23 },
};

G_STATIC_ASSERT(G_N_ELEMENTS(rf_section_kinds) == RF_FIELD_COUNT - 2); /* all but EXCLUDED and RESOURCE */
G_STATIC_ASSERT(sizeof(struct rf_block_head) + RF_MOST_SECTIONS * sizeof(struct rf_section_entry) + sizeof(uint64_t) <=
		RF_ENCODED_HEAD_BYTES);
G_STATIC_ASSERT(RF_BLOCK_ROWS == 8192);
G_STATIC_ASSERT(RF_LOGGED_UNKNOWN == 0 && RF_LOGGED_PASSED == 1 && RF_LOGGED_DELAYED == 2 && RF_LOGGED_REFUSED == 3 &&
		RF_LOGGED_DRY_DELAYED == 4 && RF_LOGGED_DRY_REFUSED == 5);

/* Hashes repeat as names do, so their sections also list each distinct value once. */
static inline bool rf_field_is_hash(enum rf_field field)
{
	return field == RF_FIELD_CALL || field == RF_FIELD_QUERY || field == RF_FIELD_MESH;
}
