// The checks, trivial cases and defaults of the cyclic kernels.
#include "worker/device/cyclic.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "worker/device/kernels.h"
#include "worker/device/stream.h"

namespace tilewise {
namespace {

bool Is(ConstView view, ScalarType type, Shape shape) {
  return view.type == type && view.shape() == shape;
}

bool IsValid(const Ring& ring) {
  return ring.slots >= 1 && ring.oldest >= 0 && ring.next >= ring.oldest &&
         ring.size() <= ring.slots;
}

bool IsValid(const PairColumns& pairs) {
  const Shape shape{pairs.s.rows, pairs.ring.slots};
  return IsValid(pairs.ring) && Is(pairs.s, RealType(pairs.s.type), shape) &&
         Is(pairs.y, pairs.s.type, shape) && pairs.s.ld == pairs.y.ld;
}

bool IsValid(const CyclicCall& call) {
  if (!IsValid(call.ring)) return false;
  const ScalarType type = call.result.type;
  const Index m = call.ring.slots;
  const auto fits = [&](ConstView view, Index cols) {
    return Is(view, type, {m, cols}) || (cols == 1 && Is(view, type, {1, m}));
  };
  const Index cols = ColumnCount(call.result, call.ring);
  return fits(call.result, cols) && fits(call.x, cols) && (call.y.empty() || fits(call.y, cols)) &&
         (call.routine == CyclicRoutine::kAxpby ||
          fits(call.a, TakesMatrix(call.routine) ? m : 1)) &&
         (Divides(call.routine) ? call.alpha == 1.0 && call.beta == 0.0 : !call.zero_pivot);
}

}  // namespace

bool CyclicKernels::Admit(const char* kernel, bool consistent) {
  if (!consistent) {
    stream_.Fail(absl::InternalError(absl::StrCat(kernel, ": the operands do not fit the ring")));
  }
  return stream_.status().ok();
}

void CyclicKernels::Apply(CyclicCall call) {
  if (!Admit("cyclic", IsValid(call)) || (call.result.empty() && !call.zero_pivot)) return;
  call.alpha = Rounded(call.alpha, call.result.type);
  call.beta = call.y.empty() ? 0 : Rounded(call.beta, call.result.type);
  if (call.alpha == 0.0) call.routine = CyclicRoutine::kAxpby;
  RunApply(call);
}

void CyclicKernels::Project(const PairColumns& pairs, std::span<const ConstView> vectors,
                            View partials, View products) {
  const Shape sums{pairs.ring.slots, 2 * std::ssize(vectors)};
  const bool consistent =
      IsValid(pairs) && (vectors.size() == 1 || vectors.size() == 2) &&
      std::ranges::all_of(vectors,
                          [&](ConstView v) { return Is(v, pairs.s.type, {pairs.s.rows, 1}); }) &&
      Is(products, ScalarType::kFloat64, sums) && partials.type == ScalarType::kFloat64 &&
      partials.rows >= sums.elements() && partials.cols >= 1;
  if (Admit("project", consistent) && pairs.ring.size() > 0) {
    RunProject(pairs, vectors, partials, products);
  }
}

void CyclicKernels::Combine(const PairColumns& pairs, const PairWeights& weights, ConstView v,
                            View result) {
  const Shape column{pairs.s.rows, 1};
  const Shape slots{pairs.ring.slots, 1};
  const bool consistent = IsValid(pairs) && Is(v, pairs.s.type, column) &&
                          Is(result, pairs.s.type, column) &&
                          Is(weights.s_weights, ScalarType::kFloat64, slots) &&
                          Is(weights.y_weights, ScalarType::kFloat64, slots);
  if (Admit("combine", consistent) && !result.empty()) RunCombine(pairs, weights, v, result);
}

void CyclicKernels::RunApply(const CyclicCall& call) {
  CyclicCall copy = call;
  stream_.RunOnHost({&copy.a, &copy.x, &copy.y}, {&copy.result},
                    [&](Stream& host) { host.cyclic().RunApply(copy); });
}

void CyclicKernels::RunProject(const PairColumns& pairs, std::span<const ConstView> vectors,
                               View partials, View products) {
  PairColumns copy = pairs;
  std::array<ConstView, 2> both;
  std::ranges::copy(vectors, both.begin());
  auto& [first, second] = both;
  stream_.RunOnHost({&copy.s, &copy.y, &first, &second}, {&partials, &products}, [&](Stream& host) {
    host.cyclic().RunProject(copy, {both.data(), vectors.size()}, partials, products);
  });
}

void CyclicKernels::RunCombine(const PairColumns& pairs, const PairWeights& weights, ConstView v,
                               View result) {
  PairColumns copy = pairs;
  PairWeights terms = weights;
  stream_.RunOnHost({&copy.s, &copy.y, &terms.s_weights, &terms.y_weights, &v}, {&result},
                    [&](Stream& host) { host.cyclic().RunCombine(copy, terms, v, result); });
}

}  // namespace tilewise
