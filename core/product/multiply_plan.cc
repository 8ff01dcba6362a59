// Plans a Multiply step: as a general, Gram, streamed, converting or reproducible product.
#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "core/product/conversion_choice.h"
#include "core/product/emulation.h"
#include "core/product/gram_choice.h"
#include "core/product/grid_choice.h"
#include "core/product/host_windows.h"
#include "core/product/precision_plan.h"
#include "core/status_macros.h"
#include "core/verify/verify_plan.h"
#include "core/wire.h"

namespace tilewise {
namespace {

// Shorter sums spend most of an emulated product's time on its result.
constexpr Index kEmulatedDepth = 8192;
// Over PCIe 5.
constexpr double kHostToDeviceBytesPerSecond = 40e9;

class ProductPlanner {
 public:
  ProductPlanner(const ProductCase& product, Planner& planner)
      : product_(product),
        planner_(planner),
        pool_(planner.pool()),
        precision_(FromProto(planner.step().precision())),
        type_(product.type),
        a_(product.a),
        b_(product.b),
        c_(product.c),
        flops_(2 * static_cast<double>(c_.shape().elements()) * static_cast<double>(a_.cols.size)) {
  }

  // C is only scaled.
  void PlanEmpty() {
    planner_.SetAlgorithm(Name(Stationary::kC), c_, 1);
    planner_.AllowHostMatrices();
  }

  void PlanReproducible() {
    const ProductSizes share = LocalSizes(a_, b_, c_, Stationary::kC);
    const ProductSizes tile = LargestExactTile(share, pool_.device);
    // A window that starts elsewhere may give a rank one more block of an operand.
    const auto window = [&](const Axis& axis, Index most) {
      return std::min(axis.size, WindowHolding(axis, most) + pool_.block * pool_.grid.ranks());
    };
    const Index m = window(c_.rows, tile.m);
    const Index n = window(c_.cols, tile.n);
    const Index k = a_.cols.size;
    const Cost panels = GemmCost(a_.Sub({0, 0, m, k}), b_.Sub({0, 0, k, n}), c_.Sub({0, 0, m, n}),
                                 Stationary::kC, tile.k);
    // The operands travel once to be measured, and again for each window.
    const Index passes = 1 + CeilDiv(share.m + share.n, tile.m + tile.n);
    const auto received =
        static_cast<double>(GemmCost(a_, b_, c_, Stationary::kC, tile.k).received);
    planner_.SetAlgorithm("exact-residues", c_, tile.k);
    planner_.AddPhase(type_,
                      {static_cast<Index>(std::min(received * passes, 0x1p56)), panels.workspace});
    planner_.AddFlops(type_, flops_);
    planner_.AllowHostMatrices();
    if (precision_.bits > 0) *planner_.plan().mutable_precision() = planner_.step().precision();
    PlanResidues(planner_, share, tile, std::ssize(LargestSystem(IsComplex(type_)).planes));
  }

  // Returns false if the matrices would not fit on the device.
  bool PlanGram() {
    GramStrategy gram = ChooseGramStrategy(a_, c_, pool_.device);
    if (precision_.changes_accuracy()) {  // BLAS would compute the blocks on the diagonal natively
      gram.method = GramMethod::kFull;
      gram.cost = GramCost(a_, c_, gram.method, gram.panel_width, pool_.device);
    }
    if (Overflows(gram.cost)) return false;
    planner_.SetAlgorithm(Name(gram.method), gram.method == GramMethod::kPanels ? c_ : a_,
                          gram.panel_width);
    planner_.AddPhase(type_, gram.cost);
    const Index n = c_.rows.size;
    planner_.AddFlops(type_, static_cast<double>(gram.method == GramMethod::kFull ? 2 * n : n + 1) *
                                 static_cast<double>(a_.shape().elements()));
    const auto [rows, cols] = c_.MaxLocalShape();
    const ProductSizes share =
        gram.method == GramMethod::kPanels
            ? ProductSizes{rows, cols, std::min(a_.cols.size, gram.panel_width)}
            : ProductSizes{n, n, a_.cols.MaxLocalSize()};
    PlanPrecision(planner_, type_, {n, n, a_.cols.size},
                  gram.method == GramMethod::kFull ? share : LowerHalf(share), Accuracy::kAny);
    return true;
  }

  // `works` is false if C is only scaled.
  void PlanConverting(ProductTypes types, bool works) {
    planner_.SetAlgorithm(kConvertingName, c_, 1);
    planner_.AllowHostMatrices();
    if (!works) return;
    const auto [window, each, cost] = ChooseConvertingGemm(types, a_, b_, c_, pool_.device);
    planner_.plan().set_panel_width(each.panel_width);
    planner_.AddPhase(type_, cost);
    planner_.AddFlops(type_, flops_);
    if (!types.exact())
      PlanWindowPrecision(window, {each.stationary, std::nullopt, each.panel_width});
  }

