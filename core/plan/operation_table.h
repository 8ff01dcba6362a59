// Finds the function for a step's operation, so that adding one touches no shared list.
#pragma once

#include <functional>
#include <typeindex>
#include <unordered_map>

#include "absl/status/status.h"
#include "tilewise/v1/job.pb.h"

namespace tilewise {

// The message in the step's `operation`, or null if there is none.
const google::protobuf::Message* OperationOf(const v1::Step& step);

// One table for each kind of `Scope`: the planner's and the rank's. Filled before main() by
//   const bool kRegistered = OperationTable<Planner>::Add(Plan);
// in a library that is always linked, and only read afterwards.
template <typename Scope>
class OperationTable {
 public:
  template <typename Operation>
  static bool Add(absl::Status (*function)(const Operation&, Scope&)) {
    entries()[typeid(Operation)] = [function](const Message& operation, Scope& scope) {
      return function(static_cast<const Operation&>(operation), scope);
    };
    return true;
  }

  static bool Has(const v1::Step& step) {
    const Message* operation = OperationOf(step);
    return operation != nullptr && entries().contains(typeid(*operation));
  }

  static absl::Status Call(const v1::Step& step, Scope& scope) {
    if (!Has(step))
      return absl::InvalidArgumentError("the step has no operation that this service knows");
    const Message& operation = *OperationOf(step);
    return entries().at(typeid(operation))(operation, scope);
  }

 private:
  using Message = google::protobuf::Message;
  using Entry = std::function<absl::Status(const Message&, Scope&)>;

  static std::unordered_map<std::type_index, Entry>& entries() {
    static auto* const table = new std::unordered_map<std::type_index, Entry>;
    return *table;
  }
};

}  // namespace tilewise
