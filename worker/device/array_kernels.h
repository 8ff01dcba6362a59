// The local kernels that create, combine and reduce elements: Stream::arrays().
//
// The caller has checked shapes and types. A call whose output is empty does nothing.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/expression/careful_sums.h"
#include "core/view.h"

namespace tilewise {

// The global index behind each of a rank's local ones, along one axis.
struct GlobalIndices {
  TILEWISE_EVERYWHERE Index operator()(Index local) const {
    return first + local + (gap == 0 ? 0 : (phase + local) / block * gap);
  }
  // How many indices follow one another from `local` on, if there are `size` in all.
  Index RunLength(Index local, Index size) const {
    return gap == 0 ? size - local : std::min(size - local, block - (phase + local) % block);
  }

  Index first = 0;
  Index phase = 0;  // the place of `first` in its block
  Index block = 1;
  Index gap = 0;  // the indices that other ranks hold between two blocks
};

// Where the elements of a local matrix lie in the whole.
struct Positions {
  GlobalIndices rows;
  GlobalIndices cols;
};

enum class RandomDistribution { kNormal, kUniform };

// An input whose element (i, j) lies i·row_step + j·col_step elements after `data`.
struct Strided {
  // op(view). A single row or column is repeated without end.
  static Strided Of(ConstView view, Op op = Op::kNone) {
    const Strided stored{view.data, view.type, view.rows > 1 ? 1 : 0, view.cols > 1 ? view.ld : 0,
                         op == Op::kAdjoint && IsComplex(view.type)};
    return op == Op::kNone ? stored : stored.Transposed();
  }

  Strided Transposed() const { return {data, type, col_step, row_step, conjugate}; }
  // What begins at (row, col).
  Strided From(Index row, Index col) const {
    return {data + (row * row_step + col * col_step) * SizeOf(type), type, row_step, col_step,
            conjugate};
  }
  // Whether neighbours in memory lie along rows, not columns.
  bool transposed() const { return row_step > 1 && col_step == 1; }

  const std::byte* data = nullptr;
  ScalarType type = ScalarType::kFloat64;
  Index row_step = 0;
  Index col_step = 0;
  bool conjugate = false;
};

// What becomes of one element a, or of a pair a and b. The default copies a.
struct Formula {
  enum class Kind {
    kConstant,  // β
    kAffine,    // α·a + β
    kSum,       // α·a + β·b
    kProduct,
    kQuotient,
    kConjugate,
    kReal,  // The results of these three are real.
    kImag,
    kAbs,
    kSqrt,
    kExp,
    kLog,
    kLogistic,
  };

  Kind kind = Kind::kAffine;
  Coefficient alpha = 1;
  Coefficient beta{-0.0, -0.0};  // Adding −0 changes nothing, whereas +0 would change −0.
};

// The elements (i, j) with j − i ≤ offset, or with j − i ≥ offset.
struct Band {
  Uplo side = Uplo::kUpper;
  Index offset = 0;
};

// What the terms a, or the pairs a and b, are reduced to. The last three are real.
enum class Measure {
  kSum,         // Σ a
  kDot,         // Σ conj(a)·b
  kMagnitudes,  // Σ |a|
  kNorm,        // √(Σ |a|²)
  kLargest,     // max |a|
};

// The lines of a matrix that give one result each.
enum class Lines { kColumns, kRows };

struct LineReduction {
  Measure measure = Measure::kSum;
  Lines lines = Lines::kColumns;
  double divisor = 1;
};

class ArrayKernels {
 public:
  virtual ~ArrayKernels() = default;

  // Column j, read as real numbers, has at 2·i and 2·i + 1 the two that random_numbers.h makes from
  // the counter (i, j).
  virtual void Random(uint64_t seed, RandomDistribution distribution, const Positions& positions,
                      View to) = 0;
  // to = from inside the band, and 0 outside it. `from` may be `to`.
  virtual void KeepBand(Band band, const Positions& positions, ConstView from, View to) = 0;
  // Deals each line's terms to `to.cols` slices, in a way that depends on the shapes alone, and
  // sets to[line, slice] to the slice's measure over the divisor. Works in double precision; `to`
  // may have either. The measure of no terms is 0, and NaN is carried. Only kDot reads `b`.
  virtual void Reduce(LineReduction how, ConstView a, ConstView b, View to) = 0;

  // to = formula(a, b). Inputs that the formula lacks are left empty. `a` may be `to`.
  void Evaluate(const Formula& formula, Strided a, Strided b, View to) {
    if (to.empty()) return;
    if (formula.kind == Formula::Kind::kConstant) a.type = to.type;
    const auto even = [&](const Strided& input) {
      return to.rows == 1 || input.col_step == to.rows * input.row_step;
    };
    if (to.packed() && even(a) && even(b)) {  // One long column is the fastest shape.
      for (Strided* input : {&a, &b}) {
        if (to.rows == 1) input->row_step = input->col_step;
        input->col_step = 0;
      }
      to = View::Packed(to.data, to.type, {to.rows * to.cols, 1});
    }
    RunEvaluate(formula, a, b, to);
  }

 protected:
  // `a` has the type to compute in, and `to` is not empty.
  virtual void RunEvaluate(const Formula& formula, const Strided& a, const Strided& b, View to) = 0;
};

}  // namespace tilewise
