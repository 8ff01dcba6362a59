#include "server/auth/users.h"

#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <thread>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/host/secrets.h"
#include "core/host/size_text.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

constexpr Clock::duration kSecond = std::chrono::seconds(1);

constexpr size_t kMaxUserBytes = 64;
constexpr size_t kMinTokenBytes = 16;
constexpr size_t kMaxTokenBytes = 4096;

struct TokenFile {
  absl::flat_hash_map<std::string, std::string> users;  // by the digests of their tokens
  std::map<std::string, std::optional<int64_t>> quotas;
};

// The name is also that of a folder, so it must not be able to mean another.
bool IsUserName(std::string_view name) {
  return name.size() <= kMaxUserBytes && absl::ascii_isalnum(name.front()) &&
         std::ranges::all_of(
             name, [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("._@-", c); });
}

// No error quotes the line, in which any field may be a misplaced token.
absl::Status ParseLine(std::string_view line, TokenFile& file) {
  std::vector<std::string_view> fields =
      absl::StrSplit(line, absl::ByAnyChar(" \t\r,"), absl::SkipEmpty());
  fields.erase(std::ranges::find_if(fields, [](auto field) { return field.starts_with('#'); }),
               fields.end());
  if (fields.empty()) return absl::OkStatus();
  if (fields.size() == 1) return absl::InvalidArgumentError("write USER TOKEN [QUOTA]");
  if (!IsUserName(fields[0])) {
    return absl::InvalidArgumentError(
        "a user's name has up to 64 letters, digits and ._@- and starts with a letter or digit");
  }
  if (fields[1].size() < kMinTokenBytes || fields[1].size() > kMaxTokenBytes ||
      !std::ranges::all_of(fields[1], absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        "a token has 16 to 4096 printable ASCII characters; `openssl rand -hex 32` makes one");
  }
  const std::string user(fields[0]);
  if (file.users.try_emplace(Digest(fields[1]), user).first->second != user) {
    return absl::InvalidArgumentError("another user has the same token");
  }
  std::optional<int64_t>& quota = file.quotas[user];
  if (fields.size() == 2) return absl::OkStatus();
  const std::optional<int64_t> bytes =
      ParseSize(absl::StrJoin(fields.begin() + 2, fields.end(), " "));
  if (!bytes) return absl::InvalidArgumentError("the quota is not a size such as 512MiB or 8GB");
  if (quota && quota != bytes) {
    return absl::InvalidArgumentError("an earlier line gives this user another quota");
  }
  quota = bytes;
  return absl::OkStatus();
}

absl::StatusOr<TokenFile> ReadTokenFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadSecretFile(path, "the token file"));
  TokenFile file;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(absl::StripPrefix(text, "\uFEFF"), '\n')) {
    ++number;
    if (const absl::Status status = ParseLine(line, file); !status.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(path, ":", number, ": ", status.message()));
    }
  }
  if (!file.users.empty()) return file;
  return absl::InvalidArgumentError(absl::StrCat(path, " holds no line USER TOKEN [QUOTA]"));
}

}  // namespace

absl::StatusOr<int> Users::Load(const std::string& path, const std::string& data_root) {
  ASSIGN_OR_RETURN(const TokenFile file, ReadTokenFile(path));
  for (const auto& [name, quota] : file.quotas) {
    // The root may be read-only. A user without a folder is told so on using a file.
    if (!data_root.empty()) mkdir(absl::StrCat(data_root, "/", name).c_str(), 0777);
  }
  const MutexLock lock(mutex_);
  for (const auto& [name, quota] : file.quotas) {
    const auto [entry, added] = users_.try_emplace(name);
    if (added) entry->second.name = name;
    entry->second.quota = quota.value_or(kNoQuota);
  }
  by_digest_.clear();
  for (const auto& [digest, name] : file.users) by_digest_[digest] = &users_.at(name);
  return static_cast<int>(file.quotas.size());
}

absl::StatusOr<User*> Users::Authenticate(std::string_view authorization) {
  constexpr std::string_view kScheme = "bearer ";
  // Looking up a digest takes a time that says nothing about how near a guess came.
  const std::string digest =
      absl::StartsWithIgnoreCase(authorization, kScheme)
          ? Digest(absl::StripAsciiWhitespace(authorization.substr(kScheme.size())))
          : "";
  const MutexLock lock(mutex_);
  if (by_digest_.empty()) return &users_[""];
  if (const auto found = by_digest_.find(digest); found != by_digest_.end()) return found->second;
  ++totals_.unauthenticated;
  return absl::UnauthenticatedError(
      digest.empty() ? "this service needs a token; set TILEWISE_TOKEN or TILEWISE_TOKEN_FILE, or "
                       "send the metadata `authorization: Bearer TOKEN`"
                     : "the token is not one of this service's");
}

absl::Status Users::CheckOperator(const User& user) const {
  if (std::ranges::count(operators_, user.name) > 0) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      user.name.empty() ? "this service has no tokens, so it cannot tell its operator from others"
                        : user.name + " is not named by --operator of `tilewise serve`",
      "; to stop the service, send its gateway SIGTERM"));
}

absl::Status Users::CheckLimits(User& user) {
  if (totals_.in_progress >= kMaxCalls) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the service is at its limit of ", kMaxCalls, " calls in progress"));
  }
  if (!user.name.empty() && user.calls >= kMaxCallsPerUser) {
    return absl::ResourceExhaustedError(
        absl::StrCat(user.name, " is at the limit of ", kMaxCallsPerUser, " calls in progress"));
  }
  // A second's worth of calls may come at once.
  const Clock::time_point now = Clock::now();
  const Clock::time_point paid_until = std::max(user.paid_until, now) + kSecond / calls_per_second_;
  if (paid_until > now + kSecond) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the request rate is over the limit of ", calls_per_second_, " calls a second; slow down"));
  }
  user.paid_until = paid_until;
  return absl::OkStatus();
}

absl::Status Users::BeginCall(User& user, bool essential) {
  const MutexLock lock(mutex_);
  if (absl::Status status = essential ? absl::OkStatus() : CheckLimits(user); !status.ok()) {
    ++totals_.limited;
    return status;
  }
  ++user.calls;
  ++totals_.in_progress;
  ++totals_.admitted;
  return absl::OkStatus();
}

absl::Status Users::ContinueCall(User& user, std::string_view authorization) {
  const absl::StatusOr<User*> now_is = Authenticate(authorization);
  if (!now_is.ok()) return now_is.status();
  if (*now_is != &user) return absl::UnauthenticatedError("the token has passed to another user");
  MutexLock lock(mutex_);
  const Clock::time_point now = Clock::now();
  user.paid_until = std::max(user.paid_until, now) + kSecond / calls_per_second_;
  const Clock::duration too_early = user.paid_until - (now + kSecond);
  lock.unlock();
  std::this_thread::sleep_for(too_early);
  return absl::OkStatus();
}

void Users::EndCall(User& user) {
  const MutexLock lock(mutex_);
  --user.calls;
  --totals_.in_progress;
}

CallTotals Users::totals() const {
  const MutexLock lock(mutex_);
  CallTotals totals = totals_;
  for (const auto& [name, user] : users_) {
    totals.bytes_uploaded += user.bytes_uploaded;
    totals.bytes_downloaded += user.bytes_downloaded;
  }
  return totals;
}

}  // namespace tilewise::server
