#include "model.hpp"

#include <sstream>

#include <fmt/format.h>

#include "command.hpp"
#include "layers.hpp"
#include "reel/framework/checkpoint.hpp"
#include "reel/ops/losses.hpp"
#include "reel/tensor/create.hpp"
#include "reel/tensor/fail.hpp"
#include "run_folder.hpp"

namespace reel::cli {
namespace {

constexpr const char* layers_key = "reel.layers";
constexpr const char* preprocessing_key = "reel.preprocessing";
constexpr int64_t widest_layer = 65536;
constexpr std::size_t most_hidden_layers = 100;

Json layers_of(const Architecture& architecture, const data::Preprocessing& form) {
  Json layers = Json::array();
  const auto add = [&](const char* type, const Json& args = Json::object()) {
    layers.push_back({{"type", type}, {"args", args}});
  };
  Shape shape = form.input_shape;
  if (architecture.convolutional) {
    // From 4 x 4 on, batch norm has several values a channel even in a batch of one picture.
    if (!form.is_pictures() || shape[1] < 4 || shape[2] < 4) {
      fail(ErrorCode::ShapeMismatch,
           "--model cnn needs pictures of 4 x 4 pixels or more, but an example here is {}. Use --model mlp.", shape);
    }
    for (const int64_t channels : {32, 64}) {
      add("Conv2d",
          {{"in_channels", shape[0]}, {"out_channels", channels}, {"kernel_size", 3}, {"padding", 1}, {"bias", false}});
      add("BatchNorm2d", {{"num_features", channels}});
      add("MaxPool2d", {{"kernel_size", 2}});
      add("ReLU");  // The same result as before the pooling, for a quarter of the work.
      shape = {channels, shape[1] / 2, shape[2] / 2};
    }
  }
  const auto add_dropout = [&] {
    if (architecture.dropout > 0) add("Dropout", {{"p", architecture.dropout}});
  };
  add("Flatten");
  if (architecture.convolutional) add_dropout();
  int64_t width = shape.numel();
  for (const int64_t next : architecture.hidden) {
    add("Linear", {{"in_features", width}, {"out_features", next}});
    if (architecture.convolutional) add("LayerNorm", {{"normalized_shape", next}});  // Batch norm would refuse one row.
    add("ReLU");
    if (!architecture.convolutional) add_dropout();
    width = next;
  }
  add("Linear", {{"in_features", width}, {"out_features", form.outputs}});
  return layers;
}

}  // namespace

Architecture Architecture::parse(const std::string& text) {
  if (text == "cnn") return {true, {128}, 0.25};
  if (text == "mlp") return {false, {256, 128}};
  Architecture architecture;
  bool valid = text.starts_with("mlp:");
  std::istringstream widths(valid ? text.substr(4) + ',' : "");
  for (std::string item; std::getline(widths, item, ',');) {
    const int64_t width = parse_integer(item).value_or(0);
    valid = valid && width >= 1 && width <= widest_layer;
    architecture.hidden.push_back(width);
  }
  if (valid && architecture.hidden.size() <= most_hidden_layers) return architecture;
  throw UsageError(fmt::format("--model takes cnn, mlp, or up to {} widths from 1 to {} as in mlp:256,128, not {:?}.",
                               most_hidden_layers, widest_layer, text));
}

std::string Architecture::name() const { return convolutional ? "cnn" : fmt::format("mlp:{}", fmt::join(hidden, ",")); }

int64_t Model::parameter_count() const {
  int64_t count = 0;
  for (const Tensor& parameter : layers.parameters()) count += parameter.numel();
  return count;
}

Tensor Model::loss(const Tensor& outputs, const Tensor& targets) const {
  return classifies() ? cross_entropy(outputs, targets) : mse_loss(outputs, targets);
}

Model make_model(const Architecture& architecture, const data::Preprocessing& form) {
  const Json layers = layers_of(architecture, form);
  return {build_layers(layers), form, {{layers_key, layers.dump()}, {preprocessing_key, form.to_json()}}};
}

bool describes_model(const TensorFile& file) {
  return file.metadata.contains(layers_key) && file.metadata.contains(preprocessing_key);
}

Model load_model(const TensorFile& file, const std::string& path) {
  if (!describes_model(file)) {
    fail(ErrorCode::BadFile,
         "{}: the file has weights, but not the layers and preprocessing that `reel train` records. Build its model in "
         "C++, and call load(model, path).",
         path);
  }
  double weights = 0;
  for (const auto& [name, tensor] : file.tensors) weights += static_cast<double>(tensor.numel());
  const Json layers = parse_json(file.metadata.at(layers_key), path);
  Model model;
  try {
    model.form = data::Preprocessing::from_json(file.metadata.at(preprocessing_key));
    model.layers = build_layers(layers, weights);
    model.layers.eval();
    const Shape outputs = model.layers(zeros(model.form.input_shape.inserted(0, 0))).shape();  // A batch of no rows.
    if (outputs != Shape{0, model.form.outputs}) fail(ErrorCode::BadFile, "its outputs do not match its classes.");
  } catch (const std::exception& error) {
    fail(ErrorCode::BadFile, "{}: the model cannot be built: {}", path, error.what());
  }
  load(model.layers, file, path);
  return model;
}

Model load_model(const std::string& path) {
  const std::string file = weights_in(path).value_or(path);
  return load_model(read_safetensors(file), file);
}

}  // namespace reel::cli
