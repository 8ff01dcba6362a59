#include "worker/linalg/householder/basis.h"

#include <utility>

#include "core/householder/blocking.h"
#include "core/status_macros.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/householder/local.h"
#include "worker/linalg/householder/qr.h"

namespace tilewise {
namespace {

// The rows of C that a block at `place` acts on.
DistView Beside(Rect place, const DistView& c) {
  return c.Sub({place.row, 0, place.rows, c.shape().cols});
}

}  // namespace

absl::StatusOr<Basis> Basis::Allocate(Context& ctx, ScalarType type, const Distribution& layout) {
  Basis basis(ctx);
  ASSIGN_OR_RETURN(basis.factored_, ctx.Allocate(type, layout));
  return basis;
}

DistView Basis::Room(Index cols) const {
  return factored().Sub({0, size_, factored().shape().rows, cols});
}

void Basis::Clear() {
  blocks_.clear();
  size_ = 0;
}

absl::Status Basis::Append(const ConstDistView& block) {
  RETURN_IF_ERROR(Copy(*ctx_, {block}, Room(block.shape().cols)));
  return Extend(block.shape().cols);
}

absl::Status Basis::Extend(Index cols) {
  for (const Block& block : blocks_) {
    RETURN_IF_ERROR(ApplyQ(*ctx_, ReflectorsOf(block), Side::kLeft, Op::kAdjoint,
                           Beside(block.place, Room(cols))));
  }
  const ScalarType type = factored().type();
  const Rect place = FromDiagonal(factored().shape(), size_, cols);
  ASSIGN_OR_RETURN(const Scratch tau, ctx_->Allocate(type, Shape{cols, 1}));
  ASSIGN_OR_RETURN(Scratch factors, ctx_->Allocate(type, BlockFactorsShape(ctx_->pool(), cols)));
  RETURN_IF_ERROR(Qr(*ctx_, factored().Sub(place), tau.local(), factors.local()).status());
  blocks_.push_back({place, std::move(factors)});
  size_ += cols;
  return absl::OkStatus();
}

absl::Status Basis::Latest(const DistView& columns) const {
  const Index cols = columns.shape().cols;
  if (blocks_.size() == 1 && cols == size_) return FormQ(*ctx_, ReflectorsOf(blocks_[0]), columns);
  ctx_->stream().Fill(0, columns.local);
  FillDiagonal(*ctx_, 1, columns.Sub({size_ - cols, 0, cols, cols}));
  return Expand(columns);
}

absl::Status Basis::Expand(const DistView& c) const {
  const Block& last = blocks_.back();
  RETURN_IF_ERROR(ExpandByQ(*ctx_, ReflectorsOf(last), Side::kLeft, Beside(last.place, c)));
  for (auto block = blocks_.rbegin() + 1; block != blocks_.rend(); ++block) {
    RETURN_IF_ERROR(
        ApplyQ(*ctx_, ReflectorsOf(*block), Side::kLeft, Op::kNone, Beside(block->place, c)));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<double>> Basis::Signs() const {
  ASSIGN_OR_RETURN(const std::vector<Coefficient> diagonal,
                   DownloadDiagonal(*ctx_, factored().Sub({0, 0, size_, size_})));
  std::vector<double> signs;
  signs.reserve(diagonal.size());
  for (const Coefficient entry : diagonal) signs.push_back(entry.real() < 0 ? -1 : 1);
  return signs;
}

Reflectors Basis::ReflectorsOf(const Block& block) const {
  return {{factored().Sub(block.place)}, block.factors.local()};
}

}  // namespace tilewise
