#include <string>
#include <utility>
#include <vector>

#include "benchmarks/worker/work.hpp"
#include "tests/reference/calls.hpp"
#include <reel/reel.hpp>

namespace bench {
namespace {

using namespace reel;

Tensor draw_input(const Json& spec, DType dtype) {
  Shape shape = spec.at("shape").get<std::vector<int64_t>>();
  if (spec.at("transposed")) std::swap(shape[shape.rank() - 1], shape[shape.rank() - 2]);
  const std::string kind = spec.at("values");
  if (kind == "index") return randint(spec.at("high"), shape);
  if (kind == "mask") return rand(shape) < 0.5;
  const Tensor values = kind == "normal" ? randn(shape, dtype) : rand(shape, dtype) + (kind == "positive" ? 0.5 : 0);
  return spec.at("grad") ? parameter(values) : values;
}

}  // namespace

Work op_work(const Json& spec, DType dtype) {
  Tensors stored;
  Tensors leaves;
  std::vector<std::size_t> transposed;
  for (const Json& input : spec.at("inputs")) {
    const Tensor drawn = input.is_null() ? Tensor{} : draw_input(input, dtype);
    if (drawn.defined() && input.at("grad")) leaves.push_back(drawn);
    if (drawn.defined() && input.at("transposed")) transposed.push_back(stored.size());
    stored.push_back(drawn);
  }
  const auto forward = [=, call = test::calls().at(spec.at("op")), args = spec.at("args")] {
    Tensors inputs = stored;
    for (const std::size_t position : transposed) inputs[position] = transpose(inputs[position], -1, -2);
    return call(inputs, args)[0];
  };

  const Tensor output = forward();
  if (leaves.empty() || !is_floating(output.dtype())) return {forward};
  return {[=, options = SweepOptions{.seed = randn(output.shape(), dtype)}] {
    Tape tape;
    tape.grad(forward(), leaves, options);
  }};
}

}  // namespace bench
