#include "core/product/precision_plan.h"

#include <algorithm>

#include "core/plan/step_traits.h"
#include "core/product/emulation.h"

namespace tilewise {
namespace {

// Smaller tiles lose what emulation gains.
constexpr Shape kLeastDefaultTile{4096, 1024};

bool IsDefault(const Planner& planner) {
  return planner.step().precision().mode() == v1::PRECISION_MODE_UNSPECIFIED;
}

// The default wants a clear gain. For an ambiguous step it wants so much that a replay, with the
// rates measured again, still emulates.
double MostTimeRatio(const Planner& planner) {
  if (!IsDefault(planner)) return 1;
  return IsAmbiguous(planner.step()) ? 0.8 : 0.95;
}

// Why the products run natively, or nothing.
std::string_view Obstacle(const Planner& planner, Precision asked, ScalarType type,
                          ProductSizes typical, Accuracy accuracy) {
  if (asked.changes_accuracy() && accuracy == Accuracy::kFull) {
    return "a solver keeps its type's accuracy";
  }
  if (asked.bits > 0) return {};
  if (!planner.pool().device.tensor_cores)
    return "this device has no tensor cores, so native is faster";
  if (asked.mode == Precision::Mode::kTf32) {
    return RealType(type) == ScalarType::kFloat32 ? "" : "tf32 is for float32 and complex64";
  }
  return WouldEmulate(planner, type, typical) ? "" : "native is faster at this size";
}

int MostPlanes(ScalarType type) {
  return static_cast<int>(SystemForAccuracy(type, kLeastOverlap)->planes.size());
}

void PlanDefault(Planner& planner, ScalarType type, ProductSizes largest, ProductSizes typical) {
  if (!WouldEmulate(planner, type, typical)) return;
  const int64_t described = LineWorkspace(largest) * SizeOf(ScalarType::kFloat64);
  const int64_t spare = planner.UnusedBytes() / 2 - described;
  const ProductSizes tile = LargestEmulatedTile(largest);
  const ProductSizes least{std::min(tile.m, kLeastDefaultTile.rows),
                           std::min(tile.n, kLeastDefaultTile.cols), tile.k};
  if (spare < ResidueBytes(least, MostPlanes(type))) {
    return planner.plan().set_precision_note("emulation would be faster, but memory is short");
  }
  const int64_t bytes = ResidueBudget(tile, MostPlanes(type), spare, planner.pool().device);
  *planner.plan().mutable_precision() = ToProto(Precision::Emulated());
  planner.plan().set_residue_bytes_per_rank(bytes);
  planner.AddHeldBytes(described + bytes);
}

}  // namespace

bool WouldEmulate(const Planner& planner, ScalarType type, ProductSizes sizes) {
  if (!planner.pool().device.tensor_cores) return false;
  const Precision asked = FromProto(planner.step().precision());
  if (asked.bits > 0) return true;
  const bool wanted = IsDefault(planner) ? RealType(type) == ScalarType::kFloat64
                                         : asked.mode == Precision::Mode::kEmulated;
  return wanted && sizes.k >= kLeastEmulatedDepth &&
         EmulatedTimeRatio(planner.pool().rates, type, sizes, UsualSystem(type)) <
             MostTimeRatio(planner);
}

void PlanPrecision(Planner& planner, ScalarType type, ProductSizes largest, ProductSizes typical,
                   Accuracy accuracy) {
  if (IsDefault(planner)) return PlanDefault(planner, type, largest, typical);
  const Precision asked = FromProto(planner.step().precision());
  if (asked.mode == Precision::Mode::kNative) return;
  planner.plan().set_precision_note(Obstacle(planner, asked, type, typical, accuracy));
  if (!planner.plan().precision_note().empty()) return;
  *planner.plan().mutable_precision() = planner.step().precision();
  if (asked.mode != Precision::Mode::kEmulated) return;
  const ProductSizes tile = LargestEmulatedTile(largest);
  PlanResidues(planner, largest, tile,
               asked.bits > 0 ? std::ssize(SystemForBits(type, 2 * asked.bits, tile.k)->planes)
                              : MostPlanes(type));
}

void PlanUpdatePrecision(Planner& planner, ScalarType type, const Distribution& matrix,
                         Accuracy accuracy, Index width) {
  // A block of reflectors sums along either side, and a panel may be wider than a rank's share.
  const auto [rows, cols] = matrix.MaxLocalShape();
  const Index usual = planner.pool().device.panel_width();
  const Index widest = std::max(matrix.rows.block, usual);
  const Index edge = std::max({rows, cols, std::min(widest, matrix.rows.size + matrix.cols.size)});
  PlanPrecision(planner, type, {edge, edge, edge}, TypicalUpdate(matrix, width > 0 ? width : usual),
                accuracy);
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
