#include "server/monitor/log.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "server/base/call.h"

namespace tilewise::server {
namespace {

constexpr size_t kMaxQueuedEntries = 20'000;
// Entries gather for this long, so that a stream of tiny jobs does not wake a thread for each.
constexpr auto kBatchPeriod = std::chrono::milliseconds(20);

bool log_as_json = false;
Level least_level = Level::kInfo;

std::string Format(const LogEntry& entry, absl::Time time) {
  if (!log_as_json) return absl::StrCat("tilewise serve: ", entry.message, "\n");
  constexpr const char* kLevels[] = {"info", "info", "warning", "error"};
  nlohmann::ordered_json line;
  line["time"] = absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", time, absl::UTCTimeZone());
  line["level"] = kLevels[static_cast<int>(entry.level)];
  line["event"] = entry.event;
  line["message"] = entry.message;
  for (const auto& [name, value] : entry.fields) {
    std::visit([&](const auto& held) { line[std::string(name)] = held; }, value);
  }
  return line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

void Write(const LogEntry& entry, absl::Time time) {
  const std::string line = Format(entry, time);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

// Never destroyed, because its thread may be stuck on a full pipe when the process ends.
class Backlog {
 public:
  static Backlog& Get() {
    static auto* const backlog = new Backlog;
    return *backlog;
  }

  void Add(LogEntry entry) {
    const MutexLock lock(mutex_);
    if (entries_.size() == kMaxQueuedEntries) {
      ++dropped_;
      return;
    }
    entries_.emplace_back(std::move(entry), absl::Now());
    if (!std::exchange(busy_, true)) std::thread(&Backlog::Drain, this).detach();
  }

  void Flush() {
    MutexLock lock(mutex_);
    drained_.wait_for(lock, std::chrono::seconds(1),
                      [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return !busy_; });
  }

 private:
  void Drain() {
    while (true) {
      std::this_thread::sleep_for(kBatchPeriod);
      MutexLock lock(mutex_);
      if (entries_.empty()) {
        busy_ = false;
        return drained_.notify_all();
      }
      const auto batch = std::exchange(entries_, {});
      const int64_t dropped = std::exchange(dropped_, 0);
      lock.unlock();
      for (const auto& [entry, time] : batch) Write(entry, time);
      if (dropped == 0) continue;
      Log({Level::kWarning, "log_overflow", absl::StrCat(dropped, " log entries were dropped")});
    }
  }

  Mutex mutex_;
  std::condition_variable drained_;
  std::vector<std::pair<LogEntry, absl::Time>> entries_ ABSL_GUARDED_BY(mutex_);
  int64_t dropped_ ABSL_GUARDED_BY(mutex_) = 0;
  bool busy_ ABSL_GUARDED_BY(mutex_) = false;
};

int StartRelay() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return STDERR_FILENO;
  std::thread([source = fdopen(ends[0], "r")] {
    for (char line[4096]; std::fgets(line, sizeof line, source) != nullptr;) {
      Write({Level::kWarning, "pool_output", std::string(absl::StripSuffix(line, "\n"))},
            absl::Now());
    }
  }).detach();
  return ends[1];
}

}  // namespace

void ConfigureLog(bool json, bool quiet) {
  log_as_json = json;
  least_level = json ? Level::kDetail : Level::kInfo;
  if (quiet) least_level = Level::kError;
}

bool Logs(Level level) { return level >= least_level; }

void Log(const LogEntry& entry) {
  if (Logs(entry.level)) Write(entry, absl::Now());
}

void LogLater(LogEntry entry) {
  if (Logs(entry.level)) Backlog::Get().Add(std::move(entry));
}

int ChildOutput() {
  static const int descriptor = log_as_json ? StartRelay() : STDERR_FILENO;
  return descriptor;
}

void FlushLog() { Backlog::Get().Flush(); }

}  // namespace tilewise::server
