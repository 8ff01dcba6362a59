// Steps that make each element of their output from the operands' elements at its position.
#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/arrays/passes.h"
#include "core/plan/planner.h"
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
std::optional<Layout> RestingLayout(const std::vector<Distribution>& operands, Shape shape,
                                    const PoolShape& pool) {
  std::optional<Layout> layout;
  for (const Distribution& operand : operands) {
    if (!Aligned(operand, pool.Distribute(shape, LayoutOf(operand)))) continue;
    layout = LayoutOf(operand);
    if (layout != Layout::kReplicated) break;
  }
  return layout;
}

absl::Status PlanPass(Planner& planner, ScalarType type, const std::vector<Distribution>& operands,
                      ScalarType output_type, Shape shape) {
  ASSIGN_OR_RETURN(
      const Distribution output,
      planner.AddOutput(output_type, shape, RestingLayout(operands, shape, planner.pool())));
  const CopyStrategy pass = ChoosePass(operands, output, planner.pool().device);
  planner.SetAlgorithm(pass.cost.received == 0 ? "local" : "redistribute", output,
                       pass.panel_width);
  planner.AddPhase(type, pass.cost);
  planner.AllowHostMatrices();
  if (!operands.empty()) planner.AddFlops(output_type, static_cast<double>(shape.elements()));
  return absl::OkStatus();
}

// Returns the operands' type.
absl::StatusOr<ScalarType> PlanPair(const v1::Operand& first, const v1::Operand& second,
                                    Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", first));
  ASSIGN_OR_RETURN(const PlannedOperand b, planner.OperandOfSameType("B", second));
  Shape shape = a.shape();
  for (Index Shape::* size : {&Shape::rows, &Shape::cols}) {
    if (shape.*size == 1) {
      shape.*size = b.shape().*size;
    } else if (b.shape().*size != 1 && b.shape().*size != shape.*size) {
      return absl::InvalidArgumentError(
          absl::StrCat("A is ", ToString(a.shape()), " and B is ", ToString(b.shape()),
                       ", which do not broadcast; each size must be the other's, or 1"));
    }
  }
  RETURN_IF_ERROR(PlanPass(planner, a.type, {a.distribution, b.distribution}, a.type, shape));
  return a.type;
}

absl::Status PlanFill(const v1::Fill& fill, Planner& planner) {
  ASSIGN_OR_RETURN(const ScalarType type, FromProto(fill.type()));
  RETURN_IF_ERROR(planner.Number("the value", fill.value(), type).status());
  RETURN_IF_ERROR(planner.Number("the diagonal", fill.diagonal(), type).status());
  return PlanPass(planner, type, {}, type, {fill.rows(), fill.cols()});
}

absl::Status PlanRandom(const v1::Random& random, Planner& planner) {
  ASSIGN_OR_RETURN(const ScalarType type, FromProto(random.type()));
  if (!v1::Law_IsValid(random.law())) {
    return absl::InvalidArgumentError(absl::StrCat(random.law(), " is not a known law"));
  }
  return PlanPass(planner, type, {}, type, {random.rows(), random.cols()});
}

absl::Status PlanCombine(const v1::Combine& combine, Planner& planner) {
  ScalarType type{};
  if (combine.has_b()) {
    ASSIGN_OR_RETURN(type, PlanPair(combine.a(), combine.b(), planner));
  } else if (combine.has_beta() && FromProto(combine.beta()) != 1.0) {
    return absl::InvalidArgumentError(
        "beta scales B, which is missing; give B, or scale A with alpha and leave beta out");
  } else {
    ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", combine.a()));
    type = a.type;
    RETURN_IF_ERROR(PlanPass(planner, type, {a.distribution}, type, a.shape()));
  }
  RETURN_IF_ERROR(planner.Number("alpha", combine.alpha(), type).status());
  RETURN_IF_ERROR(planner.Number("beta", combine.beta(), type).status());
  return planner.Number("gamma", combine.gamma(), type).status();
}

absl::Status PlanElementProduct(const v1::MultiplyElements& product, Planner& planner) {
  return PlanPair(product.a(), product.b(), planner).status();
}

absl::Status PlanQuotient(const v1::DivideElements& quotient, Planner& planner) {
  return PlanPair(quotient.a(), quotient.b(), planner).status();
}

absl::Status PlanMap(const v1::Map& map, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", map.a()));
  const v1::Function function = map.function();
  if (function == v1::FUNCTION_UNSPECIFIED) {
    return absl::InvalidArgumentError("the function is missing; give one, such as FUNCTION_ABS");
  }
  if (!v1::Function_IsValid(function)) {
    return absl::InvalidArgumentError(absl::StrCat(function, " is not a known function"));
  }
  const bool real = function == v1::FUNCTION_REAL || function == v1::FUNCTION_IMAG ||
                    function == v1::FUNCTION_ABS;
  return PlanPass(planner, a.type, {a.distribution}, real ? RealType(a.type) : a.type, a.shape());
}

absl::Status PlanTriangle(const v1::TakeTriangle& triangle, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", triangle.a()));
  return PlanPass(planner, a.type, {a.distribution}, a.type, a.shape());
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
                         Table::Add(PlanCombine) && Table::Add(PlanElementProduct) &&
                         Table::Add(PlanQuotient) && Table::Add(PlanMap) &&
                         Table::Add(PlanTriangle) && Table::Add(PlanConcatenate);

}  // namespace
}  // namespace tilewise
