// One case of a check, as it is played on one stream.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "worker/device/stream.h"

namespace tilewise::conformance {

// A matrix as a trial left it, with the rows of padding below it.
struct Result {
  ScalarType type = ScalarType::kFloat64;
  Index ld = 1;
  std::vector<Coefficient> values;
};

// Two trials with one number make the same choices and the same matrices.
class Trial {
 public:
  // The element (i, j), given a random number whose parts lie between −1 and 1.
  using Entry = std::function<Coefficient(Index i, Index j, Coefficient random)>;

  // Its matrices lie in `memory`, which the stream's kernels can reach.
  Trial(Stream& stream, std::span<std::byte> memory, ScalarType type, int number);

  Stream& stream() const { return stream_; }
  ScalarType type() const { return type_; }

  // `name` describes the choice if the case fails.
  template <typename T>
  T Choose(std::string_view name, std::initializer_list<T> options) {
    const T option = options.begin()[random_() % options.size()];
    absl::StrAppend(&choices_, choices_.empty() ? "" : ", ", name, " ", static_cast<Index>(option));
    return option;
  }
  // Sizes around a warp, a wavefront and a block. The first trial has small ones above 1.
  Index Size(std::string_view name);
  // The same, or enough for many blocks.
  Index Length(std::string_view name);
  Op AnyOp(std::string_view name) {
    return Choose(name, {Op::kNone, Op::kTranspose, Op::kAdjoint});
  }
  const std::string& choices() const { return choices_; }

  // Inputs are results too, so a kernel that writes where it should not is caught. Random whole
  // numbers lie from 0 to 5.
  View Matrix(Shape shape, const Entry& entry = nullptr) { return Matrix(type_, shape, entry); }
  View Matrix(ScalarType type, Shape shape, const Entry& entry = nullptr);
  // Of condition near 1, whichever triangle is read.
  View Regular(Index order);
  // Packed and uninitialized, and no result.
  View Workspace(ScalarType type, Shape shape);
  View Workspace(int64_t bytes) { return Workspace(ScalarType::kBool, {bytes, 1}); }

  // Waits for the stream.
  absl::StatusOr<std::vector<Result>> Finish();

 private:
  Stream& stream_;
  std::span<std::byte> memory_;  // what is left
  const ScalarType type_;
  const bool first_;
  std::mt19937_64 random_;
  std::string choices_;
  std::vector<View> results_;
};

}  // namespace tilewise::conformance
