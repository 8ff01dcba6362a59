#include "client/cli/command.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

std::optional<Coefficient> ParseNumber(std::string text) {
  std::erase(text, ' ');
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  double real = 0;
  if (absl::SimpleAtod(text, &real)) return real;
  if (text.empty() || !absl::StrContains("jJi", text.back())) return std::nullopt;
  text.pop_back();
  // The imaginary part starts at the last sign that is not an exponent's.
  size_t split = text.find_last_of("+-");
  if (split != std::string::npos && split > 0 && absl::ascii_tolower(text[split - 1]) == 'e') {
    split = text.find_last_of("+-", split - 1);
  }
  if (split == std::string::npos) split = 0;
  if (split > 0 && !absl::SimpleAtod(text.substr(0, split), &real)) return std::nullopt;
  std::string factor = text.substr(split);
  if (factor.empty() || factor == "+" || factor == "-") factor += '1';
  double imaginary = 0;
  if (!absl::SimpleAtod(factor, &imaginary)) return std::nullopt;
  return Coefficient(split > 0 ? real : 0, imaginary);
}

}  // namespace

Options Join(std::initializer_list<Options> groups) {
  Options all;
  for (const Options& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

std::vector<std::string> Arguments::List(const std::string& key) const {
  return Has(key) ? values_.at(key) : std::vector<std::string>();
}

std::string Arguments::Text(const std::string& key) const {
  return Has(key) ? values_.at(key).back() : "";
}

absl::StatusOr<int64_t> Arguments::Integer(const std::string& key, int64_t absent, int64_t least,
                                           int64_t most) const {
  if (!Has(key)) return absent;
  int64_t value = 0;
  if (absl::SimpleAtoi(Text(key), &value) && value >= least && value <= most) return value;
  return absl::InvalidArgumentError(absl::StrCat(
      key, " is '", Text(key), "' but must be a whole number from ", least, " to ", most));
}

absl::StatusOr<Coefficient> Arguments::Number(const std::string& key, Coefficient absent) const {
  if (!Has(key)) return absent;
  const std::optional<Coefficient> value = ParseNumber(Text(key));
  if (value && std::isfinite(value->real()) && std::isfinite(value->imag())) return *value;
  return absl::InvalidArgumentError(absl::StrCat(
      key, " is '", Text(key), "' but must be a finite number, such as 2, -1e-3 or 1+2j"));
}

absl::StatusOr<std::optional<double>> Arguments::Real(const std::string& key) const {
  if (!Has(key)) return std::nullopt;
  ASSIGN_OR_RETURN(const Coefficient value, Number(key, 0));
  if (value.imag() == 0) return value.real();
  return absl::InvalidArgumentError(
      absl::StrCat(key, " is ", Text(key), "; it must be a real number"));
}

absl::StatusOr<std::optional<absl::Duration>> Arguments::Time(const std::string& key) const {
  if (!Has(key)) return std::nullopt;
  absl::Duration time;
  if (absl::ParseDuration(Text(key), &time) && time > absl::ZeroDuration()) return time;
  return absl::InvalidArgumentError(
      absl::StrCat(key, " is '", Text(key), "' but must be a time such as 90s, 30m or 2h"));
}

}  // namespace tilewise::cli
