// How the gateway and a rank show each other that they know the link's secret, without sending it.
// A rank greets with a nonce, and the gateway answers with its pool's challenge and its proof. The
// rank then opens one stream with its own proof; the gateway takes each nonce only once.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/host/secrets.h"
#include "core/status_macros.h"

namespace tilewise {

// Over TCP, both ends also use TLS, with the identity that the secret gives for this name. They
// trust no other, so a relay between them can neither read nor change the link.
inline constexpr char kLinkTlsName[] = "tilewise-link";

inline std::string GatewayProof(std::string_view secret, std::string_view challenge,
                                std::string_view nonce) {
  return Sign(secret, absl::StrCat("gateway ", challenge, " ", nonce));
}

inline std::string RankProof(std::string_view secret, std::string_view challenge,
                             std::string_view nonce, int rank) {
  return Sign(secret, absl::StrCat("rank ", rank, " ", challenge, " ", nonce));
}

inline absl::StatusOr<std::string> ReadLinkSecret(const std::string& path) {
  ASSIGN_OR_RETURN(std::string secret, ReadSecretFile(path, "the link's secret"));
  absl::StripAsciiWhitespace(&secret);
  if (secret.size() >= 16) return secret;
  return absl::InvalidArgumentError(absl::StrCat(
      path, " must hold a secret of at least 16 bytes; `openssl rand -hex 32` makes one"));
}

}  // namespace tilewise
