#pragma once
// A vector of the widest kind that this build's instruction set has, as a GCC and Clang vector type: arithmetic,
// comparisons and ?: work on it lane by lane. This is the only file that names an instruction.

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#if defined(__AVX2__)
// GCC 12 warns about the deliberately undefined vectors in its own intrinsics, so this comes before Eigen's include.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "reel/tensor/kernels/simd/jobs.hpp"
#include "reel/tensor/runtime/pool.hpp"

#define REEL_INLINE [[gnu::always_inline]] inline

/// Before a loop of constant length, so that the arrays which it indexes stay in registers.
#define REEL_UNROLL _Pragma("GCC unroll 32")

/// Makes this build's `run` for a job reachable from `launch`.
#define REEL_EXPORT_JOB(...)                                                                        \
  template <>                                                                                       \
  void reel::kernels::run_on<REEL_ISA_NUMBER, reel::kernels::__VA_ARGS__>(const __VA_ARGS__& job) { \
    REEL_ISA::run(job);                                                                             \
  }

namespace reel::kernels::REEL_ISA {

#if defined(__AVX512F__)
inline constexpr int vector_bytes = 64;
#elif defined(__AVX2__)
inline constexpr int vector_bytes = 32;
#else
inline constexpr int vector_bytes = 16;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int registers = 32;
#else
inline constexpr int registers = 16;
#endif

template <class T>
inline constexpr int64_t lanes = vector_bytes / sizeof(T);

template <class T, int64_t Count>
struct VectorOf {
  using Type [[gnu::vector_size(Count * sizeof(T))]] = T;
};
template <class T, int64_t Count = lanes<T>>
using Vec = typename VectorOf<T, Count>::Type;

template <class V>
using Lane = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

/// The integers as wide as T. A comparison gives a vector of them, each 0 or -1.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, int64_t>;

template <class T>
inline constexpr T infinity = static_cast<T>(__builtin_huge_val());

REEL_INLINE constexpr int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
REEL_INLINE constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

template <class T>
REEL_INLINE Vec<T> splat(T value) {
  return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    return Vec<T>{(static_cast<void>(I), value)...};
  }(std::make_integer_sequence<int, lanes<T>>{});
}

/// 0, 1, 2, ...
template <class T>
REEL_INLINE Vec<Bits<T>> iota() {
  return []<int... I>(std::integer_sequence<int, I...>) {
    return Vec<Bits<T>>{I...};
  }(std::make_integer_sequence<int, lanes<T>>{});
}

/// True in the first `count` lanes.
template <class T>
REEL_INLINE auto first_lanes(int64_t count) {
  return iota<T>() < static_cast<Bits<T>>(count);
}

template <class T>
REEL_INLINE Vec<T> load(const T* from) {
  Vec<T> v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class T>
REEL_INLINE void store(T* to, Vec<T> v) {
  using Unaligned [[gnu::vector_size(vector_bytes), gnu::aligned(alignof(T))]] =
      T;  // Unlike memcpy, it aliases only T.
  *reinterpret_cast<Unaligned*>(to) = v;
}

/// Reads only the first `count` lanes, or all if there are fewer lanes, and zeroes the others.
template <class T>
REEL_INLINE Vec<T> load(const T* from, int64_t count) {
  if (count >= lanes<T>) [[likely]] {
    return load(from);
  }
#if defined(__AVX512F__)
  return (Vec<T>)_mm512_maskz_loadu_epi32(_bzhi_u32(~0U, count * sizeof(T) / 4), from);
#elif defined(__AVX2__)
  return (Vec<T>)_mm256_maskload_ps(reinterpret_cast<const float*>(from), (__m256i)first_lanes<T>(count));
#else
  Vec<T> v{};
  REEL_UNROLL
  for (int64_t i = 0; i < lanes<T> - 1; ++i) v[i] = i < count ? from[i] : T{};
  return v;
#endif
}

template <class T>
REEL_INLINE void store(T* to, Vec<T> v, int64_t count) {
  if (count >= lanes<T>) [[likely]] {
    return store(to, v);
  }
#if defined(__AVX512F__)
  _mm512_mask_storeu_epi32(to, _bzhi_u32(~0U, count * sizeof(T) / 4), (__m512i)v);
#else
  REEL_UNROLL
  for (int64_t i = 0; i < lanes<T> - 1; ++i) {  // AVX2's masked store is slower than this on AMD processors.
    if (i < count) to[i] = v[i];
  }
#endif
}

/// Up to `count` bytes, as the numbers that they are.
template <class T>
REEL_INLINE Vec<T> load_bytes(const std::uint8_t* from, int64_t count) {
  Vec<Bits<T>> wide{};
#if defined(__AVX512F__)
  const __m128i bytes = _mm_maskz_loadu_epi8(_bzhi_u32(~0U, least(count, lanes<T>)), from);
  wide = (Vec<Bits<T>>)(sizeof(T) == 4 ? _mm512_maskz_cvtepu8_epi32(~0, bytes) : _mm512_maskz_cvtepu8_epi64(~0, bytes));
#else
  if (count >= lanes<T>) {
    REEL_UNROLL
    for (int64_t i = 0; i < lanes<T>; ++i) wide[i] = from[i];
  } else {
    for (int64_t i = 0; i < count; ++i) wide[i] = from[i];
  }
#endif
  return __builtin_convertvector(wide, Vec<T>);
}

/// Writes up to `count` lanes, each converted to Out.
template <class Out, class V>
REEL_INLINE void store_as(Out* to, V v, int64_t count) {
  constexpr int64_t width = lanes<Lane<V>>;
  const auto converted = __builtin_convertvector(v, Vec<Out, width>);
  if constexpr (sizeof converted > vector_bytes) {
    const auto* halves = reinterpret_cast<const Out*>(&converted);
    store(to, load(halves), count);
    if (count > lanes<Out>) store(to + lanes<Out>, load(halves + lanes<Out>), count - lanes<Out>);
  } else if (count >= width) {
    __builtin_memcpy(to, &converted, sizeof converted);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] = converted[i];
  }
}

