// Marks an error with a kind that clients can tell apart; see `ErrorCause` in job.proto.
#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace tilewise {

// Numbered as in the proto.
enum class Cause : char { kNone, kLinearAlgebra, kIndex };

inline constexpr std::string_view kCausePayload = "tilewise/cause";
// The trailing metadata that has the cause of a gRPC error, as a decimal number.
inline constexpr std::string_view kCauseMetadata = "tilewise-cause";

inline absl::Status WithCause(absl::Status status, Cause cause) {
  const auto code = static_cast<char>(cause);
  if (cause != Cause::kNone)
    status.SetPayload(kCausePayload, absl::Cord(std::string_view(&code, 1)));
  return status;
}

inline Cause CauseOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kCausePayload);
  return payload ? static_cast<Cause>((*payload)[0]) : Cause::kNone;
}

// From the numbers in a message.
inline absl::Status StatusOf(int code, std::string_view message, int cause) {
  return WithCause({static_cast<absl::StatusCode>(code), message}, static_cast<Cause>(cause));
}

// The same error with another message.
inline absl::Status Reworded(const absl::Status& status, std::string_view message) {
  return WithCause({status.code(), message}, CauseOf(status));
}

// A solver cannot use a matrix. Python raises this as NumPy's LinAlgError too.
inline absl::Status LinearAlgebraError(std::string_view message) {
  return WithCause(absl::InvalidArgumentError(message), Cause::kLinearAlgebra);
}

}  // namespace tilewise
