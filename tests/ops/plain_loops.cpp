#include "tests/ops/plain_loops.hpp"

#include <algorithm>
#include <cmath>

#include "tests/ops/evaluate.hpp"

namespace reel::test::plain {
namespace {

/// An op whose output is a sum of products of its first two inputs' elements, plus those of a third.
class Products {
 public:
  Products(const Tensors& inputs, const Shape& shape, const Tensor& seed = {})
      : inputs_(inputs),
        shape_(shape),
        g_((seed.defined() ? seed : seed_for(shape, DType::f64)).to_vector<double>()),
        y_(g_.size()) {
    for (const Tensor& input : inputs) {
      x_.push_back(input.to_vector<double>());
      dx_.emplace_back(input.numel());
    }
  }
  void add_product(int64_t out, int64_t i, int64_t j) {
    y_[out] += x_[0][i] * x_[1][j];
    dx_[0][i] += g_[out] * x_[1][j];
    dx_[1][j] += g_[out] * x_[0][i];
  }
  void add_bias(int64_t out, int64_t i) {
    y_[out] += x_[2][i];
    dx_[2][i] += g_[out];
  }
  Tensors results() const {
    Tensors all = {tensor(y_, shape_)};
    for (std::size_t i = 0; i < dx_.size(); ++i) all.push_back(tensor(dx_[i], inputs_[i].shape()));
    return all;
  }

 private:
  Tensors inputs_;
  Shape shape_;
  std::vector<double> g_, y_;
  std::vector<std::vector<double>> x_, dx_;
};

// The other oracles are written forward only, in numbers that remember how they were made.

struct Step {
  std::size_t a, b;
  double by_a, by_b;
};
std::vector<Step>& steps() {
  static std::vector<Step> all;
  return all;
}

struct Real {
  Real(double constant = 0) : value(constant) {}
  Real(double result, const Step& step) : value(result), id(steps().size()) { steps().push_back(step); }
  double value;
  std::size_t id = 0;  ///< Constants share step 0.
};
using Reals = std::vector<Real>;

Real operator+(Real a, Real b) { return {a.value + b.value, {a.id, b.id, 1, 1}}; }
Real operator-(Real a, Real b) { return {a.value - b.value, {a.id, b.id, 1, -1}}; }
Real operator*(Real a, Real b) { return {a.value * b.value, {a.id, b.id, b.value, a.value}}; }
Real operator/(Real a, Real b) { return {a.value / b.value, {a.id, b.id, 1 / b.value, -a.value / b.value / b.value}}; }
bool operator<(Real a, Real b) { return a.value < b.value; }
Real exp(Real a) { return {std::exp(a.value), {a.id, 0, std::exp(a.value), 0}}; }
Real log(Real a) { return {std::log(a.value), {a.id, 0, 1 / a.value, 0}}; }
Real sqrt(Real a) { return {std::sqrt(a.value), {a.id, 0, 0.5 / std::sqrt(a.value), 0}}; }

/// The floating-point inputs of one computation, as Reals.
class Trace {
 public:
  explicit Trace(const Tensors& inputs) {
    steps().assign(1, {});
    for (const Tensor& input : inputs) {
      if (!is_floating(input.dtype())) continue;
      shapes_.push_back(input.shape());
      inputs_.emplace_back();
      for (const double value : input.to_vector<double>()) inputs_.back().emplace_back(value, Step{});
    }
  }
  const Reals& operator[](std::size_t input) const { return inputs_[input]; }

  Tensors results(const Reals& y, const Shape& shape) const {
    std::vector<double> gradient(steps().size());
    std::vector<double> values = seed_for(shape, DType::f64).to_vector<double>();
    for (std::size_t i = 0; i < y.size(); ++i) gradient[y[i].id] += std::exchange(values.at(i), y[i].value);
    for (std::size_t i = steps().size() - 1; i > 0; --i) {
      gradient[steps()[i].a] += gradient[i] * steps()[i].by_a;
      gradient[steps()[i].b] += gradient[i] * steps()[i].by_b;
    }
    Tensors all = {tensor(values, shape)};
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      values.clear();
      for (const Real x : inputs_[i]) values.push_back(gradient[x.id]);
      all.push_back(tensor(values, shapes_[i]));
    }
    return all;
  }

