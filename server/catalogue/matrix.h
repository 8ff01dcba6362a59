// What the gateway knows of one matrix.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "core/distribution.h"
#include "server/base/fields.h"
#include "tilewise/v1/matrix.pb.h"

namespace tilewise::server {

class Upload;

enum class Visibility {
  kListed,     // clients can see it
  kLingering,  // deleted or being streamed; its owner's quota counts it until its last pin goes
  kHidden,     // a job's intermediate, or kept only for the steps that were made from it
};

enum class Placement {
  kAbsent,
  kReserved,  // the ranks' memory has room set aside for it
  kOnRanks,   // and the ranks have been told to make it
};

enum class FileState { kNone, kPartial, kComplete };

// The record lasts while it is listed, pinned or held by a recipe. Guarded by the gateway's mutex.
struct Matrix {
  uint64_t id = 0;
  std::string owner;
  MatrixSpec spec;
  int64_t bytes = 0;  // of its largest shard
  v1::MatrixState state = v1::MATRIX_STATE_PENDING;
  absl::Status error;  // why it failed
  Naming naming;       // it takes the name when it becomes ready
  bool vector = false;
  bool scratch = true;
  uint64_t generation = 0;
  google::protobuf::Timestamp create_time;
  Clock::time_point expiry = kNever;
  google::protobuf::Timestamp expire_time;  // `expiry` by the wall clock

  // What keeps it.
  Visibility visibility = Visibility::kListed;
  uint64_t session_id = 0;
  int session_holds = 0;  // of sessions that found it by name, and keep it when it loses that
  int pins = 0;           // of the steps and transfers that need it
  int recipe_holds = 0;   // of the recipes that need its record and its file, but not its memory

  std::shared_ptr<Upload> upload;  // while it is being uploaded
  int upload_streams = 0;

  struct Memory {
    bool admitted = false;  // `Admission` counts its bytes as in use
    Placement placement = Placement::kAbsent;
    int claims = 0;   // the pins that belong to requests for memory
    int users = 0;    // the steps and transfers that are using its shards
    int running = 0;  // the groups of steps among those that the ranks have
    uint64_t last_use = 0;
    bool was_freed = false;  // the ranks of this pool have been told to free it before
  } memory;

  // For a state directory.
  struct Storage {
    FileState file = FileState::kNone;
    uint64_t recipe = 0;      // the step that can make it again
    uint64_t saving_for = 0;  // the job that made it, while it is pending only until it is saved
    int queued_saves = 0;
    int failed_loads = 0;  // in a row, that ended with the loss of the pool
    bool being_written = false;
    bool wants_sync = false;  // it must survive a power cut, even without a name
    bool synced = false;      // its file would
    bool damaged = false;     // its file could not be read when that was last tried
    bool has_name_file = false;
  } storage;

  bool listed() const { return visibility == Visibility::kListed; }
  bool on_ranks() const { return memory.placement == Placement::kOnRanks; }
  bool has_file() const { return storage.file != FileState::kNone; }
  bool saved() const { return storage.file == FileState::kComplete; }
  bool failed() const { return state == v1::MATRIX_STATE_FAILED; }
  bool computed() const { return state == v1::MATRIX_STATE_READY || storage.saving_for != 0; }
  // The step that makes it has yet to be sent to the ranks.
  bool awaits_its_step() const { return !on_ranks() && !computed(); }
  // Unlike a matrix, a history is changed by steps, and has no elements that clients can read.
  bool is_history() const { return spec.history_slots > 0; }
};

}  // namespace tilewise::server
