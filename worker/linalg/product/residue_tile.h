// The memory in which one tile of a product goes through its residues.
#pragma once

#include "core/status_macros.h"
#include "worker/device/tensor_kernels.h"
#include "worker/linalg/context.h"

namespace tilewise {

// It hands out planes for any sizes up to the tile's. Those of A, of B and of the sums are apart.
class ResidueTile {
 public:
  // As much of `most` as the context's budget holds.
  static absl::StatusOr<ResidueTile> Allocate(Context& ctx, ProductSizes most, int planes) {
    ResidueTile tile;
    tile.sizes_ = FitTile(most, planes, ctx.arithmetic().residue_bytes);
    tile.planes_ = planes;
    const Index words = ResidueBytes(tile.sizes_, planes) / SizeOf(ScalarType::kFloat32);
    ASSIGN_OR_RETURN(tile.memory_, ctx.Allocate(ScalarType::kFloat32, Shape{words, 1}));
    return tile;
  }

  const ProductSizes& sizes() const { return sizes_; }
  BytePlanes Left(Index rows, Index length) const {
    return {reinterpret_cast<int8_t*>(memory_.local().data), rows, length, planes_};
  }
  BytePlanes Right(Index cols, Index length) const {
    return {End(Left(sizes_.m, sizes_.k)), cols, length, planes_};
  }
  SumPlanes Sums(Index rows, Index cols) const {
    return {reinterpret_cast<int32_t*>(End(Right(sizes_.n, sizes_.k))), rows, cols, planes_};
  }

 private:
  static int8_t* End(const BytePlanes& bytes) {
    return bytes.data + bytes.planes * bytes.plane_bytes();
  }

  ProductSizes sizes_;
  int planes_ = 0;
  Scratch memory_;
};

}  // namespace tilewise
