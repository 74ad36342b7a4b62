#include "tests/contracts/contract.hpp"

namespace reel::test {
namespace {

const float* address(const Tensor& t) { return t.span<float>().data(); }

TEST(Slot, IsUnsetUntilAContributionArrivesAndAfterReset) {
  GradientSlot slot({2, 3});
  EXPECT_FALSE(slot.grad());
  EXPECT_TRUE(same_bits(slot.gradient(), zeros({2, 3})));
  EXPECT_FALSE(slot.grad()) << "gradient() must not set the slot";

  slot.accumulate(ones({2, 3}));
  EXPECT_TRUE(same_bits(slot.grad().value(), ones({2, 3})));
  EXPECT_TRUE(same_bits(slot.gradient(), ones({2, 3})));

  slot.reset();
  EXPECT_FALSE(slot.grad());
  EXPECT_TRUE(same_bits(slot.gradient(), zeros({2, 3})));
}

TEST(Slot, TheFirstContributionMovesInUnchanged) {
  const Tensor contribution = fragile_values();
  GradientSlot slot(contribution.shape());
  slot.accumulate(contribution);
  EXPECT_TRUE(same_bits(slot.gradient(), fragile_values()));
  EXPECT_EQ(address(slot.gradient()), address(contribution));
}

TEST(Slot, ASweepDeliversTheFirstContributionUnchanged) {
  everywhere([] {
    const Tensor x = parameter(zeros({4}));
    Tape tape;
    tape.backward(x + ones({4}), {.seed = fragile_values()});
    EXPECT_TRUE(same_bits(x.slot().gradient(), fragile_values()));
  });
}

TEST(Slot, LaterContributionsAreAddedInOrderOfArrival) {
  Sampler sample(1);
  for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{7}, Shape{3, 1, 21}, Shape{67, 33}, Shape{301, 499}}) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      Tensors contributions;
      Tensor want;
      for (const Layout& layout : layouts()) {
        const Tensor next = sample.mixed(shape, dtype, special_values(dtype), shape.numel() < 5000 ? 0.3 : 0.001);
        contributions.push_back(layout.of(next));
        want = want.defined() ? loops::add(want, next) : next;
      }
      everywhere([&] {
        GradientSlot slot(shape, dtype);
        for (const Tensor& contribution : contributions) slot.accumulate(contribution);
        EXPECT_TRUE(same_result(slot.gradient(), want));
      });
    }
  }
}

TEST(Slot, AddsInPlaceToABufferThatItAloneHolds) {
  GradientSlot slot(Shape{3});
  slot.accumulate(tensor({1, 2, 3}));
  const float* buffer = address(slot.gradient());
  slot.accumulate(tensor({10, 20, 30}));
  EXPECT_EQ(address(slot.gradient()), buffer);
  EXPECT_EQ(address(slot.writable()), buffer);
  EXPECT_TRUE(same_bits(slot.gradient(), tensor({11, 22, 33})));
}

TEST(Slot, NeverWritesToAContributionOrAGradientThatOthersHold) {
  const Tensor base = tensor({1, 2});
  for (const bool through_a_view : {false, true}) {
    GradientSlot slot(Shape{2});
    slot.accumulate(through_a_view ? reshape(base, {2}).detach() : base);
    slot.accumulate(ones({2}));
    const Tensor kept = slot.grad().value();
    slot.accumulate(ones({2}));
    const Tensor kept_later = slot.gradient();
    slot.writable().assign(scalar(0));

    EXPECT_TRUE(same_bits(base, tensor({1, 2})));
    EXPECT_TRUE(same_bits(kept, tensor({2, 3})));
    EXPECT_TRUE(same_bits(kept_later, tensor({3, 4})));
    EXPECT_TRUE(same_bits(slot.gradient(), zeros({2})));
  }
}

TEST(Slot, OperandsOfAnAdditionDoNotShareLaterWrites) {
  const Tensor a = parameter(zeros({3}));
  const Tensor b = parameter(zeros({3}));
  Tape tape;
  tape.backward(a + b, {.seed = tensor({1, 2, 3})});
  a.slot().accumulate(ones({3}));
  EXPECT_TRUE(same_bits(a.slot().gradient(), tensor({2, 3, 4})));
  EXPECT_TRUE(same_bits(b.slot().gradient(), tensor({1, 2, 3})));
}

TEST(Slot, TheExpandedGradientOfASumBecomesDenseBeforeAWrite) {
  const Tensor x = parameter(zeros({3}));
  Tape tape;
  tape.backward(sum(x));
  x.slot().accumulate(tensor({1, 2, 3}));
  EXPECT_TRUE(same_bits(x.slot().gradient(), tensor({2, 3, 4})));
}

TEST(Slot, RefusesAnyOtherShapeAndStaysAsItWas) {
  for (const Shape& shape : {Shape{}, Shape{3}, Shape{1, 3}, Shape{3, 2}, Shape{6}, Shape{1, 2, 3}}) {
    const Tensor contribution = full(shape, 5);
    GradientSlot slot({2, 3});
    const auto contribute = [&] { slot.accumulate(contribution); };
    EXPECT_TRUE(throws(ErrorCode::ShapeMismatch, contribute, {"[2, 3]", to_string(shape)}));
    EXPECT_FALSE(slot.grad());

    slot.accumulate(ones({2, 3}));
    EXPECT_TRUE(throws(ErrorCode::ShapeMismatch, contribute));
    EXPECT_TRUE(same_bits(slot.gradient(), ones({2, 3})));
    EXPECT_TRUE(same_bits(contribution, full(shape, 5)));
  }
}

TEST(Slot, InARecordedSweepTheAdditionIsRecorded) {
  const Tensor x = parameter(scalar(3));
  Tape tape;
  const Tensor slope = tape.grad(x * x, {x}, {.create_graph = true})[0];
  EXPECT_EQ(tape.grad(slope, {x})[0].item(), 2);
}

TEST(ErrorCodes, KeepTheirNumbers) {
  EXPECT_EQ(static_cast<int>(ErrorCode::NotReducible), 101);
  EXPECT_EQ(static_cast<int>(ErrorCode::ShapeMismatch), 102);
  EXPECT_EQ(static_cast<int>(ErrorCode::NotLogits), 107);
  EXPECT_EQ(static_cast<int>(ErrorCode::TargetOutOfRange), 108);
}

}  // namespace
}  // namespace reel::test
