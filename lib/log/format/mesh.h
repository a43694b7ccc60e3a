/*
 * In a service mesh, the proxies of the sender and of the receiver both log a call. This computes the MESH column, by
 * which those two lines are paired later.
 */
#pragma once

#include "base/str.h"

#include <stdint.h>

/* In place of a side: a proxy's failed call, which a later inbound line makes good if the request fell back. */
#define RF_MESH_FAILED (RF_MESH_INBOUND | RF_MESH_OUTBOUND)

/* Whether an Envoy cluster's name is one that Istio gives. */
bool rf_is_mesh_cluster(struct rf_str cluster);
/*
 * Returns the MESH column's value, or 0 for a line that can have no counterpart. `refused_here` says that the proxy
 * that wrote the line refused the call, which then went no further.
 */
uint32_t rf_mesh_call(struct rf_str cluster, struct rf_str request_id, uint32_t call_hash, uint16_t status,
		      bool refused_here);
