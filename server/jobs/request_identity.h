// Tells a retry from another request that has the same id.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/catalogue/catalogue.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

struct RequestIdentity {
  // Of the steps, without their origins. Empty if the request has no id, or if state format 1
  // recorded it.
  std::string digest;
  // A number for each file and named matrix that the job reads, which changes when that does. 0 for
  // one that does not exist. Those that the job itself replaces are left out.
  std::vector<uint64_t> input_versions;
  // The job names a result or writes a file, so running it twice could do harm.
  bool has_effects = false;
};

// A request's identity, but for its named inputs, which can be looked up only under the mutex.
class RequestReading {
 public:
  // Hashes the steps and looks at their files in `data_folder`, so call it without the mutex.
  RequestReading(const v1::SubmitRequest& request, const std::string& data_folder);

  RequestIdentity Identify(Catalogue& catalogue, const std::string& owner) const;

 private:
  RequestIdentity identity_;
  std::vector<std::string> input_names_;
};

// ALREADY_EXISTS unless `retry` asks for what `first`, the request of `job_id`, did.
absl::Status CheckRetry(const RequestIdentity& first, const RequestIdentity& retry,
                        uint64_t job_id);

}  // namespace tilewise::server
