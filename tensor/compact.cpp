#include "reel/tensor/compact.hpp"

#include <algorithm>
#include <mutex>

#include "reel/tensor/create.hpp"
#include "reel/tensor/kernels/copy.hpp"
#include "reel/tensor/kernels/indexing.hpp"
#include "reel/tensor/kernels/launch.hpp"
#include "reel/tensor/kernels/map.hpp"
#include "reel/tensor/kernels/matmul.hpp"
#include "reel/tensor/strided.hpp"

namespace reel {
namespace {

using Form = CompactGradient::Form;
using Term = CompactGradient::Term;

Tensor slice_of(const Tensor& whole, const Term& term) {
  return strided::narrow(whole, term.axis, term.start, term.values.shape()[term.axis], term.step);
}

Tensor index_tensor(std::span<const int64_t> places) {
  Tensor index = raw::allocate({places.size()}, DType::i64);
  std::ranges::copy(places, raw::data<int64_t>(index));
  return index;
}

/// One term for each place, to which the slices for it are added in order from +0.0, as they are in the whole.
Term coalesced(const Tensor& values, const Shape& shape, int axis, std::span<const int64_t> index, int64_t skipped) {
  pool::Vector<std::pair<int64_t, int64_t>> sorted;
  sorted.reserve(index.size());
  for (const int64_t place : index) sorted.emplace_back(place, std::ssize(sorted));
  std::ranges::sort(sorted);
  pool::Vector<int64_t> places;
  places.reserve(index.size());
  const int64_t nowhere = std::ssize(index);
  pool::Vector<int64_t> ranks(index.size(), nowhere);
  for (const auto& [place, position] : sorted) {
    if (place == skipped) continue;
    if (places.empty() || places.back() != place) places.push_back(place);
    ranks[position] = std::ssize(places) - 1;
  }
  return {Form::indexed, shape,
          kernels::index_add(values, axis, index_tensor(ranks), shape.with(axis, std::ssize(places)), nowhere),
          index_tensor(places), axis};
}

Term merged(std::span<const Term> terms) {
  const Term& first = terms.front();
  if (terms.size() == 1) return first;
  pool::Vector<int64_t> index;
  for (const Term& term : terms) std::ranges::copy(term.with.span<int64_t>(), std::back_inserter(index));
  const Tensor values = raw::allocate(first.shape.with(first.axis, std::ssize(index)), first.values.dtype());
  for (int64_t start = 0; const Term& term : terms) {
    kernels::copy(strided::narrow(values, first.axis, start, term.with.numel()), term.values);
    start += term.with.numel();
  }
  return coalesced(values, first.shape, first.axis, index, -1);
}

}  // namespace

CompactGradient::CompactGradient(Terms terms) : terms_(new(pool::allocate(sizeof(Terms))) Terms(std::move(terms))) {}

CompactGradient::CompactGradient(const CompactGradient& other) {
  if (other.terms_ != nullptr) *this = CompactGradient(*other.terms_);
  plain_ = other.plain_;
}

void CompactGradient::Release::operator()(Terms* terms) const noexcept {
  terms->~Terms();
  pool::deallocate(terms, sizeof(Terms));
}

CompactGradient CompactGradient::slice(const Tensor& values, const Shape& shape, int axis, int64_t start,
                                       int64_t step) {
  return CompactGradient(Terms{{Form::slice, shape, values, {}, axis, start, step}});
}

CompactGradient CompactGradient::indexed(const Tensor& values, const Shape& shape, int axis, const Tensor& index,
                                         int64_t skipped) {
  const Tensor dense_index = kernels::contiguous(index);
  return CompactGradient(Terms{coalesced(values, shape, axis, dense_index.span<int64_t>(), skipped)});
}

CompactGradient CompactGradient::product(const Tensor& a, const Tensor& b) {
  // The copies share a block. A small one of a's own would next serve other tensors while a worker's cache has it,
  // which costs a step at batch 1 up to a tenth.
  const Tensor both = raw::allocate({b.numel() + a.numel()}, a.dtype());
  const auto copy_of = [&](const Tensor& factor, int64_t at) {
    Tensor copy = raw::view(both, factor.shape(), {factor.shape()[1], 1}, at);
    kernels::copy(copy, factor);
    return copy;
  };
  return CompactGradient(Terms{{Form::product, {a.shape()[1], b.shape()[1]}, copy_of(a, b.numel()), copy_of(b, 0)}});
}

const Tensor& CompactGradient::read() const {
  if (terms_ == nullptr) return plain_;
  static std::mutex writing;
  const std::lock_guard lock(writing);
  return plain_.defined() ? plain_ : write_out();
}

Tensor& CompactGradient::write_out() const {
  const Term term = merged(*terms_);
  switch (term.form) {
    case Form::slice: {
      Tensor whole = zeros(term.shape, dtype());
      kernels::copy(slice_of(whole, term), term.values);
      return plain_ = std::move(whole);
    }
    case Form::indexed: return plain_ = kernels::index_add(term.values, term.axis, term.with, term.shape);
    case Form::product: return plain_ = kernels::matmul(term.values, term.with, {.a = true});
  }
  return plain_;
}

Term& CompactGradient::merge() {
  if (terms_->size() > 1) terms_->assign(1, merged(*terms_));
  return terms_->front();
}

const Term& CompactGradient::as_rows() {
  const auto is_rows = [](const Term& term) { return term.form == Form::indexed && term.axis == 0; };
  if (const Term* compact = term(); compact != nullptr && is_rows(*compact)) return *compact;
  const Tensor whole = kernels::contiguous(plain());
  const int64_t width = whole.shape().without(0).numel();
  pool::Vector<std::uint8_t> indexed(whole.shape()[0]);
  for (const Term& term : terms_ == nullptr ? std::span<Term>{} : *terms_) {
    for (const int64_t row : is_rows(term) ? term.with.span<int64_t>() : std::span<int64_t>{}) indexed[row] = 1;
  }
  pool::Vector<int64_t> rows;
  kernels::dispatch_floating(dtype(), [&]<class T>(T) {
    for (int64_t row = 0; row < std::ssize(indexed); ++row) {
      const auto elements = whole.span<T>().subspan(row * width, width);
      if (indexed[row] != 0 || std::ranges::any_of(elements, [](T x) { return x != 0; })) rows.push_back(row);
    }
  });
  const Tensor index = index_tensor(rows);
  const Tensor values = kernels::index_select(whole, 0, index, whole.shape().with(0, index.numel()));
  *this = CompactGradient(Terms{{Form::indexed, whole.shape(), values, index}});
  return terms_->front();
}

Tensor& CompactGradient::significant_part() {
  Term* compact = term();
  return compact != nullptr && compact->form == Form::indexed ? compact->values : plain();
}

bool CompactGradient::absorb(CompactGradient& other) {
  if (!is_compact() || !other.is_compact()) return false;
  const Term& addend = *other.term();
  const Term& first = terms_->front();
  if (first.form != Form::indexed || addend.form != Form::indexed || first.axis != addend.axis) return false;
  // Merging only once the later terms are as long as the first keeps a long series from costing its square.
  const bool merges = static_cast<int64_t>(terms_->size()) * addend.with.numel() >= first.with.numel();
  terms_->push_back(addend);
  if (merges) merge();
  return true;
}

void CompactGradient::add_to(const Tensor& total) {
  const Term* compact = term();
  if (compact == nullptr || compact->form == Form::product) return kernels::add_to(total, plain());
  if (compact->form == Form::slice) return kernels::add_to(slice_of(total, *compact), compact->values);
  kernels::index_add_to(total, compact->axis, compact->with, compact->values);
}

}  // namespace reel
