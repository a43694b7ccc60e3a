/* Tells the two sides of a call in a service mesh by the names that Istio gives to Envoy's clusters. */
#include "log/format/mesh.h"

#include "log/format/signature.h"

static bool is_inbound(struct rf_str cluster)
{
	return rf_str_starts(cluster, RF_STR("inbound")) || rf_str_starts(cluster, RF_STR("InboundPassthrough"));
}

static bool is_outbound(struct rf_str cluster)
{
	return rf_str_starts(cluster, RF_STR("outbound")) || rf_str_starts(cluster, RF_STR("PassthroughCluster"));
}

bool rf_is_mesh_cluster(struct rf_str cluster)
{
	return is_inbound(cluster) || is_outbound(cluster);
}

/* The sender answers 503 by itself when no receiver is up, so a 503 pairs only with another 503. */
uint32_t rf_mesh_call(struct rf_str cluster, struct rf_str request_id, uint32_t call_hash, uint16_t status,
		      bool refused_here)
{
	bool inbound = is_inbound(cluster);
	if (!inbound && (refused_here || !is_outbound(cluster)))
		return 0;
	uint32_t hash =
		rf_short_hash(request_id.len ? request_id : RF_STR(""), (uint64_t)call_hash << 1 | (status == 503));
	return (hash & ~RF_MESH_FLAGS) | (inbound ? RF_MESH_INBOUND : RF_MESH_OUTBOUND) |
	       (request_id.len ? RF_MESH_HAS_ID : 0);
}
