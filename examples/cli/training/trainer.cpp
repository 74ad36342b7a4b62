#include "training/trainer.hpp"

#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <utility>

#include "failure.hpp"
#include "reel/framework/optim/schedules.hpp"
#include "reel/ops/reductions.hpp"
#include "reel/tensor/create.hpp"
#include "reel/tensor/random.hpp"
#include "training/fingerprint.hpp"

namespace reel::cli {
namespace {

constexpr const char* metrics_key = "reel.metrics";
constexpr const char* centring_key = "reel.centred_bias";

std::atomic<int> stop_signal = 0;

}  // namespace

Trainer::Trainer(const Recipe& recipe, const data::Splits& splits, const RunFolder& folder, ProgressLog& log,
                 World& world, const std::string& fingerprint, const std::string& options)
    : recipe_(recipe),
      splits_(splits),
      folder_(folder),
      log_(log),
      world_(world),
      model_(recipe.new_model(splits.train.preprocessing)),
      centring_(model_, splits.train),
      optimizer_(recipe.make_optimizer(model_.layers.parameters())) {
  progress_.epoch_seed = default_generator().next();
  if (folder.has_checkpoint()) restore();
  model_.metadata[fingerprint_key] = fingerprint;
  progress_.metadata = model_.metadata;
  progress_.metadata[options_key] = options;
}

void Trainer::restore() {
  const std::string path = folder_.checkpoint_path();
  progress_ = load_checkpoint(model_.layers, optimizer_, path);
  saved_step_ = progress_.step;
  try {
    const Json metrics = read_json(progress_.metadata[metrics_key], path);
    history_ = metrics.at("epochs").get<Json::array_t>();
    const auto [rows, loss, correct, seconds] = metrics.at("totals").get<std::array<double, 4>>();
    totals_ = {rows, loss, correct, seconds};
    const auto bias = progress_.metadata.find(centring_key);
    if (bias == progress_.metadata.end()) centring_ = {};
    if (bias != progress_.metadata.end()) read_json(bias->second, path).get_to(centring_.bias);
  } catch (const Json::exception& error) {
    fail(ErrorCode::BadFile, "{}: the checkpoint's metrics are damaged: {}", path, error.what());
  }
  if (const int64_t begun = progress_.epoch + (progress_.batch > 0 ? 1 : 0); begun > recipe_.epochs) {
    throw UsageError(fmt::format("--epochs is {}, but the run has reached epoch {}.", recipe_.epochs, begun));
  }
}

int Trainer::run() {
  const DataParallel parallel{model_.layers, world_};
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int received) { stop_signal = received; });
  counted_until_ = std::chrono::steady_clock::now();
  checkpoint();  // A disk without room for it shows now, and --resume finds the options even after an early kill.
  if (!history_.empty()) {
    std::string lines;
    for (const Json& epoch : history_) lines += json_line(epoch);
    folder_.write_metrics(lines);
  }
  if (progress_.epoch == recipe_.epochs) test();
  while (progress_.epoch < recipe_.epochs) {
    centring_.unfold();
    set_matmul_precision(recipe_.precision);
    const int signal = train_epoch(parallel);
    set_matmul_precision(Precision::f32);
    centring_.fold();
    if (signal != 0) {
      checkpoint();
      return signal;
    }
    finish_epoch();
  }
  return 0;
}

/// Returns 0, or the signal that stopped it between two steps.
int Trainer::train_epoch(const DataParallel& parallel) {
  model_.layers.train();
  const data::Batches pass = data::batches(splits_.train, {.size = recipe_.batch_size,
                                                           .shuffle = true,
                                                           .shift = recipe_.shift,
                                                           .seed = progress_.epoch_seed,
                                                           .rank = world_.rank(),
                                                           .ranks = world_.size()});
  while (progress_.batch < pass.size()) {
    if (world_.any(stop_signal != 0)) return stop_signal != 0 ? stop_signal.load() : SIGTERM;
    step(parallel, pass[progress_.batch], static_cast<double>(pass.rows(progress_.batch)),
         recipe_.epochs * pass.size());
    if (log_.wants_bar()) {
      log_.draw_bar(epoch_label(progress_.epoch + 1), static_cast<double>(progress_.batch) / pass.size(),
                    fmt::format("loss {:.4f}", totals_.loss / totals_.rows));
    }
  }
  return 0;
}