 private:
  std::vector<Shape> shapes_;
  std::vector<Reals> inputs_;
};

Real total(const Reals& x) {
  Real result;
  for (const Real term : x) result = result + term;
  return result;
}

template <class Function>
Reals each(Reals x, Function function) {
  for (Real& value : x) value = function(value);
  return x;
}

double count(const Reals& x) { return static_cast<double>(x.size()); }
Real average(const Reals& x) { return total(x) / count(x); }
Real log_sum_exp(const Reals& x) {
  return log(total(each(x, [](Real v) { return exp(v); })));
}
Real variance(const Reals& x, double correction) {
  return total(each(x, [mean = average(x)](Real v) { return (v - mean) * (v - mean); })) / (count(x) - correction);
}
Reals standardized(const Reals& x) {
  return each(x, [mean = average(x), spread = sqrt(variance(x, 0) + 1e-5)](Real v) { return (v - mean) / spread; });
}
Reals probabilities(const Reals& x) {
  return each(x, [lse = log_sum_exp(x)](Real v) { return exp(v - lse); });
}

/// The elements that equal the largest, or the smallest, share its gradient.
Real extreme(Reals x, bool largest) {
  const double best = (largest ? std::max_element(x.begin(), x.end()) : std::min_element(x.begin(), x.end()))->value;
  std::erase_if(x, [&](Real v) { return v.value != best; });
  return average(x);
}

Reals strided(const Reals& x, int64_t first, int64_t length, int64_t step = 1) {
  Reals picked;
  for (int64_t i = 0; i < length; ++i) picked.push_back(x[first + i * step]);
  return picked;
}

Reals of_line(AlongAxis op, const Reals& x) {
  Real running = op == AlongAxis::prod ? 1 : 0;
  switch (op) {
    case AlongAxis::mean: return {average(x)};
    case AlongAxis::prod: return {each(x, [&](Real v) { return running = running * v; }).back()};
    case AlongAxis::amax: return {extreme(x, true)};
    case AlongAxis::amin: return {extreme(x, false)};
    case AlongAxis::logsumexp: return {log_sum_exp(x)};
    case AlongAxis::var: return {variance(x, 0)};
    case AlongAxis::cumsum: return each(x, [&](Real v) { return running = running + v; });
    case AlongAxis::softmax: return probabilities(x);
    default: return each(x, [lse = log_sum_exp(x)](Real v) { return v - lse; });
  }
}

/// For each output position along one axis, the input positions that its window covers, the padding's included.
using Windows = std::vector<std::vector<int64_t>>;

Windows sliding(int64_t size, int64_t kernel, int64_t stride, int64_t padding, int64_t dilation, bool ceil_mode) {
  Windows windows;
  const int64_t overhang = ceil_mode ? stride - 1 : 0;
  for (int64_t start = -padding; start + dilation * (kernel - 1) < size + padding + overhang; start += stride) {
    if (ceil_mode && start >= size) break;
    windows.emplace_back();
    for (int64_t k = 0; k < kernel && start + k * dilation < size + padding; ++k) {
      windows.back().push_back(start + k * dilation);
    }
  }
  return windows;
}

Windows adaptive(int64_t size, int64_t outputs) {
  Windows windows(outputs);
  for (int64_t i = 0; i < outputs; ++i) {
    for (int64_t at = i * size / outputs; at * outputs < (i + 1) * size; ++at) windows[i].push_back(at);
  }
  return windows;
}

/// `combine(elements, area)` gets a window's elements inside the picture, and its area with the padding.
template <class Combine>
Tensors pooled(const Tensors& inputs, const Windows& rows, const Windows& columns, Combine combine) {
  const Trace x(inputs);
  const Shape shape = inputs[0].shape();
  Reals y;
  for (int64_t channel = 0; channel < shape[0]; ++channel) {
    for (const auto& window_rows : rows) {
      for (const auto& window_columns : columns) {
        Reals inside;
        for (const int64_t h : window_rows) {
          for (const int64_t w : window_columns) {
            if (h < 0 || h >= shape[1] || w < 0 || w >= shape[2]) continue;
            inside.push_back(x[0][(channel * shape[1] + h) * shape[2] + w]);
          }
        }
        y.push_back(combine(inside, static_cast<double>(window_rows.size() * window_columns.size())));
      }
    }
  }
  return x.results(y, {shape[0], rows.size(), columns.size()});
}

}  // namespace

