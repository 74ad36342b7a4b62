#include "training/recipe.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "failure.hpp"
#include "reel/tensor/random.hpp"

namespace reel::cli {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
constexpr int64_t most_epochs = 10000;  // A checkpoint's header holds a line of metrics for each.

double default_lr(const std::string& optimizer) {
  if (optimizer == "sgd") return 0.02;
  return optimizer == "rmsprop" ? 1e-3 : 3e-3;
}

}  // namespace

Recipe::Recipe(const Arguments& arguments)
    : architecture(Architecture::parse(arguments.text("model").value_or("mlp"))),
      optimizer(arguments.choice("optimizer", {"adamw", "adam", "sgd", "rmsprop"}).value_or("adamw")),
      lr(arguments.real("lr", unbounded).value_or(default_lr(optimizer))),
      weight_decay(arguments.real("weight-decay", unbounded).value_or(optimizer == "adamw" ? -1 : 0)),
      epochs(arguments.integer("epochs", 1, most_epochs).value_or(0)),
      batch_size(arguments.integer("batch-size", 1, 1'000'000'000).value_or(0)),
      augment(arguments.has("augment")),
      seed(arguments.integer("seed", 0, std::numeric_limits<int64_t>::max()).value_or(0)),
      precision(arguments.choice("precision", {"float32", "bf16"}) == "bf16" ? Precision::bf16 : Precision::f32) {
  architecture.dropout = arguments.real("dropout", 1).value_or(architecture.dropout);
  if (lr == 0) throw UsageError("--lr is 0, so nothing would be learned.");
}

void Recipe::fit(const data::Dataset& train) {
  const Shape& shape = train.preprocessing.input_shape;
  if (augment) {
    const int64_t side = train.preprocessing.is_pictures() ? std::min(shape[1], shape[2]) : 0;
    if (side < 2)
      fail(ErrorCode::InvalidArgument, "--augment shifts pictures, but an example here is {}.", to_string(shape));
    shift = static_cast<int>(std::max<int64_t>(side / 14, 1));
  }
  // 128 rows a batch, or fewer where an epoch would have under 32 steps.
  const auto rows = static_cast<std::uint64_t>(train.size());
  if (batch_size == 0) batch_size = std::clamp<int64_t>(static_cast<int64_t>(std::bit_floor(rows / 32)), 16, 128);
  const bool is_table = !train.preprocessing.is_pictures();
  // Ten epochs, or more where they would have too few steps. Shifted pictures take longer to learn.
  const int64_t least_steps = augment ? 1200 : is_table ? 1000 : 400;
  const int64_t steps_an_epoch = (train.size() + batch_size - 1) / batch_size;
  if (epochs == 0) epochs = std::clamp<int64_t>((least_steps + steps_an_epoch - 1) / steps_an_epoch, 10, 100);
  // The fewer a table's rows, the harder a network must be held back from learning their noise.
  // No step shrinks a weight by more than 3%.
  if (weight_decay < 0) weight_decay = is_table ? std::max(std::min({1000.0 / rows, 0.03 / lr, 10.0}), 0.01) : 0.01;
}

Arguments::Values Recipe::values() const {
  Arguments::Values values;
  const auto set = [&](const char* option, const auto& value) { values[option] = {fmt::format("{}", value)}; };
  set("model", architecture.name());
  set("dropout", architecture.dropout);
  set("optimizer", optimizer);
  set("lr", lr);
  set("weight-decay", weight_decay);
  set("epochs", epochs);
  set("batch-size", batch_size);
  set("seed", seed);
  set("precision", precision == Precision::bf16 ? "bf16" : "float32");
  if (augment) set("augment", "");
  return values;
}

std::string Recipe::description() const {
  std::string text = fmt::format("{} at {} on a cosine schedule, batches of {}, {} epoch{}, seed {}", optimizer, lr,
                                 batch_size, epochs, epochs == 1 ? "" : "s", seed);
  if (weight_decay > 0) text += fmt::format(", weight decay {:.3g}", weight_decay);
  if (architecture.dropout > 0) text += fmt::format(", dropout {}", architecture.dropout);
  if (augment) text += fmt::format(", shifts of up to {} px", shift);
  if (precision == Precision::bf16) {
    text += has_fast_bf16() ? ", bf16 (but float32 for products too small to gain)"
                            : ", float32 (this processor has no fast bf16)";
  }
  return text;
}

TrainedModel Recipe::new_model(const data::Preprocessing& form) const {
  manual_seed(seed);
  return make_model(architecture, form);
}

optim::Optimizer Recipe::make_optimizer(const Tensors& parameters) const {
  if (optimizer == "sgd") return optim::SGD{parameters, {.lr = lr, .momentum = 0.9, .weight_decay = weight_decay}};
  if (optimizer == "adam") return optim::Adam{parameters, {.lr = lr, .weight_decay = weight_decay}};
  if (optimizer == "rmsprop") return optim::RMSprop{parameters, {.lr = lr, .weight_decay = weight_decay}};
  return optim::AdamW{parameters, {.lr = lr, .weight_decay = weight_decay}};
}

}  // namespace reel::cli
