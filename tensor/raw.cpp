#include "reel/tensor/raw.hpp"

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

#include "reel/tensor/fail.hpp"
#include "reel/tensor/kernels/copy.hpp"

namespace reel {

using detail::Body;
using detail::Storage;

#if __has_include(<sys/single_threaded.h>)
constinit const char* const detail::single_threaded = &__libc_single_threaded;
#else
constinit const char* const detail::single_threaded = "";
#endif

[[gnu::flatten]] void detail::destroy(Body* body) noexcept {
  Storage* storage = body->storage;
  if (storage != nullptr && storage->holders.release()) {
    const std::size_t bytes = storage->bytes;
    storage->~Storage();
    pool::deallocate(storage, sizeof(Storage) + bytes);
  }
  body->~Body();
  pool::deallocate(body, sizeof(Body));
}

namespace raw {
namespace {

/// A contiguous tensor that has no storage yet.
Body& new_body(const Shape& shape, DType dtype) {
  if (dtype > DType::f64) fail(ErrorCode::InvalidArgument, "{} is no DType.", static_cast<int>(dtype));
  const int64_t numel = shape.numel();
  Body& body = *new (pool::allocate(sizeof(Body))) Body(shape, shape, numel, dtype);
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    body.strides[axis] = stride;
    if (shape[axis] > 0) stride *= shape[axis];
  }
  return body;
}

Tensor with_storage(Body& body) {
  Tensor tensor(body);
  const std::size_t bytes = static_cast<std::size_t>(body.numel) * size_of(body.dtype);
  body.storage = new (pool::allocate(sizeof(Storage) + bytes)) Storage(bytes);
  body.first = body.storage + 1;
  return tensor;
}

Body& body_like(const Body& model, DType dtype) {
  return *new (pool::allocate(sizeof(Body))) Body(model.shape, model.strides, model.numel, dtype);
}

}  // namespace

[[gnu::flatten]] Tensor allocate(const Shape& shape, DType dtype) { return with_storage(new_body(shape, dtype)); }

[[gnu::flatten]] Tensor allocate_like(const Tensor& model, DType dtype) {
  return with_storage(body_like(model.body(), dtype));
}

[[gnu::flatten]] Tensor view(const Tensor& base) {
  const Body& old = base.body();
  Body& body = body_like(old, old.dtype);
  body.storage = old.storage;
  body.storage->holders.acquire();
  body.first = old.first;
  body.contiguous = old.contiguous;
  body.part = old.part;
  return Tensor(body);
}

Tensor view(const Tensor& base, const Shape& shape, const Shape& strides) {
  Body& body = new_body(shape, base.dtype());
  body.storage = base.body().storage;
  body.storage->holders.acquire();
  body.part = base.body().part;
  body.first = base.body().first;
  for (int axis = 0; body.numel > 0 && axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;  // Its stride is never used, and stays the contiguous one.
    body.contiguous = body.contiguous && strides[axis] == body.strides[axis];
    body.strides[axis] = strides[axis];
  }
  return Tensor(body);
}

Tensor view(const Tensor& base, const Shape& shape, const Shape& strides, int64_t offset) {
  Tensor part = view(base, shape, strides);
  Body& body = part.body();
  body.part = true;
  if (body.numel > 0) body.first = data(part) + offset * static_cast<int64_t>(size_of(body.dtype));
  return part;
}

void begin_write(const char* op, const Tensor& tensor) {
  if (repeats_elements(tensor))
    fail(ErrorCode::InvalidArgument, "{}: an expanded tensor repeats its elements. Clone it first.", op);
  if (tensor.body().storage->origin == Storage::Origin::borrowed_read_only) {
    fail(ErrorCode::InvalidArgument,
         "{}: from_blob was given a pointer to const, or strides by which elements overlap. Clone the tensor first.",
         op);
  }
  mark_written(tensor);
}

void convert_in_place(const Tensor& tensor, DType dtype) {
  const Tensor converted = kernels::convert(tensor, dtype);
  Body& body = tensor.body();
  Body& other = converted.body();
  other.storage->version = body.storage->version + 1;
  std::swap(body.storage, other.storage);
  body.first = data(converted);
  body.dtype = dtype;
  body.strides = other.strides;
  body.contiguous = true;
}

}  // namespace raw
}  // namespace reel
