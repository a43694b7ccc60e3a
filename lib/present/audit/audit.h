/* The result of `audit`. */
#pragma once

#include "audit/audit.h"
#include "result/tree.h"

/* It borrows the audit. */
rf_node *rf_describe_audit(const rf_audit *audit);
