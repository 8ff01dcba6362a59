#include "core/plan/step_traits.h"

#include "absl/strings/match.h"

namespace tilewise {

std::vector<std::string> FilesRead(const v1::Step& step) {
  std::vector<std::string> paths;
  for (const v1::NpyShard& shard : step.load_npy().shards()) paths.push_back(shard.path());
  return paths;
}

std::vector<std::string> FilesWritten(const v1::Step& step) {
  if (step.has_save_npy()) return {step.save_npy().path()};
  return {};
}

std::optional<int64_t> VersionBeforeChange(const v1::Step& step) {
  if (step.has_lbfgs_push()) return step.lbfgs_push().expected_version();
  return std::nullopt;
}

bool IsAmbiguous(const v1::Step& step) {
  return step.has_qr() || step.has_lu() || step.has_truncated_svd() ||
         (step.has_svd() && !step.svd().values_only()) ||
         (step.has_eigh() && !step.eigh().values_only());
}

v1::Step StepThatCopies(const v1::Operand& operand) {
  v1::Step step;
  *step.mutable_copy()->mutable_a() = operand;
  return step;
}

bool PlanHasChoices(const v1::Step& step, const v1::StepPlan& plan) {
  return plan.has_precision() || step.has_eigh() || step.has_svd();
}

v1::Step StepToStore(v1::Step step, const v1::StepPlan& plan) {
  if (plan.has_precision()) *step.mutable_precision() = plan.precision();
  if (step.has_eigh()) {
    step.mutable_eigh()->set_method(absl::StrContains(plan.algorithm(), "two-stage")
                                        ? v1::EIGH_METHOD_TWO_STAGE
                                        : v1::EIGH_METHOD_DIRECT);
  }
  const v1::SvdMethod svd_method =
      absl::StrContains(plan.algorithm(), "polar") ? v1::SVD_METHOD_POLAR : v1::SVD_METHOD_DIRECT;
  if (step.has_svd()) step.mutable_svd()->set_method(svd_method);
  if (step.has_truncated_svd()) step.mutable_truncated_svd()->set_method(svd_method);
  return step;
}

v1::Step StepToReplay(v1::Step stored) {
  if (stored.precision().mode() == v1::PRECISION_MODE_UNSPECIFIED) {
    stored.mutable_precision()->set_mode(v1::PRECISION_MODE_NATIVE);
  }
  if (stored.has_svd() && stored.svd().method() == v1::SVD_METHOD_UNSPECIFIED) {
    stored.mutable_svd()->set_method(v1::SVD_METHOD_DIRECT);
  }
  // One that was stored without a method is from when two power iterations were the default.
  if (stored.has_truncated_svd() && stored.truncated_svd().method() == v1::SVD_METHOD_UNSPECIFIED) {
    v1::TruncatedSvd& svd = *stored.mutable_truncated_svd();
    svd.set_method(v1::SVD_METHOD_DIRECT);
    if (!svd.has_power_iterations()) svd.set_power_iterations(2);
  }
  return stored;
}

void StateDefaultsOfFormat1(v1::Step& step, ScalarType type) {
  const auto state_triangle = [](v1::Triangular& a) { a.set_lower(a.lower()); };
  if (step.has_triangular_solve()) state_triangle(*step.mutable_triangular_solve()->mutable_a());
  if (step.has_triangular_multiply()) {
    state_triangle(*step.mutable_triangular_multiply()->mutable_a());
  }
  if (step.has_cholesky()) step.mutable_cholesky()->set_triangle(v1::HERMITIAN_PART_LOWER);
  if (step.solve().positive_definite()) {
    step.mutable_solve()->set_triangle(v1::HERMITIAN_PART_LOWER);
  }
  if (step.has_solve() && !step.solve().has_rcond()) step.mutable_solve()->set_rcond(Epsilon(type));
  if (step.multiply().has_c()) step.mutable_multiply()->mutable_beta();
  if (step.has_combine() && !step.combine().has_b()) step.mutable_combine()->clear_beta();
}

}  // namespace tilewise
