// Gives an element-wise expression NumPy's types, and compiles it to a Program.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/expression/program.h"

namespace tilewise {

inline constexpr std::string_view kNegativePowerMessage =
    "integers to negative integer powers are not allowed; convert the base to float64";

class Expression {
 public:
  // Stands for a part of this expression.
  struct Value {
    int node = 0;
  };

  Value Operand(int index, ScalarType type);
  // These two adapt to the other arguments of each function that takes them.
  Value Number(Coefficient number);
  Value Integer(int64_t integer);
  // Complex to real drops the imaginary part.
  Value Convert(Value value, ScalarType type);
  // A function of the table in functions.h, or "clip", or "expit", which is "logistic".
  absl::StatusOr<Value> Call(std::string_view name, absl::Span<const Value> arguments);

  ScalarType TypeOf(Value value) const { return nodes_[value.node].result; }
  // True where a whole number has a negative power, which is an error. Absent if none can.
  std::optional<Value> negative_powers() const { return negative_powers_; }
  // Leaves out what the value does not depend on.
  Program Compile(Value value) const;

 private:
  struct Node {
    // kLatest stands for a result that is computed.
    Source::Kind kind = Source::Kind::kLatest;
    ScalarType result = ScalarType::kFloat64;
    int operand = 0;
    Constant constant;
    bool adapts = false;
    Function function = kConvert;
    int arity = 0;
    Value arguments[3];
  };

  Value Add(const Node& node);
  Value AddConstant(const Constant& constant, bool adapts);
  // Converts the first two arguments to `type`, which the function computes in.
  Value Apply(Function function, ScalarType type, absl::Span<const Value> arguments);
  ScalarType Promoted(absl::Span<const Value> arguments) const;
  absl::StatusOr<Value> Clip(absl::Span<const Value> arguments);
  // `type` is the real type that it computes in.
  absl::StatusOr<Value> Power(ScalarType type, Value base, Value exponent);

  std::vector<Node> nodes_;
  std::optional<Value> negative_powers_;
};

}  // namespace tilewise
