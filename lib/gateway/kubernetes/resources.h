/* Reads Kubernetes' resources from manifests, or from what `kubectl get -o yaml` prints. */
#pragma once

#include "gateway/import/documents.h"
#include "gateway/import/probe.h"

/* Every resource in the import's files and folders. The oldest is first, since controllers settle conflicts by age. */
const GPtrArray *rf_kubernetes_read(struct rf_import *import, GError **error);

const char *rf_kubernetes_kind(const rf_yaml *resource); /* "" if it has none */
const char *rf_kubernetes_name(const rf_yaml *resource);
const char *rf_kubernetes_namespace(const rf_yaml *resource);
/* A key of the resource's `metadata` or `spec`. */
const rf_yaml *rf_kubernetes_metadata(const rf_yaml *resource, const char *key);
const rf_yaml *rf_kubernetes_spec(const rf_yaml *resource, const char *key);

/* Whether the probe's path is `prefix` or lies below it: /a takes /a/b, and not /ab. */
bool rf_kubernetes_path_is_under(rf_config *config, rf_probe *probe, struct rf_place place, const char *prefix);
