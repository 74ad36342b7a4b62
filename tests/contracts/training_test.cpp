#include "tests/support/support.hpp"
#include "tests/support/workloads.hpp"

namespace reel::test {
namespace {

std::vector<nn::NamedTensor> trained_weights(const std::string& name) {
  Workload workload = make_workload(name);
  const double first_loss = workload.step();
  EXPECT_NE(workload.step(), first_loss);
  return workload.model.state_dict();
}

TEST(Training, GivesTheSameWeightsAtAnyThreadCount) {
  for (const std::string& name : workload_names) {
    on_each_instruction_set([&] {
      std::vector<nn::NamedTensor> first;
      at_each_thread_count([&] {
        const std::vector<nn::NamedTensor> weights = trained_weights(name);
        if (first.empty()) first = weights;
        for (std::size_t i = 0; i < weights.size(); ++i) {
          EXPECT_TRUE(same_bits(weights[i].tensor, first[i].tensor)) << name << " " << weights[i].name;
        }
      });
    });
  }
}

}  // namespace
}  // namespace reel::test
