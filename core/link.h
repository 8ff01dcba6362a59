// What the gateway and its ranks agree on beside the link's protocol.
#pragma once

#include <string_view>

namespace tilewise {

inline constexpr std::string_view kVersion = "0.1.0";

// The environment variables through which a launcher hands a rank its launch token and its epoch.
inline constexpr char kLaunchTokenVariable[] = "TILEWISE_LAUNCH_TOKEN";
inline constexpr char kEpochVariable[] = "TILEWISE_EPOCH";

// The metadata of every call that a rank makes. Numbers are decimal.
inline constexpr char kLaunchTokenKey[] = "tilewise-launch-token";
inline constexpr char kEpochKey[] = "tilewise-epoch";
inline constexpr char kRankKey[] = "tilewise-rank";

// The limit on a message in either direction: a 4 MiB public message with room to wrap it.
inline constexpr int kMaxLinkMessageBytes = 16 << 20;

}  // namespace tilewise
