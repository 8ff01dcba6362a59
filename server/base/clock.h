// The gateway's clock.
#pragma once

#include <atomic>
#include <chrono>

namespace tilewise::server {

// The steady clock, which a test can move forward.
class Clock {
 public:
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<Clock>;
  static constexpr bool is_steady = true;

  static time_point now() {
    return time_point(std::chrono::steady_clock::now().time_since_epoch() + skipped());
  }
  static void Skip(duration time) { skipped_ += time.count(); }
  static duration skipped() { return duration(skipped_); }

 private:
  static inline std::atomic<rep> skipped_ = 0;
};

inline constexpr Clock::time_point kNever = Clock::time_point::max();

}  // namespace tilewise::server
