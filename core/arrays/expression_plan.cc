#include "core/arrays/expression_plan.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "core/arrays/passes.h"
#include "core/expression/expression.h"
#include "core/plan/planner.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise {
namespace {

using Value = Expression::Value;

absl::Status Refuse(const auto&... words) {
  return absl::InvalidArgumentError(absl::StrCat(words...));
}

// An expression whose operands are taken in turn.
class Reader : public Expression {
 public:
  explicit Reader(TakeOperand take) : take_(take) {}

  absl::StatusOr<Value> Take(std::string_view label, const v1::Operand& operand) {
    ASSIGN_OR_RETURN(const ScalarType type, take_(label, operand));
    return Operand(taken_++, type);
  }

  absl::StatusOr<StepExpression> Stored(absl::StatusOr<Value> value) const {
    RETURN_IF_ERROR(value.status());
    return StepExpression{Compile(*value), TypeOf(*value)};
  }

  absl::StatusOr<StepExpression> Reduced(Value value, v1::Reduction reduction,
                                         std::optional<int> axis);

 private:
  absl::StatusOr<StepExpression> Extreme(Value value, v1::Reduction reduction,
                                         std::optional<int> axis);

  TakeOperand take_;
  int taken_ = 0;
};

bool IsOfLines(v1::Reduction reduction) {
  return reduction == v1::REDUCTION_ONE_NORM || reduction == v1::REDUCTION_INFINITY_NORM;
}

absl::StatusOr<StepExpression> Reader::Reduced(Value value, v1::Reduction reduction,
                                               std::optional<int> axis) {
  if (reduction == v1::REDUCTION_UNSPECIFIED) {
    return Refuse("the reduction is missing; give one, such as REDUCTION_SUM");
  }
  if (!v1::Reduction_IsValid(reduction)) return Refuse(reduction, " is not a known reduction");
  if (axis && (reduction == v1::REDUCTION_TRACE || IsOfLines(reduction))) {
    return Refuse(v1::Reduction_Name(reduction), " takes no axis; leave it out");
  }
  if (axis && axis != 0 && axis != 1) {
    return Refuse("the axis is ", *axis, "; it must be 0 or 1, or be left out");
  }
  if (FindsExtreme(reduction)) return Extreme(value, reduction, axis);
  ScalarType type = TypeOf(value);
  if (!IsFloating(type)) {
    if (reduction == v1::REDUCTION_TRACE) {
      return Refuse("A is ", Name(type), ", but the trace needs a floating type such as float64");
    }
    const bool exact = reduction == v1::REDUCTION_SUM || reduction == v1::REDUCTION_PRODUCT;
    type = exact ? ScalarType::kInt64 : ScalarType::kFloat64;
  }
  value = Convert(value, type);
  if (IsOfLines(reduction)) {
    ASSIGN_OR_RETURN(value, Call("absolute", {Convert(value, Doubled(type))}));
  }
  const bool norm = reduction > v1::REDUCTION_TRACE && reduction <= v1::REDUCTION_MAX_NORM;
  return StepExpression{Compile(value), norm ? RealType(type) : type, reduction, axis};
}

absl::StatusOr<StepExpression> Reader::Extreme(Value value, v1::Reduction reduction,
                                               std::optional<int> axis) {
  const ScalarType type = TypeOf(value);
  StepExpression result{Compile(IsFloating(type) ? value : Convert(value, ScalarType::kInt64)),
                        FindsPosition(reduction) ? ScalarType::kInt64 : type, reduction, axis};
  if (!FindsPosition(reduction) || !IsComplex(type)) return result;
  ASSIGN_OR_RETURN(const Value equal, Call("equal", {value, Operand(taken_, type)}));
  ASSIGN_OR_RETURN(const Value nan, Call("isnan", {value}));
  ASSIGN_OR_RETURN(const Value match, Call("logical_or", {equal, nan}));
  result.matches = Compile(Convert(match, ScalarType::kFloat32));
  return result;
}

absl::StatusOr<Coefficient> NumberFor(ScalarType type, std::string_view label,
                                      const v1::Number& number) {
  if (IsComplex(type) || number.imag() == 0) return FromProto(number);
  return Refuse(label, " has the imaginary part ", number.imag(), " but the matrices are ",
                Name(type), "; convert them to a complex type");
}

absl::StatusOr<Value> ReadFunction(const v1::Term& term, const std::vector<Value>& earlier,
                                   Reader& reader) {
  std::vector<Value> arguments;
  for (const int argument : term.arguments()) {
    if (argument < 0 || argument >= std::ssize(earlier)) {
      return Refuse("the argument ", argument, " is not the position of an earlier term");
    }
    arguments.push_back(earlier[argument]);
  }
  if (term.function() != "astype") {
    if (term.type() != v1::ELEMENT_TYPE_UNSPECIFIED) return Refuse("only astype takes a type");
    return reader.Call(term.function(), arguments);
  }
  if (arguments.size() != 1)
    return Refuse("astype has ", arguments.size(), " arguments but takes 1");
  ASSIGN_OR_RETURN(const ScalarType type, FromProto(term.type()));
  const ScalarType from = reader.TypeOf(arguments[0]);
  if (IsComplex(from) && !IsComplex(type) && type != ScalarType::kBool) {
    return Refuse("converting ", Name(from), " to ", Name(type), " would drop the imaginary parts");
  }
  return reader.Convert(arguments[0], type);
}

absl::StatusOr<Value> ReadTerm(const v1::Term& term, const std::vector<Value>& operands,
                               const std::vector<Value>& earlier, Reader& reader) {
  if (term.has_function()) return ReadFunction(term, earlier, reader);
  if (term.value_case() == v1::Term::VALUE_NOT_SET) {
    return Refuse("it is empty; give an operand, a number, an integer or a function");
  }
  if (!term.arguments().empty()) return Refuse("only a function takes arguments");
  const bool typed = term.type() != v1::ELEMENT_TYPE_UNSPECIFIED;
  if (term.has_operand()) {
    if (typed) return Refuse("an operand takes no type; convert it with astype");
    if (term.operand() >= 0 && term.operand() < std::ssize(operands)) {
      return operands[term.operand()];
    }
    return Refuse("there is no operand ", term.operand(), " among ", operands.size());
  }
  const Value value =
      term.has_integer() ? reader.Integer(term.integer()) : reader.Number(FromProto(term.number()));
  if (!typed) return value;
  ASSIGN_OR_RETURN(const ScalarType type, FromProto(term.type()));
  if (term.number().imag() != 0 && !IsComplex(type)) {
    return Refuse("the number has an imaginary part, but its type is ", Name(type));
  }
  return reader.Convert(value, type);
}

absl::StatusOr<StepExpression> OfPair(std::string_view function, const auto& step,
                                      TakeOperand take) {
  Reader reader(take);
  ASSIGN_OR_RETURN(const Value a, reader.Take("A", step.a()));
  ASSIGN_OR_RETURN(const Value b, reader.Take("B", step.b()));
  return reader.Stored(reader.Call(function, {a, b}));
}

std::optional<int> AxisOf(const auto& step) {
  return step.has_axis() ? std::optional(step.axis()) : std::nullopt;
}

}  // namespace

