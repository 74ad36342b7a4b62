// A program with its own Eigen, built with -march=native: neither side may get the other's code.

#include <Eigen/Dense>

#include <reel/reel.hpp>

int main() {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const reel::Tensor x = reel::rand({96, 96}) / 8;
  const reel::Tensor y = reel::exp(reel::matmul(x, x));
  const Matrix own_x = Eigen::Map<const Matrix>(x.span<float>().data(), 96, 96);
  const Matrix own_y = (own_x * own_x).array().exp();
  return own_y.isApprox(Eigen::Map<const Matrix>(y.span<float>().data(), 96, 96), 1e-5F) ? 0 : 1;
}
