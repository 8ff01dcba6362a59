// The standard mutex, with the annotations by which clang-tidy checks `ABSL_GUARDED_BY`. Abseil's
// own mutex would hide from TSan, because its library is built without it.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "absl/base/thread_annotations.h"

#ifdef __clang__
#pragma clang diagnostic error "-Wthread-safety"
#endif

namespace tilewise::server {

// A function that takes a `Lock&` may unlock it while it waits, and returns with it locked.
using Lock = std::unique_lock<std::mutex>;

class ABSL_LOCKABLE Mutex : public std::mutex {};

class ABSL_SCOPED_LOCKABLE MutexLock : public Lock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : Lock(mutex) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() = default;

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { Lock::lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { Lock::unlock(); }
};

// How the threads that share the gateway's state take turns.
struct GatewaySync {
  Mutex mutex;
  std::condition_variable changed;
  // Acts on what has changed, records it and wakes those who wait. Needs the mutex.
  std::function<void()> settle;
};

}  // namespace tilewise::server