absl::StatusOr<StepExpression> ExpressionOf(const v1::Evaluate& step, TakeOperand take) {
  if (step.operands().empty() || step.operands_size() > kMaxOperands) {
    return Refuse("there are ", step.operands_size(), " operands; give from 1 to ", kMaxOperands);
  }
  if (step.terms().empty() || step.terms_size() > kMaxTerms) {
    return Refuse("there are ", step.terms_size(), " terms; give from 1 to ", kMaxTerms);
  }
  Reader reader(take);
  std::vector<Value> operands;
  for (const v1::Operand& operand : step.operands()) {
    ASSIGN_OR_RETURN(const Value value,
                     reader.Take(absl::StrCat("operand ", operands.size()), operand));
    operands.push_back(value);
  }
  std::vector<Value> terms;
  for (const v1::Term& term : step.terms()) {
    const absl::StatusOr<Value> value = ReadTerm(term, operands, terms, reader);
    if (!value.ok()) return Refuse("term ", terms.size(), ": ", value.status().message());
    terms.push_back(*value);
  }
  const v1::Reduction reduction = step.reduction();
  if (reduction == v1::REDUCTION_TRACE || IsOfLines(reduction)) {
    return Refuse("an expression cannot end in ", v1::Reduction_Name(reduction), "; use Reduce");
  }
  ASSIGN_OR_RETURN(StepExpression result,
                   reduction == v1::REDUCTION_UNSPECIFIED && !step.has_axis()
                       ? reader.Stored(terms.back())
                       : reader.Reduced(terms.back(), reduction, AxisOf(step)));
  if (const std::optional<Value> negative = reader.negative_powers()) {
    result.negative_powers = reader.Compile(reader.Convert(*negative, ScalarType::kInt64));
  }
  return result;
}

