/* Declares the function that turns an audit into the result of `ratefit audit`. */
#pragma once

#include "audit/audit.h"
#include "result/tree.h"

/* The result borrows from the audit, which must outlive it. */
rf_node *rf_describe_audit(const rf_audit *audit);
