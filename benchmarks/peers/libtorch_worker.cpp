// The chain of one-element ops in libtorch.

#include <torch/types.h>
#include <torch/version.h>

#include "benchmarks/worker/serve.hpp"

int main() {
  bench::serve({{"version", "libtorch " TORCH_VERSION}}, [](const bench::Json& spec) -> bench::Work {
    const int ops = spec.at("ops");
    const torch::Tensor a = torch::full({}, 0.999, torch::requires_grad());
    const torch::Tensor b = torch::full({}, 0.001, torch::requires_grad());
    return {[=] {
      torch::Tensor y = a;
      for (int done = 0; done < ops; done += 2) y = y * a + b;
      y.backward();
      a.mutable_grad().reset();
      b.mutable_grad().reset();
    }};
  });
}
