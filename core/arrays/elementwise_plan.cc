// Steps that make each element of their output from the operands' elements at its position.
#include "core/arrays/elementwise_plan.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise {
namespace {

constexpr int kMaxParts = 1000;

// The layout of the matrix that the operand is a view of, turned with it.
Layout LayoutOf(const Distribution& operand) {
  if (operand.rows.spread == Spread::kWorld) return Layout::kTall;
  if (operand.cols.spread == Spread::kWorld) return Layout::kWide;
  return operand.rows.spread == Spread::kNone ? Layout::kReplicated : Layout::kGrid;
}

// A layout that leaves an operand of the output's size in place. A distributed one is better, since
// a replicated operand reaches it without travelling.
std::optional<Layout> RestingLayout(std::span<const PassOperand> operands, Shape shape,
                                    const PoolShape& pool) {
  std::optional<Layout> layout;
  for (const auto& [type, operand] : operands) {
    if (!Aligned(operand, pool.Distribute(shape, LayoutOf(operand)))) continue;
    layout = LayoutOf(operand);
    if (layout != Layout::kReplicated) break;
  }
  return layout;
}

absl::Status PlanFill(const v1::Fill& fill, Planner& planner) {
  ASSIGN_OR_RETURN(const ScalarType type, FromProto(fill.type()));
  planner.AllowAllTypes();
  RETURN_IF_ERROR(planner.Number("the value", fill.value(), type).status());
  RETURN_IF_ERROR(planner.Number("the diagonal", fill.diagonal(), type).status());
  return PlanPass(planner, {}, type, {fill.rows(), fill.cols()});
}

absl::Status PlanRandom(const v1::Random& random, Planner& planner) {
  ASSIGN_OR_RETURN(const ScalarType type, FromProto(random.type()));
  if (!v1::Law_IsValid(random.law())) {
    return absl::InvalidArgumentError(absl::StrCat(random.law(), " is not a known law"));
  }
  return PlanPass(planner, {}, type, {random.rows(), random.cols()});
}

absl::Status PlanTriangle(const v1::TakeTriangle& triangle, Planner& planner) {
  planner.AllowAllTypes();
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", triangle.a()));
  const PassOperand operand{a.type, a.distribution};
  return PlanPass(planner, {&operand, 1}, a.type, a.shape());
}

absl::Status PlanConcatenate(const v1::Concatenate& concatenate, Planner& planner) {
  if (concatenate.axis() != 0 && concatenate.axis() != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("the axis is ", concatenate.axis(), "; it must be 0 or 1"));
  }
  if (concatenate.parts().empty() || concatenate.parts_size() > kMaxParts) {
    return absl::InvalidArgumentError(
        absl::StrCat("there are ", concatenate.parts_size(), " parts; give from 1 to ", kMaxParts));
  }
  planner.AllowAllTypes();
  const Cut cut = concatenate.axis() == 0 ? Cut::kRows : Cut::kCols;
  const Cut other = concatenate.axis() == 0 ? Cut::kCols : Cut::kRows;
  std::vector<PlannedOperand> parts;
  Index extent = 0;
  for (const v1::Operand& message : concatenate.parts()) {
    const std::string label = absl::StrCat("part ", parts.size());
    ASSIGN_OR_RETURN(const PlannedOperand part, planner.OperandOfSameType(label, message));
    parts.push_back(part);
    if (Extent(part.shape(), other) != Extent(parts[0].shape(), other)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "part 0 is ", ToString(parts[0].shape()), " but ", label, " is ", ToString(part.shape()),
          "; they must have the same number of ", other == Cut::kRows ? "rows" : "columns"));
    }
    extent += Extent(part.shape(), cut);
  }
  const auto size = [&](const PlannedOperand& part) { return Extent(part.shape(), cut); };
  const PlannedOperand& largest = *std::ranges::max_element(parts, {}, size);
  std::optional<Layout> layout = LayoutOf(largest.distribution);
  if (layout == Layout::kReplicated || 2 * size(largest) <= extent) layout.reset();
  const Shape shape = PanelRect(largest.shape(), cut, 0, extent).shape();
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(largest.type, shape, layout));
  Index first = 0;
  Index received = 0;
  for (const PlannedOperand& part : parts) {
    const Distribution place = output.Sub(PanelRect(shape, cut, first, size(part)));
    const Cost cost = CopyCost(part.distribution, place);
    planner.AddPhase(part.type, cost);
    received += cost.received;
    first += size(part);
  }
  planner.SetAlgorithm(received == 0 ? "local" : "redistribute", output, 0);
  planner.AllowHostMatrices();
  return absl::OkStatus();
}

using Table = OperationTable<Planner>;
const bool kRegistered = Table::Add(PlanFill) && Table::Add(PlanRandom) &&
                         Table::Add(PlanTriangle) && Table::Add(PlanConcatenate);

}  // namespace

absl::Status PlanPass(Planner& planner, std::span<const PassOperand> operands, ScalarType type,
                      Shape shape) {
  ASSIGN_OR_RETURN(const Distribution output,
                   planner.AddOutput(type, shape, RestingLayout(operands, shape, planner.pool())));
  const CopyStrategy pass = ChoosePass(operands, output, planner.pool().device);
  planner.SetAlgorithm(pass.cost.received == 0 ? "local" : "redistribute", output,
                       pass.panel_width);
  planner.AddPhase(kBytes, pass.cost);
  planner.AllowHostMatrices();
  if (!operands.empty()) planner.AddFlops(type, static_cast<double>(shape.elements()));
  return absl::OkStatus();
}

}  // namespace tilewise
