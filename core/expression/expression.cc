#include "core/expression/expression.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "absl/strings/str_cat.h"
#include "core/expression/functions.h"

namespace tilewise {
namespace {

using Kind = Source::Kind;

template <typename E>
Constant ConstantOf(E value) {
  Constant constant{element::kTypeOf<E>};
  std::memcpy(constant.bytes.data(), &value, sizeof value);
  return constant;
}

Constant Converted(const Constant& constant, ScalarType type) {
  return DispatchStored(constant.type, [&]<Stored From>() {
    element::Of<From> value;
    std::memcpy(&value, constant.bytes.data(), sizeof value);
    return DispatchStored(
        type, [&]<Stored To>() { return ConstantOf(element::Convert<element::Of<To>>(value)); });
  });
}

// A constant that adapts gives its kind, such as complex, but not its precision.
ScalarType PromoteByKind(ScalarType type, ScalarType constant) {
  if (!IsFloating(type)) return Promote(type, constant);
  return IsComplex(constant) ? Promote(type, ScalarType::kComplex64) : type;
}

// The position of the constant among the program's, to which it is added if need be.
uint8_t Place(const Constant& constant, Program& program) {
  const auto found = std::ranges::find_if(program.constants, [&](const Constant& other) {
    return other.type == constant.type && other.bytes == constant.bytes;
  });
  const auto index = static_cast<uint8_t>(found - program.constants.begin());
  if (found == program.constants.end()) program.constants.push_back(constant);
  return index;
}

// What a function comes to on truth values, if that is a logical one.
std::optional<Function> LogicalForm(Function function) {
  using enum Function;
  const auto is = [&](auto... candidates) { return ((function == candidates) || ...); };
  if (is(kAdd, kMaximum, kFmax, kBitwiseOr)) return kLogicalOr;
  if (is(kMultiply, kMinimum, kFmin, kBitwiseAnd)) return kLogicalAnd;
  if (is(kBitwiseXor)) return kLogicalXor;
  if (is(kInvert)) return kLogicalNot;
  return std::nullopt;
}

// The type that arguments of a bool or int64 `type` become.
ScalarType Raised(Domain domain, ScalarType type) {
  if (domain == Domain::kFloating || domain == Domain::kRealFloating) return ScalarType::kFloat64;
  const bool keeps =
      domain == Domain::kAll || domain == Domain::kNumbers || domain == Domain::kReal;
  return keeps ? type : ScalarType::kInt64;
}

absl::Status WrongCount(std::string_view name, size_t given, int taken) {
  return absl::InvalidArgumentError(
      absl::StrCat(name, " has ", given, " arguments but takes ", taken));
}

}  // namespace

Expression::Value Expression::Add(const Node& node) {
  nodes_.push_back(node);
  return {static_cast<int>(nodes_.size()) - 1};
}

Expression::Value Expression::AddConstant(const Constant& constant, bool adapts) {
  return Add(
      {.kind = Kind::kConstant, .result = constant.type, .constant = constant, .adapts = adapts});
}

Expression::Value Expression::Operand(int index, ScalarType type) {
  return Add({.kind = Kind::kOperand, .result = type, .operand = index});
}

Expression::Value Expression::Number(Coefficient number) {
  return AddConstant(number.imag() == 0 ? ConstantOf(number.real())
                                        : ConstantOf(element::Wide{number.real(), number.imag()}),
                     /*adapts=*/true);
}

Expression::Value Expression::Integer(int64_t integer) {
  return AddConstant(ConstantOf(integer), /*adapts=*/true);
}

Expression::Value Expression::Convert(Value value, ScalarType type) {
  const Node& node = nodes_[value.node];
  if (node.kind == Kind::kConstant) {
    return AddConstant(Converted(node.constant, type), /*adapts=*/false);
  }
  return node.result == type ? value : Add({.result = type, .arity = 1, .arguments = {value}});
}

ScalarType Expression::Promoted(absl::Span<const Value> arguments) const {
  ScalarType type = ScalarType::kBool;
  std::optional<ScalarType> adapting;
  for (const Value value : arguments) {
    if (nodes_[value.node].adapts) {
      adapting = Promote(adapting.value_or(ScalarType::kBool), TypeOf(value));
    } else {
      type = Promote(type, TypeOf(value));
    }
  }
  return adapting ? PromoteByKind(type, *adapting) : type;
}

Expression::Value Expression::Apply(Function function, ScalarType type,
                                    absl::Span<const Value> arguments) {
  Node node{.function = function, .arity = static_cast<int>(arguments.size())};
  for (int k = 0; k < node.arity; ++k) {
    node.arguments[k] = Convert(arguments[k], k < 2 ? type : ScalarType::kBool);
  }
  element::DispatchRow(function, type, [&]<typename Row, typename E>() {
    node.result = element::kTypeOf<element::ResultOf<Row, E>>;
  });
  return Add(node);
}

absl::StatusOr<Expression::Value> Expression::Clip(absl::Span<const Value> arguments) {
  if (arguments.size() != 3) return WrongCount("clip", arguments.size(), 3);
  const ScalarType type = Promoted(arguments);
  const absl::StatusOr<Value> raised =
      Call("maximum", {Convert(arguments[0], type), Convert(arguments[1], type)});
  return raised.ok() ? Call("minimum", {*raised, Convert(arguments[2], type)}) : raised;
}

absl::StatusOr<Expression::Value> Expression::Power(ScalarType type, Value base, Value exponent) {
  exponent = Convert(exponent, type);
  if (nodes_[exponent.node].kind == Kind::kConstant) {
    double number = 0;
    const Constant wide = Converted(nodes_[exponent.node].constant, ScalarType::kFloat64);
    std::memcpy(&number, wide.bytes.data(), sizeof number);
    // NumPy takes the same short ways.
    if (number == 2) return Apply(Function::kSquare, type, {base});
    if (number == 0.5) return Apply(Function::kSqrt, type, {base});
    if (number < 0 && !IsFloating(type)) return absl::InvalidArgumentError(kNegativePowerMessage);
    if (number == -1) return Apply(Function::kReciprocal, type, {base});
  } else if (!IsFloating(type)) {
    const Value negative = Apply(Function::kLess, type, {exponent, Integer(0)});
    negative_powers_ = negative_powers_ ? Apply(Function::kLogicalOr, ScalarType::kBool,
                                                {*negative_powers_, negative})
                                        : negative;
  }
  return Apply(Function::kPower, type, {base, exponent});
}

absl::StatusOr<Expression::Value> Expression::Call(std::string_view name,
                                                   absl::Span<const Value> arguments) {
  if (name == "clip") return Clip(arguments);
  if (name == "expit") name = "logistic";
  const Signature* const signature = std::ranges::find(kSignatures, name, &Signature::name);
  if (name.empty() || signature == std::end(kSignatures)) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"", name.substr(0, 40), "\" is not a known function"));
  }
  if (std::ssize(arguments) != signature->arity) {
    return WrongCount(name, arguments.size(), signature->arity);
  }
  auto function = static_cast<Function>(signature - kSignatures);
  Value ordered[3];
  // A condition is given first, and is passed last.
  std::ranges::rotate_copy(arguments, arguments.begin() + (arguments.size() == 3 ? 1 : 0), ordered);
  const absl::Span<Value> values(ordered, arguments.size());
  const Domain domain = signature->domain;
  if (domain == Domain::kTruths) return Apply(function, ScalarType::kBool, values);

  ScalarType type = Promoted(values.subspan(0, 2));
  if (const std::optional<Function> logical = LogicalForm(function);
      logical && type == ScalarType::kBool) {
    return Apply(*logical, type, values);
  }
  if (!IsFloating(type)) type = Raised(domain, type);
  if (function == Function::kPower && !IsComplex(type)) return Power(type, values[0], values[1]);
  if (function == Function::kMultiply && IsComplex(type)) {
    if (!IsComplex(TypeOf(values[1]))) std::swap(values[0], values[1]);
    if (!IsComplex(TypeOf(values[0]))) function = Function::kScale;
  }
  if (Computes(domain, type)) return Apply(function, type, values);
  const ScalarType wider = IsComplex(type) ? ScalarType::kComplex128 : ScalarType::kInt64;
  if (domain == Domain::kNumbers || domain == Domain::kWhole || !Computes(domain, wider)) {
    return absl::InvalidArgumentError(absl::StrCat(name, " is not defined for ", Name(type)));
  }
  // Computes in the wider type, from constants that are rounded to the narrower.
  for (Value& value : values.subspan(0, 2)) {
    if (nodes_[value.node].adapts) value = Convert(value, type);
  }
  const Value result = Apply(function, wider, values);
  return TypeOf(result) == wider ? Convert(result, type) : result;
}

