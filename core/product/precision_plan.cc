#include "core/product/precision_plan.h"

#include <algorithm>

#include "core/product/emulation.h"

namespace tilewise {
namespace {

// Why the products run natively, or nothing.
std::string_view Obstacle(const Planner& planner, Precision asked, ScalarType type,
                          ProductSizes largest, Accuracy accuracy) {
  if (asked.changes_accuracy() && accuracy == Accuracy::kFull) {
    return "a solver keeps its type's accuracy";
  }
  if (asked.bits > 0) return {};
  if (!planner.pool().device.tensor_cores)
    return "this device has no tensor cores, so native is faster";
  if (asked.mode == Precision::Mode::kTf32) {
    return RealType(type) == ScalarType::kFloat32 ? "" : "tf32 is for float32 and complex64";
  }
  return EmulationPays(type, largest, UsualSystem(type)) ? "" : "native is faster at this size";
}

}  // namespace

void PlanPrecision(Planner& planner, ScalarType type, ProductSizes largest, Accuracy accuracy) {
  const Precision asked = FromProto(planner.step().precision());
  if (asked.mode == Precision::Mode::kNative) return;
  planner.plan().set_precision_note(Obstacle(planner, asked, type, largest, accuracy));
  if (!planner.plan().precision_note().empty()) return;
  *planner.plan().mutable_precision() = planner.step().precision();
  if (asked.mode != Precision::Mode::kEmulated) return;
  const ProductSizes tile = LargestEmulatedTile(largest);
  const ResidueSystem& most = *(asked.bits > 0 ? SystemForBits(type, 2 * asked.bits, tile.k)
                                               : SystemForAccuracy(type, kLeastOverlap));
  PlanResidues(planner, largest, tile, std::ssize(most.planes));
}

void PlanUpdatePrecision(Planner& planner, ScalarType type, const Distribution& matrix,
                         Accuracy accuracy) {
  // A block of reflectors sums along either side, and a panel may be wider than a rank's share.
  const auto [rows, cols] = matrix.MaxLocalShape();
  const Index widest = std::max(matrix.rows.block, planner.pool().device.panel_width());
  const Index edge = std::max({rows, cols, std::min(widest, matrix.rows.size + matrix.cols.size)});
  PlanPrecision(planner, type, {edge, edge, edge}, accuracy);
}

void PlanResidues(Planner& planner, ProductSizes lines, ProductSizes tile, int planes) {
  const int64_t described = LineWorkspace(lines) * SizeOf(ScalarType::kFloat64);
  planner.AddHeldBytes(described);
  planner.AddHostBytes(described);
  // Small tiles are slow, so the residues may push a little out of a full device.
  const PoolShape& pool = planner.pool();
  const int64_t least = planner.Overflows(0)
                            ? pool.memory_bytes / 16
                            : std::min(pool.memory_bytes / 16, planner.RoomBytes() / 2);
  const int64_t bytes =
      ResidueBudget(tile, planes, std::max(least, planner.SpareBytes() / 2), pool.device);
  planner.plan().set_residue_bytes_per_rank(bytes);
  planner.AddHeldBytes(bytes);
}

}  // namespace tilewise
