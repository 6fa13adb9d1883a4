/* The CAs that a program's own settings name. The variables that give it retryd's CA override those
 * settings, so its bundle must hold these too. No other program is made to trust them. */
#pragma once

#include "retryd/certs/bundle.h"
#include "retryd/config/config.h"

/* A shell moves on to other folders, so it does not take the settings of the project that it is in.
 */
enum audience { FOR_A_COMMAND, FOR_A_SHELL };

/* Lists the files of CAs that the settings which `variable` overrides name. The caller clears the
 * list. */
struct text_list own_trust_of_variable(const char *variable, enum audience audience);
void own_trust_of_java(struct bundle *bundle);
