#include "client/cli/yaml_value.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

constexpr int kMaxFileBytes = 4 << 20;
constexpr size_t kMaxTextBytes = 4096;
constexpr char kSubject[] = "the value";

// Numbers and times are written as on the command line. `parse` is a member of Arguments.
template <typename... More>
auto AsArgument(const YamlValue& value, auto parse, More... more)
    -> std::invoke_result_t<decltype(parse), Arguments, std::string, More...> {
  ASSIGN_OR_RETURN(const std::string text, value.Text());
  std::map<std::string, std::vector<std::string>> values;
  values[kSubject] = {text};
  auto parsed = (Arguments(std::move(values)).*parse)(kSubject, more...);
  if (parsed.ok()) return parsed;
  return value.Error(parsed.status().message());
}

}  // namespace

absl::StatusOr<YamlValue> YamlValue::Load(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  if (file) file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) {
    return absl::NotFoundError(absl::StrCat("cannot read ", path, ": ", std::strerror(errno)));
  }
  if (!file.eof()) return absl::InvalidArgumentError(path + " is over the limit of 4 MiB");
  text.resize(file.gcount());
  try {
    return YamlValue(std::make_shared<Document>(Document{path}), YAML::Load(text), "", "");
  } catch (const YAML::Exception& error) {
    return absl::InvalidArgumentError(absl::StrCat(path, ":", error.mark.line + 1,
                                                   ": not YAML or JSON: ", error.msg,
                                                   "; text that starts with @ or * needs quotes"));
  }
}

YamlValue YamlValue::Labelled(std::string label) const {
  return {document_, node_, std::move(label), ""};
}

absl::Status YamlValue::Error(std::string_view cause) const {
  return absl::InvalidArgumentError(
      absl::StrCat(document_->path, ":", std::max(node_.Mark().line, 0) + 1, ": ", label_,
                   label_.empty() ? "" : ": ", field_, field_.empty() ? "" : ": ", cause));
}

absl::StatusOr<std::string> YamlValue::Text() const {
  if (node_.IsNull()) return Error("the value is missing");
  if (!node_.IsScalar()) return Error("must be a single value, not a list or a mapping");
  if (node_.Scalar().size() > kMaxTextBytes) return Error("is over the limit of 4096 bytes");
  if (node_.Scalar().find('\0') != std::string::npos) return Error("holds a zero byte");
  return node_.Scalar();
}

absl::StatusOr<bool> YamlValue::Flag() const {
  ASSIGN_OR_RETURN(const std::string text, Text());
  bool flag = false;
  if (YAML::convert<bool>::decode(node_, flag)) return flag;
  return Error(absl::StrCat("the value is '", text, "' but must be true or false"));
}

absl::StatusOr<int64_t> YamlValue::Integer(int64_t least, int64_t most) const {
  return AsArgument(*this, &Arguments::Integer, 0, least, most);
}

absl::StatusOr<Coefficient> YamlValue::Number() const {
  return AsArgument(*this, &Arguments::Number, Coefficient());
}

absl::StatusOr<std::optional<absl::Duration>> YamlValue::Time() const {
  return AsArgument(*this, &Arguments::Time);
}

absl::StatusOr<int> YamlValue::Choice(const std::vector<std::string>& choices) const {
  ASSIGN_OR_RETURN(const std::string text, Text());
  const auto found = std::ranges::find(choices, text);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  return Error(
      absl::StrCat("the value is '", text, "' but must be one of ", absl::StrJoin(choices, ", ")));
}

absl::Status YamlValue::CountChildren() const {
  document_->values_left -= static_cast<int64_t>(node_.size());
  return document_->values_left >= 0 ? absl::OkStatus() : Error("the file has too many values");
}

absl::StatusOr<std::vector<YamlValue>> YamlValue::List() const {
  if (!is_list()) return Error("must be a list");
  RETURN_IF_ERROR(CountChildren());
  std::vector<YamlValue> items;
  for (const YAML::Node& item : node_) {
    items.push_back({document_, item, label_, absl::StrCat(field_, "[", items.size(), "]")});
  }
  return items;
}

absl::StatusOr<YamlValue::Fields> YamlValue::Map(const std::vector<std::string>& known) const {
  const std::string choices = absl::StrJoin(known, ", ");
  if (!is_map()) {
    return Error(known.empty() ? "must be a mapping" : "must be a mapping of " + choices);
  }
  RETURN_IF_ERROR(CountChildren());
  Fields fields;
  for (const auto& entry : node_) {
    ASSIGN_OR_RETURN(const std::string key,
                     YamlValue(document_, entry.first, label_, field_).Text());
    const std::string field = field_.empty() ? key : absl::StrCat(field_, ".", key);
    const YamlValue place(document_, entry.first, label_, field);
    if (!known.empty() && std::ranges::find(known, key) == known.end()) {
      return place.Error("unknown field; the fields are " + choices);
    }
    if (entry.second.IsNull()) return place.Error("the value is missing");
    if (!fields.emplace(key, YamlValue(document_, entry.second, label_, field)).second) {
      return place.Error("is given twice");
    }
  }
  return fields;
}

}  // namespace tilewise::cli
