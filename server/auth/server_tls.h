// The keys with which a server speaks TLS.
#pragma once

#include <string>

namespace tilewise::server {

// PEM text. Without a certificate there is no TLS, and without `client_ca` no client certificate.
struct ServerTls {
  std::string certificate;
  std::string key;
  std::string client_ca;
};

}  // namespace tilewise::server
