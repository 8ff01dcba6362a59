#include "core/formats/numbers.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace tilewise {
namespace {

// Fortran drops the letter before an exponent of three digits, as in "2.500-120". The rest of its
// form tells that from a range, such as "1.5-100".
[[gnu::cold]] bool IsBareExponent(std::string_view mantissa, std::string_view rest) {
  const auto all_digits = [](std::string_view text) {
    return std::ranges::all_of(text, absl::ascii_isdigit);
  };
  if (mantissa.starts_with('-') || mantissa.starts_with('+')) mantissa.remove_prefix(1);
  const size_t point = mantissa.find('.');
  const std::string_view exponent = rest.substr(1, rest.find_first_of(" \t\r") - 1);
  return point <= 1 && mantissa.size() > point + 3 && all_digits(mantissa.substr(point + 1)) &&
         exponent.size() == 3 && exponent[0] != '0' && exponent < "325" && all_digits(exponent);
}

}  // namespace

const char* ScanReal(const char* first, const char* last, char decimal, double& value) {
  using fast_float::chars_format;
  const auto scan = [&](chars_format format) {
    const auto [end, error] = fast_float::from_chars_advanced(
        first, last, value,
        fast_float::parse_options(format | chars_format::allow_leading_plus, decimal));
    // Out of range, the value has been rounded to zero or infinity.
    return error == std::errc::invalid_argument ? nullptr : end;
  };
  const char* end = scan(chars_format::general);
  // Fortran's format would also read "1-2" as 0.01, so it is kept for Fortran's own spellings.
  if (end != nullptr && end != last &&
      (*end == 'D' || *end == 'd' ||
       ((*end == '-' || *end == '+') && IsBareExponent({first, end}, {end, last})))) {
    end = scan(chars_format::fortran);
  }
  // Neither C's "nan(...)" nor a number with a comma after it.
  return end == nullptr || end[-1] == ')' || end[-1] == ',' ? nullptr : end;
}

std::optional<double> ParseReal(std::string_view text, char decimal) {
  double value = 0;
  const char* const first = text.data();
  const char* const last = first + text.size();
  if (text.empty() || ScanReal(first, last, decimal, value) != last) return std::nullopt;
  return value;
}

std::optional<std::complex<double>> ParseFortranComplex(std::string_view text) {
  const size_t comma = text.find(',');
  if (!text.starts_with('(') || !text.ends_with(')') || comma == text.npos) return std::nullopt;
  const auto parse = [](std::string_view part) {
    const std::optional<double> value = ParseReal(absl::StripAsciiWhitespace(part), '.');
    return value && std::isfinite(*value) && !absl::StrContains(part, '.') ? std::nullopt : value;
  };
  const std::optional<double> real = parse(text.substr(1, comma - 1));
  const std::optional<double> imaginary = parse(text.substr(comma + 1, text.size() - comma - 2));
  if (!real || !imaginary) return std::nullopt;
  return std::complex(*real, *imaginary);
}

std::optional<std::complex<double>> ParseComplex(std::string_view text, char decimal) {
  if (const std::optional<double> real = ParseReal(text, decimal)) return *real;
  if (const auto pair = ParseFortranComplex(text)) return pair;
  // Only around a complex number: to an accountant, "(3)" is −3.
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  if (!text.ends_with('j') && !text.ends_with('i')) return std::nullopt;
  text.remove_suffix(1);
  double first = 0;
  const char* const end = ScanReal(text.data(), text.data() + text.size(), decimal, first);
  if (end == nullptr) return std::nullopt;
  text.remove_prefix(end - text.data());
  if (text.empty()) return std::complex(0.0, first);
  const std::optional<double> second = ParseReal(text, decimal);
  if (!second || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  return std::complex(first, *second);
}

}  // namespace tilewise
