#pragma once
// Unchecked access to a tensor's memory, for kernels and file readers.

#include <algorithm>

#include "reel/tensor/tensor.hpp"

namespace reel::raw {

/// A contiguous tensor whose elements are not initialised.
Tensor allocate(const Shape& shape, DType dtype);

/// The same, with the shape of a contiguous tensor, which need not be checked again.
Tensor allocate_like(const Tensor& model, DType dtype);

/// The first element.
template <class T = std::byte>
T* data(const Tensor& tensor) {
  return static_cast<T*>(tensor.body().first);
}

/// The first element, or null for an absent tensor.
template <class T>
T* data_or_null(const Tensor& tensor) {
  return tensor.defined() ? data<T>(tensor) : nullptr;
}

/// Another view of the same elements.
Tensor view(const Tensor& base);
Tensor view(const Tensor& base, const Shape& shape, const Shape& strides);
/// A view of a part of them, starting `offset` elements after the first.
Tensor view(const Tensor& base, const Shape& shape, const Shape& strides, int64_t offset);

/// How many writes the storage has seen.
inline std::uint64_t version(const Tensor& tensor) { return tensor.body().storage->version; }

/// Whoever writes to a tensor that others may hold must call this.
inline void mark_written(const Tensor& tensor) { ++tensor.body().storage->version; }

/// The same for a user's write. It throws if the elements repeat, or are borrowed and read-only.
void begin_write(const char* op, const Tensor& tensor);

/// Whether the elements are a caller's, through from_blob.
inline bool is_borrowed(const Tensor& tensor) { return tensor.body().storage->origin != detail::Storage::Origin::own; }

/// Whether several positions are one element, as after `expand`.
inline bool repeats_elements(const Tensor& tensor) {
  return !tensor.is_contiguous() && std::ranges::count(tensor.strides(), 0) > 0;
}

/// Whether this handle is the only way to reach the elements, so that nobody can see a write to them.
inline bool is_sole_holder(const Tensor& tensor) {
  return tensor.body().holders.unique() && tensor.body().storage->holders.unique() && !is_borrowed(tensor);
}

/// Whether it is the sole holder of a whole storage, in any order, so that a write to one element changes nothing else.
inline bool owns_its_elements(const Tensor& tensor) {
  return is_sole_holder(tensor) && !tensor.body().part && !repeats_elements(tensor);
}

/// Whether a kernel may write its result over this operand, which its caller has no more use for.
inline bool can_reuse(const Tensor& tensor) {
  return tensor.is_contiguous() && owns_its_elements(tensor) && tensor.body().autograd.identity == nullptr;
}

/// Changes the dtype for every copy of the handle. It counts as a write. Views keep the old elements.
void convert_in_place(const Tensor& tensor, DType dtype);

}  // namespace reel::raw
