/* The values of a client's `model` key, each with the settings that it implies. */
#pragma once

#include "policy/sections/clients.h"

#define RF_CLIENT_MODEL_COUNT 14

#define RF_SHORTER_BY(parts, whole)                              \
	{                                                        \
		.below = { parts, whole }, .above = { 0, whole } \
	}
#define RF_NO_JITTER RF_SHORTER_BY(0, 1)

/* Its lists end in NULL. Those of statuses, such as "429" or "5xx", may be NULL. */
struct rf_client_model {
	const char *name;
	const char *const *keys; /* the keys on retries that it accepts */
	struct rf_client client;
	const char *const *retry_on, *const *retry_with_header_on;
};

extern const struct rf_client_model rf_client_models[RF_CLIENT_MODEL_COUNT];
