/* Declares the sections of the page of `ratefit calibrate`. */
#pragma once

#include "present/calibrate/calibrate.h"

/* The share of verdicts that agree, rounded down to two decimals, since the last half percent is what matters. */
struct rf_words rf_agreement_words(const struct rf_agreement *agreement);

void rf_describe_agreement(const rf_calibration *calibration, rf_node *page);
void rf_describe_agreement_by_caller(const rf_calibration *calibration, rf_node *page);
void rf_describe_agreement_by_day(const rf_calibration *calibration, rf_node *page);
void rf_describe_headers(const rf_calibration *calibration, rf_node *page);
void rf_describe_diagnosis(const rf_calibration *calibration, rf_node *page);

/* These two need a calibration that inferred a limit. */
void rf_describe_inferred_limit(const rf_calibration *calibration, rf_node *page);
void rf_describe_fitted_limits(const rf_calibration *calibration, rf_node *page);
/* The agreement with refused requests taken as large, if that explains the difference; else NULL. */
const struct rf_agreement *rf_agreement_with_large_refusals(const rf_calibration *calibration);
