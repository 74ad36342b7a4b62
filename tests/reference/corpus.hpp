#pragma once
// Results computed by PyTorch, in the format that README.md in this folder describes.

#include <filesystem>
#include <map>
#include <string>

#include <gtest/gtest.h>

#include "reel/tensor/tensor.hpp"
#include "tests/reference/json.hpp"

namespace reel::test {

/// REEL_REFERENCE_DIR, or else the project's own corpus.
std::filesystem::path corpus_folder();

/// One `<name>.json` with the `<name>.safetensors` beside it.
class CorpusFile {
 public:
  /// `name` is relative to the corpus folder, as in "ops/add".
  explicit CorpusFile(const std::string& name);

  const Json& json() const { return json_; }

  /// A copy of the tensor under `key`, converted to `precision` if it is floating-point. A null key gives no tensor.
  Tensor input(const Json& key, DType precision) const;

  /// Compares `got`, from a run in `precision`, with the tensor under `key`, within the tolerances of `test_case`.
  ::testing::AssertionResult matches(const Tensor& got, const Json& key, const Json& test_case, DType precision) const;

 private:
  Json json_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace reel::test
