/* Whether a request asks for a file, by its head alone. A second copy of such a request is no long
 * poll and starts no slow job. No I/O. */
#pragma once

#include "retryd/http/request.h"

/* Its path names a package, an archive, a media file or a digest, or it has a Range, or it comes
 * from a package manager or git. It is a plain download if it also only reads. */
bool request_names_download(const struct request *request);