/// Writes the lanes of v in which `test` is not zero, side by side, and returns their count. It may write a vector.
template <class T, class Test>
REEL_INLINE int64_t store_selected(T* to, Vec<T> v, Test test) {
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 4) {
    const __mmask16 selected = _mm512_cmp_ps_mask(test, Test{}, _CMP_NEQ_UQ);
    store(to, (Vec<T>)_mm512_maskz_compress_epi32(selected, (__m512i)v));
    return __builtin_popcount(selected);
  }
#endif
  int64_t count = 0;
  REEL_UNROLL
  for (int64_t i = 0; i < lanes<T>; ++i) {
    to[count] = v[i];
    count += test[i] != 0 ? 1 : 0;
  }
  return count;
}

/// Stops the compiler from loading `v` again for each of its uses.
template <class V>
REEL_INLINE void keep_in_register([[maybe_unused]] V& v) {
#ifdef __AVX2__
  asm("" : "+v"(v));
#endif
}

/// Stops the compiler from working `address` out again for each of its uses.
template <class T>
REEL_INLINE void keep_address(T*& address) {
  asm("" : "+r"(address));
}

/// a * b + c, with one rounding where the instruction set has that.
template <class V>
REEL_INLINE V fma(V a, V b, V c) {
  [[maybe_unused]] constexpr bool single = sizeof(Lane<V>) == 4;
#if defined(__AVX512F__)
  if constexpr (single) return _mm512_fmadd_ps(a, b, c);
  if constexpr (!single) return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
  if constexpr (single) return _mm256_fmadd_ps(a, b, c);
  if constexpr (!single) return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  if constexpr (single) return vfmaq_f32(c, a, b);
  if constexpr (!single) return vfmaq_f64(c, a, b);
#else
  return a * b + c;
#endif
}

// bfloat16 comes in pairs, each in the place of a float. Arm's instructions are written out, since its intrinsics would
// need a compiler flag that lets newer instructions into all the other loops.

#if defined(__AVX512F__) || (defined(__aarch64__) && defined(__linux__))
template <class T>
inline constexpr bool has_pairs = std::is_same_v<T, float>;
#else
template <class T>
inline constexpr bool has_pairs = false;
#endif

/// The lanes of a and then those of b, rounded to nearest. Each two neighbours become a pair.
template <class V>
REEL_INLINE V pair_neighbours([[maybe_unused]] V a, [[maybe_unused]] V b) {
  static_assert(has_pairs<Lane<V>>);
  V pairs{};
#if defined(__AVX512F__)
  pairs = (V)_mm512_cvtne2ps_pbh(b, a);
#elif defined(__aarch64__)
  asm(".arch_extension bf16\n bfcvtn %0.4h, %1.4s\n bfcvtn2 %0.8h, %2.4s" : "=&w"(pairs) : "w"(a), "w"(b));
#endif
  return pairs;
}

/// fma, or the same for both halves of the pairs in a and b. That takes subnormals for zeros.
template <bool Paired, class V>
REEL_INLINE V multiply_add(V a, V b, V c) {
  if constexpr (Paired) {
    static_assert(has_pairs<Lane<V>>);
#if defined(__AVX512F__)
    c = _mm512_dpbf16_ps(c, (__m512bh)a, (__m512bh)b);
#elif defined(__aarch64__)
    asm(".arch_extension bf16\n bfdot %0.4s, %1.8h, %2.8h" : "+w"(c) : "w"(a), "w"(b));
#endif
    return c;
  } else {
    return fma(a, b, c);
  }
}

/// Correctly rounded, which Eigen's is not by default.
template <class V>
REEL_INLINE V sqrt(V x) {
  [[maybe_unused]] constexpr bool single = sizeof(Lane<V>) == 4;
#if defined(__AVX512F__)
  if constexpr (single) return _mm512_maskz_sqrt_ps(~0, x);
  if constexpr (!single) return _mm512_maskz_sqrt_pd(~0, x);
#elif defined(__AVX2__)
  if constexpr (single) return _mm256_sqrt_ps(x);
  if constexpr (!single) return _mm256_sqrt_pd(x);
#elif defined(__SSE2__)
  if constexpr (single) return _mm_sqrt_ps(x);
  if constexpr (!single) return _mm_sqrt_pd(x);
#else
  if constexpr (single) return vsqrtq_f32(x);
  if constexpr (!single) return vsqrtq_f64(x);
#endif
}

