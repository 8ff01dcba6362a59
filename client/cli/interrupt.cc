#include "client/cli/interrupt.h"

#include <atomic>
#include <csignal>
#include <thread>

namespace tilewise::cli {
namespace {

std::atomic<int> received_signal = 0;
std::atomic<bool> needs_clean_up = false;

// Never destroyed, because the watching thread outlives main.
std::stop_source& Source() {
  static auto* const source = new std::stop_source;
  return *source;
}

}  // namespace

void WatchForInterrupts() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited = {};
    sigaction(number, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaddset(&signals, number);  // respects nohup
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int number = 0;
    sigwait(&signals, &number);
    received_signal = number;
    Source().request_stop();
    constexpr timespec kGrace = {.tv_sec = 15};
    if (needs_clean_up) sigtimedwait(&signals, nullptr, &kGrace);
    EndIfInterrupted();
  }).detach();
}

std::stop_token InterruptToken() { return Source().get_token(); }

void EndIfInterrupted() {
  if (received_signal == 0) return;
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, received_signal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(received_signal);
}

void CleanUpOnInterrupt() { needs_clean_up = true; }

}  // namespace tilewise::cli
