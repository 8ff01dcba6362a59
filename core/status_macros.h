// Early returns for absl::Status and absl::StatusOr.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                                           \
  do {                                                                        \
    if (absl::Status tilewise_status = (expression); !tilewise_status.ok()) { \
      return tilewise_status;                                                 \
    }                                                                         \
  } while (false)

#define TILEWISE_JOIN_TOKENS(a, b) a##b
#define TILEWISE_JOIN(a, b) TILEWISE_JOIN_TOKENS(a, b)
#define TILEWISE_ASSIGN_OR_RETURN(result, target, ...) \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)

#define ASSIGN_OR_RETURN(target, ...) \
  TILEWISE_ASSIGN_OR_RETURN(TILEWISE_JOIN(tilewise_result_, __COUNTER__), target, __VA_ARGS__)
