// Reading, making and proving secrets.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tilewise {

// All of a file or pipe of at most 16 MiB. `what` says in an error what the file is for.
absl::StatusOr<std::string> ReadSecretFile(const std::string& path, std::string_view what);

// 256 random bits, in hexadecimal.
std::string NewSecret();
// SHA-256, in bytes.
std::string Digest(std::string_view text);
// HMAC-SHA-256, in hexadecimal.
std::string Sign(std::string_view secret, std::string_view text);
bool EqualInConstantTime(std::string_view a, std::string_view b);

// PEM text.
struct TlsIdentity {
  std::string key;
  std::string certificate;
};

// A key, and a certificate for `name` that it has signed and that never expires. The same secret
// gives the same bytes on any host.
absl::StatusOr<TlsIdentity> DeriveTlsIdentity(std::string_view secret, std::string_view name);

// These say what is wrong with PEM text that gRPC would refuse without a cause.
absl::Status CheckCertificate(const std::string& pem, std::string_view path);
absl::Status CheckKey(const std::string& pem, std::string_view path,
                      const std::string& certificate);

}  // namespace tilewise
