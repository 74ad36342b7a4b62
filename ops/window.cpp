#include "reel/ops/window.hpp"

#include "reel/tensor/fail.hpp"

namespace reel {

void check_pictures(std::string_view op, const Tensor& input) {
  if (input.rank() < 3 || input.rank() > 4 || input.shape().slice(input.rank() - 3, input.rank()).numel() == 0) {
    fail(ErrorCode::ShapeMismatch,
         "{}: the input is {}, not pictures [N, C, H, W] or [C, H, W]. For one channel, unsqueeze(x, 1).", op,
         input.shape());
  }
}

std::array<kernels::WindowAxis, 2> slide(std::string_view op, const Tensor& input, const Window& window) {
  check_pictures(op, input);
  constexpr int64_t limit = int64_t{1} << 24;  // Positions within a picture then fit 32-bit lanes.
  const auto check = [&](std::string_view name, Size2 size, int64_t lowest) {
    if (size.height < lowest || size.width < lowest || size.height > limit || size.width > limit) {
      fail(ErrorCode::InvalidArgument, "{}: the {} is {}x{}, but must be from {} to {}.", op, name, size.height,
           size.width, lowest, limit);
    }
  };
  check("kernel", window.kernel, 1);
  check("stride", window.stride, 1);
  check("padding", window.padding, 0);
  check("dilation", window.dilation, 1);
  if (Shape{input.size(-2) + 2 * window.padding.height, input.size(-1) + 2 * window.padding.width}.numel() >
      64 * limit) {
    fail(ErrorCode::LimitExceeded, "{}: once padded, the pictures of {} have more than 2^30 pixels.", op,
         input.shape());
  }

  const auto along = [&](int64_t size, int64_t Size2::* axis) {
    kernels::WindowAxis w{
        size, 0, window.kernel.*axis, window.stride.*axis, window.padding.*axis, window.dilation.*axis};
    const int64_t room = size + 2 * w.padding - w.dilation * (w.kernel - 1) - 1 + (window.ceil_mode ? w.stride - 1 : 0);
    if (room < 0) {
      fail(ErrorCode::ShapeMismatch,
           "{}: a {}x{} window does not fit the pictures of {}. Add padding, or shrink them less before.", op,
           window.kernel.height, window.kernel.width, input.shape());
    }
    w.output = room / w.stride + 1;
    if (window.ceil_mode && (w.output - 1) * w.stride >= size + w.padding)
      --w.output;  // It would start in the padding.
    return w;
  };
  return {along(input.size(-2), &Size2::height), along(input.size(-1), &Size2::width)};
}

}  // namespace reel
