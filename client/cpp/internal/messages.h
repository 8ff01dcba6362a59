// Converts between the service's messages and the SDK's values.
#pragma once

#include "client/cpp/host_matrix.h"
#include "client/cpp/info.h"
#include "client/cpp/options.h"
#include "core/wire.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::internal {

using tilewise::FromProto;
using tilewise::ToProto;

absl::Status FromProto(const v1::JobError& error);
MatrixSpec FromProto(const v1::MatrixSpec& spec);
MatrixInfo FromProto(const v1::Matrix& matrix);
StepPlan FromProto(const v1::StepPlan& plan);
JobInfo FromProto(const v1::Job& job);
PoolInfo FromProto(const v1::Pool& pool);

google::protobuf::Duration ToProto(absl::Duration duration);
v1::Number ToProto(Coefficient number);
v1::PoolModel ToProto(const PoolModel& model);

// Refuses to make complex numbers real, or anything else bool or int64. `what` names the source.
absl::Status CheckConversion(std::string_view what, ScalarType from, ScalarType to);
// Refuses a caller's view that has no data, or a negative or overflowing size.
absl::Status CheckView(HostView view);

}  // namespace tilewise::internal