absl::StatusOr<StepExpression> ExpressionOf(const v1::Combine& step, TakeOperand take) {
  if (!step.has_b() && step.has_beta() && FromProto(step.beta()) != 1.0) {
    return Refuse(
        "beta scales B, which is missing; give B, or scale A with alpha and leave beta out");
  }
  Reader reader(take);
  const auto scaled = [&](std::string_view label, const v1::Operand& operand, std::string_view name,
                          const v1::Number* number) -> absl::StatusOr<Value> {
    ASSIGN_OR_RETURN(const Value value, reader.Take(label, operand));
    if (number == nullptr || FromProto(*number) == 1.0) return value;
    ASSIGN_OR_RETURN(const Coefficient factor, NumberFor(reader.TypeOf(value), name, *number));
    return reader.Call("multiply", {value, reader.Number(factor)});
  };
  ASSIGN_OR_RETURN(Value sum,
                   scaled("A", step.a(), "alpha", step.has_alpha() ? &step.alpha() : nullptr));
  if (step.has_b()) {
    ASSIGN_OR_RETURN(const Value b,
                     scaled("B", step.b(), "beta", step.has_beta() ? &step.beta() : nullptr));
    ASSIGN_OR_RETURN(sum, reader.Call("add", {sum, b}));
  }
  ASSIGN_OR_RETURN(StepExpression result, reader.Stored(sum));
  ASSIGN_OR_RETURN(const Coefficient gamma, NumberFor(result.output_type, "gamma", step.gamma()));
  if (gamma == 0.0) return result;
  ASSIGN_OR_RETURN(const Value shifted, reader.Call("add", {reader.Operand(0, result.output_type),
                                                            reader.Number(gamma)}));
  result.diagonal = reader.Compile(shifted);
  return result;
}

absl::StatusOr<StepExpression> ExpressionOf(const v1::MultiplyElements& step, TakeOperand take) {
  return OfPair("multiply", step, take);
}

absl::StatusOr<StepExpression> ExpressionOf(const v1::DivideElements& step, TakeOperand take) {
  return OfPair("divide", step, take);
}

absl::StatusOr<StepExpression> ExpressionOf(const v1::Map& step, TakeOperand take) {
  Reader reader(take);
  ASSIGN_OR_RETURN(const Value a, reader.Take("A", step.a()));
  if (step.function() == v1::FUNCTION_UNSPECIFIED) {
    return Refuse("the function is missing; give one, such as FUNCTION_ABS");
  }
  if (!v1::Function_IsValid(step.function())) {
    return Refuse(step.function(), " is not a known function");
  }
  return reader.Stored(reader.Call(kMapFunctions[step.function() - 1], {a}));
}

absl::StatusOr<StepExpression> ExpressionOf(const v1::Reduce& step, TakeOperand take) {
  Reader reader(take);
  ASSIGN_OR_RETURN(const Value a, reader.Take("A", step.a()));
  return reader.Reduced(a, step.reduction(), AxisOf(step));
}

absl::StatusOr<StepExpression> ExpressionOf(const v1::Vdot& step, TakeOperand take) {
  Reader reader(take);
  ASSIGN_OR_RETURN(Value a, reader.Take("A", step.a()));
  ASSIGN_OR_RETURN(const Value b, reader.Take("B", step.b()));
  const ScalarType type = reader.TypeOf(a);
  a = reader.Convert(a, Doubled(type));
  if (IsComplex(type)) {
    ASSIGN_OR_RETURN(a, reader.Call("conjugate", {a}));
  }
  ASSIGN_OR_RETURN(const Value product, reader.Call("multiply", {a, b}));
  return StepExpression{reader.Compile(product), type, v1::REDUCTION_SUM};
}

}  // namespace tilewise
