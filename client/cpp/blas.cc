#include "client/cpp/blas.h"

#include "client/cpp/internal/step_writer.h"

namespace tilewise {
namespace {

// Above this, parallel connections gain more than the extra calls cost.
constexpr int64_t kMaxRunResultBytes = 4 << 20;

}  // namespace

Step MultiplyStep(const Operand& a, const Operand& b, const MultiplyOptions& options) {
  Step step([=](internal::StepWriter& writer) {
    if (options.c && !options.beta.given()) {
      return absl::InvalidArgumentError("c is given without beta; set beta to 1 to add c as it is");
    }
    v1::Multiply& multiply = *writer.step().mutable_multiply();
    *multiply.mutable_alpha() = internal::ToProto(options.alpha);
    *multiply.mutable_beta() = internal::ToProto(options.beta);
    multiply.set_verify(options.verify);
    multiply.set_reproducible(options.reproducible);
    RETURN_IF_ERROR(writer.Write(internal::VectorAsRow(a), multiply.mutable_a()));
    RETURN_IF_ERROR(writer.Write(internal::VectorAsColumn(b), multiply.mutable_b()));
    if (!options.c) return absl::OkStatus();
    const bool row = a.is_vector() || (a.shape() && a.shape()->rows == 1);
    return writer.Write((row ? internal::VectorAsRow : internal::VectorAsColumn)(*options.c),
                        multiply.mutable_c());
  });
  step.precision() = options.precision;
  step.output().matrix.vector = a.is_vector() || b.is_vector();
  return step;
}

absl::StatusOr<Matrix> Multiply(Caller caller, const Operand& a, const Operand& b,
                                const MultiplyOptions& options) {
  return internal::SubmitForOutput(caller, MultiplyStep(a, b, options));
}

absl::StatusOr<HostMatrix> MultiplyToHost(Caller caller, const Operand& a, const Operand& b,
                                          const MultiplyOptions& options) {
  const Index rows = internal::VectorAsRow(a).shape().value_or(Shape()).rows;
  const Index cols = internal::VectorAsColumn(b).shape().value_or(Shape()).cols;
  const Index most = kMaxRunResultBytes / SizeOf(a.type().value_or(ScalarType::kFloat64));
  if (cols > 0 && rows > most / cols) {
    ASSIGN_OR_RETURN(const Matrix product, Multiply(caller, a, b, options));
    return product.Download();
  }
  ASSIGN_OR_RETURN(RunResult result, caller.session.Run({MultiplyStep(a, b, options)}));
  return std::move(result.downloads.front());
}

Step CopyStep(const Operand& a, const CopyOptions& options) {
  Step step([=](internal::StepWriter& writer) {
    v1::Copy& copy = *writer.step().mutable_copy();
    if (options.type) copy.set_type(ToProto(*options.type));
    // The step conjugates by itself, which spares such an operand a temporary copy.
    const bool conjugated = internal::StepWriter::IsConjugated(a);
    copy.set_conjugate(options.conjugate != conjugated);
    return writer.Write(conjugated ? a.Adjoint().Transposed() : a, copy.mutable_a());
  });
  step.output().matrix = {.layout = options.layout, .vector = a.is_vector()};
  return step;
}

absl::StatusOr<Matrix> Copy(Caller caller, const Operand& a, const CopyOptions& options) {
  return internal::SubmitForOutput(caller, CopyStep(a, options));
}

}  // namespace tilewise
