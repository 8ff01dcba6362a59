// The banner and size line of a Matrix Market file.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "core/formats/text_file.h"
#include "core/scalar.h"
#include "core/shape.h"

namespace tilewise {

enum class Symmetry { kGeneral, kSymmetric, kSkew, kHermitian };

struct MarketHeader {
  bool coordinate = false;
  // The numbers in a value: 0 for a pattern, 1 for a real or an integer, 2 for a complex number.
  int parts = 1;
  Symmetry symmetry = Symmetry::kGeneral;
  Shape shape;
  // How many the file must list.
  Index entries = 0;

  ScalarType type() const { return parts == 2 ? ScalarType::kComplex128 : ScalarType::kFloat64; }
};

bool IsMarketBanner(std::string_view line);

// Leaves `text` at the line after the sizes.
absl::StatusOr<MarketHeader> ReadMarketHeader(TextFile& text);

}  // namespace tilewise
