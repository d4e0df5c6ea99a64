/* The end of `hunt`: its warnings, and the report of whatever it was able to do. */
#pragma once

#include "hunt/hunt.h"
#include "report/fail_on.h"
#include "report/report.h"

bool can_report_scans_alone(const struct report_request *request);

/* `fails` says whether one of the conditions holds. */
struct error *report_hunt(struct hunt *hunt, const struct report_request *request,
                          struct fail_on fail_on, bool *fails) MUST_CHECK;
