/* Reduces a sampled request's address, user agent and user to 16-bit hashes. */
#include "log/format/identity_sample.h"

#include "log/text/address.h"

#include <xxhash.h>

static uint16_t short_hash(struct rf_str text, struct rf_str caller)
{
	if (text.len == 0 || rf_str_equal(text, caller))
		return 0;
	return (uint16_t)(XXH3_64bits(text.ptr, text.len) % UINT16_MAX + 1);
}

struct rf_identity_sample rf_identity_sample_of(size_t row, const struct rf_identity *identity)
{
	return (struct rf_identity_sample){
		.row = (uint16_t)row,
		.address = short_hash(identity->address, identity->caller),
		.agent = short_hash(identity->agent, identity->caller),
		.user = short_hash(identity->user, identity->caller),
		.private_caller = rf_is_private_address(identity->caller),
	};
}
