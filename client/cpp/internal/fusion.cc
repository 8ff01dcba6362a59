#include "client/cpp/internal/fusion.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "client/cpp/internal/messages.h"
#include "core/arrays/expression_plan.h"
#include "core/expression/program.h"
#include "core/plan/plan.h"
#include "core/plan/planner.h"

namespace tilewise::internal {

using tilewise::FromProto;

namespace {

// Builds an Evaluate in which equal operands are one. Each function returns its term's position.
class Terms {
 public:
  int Operand(const v1::Operand& operand) {
    const auto [known, added] =
        operands_.emplace(operand.SerializeAsString(), message.terms_size());
    if (added) {
      message.add_terms()->set_operand(message.operands_size());
      *message.add_operands() = operand;
    }
    return known->second;
  }

  int Call(std::string_view function, std::initializer_list<int> arguments) {
    v1::Term& term = *message.add_terms();
    term.set_function(function);
    term.mutable_arguments()->Assign(arguments.begin(), arguments.end());
    return message.terms_size() - 1;
  }

  int Scaled(int value, const v1::Number& factor) {
    if (FromProto(factor) == 1.0) return value;
    *message.add_terms()->mutable_number() = factor;
    return Call("multiply", {value, message.terms_size() - 1});
  }

  // Adds the terms of another expression. `read` gives the position of each of its operands.
  int Splice(const v1::Evaluate& other, const auto& read) {
    std::vector<int> positions;
    for (v1::Term term : other.terms()) {
      if (term.has_operand()) {
        positions.push_back(read(other.operands(term.operand())));
        continue;
      }
      for (int& argument : *term.mutable_arguments()) argument = positions[argument];
      positions.push_back(message.terms_size());
      *message.add_terms() = std::move(term);
    }
    return positions.back();
  }

  v1::Evaluate message;

 private:
  std::map<std::string, int> operands_;
};

// Whether Evaluate can do what the step does, on its operands or on expressions in their place.
bool IsElementWise(const v1::Step& step) {
  return (step.has_combine() && FromProto(step.combine().gamma()) == 0.0) || step.has_map() ||
         step.has_multiply_elements() || step.has_divide_elements() ||
         (step.has_evaluate() && step.evaluate().reduction() == v1::REDUCTION_UNSPECIFIED);
}

bool EndsAnExpression(const v1::Step& step) {
  const v1::Reduction kind = step.reduce().reduction();
  return step.has_reduce() && kind != v1::REDUCTION_TRACE && kind != v1::REDUCTION_ONE_NORM &&
         kind != v1::REDUCTION_INFINITY_NORM;
}

// A product never reads what a zero scales, so it would hide a NaN there.
bool IsSafeFactor(Coefficient factor) {
  const double size = std::abs(factor);
  return size > 1e-30 && size < 1e30;
}

class Fuser {
 public:
  explicit Fuser(std::vector<RecordedStep> steps) : steps_(std::move(steps)) {}

  FusedSteps Run() && {
    FindUsers();
    for (int i = 0; i < std::ssize(steps_); ++i) {
      if (IsLive(i) && !FoldIntoProduct(i, /*second=*/false)) FoldIntoProduct(i, /*second=*/true);
    }
    FindUsers();
    for (int i = static_cast<int>(steps_.size()) - 1; i >= 0; --i) {
      if (IsLive(i)) JoinExpression(i);
    }
    FusedSteps fused;
    for (int i = 0; i < std::ssize(steps_); ++i) {
      fused.positions.push_back(IsLive(i) ? fused.steps.size() : -1);
      if (!IsLive(i)) continue;
      for (v1::Operand* operand : MutableOperands(steps_[i].message)) {
        if (!operand->has_step_output()) continue;
        operand->mutable_step_output()->set_step(fused.positions[operand->step_output().step()]);
      }
      *fused.steps.Add() = std::move(steps_[i].message);
    }
    return fused;
  }

 private:
  // How the live steps use one step's outputs.
  struct Uses {
    std::set<int> steps;
    bool kept = false;
    // Through a window or a transpose, or in a layout that was asked for.
    bool needs_storage = false;
  };

  bool IsLive(int step) const { return uses_[step].kept || !uses_[step].steps.empty(); }

  void FindUsers() {
    uses_.assign(steps_.size(), {});
    for (int i = static_cast<int>(steps_.size()) - 1; i >= 0; --i) {
      v1::Step& step = steps_[i].message;
      uses_[i].kept = std::ranges::any_of(step.outputs(), &v1::OutputOptions::keep);
      uses_[i].needs_storage |= uses_[i].kept || step.outputs(0).layout() != v1::LAYOUT_UNSPECIFIED;
      if (!IsLive(i)) continue;
      for (const v1::Operand* operand : MutableOperands(step)) {
        if (!operand->has_step_output()) continue;
        Uses& uses = uses_[operand->step_output().step()];
        uses.steps.insert(i);
        uses.needs_storage |= operand->has_window() || FromProto(operand->op()) != Op::kNone;
      }
    }
  }

