// The kernels that choose, move and order elements.
#include <cmath>

#include "core/indexing/sort_bytes.h"
#include "worker/device/conformance/checks.h"
#include "worker/device/index_kernels.h"

namespace tilewise::conformance {
namespace {

using indexing::Selection;

// No device needs more workspace.
constexpr DeviceProfile kParallel{.lanes = 2};

// Whole numbers, so that sums are exact and some elements are equal.
Coefficient Small(Index, Index, Coefficient random) {
  return {std::round(4 * random.real()), std::round(4 * random.imag())};
}

View Indices(Trial& trial, Shape shape) { return trial.Matrix(ScalarType::kInt64, shape); }

// Listed rows, of which some repeat and some count from the end, and the columns backwards.
indexing::Chosen AnyElements(Trial& trial, Shape shape) {
  const View list = trial.Matrix(
      ScalarType::kInt64, {trial.Size("listed"), 1}, [&](Index, Index, Coefficient random) {
        return std::floor(random.real() * static_cast<double>(shape.rows));
      });
  return {Selection::Listed(list, shape.rows), {shape.cols - 1, -1, shape.cols, shape.cols}};
}

// A few lines of any length.
View AnyLines(Trial& trial, Lines lines) {
  const Shape shape{trial.Length("length"), trial.Choose<Index>("lines", {1, 3})};
  return trial.Matrix(Apply(lines == Lines::kRows ? Op::kTranspose : Op::kNone, shape), Small);
}

void Gather(Trial& trial) {
  const View from = trial.Matrix({trial.Size("m"), trial.Size("n")});
  const indexing::Chosen chosen = AnyElements(trial, from.shape());
  trial.stream().indexing().Gather(Strided::Of(from), chosen, trial.Matrix(chosen.shape()));
  trial.stream().indexing().FindOutside(chosen.rows, Indices(trial, {1, 1}));
  trial.stream().indexing().Enumerate(chosen.cols, {}, Indices(trial, {from.cols, 1}));
}

void Scatter(Trial& trial) {
  const View to = trial.Matrix({trial.Size("m"), trial.Size("n")}, Small);
  const indexing::Chosen chosen = AnyElements(trial, to.shape());
  const View values = trial.Matrix(chosen.shape(), Small);
  const bool accumulate = trial.Choose("accumulate", {false, true});
  trial.stream().indexing().Scatter(
      Strided::Of(values), chosen, accumulate, to,
      trial.Workspace(indexing::ScatterBytes(chosen.rows.count, kParallel)));
}

void FindNonzero(Trial& trial) {
  const View from = trial.Matrix({trial.Length("length"), 1},
                                 [](Index i, Index, Coefficient) { return i % 3 == 0 ? 1 : 0; });
  const View positions = trial.Workspace(ScalarType::kInt64, from.shape());
  trial.stream().indexing().FindNonzero(from, /*first=*/5, positions, Indices(trial, {1, 1}),
                                        trial.Workspace(indexing::ScanBytes(from.rows, kParallel)));
  const Index found = CeilDiv(from.rows, Index{3});
  trial.stream().Copy(Op::kNone, positions.Rows(0, found), Indices(trial, {found, 1}));
}

void Sort(Trial& trial) {
  const indexing::Sorting how{trial.Choose("along", {Lines::kColumns, Lines::kRows}),
                              trial.Choose("descending", {false, true}), /*first=*/5};
  const View from = AnyLines(trial, how.lines);
  const View values = trial.Matrix(from.shape());
  trial.stream().indexing().Sort(how, Strided::Of(from), values, Indices(trial, from.shape()),
                                 trial.Workspace(indexing::SortBytes(from.shape().elements())));
}

void Search(Trial& trial) {
  const View sorted = trial.Matrix({trial.Length("length"), 1}, [](Index i, Index, Coefficient) {
    return std::floor(static_cast<double>(i) / 2);
  });
  const View values = trial.Matrix({trial.Size("m"), 2}, Small);
  const indexing::Searching how{.right = trial.Choose("right", {false, true})};
  trial.stream().indexing().Search(how, Strided::Of(sorted), sorted.rows, Strided::Of(values),
                                   Indices(trial, values.shape()));
}

void Scan(Trial& trial) {
  const indexing::Scanning how{trial.Choose("along", {Lines::kColumns, Lines::kRows})};
  const View from = AnyLines(trial, how.lines);
  trial.stream().indexing().Scan(
      how, Strided::Of(from), {}, trial.Matrix(from.shape()),
      trial.Workspace(indexing::ScanBytes(from.shape().elements(), kParallel)));
}

}  // namespace

std::vector<Check> IndexChecks() {
  std::vector<ScalarType> numbers = AllTypes();
  std::erase(numbers, ScalarType::kBool);
  return {{"Gather", Gather, Depth::kFull, AllTypes()},
          {"Scatter", Scatter, Depth::kFull, numbers},
          {"FindNonzero", FindNonzero, Depth::kFull, AllTypes()},
          {"Sort", Sort, Depth::kFull, AllTypes()},
          {"Search", Search, Depth::kFull, AllTypes()},
          {"Scan", Scan, Depth::kFull, numbers}};
}

}  // namespace tilewise::conformance
