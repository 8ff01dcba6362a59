// Cyclic BLAS, one column at a time. Indices are positions in the window.
#include "worker/device/cpu/cyclic.h"

#include <algorithm>
#include <vector>

namespace tilewise {
namespace {

template <Scalar T>
class Routine {
 public:
  explicit Routine(const CyclicCall& call)
      : call_(call), count_(call.ring.size()), first_(call.ring.Slot(0)) {}

  void Run() {
    if (call_.zero_pivot) FindZeroPivot();
    if (call_.result.empty()) return;
    x_.resize(count_);
    sum_.resize(count_);
    for (Index col = 0; col < ColumnCount(call_.result, call_.ring); ++col) {
      if (call_.alpha != 0.0) {
        for (Index i = 0; i < count_; ++i) x_[i] = At(call_.x, i, col);
        Evaluate();
      }
      Store(col);
    }
  }

 private:
  Index Slot(Index i) const {
    return first_ + i < call_.ring.slots ? first_ + i : first_ + i - call_.ring.slots;
  }
  auto& At(const auto& view, Index i, Index col) const {
    return view.template as<T>()[Slot(i) * SlotStride(view, call_.ring) + col * view.ld];
  }
  T A(Index i, Index j) const { return call_.a.as<T>()[Slot(i) + Slot(j) * call_.a.ld]; }
  // Of op(A) or op(a).
  T Diagonal(Index i) const {
    const T value = TakesMatrix(call_.routine) ? A(i, i) : At(call_.a, i, 0);
    return call_.adjoint ? Conjugate(value) : value;
  }

  void FindZeroPivot() const {
    for (Index i = count_ - 1; i >= 0; --i) {
      if (Diagonal(i) == T{0}) *call_.zero_pivot = i;
    }
  }

  // Both go down the first `rows` of A's column j.
  void AddColumn(Index j, Index rows, T factor, std::vector<T>& to) const {
    for (Index i = 0; i < rows; ++i) to[i] += A(i, j) * factor;
  }
  T DotColumn(Index j, Index rows, const std::vector<T>& with) const {
    T dot = 0;
    for (Index i = 0; i < rows; ++i) dot += Conjugate(A(i, j)) * with[i];
    return dot;
  }

  void Evaluate() {
    switch (call_.routine) {
      case CyclicRoutine::kAxpby:
        sum_ = x_;
        return;
      case CyclicRoutine::kDmv:
        for (Index i = 0; i < count_; ++i) sum_[i] = Diagonal(i) * x_[i];
        return;
      case CyclicRoutine::kDsv:
        for (Index i = 0; i < count_; ++i) sum_[i] = x_[i] / Diagonal(i);
        return;
      case CyclicRoutine::kTrsv:
        return Trsv();
      case CyclicRoutine::kGemv:
        return Gemv();
      case CyclicRoutine::kHemv:
        return Hemv();
    }
  }

  void Trsv() {
    if (call_.adjoint) {
      for (Index j = 0; j < count_; ++j) sum_[j] = (x_[j] - DotColumn(j, j, sum_)) / Diagonal(j);
      return;
    }
    for (Index j = count_ - 1; j >= 0; --j) {
      sum_[j] = x_[j] / Diagonal(j);
      AddColumn(j, j, -sum_[j], x_);
    }
  }

  void Gemv() {
    if (call_.adjoint) {
      for (Index j = 0; j < count_; ++j) sum_[j] = DotColumn(j, count_, x_);
      return;
    }
    std::ranges::fill(sum_, T{0});
    for (Index j = 0; j < count_; ++j) AddColumn(j, count_, x_[j], sum_);
  }

  void Hemv() {
    for (Index j = 0; j < count_; ++j) {
      sum_[j] = DotColumn(j, j, x_) + std::real(A(j, j)) * x_[j];
      AddColumn(j, j, x_[j], sum_);
    }
  }

  // A real factor scales each part by itself: (∞ + i)·(1 + 0i) would be ∞ + NaN·i.
  static T Scaled(Coefficient factor, T value) {
    if (factor.imag() == 0) return static_cast<Real<T>>(factor.real()) * value;
    return Narrow<T>(factor) * value;
  }

  void Store(Index col) const {
    for (Index i = 0; i < count_; ++i) {
      T value = call_.alpha == 0.0 ? T{0} : Scaled(call_.alpha, sum_[i]);
      if (call_.beta != 0.0) value += Scaled(call_.beta, At(call_.y, i, col));
      At(call_.result, i, col) = value;
    }
    if (call_.y.data == call_.result.data) return;
    for (Index i = count_; i < call_.ring.slots; ++i) {
      At(call_.result, i, col) = call_.y.empty() ? T{0} : At(call_.y, i, col);
    }
  }

  const CyclicCall& call_;
  const Index count_;
  const Index first_;
  std::vector<T> x_;
  std::vector<T> sum_;
};

}  // namespace

void CpuCyclic::RunApply(const CyclicCall& call) {
  Dispatch(call.result.type, [&]<Scalar T>() { Routine<T>(call).Run(); });
}

}  // namespace tilewise
