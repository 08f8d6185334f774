// The passes that rewrite a schedule for the tuned kernels, in the order in which they run. None
// changes what the reference kernels would compute.
#pragma once

#include "backends/cpu/schedule.h"

namespace nnsl::cpu {

// Gives a float layer the 8-bit constant itself, in place of weights that a DEQUANTIZE makes of it.
// It must run before constants are folded.
void keepByteWeights(Schedule& schedule);

// Puts casts around the float16 operations whose tuned kernels take only float32.
void computeInFloat32(Schedule& schedule);

// Requantizes the inputs of a concatenation in steps of their own, so that it only moves bytes.
void requantizeBeforeJoining(Schedule& schedule);

// Puts transposes around the NCHW operations whose tuned kernels take only NHWC.
void moveChannelsLast(Schedule& schedule);

// Moves transposes past the operations that do not care for the order of axes, and merges those
// that meet. The transposes between two NCHW layers thereby cancel.
void cancelTransposes(Schedule& schedule);

// Merges a PAD into the convolution after it, and an activation into the operation before it.
void fuseNeighbours(Schedule& schedule);

// Changes intermediate 8-bit tensors to `type`, which is uint8 or int8, wherever all the kernels
// that use them accept both.
void preferByteType(Schedule& schedule, OperandType type);

// Joins element-wise operations into chains.
void formChains(Schedule& schedule);

// Gives the plain steps their tuned kernels. A chain goes into the kernel before it where it can.
void chooseKernels(Schedule& schedule, const Tuner& tuner, Leeway leeway, WeightStore& weights);

}  // namespace nnsl::cpu