template <class V>
REEL_INLINE auto is_nan(V x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

template <class V>
REEL_INLINE V abs(V x) {
  using Integer = Bits<Lane<V>>;
  if constexpr (std::is_integral_v<Lane<V>>) {
    return x < 0 ? -x : x;
  } else {
    return (V)((Vec<Integer>)x & static_cast<Integer>(~std::make_unsigned_t<Integer>{} >> 1U));
  }
}

/// NaN if either is NaN, and b on a tie.
template <class V>
REEL_INLINE V maximum(V a, V b) {
  return is_nan(a) ? a : (a > b ? a : b);
}
template <class V>
REEL_INLINE V minimum(V a, V b) {
  return is_nan(a) ? a : (a < b ? a : b);
}

template <class V>
using EachLane = std::make_integer_sequence<int, lanes<Lane<V>>>;

/// Lanes I... of the pair (a, b).
template <int... I, class V>
REEL_INLINE V shuffle(V a, V b) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, I...);
#else
  return __builtin_shuffle(a, b, Vec<Bits<Lane<V>>>{I...});
#endif
}

/// The first or second half of a[0], b[0], a[1], b[1], ...
template <int Half, class V>
REEL_INLINE V interleave(V a, V b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    constexpr int width = sizeof...(I);
    return shuffle<(I / 2 + I % 2 * width + Half * width / 2)...>(a, b);
  }(EachLane<V>{});
}

/// Every second lane of the pair (a, b), from lane First.
template <int First, class V>
REEL_INLINE V alternate(V a, V b) {
  return [&]<int... I>(std::integer_sequence<int, I...>)
             __attribute__((always_inline)) { return shuffle<(2 * I + First)...>(a, b); }(EachLane<V>{});
}

/// `interleave` within each block of 16 bytes, or `alternate` on whole blocks. Each is one cheap instruction.
template <bool Within, int Half, class V>
REEL_INLINE V shuffle_blocks(V a, V b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    constexpr int width = sizeof...(I);
    constexpr int block = 16 / sizeof(Lane<V>);
    return shuffle<(Within ? I / block * block + I % block / 2 + Half * block / 2 + I % 2 * width
                           : (I / block * 2 + Half) * block + I % block)...>(a, b);
  }(EachLane<V>{});
}

/// Transposes a square of vectors: first each square of 16 bytes a side, and then the square of those squares.
template <int Round = 1, class V, std::size_t Count>
REEL_INLINE void transpose(V (&rows)[Count]) {
  constexpr int block = 16 / sizeof(Lane<V>);
  constexpr int half = Count / 2;
  if constexpr (Round < Count) {
    V mixed[Count];
    REEL_UNROLL
    for (int i = 0; i < half; ++i) {
      if constexpr (Round < block) {
        const int first = i / (block / 2) * block + i % (block / 2);
        mixed[2 * i] = shuffle_blocks<true, 0>(rows[first], rows[first + block / 2]);
        mixed[2 * i + 1] = shuffle_blocks<true, 1>(rows[first], rows[first + block / 2]);
      } else {
        const int first = i / block * 2 * block + i % block;
        mixed[i] = shuffle_blocks<false, 0>(rows[first], rows[first + block]);
        mixed[i + half] = shuffle_blocks<false, 1>(rows[first], rows[first + block]);
      }
    }
    REEL_UNROLL
    for (int i = 0; i < 2 * half; ++i) rows[i] = mixed[i];
    transpose<2 * Round>(rows);
  }
}

template <int Distance, class V, int... I>
REEL_INLINE V partners(V v, std::integer_sequence<int, I...> /*lanes*/) {
  return shuffle<(I ^ Distance)...>(v, v);
}

/// Every lane combined, as a tree, and the result in every lane.
template <int Distance = 1, class V, class Combine>
REEL_INLINE V across_lanes(V v, const Combine& combine) {
  if constexpr (Distance == lanes<Lane<V>>) {
    return v;
  } else {
    return across_lanes<2 * Distance>(combine(v, partners<Distance>(v, EachLane<V>{})), combine);
  }
}

template <class V>
REEL_INLINE V total(V v) {
  return across_lanes(v, [](V a, V b) { return a + b; });
}

/// Whether any lane is not zero.
template <class V>
REEL_INLINE bool any(V v) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask((__m512i)v, (__m512i)v) != 0;
#else
  return across_lanes(v, [](V a, V b) { return a | b; })[0] != 0;
#endif
}

/// Working memory from the pool, not initialised.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t count)
      : bytes_(count * sizeof(T)), data_(count == 0 ? nullptr : static_cast<T*>(pool::allocate(bytes_))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (data_ != nullptr) pool::deallocate(data_, bytes_);
  }
  T* data() const { return data_; }

 private:
  std::size_t bytes_;
  T* data_;
};

}  // namespace reel::kernels::REEL_ISA
