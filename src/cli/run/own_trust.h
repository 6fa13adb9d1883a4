/* The CAs that a program's own settings name. The variables that give it retryd's CA override those
 * settings, so its bundle must hold these too. No other program is made to trust them. */
#pragma once

#include "retryd/certs/bundle.h"

/* A shell moves on to other folders, so it does not take the settings of the project that it is in.
 */
enum audience { FOR_A_COMMAND, FOR_A_SHELL };

/* Adds those of the settings that `variable` overrides, if there are any. */
void own_trust_of_variable(struct bundle *bundle, const char *variable, enum audience audience);
void own_trust_of_java(struct bundle *bundle);
