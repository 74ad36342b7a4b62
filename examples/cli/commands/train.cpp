// reel train: settles the options, the data and the folder, runs the Trainer, and writes the results.

#include <filesystem>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands/data_options.hpp"
#include "failure.hpp"
#include "output/report.hpp"
#include "training/fingerprint.hpp"
#include "training/ranks.hpp"
#include "training/trainer.hpp"

namespace reel::cli {
namespace {

constexpr const char* debian_fashion_mnist = "/usr/share/datasets/fashion-mnist";

/// The options of the run in the folder, with its DATA as "data". Empty if it has no checkpoint.
struct EarlierRun {
  explicit EarlierRun(const RunFolder& folder) {
    if (!folder.has_checkpoint()) return;
    const std::string path = folder.checkpoint_path();
    Metadata notes = read_progress(read_safetensors(path), path).metadata;
    if (!notes.contains(options_key)) fail(ErrorCode::BadFile, "{}: `reel train` did not write this checkpoint.", path);
    try {
      const Json kept = read_json(notes[options_key], path);
      for (const auto& [option, values] : kept.items()) {
        for (const Json& value : values) {
          const auto bytes = value.is_array() ? value.get<std::vector<unsigned char>>() : std::vector<unsigned char>{};
          options[option].push_back(value.is_array() ? std::string(bytes.begin(), bytes.end())
                                                     : value.get<std::string>());
        }
      }
    } catch (const Json::exception& error) {
      fail(ErrorCode::BadFile, "{}: the checkpoint's options are damaged: {}", path, error.what());
    }
    options.try_emplace("precision", 1, "float32");  // Release 0.1 had no other.
    fingerprint = notes[fingerprint_key];
    form = data::Preprocessing::from_json(notes[preprocessing_key]);
  }

