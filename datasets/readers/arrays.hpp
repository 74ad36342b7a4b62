#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "reel/datasets/readers/input.hpp"
#include "reel/tensor/tensor.hpp"

struct zip;

namespace reel::data {

/// Whether a file's first bytes are those of the format.
bool is_idx(std::string_view start);
bool is_npy(std::string_view start);

Tensor parse_idx(Input input);
Tensor parse_npy(Input input);

/// An open .npz file. An array is unpacked when it is asked for.
class Archive {
 public:
  explicit Archive(const std::string& path);
  /// From bytes that outlive it.
  Archive(std::string name, std::string_view bytes);

  const std::string& name() const { return name_; }
  /// The arrays' names, without ".npy".
  const std::vector<std::string>& arrays() const { return arrays_; }
  Tensor read(const std::string& array) const;

 private:
  void adopt(zip* opened, int error);

  std::string name_;
  int64_t size_ = 0;
  std::shared_ptr<zip> zip_;
  std::vector<std::string> arrays_;
};

}  // namespace reel::data
