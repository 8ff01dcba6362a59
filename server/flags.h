// The gateway's command line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/time/time.h"
#include "core/distribution.h"

namespace tilewise::server {

struct Flags {
  int ranks = 1;
  std::string listen = "127.0.0.1:7410";
  bool insecure = false;
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string token_file;
  std::vector<std::string> operators;
  int64_t max_request_rate = 100'000;
  std::string metrics_listen;
  std::string log_format = "text";
  std::string launcher;
  std::vector<std::string> launcher_arguments;
  std::string hostfile;
  std::string link_listen;
  std::string link_secret_file;  // absolute
  int start_timeout = 60;
  std::string state_dir;  // empty for the default
  bool scratch = false;
  std::string device = "auto";
  std::optional<Grid> grid;
  std::optional<Index> block_size;
  std::string communicator = "auto";
  std::optional<int> threads;
  std::optional<int64_t> memory_limit;
  std::optional<int64_t> host_memory_limit;
  std::string data_root;  // absolute, with no link in it
  std::string address_file;
  absl::Duration idle_exit = absl::InfiniteDuration();
  bool exit_with_stdin = false;
  bool quiet = false;
};

// The flags, or the exit status once help or an error has been printed.
std::variant<Flags, int> ParseFlags(int argc, char** argv);
// The same for `tilewise recover`, which takes only a folder.
std::variant<std::string, int> ParseRecoverFlags(int argc, char** argv);

}  // namespace tilewise::server
