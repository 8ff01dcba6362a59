#include "core/host/secrets.h"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace tilewise {
namespace {

constexpr size_t kMaxFileBytes = 16 << 20;

template <typename T, auto kFree>
using Owned = std::unique_ptr<T, decltype([](T* handle) { kFree(handle); })>;

const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* Room(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

template <typename T>
T* ReadPem(const std::string& pem, T* (*read)(BIO*, T**, pem_password_cb*, void*)) {
  const Owned<BIO, BIO_free> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  // Without a callback, OpenSSL would ask the terminal for an encrypted key's password.
  return read(source.get(), nullptr, [](char*, int, int, void*) { return -1; }, nullptr);
}

// Empty if `write` fails.
template <typename Write>
std::string WritePem(Write write) {
  const Owned<BIO, BIO_free> sink(BIO_new(BIO_s_mem()));
  char* text = nullptr;
  const auto size = sink && write(sink.get()) == 1 ? BIO_get_mem_data(sink.get(), &text) : 0;
  return size > 0 ? std::string(text, size) : "";
}

bool SelfSign(X509* certificate, EVP_PKEY* key, std::string_view name) {
  X509_NAME* const subject = X509_get_subject_name(certificate);
  return X509_set_version(certificate, X509_VERSION_3) == 1 &&
         ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) == 1 &&
         X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, Bytes(name),
                                    static_cast<int>(name.size()), -1, 0) == 1 &&
         X509_set_issuer_name(certificate, subject) == 1 &&
         ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), "19700101000000Z") == 1 &&
         ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), "99991231235959Z") == 1 &&
         X509_set_pubkey(certificate, key) == 1 && X509_sign(certificate, key, nullptr) > 0;
}

absl::Status Refuse(std::string_view path, std::string_view cause) {
  ERR_clear_error();
  return absl::InvalidArgumentError(absl::StrCat(path, cause));
}

}  // namespace

absl::StatusOr<std::string> ReadSecretFile(const std::string& path, std::string_view what) {
  const Owned<FILE, fclose> file(fopen(path.c_str(), "re"));
  std::string text;
  for (char part[4096]; file && !feof(file.get()) && !ferror(file.get());) {
    text.append(part, fread(part, 1, sizeof part, file.get()));
    if (text.size() > kMaxFileBytes) {
      return absl::InvalidArgumentError(absl::StrCat(what, " ", path, " has more than 16 MiB"));
    }
  }
  if (file && !ferror(file.get())) return text;
  const int cause = errno;
  return absl::ErrnoToStatus(cause, absl::StrCat("cannot read ", what, " ", path));
}

std::string NewSecret() {
  std::random_device entropy("/dev/urandom");
  std::string secret;
  for (int i = 0; i < 8; ++i) absl::StrAppend(&secret, absl::Hex(entropy(), absl::kZeroPad8));
  return secret;
}

std::string Digest(std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (SHA256(Bytes(text), text.size(), Room(digest)) == nullptr) std::abort();
  return digest;
}

std::string Sign(std::string_view secret, std::string_view text) {
  std::string signature(SHA256_DIGEST_LENGTH, '\0');
  // Carrying on with zeros would accept any secret.
  if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), Bytes(text), text.size(),
           Room(signature), nullptr) == nullptr) {
    std::abort();
  }
  return absl::BytesToHexString(signature);
}

bool EqualInConstantTime(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

absl::StatusOr<TlsIdentity> DeriveTlsIdentity(std::string_view secret, std::string_view name) {
  // Any 32 bytes are an Ed25519 key, and its signatures use no random numbers.
  const std::string seed = Digest(Sign(secret, absl::StrCat("tls ", name)));
  const Owned<EVP_PKEY, EVP_PKEY_free> key(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, Bytes(seed), seed.size()));
  const Owned<X509, X509_free> certificate(X509_new());
  TlsIdentity identity;
  if (key && certificate && SelfSign(certificate.get(), key.get(), name)) {
    identity.key = WritePem([&](BIO* sink) {
      return PEM_write_bio_PrivateKey(sink, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    });
    identity.certificate =
        WritePem([&](BIO* sink) { return PEM_write_bio_X509(sink, certificate.get()); });
  }
  if (!identity.key.empty() && !identity.certificate.empty()) return identity;
  ERR_clear_error();
  return absl::InternalError(absl::StrCat("OpenSSL cannot make an Ed25519 certificate for ", name));
}

absl::Status CheckCertificate(const std::string& pem, std::string_view path) {
  const Owned<X509, X509_free> certificate(ReadPem(pem, PEM_read_bio_X509));
  return certificate ? absl::OkStatus() : Refuse(path, " holds no PEM certificate");
}

absl::Status CheckKey(const std::string& pem, std::string_view path,
                      const std::string& certificate) {
  const Owned<EVP_PKEY, EVP_PKEY_free> key(ReadPem(pem, PEM_read_bio_PrivateKey));
  if (!key) return Refuse(path, " holds no unencrypted PEM private key");
  const Owned<X509, X509_free> owner(ReadPem(certificate, PEM_read_bio_X509));
  if (owner && X509_check_private_key(owner.get(), key.get()) == 1) return absl::OkStatus();
  return Refuse(path, " is not the key of the certificate");
}

}  // namespace tilewise