  void PlanGeneral() {
    ProductSizes deep = LocalSizes(a_, b_, c_, Stationary::kC);
    deep.k = std::min(deep.k, kEmulatedDepth);
    const bool emulated = WouldEmulate(planner_, type_, deep);
    const ProductStrategy strategy = ChooseProductStrategy(pool_, product_, planner_.SpareBytes(),
                                                           emulated ? kEmulatedDepth : 0);
    const Cost cost = ProductCost(product_, strategy);
    planner_.AddFlops(type_, flops_);
    if (Overflows(cost)) return PlanStreamed();
    Describe(strategy);
    planner_.AddPhase(type_, cost.workspace, ProductTraffic(product_, strategy));
    const ProductSizes panel = PanelSizes(product_, strategy);
    PlanPrecision(planner_, type_, panel, panel, Accuracy::kAny);
    Work work = ProductWork(product_, strategy, pool_.device);
    if (FromProto(planner_.plan().precision()) == Precision::Emulated()) {
      work.flops *= EmulatedTimeRatio(pool_.rates, type_, panel, UsualSystem(type_));
    }
    planner_.plan().set_predicted_seconds(PredictSeconds(pool_, type_, work));
  }

 private:
  bool Overflows(Cost cost) const {
    return planner_.Overflows(std::min(cost.workspace, kMaxMatrixBytes) * SizeOf(type_));
  }

  void Describe(const ProductStrategy& strategy) {
    const Distribution* resting[] = {&a_, &b_, &c_};
    planner_.SetAlgorithm(strategy.layered ? kLayeredName : Name(strategy.stationary),
                          *resting[static_cast<int>(strategy.stationary)], strategy.panel_width);
    if (!strategy.layered) return;
    planner_.plan().set_grid_rows(strategy.layered->rows);
    planner_.plan().set_grid_cols(strategy.layered->cols);
    planner_.plan().set_grid_layers(strategy.layered->layers);
  }

  void PlanWindowPrecision(ProductSizes window, const ProductStrategy& strategy) {
    const ProductCase first{type_, a_.Sub({0, 0, window.m, window.k}),
                            b_.Sub({0, 0, window.k, window.n}), c_.Sub({0, 0, window.m, window.n})};
    const ProductSizes panel = PanelSizes(first, strategy);
    PlanPrecision(planner_, type_, panel, panel, Accuracy::kAny);
  }

  void PlanStreamed() {
    const auto [window, each, cost, fetched] =
        ChooseStreamedGemm(a_, b_, c_, pool_.device, planner_.StreamingBytes() / SizeOf(type_));
    const ProductStrategy strategy{each.stationary, std::nullopt, each.panel_width};
    Describe(strategy);
    *planner_.plan().mutable_window() = ToProto(Rect{0, 0, window.m, window.n});
    planner_.plan().set_window_depth(window.k);
    planner_.AddPhase(type_, cost);
    PlanWindowPrecision(window, strategy);
    planner_.plan().set_predicted_seconds(
        std::max(PredictSeconds(pool_, type_, ProductWork(product_, strategy, pool_.device)),
                 fetched * static_cast<double>(SizeOf(type_)) / kHostToDeviceBytesPerSecond));
  }

