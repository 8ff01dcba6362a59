// Turns a job file into steps for a session.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/cli/job_file.h"
#include "client/cpp/session.h"

namespace tilewise::cli {

// By the inputs' names.
using JobInputs = std::map<std::string, Operand>;

// Reads the headers of the inputs that are files.
absl::StatusOr<JobInputs> OpenInputFiles(const JobFile& file);

struct PlannedJob {
  // They keep the job file's outputs, unnamed.
  std::vector<Step> steps;
  std::vector<StepPlan> plans;
};

// Has the service check the job. Nothing is uploaded.
absl::StatusOr<PlannedJob> PlanJob(const JobFile& file, JobInputs files, const Session& session,
                                   const std::optional<PoolModel>& model = {});

// Makes the job and its outputs outlive the session. An output that is bound for a file waits for
// `keep` under a name that starts with `prefix`.
void Detach(const JobFile& file, const std::string& prefix, absl::Duration keep,
            std::vector<Step>& steps);

}  // namespace tilewise::cli