/// `batch` is this rank's part of the `rows`.
void Trainer::step(const DataParallel& parallel, const data::Batch& batch, double rows, int64_t total_steps) {
  const int64_t own_rows = batch.inputs.size(0);
  double correct = 0;
  const double loss = parallel.backward(own_rows, [&] {
    const Tensor outputs = model_.layers(centring_(batch.inputs));
    if (classifies(model_)) correct = std::round(accuracy(outputs, batch.targets) * static_cast<double>(own_rows));
    return loss_of(model_, outputs, batch.targets);
  });
  if (!std::isfinite(loss)) diverge("the loss", loss);
  optimizer_.set_lr(optim::cosine_lr(recipe_.lr, progress_.step, total_steps));
  optimizer_.step();

  totals_.rows += rows;
  totals_.loss += loss * rows;
  totals_.correct += world_.sum(scalar(correct, DType::f64)).item();
  ++progress_.step;
  ++progress_.batch;
}

void Trainer::test() {
  model_.layers.eval();
  evaluation_ = evaluate(model_, splits_.test);
  if (const double loss = evaluation_.scores.value("loss", 0.0); !std::isfinite(loss)) diverge("the test loss", loss);
}

void Trainer::finish_epoch() {
  test();
  count_time();
  Json line{{"epoch", progress_.epoch + 1},
            {"step", progress_.step},
            {"lr", optimizer_.lr()},
            {"seconds", std::round(totals_.seconds * 1e3) / 1e3},
            {"train_loss", totals_.loss / totals_.rows}};
  if (classifies(model_)) line["train_accuracy"] = totals_.correct / totals_.rows;
  for (const auto& [name, value] : evaluation_.scores.items()) line["test_" + name] = value;
  history_.push_back(line);

  const double seconds = std::exchange(totals_, {}).seconds;
  ++progress_.epoch;
  progress_.batch = 0;
  progress_.epoch_seed = default_generator().next();
  checkpoint();
  folder_.append_metrics(json_line(line));
  const std::string tested = evaluation_.scores.empty() ? "" : "  |  test " + describe_scores(line, "test_");
  log_.say(fmt::format("{}  train {}{}  |  {:.2f} s\n", epoch_label(progress_.epoch), describe_scores(line, "train_"),
                       tested, seconds));
}

void Trainer::checkpoint() {
  // The last update comes after the last loss, and must not replace a good checkpoint with a useless one.
  for (const Tensor& parameter : model_.layers.parameters()) {
    if (const double total = sum(parameter).item(); !std::isfinite(total)) diverge("a weight", total);
  }
  count_time();
  const auto [rows, loss, correct, seconds] = totals_;
  progress_.metadata[metrics_key] = Json{{"epochs", history_}, {"totals", {rows, loss, correct, seconds}}}.dump();
  if (!centring_.bias.empty()) progress_.metadata[centring_key] = Json(centring_.bias).dump();
  folder_.write_checkpoint(model_, optimizer_, progress_);
  saved_step_ = progress_.step;
}

void Trainer::count_time() {
  const auto now = std::chrono::steady_clock::now();
  totals_.seconds += std::chrono::duration<double>(now - std::exchange(counted_until_, now)).count();
}

std::string Trainer::epoch_label(int64_t epoch) const {
  return fmt::format("epoch {:{}}/{}", epoch, std::to_string(recipe_.epochs).size(), recipe_.epochs);
}

void Trainer::diverge(std::string_view what, double value) const {
  if (saved_step_ == 0) folder_.remove_checkpoint();  // It holds no work, and would block the next try.
  fail(ErrorCode::NotFinite, "Training diverged: {} became {} at step {}. No model was written. Try an --lr below {}.",
       what, std::isnan(value) ? "NaN" : "infinite", progress_.step + 1, recipe_.lr);
}

}  // namespace reel::cli
