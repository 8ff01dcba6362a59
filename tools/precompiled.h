// Third-party headers that are compiled once and put before every source, which halves build times.
// Sources still include what they use.
#include <algorithm>
#include <chrono>
#include <complex>
#include <condition_variable>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/generated_enum_reflection.h"
#include "google/protobuf/timestamp.pb.h"

#ifdef TILEWISE_USES_GRPC
#include "grpcpp/grpcpp.h"
#include "grpcpp/impl/proto_utils.h"
#endif

#ifndef __OPTIMIZE__
#include "gtest/gtest.h"
#endif
