// Orthonormal columns that grow block by block, by left-looking QR. They are kept as reflectors, so
// they stay orthonormal however the blocks depend on one another.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "worker/linalg/householder/apply_q.h"

namespace tilewise {

// Collective. It must not outlive its context.
class Basis {
 public:
  // `layout` is not wide, and has room for all blocks.
  static absl::StatusOr<Basis> Allocate(Context& ctx, ScalarType type, const Distribution& layout);

  Index size() const { return size_; }
  bool full() const { return size_ == factored().shape().cols; }
  // The blocks so far are Q·R, with R on top of this matrix.
  const DistView& factored() const { return factored_.view(); }
  // Where the next block goes. It may be used for anything until then.
  DistView Room(Index cols) const;

  void Clear();
  absl::Status Append(const ConstDistView& block);
  // The same for a block that is in its Room().
  absl::Status Extend(Index cols);
  // `columns` = the last columns of Q.
  absl::Status Latest(const DistView& columns) const;
  // C = Q·C, for a C that is zero beyond its first size() rows.
  absl::Status Expand(const DistView& c) const;
  // Those of R's diagonal, which is real.
  absl::StatusOr<std::vector<double>> Signs() const;

 private:
  struct Block {
    Rect place;
    Scratch factors;
  };

  explicit Basis(Context& ctx) : ctx_(&ctx) {}
  Reflectors ReflectorsOf(const Block& block) const;

  Context* ctx_;
  Scratch factored_;
  std::vector<Block> blocks_;
  Index size_ = 0;
};

}  // namespace tilewise
