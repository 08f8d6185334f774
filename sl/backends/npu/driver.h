// The interface that a vendor's NPU library must be wrapped in to become an NNAPI device.
//
// A back end implements Driver and Executable, and passes its driver to createDevice(). Everything
// else is shared: lowering NNAPI's operations to nodes, answering support queries, and compiling at
// execution what cannot be compiled earlier. docs/npu.md has a step-by-step guide.
//
// Errors are returned as Results. Their messages reach users, so they should name the cause.
#pragma once

#include "backends/device.h"
#include "backends/npu/graph.h"

namespace nnsl::npu {

// A graph that a driver has compiled.
//
// Threads: run() may be called from several threads at once, so an implementation must lock if its
// vendor's library cannot do that. The destructor may run on any thread, but never during a run.
// Lifetime: the driver and the graph that it was compiled from outlive it.
class Executable {
 public:
  virtual ~Executable() = default;

  // Runs the graph once, and returns when the outputs are written.
  //
  // `inputs` and `outputs` hold one pointer for each of the graph's inputs() and outputs(), to at
  // least the tensor's byteSize(). They may have any alignment, and are valid only during the call.
  // An output's pointer is null if the caller does not want that output. Indexes have been checked.
  //
  // `request` gives the deadline, and says whether to measure time. If it does, set
  // `outcome.hardwareTime` where the hardware reports one. Output shapes are already in `outcome`.
  //
  // Fails with MISSED_DEADLINE_TRANSIENT if the deadline passes before the NPU is free, with
  // UNAVAILABLE_DEVICE if the NPU is lost, and otherwise with OUT_OF_MEMORY or OP_FAILED. The
  // outputs are then undefined, and run() may be called again.
  virtual Result<void> run(const void* const* inputs, void* const* outputs, const Request& request,
                           Outcome& outcome) const = 0;

  // Returns the bytes from which Driver::compile() can restore this executable, or no bytes if
  // there are none. It is called at most once, and only if CompileOptions::willSave
  // was set. The runtime adds a checksum, and keys the bytes by the device's version.
  virtual std::vector<uint8_t> save() const = 0;
};

// The facts about a driver that decide how operations are lowered for it.
struct DriverTraits {
  // Whether the images of convolutions, pools and resizes are NCHW rather than NHWC.
  bool hasChannelsFirst = false;
  // The float type in which the lowering computes what it composes from several nodes. If it is
  // float16, float32 operations are accepted only from models that allow relaxed precision.
  OperandType workingFloat = OperandType::TENSOR_FLOAT32;
  // False for a chip that has only integer arithmetic. Float operations are then declined.
  bool hasFloatArithmetic = true;
  // Where a driver would wrongly merge two nodes, a copy goes between them. It is the maximum of a
  // float tensor and itself. For an 8-bit tensor it is the maximum with the lowest value, or with
  // this flag the subtraction of 0.
  bool copiesQuantizedBySubtracting = false;
  // The permutations that turn NNAPI's filters into the driver's, for ordinary and for depthwise
  // convolutions. Entry i is the axis of NNAPI's filter that becomes axis i.
  Shape filterOrder, depthwiseOrder;
};

// One NPU, reached through its vendor's library.
//
// Threads: every function may be called from several threads at once, also while executables run.
// Lifetime: the device that createDevice() returns owns the driver, and is never destroyed. The
// references that a function receives are valid only during the call, unless it says otherwise.
class Driver {
 public:
  virtual ~Driver() = default;

  // Returns the same traits at every call.
  virtual DriverTraits traits() const = 0;

  // Succeeds if the NPU can compute this node, and computes it correctly. Success is a promise that
  // compile() accepts the node. Otherwise the message says why not; the lowering then tries to
  // compose the operation from other nodes, and shows the message to the user if that fails too.
  //
  // It is called for every node that is tried, in support queries too, so it should be quick. The
  // graph is unfinished, and producer() shows what precedes the node. Do not read the values of
  // weights, which may not have been computed yet.
  virtual Result<void> check(const LoweredGraph& graph, const Node& node) const = 0;

  // Compiles a finished graph, all of whose nodes check() has accepted. The graph, with its
  // constants' data, outlives the executable.
  //
  // If `options.saved` is not empty, it holds what Executable::save() returned for the same graph.
  // Restore the executable from it, and use only the graph's inputs and outputs, since the
  // constants' data has not been computed. If that fails, the runtime calls compile() again without
  // saved bytes. Any other failure fails the compilation.
  virtual Result<std::unique_ptr<Executable>> compile(const LoweredGraph& graph,
                                                      const CompileOptions& options) const = 0;

  // Compiles a finished graph ahead of time, into files that are used without nnsl. Fails with
  // BAD_DATA, naming the formats that the driver has, if `format` is not one of them.
  virtual Result<Files> exportGraph(const LoweredGraph& graph, std::string_view format) const = 0;
};

// The performance that an accelerator claims: twice as fast as Android's CPU code, at half the
// power. It is not measured. It ranks the device before nnsl's own CPU devices.
constexpr abi::Performance kAcceleratorPerformance{0.5f, 0.5f};

// Makes an NNAPI device of a driver. The back end must fill in `info`:
// - `version` is part of the compilation cache's key, so it must change with everything that saved
//   bytes depend on, such as the chip and the release of the vendor's library;
// - `isSimulated` says whether a simulator stands in for the hardware;
// - `performance` is usually kAcceleratorPerformance.
std::unique_ptr<Device> createDevice(DeviceInfo info, std::unique_ptr<Driver> driver);

}  // namespace nnsl::npu
