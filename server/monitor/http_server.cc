#include "server/monitor/http_server.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
// A browser opens more connections at once than the library's default lets wait.
#define CPPHTTPLIB_LISTEN_BACKLOG SOMAXCONN
#include <httplib.h>

#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

using TlsContext = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

// A connection has a thread to itself, so a silent one must not keep it for long.
constexpr time_t kPatienceSeconds = 2;
constexpr size_t kRequestsPerConnection = 1;

// A page may load only this server's own files and data, and no text can become markup or code.
constexpr char kContentPolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

// The library reads only the first certificate of a chain.
bool AddIntermediates(SSL_CTX* context, const std::string& chain) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(chain.c_str(), -1),
                                                       BIO_free);
  for (bool first = true;; first = false) {
    const std::unique_ptr<X509, decltype(&X509_free)> certificate(
        PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr), X509_free);
    if (!certificate) break;
    if (!first && SSL_CTX_add1_chain_cert(context, certificate.get()) != 1) return false;
  }
  ERR_clear_error();  // the end of the text
  return true;
}

// Null without a certificate.
absl::StatusOr<TlsContext> MakeTlsContext(const ServerTls& tls) {
  if (tls.certificate.empty()) return TlsContext(nullptr, SSL_CTX_free);
  TlsContext context(static_cast<SSL_CTX*>(httplib::tls::create_server_context()), SSL_CTX_free);
  // Without a name for its sessions, OpenSSL fails a client with a certificate that resumes one.
  constexpr unsigned char kSessions[] = "tilewise";
  if (!httplib::tls::set_server_cert_pem(context.get(), tls.certificate.c_str(), tls.key.c_str(),
                                         nullptr) ||
      !AddIntermediates(context.get(), tls.certificate) ||
      SSL_CTX_set_session_id_context(context.get(), kSessions, sizeof kSessions) != 1 ||
      (!tls.client_ca.empty() &&
       !httplib::tls::load_ca_pem(context.get(), tls.client_ca.data(), tls.client_ca.size()))) {
    return absl::InvalidArgumentError("cannot serve HTTPS: " +
                                      httplib::tls::error_string(httplib::tls::get_error()));
  }
  if (!tls.client_ca.empty()) {
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  return context;
}

bool StartsWithTlsHandshake(int socket) {
  unsigned char first = 0;
  return recv(socket, &first, 1, MSG_PEEK) == 1 && first == SSL3_RT_HANDSHAKE;
}

std::string HostToBind(std::string_view host) {
  if (host != "0.0.0.0" && host != "[::]") {
    return std::string(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
  }
  const int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return "0.0.0.0";  // the kernel has no IPv6
  close(probe);
  return "::";  // on which the library takes IPv4 too
}

class DualServer : public HttpServer, private httplib::Server {
 public:
  DualServer(TlsContext tls, HttpServer::Handler handler) : tls_(std::move(tls)) {
    set_pre_routing_handler([handler = std::move(handler)](const httplib::Request& request,
                                                           httplib::Response& response) {
      if (request.method != "GET" && request.method != "HEAD") {
        response.status = httplib::MethodNotAllowed_405;
        response.set_header("Allow", "GET, HEAD");
        return HandlerResponse::Handled;
      }
      HttpResponse answer = handler({.path = request.path,
                                     .query = {request.params.begin(), request.params.end()},
                                     .host = request.get_header_value("Host"),
                                     .authorization = request.get_header_value("Authorization"),
                                     .local_ip = request.local_addr,
                                     .remote_ip = request.remote_addr,
                                     .encrypted = request.ssl != nullptr,
                                     .socket = current_socket_});
      response.status = answer.status;
      if (answer.status == httplib::Unauthorized_401) {
        response.set_header("WWW-Authenticate", "Bearer");
      }
      response.set_content(std::move(answer.body), answer.type);
      return HandlerResponse::Handled;
    });
    set_default_headers({{"Content-Security-Policy", kContentPolicy},
                         {"Cross-Origin-Resource-Policy", "same-origin"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"Referrer-Policy", "no-referrer"},
                         {"Cache-Control", "no-store"}});
    set_read_timeout(kPatienceSeconds).set_write_timeout(kPatienceSeconds);
    set_payload_max_length(1).set_tcp_nodelay(true);
    // The library's default would let a second service share the port.
    set_socket_options([](int socket) {
      constexpr int kOn = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
    });
  }

  ~DualServer() override {
    stop();
    if (thread_.joinable()) thread_.join();
  }

  absl::Status Listen(const std::string& address) {
    const size_t colon = address.rfind(':');
    const std::string host = HostToBind(address.substr(0, colon));
    const int asked = std::stoi(address.substr(colon + 1));
    port_ = asked == 0 ? bind_to_any_port(host) : asked;
    if (port_ < 0 || (asked != 0 && !bind_to_port(host, port_))) {
      return absl::UnavailableError("cannot listen on " + address +
                                    ": it is in use, or is not this host's");
    }
    thread_ = std::thread([this] { listen_after_bind(); });
    wait_until_ready();  // or `stop` could come too early to stop it
    return absl::OkStatus();
  }

  int port() const override { return port_; }

 private:
  // The library has one server for HTTP and another for HTTPS. Probes need the first and tokens the
  // second, so each connection's first byte chooses.
  bool process_and_close_socket(int socket) override {
    const absl::Cleanup hang_up = [socket] {
      shutdown(socket, SHUT_RDWR);
      close(socket);
    };
    current_socket_ = socket;
    if (tls_ && StartsWithTlsHandshake(socket)) return ServeEncrypted(socket);
    return httplib::detail::process_server_socket(
        svr_sock_, socket, kRequestsPerConnection, kPatienceSeconds, kPatienceSeconds, 0,
        kPatienceSeconds, 0,
        [&](httplib::Stream& stream, bool, bool&) { return Answer(stream, nullptr); });
  }

  bool ServeEncrypted(int socket) {
    const std::unique_ptr<void, decltype(&httplib::tls::free_session)> session(
        httplib::tls::create_session(tls_.get(), socket), httplib::tls::free_session);
    if (!session ||
        !httplib::tls::accept_nonblocking(session.get(), socket, kPatienceSeconds, 0, nullptr)) {
      ERR_clear_error();  // or this thread's next connection would inherit it
      return false;
    }
    const bool answered = httplib::detail::process_server_socket_ssl(
        svr_sock_, session.get(), socket, kRequestsPerConnection, kPatienceSeconds,
        kPatienceSeconds, 0, kPatienceSeconds, 0,
        [&](httplib::Stream& stream, bool, bool&) { return Answer(stream, session.get()); });
    httplib::tls::shutdown(session.get(), answered);
    ERR_clear_error();
    return answered;
  }

  bool Answer(httplib::Stream& stream, httplib::tls::session_t session) {
    std::string remote_ip;
    std::string local_ip;
    int remote_port = 0;
    int local_port = 0;
    stream.get_remote_ip_and_port(remote_ip, remote_port);
    stream.get_local_ip_and_port(local_ip, local_port);
    bool closed = false;
    return process_request(stream, remote_ip, remote_port, local_ip, local_port,
                           /*close_connection=*/true, closed,
                           [session](httplib::Request& request) { request.ssl = session; });
  }

  // The library's requests do not say which socket they came on.
  static inline thread_local int current_socket_ = -1;

  const TlsContext tls_;
  int port_ = 0;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& address,
                                                              const ServerTls& tls,
                                                              Handler handler) {
  ASSIGN_OR_RETURN(TlsContext context, MakeTlsContext(tls));
  auto server = std::make_unique<DualServer>(std::move(context), std::move(handler));
  RETURN_IF_ERROR(server->Listen(address));
  return server;
}

}  // namespace tilewise::server
