#include "client/cpp/elements.h"

#include <algorithm>

#include "client/cpp/internal/marked.h"
#include "client/cpp/internal/step_writer.h"

namespace tilewise {
namespace {

using internal::Marked;
using internal::StepWriter;

// The protocol's enumerations have the same order, after their unspecified value.
template <typename Message, typename Enum>
constexpr Message Numbered(Enum value) {
  return static_cast<Message>(static_cast<int>(value) + 1);
}
static_assert(Numbered<v1::Law>(Law::kUniform) == v1::LAW_UNIFORM);
static_assert(Numbered<v1::Function>(Function::kLogistic) == v1::FUNCTION_LOGISTIC);
static_assert(Numbered<v1::Reduction>(Reduction::kProduct) == v1::REDUCTION_PRODUCT);

auto& Sized(auto& message, ScalarType type, Shape shape) {
  message.set_type(ToProto(type));
  message.set_rows(shape.rows);
  message.set_cols(shape.cols);
  return message;
}

// An earlier step's output has no known shape, so a vector beside it stays as it is stored.
Operand Facing(const Operand& operand, bool shapes_known, bool all_are_vectors) {
  if (!shapes_known) return operand;
  return all_are_vectors ? internal::VectorAsColumn(operand) : internal::VectorAsRow(operand);
}

// `arm` picks the operation, and sets what only it has.
Step PairStep(const Operand& a, const Operand& b, auto arm) {
  const bool vectors = a.is_vector() && b.is_vector();
  const bool shapes_known = a.shape() && b.shape();
  return Marked(vectors, [=](StepWriter& writer) {
    auto& pair = arm(writer.step());
    RETURN_IF_ERROR(writer.Write(Facing(a, shapes_known, vectors), pair.mutable_a()));
    return writer.Write(Facing(b, shapes_known, vectors), pair.mutable_b());
  });
}

}  // namespace

absl::StatusOr<Matrix> Compute(Caller caller, const Step& step) {
  return internal::SubmitForOutput(caller, step);
}

Step FillStep(ScalarType type, Shape shape, Coefficient value) {
  return Step([=](StepWriter& writer) {
    *Sized(*writer.step().mutable_fill(), type, shape).mutable_value() = internal::ToProto(value);
    return absl::OkStatus();
  });
}

Step IdentityStep(ScalarType type, Shape shape) {
  return Step([=](StepWriter& writer) {
    Sized(*writer.step().mutable_fill(), type, shape).mutable_diagonal()->set_real(1);
    return absl::OkStatus();
  });
}

Step RandomStep(ScalarType type, Shape shape, uint64_t seed, Law law) {
  return Step([=](StepWriter& writer) {
    v1::Random& random = Sized(*writer.step().mutable_random(), type, shape);
    random.set_seed(seed);
    random.set_law(Numbered<v1::Law>(law));
    return absl::OkStatus();
  });
}

Step MakeDiagonalStep(const Operand& a) {
  return Step([=](StepWriter& writer) {
    return writer.Write(a, writer.step().mutable_make_diagonal()->mutable_a());
  });
}

Step TakeDiagonalStep(const Operand& a, Index offset) {
  return Marked(true, [=](StepWriter& writer) {
    v1::TakeDiagonal& diagonal = *writer.step().mutable_take_diagonal();
    diagonal.set_offset(offset);
    return writer.Write(a, diagonal.mutable_a());
  });
}

Step TakeTriangleStep(const Operand& a, Uplo uplo, Index offset) {
  return Step([=](StepWriter& writer) {
    v1::TakeTriangle& triangle = *writer.step().mutable_take_triangle();
    triangle.set_lower(uplo == Uplo::kLower);
    triangle.set_offset(offset);
    return writer.Write(a, triangle.mutable_a());
  });
}

Step ConcatenateStep(const std::vector<Operand>& parts, int axis) {
  const bool vector = axis == 0 && std::ranges::all_of(parts, &Operand::is_vector);
  return Marked(vector, [=](StepWriter& writer) {
    v1::Concatenate& stack = *writer.step().mutable_concatenate();
    stack.set_axis(axis);
    for (const Operand& part : parts) {
      RETURN_IF_ERROR(writer.Write(internal::VectorAsColumn(part), stack.add_parts()));
    }
    return absl::OkStatus();
  });
}

Step CombineStep(const Operand& a, const std::optional<Operand>& b, const CombineOptions& options) {
  const auto arm = [options](v1::Step& step) -> v1::Combine& {
    v1::Combine& combine = *step.mutable_combine();
    *combine.mutable_alpha() = internal::ToProto(options.alpha);
    *combine.mutable_beta() = internal::ToProto(options.beta);
    *combine.mutable_gamma() = internal::ToProto(options.gamma);
    return combine;
  };
  if (b) return PairStep(a, *b, arm);
  return Marked(a.is_vector(), [=](StepWriter& writer) {
    return writer.Write(a, arm(writer.step()).mutable_a());
  });
}

Step MultiplyElementsStep(const Operand& a, const Operand& b) {
  return PairStep(a, b, [](v1::Step& step) -> auto& { return *step.mutable_multiply_elements(); });
}

Step DivideElementsStep(const Operand& a, const Operand& b) {
  return PairStep(a, b, [](v1::Step& step) -> auto& { return *step.mutable_divide_elements(); });
}

Step MapStep(const Operand& a, Function function) {
  return Marked(a.is_vector(), [=](StepWriter& writer) {
    v1::Map& map = *writer.step().mutable_map();
    map.set_function(Numbered<v1::Function>(function));
    return writer.Write(a, map.mutable_a());
  });
}

Step ApplyStep(const std::string& function, const std::vector<Argument>& arguments) {
  bool vectors = true;
  bool shapes_known = true;
  for (const Argument& argument : arguments) {
    if (const auto* const operand = std::get_if<Operand>(&argument.value())) {
      vectors &= operand->is_vector();
      shapes_known &= operand->shape().has_value();
    }
  }
  return Marked(vectors, [=](StepWriter& writer) {
    v1::Evaluate& evaluate = *writer.step().mutable_evaluate();
    v1::Term call;
    call.set_function(function);
    for (const Argument& argument : arguments) {
      call.add_arguments(evaluate.terms_size());
      v1::Term& term = *evaluate.add_terms();
      if (const auto* const operand = std::get_if<Operand>(&argument.value())) {
        term.set_operand(evaluate.operands_size());
        RETURN_IF_ERROR(
            writer.Write(Facing(*operand, shapes_known, vectors), evaluate.add_operands()));
      } else if (const auto* const whole = std::get_if<int64_t>(&argument.value())) {
        term.set_integer(*whole);
      } else {
        *term.mutable_number() = internal::ToProto(std::get<Coefficient>(argument.value()));
      }
    }
    *evaluate.add_terms() = std::move(call);
    return absl::OkStatus();
  });
}

Step ReduceStep(const Operand& a, Reduction reduction, std::optional<int> axis) {
  return Marked(axis.has_value(), [=](StepWriter& writer) {
    v1::Reduce& reduce = *writer.step().mutable_reduce();
    reduce.set_reduction(Numbered<v1::Reduction>(reduction));
    if (axis) reduce.set_axis(*axis);
    return writer.Write(internal::VectorAsColumn(a), reduce.mutable_a());
  });
}

Step VdotStep(const Operand& a, const Operand& b) {
  return Step([=](StepWriter& writer) {
    v1::Vdot& vdot = *writer.step().mutable_vdot();
    RETURN_IF_ERROR(writer.Write(internal::VectorAsColumn(a), vdot.mutable_a()));
    return writer.Write(internal::VectorAsColumn(b), vdot.mutable_b());
  });
}

}  // namespace tilewise
