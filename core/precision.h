// How the large products of a step are computed.
#pragma once

#include <cmath>
#include <string_view>

#include "core/scalar.h"

namespace tilewise {

// See tilewise/v1/precision.proto.
struct Precision {
  enum class Mode { kNative, kEmulated, kTf32 };
  static constexpr int kMaxBits = 128;

  static constexpr Precision Emulated(int bits = 0) { return {Mode::kEmulated, bits}; }
  static constexpr Precision Tf32() { return {Mode::kTf32}; }

  // Whether the accuracy differs from the type's own.
  bool changes_accuracy() const { return mode == Mode::kTf32 || bits > 0; }
  // The ε of a product of two elements. A line's usual element is some bits below its largest.
  double Roundoff(ScalarType type) const {
    if (!changes_accuracy()) return Epsilon(type);
    return std::fmax(Epsilon(type), std::ldexp(1.0, mode == Mode::kTf32 ? -10 : 3 - bits));
  }
  // As in a step's report.
  std::string_view name() const {
    return mode == Mode::kNative ? "native" : mode == Mode::kEmulated ? "emulated" : "tf32";
  }
  friend bool operator==(const Precision&, const Precision&) = default;

  Mode mode = Mode::kNative;
  int bits = 0;
};

}  // namespace tilewise
