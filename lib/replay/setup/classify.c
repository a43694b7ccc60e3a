/* Applies a classifier to requests: filters them for each limit, and makes their keys. */
#include "base/random.h"
#include "replay/setup/classifier.h"

#include <xxhash.h>

static uint32_t cell(const struct rf_classified_request *request, enum rf_field field)
{
	return rf_block_value(request->block, field, request->row);
}

static bool is_listed(const struct rf_listed_ids *ids, const struct rf_classified_request *request)
{
	return (ids->callers && ids->callers[request->caller]) ||
	       (ids->addresses && ids->addresses[cell(request, RF_FIELD_ADDRESS)]);
}

static bool is_anonymous(const rf_classifier *classifier, const struct rf_classified_request *request)
{
	return classifier->caller_at_address &&
	       classifier->caller_at_address[cell(request, RF_FIELD_ADDRESS)] == request->caller;
}

bool rf_key_spec_sees(const rf_classifier *classifier, const struct rf_key_spec *key_spec,
		      const struct rf_classified_request *request)
{
	const rf_limit *limit = key_spec->limit;
	if (is_listed(&classifier->exempt, request) || is_listed(&key_spec->exempt, request))
		return false;
	if (limit->only && !is_listed(&key_spec->only, request))
		return false;
	if (limit->anonymous && !is_anonymous(classifier, request))
		return false;
	return !(key_spec->by_caller && limit->missing == RF_MISSING_UNLIMITED && is_anonymous(classifier, request));
}

static uint64_t parameter_value(const rf_classifier *classifier, rf_matcher **matcher, const char *name,
				const struct rf_classified_request *request)
{
	if (request->route < 0)
		return 0;
	rf_match_route(classifier->routes, matcher, request->block, request->row);
	struct rf_str value = rf_matcher_parameter(*matcher, name);
	return value.len ? XXH3_64bits(value.ptr, value.len) : 0;
}

/* These high bits keep a caller, an address and a policy's tier or route apart when their ids are equal. */
#define OF_CALLER (UINT64_C(1) << 32)
#define OF_ADDRESS (UINT64_C(2) << 32)
#define OF_POLICY (UINT64_C(3) << 32)

/* The value of one part of the key, or 0 if the request lacks it. */
static uint64_t part_value(const rf_classifier *classifier, rf_matcher **matcher, const struct rf_key_spec *key_spec,
			   const struct rf_key_part *part, const struct rf_classified_request *request)
{
	switch (part->kind) {
	case RF_PART_CALLER: {
		bool may_lack = key_spec->limit->missing == RF_MISSING_SHARED ||
				key_spec->limit->missing == RF_MISSING_UNLIMITED;
		return may_lack && is_anonymous(classifier, request) ? 0 : OF_CALLER | request->caller;
	}
	case RF_PART_ORG: {
		uint32_t own = classifier->org_varies && classifier->org_varies[request->caller]
				       ? cell(request, RF_FIELD_ORG)
				       : 0;
		return own ? own : classifier->org_of[request->caller];
	}
	case RF_PART_TIER:
		return OF_POLICY | (uint64_t)request->tier;
	case RF_PART_ROUTE:
		return request->route >= 0 ? OF_POLICY | (uint64_t)request->route : cell(request, RF_FIELD_ROUTE);
	case RF_PART_PARAMETER:
		return parameter_value(classifier, matcher, part->name, request);
	default:
		return cell(request, part->column);
	}
}

bool rf_key_spec_key(const rf_classifier *classifier, rf_matcher **matcher, const struct rf_key_spec *key_spec,
		     const struct rf_classified_request *request, uint64_t *key)
{
	enum rf_missing missing = key_spec->limit->missing;
	*key = 0;
	for (size_t i = 0; i < key_spec->part_count; i++) {
		uint64_t value = part_value(classifier, matcher, key_spec, &key_spec->parts[i], request);
		if (value == 0 && (missing == RF_MISSING_SHARED || missing == RF_MISSING_UNLIMITED)) {
			*key = 0;
			return missing == RF_MISSING_SHARED;
		}
		uint32_t address = missing == RF_MISSING_ADDRESS ? cell(request, RF_FIELD_ADDRESS) : 0;
		*key = rf_mix(*key, value ? value : address ? OF_ADDRESS | address : OF_CALLER | request->caller);
	}
	return true;
}