  Arguments::Values options;
  std::string fingerprint;
  std::optional<data::Preprocessing> form;
};

/// What was typed, completed from the earlier run, and with "data" or "sample" naming the data.
Arguments complete(Arguments arguments, Arguments::Values earlier) {
  if (!arguments.operands.empty()) arguments.values["data"] = arguments.operands;
  const auto names_data = [&] { return arguments.has("data") || arguments.has("sample"); };
  if (names_data())
    std::erase_if(earlier, [](const auto& item) { return item.first == "data" || item.first == "sample"; });
  arguments.values.merge(earlier);
  if (!names_data()) {
    const bool installed = std::filesystem::exists(debian_fashion_mnist + std::string("/train-images-idx3-ubyte.gz"));
    arguments.values[installed ? "data" : "sample"] = {installed ? debian_fashion_mnist : ""};
  }
  if (!arguments.has("sample")) return arguments;
  for (const Option& option : with_data_options({{"data", "", ""}})) {
    if (!arguments.has(option.name)) continue;
    throw UsageError(option.name == "data" ? "Give either DATA or --sample." : "--" + option.name + " needs DATA.");
  }
  return arguments;
}

std::string data_name(const Arguments& arguments) {
  const std::optional<std::string> path = arguments.text("data");
  if (!path) return "the bundled sample of Fashion-MNIST (the package dataset-fashion-mnist has the full set)";
  return *path == debian_fashion_mnist ? "the full Fashion-MNIST, in " + *path : *path;
}

/// A run that resumes reads its data as it did before, and so sees whether that has changed.
data::Splits load_data(const Arguments& arguments, const EarlierRun& earlier) {
  const std::optional<std::string> path = arguments.text("data");
  if (!path) return data::sample();
  if (!earlier.form) return data::load(*path, load_options(arguments));
  try {
    return data::reload(*path, *earlier.form, load_options(arguments));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::BadFile) throw;
    fail(error.code(), "{} This is not the data that the run was trained on.", error.what());
  }
}

/// All that --resume needs, from any working directory. A path that is not UTF-8 is a list of its bytes.
std::string options_to_keep(const Arguments& arguments, const Recipe& recipe) {
  Arguments::Values kept = recipe.values();
  for (const Option& option : with_data_options({{"data", "", ""}, {"sample", "", ""}})) {
    if (!arguments.has(option.name)) continue;
    const bool is_path = option.name == "data" || option.name == "test";
    kept[option.name] = arguments.all(option.name);
    if (is_path) kept[option.name] = {std::filesystem::absolute(*arguments.text(option.name)).string()};
  }
  Json json;
  for (const auto& [option, values] : kept) {
    for (const std::string& value : values) {
      json[option].push_back(as_utf8(value) == value ? Json(value)
                                                     : Json(std::vector<unsigned char>(value.begin(), value.end())));
    }
  }
  return json_text(json);
}

void check_same_recipe(const Recipe& recipe, const Arguments::Values& earlier) {
  for (const auto& [option, values] : recipe.values()) {
    const auto before = earlier.find(option);
    if (option == "epochs" || (before != earlier.end() && before->second == values)) continue;
    const std::string had =
        before == earlier.end() ? "no --" + option : fmt::format("--{} {}", option, fmt::join(before->second, " "));
    throw UsageError(
        fmt::format("--resume cannot change --{}: the run has {}. Leave it out, or start a new run.", option, had));
  }
}

/// These options made the preprocessing, which a resumed run keeps.
void check_same_reading(const Arguments& typed, const Arguments::Values& earlier) {
  for (const std::string option : {"label", "task", "ignore", "keep", "bins", "pictures", "picture-size"}) {
    if (!typed.has(option) || (earlier.contains(option) && earlier.at(option) == typed.all(option))) continue;
    throw UsageError(fmt::format("--resume cannot change --{}. Leave it out, or start a new run.", option));
  }
}

int train(const Arguments& typed) {
  const bool resume = typed.has("resume");
  if (resume && !typed.has("out")) throw UsageError("--resume needs the run's folder: reel train --resume --out DIR.");
  static_cast<void>(Recipe(typed));  // A wrong value is refused before anything is touched.
  load_options(typed);

  const std::unique_ptr<World> world = join_world(typed.has("threads"));
  const bool leads = world->rank() == 0;
  const RunFolder folder(typed.text("out"), resume, leads);
  const EarlierRun earlier(folder);
  const Arguments arguments = complete(typed, earlier.options);
  Recipe recipe(arguments);
  if (folder.has_checkpoint()) check_same_recipe(recipe, earlier.options);
  if (folder.has_checkpoint()) check_same_reading(typed, earlier.options);

  ProgressLog log(!leads ? nullptr : typed.has("json") ? stderr : stdout);
  const data::Splits splits = load_data(arguments, earlier);
  const std::string fingerprint = fingerprint_of(splits.train);
  if (folder.has_checkpoint() && fingerprint != earlier.fingerprint) {
    fail(ErrorCode::InvalidArgument, "{}: this is not the data that the run in {} was trained on. Start a new run.",
         data_name(arguments), folder.path());
  }
  recipe.fit(splits.train);
  Trainer trainer(recipe, splits, folder, log, *world, fingerprint, options_to_keep(arguments, recipe));
  check_same_run(*world, fmt::format("{} {} {}", fingerprint, json_line(recipe.values()), trainer.progress().step));

  const int64_t parameters = parameter_count(trainer.model());
  const std::string setup =
      labelled("data", data_name(arguments)) + with_flags(data::describe(splits)) +
      labelled("model", fmt::format("{}, {} parameters", recipe.architecture.name(), parameters)) +
      labelled("recipe", recipe.description());
  log.say(setup + labelled("folder", folder.path()));
  if (world->size() > 1) log.say(labelled("ranks", fmt::format("{}, which share each batch", world->size())));
  if (resume) {
    log.say(labelled("resume", folder.has_checkpoint() ? fmt::format("from step {}", trainer.progress().step)
                                                       : "there is no checkpoint yet, so this is a new run"));
  }

  const int signal = trainer.run();
  if (!leads) return 0;
  if (signal != 0) {
    log.erase_bar();
    print(printable(fmt::format("reel: Stopped and saved at step {}. Continue with: reel train --resume --out {}\n",
                                trainer.progress().step, shell_word(folder.path()))),
          stderr);
    return -signal;
  }
  folder.write_model(trainer.model());
  folder.write_report(report(setup, trainer.history(), trainer.evaluation(), splits.test));
  log.say(labelled("saved", folder.model_path()) + labelled("report", folder.report_path()));
  if (!typed.has("json")) return 0;

  Json result{{"epochs", recipe.epochs},
              {"steps", trainer.progress().step},
              {"parameters", parameters},
              {"precision", recipe.precision == Precision::bf16 && has_fast_bf16() ? "bf16" : "float32"},
              {"train_rows", splits.train.size()},
              {"test_rows", splits.test.size()},
              {"out", as_utf8(folder.path())},
              {"model", as_utf8(folder.model_path())},
              {"report", as_utf8(folder.report_path())}};
  double seconds = 0;
  for (const Json& epoch : trainer.history()) {
    seconds += epoch.value("seconds", 0.0);
    result["train_loss"] = epoch.at("train_loss");
  }
  result["seconds"] = seconds;
  for (const auto& [name, value] : trainer.evaluation().scores.items()) result["test_" + name] = value;
  print(json_line(result));
  return 0;
}

}  // namespace

Command train_command() {
  return {"train",
          "[DATA]",
          0,
          1,
          "Train a model on pictures, a table or arrays; without DATA, on Fashion-MNIST",
          with_data_options({
              {"model", "MODEL", "cnn, or mlp with its hidden widths (default: mlp:256,128)"},
              {"epochs", "N", "Passes over the data (default: 10, and more for little data)"},
              {"batch-size", "N", "Rows a step (default: 128, and fewer for little data)"},
              {"optimizer", "NAME", "adamw (the default), adam, sgd or rmsprop"},
              {"lr", "RATE", "The first learning rate (default: 0.003; sgd 0.02; rmsprop 0.001)"},
              {"weight-decay", "RATE", "Shrinks the weights (default: 0; adamw 0.01, or 1000 / rows on a table)"},
              {"dropout", "P", "The share of hidden units to drop in training (default: 0, and 0.25 for cnn)"},
              {"augment", "", "Shift the training pictures at random"},
              {"precision", "NAME", "float32 (the default), or bf16 for faster products where the processor has it"},
              {"seed", "N", "Fixes the weights, the order and the dropout (default: 0)"},
              {"out", "DIR", "The run's folder (default: a new one under runs/)"},
              {"resume", "", "Continue the run in --out, with the options that it had"},
              {"json", "", "Print the result as one JSON object, and the progress on standard error"},
              {"sample", "", "Train on the bundled sample even if the full Fashion-MNIST is installed"},
          }),
          {"reel train", "reel train photos/ --model cnn --augment", "reel train iris.csv --label species --out iris",
           "reel train houses.csv --task regression --label price", "reel train --resume --out runs/001"},
          train};
}

}  // namespace reel::cli
