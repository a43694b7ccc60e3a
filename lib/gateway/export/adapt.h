/* Cuts each limit down to what the gateway can do, and says what that changes. */
#pragma once

#include "gateway/export/exporter.h"

void rf_export_adapt(struct rf_export *export);
