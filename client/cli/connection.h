// Gives a command its session. The session shows progress on a terminal and obeys Ctrl-C.
#pragma once

#include <map>
#include <string>

#include "client/cli/command.h"
#include "client/cpp/session.h"

namespace tilewise::cli {

// --server, its credentials and --json.
Options ServerOptions();
// What describes a private pool.
Options PoolOptions();

absl::StatusOr<Session> ConnectToServer(const Arguments& arguments);
absl::Status StopServer(const Arguments& arguments);
absl::StatusOr<Session> StartPool(const Arguments& arguments, const LocalPoolOptions& pool);
// Starts a private pool if no server is named.
absl::StatusOr<Session> ConnectOrStartPool(const Arguments& arguments);
// Fails if no server is named, saying that `what` needs one.
absl::Status RequireServer(const Arguments& arguments, std::string_view what);

// "@name" stands for a resident matrix wherever a file could be.
inline bool IsResident(std::string_view text) { return text.starts_with('@'); }
// The name, with or without the "@".
absl::StatusOr<std::string> ResidentName(std::string_view text);

// The same for all spellings of one "@name" or path.
std::string PlaceOf(const std::string& destination);
// Fails as Store would, so that no work is spent first.
absl::Status CheckDestination(const Arguments& arguments, const std::string& destination);
// Writes the file or gives the name.
absl::Status Store(const Matrix& matrix, const std::string& destination,
                   std::optional<absl::Duration> ttl);

// Looks each name up once, so that a command sees one version of it.
class NamedMatrices {
 public:
  explicit NamedMatrices(Session session) : session_(std::move(session)) {}

  // `text` is "@name".
  absl::StatusOr<Matrix> Find(const std::string& text);

 private:
  Session session_;
  std::map<std::string, Matrix> found_;
};

// --job-timeout, which the session obeys.
Option JobTimeoutOption();

// --precision, which the session obeys.
Option PrecisionOption();
// "native", "emulated", "tf32" or a number of bits; nothing for "auto".
absl::StatusOr<std::optional<Precision>> ParsePrecision(std::string_view text);

// --ttl.
Option TimeToLiveOption();

}  // namespace tilewise::cli