Tensors matmul(const Tensors& inputs) {
  const int64_t m = inputs[0].size(1), k = inputs[0].size(2), n = inputs[1].size(2);
  Products products(inputs, {inputs[0].size(0), m, n});
  for (int64_t row = 0; row < inputs[0].size(0) * m; ++row) {
    const int64_t right = row / m % inputs[1].size(0);
    for (int64_t p = 0; p < k; ++p) {
      for (int64_t j = 0; j < n; ++j) products.add_product(row * n + j, row * k + p, (right * k + p) * n + j);
    }
  }
  return products.results();
}

Tensors linear(const Tensors& inputs) {
  const int64_t rows = inputs[0].size(0), in = inputs[0].size(1), out = inputs[1].size(0);
  Products products(inputs, {rows, out});
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < out; ++j) {
      products.add_bias(i * out + j, j);
      for (int64_t p = 0; p < in; ++p) products.add_product(i * out + j, i * in + p, j * in + p);
    }
  }
  return products.results();
}

Tensor rounded(const Tensor& x) {
  std::vector<float> values = x.to_vector<float>();
  for (float& value : values) {
    int exponent = 0;
    const double fraction = std::frexp(value, &exponent);
    value = static_cast<float>(std::ldexp(std::nearbyint(fraction * 256), exponent - 8));
  }
  return tensor(values, x.shape());
}

Tensors conv2d(const Tensors& inputs, const Conv2dOptions& o, const Tensor& seed) {
  const Shape x = inputs[0].shape();
  const Shape w = inputs[1].shape();
  const Windows rows = sliding(x[2], w[2], o.stride.height, o.padding.height, o.dilation.height, false);
  const Windows columns = sliding(x[3], w[3], o.stride.width, o.padding.width, o.dilation.width, false);
  Products products(inputs, {x[0], w[0], rows.size(), columns.size()}, seed);
  int64_t out = 0;
  for (int64_t plane = 0; plane < x[0] * w[0]; ++plane) {
    const int64_t filter = plane % w[0];
    const int64_t first_channel = plane / w[0] * x[1] + filter / (w[0] / o.groups) * w[1];
    for (const auto& window_rows : rows) {
      for (const auto& window_columns : columns) {
        int64_t tap = filter * w[1] * w[2] * w[3];
        for (int64_t channel = first_channel; channel < first_channel + w[1]; ++channel) {
          for (const int64_t i : window_rows) {
            for (const int64_t j : window_columns) {
              const bool inside = i >= 0 && i < x[2] && j >= 0 && j < x[3];
              if (inside) products.add_product(out, (channel * x[2] + i) * x[3] + j, tap);
              ++tap;
            }
          }
        }
        products.add_bias(out++, filter);
      }
    }
  }
  return products.results();
}

Tensors max_pool2d(const Tensors& inputs, Size2 kernel, const MaxPool2dOptions& o) {
  return pooled(
      inputs,
      sliding(inputs[0].size(1), kernel.height, o.stride.height, o.padding.height, o.dilation.height, o.ceil_mode),
      sliding(inputs[0].size(2), kernel.width, o.stride.width, o.padding.width, o.dilation.width, o.ceil_mode),
      [](const Reals& x, double /*area*/) { return *std::max_element(x.begin(), x.end()); });
}