  const ProductCase& product_;
  Planner& planner_;
  const PoolShape& pool_;
  const Precision precision_;
  const ScalarType type_;
  const Distribution& a_;
  const Distribution& b_;
  const Distribution& c_;
  const double flops_;
};

bool SameSource(const v1::Operand& a, const v1::Operand& b) {
  if (a.source_case() != b.source_case()) return false;
  switch (a.source_case()) {
    case v1::Operand::kId:
      return a.id() == b.id();
    case v1::Operand::kName:
      return a.name() == b.name();
    case v1::Operand::kStepOutput:
      return a.step_output().step() == b.step_output().step() &&
             a.step_output().output() == b.step_output().output();
    case v1::Operand::kInlineMatrix:
      return a.inline_matrix().SerializeAsString() == b.inline_matrix().SerializeAsString();
    case v1::Operand::SOURCE_NOT_SET:
      return false;
  }
  __builtin_unreachable();
}

bool Turned(const v1::Operand& operand) {
  return operand.op() == v1::OP_TRANSPOSE || operand.op() == v1::OP_ADJOINT;
}

// Whether a valid product of this shape is AᴴA, AᵀA, A·Aᴴ or A·Aᵀ.
bool IsGramProduct(const v1::Multiply& multiply, Shape product) {
  const v1::Operand& a = multiply.a();
  const v1::Operand& b = multiply.b();
  // A square product implies windows of one size, which are equal if they start together.
  return Turned(a) != Turned(b) && product.rows == product.cols &&
         a.window().row() == b.window().row() && a.window().col() == b.window().col() &&
         SameSource(a, b);
}

void HoldConverted(const PlannedOperand& operand, ScalarType type, Planner& planner) {
  if (operand.type != type) planner.AddHeldBytes(Held(operand.distribution) * SizeOf(type));
}

// `type` is the result's. A Gram product takes no C of another type.
void PlanProduct(const v1::Multiply& multiply, const PlannedOperand& a, const PlannedOperand& b,
                 ScalarType type, bool may_be_gram, const Distribution& output, Planner& planner) {
  const ProductTypes types{a.type, b.type, type};
  const ProductCase product{types.computed(), a.distribution, b.distribution, output};
  ProductPlanner ways(product, planner);
  const bool works = !a.shape().empty() && !b.shape().empty() &&
                     !(multiply.has_alpha() && FromProto(multiply.alpha()) == 0.0);
  const auto needs_windows = [&](const PlannedOperand& operand) {
    return operand.type != type && !multiply.verify() && !multiply.reproducible() &&
           Held(operand.distribution) > ConvertedElements(planner.pool().device);
  };
  if (types.exact() || needs_windows(a) || needs_windows(b)) {
    return ways.PlanConverting(types, works);
  }
  HoldConverted(a, type, planner);
  HoldConverted(b, type, planner);
  if (multiply.reproducible()) return ways.PlanReproducible();
  if (!works) return ways.PlanEmpty();
  if (!may_be_gram || !IsGramProduct(multiply, output.shape()) || !ways.PlanGram()) {
    ways.PlanGeneral();
  }
}

absl::Status CheckExact(const v1::Multiply& multiply, ScalarType type) {
  const Coefficient beta = FromProto(multiply.beta());
  if (!multiply.verify() && (!multiply.has_alpha() || FromProto(multiply.alpha()) == 1.0) &&
      (beta == 0.0 || beta == 1.0)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("a product of ", Name(type), " is exact, and takes only alpha = 1, beta = 0 or ",
                   "1, and no verify; convert an operand to a floating type such as float64"));
}

absl::Status Plan(const v1::Multiply& multiply, Planner& planner) {
  planner.AllowAllTypes();
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", multiply.a()));
  ASSIGN_OR_RETURN(const PlannedOperand b, planner.Operand("B", multiply.b()));
  std::optional<PlannedOperand> c;
  if (multiply.has_c()) {
    ASSIGN_OR_RETURN(c, planner.Operand("C", multiply.c()));
  }
  const ScalarType type = Promote(Promote(a.type, b.type), c ? c->type : a.type);
  if (a.shape().cols != b.shape().rows) {
    return absl::InvalidArgumentError(absl::StrCat("op(A) is ", ToString(a.shape()),
                                                   " but op(B) is ", ToString(b.shape()),
                                                   "; the inner sizes must match"));
  }
  RETURN_IF_ERROR(planner.Number("alpha", multiply.alpha(), type).status());
  ASSIGN_OR_RETURN(const Coefficient beta, planner.Number("beta", multiply.beta(), type));
  if (!IsFloating(type)) RETURN_IF_ERROR(CheckExact(multiply, type));
  const Shape shape{a.shape().rows, b.shape().cols};
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(type, shape));
  if (multiply.verify()) PlanVerification(planner, {a.distribution, b.distribution, output});

  if (c) {
    if (c->shape() != shape) {
      return absl::InvalidArgumentError(absl::StrCat("op(A)·op(B) is ", ToString(shape),
                                                     " but C is ", ToString(c->shape()),
                                                     "; the sizes must match"));
    }
    if (!multiply.has_beta()) {
      return absl::InvalidArgumentError(
          "C is given without beta, and would be ignored; give beta = 1 to add it, or leave C out");
    }
    if (beta != 0.0) {
      const CopyStrategy copy = ChooseCopyStrategy(c->distribution, output);
      // A panel is turned before it is converted.
      const bool turns = c->type != type && Turned(multiply.c());
      planner.AddPhase(
          type,
          copy.cost.workspace + (turns ? LargestPanel(output, copy.cut, copy.panel_width) : 0),
          Traffic(output.grid()).Copy(c->distribution, output));
    }
    if (multiply.verify()) {
      HoldConverted(*c, type, planner);
      PlanVerification(planner, {c->distribution, output});
    }
  } else if (beta != 0.0) {
    return absl::InvalidArgumentError("beta is not 0 but C is missing; give C or leave beta out");
  }

  PlanProduct(multiply, a, b, type, !c || c->type == type, output, planner);
  return absl::OkStatus();
}

const bool kRegistered = OperationTable<Planner>::Add(Plan);

}  // namespace

}  // namespace tilewise