  // Makes the step α·a·b + β·c, if it is a sum whose first or second operand is such a product.
  bool FoldIntoProduct(int index, bool second) {
    RecordedStep& step = steps_[index];
    const v1::Combine& sum = step.message.combine();
    const v1::Operand& own = second ? sum.b() : sum.a();
    const v1::Operand& other = second ? sum.a() : sum.b();
    if (!own.has_step_output() || !IsElementWise(step.message)) return false;
    const int source = own.step_output().step();
    const v1::Multiply& product = steps_[source].message.multiply();
    if (!steps_[source].message.has_multiply() || product.verify() || product.reproducible() ||
        uses_[source].needs_storage || uses_[source].steps.size() > 1) {
      return false;
    }
    if (sum.has_b() && (product.has_c() || step.operands[0] != step.operands[1] ||
                        (other.has_step_output() && other.step_output().step() == source))) {
      return false;
    }
    const Coefficient scale = FromProto(second ? sum.beta() : sum.alpha());
    const Coefficient alpha = scale * FromProto(product.alpha());
    const Coefficient beta = sum.has_b() ? FromProto(second ? sum.alpha() : sum.beta())
                                         : scale * FromProto(product.beta());
    if (!IsSafeFactor(alpha) || ((sum.has_b() || product.has_c()) && !IsSafeFactor(beta))) {
      return false;
    }
    v1::Step folded = steps_[source].message;
    *folded.mutable_multiply()->mutable_alpha() = ToProto(alpha);
    *folded.mutable_multiply()->mutable_beta() = ToProto(beta);
    if (sum.has_b()) *folded.mutable_multiply()->mutable_c() = other;
    *folded.mutable_outputs() = step.message.outputs();
    step.message = std::move(folded);
    return true;
  }

  // Takes the element-wise steps that only this one needs into it, latest first, while they fit.
  void JoinExpression(int last) {
    v1::Step& step = steps_[last].message;
    if (!IsElementWise(step) && !EndsAnExpression(step)) return;
    // A smaller intermediate is stored, or else each broadcast would compute it again.
    const Shape shape = step.has_reduce() ? steps_[last].operands[0] : steps_[last].result;
    std::set<int> members = {last};
    std::optional<v1::Evaluate> joined;
    for (int i = last - 1; i >= 0; --i) {
      if (!IsLive(i) || uses_[i].needs_storage || !std::ranges::includes(members, uses_[i].steps) ||
          !IsElementWise(steps_[i].message) || steps_[i].result != shape) {
        continue;
      }
      members.insert(i);
      v1::Evaluate larger = ExpressionOf(members);
      if (larger.operands_size() > kMaxOperands || larger.terms_size() > kMaxTerms) {
        members.erase(i);
        break;
      }
      joined = std::move(larger);
    }
    if (!joined) return;
    members.erase(last);
    for (const int member : members) uses_[member].steps.clear();
    *step.mutable_evaluate() = *std::move(joined);
  }

  // The terms are those that the service gives each step alone, so fusing changes no element.
  v1::Evaluate ExpressionOf(const std::set<int>& members) const {
    Terms terms;
    std::map<int, int> values;
    const auto read = [&](const v1::Operand& operand) {
      const int source = operand.has_step_output() ? operand.step_output().step() : -1;
      return values.contains(source) ? values[source] : terms.Operand(operand);
    };
    for (const int member : members) {
      const v1::Step& step = steps_[member].message;
      int value = 0;
      if (const v1::Combine& sum = step.combine(); step.has_combine()) {
        value = terms.Scaled(read(sum.a()), sum.alpha());
        if (sum.has_b())
          value = terms.Call("add", {value, terms.Scaled(read(sum.b()), sum.beta())});
      } else if (const auto& product = step.multiply_elements(); step.has_multiply_elements()) {
        value = terms.Call("multiply", {read(product.a()), read(product.b())});
      } else if (const auto& quotient = step.divide_elements(); step.has_divide_elements()) {
        value = terms.Call("divide", {read(quotient.a()), read(quotient.b())});
      } else if (step.has_evaluate()) {
        value = terms.Splice(step.evaluate(), read);
      } else if (step.has_map()) {
        value = terms.Call(kMapFunctions[step.map().function() - 1], {read(step.map().a())});
      } else {
        value = read(step.reduce().a());
        terms.message.set_reduction(step.reduce().reduction());
        if (step.reduce().has_axis()) terms.message.set_axis(step.reduce().axis());
      }
      values[member] = value;
    }
    return std::move(terms.message);
  }

  std::vector<RecordedStep> steps_;
  std::vector<Uses> uses_;
};

}  // namespace

FusedSteps Fuse(std::vector<RecordedStep> steps) { return Fuser(std::move(steps)).Run(); }

}  // namespace tilewise::internal
