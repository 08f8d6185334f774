// Apart from the rest of SupportLibrary, which the Android service builds without the model layer.
#include "model/memory.h"

#include "consumer/support_library.h"

namespace nnsl::consumer {

Result<Handle<abi::Memory>> SupportLibrary::import(const Memory& memory) const {
  return NNSL_SL_CREATE(*this, Memory, createFromFd, memory.size(), memory.protection(),
                        memory.fd(), memory.fileOffset());
}

}  // namespace nnsl::consumer
