// The tools that find faults: the anomaly check, why_no_gradient and the profile.

#include <chrono>
#include <cmath>
#include <thread>

#include "reel/reel.hpp"
#include "tests/support/support.hpp"

namespace reel::test {
namespace {

class Anomalies : public ::testing::Test {
 protected:
  ::testing::AssertionResult blames(const std::function<Tensor()>& loss,
                                    std::initializer_list<std::string_view> parts) {
    return throws(ErrorCode::NotFinite, [&] { tape.backward(sum(loss())); }, parts);
  }

  Tensor x = parameter(tensor({-1, 0, 4})).named("x");
  Tape tape;
  inspect::AnomalyCheck check{tape};
};

TEST_F(Anomalies, NamesTheFirstForwardOpAndNotThoseAfterIt) {
  EXPECT_TRUE(blames([&] { return tanh(log(x)); }, {"forward: #0 log(x)", "NaN in 1 of 3", "x runs from -1 to 4"}));
}

TEST_F(Anomalies, FindsAnOverflow) {
  EXPECT_TRUE(blames([&] { return exp(x * 100); }, {"#1 exp(%0) gave infinity in 1 of 3"}));
}

TEST_F(Anomalies, FindsANegativeInfinityInABufferThatWasWrittenOver) {
  EXPECT_TRUE(blames([&] { return reciprocal(-abs(x)); }, {"#2 reciprocal(%1) gave -infinity"}));
}

TEST_F(Anomalies, NamesTheFirstBackwardRule) {
  EXPECT_TRUE(blames([&] { return sqrt(abs(x)); }, {"backward: #1 sqrt(%0) gave infinity", "g / (2 * y)", "saved y"}));
  EXPECT_FALSE(x.grad());
}

TEST_F(Anomalies, FindsASlotThatOverflows) {
  const Tensor tiny = parameter(tensor({1e-30})).named("tiny");
  EXPECT_TRUE(blames([&] { return tiny * 3e38 + tiny * 3e38; }, {"adding the contribution", "gradient of tiny"}));
}

TEST_F(Anomalies, BlamesTheSeed) {
  EXPECT_TRUE(throws(ErrorCode::NotFinite, [&] { tape.backward(sum(x), {.seed = scalar(NAN)}); }, {"the seed"}));
}

TEST_F(Anomalies, TracesAConstantBackToTheOpThatSpoiltIt) {
  EXPECT_TRUE(blames([&] { return x * tanh(2 * sqrt(tensor({1, 1, -1}))); }, {"#0 mul", "came from sqrt"}));
}

TEST_F(Anomalies, BlamesDataOrAParameterThatArrivedSpoilt) {
  EXPECT_TRUE(blames([&] { return x * (tensor({1, NAN, 1}) / 2); }, {"constant holds NaN", "came from the data"}));
  EXPECT_TRUE(blames([&] { return x * flatten(tensor({{1, NAN, 1}})); }, {"came from the data"}));
  x.assign(scalar(NAN));
  EXPECT_TRUE(blames([&] { return relu(x); }, {"x holds NaN", "learning rate"}));
}

TEST_F(Anomalies, AllowsMasksAndBranchesThatARuleDiscards) {
  const Tensor rows = expand(x, {3, 3});
  const Tensor attended = scaled_dot_product_attention(rows, rows, rows, {.attn_mask = eye(3) > 0, .is_causal = true});
  const Tensor masked = cross_entropy(-(-rows) + tensor({0, -INFINITY, 0}), {0, 2, 0});
  const Tensor power = pow(tensor({0, 0, 0}), x + 2);  // Its rule takes log(0), and then picks 0.
  tape.backward(sum(attended) + masked + sum(power), {.create_graph = true});
  EXPECT_TRUE(std::isfinite(sum(*x.grad()).item()));
}

class WhyNoGradient : public ::testing::Test {
 protected:
  ::testing::AssertionResult says(const Tensor& loss, const Tensor& tensor, std::string_view part) const {
    const std::string answer = inspect::why_no_gradient(tape, loss, tensor);
    return ::testing::AssertionResult(answer.find(part) != std::string::npos) << answer;
  }

