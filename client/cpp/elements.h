// New matrices, work on single elements, and reductions. Two operands broadcast as in NumPy, where
// a vector beside a matrix is a row. Any of these steps goes into a job, or runs alone by Compute.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "client/cpp/session.h"

namespace tilewise {

// Records a step that has one output, and does not wait for it.
absl::StatusOr<Matrix> Compute(Caller caller, const Step& step);

Step FillStep(ScalarType type, Shape shape, Coefficient value = 0);
Step IdentityStep(ScalarType type, Shape shape);

enum class Law { kNormal, kUniform };
// An element depends on the seed, the law, the type and its position, and on nothing else.
Step RandomStep(ScalarType type, Shape shape, uint64_t seed, Law law = Law::kNormal);

// The square matrix with one row or column on its diagonal.
Step MakeDiagonalStep(const Operand& a);
// A vector. Diagonals above the main one have positive offsets.
Step TakeDiagonalStep(const Operand& a, Index offset = 0);
Step TakeTriangleStep(const Operand& a, Uplo uplo, Index offset = 0);
// Axis 0 stacks the parts top to bottom, and 1 side by side. Vectors are columns.
Step ConcatenateStep(const std::vector<Operand>& parts, int axis = 0);

struct CombineOptions {
  Coefficient alpha = 1;
  Coefficient beta = 1;
  Coefficient gamma = 0;
};

// α·a + β·b + γ·I.
Step CombineStep(const Operand& a, const std::optional<Operand>& b,
                 const CombineOptions& options = {});
Step MultiplyElementsStep(const Operand& a, const Operand& b);
Step DivideElementsStep(const Operand& a, const Operand& b);

// The planner, which the SDK links, has a Function too.
inline namespace sdk {
enum class Function { kConjugate, kReal, kImag, kAbs, kSqrt, kExp, kLog, kLogistic };
}
Step MapStep(const Operand& a, Function function);

// An operand, or a number that takes the precision of the operands beside it.
class Argument {
 public:
  using Value = std::variant<int64_t, Coefficient, Operand>;

  template <std::convertible_to<Operand> Source>
  Argument(const Source& source) : value_(Operand(source)) {}
  template <std::integral Whole>
  Argument(Whole number) : value_(static_cast<int64_t>(number)) {}
  template <Scalar Number>
  Argument(Number number) : value_(Coefficient(number)) {}

  const Value& value() const { return value_; }

 private:
  Value value_;
};

// A function of each element by NumPy's name, such as "power" or "where", with NumPy's types. At
// least one argument is an operand. Steps that are recorded together fuse into one pass.
Step ApplyStep(const std::string& function, const std::vector<Argument>& arguments);

enum class Reduction {
  kSum,
  kMean,
  kTrace,
  kFrobeniusNorm,
  kOneNorm,
  kInfinityNorm,
  kMaxNorm,
  kMax,
  kMin,
  kArgMax,  // the int64 position of the first, in its line or counted row after row
  kArgMin,
  kProduct,
};
// 1×1, or a vector with an element for each column (axis 0) or each row (axis 1). A vector operand
// is a column.
Step ReduceStep(const Operand& a, Reduction reduction, std::optional<int> axis = std::nullopt);
// Σ conj(aᵢⱼ)·bᵢⱼ, as 1×1.
Step VdotStep(const Operand& a, const Operand& b);

}  // namespace tilewise
