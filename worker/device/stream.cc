#include "worker/device/stream.h"

#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/strings/str_format.h"
#include "worker/device/array_kernels.h"
#include "worker/device/kernels.h"

namespace tilewise {
namespace {

// The shape of a vector of `length` elements that lies as `vector` does.
Shape Along(ConstView vector, Index length) {
  return vector.cols == 1 && vector.rows == length ? Shape{length, 1} : Shape{1, length};
}

absl::Status CheckRuns(const char* axis, std::span<const Run> runs, Index from, Index to) {
  for (const Run& run : runs) {
    if (run.from < 0 || run.to < 0 || run.length < 0 || run.from > from - run.length ||
        run.to > to - run.length) {
      return absl::InternalError(
          absl::StrFormat("copy: a run of %d %s from %d of %d to %d of %d is out of range",
                          run.length, axis, run.from, from, run.to, to));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Stream::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

void Stream::Fail(absl::Status error) {
  if (error.ok()) return;
  const std::lock_guard lock(mutex_);
  status_.Update(std::move(error));
}

TensorKernels& Stream::tensor() { LOG(FATAL) << "this device has no products in integers"; }

void Stream::RunOnHost(std::initializer_list<ConstView*> inputs,
                       std::initializer_list<View*> outputs,
                       absl::FunctionRef<void(Stream&)> work) {
  if (!host_) return Fail(absl::InternalError("a default kernel needs a CPU stream"));
  std::vector<std::vector<std::byte>> copies;
  const auto fetch = [&](auto* view) {
    if (view->empty()) return;
    const View copy =
        View::Packed(copies.emplace_back(view->bytes()).data(), view->type, view->shape());
    CopyToHost(std::exchange(*view, copy), copy);
  };
  std::vector<View> homes;
  for (ConstView* input : inputs) fetch(input);
  // A kernel may read its outputs, or write only a part of them.
  for (View* output : outputs) {
    homes.push_back(*output);
    fetch(output);
  }
  if (!Synchronize().ok()) return;
  work(*host_);
  Fail(host_->Synchronize());
  for (auto home = homes.begin(); const View* output : outputs) CopyToDevice(*output, *home++);
  Fail(Synchronize());
}

bool Stream::Matches(const char* kernel, ScalarType type, Shape expected, ConstView view) {
  if (view.type == type && view.shape() == expected) return true;
  Fail(absl::InternalError(absl::StrFormat("%s: an operand is %s %s but must be %s %s", kernel,
                                           ToString(view.shape()), Name(view.type),
                                           ToString(expected), Name(type))));
  return false;
}

bool Stream::Admit(const char* kernel, ScalarType type, Shape expected, ConstView output) {
  return Matches(kernel, type, expected, output) && !output.empty() && status().ok();
}

void Stream::Transfer(ConstView from, View to) {
  if (!Admit("copy", from.type, from.shape(), to)) return;
  if (from.packed() && to.packed()) {
    transfers().CopyBytes(from.data, to.data, from.bytes());
  } else {
    transfers().CopyStrided(from, to);
  }
}

void Stream::CopyToDevice(const void* host, void* to, int64_t bytes) { Copy(host, to, bytes); }

void Stream::CopyToHost(const void* from, void* host, int64_t bytes) { Copy(from, host, bytes); }

void Stream::Copy(const void* from, void* to, int64_t bytes) {
  if (bytes > 0 && status().ok()) transfers().CopyBytes(from, to, bytes);
}

void Stream::CopyToDevice(ConstView host, View to) { Transfer(host, to); }

void Stream::CopyToHost(ConstView from, View host) { Transfer(from, host); }

void Stream::Memset(void* to, uint8_t value, int64_t bytes) {
  if (bytes > 0 && status().ok()) transfers().Memset(to, value, bytes);
}

void Stream::Fill(Coefficient value, View to) {
  if (to.empty() || !status().ok()) return;
  elements().Fill(Rounded(value, to.type), to);
}

void Stream::Copy(Op op, ConstView from, View to) {
  if (IsFloating(from.type)) return Axpby(1, op, from, 0, to);
  if (!Admit("copy", from.type, Apply(op, from.shape()), to)) return;
  arrays().Evaluate(Elements::Of(from, op), to);
}

void Stream::Axpby(Coefficient alpha, Op op, ConstView from, Coefficient beta, View to) {
  if (!Admit("axpby", from.type, Apply(op, from.shape()), to)) return;
  alpha = Rounded(alpha, to.type);
  beta = Rounded(beta, to.type);
  if (alpha == 0.0) return Scale(beta, to);
  if (alpha == 1.0 && beta == 0.0 && op == Op::kNone) {
    if (from.data == to.data) return;
    if (from.packed() && to.packed()) return Copy(from.data, to.data, to.bytes());
  }
  elements().Axpby(alpha, Simplest(op, to.type), from, beta, to);
}

void Stream::Scale(Coefficient beta, View view) {
  if (Rounded(beta, view.type) == 0.0) return Fill(0, view);
  Axpby(beta, Op::kNone, view, 0, view);
}

void Stream::Conjugate(View view) {
  if (IsComplex(view.type) && !view.empty() && status().ok()) elements().Conjugate(view);
}

void Stream::Convert(ConstView from, View to) {
  if (from.type == to.type) return Copy(Op::kNone, from, to);
  if (!Admit("convert", to.type, from.shape(), to)) return;
  const Program converting = Program::Converting(from.type, to.type);
  arrays().Evaluate({&converting, to.shape(), 1, {Strided::Of(from)}}, to);
}

void Stream::CopyRuns(ConstView from, View to, std::span<const Run> rows, std::span<const Run> cols,
                      bool accumulate) {
  if (rows.empty() || cols.empty()) return;
  Fail(CheckRuns("rows", rows, from.rows, to.rows));
  Fail(CheckRuns("columns", cols, from.cols, to.cols));
  if (!Admit("copy", from.type, to.shape(), to) || from.empty()) return;
  if (rows.size() == 1 && cols.size() == 1) {
    const Run& row = rows.front();
    const Run& col = cols.front();
    const ConstView source = from.Sub({row.from, col.from, row.length, col.length});
    const View target = to.Sub({row.to, col.to, row.length, col.length});
    return accumulate ? Axpby(1, Op::kNone, source, 1, target) : Copy(Op::kNone, source, target);
  }
  // A back end's own kernel has only the floating types, but copies any bits. The default takes one
  // block at a time.
  if (to.type == ScalarType::kInt64) from.type = to.type = ScalarType::kFloat64;
  if (!IsFloating(to.type)) return elements().ElementKernels::CopyRuns(from, to, rows, cols, false);
  elements().CopyRuns(from, to, rows, cols, accumulate);
}

// BLAS libraries differ in what they read when a coefficient or a size is 0, so those cases never
// reach them.
void Stream::Gemm(Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b, Coefficient beta,
                  View c, Math math) {
  const auto [m, k] = Apply(op_a, a.shape());
  if (!Matches("gemm", a.type, Apply(op_b, {k, c.cols}), b)) return;
  if (!Admit("gemm", a.type, {m, c.cols}, c)) return;
  alpha = Rounded(alpha, c.type);
  beta = Rounded(beta, c.type);
  op_a = Simplest(op_a, c.type);
  op_b = Simplest(op_b, c.type);
  if (alpha == 0.0 || k == 0) return Scale(beta, c);
  if (c.cols == 1 && op_b != Op::kAdjoint) return blas().Gemv(op_a, alpha, a, b, beta, c);
  if (c.rows == 1 && op_a != Op::kAdjoint && op_b != Op::kAdjoint) {
    // cᵀ = α·op(B)ᵀ·aᵀ + β·cᵀ
    return blas().Gemv(op_b == Op::kNone ? Op::kTranspose : Op::kNone, alpha, b, a, beta, c);
  }
  if (math == Math::kTf32) return blas().GemmTf32(op_a, op_b, alpha, a, b, beta, c);
  blas().Gemm(op_a, op_b, alpha, a, b, beta, c);
}

void Stream::Gemv(Op op, Coefficient alpha, ConstView a, ConstView x, Coefficient beta, View y) {
  const auto [m, k] = Apply(op, a.shape());
  if (!Matches("gemv", a.type, Along(x, k), x) || !Admit("gemv", a.type, Along(y, m), y)) return;
  alpha = Rounded(alpha, y.type);
  if (alpha == 0.0 || k == 0) return Scale(beta, y);
  blas().Gemv(Simplest(op, y.type), alpha, a, x, Rounded(beta, y.type), y);
}

bool Stream::AdmitTriangular(const char* kernel, Side side, Coefficient alpha, ConstView a,
                             View b) {
  const Index order = side == Side::kLeft ? b.rows : b.cols;
  if (!Matches(kernel, b.type, {order, order}, a) || b.empty() || !status().ok()) return false;
  if (Rounded(alpha, b.type) != 0.0) return true;
  Fill(0, b);
  return false;
}

void Stream::Trmm(Side side, Uplo uplo, Op op, Diag diag, Coefficient alpha, ConstView a, View b) {
  if (!AdmitTriangular("trmm", side, alpha, a, b)) return;
  blas().Trmm({side, uplo, Simplest(op, b.type), diag}, Rounded(alpha, b.type), a, b);
}

void Stream::Trsm(Side side, Uplo uplo, Op op, Diag diag, Coefficient alpha, ConstView a, View b) {
  if (!AdmitTriangular("trsm", side, alpha, a, b)) return;
  blas().Trsm({side, uplo, Simplest(op, b.type), diag}, Rounded(alpha, b.type), a, b);
}

void Stream::RankK(Uplo uplo, Op op_a, Op op_b, Coefficient alpha, ConstView a, Coefficient beta,
                   View c) {
  alpha = Rounded(alpha, c.type);
  beta = Rounded(beta, c.type);
  if ((op_a == Op::kNone) == (op_b == Op::kNone)) {
    return Fail(absl::InternalError("rank-k update: exactly one factor must be transposed"));
  }
  if ((op_a == Op::kAdjoint || op_b == Op::kAdjoint) && (alpha.imag() != 0 || beta.imag() != 0)) {
    return Fail(absl::InternalError("rank-k update: a Hermitian result needs real α and β"));
  }
  const auto [n, k] = Apply(op_a, a.shape());
  if (!Admit("rank-k update", a.type, {n, n}, c)) return;
  if (alpha != 0.0 && k > 0) {
    return blas().RankK(uplo, Simplest(op_a, c.type), Simplest(op_b, c.type), alpha, a, beta, c);
  }
  for (Index j = 0; j < n; ++j) {
    Scale(beta, c.Sub(uplo == Uplo::kUpper ? Rect{0, j, j + 1, 1} : Rect{j, j, n - j, 1}));
  }
}

}  // namespace tilewise
