#include "reel/datasets/preprocessing.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "reel/datasets/limits.hpp"
#include "reel/tensor/io/json.hpp"

namespace reel::data {

NLOHMANN_JSON_SERIALIZE_ENUM(Task, {{Task::classification, "classification"}, {Task::regression, "regression"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Column::Role, {{Column::Role::feature, "feature"},
                                            {Column::Role::label, "label"},
                                            {Column::Role::ignored, "ignored"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Column, name, role, categories, edges, flagged)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Framing, background, extent, x, y, by_mass)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scaling, mean, deviation)
// The other keys are optional, or are checked as they are read.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Preprocessing, task, classes, class_codes, columns, input_scaling, target_scaling)

namespace {

bool scales(const Scaling& scaling, int64_t columns) {
  const int64_t count = std::ssize(scaling.mean);
  return (count <= 1 || count == columns) && count == std::ssize(scaling.deviation) &&
         std::ranges::all_of(scaling.deviation, [](double deviation) { return deviation >= 0; });
}

/// Whether the parts agree with each other, as the code that applies them assumes.
bool is_consistent(const Preprocessing& form) {
  const Shape& shape = form.input_shape;
  if (shape.empty() || shape.numel() == 0 || form.outputs < 0) return false;
  if (form.task == Task::classification && std::ssize(form.classes) != form.outputs) return false;
  if (form.task == Task::classification && form.target_scaling != Scaling{}) return false;
  if (!form.class_codes.empty() && form.class_codes.size() != form.classes.size()) return false;
  if (form.framing) {
    const auto [background, extent, x, y, by_mass] = *form.framing;
    const auto fits = [](double length) { return length >= 0 && length <= limits::picture_side; };
    if (!form.is_pictures() || shape[0] != 1) return false;
    if (!fits(x) || !fits(y) || !fits(extent) || (extent > 0 && extent < 1)) return false;
  }
  int64_t inputs = 0;
  for (const Column& column : form.columns) {
    const auto& edges = column.edges;
    if (std::ranges::adjacent_find(edges, std::greater_equal{}) != edges.end()) return false;
    if (edges.size() == 1 || (!edges.empty() && !column.categories.empty())) return false;
    if (form.is_pictures() && column.inputs() > 1) return false;
    inputs += column.inputs();
  }
  return (form.columns.empty() || inputs == shape.numel()) && scales(form.input_scaling, shape.numel()) &&
         scales(form.target_scaling, form.outputs);
}

}  // namespace

int64_t Column::inputs() const {
  if (role != Role::feature) return 0;
  return std::max<int64_t>({1, std::ssize(categories), std::ssize(edges) - 1}) + (flagged ? 1 : 0);
}

int64_t Preprocessing::features() const {
  return columns.empty() ? input_shape.numel() : std::ranges::count(columns, Column::Role::feature, &Column::role);
}

std::string Cell::spell(double number) { return fmt::format("{}", number); }

std::string Preprocessing::to_json() const {
  nlohmann::json json = *this;
  json["version"] = version;
  json["input_shape"] = std::vector<int64_t>(input_shape.begin(), input_shape.end());
  json["outputs"] = outputs;
  json["white"] = white;
  if (delimiter != 0) json["delimiter"] = std::string(1, delimiter);
  if (decimal != 0) json["decimal"] = std::string(1, decimal);
  if (framing) json["framing"] = *framing;
  try {
    return json.dump();
  } catch (const nlohmann::json::type_error&) {
    fail(ErrorCode::InvalidArgument, "Preprocessing: the names of classes, columns and categories must be UTF-8 text.");
  }
}

Preprocessing Preprocessing::from_json(std::string_view text) {
  constexpr std::string_view what = "The description of the model's data";
  nlohmann::json json = parse_json(text, what);
  const auto within = [](const nlohmann::json& value, int least, int most) {
    if (whole_number(value) < least || whole_number(value) > most)
      fail(ErrorCode::BadFile, "{} is out of range", value.dump());
    return value.get<int>();
  };
  Preprocessing form;
  if (json.contains("version") && json["version"].is_number() && json["version"] > form.version) {
    fail(ErrorCode::BadFile, "{} is of version {}, and this reel reads up to version {}. Update reel.", what,
         json["version"].dump(), form.version);
  }
  try {
    form.version = json.contains("version") ? within(json["version"], 1, form.version) : 1;
    for (const auto& size : json.at("input_shape")) form.input_shape.push_back(whole_number(size));
    form.outputs = whole_number(json.at("outputs"));
    for (nlohmann::json& column : json.at("columns")) {  // Version 1 has no edges and no flags.
      const nlohmann::json given = std::exchange(column, Column{});
      column.update(given);
    }
    json.get_to(form);
    if (json.contains("white")) form.white = within(json["white"], 1, 255);
    form.delimiter = json.value("delimiter", "")[0];
    form.decimal = json.value("decimal", "")[0];
    if (json.contains("framing")) {
      within(json["framing"].at("background"), 0, 255);
      form.framing = json["framing"].get<Framing>();
    }
    if (!is_consistent(form)) fail(ErrorCode::BadFile, "its parts do not agree");
    return form;
  } catch (const std::exception& error) {
    fail(ErrorCode::BadFile, "{} is damaged: {}", what, error.what());
  }
}

}  // namespace reel::data
