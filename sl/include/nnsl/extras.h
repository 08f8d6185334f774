/* What nnsl's libraries export beside the support library's entry point. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Why this thread's last failed call failed. The text lasts until its next failure. */
const char* nnsl_lastError(void);

/* Names a device that could not be offered, and why. Returns 0, or BAD_DATA past the last one. */
int nnsl_getAbsentDevice(uint32_t index, const char** name, const char** reason);

/* Says whether a vendor's simulator stands in for the device's hardware: 1 if so, 0 if not, and -1
   if the library cannot know, as for a device behind a service. Returns an NNAPI result code. */
int nnsl_isSimulated(const void* device, int* simulated);

/* Why a device does not support an operation of a finished model: null if it does. The text lasts
   as long as the model. The handles are NNAPI's. */
int nnsl_getRefusal(const void* model, const void* device, uint32_t operation, const char** reason);

/* Lets an unfinished compilation round a float layer's input to 8 bits, where the layer's weights
   are a DEQUANTIZE of a constant. TFLite runs such dynamic-range layers so, but NNAPI alone does
   not allow it. A device need not do it. Returns an NNAPI result code. */
int nnsl_allowDynamicQuantization(void* compilation);

/* Compiles a finished model ahead of time, and calls `take` with each part of the result. */
typedef void (*nnsl_PartCallback)(void* context, const char* name, const void* data, size_t size);
int nnsl_exportModel(const void* model, const void* device, const char* format,
                     nnsl_PartCallback take, void* context);

/* Turns the logging of failures off or on, for a caller that shows nnsl_lastError() itself. */
void nnsl_setLogging(int enabled);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
