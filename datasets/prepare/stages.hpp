#pragma once
// From decoded examples to a dataset. The functions are in the order in which `load` calls them. Those that `fit` put
// what they decide into a Preprocessing, and the others only follow it.

#include "reel/datasets/formats/decode.hpp"
#include "reel/datasets/formats/picture.hpp"
#include "reel/datasets/load.hpp"

namespace reel::data {

using Rows = std::vector<int64_t>;

// columns.cpp. Each sets the examples' features, and their labels if a column holds them.
/// Finds the label where it is unmistakable, and the columns that only number the rows. An array that is
/// taken whole gets no columns.
std::vector<Column> fit_roles(Examples& examples, const LoadOptions& options);
void match_columns(Examples& examples, const Preprocessing& form, const LoadOptions& options, bool with_labels);
/// Throws, saying how to supply them, unless there are labels.
void require_labels(const Examples& examples);
/// For each column, whether it is among those named.
std::vector<bool> named_columns(const Table& table, const std::vector<std::string>& names);

// labels.cpp
/// Settles the task and the classes. They come from all the rows, since the split is made class by class.
void fit_labels(Examples& examples, const LoadOptions& options, Preprocessing& form);
/// It also names the classes, which the functions below need.
void drop_unlabelled(Examples& examples, const Preprocessing& form);
/// Adds the classes that only the test data has.
void adopt_classes(Examples& test, Preprocessing& form);
/// int64 class indices, or float64 targets in the file's units. Undefined without labels.
Tensor apply_labels(const Examples& examples, const Preprocessing& form);

// split.cpp. The rows that are not held out depend only on their number and on the class indices.
Rows training_rows(int64_t count, const Tensor& targets, SplitOptions options);
/// In place, it moves the values about, so nobody else may hold them.
Splits split_at(const Dataset& all, const Rows& training, SplitOptions options, bool in_place);

// pictures.cpp
/// Whether the examples are pictures. If so, it settles their shape, their scale and their framing.
bool fit_pictures(Examples& examples, const Rows& training, const LoadOptions& options, Preprocessing& form);
Tensor apply_pictures(Examples& examples, const Preprocessing& form);
/// The side of the square picture that this many values are likely to be, or 0.
int64_t picture_side(int64_t values);

// framing.cpp
/// A row of uint8 [N, C, H, W].
Picture picture_in(const Tensor& pictures, int64_t row);
/// The framing of these rows of uint8 [N, 1, H, W] pictures, if they show figures on a black or white ground.
std::optional<Framing> find_framing(const Tensor& pictures, const Rows& rows);
/// The picture stretched to the form's [C, H, W]. A figure that is not placed as its framing says is brought there.
Picture fit_picture(Picture picture, const Preprocessing& form);

// fit.cpp and apply.cpp
void fit_inputs(Examples& examples, const Tensor& targets, const Rows& training, const LoadOptions& options,
                Preprocessing& form);
Dataset apply(Examples examples, const Preprocessing& form);
/// The features as one tensor, which uses up the table.
Tensor take_features(Examples& examples);
[[noreturn]] void refuse_shape(const Examples& examples, const Shape& shape, const Preprocessing& form);

/// `load`, of an .npz file in memory.
Splits load_archive(const std::string& name, std::string_view bytes);

}  // namespace reel::data