Program Expression::Compile(Value value) const {
  Program program;
  const auto stored = [&](const Node& node) -> Source {
    return {node.kind, node.kind == Kind::kConstant ? Place(node.constant, program)
                                                    : static_cast<uint8_t>(node.operand)};
  };
  if (const Node& root = nodes_[value.node]; root.kind != Kind::kLatest) {
    program = Program::Converting(root.result, root.result);
    program.code[0].arguments[0] = stored(root);
    return program;
  }
  // Nodes come after their arguments, so one pass backwards finds each one's last use.
  std::vector<int> last_use(value.node + 1, -1);
  last_use[value.node] = value.node;
  for (int at = value.node; at >= 0; --at) {
    for (int k = 0; k < nodes_[at].arity && last_use[at] >= 0; ++k) {
      int& use = last_use[nodes_[at].arguments[k].node];
      use = std::max(use, at);
    }
  }
  const auto next_computed = [&](int at) {
    do ++at;
    while (at < value.node && (last_use[at] < 0 || nodes_[at].kind != Kind::kLatest));
    return at;
  };
  std::vector<uint8_t> register_of(value.node + 1, Instruction::kNoRegister);
  uint32_t taken = 0;
  for (int latest = -1, at = next_computed(-1); at <= value.node;
       latest = at, at = next_computed(at)) {
    const Node& node = nodes_[at];
    Instruction& instruction = program.code.emplace_back(Instruction{
        node.function, TypeOf(node.arguments[0]), node.result, static_cast<uint8_t>(node.arity)});
    if (last_use[at] > next_computed(at)) {
      instruction.target = register_of[at] = std::countr_one(taken);
      taken |= 1U << instruction.target;
      program.registers = std::max(program.registers, instruction.target + 1);
    }
    for (int k = 0; k < node.arity; ++k) {
      const int from = node.arguments[k].node;
      instruction.arguments[k] = nodes_[from].kind != Kind::kLatest ? stored(nodes_[from])
                                 : from == latest ? Source{Kind::kLatest}
                                                  : Source{Kind::kRegister, register_of[from]};
      if (last_use[from] == at && register_of[from] != Instruction::kNoRegister) {
        taken &= ~(1U << register_of[from]);
      }
    }
  }
  return program;
}

}  // namespace tilewise
