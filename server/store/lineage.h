// The steps that are queued, and those that could be run again to restore a result.
#pragma once

#include <cmath>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/catalogue/catalogue.h"
#include "tilewise/internal/link.pb.h"

namespace tilewise::server {

// A random combination of a result's elements, by which two runs of its step are compared.
struct Fingerprint {
  // False for NaN.
  bool Matches(const Fingerprint& other) const {
    return std::hypot(real - other.real, imag - other.imag) <= tolerance;
  }

  double real = 0;
  double imag = 0;
  double tolerance = 0;
};

std::vector<Fingerprint> FingerprintsOf(const internal::StepDone& answer);

struct RecipeOutput {
  int step = 0;  // in the recipe
  int index = 0;
  uint64_t id = 0;
};

// A group of steps. Ids grow, so a recipe's inputs come from recipes with lower ids.
struct Recipe {
  uint64_t id = 0;
  uint64_t job_id = 0;
  int position = 0;  // of its first step
  // As in `StepCommand`, each after its length. That takes a fifth of the room of messages.
  std::string steps;
  std::vector<RecipeOutput> outputs;  // those that the catalogue knows
  bool queued = true;                 // its job has yet to run it
  int64_t microseconds = 0;           // that it took
  // Set for a push that is kept to rebuild this history, which is not among its `inputs`.
  uint64_t history = 0;
  bool accepted = false;
  std::vector<Fingerprint> fingerprints;  // of an ambiguous step's outputs, from its first run

  std::vector<Matrix*> inputs;  // held, so that their records and files stay
  int users = 0;                // the outputs that depend on it
  int pool_losses = 0;          // during replays

  // Set by `AddStep`. A step that has one of the last three is alone in its recipe.
  int step_count = 0;
  bool ambiguous = false;
  bool reads_files = false;
  std::optional<int64_t> version_before_change;

  void AddStep(const v1::Step& step);
  void SetSteps(const std::vector<v1::Step>& parsed);
  // Empty if they are malformed.
  std::vector<v1::Step> ParseSteps() const;
  // The matrices that the steps read, but for `history`.
  std::set<uint64_t> ParseInputs() const;
  // Whether it reads a file or a history, so that it may give another result later.
  bool ReadsWhatMayChange() const;
};

// The most bytes that the steps add to a rank while they run.
int64_t ClaimOf(const internal::GroupCommand& command);

// The history among `inputs`, if there is one and it is durable.
Matrix* DurableHistory(const std::vector<Matrix*>& inputs);

// Owns the recipes. One lasts while it is queued or an output depends on it. Not thread-safe.
class Lineage {
 public:
  explicit Lineage(Catalogue& catalogue) : catalogue_(catalogue) {}

  // Assigns an id unless it has one.
  Recipe& Add(Recipe recipe);
  // For a recipe from the journal, which has no `inputs` yet. Fails if one is not in the catalogue.
  absl::Status Restore(Recipe recipe);
  // Leaves a queued recipe with the steps and inputs that its group has after some have failed.
  void Prune(Recipe& recipe, const internal::GroupCommand& command, std::vector<Matrix*> inputs);
  Recipe* Find(uint64_t id);
  void Dequeue(Recipe& recipe);
  void Attach(Matrix& output, Recipe& recipe);
  void Detach(Matrix& output);
  // Detaches it. The outputs of one step belong together, so the others should be saved too.
  void OnSaved(Matrix& output);
  std::vector<uint64_t> TakeSiblingsOfSaved() { return std::exchange(siblings_, {}); }
  void DropIfUnused(Recipe& recipe);

  // Keeps a history's last accepted pairs, and its very last push for the sake of its version.
  void KeepPush(const Matrix& history, const Recipe& push, bool accepted);
  // Oldest first. Empty for a plain matrix.
  std::deque<Recipe*> PushesOf(const Matrix& history) const;

  // Whether replaying the recipe, and those that it rests on, would pass a limit.
  bool IsCostly(const Recipe& recipe);
  // Whether restoring the matrix would run an ambiguous step again.
  bool RestsOnAmbiguousStep(const Matrix& matrix);
  // Up to `limit` listed results that keep the files of deleted matrices, oldest first.
  std::vector<Matrix*> KeepersOfDeletedFiles(size_t limit);
  // Plans the steps for `pool`, keeping their outputs' layouts. The outputs get no ids.
  absl::StatusOr<internal::GroupCommand> Replan(const Recipe& recipe, const PoolShape& pool);

  void Changed(const Recipe& recipe) { changed_.push_back(recipe.id); }
  std::map<uint64_t, Recipe>& recipes() { return recipes_; }
  std::vector<uint64_t> TakeChanged() { return std::exchange(changed_, {}); }

 private:
  void Release(Recipe& recipe);
  // Whether `test` holds for the recipe, or for one that would have to run before it.
  bool AnyInAncestry(const Recipe& recipe, absl::FunctionRef<bool(const Recipe&)> test);

  Catalogue& catalogue_;
  std::map<uint64_t, Recipe> recipes_;
  std::map<uint64_t, std::deque<Recipe*>> pushes_;  // by history
  uint64_t next_id_ = 1;
  int64_t finished_bytes_ = 0;
  std::vector<uint64_t> changed_;
  std::vector<uint64_t> siblings_;
};

}  // namespace tilewise::server
