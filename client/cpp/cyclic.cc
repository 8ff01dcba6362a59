#include "client/cpp/cyclic.h"

#include "client/cpp/internal/step_writer.h"

namespace tilewise {

Step CyclicStep(CyclicRoutine routine, const CyclicArguments& arguments) {
  Step step([=](internal::StepWriter& writer) {
    v1::Cyclic& cyclic = *writer.step().mutable_cyclic();
    cyclic.set_routine(
        static_cast<v1::CyclicRoutine>(v1::CYCLIC_ROUTINE_AXPBY + static_cast<int>(routine)));
    cyclic.set_oldest(arguments.oldest);
    cyclic.set_next(arguments.next);
    cyclic.set_adjoint(arguments.adjoint);
    if (arguments.alpha) *cyclic.mutable_alpha() = internal::ToProto(*arguments.alpha);
    if (arguments.beta) *cyclic.mutable_beta() = internal::ToProto(*arguments.beta);
    const auto write = [&](const Operand& operand, v1::Operand* field) {
      return writer.Write(internal::VectorAsColumn(operand), field);
    };
    if (arguments.a) RETURN_IF_ERROR(write(*arguments.a, cyclic.mutable_a()));
    if (arguments.y) RETURN_IF_ERROR(write(*arguments.y, cyclic.mutable_y()));
    return write(arguments.x, cyclic.mutable_x());
  });
  step.output().matrix.vector = arguments.x.is_vector();
  return step;
}

absl::StatusOr<Matrix> Cyclic(Caller caller, CyclicRoutine routine,
                              const CyclicArguments& arguments) {
  return internal::SubmitForOutput(caller, CyclicStep(routine, arguments));
}

}  // namespace tilewise
