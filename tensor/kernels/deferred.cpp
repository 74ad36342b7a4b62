#include "reel/tensor/kernels/deferred.hpp"

#include <cstring>
#include <mutex>

#include "reel/tensor/kernels/launch.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::kernels {
namespace {

/// b comes first, where it is aligned for vectors.
Factors factors_at(void* start, const Tensor& product) {
  return {static_cast<std::byte*>(start) + product.shape()[1] * size_of(product.dtype()), start};
}

}  // namespace

Tensor deferred_product(const Tensor& a, const Tensor& b) {
  Tensor product = raw::allocate({a.shape()[1], b.shape()[1]}, a.dtype());
  const Factors factors = factors_at(raw::data(product), product);
  product.body().first.store(nullptr, std::memory_order_relaxed);
  dispatch_floating(a.dtype(), [&]<class T>(T) {
    for (const auto& [to, from] : {std::pair{factors.a, &a}, std::pair{factors.b, &b}}) {
      launch(Copy<T>{
          {1, 1, from->numel()}, static_cast<T*>(to), {0, 0, 1}, raw::data<T>(*from), {0, 0, from->strides()[1]}});
    }
  });
  return product;
}

Factors factors_of(const Tensor& tensor) {
  if (!raw::is_sole_holder(tensor) || tensor.body().first.load(std::memory_order_relaxed) != nullptr) return {};
  return factors_at(tensor.body().storage + 1, tensor);
}

void* compute_deferred(const Tensor& tensor) {
  static std::mutex computing;
  const std::lock_guard lock(computing);
  detail::Body& body = tensor.body();
  void* const buffer = body.storage + 1;
  if (body.first.load(std::memory_order_relaxed) != nullptr) return buffer;

  const int64_t rows = body.shape[0];
  const int64_t columns = body.shape[1];
  const Tensor copy = raw::allocate({rows + columns}, body.dtype);
  std::memcpy(raw::data(copy), buffer, copy.numel() * size_of(body.dtype));
  const Factors factors = factors_at(raw::data(copy), tensor);
  dispatch_floating(body.dtype, [&]<class T>(T) {
    const Matrix<T> a_transposed{static_cast<T*>(factors.a), 1, rows};
    const Matrix<T> b{static_cast<T*>(factors.b), columns, 1};
    launch(Product<T>{rows, columns, 1, a_transposed, b, static_cast<T*>(buffer), columns});
  });
  body.first.store(buffer, std::memory_order_release);
  return buffer;
}

}  // namespace reel::kernels
