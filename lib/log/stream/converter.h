/* A converter gives a source that is no text of lines, such as a Parquet file, as JSON lines. */
#pragma once

#include "log/format/parser.h"
#include "log/stream/stream.h"

#define RF_DIGEST_BYTES 64

typedef struct rf_converter rf_converter;

/* A failure sets the raw file's problem, and ends the lines. */
struct rf_converter {
	/* Returns fewer than `bytes` only at the end. */
	size_t (*read)(rf_converter *converter, char *into, size_t bytes);
	void (*free)(rf_converter *converter);
	/* Optional: starts again from the first line, with only the fields that the parser reads. */
	void (*narrow)(rf_converter *converter, const struct rf_parser *parser);
	/* With `narrow`, the lines depend on the settings. So this text stands for the source's content. */
	char digest[RF_DIGEST_BYTES + 1];
};

struct rf_conversion {
	struct rf_raw_file *raw_file;
	rf_stream *stream; /* of the source; nothing was read from it yet */
	struct rf_source *source;
	const char *path; /* absolute, a URL, or inside a tar */
	int64_t memory_bytes;
	bool identify; /* the digest is wanted */
};

/* Each returns NULL if the source is of another kind. The converter borrows the raw file. */
rf_converter *rf_parquet_converter(const struct rf_conversion *conversion);
rf_converter *rf_loki_converter(const struct rf_conversion *conversion);

static inline rf_converter *rf_converter_for(const struct rf_conversion *conversion)
{
	rf_converter *converter = rf_parquet_converter(conversion);
	return converter ? converter : rf_loki_converter(conversion);
}
