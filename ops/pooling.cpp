#include "reel/ops/pooling.hpp"

#include <algorithm>

#include "reel/ops/common.hpp"
#include "reel/ops/window.hpp"
#include "reel/tensor/kernels/pooling.hpp"

namespace reel {
namespace {

using kernels::Boxes;
using kernels::WindowAxis;

std::array<WindowAxis, 2> slide_pool(std::string_view op, const Tensor& input, Window window) {
  check_floating(op, {input});
  if (!window.stride.given) window.stride = window.kernel;
  const auto axes = slide(op, input, window);
  for (const WindowAxis& axis : axes) {
    if (axis.padding > axis.kernel / 2) {
      fail(ErrorCode::InvalidArgument, "{}: the padding, {}, is more than half of the kernel, {}.", op, axis.padding,
           axis.kernel);
    }
  }
  return axes;
}

/// Averaging over boxes and spreading over them are each other's rule.
Tensor box_op(Literal name, const Tensor& input, const Boxes& boxes, bool spreads = false) {
  return record({name, spreads ? Literal("g averaged over each window") : Literal("g shared over each window")},
                spreads ? kernels::spread_boxes(input, boxes) : kernels::average_boxes(input, boxes), {input}, saved(),
                [boxes, spreads](const Tensor& g) {
                  return box_op(spreads ? Literal("avg_pool2d") : Literal("avg_unpool2d"), g, boxes, !spreads);
                });
}

}  // namespace

Tensor max_pool2d(const Tensor& input, Size2 kernel_size, const MaxPool2dOptions& options) {
  const auto [height, width] = slide_pool(
      "max_pool2d", input, {kernel_size, options.stride, options.padding, options.dilation, options.ceil_mode});
  const auto [y, positions] = kernels::max_pool(input, height, width, will_record(input));
  return record({"max_pool2d", "g added into zeros at each winner's position"}, y, {input},
                saved("positions", positions), [shape = input.shape()](const Tensor& g, const Tensor& positions) {
                  const int axis = shape.rank() - 2;
                  const Shape planes = shape.with(axis, shape[axis] * shape.back()).slice(0, axis + 1);
                  return reshape(scatter_add(g, axis, positions, planes), shape);
                });
}

Tensor avg_pool2d(const Tensor& input, Size2 kernel_size, const AvgPool2dOptions& options) {
  const auto [height, width] =
      slide_pool("avg_pool2d", input, {kernel_size, options.stride, options.padding, 1, options.ceil_mode});
  if (options.divisor_override == 0) fail(ErrorCode::InvalidArgument, "avg_pool2d: divisor_override is 0.");
  const auto spans = [&](const WindowAxis& axis, int64_t overriding) {
    decltype(Boxes::rows) result;
    for (int64_t start = -axis.padding; std::ssize(result) < axis.output; start += axis.stride) {
      const int64_t end = std::min(start + axis.kernel, axis.input + axis.padding);
      const int64_t first = std::max<int64_t>(start, 0);
      const int64_t last = std::min(end, axis.input);
      result.push_back({first, last,
                        options.divisor_override    ? overriding
                        : options.count_include_pad ? end - start
                                                    : last - first});
    }
    return result;
  };
  return box_op("avg_pool2d", input,
                {spans(height, options.divisor_override.value_or(1)), spans(width, 1), height.input, width.input});
}

Tensor adaptive_avg_pool2d(const Tensor& input, Size2 output_size) {
  check_floating("adaptive_avg_pool2d", {input});
  check_pictures("adaptive_avg_pool2d", input);
  if (std::min(output_size.height, output_size.width) < 0 ||
      std::max(output_size.height, output_size.width) > 1 << 24) {
    fail(ErrorCode::InvalidArgument, "adaptive_avg_pool2d: the output size is {}x{}, but must be from 0 to 2^24.",
         output_size.height, output_size.width);
  }
  const auto spans = [](int64_t size, int64_t count) {
    decltype(Boxes::rows) result;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t first = i * size / count;
      const int64_t last = ((i + 1) * size + count - 1) / count;
      result.push_back({first, last, last - first});
    }
    return result;
  };
  const int64_t height = input.size(-2);
  const int64_t width = input.size(-1);
  return box_op("adaptive_avg_pool2d", input,
                {spans(height, output_size.height), spans(width, output_size.width), height, width});
}

}  // namespace reel
