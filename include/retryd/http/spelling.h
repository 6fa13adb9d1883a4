/* Tells words from random characters. No I/O. */
#pragma once

#include "retryd/base/slice.h"

/* Whether the text is spelt like words, numbers and hex ids, in one case or in CamelCase, with or
 * without punctuation between them. The longer the text, the surer the answer. */
bool is_spelt_like_words(struct slice text);
