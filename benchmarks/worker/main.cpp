// reel's side of ./run bench. With a case's name it runs that case alone, for a profiler.

#include <exception>
#include <fstream>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "benchmarks/worker/work.hpp"
#include "reel/tensor/runtime/split_meter.hpp"
#include <reel/reel.hpp>

namespace bench {
namespace {

using namespace reel;

Work chain_work(int ops) {
  const Tensor a = parameter(scalar(0.999));
  const Tensor b = parameter(scalar(0.001));
  return {[=] {
    Tape tape;
    Tensor y = a;
    for (int done = 0; done < ops; done += 2) y = y * a + b;
    tape.backward(y);
    a.slot().reset();
    b.slot().reset();
  }};
}

Work embedding_work(int64_t table_rows, int64_t width, int64_t rows) {
  const nn::Embedding table{table_rows, width};
  return {[=, optimizer = optim::SGD{table.parameters(), {.lr = 1e-3}}, batches = randint(table_rows, {16, rows}),
           used = int64_t{0}]() mutable {
    Tape tape;
    tape.backward(sum(square(table(select(batches, 0, used++ % 16)))));
    optimizer.step();
  }};
}

Work select_work(const Shape& shape) {
  return {[x = parameter(randn(shape))] {
    Tape tape;
    Tensor state = select(x, 0, 0);
    for (int64_t step = 1; step < x.size(0); ++step) state = tanh(state + select(x, 0, step));
    tape.grad(sum(state), {x});
  }};
}

/// Also reports which share of the time lies in jobs that split 1, 2, ... 16 ways.
Work metered(Work work) {
  const auto meter = std::make_shared<SplitMeter>();
  work.call = [meter, call = work.call] { meter->measure(call); };
  work.details = [meter] { return Json{{"splits", std::exchange(*meter, {}).shares()}}; };
  return work;
}

/// The set that the case names, or else the one that the process started with.
InstructionSet wanted_set(const Json& spec) {
  static const InstructionSet initial = instruction_set();
  const Json name = spec.value("isa", Json{});
  if (name.is_null()) return initial;
  for (const InstructionSet set : supported_instruction_sets()) {
    if (to_string(set) == name.get<std::string>()) return set;
  }
  throw std::runtime_error("this processor lacks " + name.dump());
}

Work build(const Json& spec) {
  manual_seed(0);
  set_instruction_set(wanted_set(spec));
  set_matmul_precision(spec.value("precision", "float32") == "bf16" ? Precision::bf16 : Precision::f32);
  const DType dtype = spec.value("dtype", "float32") == "float64" ? DType::f64 : DType::f32;
  const std::string kind = spec.at("kind");
  if (kind == "model") return spec.contains("metered") ? metered(model_work(spec, dtype)) : model_work(spec, dtype);
  if (kind == "embedding") return embedding_work(spec.at("table")[0], spec.at("table")[1], spec.at("rows"));
  if (kind == "select") return select_work(spec.at("shape").get<std::vector<int64_t>>());
  if (kind == "op") return op_work(spec, dtype);
  if (kind == "peak") return peak_work(spec.at("flops"), dtype);
  if (kind == "chain") return chain_work(spec.at("ops"));
  return {[path = spec.at("path").get<std::string>()] { data::read(path); }};
}

Json about() {
  Json sets = Json::array();
  for (const InstructionSet set : supported_instruction_sets()) sets.push_back(to_string(set));
  return {{"version", "reel " REEL_VERSION " with " + std::string(to_string(instruction_set()))},
          {"instruction_sets", sets}};
}

void run_alone(const std::string& name, double seconds) {
  std::ifstream file(REEL_BENCH_CASES);
  const Json cases = file ? Json::parse(file) : Json::object();
  const std::string plain = name.substr(0, name.rfind("/bf16"));
  if (!cases.contains(plain)) throw std::runtime_error("there is no case " + name + "; see ./run bench list");
  Json spec = cases.at(plain);
  if (plain != name) spec["precision"] = "bf16";
  const Work work = build(spec);
  seconds_per_call(work, seconds / 10);
  std::cout << name << ": " << seconds_per_call(work, seconds) * 1e6 << " µs, " << num_threads() << " threads\n";
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  if (argc > 1) {
    bench::run_alone(argv[1], argc > 2 ? std::stod(argv[2]) : 2);
  } else {
    bench::serve(bench::about(), bench::build);
  }
} catch (const std::exception& error) {
  std::cerr << "reel_bench: " << error.what() << '\n';
  return 1;
}
