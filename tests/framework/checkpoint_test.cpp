#include "reel/reel.hpp"
#include "tests/support/support.hpp"

namespace reel {
namespace {

using test::same_bits;
using test::TempDir;
using test::throws;

nn::Sequential small_model() {
  return nn::Sequential{nn::Linear{3, 4}, nn::BatchNorm1d{4}, nn::ReLU{}, nn::Dropout{0.3}, nn::Linear{4, 2}};
}

::testing::AssertionResult same_state(const nn::Module& a, const nn::Module& b) {
  const auto theirs = b.state_dict();
  auto other = theirs.begin();
  for (const auto& [name, tensor] : a.state_dict()) {
    if (auto result = same_bits(tensor, (other++)->tensor); !result) return result << " in " << name;
  }
  return ::testing::AssertionSuccess();
}

/// Ten steps, four an epoch, with dropout, batch norm, a schedule and shuffling.
struct ShortRun {
  void train_until(int64_t last_step) {
    const Tensor inputs = reshape(sin(arange(48.0)), {16, 3});
    for (; progress.step < last_step; ++progress.step) {
      if (progress.batch == 0) progress.epoch_seed = default_generator().next();
      Generator order{progress.epoch_seed};
      const Tensor x = index_select(inputs, 0, split(randperm(16, order), 4)[progress.batch]);
      Tape tape;
      tape.backward(mse_loss(model(x), slice(x, 1, 0, 2)));
      optimizer.set_lr(optim::cosine_lr(0.05, progress.step, 10));
      optimizer.step();
      progress.batch = (progress.batch + 1) % 4;
      if (progress.batch == 0) ++progress.epoch;
    }
  }

