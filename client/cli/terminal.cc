#include "client/cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace tilewise::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kRedrawInterval = std::chrono::milliseconds(100);
constexpr int kBarWidth = 30;

std::mutex bar_mutex;
bool bar_is_shown = false;
Clock::time_point next_redraw;

}  // namespace

std::string Printable(std::string_view text) {
  std::string printable;
  for (const char c : text) {
    printable += absl::ascii_iscntrl(c) ? absl::StrFormat("\\x%02x", c) : std::string(1, c);
  }
  return printable;
}

void PrintMessage(std::string_view kind, std::string_view text) {
  HideProgress();
  std::string prefix = absl::StrFormat("tilewise: %s: ", kind);
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    absl::FPrintF(stderr, "%s%s\n", prefix, Printable(line));
    prefix = "  ";
  }
}

bool CanShowProgress() { return isatty(STDERR_FILENO) != 0; }

void ShowProgress(std::string_view label, double fraction, std::string_view stage) {
  const std::scoped_lock lock(bar_mutex);
  if (Clock::now() < next_redraw) return;
  next_redraw = Clock::now() + kRedrawInterval;
  fraction = std::clamp(fraction, 0.0, 1.0);
  absl::FPrintF(stderr, "\r%-11s [%-*s] %3.0f%% %s\033[K", label, kBarWidth,
                std::string(static_cast<size_t>(fraction * kBarWidth), '#'), 100 * fraction,
                Printable(stage));
  bar_is_shown = true;
}

void HideProgress() {
  const std::scoped_lock lock(bar_mutex);
  if (bar_is_shown) std::fputs("\r\033[K", stderr);
  bar_is_shown = false;
}

}  // namespace tilewise::cli
