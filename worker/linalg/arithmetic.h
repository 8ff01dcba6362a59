// The precision that a step's large products are asked to use, and a record of what they used.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/precision.h"
#include "core/shape.h"

namespace tilewise {

struct Arithmetic {
  Precision precision;
  // A product with a shorter side is not large.
  Index least_size = 1;
  // The workspace for residues.
  int64_t residue_bytes = 0;
  // Whether emulation at the type's own accuracy gives way where native is faster.
  bool only_if_faster = true;

  // Empty until a product has run in anything but native arithmetic.
  std::string_view ran;
  int most_moduli = 0;
  // Why a large product ran natively.
  std::string_view fallback;
};

}  // namespace tilewise
