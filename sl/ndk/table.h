// What the files of libneuralnetworks.so share.
#pragma once

#include "nnsl/abi.h"

namespace nnsl::ndk {

// CTS demands at least this level, which adds only the two addExtensionAttribute functions.
constexpr int64_t kRuntimeFeatureLevel = 1000008;

// The support library's functions, over the devices of devices.cpp. It is filled while the library
// is loaded, so that a call need not check whether it has been.
extern const abi::Table kTable;

}  // namespace nnsl::ndk