Tensors avg_pool2d(const Tensors& inputs, Size2 kernel, const AvgPool2dOptions& o) {
  return pooled(inputs, sliding(inputs[0].size(1), kernel.height, o.stride.height, o.padding.height, 1, o.ceil_mode),
                sliding(inputs[0].size(2), kernel.width, o.stride.width, o.padding.width, 1, o.ceil_mode),
                [&](const Reals& x, double area) { return total(x) / (o.count_include_pad ? area : count(x)); });
}

Tensors adaptive_avg_pool2d(const Tensors& inputs, Size2 output_size) {
  return pooled(inputs, adaptive(inputs[0].size(1), output_size.height), adaptive(inputs[0].size(2), output_size.width),
                [](const Reals& x, double /*area*/) { return average(x); });
}

Tensors layer_norm(const Tensors& inputs) {
  const Trace x(inputs);
  const int64_t width = inputs[0].size(1);
  Reals y;
  for (int64_t row = 0; row < inputs[0].size(0); ++row) {
    const Reals normal = standardized(strided(x[0], row * width, width));
    for (int64_t i = 0; i < width; ++i) y.push_back(normal[i] * x[1][i] + x[2][i]);
  }
  return x.results(y, inputs[0].shape());
}

Tensors batch_norm(const Tensors& inputs) {
  const Trace x(inputs);
  const Shape shape = inputs[0].shape();
  Reals y(x[0].size());
  for (int64_t channel = 0; channel < shape[1]; ++channel) {
    const auto position = [&](int64_t i) { return (i / shape[2] * shape[1] + channel) * shape[2] + i % shape[2]; };
    Reals values(shape[0] * shape[2]);
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = x[0][position(i)];
    values = standardized(values);
    for (int64_t i = 0; i < std::ssize(values); ++i) y[position(i)] = values[i] * x[1][channel] + x[2][channel];
  }
  return x.results(y, shape);
}

Tensors attention(const Tensors& inputs, bool is_causal) {
  const Trace x(inputs);
  const int64_t queries = inputs[0].size(1), width = inputs[0].size(2);
  const int64_t keys = inputs[2].size(1), value_width = inputs[2].size(2);
  const std::vector<bool> mask = inputs.size() > 3 ? inputs[3].to_vector<bool>() : std::vector(queries * keys, true);
  Reals y;
  for (int64_t row = 0; row < inputs[0].size(0) * queries; ++row) {
    const int64_t query = row % queries;
    std::vector<int64_t> seen;
    Reals scores;
    for (int64_t key = 0; key < keys; ++key) {
      if (!mask[query * keys + key] || (is_causal && key > query)) continue;
      seen.push_back(row / queries * keys + key);
      Real dot;
      for (int64_t e = 0; e < width; ++e) dot = dot + x[0][row * width + e] * x[1][seen.back() * width + e];
      scores.push_back(dot / std::sqrt(static_cast<double>(width)));
    }
    const Reals weights = probabilities(scores);
    for (int64_t v = 0; v < value_width; ++v) {
      y.emplace_back();
      for (std::size_t i = 0; i < seen.size(); ++i) y.back() = y.back() + weights[i] * x[2][seen[i] * value_width + v];
    }
  }
  return x.results(y, inputs[0].shape().with(2, value_width));
}

Tensors along_axis(const Tensors& inputs, AlongAxis op) {
  const Trace x(inputs);
  const Shape shape = inputs[0].shape();
  const int64_t length = op < AlongAxis::cumsum ? 1 : shape[1];
  Reals y(shape[0] * length * shape[2]);
  for (int64_t outer = 0; outer < shape[0]; ++outer) {
    for (int64_t inner = 0; inner < shape[2]; ++inner) {
      const Reals line = of_line(op, strided(x[0], outer * shape[1] * shape[2] + inner, shape[1], shape[2]));
      for (int64_t i = 0; i < length; ++i) y[(outer * length + i) * shape[2] + inner] = line[i];
    }
  }
  return x.results(y, shape.with(1, length));
}

}  // namespace reel::test::plain
