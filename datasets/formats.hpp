#pragma once
// Single files as tensors.

#include <string>
#include <utility>
#include <vector>

#include "reel/tensor/tensor.hpp"

namespace reel::data {

/// An IDX or .npy array, gzipped or not. Integers other than uint8 become int64, and float16 becomes float32.
Tensor read_idx(const std::string& path);
Tensor read_npy(const std::string& path);

/// The arrays of an .npz archive, each with its name.
using NamedArrays = std::vector<std::pair<std::string, Tensor>>;
NamedArrays read_npz(const std::string& path);

/// A PNG, JPEG, BMP, GIF, PGM or PPM file, upright and opaque: uint8 [1, H, W] if it is gray, or [3, H, W].
Tensor read_picture(const std::string& path);

/// The bytes of a PNG file. The picture is [H, W], [1, H, W] or [3, H, W], of uint8 or of floats from 0 to 1.
std::string encode_png(const Tensor& picture);
void write_png(const Tensor& picture, const std::string& path);

}  // namespace reel::data
