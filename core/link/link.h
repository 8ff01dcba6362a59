// Constants of the link between the gateway and its ranks that its .proto file cannot hold.
#pragma once

#include <string_view>

namespace tilewise {

inline constexpr std::string_view kVersion = "0.1.0";

// Holds the link's secret for ranks that are launched on the gateway's own host.
inline constexpr char kLinkSecretVariable[] = "TILEWISE_LINK_SECRET";

// The metadata of every stream that a rank opens; see link_proof.h. The rank is decimal.
inline constexpr char kNonceKey[] = "tilewise-nonce";
inline constexpr char kProofKey[] = "tilewise-proof";
inline constexpr char kRankKey[] = "tilewise-rank";

// The limit on a message in either direction: a 4 MiB public message with room to wrap it.
inline constexpr int kMaxLinkMessageBytes = 16 << 20;

}  // namespace tilewise
