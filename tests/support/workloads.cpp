#include "tests/support/workloads.hpp"

#include "reel/reel.hpp"

namespace reel::test {
namespace {

struct TransformerBlock : nn::Module {
  nn::LayerNorm before_attention = register_module("before_attention", nn::LayerNorm{32});
  nn::MultiheadAttention attention = register_module("attention", nn::MultiheadAttention{32, 2, {.batch_first = true}});
  nn::Sequential mlp =
      register_module("mlp", nn::Sequential{nn::LayerNorm{32}, nn::Linear{32, 64}, nn::GELU{}, nn::Linear{64, 32}});

  Tensor operator()(const Tensor& x) const {
    const Tensor mixed = x + attention(before_attention(x), {.is_causal = true});
    return mixed + mlp(mixed);
  }
};

}  // namespace

Tensor Workload::loss() const { return cross_entropy(model(inputs), labels); }

double Workload::step() {
  Tape tape;
  const Tensor value = loss();
  tape.backward(value);
  optimizer.step();
  return value.item();
}

Workload make_workload(const std::string& name) {
  manual_seed(7);
  if (name == "mlp") {
    return {nn::Sequential{nn::Linear{500, 100}, nn::ReLU{}, nn::Dropout{0.1}, nn::Linear{100, 10}}, rand({48, 500}),
            randint(10, {48})};
  }
  if (name == "cnn") {
    return {nn::Sequential{nn::Conv2d{1, 6, 3, {.padding = 1}}, nn::BatchNorm2d{6}, nn::ReLU{}, nn::MaxPool2d{2},
                           nn::Conv2d{6, 8, 3}, nn::Tanh{}, nn::AvgPool2d{2}, nn::Flatten{}, nn::Linear{200, 10}},
            rand({16, 1, 24, 24}), randint(10, {16})};
  }
  return {nn::Sequential{nn::Embedding{20, 32}, TransformerBlock{}, nn::Linear{32, 20}, nn::Flatten{0, 1}},
          randint(20, {6, 32}), randint(20, {192})};
}

}  // namespace reel::test
