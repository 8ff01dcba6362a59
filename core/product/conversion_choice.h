// Cuts a product into windows that are converted one at a time: to the result's type if that is
// floating, and otherwise to float64 digits whose products are exact. Pure.
#pragma once

#include <string_view>

#include "core/product/gemm_choice.h"

namespace tilewise {

inline constexpr std::string_view kConvertingName = "converted-windows";

// The most elements that a rank converts at once, roughly.
constexpr Index ConvertedElements(const DeviceProfile& device) {
  return device.Tuned(Index{1} << 20, Index{1} << 26);
}

struct ProductTypes {
  bool exact() const { return !IsFloating(c); }
  // What BLAS multiplies.
  ScalarType computed() const { return exact() ? ScalarType::kFloat64 : c; }

  ScalarType a;
  ScalarType b;
  ScalarType c;
};

struct ConvertingStrategy {
  ProductSizes window;
  // For the product of one window of A and one of B.
  GemmStrategy each;
  // In elements of the computed type.
  Cost cost;
};

// No size is 0. A dimension that no converted matrix has is not cut.
ConvertingStrategy ChooseConvertingGemm(ProductTypes types, const Distribution& a,
                                        const Distribution& b, const Distribution& c,
                                        const DeviceProfile& device);

}  // namespace tilewise