  Tensor w = parameter(tensor({-1, -2})).named("w");
  Tensor b = parameter(scalar(1));
  Tape tape;
};

TEST_F(WhyNoGradient, ItIsNoParameter) {
  EXPECT_TRUE(says(b * 2, ones({2}), "is a constant"));
  EXPECT_TRUE(says(b * 2, w * 2, "tape.grad"));
}

TEST_F(WhyNoGradient, ItIsOrWasFrozen) {
  freeze(w);
  const Tensor loss = sum(w * b);
  EXPECT_TRUE(says(loss, w, "w [2] is frozen"));
  unfreeze(w);
  EXPECT_TRUE(says(loss, w, "was frozen when #0 mul"));
}

TEST_F(WhyNoGradient, NoOpReadIt) { EXPECT_TRUE(says(sum(w.detach() * b), w, "read by no op")); }

TEST_F(WhyNoGradient, ItsTrailIsCut) {
  const Tensor cut = sum(exp(w)).detach();
  EXPECT_TRUE(says(cut * b, w, "trail ends at #1 sum"));
  EXPECT_TRUE(says(cut, w, "trail ends at #1 sum"));
}

TEST_F(WhyNoGradient, AnOpHasNoRule) {
  EXPECT_TRUE(says(sum(record({"opaque"}, w.detach() * 2, {w}, saved())), w, "#0 opaque(w), which has no derivative"));
}

TEST_F(WhyNoGradient, FollowsATrainingStep) {
  const Tensor loss = sum(w * w);
  EXPECT_TRUE(says(loss, w, "Run tape.backward"));
  tape.backward(loss);
  EXPECT_TRUE(says(loss, w, "has a gradient, from -4 to -2"));
  optim::SGD({w}).step();
  EXPECT_TRUE(says(loss, w, "emptied the slot"));
}

TEST_F(WhyNoGradient, ItIsZeroOrNotFinite) {
  const Tensor dead = sum(relu(w));
  tape.backward(dead);
  EXPECT_TRUE(says(dead, w, "all zeros"));
  const Tensor spoilt = sum(sqrt(w));
  tape.backward(spoilt);
  EXPECT_TRUE(says(spoilt, w, "not finite"));
}

inspect::Profile::Row row_of(const inspect::Profile& profile, std::string_view op) {
  for (const auto& row : profile.rows()) {
    if (row.op == op) return row;
  }
  ADD_FAILURE() << "no row for " << op;
  return {};
}

TEST(Profile, CountsCallsAndBuffersOverSeveralTapes) {
  const Tensor w = parameter(ones({20, 10}));
  const Tensor x = ones({5, 10});
  inspect::Profile profile;
  for (int step = 0; step < 3; ++step) {
    Tape tape;
    profile.watch(tape);
    const Tensor h = relu(matmul(x, transpose(w, 0, 1)));
    tape.backward(sum(h * h));
  }
  EXPECT_EQ(row_of(profile, "matmul").calls, 3);
  EXPECT_EQ(row_of(profile, "matmul").output_bytes, 3 * 400);
  EXPECT_EQ(row_of(profile, "matmul").saved_bytes, 3 * 200);  // x, and not the view of w
  EXPECT_EQ(row_of(profile, "transpose").output_bytes, 0);
  EXPECT_EQ(row_of(profile, "relu").saved_bytes, 3 * 400);
  EXPECT_EQ(row_of(profile, "mul").saved_bytes, 0);  // relu had saved h
  EXPECT_EQ(profile.peak_saved_bytes(), 600);
}

TEST(Profile, GivesEachPassOfAnOpItsTime) {
  const auto wait = [](int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); };
  inspect::Profile profile;
  Tape tape;
  profile.watch(tape);
  const Tensor x = exp(parameter(scalar(1)));
  wait(5);
  tape.backward(exp(record({"slow"}, x.detach(), {x}, saved(), [&](const Tensor& g) {
    wait(10);
    return g;
  })));
  EXPECT_GE(row_of(profile, "slow").forward_seconds, 0.005);
  EXPECT_GE(row_of(profile, "slow").backward_seconds, 0.010);
}

}  // namespace
}  // namespace reel::test
