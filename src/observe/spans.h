/* A record as spans: OTLP's JSON, with the attributes of OpenTelemetry's HTTP conventions. */
#pragma once

#include "retryd/observe/record.h"

/* 0 if the client's trace is not sampled, or if it is a CONNECT that was looked into. */
int64_t spans_count(const struct record *record);
void spans_add(json_t *spans, const struct record *record);
/* Takes the list, and returns an ExportTraceServiceRequest. */
json_t *spans_wrap(json_t *spans);
