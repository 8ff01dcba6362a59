// The local kernels that create, combine and reduce elements: Stream::arrays().
//
// The caller has checked shapes and types. A call whose output is empty does nothing.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "core/expression/careful_sums.h"
#include "core/expression/program.h"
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

// A matrix that is not stored: a program's value at each position of its inputs.
struct Elements {
  // The elements of `input` as they are.
  static Elements Of(const Strided& input, Shape shape) {
    static const auto* const copying =
        new std::array{Copying(ScalarType::kFloat32),   Copying(ScalarType::kFloat64),
                       Copying(ScalarType::kComplex64), Copying(ScalarType::kComplex128),
                       Copying(ScalarType::kBool),      Copying(ScalarType::kInt64)};
    return {&(*copying)[static_cast<int>(input.type)], shape, 1, {input}};
  }
  static Elements Of(ConstView view, Op op = Op::kNone) {
    return Of(Strided::Of(view, op), Apply(op, view.shape()));
  }

  std::span<const Strided> inputs() const { return {slots.data(), input_count}; }

  Elements Transposed() const {
    Elements result{program, {shape.cols, shape.rows}, input_count};
    std::ranges::transform(inputs(), result.slots.begin(), &Strided::Transposed);
    return result;
  }
  // Whether memory is best read along the rows.
  bool transposed() const {
    const auto upright = [](const Strided& input) { return input.Transposed().transposed(); };
    return std::ranges::any_of(inputs(), &Strided::transposed) &&
           std::ranges::none_of(inputs(), upright);
  }
  // The columns one below the other, which is the fastest shape, if the inputs allow it.
  std::optional<Elements> AsColumn() const {
    Elements result{program, {shape.elements(), 1}, input_count, slots};
    for (Strided& input : std::span(result.slots.data(), input_count)) {
      if (shape.rows == 1) {
        input.row_step = input.col_step;
      } else if (shape.cols > 1 && shape.rows > 0 &&
                 input.col_step != shape.rows * input.row_step) {
        return std::nullopt;
      }
      input.col_step = 0;
    }
    return result;
  }

  const Program* program = nullptr;
  Shape shape;
  size_t input_count = 0;
  std::array<Strided, kMaxInputs> slots;

 private:
  static Program Copying(ScalarType type) { return Program::Converting(type, type); }
};

// The elements (i, j) with j − i ≤ offset, or with j − i ≥ offset.
struct Band {
  Uplo side = Uplo::kUpper;
  Index offset = 0;
};

// What the terms a are reduced to. None takes bool.
enum class Measure {
  kSum,      // Σ a
  kNorm,     // √(Σ |a|²), of floating types
  kLargest,  // max |a|, of floating types
  kMax,
  kMin,
  kProduct,  // of int64 and the complex types
  // These take real terms. Their partial results are pairs of numbers, stored as complex128.
  kRealProduct,  // a fraction and an exponent, so that only the result can leave the range
  kArgMax,       // the term's rank and its position; of equal terms, the lowest position counts
  kArgMin,
};

constexpr bool FindsPosition(Measure measure) { return measure >= Measure::kArgMax; }
constexpr bool HasPairs(Measure measure) { return measure >= Measure::kRealProduct; }

// The lines of a matrix that give one result each.
enum class Lines { kColumns, kRows };

// What a local row or column adds to the position of its terms.
struct Numbering {
  TILEWISE_EVERYWHERE Index operator()(Index local) const { return step * global(first + local); }

  GlobalIndices global;
  Index first = 0;
  Index step = 0;
};

struct LineReduction {
  // The same for the transposed terms.
  LineReduction Transposed() const {
    return {measure, lines == Lines::kRows ? Lines::kColumns : Lines::kRows, divisor, cols, rows};
  }

  Measure measure = Measure::kSum;
  Lines lines = Lines::kColumns;
  double divisor = 1;
  Numbering rows;
  Numbering cols;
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
  // Deals each line's terms to `to.cols` slices, in the same way on each call, and sets
  // to[line, slice] to the slice's measure over the divisor. Works in double precision, or in
  // int64; `to` may have either precision, or be bool. The measure of no terms changes no result
  // that it is merged with, and NaN is carried.
  virtual void Reduce(LineReduction how, const Elements& terms, View to) = 0;

  // Stores the elements, which have the shape and the type of `to`. An input may be `to` itself.
  void Evaluate(const Elements& elements, View to) {
    if (to.empty()) return;
    const std::optional<Elements> column = to.packed() ? elements.AsColumn() : std::nullopt;
    if (!column) return RunEvaluate(elements, to);
    RunEvaluate(*column, View::Packed(to.data, to.type, column->shape));
  }

 protected:
  // `to` is not empty.
  virtual void RunEvaluate(const Elements& elements, View to) = 0;
};

}  // namespace tilewise
