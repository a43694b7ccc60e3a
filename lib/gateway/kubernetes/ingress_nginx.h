/*
 * What the files for ingress-nginx share. Its controller writes an nginx configuration: a server for each host, a
 * location for each path, and zones for each Ingress that has limits.
 */
#pragma once

#include "gateway/kubernetes/resources.h"

#define RF_INGRESS_NGINX_PREFIX "nginx.ingress.kubernetes.io/"
#define RF_INGRESS_NGINX_MULTIPLIER 5 /* of a rate, to give its burst, where no annotation sets one */

/* The controller's own settings. */
struct rf_ingress_controller {
	struct rf_import *import;
	const rf_yaml *settings; /* the data of its ConfigMap; NULL if the files have none */
	int64_t replicas; /* 0 if the files do not tell */
	int request_status, connection_status;
	const char *key; /* the attribute that every limit counts by */
};

bool rf_ingress_controller_read(struct rf_ingress_controller *controller, const GPtrArray *resources, GError **error);
/* Fills the policy's `input` and `deployment`, after rf_explore(). */
void rf_ingress_controller_describe(const struct rf_ingress_controller *controller);

/* An Ingress's annotation, by its name without the prefix. */
const rf_yaml *rf_ingress_annotation(const rf_yaml *ingress, const char *name);
bool rf_ingress_annotation_is(const rf_yaml *ingress, const char *name, const char *value);
/* Reports what the importer does not model of an Ingress, whose own paths may or may not be limited. */
void rf_ingress_note_annotations(const struct rf_ingress_controller *controller, const rf_yaml *ingress,
				 bool is_limited);

/* Whether annotations can give this rule of requests as it is. */
bool rf_ingress_nginx_can_spell(const struct rf_rule *rule);
