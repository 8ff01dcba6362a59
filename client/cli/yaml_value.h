// Reads a YAML or JSON document so that every error names the line and the field.
#pragma once

#include <yaml-cpp/yaml.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"

namespace tilewise::cli {

// One value of a document, which it shares with the others. For one thread.
class YamlValue {
 public:
  using Fields = std::map<std::string, YamlValue>;

  static absl::StatusOr<YamlValue> Load(const std::string& path);

  YamlValue(const YamlValue&) = default;
  // Assigning a YAML::Node changes the document.
  YamlValue& operator=(const YamlValue&) = delete;
  ~YamlValue() = default;

  bool is_map() const { return node_.IsMap(); }
  bool is_list() const { return node_.IsSequence(); }
  bool is_quoted() const { return node_.Tag() == "!"; }
  // The same value, which errors call `label`, such as "step 2 (qr)". Its fields are named afresh.
  YamlValue Labelled(std::string label) const;
  // "job.yaml:7: step 2 (qr): a.window: CAUSE".
  absl::Status Error(std::string_view cause) const;

  absl::StatusOr<std::string> Text() const;
  absl::StatusOr<bool> Flag() const;
  absl::StatusOr<int64_t> Integer(int64_t least, int64_t most) const;
  absl::StatusOr<Coefficient> Number() const;
  absl::StatusOr<std::optional<absl::Duration>> Time() const;
  // The value's position in `choices`.
  absl::StatusOr<int> Choice(const std::vector<std::string>& choices) const;
  absl::StatusOr<std::vector<YamlValue>> List() const;
  // Any key will do if `known` is empty.
  absl::StatusOr<Fields> Map(const std::vector<std::string>& known = {}) const;

 private:
  struct Document {
    std::string path;
    // Aliases can make a short file stand for a huge one.
    int64_t values_left = 2'000'000;
  };

  YamlValue(std::shared_ptr<Document> document, const YAML::Node& node, std::string label,
            std::string field)
      : document_(std::move(document)),
        node_(node),
        label_(std::move(label)),
        field_(std::move(field)) {}

  absl::Status CountChildren() const;

  std::shared_ptr<Document> document_;
  YAML::Node node_;
  std::string label_;
  std::string field_;
};

}  // namespace tilewise::cli
