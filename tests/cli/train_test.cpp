#include <cmath>
#include <csignal>
#include <fstream>

#include <fcntl.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "reel/reel.hpp"
#include "tests/cli/process.hpp"

namespace reel::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

class Train : public CommandTest {
 protected:
  void SetUp() override { write_points(); }

  json result(const Words& words) const { return json::parse(output(Words{"train", "--json"} + words)); }
  std::string contents(const std::string& file) const { return read_file(folder / file); }
  bool exists(const std::string& file) const { return fs::exists(folder / file); }
  Progress saved_progress(const std::string& out) const {
    return read_progress(read_safetensors(folder / out / "checkpoint.safetensors"), out);
  }
  /// metrics.jsonl without the times.
  std::vector<json> metrics(const std::string& out) const {
    std::vector<json> lines;
    std::ifstream file(folder / out / "metrics.jsonl");
    for (std::string line; std::getline(file, line);) lines.emplace_back(json::parse(line)).erase("seconds");
    return lines;
  }

  const Words quick{"train", "points.csv", "--model", "mlp:8", "--epochs", "2"};
  const Words endless{"train", "points.csv", "--model", "mlp:8", "--epochs", "10000", "--out", "run"};
};

TEST_F(Train, OnTheSampleSaysSoFirstAndPrintsOneJsonObject) {
  const Outcome outcome = reel({"train", "--sample", "--epochs", "2", "--json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(mentions(outcome.err.substr(0, outcome.err.find('\n')), {"bundled sample"}));
  EXPECT_TRUE(mentions(outcome.err, {"5000", "mlp:256,128", "adamw at 0.003", "batches of 128", "epoch 2/2"}));
  EXPECT_EQ(outcome.err.find_first_of("\r\x1b"), std::string::npos);
  const json result = json::parse(outcome.out);
  EXPECT_GT(result.at("test_accuracy"), 0.7);
  EXPECT_EQ(result.at("test_accuracy"), metrics("runs/001").at(1).at("test_accuracy"));

  const nn::Sequential model{nn::Flatten{},        nn::Linear{784, 256}, nn::ReLU{},
                             nn::Linear{256, 128}, nn::ReLU{},           nn::Linear{128, 10}};
  load(model, folder / result.at("model").get<std::string>());
  const data::Dataset test = data::sample().test;
  EXPECT_NEAR(accuracy(model(test.inputs()), test.targets()), result.at("test_accuracy"), 0.0011);
}

TEST_F(Train, DefaultsLearnIris) {
  EXPECT_GE(result({REEL_SOURCE_DIR "/tests/samples/files/csv/iris.data"}).at("test_accuracy"), 0.9);
}

TEST_F(Train, EachOptimizerLearnsAtItsDefaultRate) {
  for (const char* optimizer : {"adam", "sgd", "rmsprop"}) {
    EXPECT_EQ(result({"points.csv", "--optimizer", optimizer, "--epochs", "5"}).at("test_accuracy"), 1) << optimizer;
  }
}

TEST_F(Train, DefaultsLearnASmallTablesDetailButNotItsNoise) {
  Generator generator{1};
  const auto draw = [&] { return randn({}, DType::f64, generator).item(); };
  for (const auto& [name, rows] : {std::pair{"few", 120}, std::pair{"many", 1000}}) {
    std::string noisy = "a,b,c,d,e,f,target\n";
    std::string wave = "x,target\n";
    for (int row = 0; row < rows; ++row) {
      const double x = draw();
      std::string rest = fmt::format("{}\n", x + draw());  // One draw a call, since arguments have no order.
      for (int column = 0; column < 5; ++column) rest.insert(0, fmt::format("{},", draw()));
      noisy += fmt::format("{},{}", x, rest);
      const double angle = 12 * generator.uniform();
      wave += fmt::format("{},{}\n", angle, std::sin(angle));
    }
    write_file(folder / fmt::format("noisy_{}.csv", name), noisy);
    write_file(folder / fmt::format("wave_{}.csv", name), wave);
  }
  const auto r2 = [&](const std::string& name) {
    return result({name + "_few.csv", "--test", name + "_many.csv", "--task", "regression"}).at("test_r2");
  };
  EXPECT_GT(r2("noisy"), 0.35);  // Half of the variance is noise, so 0.5 is the best possible.
  EXPECT_GT(r2("wave"), 0.9);
}

TEST_F(Train, TheTestRowsChooseNothing) {
  write_file(folder / "other.csv", "x,y,class\n50,50,low\n-9,3,high\n");
  output(quick + Words{"--test", "points.csv", "--dropout", "0.2"});
  output(quick + Words{"--test", "other.csv", "--dropout", "0.2"});
  output(quick + Words{"--test", "other.csv", "--dropout", "0.2", "--seed", "1"});
  EXPECT_EQ(contents("runs/001/model.safetensors"), contents("runs/002/model.safetensors"));
  EXPECT_NE(contents("runs/001/model.safetensors"), contents("runs/003/model.safetensors"));
}

TEST_F(Train, AWrongCallEndsWithStatus2AndTouchesNothing) {
  const std::pair<Words, Words> cases[] = {
      {{"--lr", "0,01"}, {"--lr", "0,01"}},
      {{"--lr", "0.1abc"}, {"--lr"}},
      {{"--lr", "nan"}, {"--lr"}},
      {{"--lr=-1"}, {"--lr"}},
      {{"--epochs", "-1"}, {"--epochs", "-1"}},
      {{"--epochs", "18446744073709551617"}, {"--epochs"}},
      {{"--batch-size", "0"}, {"--batch-size"}},
      {{"--threads", "1.5"}, {"--threads"}},
      {{"--dropout", "1"}, {"--dropout"}},
      {{"--model", "mlp:8,"}, {"--model"}},
      {{"--optimizer", "lion"}, {"adamw", "lion"}},
      {{"--task", "fit"}, {"regression"}},
      {{"--delimiter", "ab"}, {"--delimiter"}},
      {{"--out", "--json"}, {"--out needs a value"}},
      {{"--epochs"}, {"epochs"}},
      {{"--fast"}, {"fast", "reel train --help"}},
      {{"stray"}, {"stray"}},
      {{"--sample"}, {"DATA"}},
      {{"--resume"}, {"--out"}},
  };
  for (const auto& [words, parts] : cases) EXPECT_TRUE(refuses(2, Words{"train", "points.csv"} + words, parts));
  EXPECT_FALSE(exists("runs"));
}

TEST_F(Train, DataThatCannotBeUsedEndsWithStatus1AndLeavesNoFolder) {
  EXPECT_TRUE(refuses(1, {"train", "absent.csv"}, {"absent.csv"}));
  for (const char* damaged : {"bad_1", "bad_2", "bad_3"}) {
    EXPECT_TRUE(refuses(1, {"train", REEL_SOURCE_DIR "/tests/samples/files/idx/" + std::string(damaged)}, {damaged}));
  }
  EXPECT_TRUE(refuses(1, {"train", "points.csv", "--model", "cnn"}, {"pictures", "mlp"}));
  EXPECT_TRUE(refuses(1, quick + Words{"--augment"}, {"pictures"}));
  EXPECT_FALSE(exists("runs"));
}

TEST_F(Train, DivergenceStopsTheRunAndWritesNoModel) {
  for (const char* batch : {"8", "1000"}) {  // With one step in all, no training loss shows it.
    const Words wild{"--optimizer", "sgd", "--lr", "1e30", "--epochs", "1", "--batch-size", batch, "--out", "run"};
    EXPECT_TRUE(refuses(1, quick + wild, {"diverged", "--lr"}));
    EXPECT_FALSE(exists("run"));
  }
}

TEST_F(Train, ALastBatchOfOneRowWorksWithBatchNorm) {
  write_pictures(10);
  EXPECT_TRUE(mentions(output({"train", "pictures", "--test", "pictures", "--model", "cnn", "--picture-size", "4",
                               "--batch-size", "9", "--epochs", "1"}),
                       {"10 for training", "epoch 1/1"}));
}

TEST_F(Train, NeverOverwritesAnEarlierRun) {
  output(quick + Words{"--out", "run"});
  const std::string model = contents("run/model.safetensors");
  EXPECT_TRUE(refuses(1, quick + Words{"--out", "run", "--seed", "1"}, {"already holds a run", "--resume"}));
  fs::remove(folder / "run/checkpoint.safetensors");
  EXPECT_TRUE(refuses(1, quick + Words{"--out", "run", "--seed", "1", "--resume"}, {"no checkpoint"}));
  EXPECT_EQ(contents("run/model.safetensors"), model);
}

TEST_F(Train, ResumeKeepsTheOptionsAndTheDataButTakesMoreEpochs) {
  const Words resume{"train", "--resume", "--out", "run"};
  output(quick + Words{"--out", "run", "--lr", "0.01"});
  const std::string model = contents("run/model.safetensors");
  output(resume + Words{"--lr", "1e-2"});
  EXPECT_EQ(contents("run/model.safetensors"), model);
  EXPECT_TRUE(refuses(2, resume + Words{"--lr", "0.02"}, {"--lr 0.01"}));
  EXPECT_TRUE(refuses(2, resume + Words{"--epochs", "1"}, {"epoch 2"}));

  fs::rename(folder / "points.csv", folder / "moved.csv");
  write_points({"a", "b", "c"});
  EXPECT_TRUE(refuses(1, resume, {"not the data"}));
  write_points({"LOWER", "HIGHER"});
  EXPECT_TRUE(refuses(1, resume, {"not the data", "LOWER"}));
  std::string rescaled = contents("moved.csv");
  for (std::size_t at = rescaled.find('\n'); (at = rescaled.find(',', at)) != std::string::npos; at += 3)
    rescaled.insert(at, "e3");
  write_file(folder / "points.csv", rescaled);
  EXPECT_TRUE(refuses(1, resume, {"not the data"}));
  EXPECT_TRUE(refuses(2, resume + Words{"moved.csv", "--ignore", "y"}, {"--ignore"}));
  output(resume + Words{"moved.csv", "--epochs", "3"});
  EXPECT_EQ(metrics("run").size(), 3);
}

/// With dropout, batch norm and shifts, and epochs that are long enough to be interrupted.
class Resume : public Train {
 protected:
  void SetUp() override {
    write_pictures(300);
    output(recipe + Words{"--out", "unbroken", "--threads", "1"});
  }
  void expect_the_unbroken_result() const {
    output({"train", "--resume", "--out", "run", "--threads", "3"});
    EXPECT_TRUE(contents("run/model.safetensors") == contents("unbroken/model.safetensors"));
    EXPECT_EQ(metrics("run"), metrics("unbroken"));
    EXPECT_EQ(std::distance(fs::directory_iterator(folder / "run"), {}), 4);
  }

  const Words recipe{"train",     "pictures", "--model", "cnn",          "--dropout", "0.3",
                     "--augment", "--epochs", "4",       "--batch-size", "2"};
  const Words again = recipe + Words{"--out", "run", "--resume", "--threads", "2"};
};

TEST_F(Resume, AfterSignalsInMidEpochGivesTheSameBits) {
  for (const int signal : {SIGINT, SIGTERM}) {
    // The signal is sent a moment after a checkpoint appears. Should it come too early, the next try waits longer.
    for (int delay = 1000; delay < 10'000'000; delay *= 2) {
      const std::string before = exists("run/checkpoint.safetensors") ? contents("run/checkpoint.safetensors") : "";
      Process process(folder.path(), again);
      process.run_until(
          [&] { return exists("run/checkpoint.safetensors") && contents("run/checkpoint.safetensors") != before; });
      ::usleep(delay);
      const Outcome outcome = process.stop(signal);
      ASSERT_EQ(outcome.status, -signal) << outcome.err;
      EXPECT_TRUE(mentions(outcome.err, {"reel train --resume --out run"}));
      if (saved_progress("run").batch > 0) break;
    }
  }
  EXPECT_GT(saved_progress("run").batch, 0);
  EXPECT_FALSE(exists("run/model.safetensors"));
  expect_the_unbroken_result();
}

TEST_F(Resume, AfterKillsAtAnyMomentGivesTheSameBits) {
  for (int delay = 500; !exists("run/report.html"); delay += delay / 2) {
    Process process(folder.path(), again);
    ::usleep(delay);
    const Outcome outcome = process.stop(SIGKILL);
    ASSERT_TRUE(outcome.status == -SIGKILL || outcome.status == 0) << outcome.err;
  }
  write_file(folder / "run/checkpoint.safetensors.1-0.unfinished", "what a kill in mid-save leaves");
  expect_the_unbroken_result();
}

TEST_F(Train, CentredPixelsResumeToTheSameBitsAndTheCheckpointTakesPlainOnes) {
  write_pictures(300);
  const Words recipe{"train", "pictures", "--model", "mlp:8", "--epochs", "150", "--batch-size", "2", "--out"};
  output(recipe + Words{"unbroken"});
  Process process(folder.path(), recipe + Words{"run"});
  process.run_until([&] { return exists("run/metrics.jsonl"); });
  ASSERT_EQ(process.stop(SIGINT).status, -SIGINT);
  output({"train", "--resume", "--out", "run"});
  EXPECT_TRUE(contents("run/model.safetensors") == contents("unbroken/model.safetensors"));
  EXPECT_EQ(output({"predict", "run/checkpoint.safetensors", "pictures"}), output({"predict", "run", "pictures"}));
}

TEST_F(Train, Bf16IsRecordedAndResumesToTheSameBits) {
  const Words recipe{"train", "--sample", "--model", "mlp:64", "--batch-size", "32", "--epochs", "12"};
  const Words in_bf16 = recipe + Words{"--precision", "bf16", "--out"};
  const Outcome unbroken = reel(in_bf16 + Words{"unbroken", "--json", "--threads", "1"});
  EXPECT_TRUE(mentions(unbroken.err, {has_fast_bf16() ? "too small to gain" : "this processor has no fast bf16"}));
  EXPECT_EQ(json::parse(unbroken.out).at("precision"), has_fast_bf16() ? "bf16" : "float32");
  output(recipe + Words{"--out", "float32"});
  EXPECT_EQ(contents("float32/model.safetensors") != contents("unbroken/model.safetensors"), has_fast_bf16());

  Process process(folder.path(), in_bf16 + Words{"run"});
  process.run_until([&] { return exists("run/metrics.jsonl"); });
  ASSERT_EQ(process.stop(SIGINT).status, -SIGINT);
  EXPECT_TRUE(refuses(2, {"train", "--resume", "--out", "run", "--precision", "float32"}, {"--precision bf16"}));
  output({"train", "--resume", "--out", "run"});
  EXPECT_TRUE(contents("run/model.safetensors") == contents("unbroken/model.safetensors"));
  EXPECT_EQ(metrics("run"), metrics("unbroken"));
}

TEST_F(Train, ResumesFromAPathThatIsNotUtf8) {
  fs::rename(folder / "points.csv", folder / "p\xE9.csv");
  EXPECT_EQ(result({"p\xE9.csv", "--epochs", "1", "--out", "r\xE9"}).at("out"), "r\\xE9");
  EXPECT_EQ(result({"--resume", "--epochs", "2", "--out", "r\xE9"}).at("epochs"), 2);
}

TEST_F(Train, ASecondRunOnOneFolderIsRefused) {
  Process first(folder.path(), endless);
  first.run_until([&] { return exists("run/checkpoint.safetensors"); });
  EXPECT_TRUE(refuses(1, endless, {"another run"}));
  EXPECT_TRUE(refuses(1, endless + Words{"--resume"}, {"another run"}));
  EXPECT_EQ(first.stop(SIGTERM).status, -SIGTERM);
}

// Between machines, NFS honours only a lock on a range of a file that is open for writing.
TEST_F(Train, SharesItsLockAsNfsDoes) {
  const auto lock_as_another_machine = [&] {
    const int file = ::open((folder / "run/.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    struct flock whole{};
    whole.l_type = F_WRLCK;
    return std::pair(file, ::fcntl(file, F_SETLK, &whole) == 0);
  };
  fs::create_directory(folder / "run");
  const auto [held, locked] = lock_as_another_machine();
  ASSERT_TRUE(locked);
  EXPECT_TRUE(refuses(1, endless, {"another run"}));
  ::close(held);  // That run was killed, and has left the file.

  Process run(folder.path(), endless);
  run.run_until([&] { return exists("run/checkpoint.safetensors"); });
  const auto [wanted, taken] = lock_as_another_machine();
  EXPECT_FALSE(taken);
  ::close(wanted);
  run.stop(SIGTERM);
  EXPECT_FALSE(exists("run/.lock"));
}

TEST_F(Train, AnUnwritableFolderIsFoundBeforeTheDataIsRead) {
  EXPECT_TRUE(refuses(1, {"train", "absent.csv", "--out", "points.csv"}, {"points.csv", "cannot be written"}));
  EXPECT_TRUE(refuses(1, {"train", "absent.csv", "--out", "points.csv/run"}, {"points.csv/run", "--out"}));
  if (::geteuid() == 0) return;  // Permissions do not bind root.
  fs::create_directory(folder / "locked");
  fs::permissions(folder / "locked", fs::perms::owner_write, fs::perm_options::remove);
  EXPECT_TRUE(refuses(1, {"train", "absent.csv", "--out", "locked"}, {"locked", "Permission denied"}));
}

TEST_F(Train, AFullDiskLosesNoEarlierFile) {
  output(quick + Words{"--out", "run"});
  const std::string checkpoint = contents("run/checkpoint.safetensors");
  EXPECT_TRUE(refuses(1, endless + Words{"--resume"}, {"checkpoint.safetensors", "cannot be written"},
                      {.file_limit = checkpoint.size() / 2}));
  EXPECT_EQ(contents("run/checkpoint.safetensors"), checkpoint);
}

TEST_F(Train, AClosedPipeGetsAMessage) {
  int ends[2];
  ASSERT_EQ(::pipe(ends), 0);
  ::close(ends[0]);
  EXPECT_TRUE(refuses(1, endless, {"output cannot be written", "pipe"}, {.out = ends[1]}));
  ::close(ends[1]);
}

TEST_F(Train, ATerminalGetsABar) {
  const int terminal = ::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (terminal < 0 || ::grantpt(terminal) != 0 || ::unlockpt(terminal) != 0) GTEST_SKIP() << "There is no terminal.";
  const int screen = ::open(::ptsname(terminal), O_WRONLY | O_NOCTTY | O_CLOEXEC);
  ::setenv("TERM", "xterm", 1);
  Process process(folder.path(), quick, {.out = screen});
  ::close(screen);
  std::string shown;
  for (char c = 0; ::read(terminal, &c, 1) == 1;) shown += c;
  ::close(terminal);
  EXPECT_EQ(process.wait().status, 0);
  EXPECT_TRUE(mentions(shown, {"epoch 1/2  [=", "\x1b[Kepoch 1/2  train loss"}));
}

}  // namespace
}  // namespace reel::test
