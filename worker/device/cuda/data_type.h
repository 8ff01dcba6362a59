// The name that NVIDIA's libraries have for a floating type.
#pragma once

#include <library_types.h>

#include "core/view.h"

namespace tilewise {

inline cudaDataType DataType(ScalarType type) {
  constexpr cudaDataType kTypes[] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};
  return kTypes[static_cast<int>(type)];
}

}  // namespace tilewise
