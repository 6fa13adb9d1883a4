/* How har_file.c builds a recording, and what that asks of variants.c. */
#pragma once

#include "retryd/rig/recording.h"

struct har_source {
    const char *folder;
    bool is_ours; /* retryd has written it, so its text is the bytes that were sent */
};

/* Adds an entry to a recording that is being read. Takes the blobs in `answer`. */
void recording_add(struct recording *recording, const struct recorded_request *request,
                   struct recorded_answer answer);
/* Reads one entry of a HAR file into the recording. Returns why it is left out, or NULL; or
 * file_too_costly, which holds for the whole file. */
const char *har_read_entry(struct recording *recording, const json_t *entry,
                           const struct har_source *source);
struct recording *recording_new(const struct text_list *ignored, const struct secret_names *names);

/* Returns what belongs in `asked`, given the packed fields of an entry's request and response. */
struct blob *variant_of(struct slice request, int status, struct slice response);
/* Returns how well an answer suits the request's fields: more is better, and 0 is not at all. */
size_t variant_fit(const struct recorded_answer *answer, struct slice request);
