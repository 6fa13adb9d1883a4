/* Making the authority's own certificate. */
#pragma once

#include "retryd/certs/authority.h"

X509 *issue_root(EVP_PKEY *key);
