// ../mnist_mlp.cpp across processes: mpirun -n 2 build/bin/mnist_mpi
#include <iostream>

#include <reel/framework/mpi/world.hpp>
#include <reel/reel.hpp>
using namespace reel;

int main(int argc, char** argv) try {
  mpi::World world;
  auto [train, test] = argc > 1 ? data::load(argv[1]) : data::sample();
  nn::Sequential model{nn::Flatten{}, nn::Linear{784, 128}, nn::ReLU{}, nn::Linear{128, 10}};
  optim::SGD optimizer{model.parameters(), {.lr = 0.1}};
  DataParallel parallel{model, world};  // every rank takes rank 0's weights and random state

  const data::BatchOptions my_part{.size = 64, .shuffle = true, .rank = world.rank(), .ranks = world.size()};
  for (int epoch = 1; epoch <= 10; ++epoch) {
    for (auto [x, y] : data::batches(train, my_part)) {
      parallel.backward(x.size(0), [&] { return cross_entropy(model(x), y); });
      optimizer.step();
    }
  }
  if (world.rank() == 0) std::cout << "test accuracy " << accuracy(model(test.inputs()), test.targets()) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
