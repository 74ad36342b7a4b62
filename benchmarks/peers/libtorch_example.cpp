// examples/mnist_mlp.cpp in libtorch. Only the time to compile it is measured.

#include <iostream>

#include <torch/torch.h>

int main(int /*argc*/, char** argv) {
  using namespace torch;
  using data::datasets::MNIST;
  const MNIST test(argv[1], MNIST::Mode::kTest);
  const auto batches = data::make_data_loader(MNIST(argv[1]).map(data::transforms::Stack<>()), 64);
  nn::Sequential model(nn::Flatten(), nn::Linear(784, 128), nn::ReLU(), nn::Linear(128, 10));
  optim::SGD optimizer(model->parameters(), 0.1);

  for (int epoch = 0; epoch < 10; ++epoch) {
    for (const auto& [x, y] : *batches) {
      optimizer.zero_grad();
      nn::functional::cross_entropy(model->forward(x), y).backward();
      optimizer.step();
    }
    std::cout << model->forward(test.images()).argmax(1).eq(test.targets()).to(kFloat).mean().item<float>() << '\n';
  }
  save(model, "mlp.pt");
}
