// Random cases for the tests of square systems.
#pragma once

#include <optional>
#include <random>
#include <string_view>

#include "absl/strings/match.h"
#include "tests/support/test_pool.h"

namespace tilewise::factor_cases {

inline constexpr ScalarType kDouble = ScalarType::kFloat64;

// How a Hermitian matrix is given: as it is, as a triangle beside zeros, or as a named one.
enum class Given { kAsItIs, kBareLower, kBareUpper, kLower, kUpper };

struct Case {
  ScalarType type = kDouble;
  bool definite = false;
  Storage a, b;
  Layout output = Layout::kGrid;
  Index block = 3;
  std::optional<double> rcond;
  Given given = Given::kLower;
  bool verify = false;
};

class Draw {
 public:
  explicit Draw(Grid grid) : engine_(grid.rows * 10 + grid.cols) {}

  Index Below(Index end) { return static_cast<Index>(engine_() % end); }
  Dense Matrix(Shape shape, ScalarType type) { return Dense::Random(shape, type, engine_()); }
  Storage AnyStorage() {
    return {kLayouts[Below(4)], kOps[Below(3)], Below(2) ? Shape{} : Shape{Below(8), Below(8)}};
  }
  Case AnyCase() {
    return {kScalarTypes[Below(4)], false,       AnyStorage(), AnyStorage(),
            kLayouts[Below(4)],     1 + Below(6)};
  }

 private:
  std::mt19937 engine_;
};

inline Dense Identity(Index n) {
  Dense a({n, n});
  for (Index i = 0; i < n; ++i) a(i, i) = 1;
  return a;
}

inline Dense Definite(Draw& draw, Index n, ScalarType type) {
  const Dense root = draw.Matrix({n, n}, type);
  return root * root.After(Op::kAdjoint) + Coefficient(0.01 * static_cast<double>(n)) * Identity(n);
}

// Partial pivoting nearly doubles the last column of this well-conditioned matrix at each step.
inline Dense Wilkinson(Index n) {
  Dense a = Identity(n);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < i; ++j) a(i, j) = -0.875;
    a(i, n - 1) = 1;
  }
  return a;
}

inline v1::Operand Put(TestPool& pool, const Dense& matrix, ScalarType type, const Storage& how) {
  return pool.PutAs(matrix, type, how.layout, how.op, how.margin);
}

void ExpectRefusal(const auto& result, std::string_view words) {
  EXPECT_TRUE(absl::IsInvalidArgument(result.status()) &&
              absl::StrContains(result.status().message(), words))
      << result.status() << " lacks " << words;
}

}  // namespace tilewise::factor_cases