  nn::Sequential model = small_model();
  optim::Optimizer optimizer = optim::AdamW{model.parameters(), {.amsgrad = true}};
  Progress progress;
};

/// Rewrites a file after `change` has had its way with the contents.
void edit(const std::string& path, const std::function<void(TensorFile&)>& change) {
  TensorFile file = read_safetensors(path);
  change(file);
  write_safetensors(path, file.tensors, file.metadata);
}

TEST(Load, AModelWithBatchNormGivesTheSameOutputsAgain) {
  const TempDir folder;
  ShortRun run;
  run.train_until(3);
  save(run.model, folder / "model", {{"note", "hello"}});
  const nn::Sequential loaded = small_model();
  EXPECT_EQ(load(loaded, folder / "model").at("note"), "hello");
  run.model.eval();
  loaded.eval();
  const Tensor x = randn({5, 3});
  EXPECT_TRUE(same_bits(loaded(x), run.model(x)));
  EXPECT_EQ(read_safetensors(folder / "model").tensors.at("1.num_batches_tracked").shape(), Shape{});
}

TEST(Load, ListsEveryMismatchAndChangesNothing) {
  const TempDir folder;
  save(nn::Sequential{nn::Linear{3, 4}, nn::Linear{4, 5, {.bias = false}}, nn::Linear{5, 1}}, folder / "model");
  const nn::Linear first{3, 4};
  const Tensor before = first.weight().clone();
  EXPECT_TRUE(throws(ErrorCode::ShapeMismatch, [&] { load(nn::Sequential{first, nn::Linear{4, 2}}, folder / "model"); },
                     {"1.weight is float32 [5, 4]", "[2, 4]", "1.bias [2] is not in", "2.weight", "2.bias"}));
  EXPECT_TRUE(same_bits(first.weight(), before));
}

TEST(Load, AnOptimizerBuiltEarlierTrainsTheLoadedWeights) {
  const TempDir folder;
  write_safetensors(folder / "model", {{"weight", full({1, 1}, 5, DType::f64)}});
  const nn::Linear model{1, 1, {.bias = false}};
  optim::SGD optimizer{model.parameters(), {.lr = 1}};
  load(model, folder / "model");
  Tape tape;
  tape.backward(model(ones({1})));
  optimizer.step();
  EXPECT_TRUE(same_bits(model.weight(), tensor({{4}})));
}

TEST(Load, BetweenForwardAndBackwardIsAnErrorThatNamesTheOp) {
  const TempDir folder;
  const nn::Sequential model{nn::Linear{2, 2}, nn::Linear{2, 2}};
  save(model, folder / "model");
  Tape tape;
  const Tensor loss = sum(model(ones({1, 2})));
  load(model, folder / "model");
  EXPECT_TRUE(throws(ErrorCode::StaleTensor, [&] { tape.backward(loss); }, {"linear"}));
}

TEST(Load, TiedWeightsNeedOneOfTheirNamesAndOneValue) {
  const TempDir folder;
  const nn::Embedding table{2, 1};
  const nn::Sequential model{table, nn::Linear{table.weight()}};
  write_safetensors(folder / "model", {{"1.weight", tensor({{1}, {2}})}});
  load(model, folder / "model");
  EXPECT_TRUE(same_bits(table.weight(), tensor({{1}, {2}})));
  save(model, folder / "model");
  load(model, folder / "model");
  edit(folder / "model", [](TensorFile& file) { file.tensors.at("0.weight") = zeros({2, 1}); });
  EXPECT_TRUE(throws(ErrorCode::ShapeMismatch, [&] { load(model, folder / "model"); }, {"tied"}));
}

TEST(Checkpoint, FiveStepsAndFiveMoreHaveTheBitsOfTen) {
  using Make = optim::Optimizer (*)(const Tensors&);
  const Make optimizers[] = {
      [](const Tensors& p) -> optim::Optimizer { return optim::AdamW(p, {.amsgrad = true}); },
      [](const Tensors& p) -> optim::Optimizer { return optim::SGD(p, {.momentum = 0.9, .dampening = 0.5}); },
      [](const Tensors& p) -> optim::Optimizer { return optim::RMSprop(p, {.momentum = 0.5, .centered = true}); }};
  const TempDir folder;
  for (const Make make : optimizers) {
    ShortRun unbroken;
    unbroken.optimizer = make(unbroken.model.parameters());
    unbroken.train_until(5);
    unbroken.progress.metadata["note"] = "halfway";
    save_checkpoint(unbroken.model, unbroken.optimizer, unbroken.progress, folder / "run");
    const double lr = unbroken.optimizer.lr();
    unbroken.train_until(10);

    ShortRun resumed;
    resumed.optimizer = make(resumed.model.parameters());
    resumed.progress = load_checkpoint(resumed.model, resumed.optimizer, folder / "run");
    EXPECT_EQ(resumed.optimizer.lr(), lr);
    resumed.train_until(10);
    EXPECT_TRUE(same_state(resumed.model, unbroken.model));
    EXPECT_EQ(resumed.progress, unbroken.progress);
  }
}

// The file is a ShortRun after five steps. It is never written again: every release must open it.
TEST(Checkpoint, TheVersion1FixtureIsRestoredWhole) {
  const std::string fixture = REEL_SOURCE_DIR "/tests/framework/fixtures/checkpoint_v1.safetensors";
  ShortRun run;
  run.progress = load_checkpoint(run.model, run.optimizer, fixture);
  EXPECT_EQ(std::tuple(run.progress.step, run.progress.epoch, run.progress.batch), std::tuple(5, 1, 1));
  EXPECT_EQ(default_generator().seed, 1);

  const TempDir folder;
  save_checkpoint(run.model, run.optimizer, run.progress, folder / "again");
  const TensorFile stored = read_safetensors(fixture);
  const TensorFile again = read_safetensors(folder / "again");
  for (const auto& [name, tensor] : stored.tensors) EXPECT_TRUE(same_bits(again.tensors.at(name), tensor)) << name;
  for (const char* key : {"reel.checkpoint.epoch_seed", "reel.checkpoint.random_counter"}) {
    EXPECT_EQ(again.metadata.at(key), stored.metadata.at(key));
  }
}

TEST(Checkpoint, LoadTakesTheModelOutOfIt) {
  const TempDir folder;
  ShortRun run;
  run.train_until(2);
  save_checkpoint(run.model, run.optimizer, run.progress, folder / "run");
  const nn::Sequential model = small_model();
  save(model, folder / "model", load(model, folder / "run"));
  EXPECT_TRUE(same_state(model, run.model));
  EXPECT_FALSE(is_checkpoint(read_safetensors(folder / "model")));
}

TEST(Checkpoint, RefusalsNameTheCauseAndChangeNothing) {
  const TempDir folder;
  const std::string path = folder / "run";
  ShortRun saved;
  saved.train_until(2);
  const std::tuple<std::function<void(TensorFile&)>, ErrorCode, const char*> cases[] = {
      {[](TensorFile& file) { file.metadata["reel.checkpoint.version"] = "2"; }, ErrorCode::BadFile, "version 2"},
      {[](TensorFile& file) { file.metadata.clear(); }, ErrorCode::BadFile, "not a training checkpoint"},
      {[](TensorFile& file) { file.metadata["reel.checkpoint.step"] = "-1"; }, ErrorCode::BadFile, "step"},
      {[](TensorFile& file) { file.metadata.erase("reel.checkpoint.random_seed"); }, ErrorCode::BadFile, "random"},
      {[](TensorFile& file) { file.metadata["reel.checkpoint.optimizer"] = "SGD"; }, ErrorCode::InvalidArgument, "SGD"},
      {[](TensorFile& file) { file.tensors["optimizer.lr"] = tensor({-1}); }, ErrorCode::BadFile, "optimizer.lr"},
      {[](TensorFile& file) { file.tensors.erase("optimizer.4.bias.exp_avg"); }, ErrorCode::ShapeMismatch, "exp_avg"},
  };
  for (const auto& [change, code, mention] : cases) {
    save_checkpoint(saved.model, saved.optimizer, saved.progress, path);
    edit(path, change);
    manual_seed(3);
    ShortRun run;
    const Generator before = default_generator();
    EXPECT_TRUE(throws(code, [&] { load_checkpoint(run.model, run.optimizer, path); }, {path, mention}));
    EXPECT_EQ(default_generator(), before);
    manual_seed(3);
    EXPECT_TRUE(same_state(run.model, small_model()));
  }
}

TEST(Checkpoint, RefusesToLoseAParameterThatTheModelLacks) {
  const TempDir folder;
  const optim::SGD optimizer{{parameter(ones({7}))}};
  EXPECT_TRUE(throws(ErrorCode::InvalidArgument, [&] { save_checkpoint(small_model(), optimizer, {}, folder / "run"); },
                     {"[7]"}));
}

}  // namespace
}  // namespace reel
