// Sizes as people write them.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace tilewise {

// The bytes in "4096", "512MiB", "1.5 GB" or "8Gi", up to 2⁵⁶.
inline std::optional<int64_t> ParseSize(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  std::string_view digits = absl::StripSuffix(lower, "b");
  const bool binary = absl::ConsumeSuffix(&digits, "i");
  const size_t unit = digits.empty() ? 0 : std::string_view("kmgtp").find(digits.back()) + 1;
  if (unit > 0) digits.remove_suffix(1);
  double number = 0;
  if ((binary && unit == 0) || !absl::SimpleAtod(digits, &number)) return std::nullopt;
  const double bytes = number * std::pow(binary ? 1024 : 1000, unit);
  if (bytes >= 0 && bytes <= 0x1p56) return std::llround(bytes);
  return std::nullopt;
}

}  // namespace tilewise
