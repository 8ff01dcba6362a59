// The rows of catalogue.db, each with a checksum. docs/durability.md has the format.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "server/catalogue/sessions.h"
#include "server/jobs/job.h"
#include "server/store/database.h"
#include "server/store/lineage.h"

namespace tilewise::server {

inline constexpr int kFormatVersion = 3;

struct StoredMatrix {
  Matrix matrix;
  bool has_name = false;  // false while it waits for its name
};

// All that a catalogue holds, each kind in the order of its ids.
struct Tables {
  int format = 0;  // 0 for a database that has no tables yet
  uint64_t commits = 0;
  std::vector<SessionRecord> sessions;
  std::vector<StoredMatrix> matrices;
  std::vector<SessionHold> holds;
  std::vector<Recipe> recipes;
  std::vector<std::shared_ptr<Job>> jobs;  // without their steps
  // The first thing that was wrong. The rows above are those that could be read and are intact.
  absl::Status damage;
  bool has_every_recipe = false;
};

// Changes nothing. Rows of an older format come back as this one has them, and a newer one is
// FAILED_PRECONDITION in `damage`.
Tables ReadTables(Database& database);
// Replaces all that the database holds, in one transaction.
absl::Status WriteTables(Database& database, const Tables& tables);

// Each adds a row, or replaces the one with its id.
absl::Status WriteRow(Database& database, const SessionRecord& session);
absl::Status WriteRow(Database& database, const Matrix& matrix, bool has_name);
absl::Status WriteRow(Database& database, const SessionHold& hold);
absl::Status WriteRow(Database& database, const Recipe& recipe);
absl::Status WriteRow(Database& database, const Job& job);
absl::Status WriteSettled(Database& database, uint64_t job_id);
absl::Status WriteCommitCount(Database& database, uint64_t commits);

// A record with the fields that `Describe` shows, except the time to live.
absl::StatusOr<Matrix> ParseDescription(std::string_view bytes);

}  // namespace tilewise::server
