// The gateway's log on standard error, as text or as one JSON object a line. Thread-safe.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace tilewise::server {

enum class Level { kDetail, kInfo, kWarning, kError };

struct LogEntry {
  Level level = Level::kInfo;
  std::string_view event;  // a literal that programs can match
  std::string message;     // all that the text format shows
  std::vector<std::pair<std::string_view, std::variant<std::string, double>>> fields;
};

// Call it before any thread starts. Text leaves out `kDetail`, and `quiet` all but errors.
void ConfigureLog(bool json, bool quiet);
bool Logs(Level level);

void Log(const LogEntry& entry);
// Never blocks, so it may be called under a lock. While the log's reader lags far behind, entries
// are dropped and counted.
void LogLater(LogEntry entry);
// Waits a moment for what `LogLater` has queued.
void FlushLog();
// A descriptor for a child process's output, whose lines then keep to the log's format.
int ChildOutput();

}  // namespace tilewise::server
