#pragma once
// The work that the vector loops do, as plain data. Strides count elements.
//
// Each source in this folder is compiled once for every instruction set. The linker keeps one copy of an inline
// function, so those sources must share none with the rest of the library: they see these structs, and never a Tensor.

#include <cstdint>

#include "reel/tensor/kernels/function.hpp"
#include "reel/tensor/kernels/update_rules.hpp"

namespace reel::kernels {

using std::int64_t;

/// Runs a job with the loops built for an InstructionSet. Call it through `launch`.
template <int Set, class Job>
void run_on(const Job& job);

/// out = function(in...) over rows x columns. The rows of `out` are contiguous.
template <class T>
struct Map {
  struct Operand {
    const void* data;
    int64_t row_stride;
    int64_t step;  ///< 1, or 0 to repeat one value along the row.
  };
  Function function;
  int64_t rows, columns;
  void* out;
  int64_t out_row_stride;
  Operand in[3];
};

/// out = in over three axes.
template <class T>
struct Copy {
  int64_t size[3];
  T* out;
  int64_t out_stride[3];
  const T* in;
  int64_t in_stride[3];
};

/// out[i] = in[i] / divisor.
struct ScaleBytes {
  float* out;
  const std::uint8_t* in;
  int64_t count;
  float divisor;
};

/// Uniform numbers in [0, 1), one from each word of the stream from `position` on.
template <class T>
struct Uniform {
  T* out;
  int64_t count;
  std::uint64_t key, position;
};

/// Standard normal numbers, two from each two words.
template <class T>
struct Gaussian : Uniform<T> {};

/// A function of two bools. Each step is 1, or 0 for an operand that is repeated.
struct MapBools {
  struct Rows {
    std::uint8_t* data;
    int64_t stride, step;
  };
  Fn fn;
  int64_t rows, columns;
  Rows out, a, b;
};

enum class Reduce : std::uint8_t { sum, sum_of_squares, product, max, min };

/// out[group, cell] = the ordered fold of that cell's fiber. Either `cell_stride` or `step` is 1.
template <class T>
struct Fold {
  Reduce reduce;
  T* out;
  const T* in;
  int64_t groups, group_stride;
  int64_t cells, cell_stride;
  int64_t length, step;
  int64_t run = 4096;  ///< A longer fiber is folded in runs, whose totals are combined in float64. 0 never cuts it.
};

template <class T>
struct Matrix {
  const T* data;
  int64_t row_stride, column_stride;
};

/// Two bfloat16 fit in the place of a float, and one instruction multiplies two such pairs and adds both products. So a
/// product of rounded operands is one of paired operands, with half as many terms, and all else stays as it is.
enum class Operands : std::uint8_t { plain, to_round, paired };

/// c [m, n] = a [m, k] b [k, n] + bias. The rows of c are contiguous.
template <class T>
struct Product {
  int64_t m, n, k;
  Matrix<T> a, b;
  T* c;
  int64_t c_row_stride;
  const T* column_bias = nullptr;  ///< [n]
  const T* row_bias = nullptr;     ///< [m]
  /// If given, row p of b starts at b.data + b_rows[p], is contiguous, and may be read a vector past its end.
  const int64_t* b_rows = nullptr;
  bool accumulate = false;  ///< Adds to c. There is no bias then.
  /// For a caller that cuts a product up itself: the choice of tile goes by the sizes, and would change the bits.
  bool only_outer_tiles = false;
  bool b_has_slack = false;  ///< Each row of b may be read a vector past its end.
  Operands operands = Operands::plain;
};

/// Without origins, out[i, j] is the square root of the sum over t of (a[i, t] - b[t, j])². With them, it is the sum of
/// a[i, t] * (origins[i, j] - b[t, j]). All but a are contiguous.
template <class T>
struct Differences {
  int64_t rows, columns, depth;
  Matrix<T> a;
  const T *b, *origins;
  T* out;
};

enum class SoftmaxKind : std::uint8_t {
  probabilities,
  attention,  ///< Probabilities, but a row of -inf gives zeros.
  logarithms,
  logsumexp,  ///< One value a row.
};

/// Over contiguous rows. `out` may be `in`.
template <class T>
struct Softmax {
  SoftmaxKind kind;
  int64_t rows, columns;
  T* out;
  const T* in;
};

/// The gradient of Softmax's input, from that of its output y. `out` may be `g`.
template <class T>
struct SoftmaxGradient {
  SoftmaxKind kind;
  int64_t rows, columns;
  T* out;
  const T* g;
  const T* y;
};

/// A contiguous [segments, groups, length] array, in which each group is normalised on its own.
struct Groups {
  int64_t segments, groups, length;
  bool affine_by_position;  ///< The weight and bias are [length], as in layer norm, rather than [groups].
  bool fixed_statistics;    ///< The mean and variance are given rather than measured.
  double eps;
  /// With one segment, a group may be several channels in a row, each with a weight and a bias: [groups * channels].
  int64_t channels = 1;
};

/// For groups `begin` to `end`: y = (x - mean) / sqrt(variance + eps) * weight + bias.
template <class T>
struct Normalize {
  Groups layout;
  int64_t begin, end;
  const T *x, *weight, *bias;  ///< The last two may be null.
  T *mean, *variance;          ///< [groups]
  T* y;                        ///< Null to measure only.
};

template <class T>
struct NormalizeGradient {
  Groups layout;
  int64_t begin, end;
  const T *g, *x, *weight, *mean, *variance;
  T* dx;
  T *dweight, *dbias;  ///< Sums over these groups are added to them.
  /// If not 0, the array is a piece of one with so many segments, and they already hold the sums over all of that.
  int64_t summed_segments = 0;
};

/// A window that slides along one axis. Tap t of output o reads position o * stride - padding + t * dilation.
struct WindowAxis {
  int64_t input, output, kernel, stride, padding, dilation;
};

/// The maximum of each window of contiguous planes, and its position in its plane.
template <class T>
struct MaxPool {
  WindowAxis height, width;
  int64_t planes;
  const T* in;
  T* out;
  int64_t* positions;  ///< May be null.
};

/// Updates a parameter and its state by rows `begin` to `end` of a gradient, each of `columns`.
template <class T, class Rule>
struct Step {
  Rule rule;
  int64_t begin, end, columns;
  T* parameter;
  T* state[3];
  const T* gradient;
  const int64_t* places;  ///< The parameter's row for each of the gradient's, or null if they are the same.
  /// If `depth` is not 0, the gradient is aᵀ b, for a [depth, rows] at `gradient` and b [depth, columns].
  int64_t depth, rows;
  const T* b;
};

}  // namespace reel::kernels
