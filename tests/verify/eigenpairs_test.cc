#include "worker/linalg/verify/eigenpairs.h"

#include <cmath>
#include <string>

#include "absl/strings/match.h"
#include "core/plan/planner.h"
#include "tests/householder/oracle.h"
#include "tests/support/test_pool.h"

namespace tilewise {
namespace {

using oracle::Product;

constexpr Index kOrder = 11;

enum class Metric { kIdentity, kFactor, kMatrix };

// A = L·Q·diag(w)·Qᴴ·Lᴴ has the eigenvectors L⁻ᴴ·Q. L is bidiagonal, with graded rows.
struct Solved {
  Solved(ScalarType type, Metric metric, double size = 1) {
    const Shape square{kOrder, kOrder};
    const Dense identity = oracle::Identity(square);
    const Dense q = oracle::Unmqr(oracle::Geqrf(Dense::Random(square, type, 1)), Side::kLeft,
                                  Op::kNone, identity);
    Dense values(square);
    l = identity;
    w = Dense({kOrder, 1});
    for (Index i = 0; i < kOrder; ++i) {
      w(i, 0) = values(i, i) = static_cast<double>(i - 4) / 8 * size;
      if (metric == Metric::kIdentity) continue;
      l(i, i) = std::ldexp(1, -2 * static_cast<int>(i));
      if (i > 0) l(i, i - 1) = l(i, i) * (IsComplex(type) ? Coefficient(0, 0.25) : 0.25);
    }
    const Dense lq = Product(l, q);
    a = Product(Product(lq, values), lq.After(Op::kAdjoint));
    b = Product(l, l.After(Op::kAdjoint));
    v = q;
    for (Index j = 0; j < kOrder; ++j) {
      for (Index i = kOrder - 1; i >= 0; --i) {
        if (i + 1 < kOrder) v(i, j) -= std::conj(l(i + 1, i)) * v(i + 1, j);
        v(i, j) /= l(i, i);
      }
    }
  }

  Dense a;
  Dense b;
  Dense l;
  Dense w;
  Dense v;
};

class EigenpairsTest : public GridTest {
 protected:
  // In another layout and op each time.
  Operand Put(const Dense& a, ScalarType type) {
    const v1::Operand stored = pool_.PutAs(a, type, kLayouts[puts_ % 4], kOps[puts_ % 3]);
    ++puts_;
    return {(*pool_.rank().shards.Find(stored.id()))->view(pool_.shape(), ctx_.rank()),
            FromProto(stored.op())};
  }

  // With NaN in the other triangle.
  Operand PutTriangle(Dense a, ScalarType type, Uplo uplo) {
    for (Index j = 0; j < kOrder; ++j) {
      for (Index i = 0; i < j; ++i) (uplo == Uplo::kLower ? a(i, j) : a(j, i)) = NAN;
    }
    return Put(a, type);
  }

  absl::StatusOr<double> Test(const Solved& solved, ScalarType type, Metric metric) {
    verify::Pencil pencil{{PutTriangle(solved.a, type, Uplo::kUpper), Uplo::kUpper}};
    if (metric != Metric::kIdentity) pencil.l = PutTriangle(solved.l, type, Uplo::kLower);
    if (metric == Metric::kMatrix) pencil.b = {PutTriangle(solved.b, type, Uplo::kLower)};
    const Operand w = Put(solved.w, RealType(type));
    return verify::EigenpairsOf(ctx_, Epsilon(type), pencil, w, Put(solved.v, type));
  }

  void ExpectCaught(const Solved& solved, ScalarType type, Metric metric, const char* words) {
    const absl::Status status = Test(solved, type, metric).status();
    EXPECT_TRUE(absl::IsInternal(status) && absl::StrContains(status.message(), words))
        << status << ", not " << words;
  }

  TestPool pool_{GetParam()};
  StepSignals signals_;
  Context ctx_{TestDevice(), TestCommunicator(GetParam()), pool_.shape(), signals_};
  int puts_ = 0;
};

TEST_P(EigenpairsTest, PassesRightPairsAndSubsetsAndCatchesEachFault) {
  for (const auto& [type, metric] : {std::pair{ScalarType::kFloat32, Metric::kIdentity},
                                     {ScalarType::kComplex128, Metric::kIdentity},
                                     {ScalarType::kComplex64, Metric::kFactor},
                                     {ScalarType::kFloat64, Metric::kMatrix}}) {
    SCOPED_TRACE(std::string(Name(type)));
    Solved right(type, metric);
    EXPECT_LT(Test(right, type, metric).value_or(NAN), 10);
    right.w = right.w.Sub({2, 0, 6, 1});
    right.v = right.v.Sub({0, 2, kOrder, 6});
    EXPECT_LT(Test(right, type, metric).value_or(NAN), 10);

    const double slip = 1e4 * Epsilon(type);
    const auto plant = [&](const char* words, const auto& fault) {
      Solved wrong = right;
      fault(wrong);
      ExpectCaught(wrong, type, metric, words);
    };
    plant("the equation of eigenpair 3", [&](Solved& s) { s.w(3, 0) += 4 * slip; });
    plant("eigenpair", [&](Solved& s) { s.v(0, 5) += slip; });
    plant("NaN", [](Solved& s) { s.w(1, 0) = NAN; });
    plant("NaN", [](Solved& s) { s.v(7, 2) = NAN; });
    plant("the orthogonality of eigenpair 4", [&](Solved& s) {
      for (Index i = 0; i < kOrder; ++i) s.v(i, 4) *= 1 + slip;
    });
    plant("the orthogonality", [](Solved& s) {
      s.w(1, 0) = s.w(0, 0);
      for (Index i = 0; i < kOrder; ++i) s.v(i, 1) = s.v(i, 0);
    });
    plant("the position of eigenpair 1", [](Solved& s) {
      std::swap(s.w(0, 0), s.w(1, 0));
      for (Index i = 0; i < kOrder; ++i) std::swap(s.v(i, 0), s.v(i, 1));
    });
    plant("eigenpair", [](Solved& s) { s.v = Dense(s.v.shape()); });
  }
}

TEST_P(EigenpairsTest, WorksNearOverflowAndUnderflow) {
  constexpr ScalarType kType = ScalarType::kFloat64;
  for (const double size : {1e308, 1e-305, 0.0}) {
    Solved solved(kType, Metric::kIdentity, size);
    EXPECT_LT(Test(solved, kType, Metric::kIdentity).value_or(NAN), 10) << size;
    solved.w(kOrder - 1, 0) += 1e-10 * size + 1e-315;
    ExpectCaught(solved, kType, Metric::kIdentity, "the equation of eigenpair 10");
  }
}

INSTANTIATE_ON_ALL_GRIDS(EigenpairsTest);

}  // namespace
}  // namespace tilewise
