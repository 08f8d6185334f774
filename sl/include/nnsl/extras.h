/* What nnsl's libraries export beside the support library's entry point. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Why this thread's last failed call failed. The text lasts until its next failure. */
const char* nnsl_lastError(void);

/* Names a device that could not be offered, and why. Returns 0, or BAD_DATA past the last one. */
int nnsl_getAbsentDevice(uint32_t index, const char** name, const char** reason);

#ifdef __cplusplus
}
#endif
