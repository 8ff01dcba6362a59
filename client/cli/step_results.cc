#include "client/cli/step_results.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

// The words that people use for one result. The first is its name.
using Words = std::vector<std::string_view>;

std::vector<Words> ResultsOf(const std::string& operation) {
  if (operation == "qr") {
    return {{"r"}, {"vectors", "reflectors", "v"}, {"tau"}, {"block_factors", "block"}};
  }
  if (operation == "eigh") {
    return {{"w", "values", "eigenvalues", "energies"}, {"v", "vectors", "eigenvectors"}};
  }
  if (operation == "lu") return {{"factors", "lu"}, {"permutation", "p", "perm", "pivots"}};
  if (operation == "determinant") {
    return {{"value", "det"}, {"sign"}, {"logarithm", "log", "logdet", "logabsdet"}};
  }
  if (operation == "least_squares") {
    return {{"x", "solution"},
            {"residual_norms", "residual", "residuals", "norms"},
            {"condition", "cond"},
            {"rank"},
            {"singular_values", "sigma", "sv"}};
  }
  if (operation == "svd" || operation == "truncated_svd") {
    return {
        {"s", "sigma", "values", "sv"}, {"u", "left"}, {"vh", "vt", "v", "right", "components"}};
  }
  return {};
}

// "U1" and "u_of_a" both suggest u.
bool Suggests(const std::string& name, const Words& words) {
  const std::string lower = absl::AsciiStrToLower(name);
  const Words parts = absl::StrSplit(lower, absl::ByAnyChar("_-0123456789"));
  return std::ranges::find_first_of(parts, words) != parts.end();
}

absl::Status RefuseQ(const YamlValue& place) {
  return place.Error(
      "qr gives r, vectors, tau and block_factors, but not Q. Write `as: {r: r, vectors: v, tau: "
      "tau}`, and for Q add the step `form_q: {q: {vectors: v, tau: tau}}`");
}

absl::Status CheckPosition(const std::string& operation, const NamedResult& given) {
  const std::vector<Words> results = ResultsOf(operation);
  ASSIGN_OR_RETURN(const std::string name, given.name.Text());
  if (given.position >= std::ssize(results) || Suggests(name, results[given.position])) {
    return absl::OkStatus();
  }
  if (operation == "qr" && Suggests(name, {"q"})) return RefuseQ(given.name);
  for (const Words& other : results) {
    if (!Suggests(name, other)) continue;
    return given.name.Error(absl::StrCat(
        "'", name, "' would name the result ", results[given.position].front(), ", because ",
        operation, " gives ", absl::StrJoin(ResultNames(operation), ", "),
        " in that order; take the results by name, as in `as: {", other.front(), ": ", name, "}`"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NamedResult>> ReadByName(const std::string& operation,
                                                    const YamlValue& as) {
  const std::vector<std::string> known = ResultNames(operation);
  if (known.empty()) return as.Error(operation + " has at most one result; write `as: NAME`");
  ASSIGN_OR_RETURN(const YamlValue::Fields fields, as.Map());
  if (operation == "qr" && fields.contains("q")) return RefuseQ(fields.at("q"));
  RETURN_IF_ERROR(as.Map(known).status());
  std::vector<NamedResult> named;
  for (int position = 0; position < std::ssize(known); ++position) {
    if (fields.contains(known[position])) named.push_back({fields.at(known[position]), position});
  }
  return named;
}

}  // namespace

std::vector<std::string> ResultNames(const std::string& operation) {
  std::vector<std::string> names;
  for (const Words& words : ResultsOf(operation)) names.emplace_back(words.front());
  return names;
}

absl::StatusOr<std::vector<NamedResult>> ReadResults(const std::string& operation,
                                                     const YamlValue& as) {
  if (as.is_map()) return ReadByName(operation, as);
  ASSIGN_OR_RETURN(const std::vector<YamlValue> list,
                   as.is_list() ? as.List() : std::vector<YamlValue>(1, as));
  std::vector<NamedResult> named;
  for (int position = 0; position < std::ssize(list); ++position) {
    named.push_back({list[position], position});
    RETURN_IF_ERROR(CheckPosition(operation, named.back()));
  }
  return named;
}

}  // namespace tilewise::cli
