/* The end of `hunt`: its warnings, and the report of whatever it was able to do. */
#pragma once

#include "hunt/hunt.h"
#include "report/gate.h"
#include "report/report.h"

bool can_report_scans_alone(const struct report_request *request);

/* `fails` says whether a condition of the gate holds. */
struct error *report_hunt(struct hunt *hunt, const struct report_request *request, struct gate gate,
                          bool *fails) MUST_CHECK;
