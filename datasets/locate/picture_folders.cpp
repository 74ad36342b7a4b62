// Folders of pictures, a folder a class.
#include <algorithm>
#include <map>

#include "reel/datasets/formats/input.hpp"
#include "reel/datasets/formats/picture.hpp"
#include "reel/datasets/formats/text.hpp"
#include "reel/datasets/locate/manifest.hpp"

namespace reel::data {
namespace {

/// Pictures, by their paths within a folder.
struct Tree {
  std::string folder;  ///< With a slash at its end.
  std::vector<std::string> files{};

  std::map<std::string, Tree> children() const {
    std::map<std::string, Tree> all;
    for (const std::string& file : files) {
      const std::size_t slash = file.find('/');
      if (slash == std::string::npos) continue;
      Tree& child = all[file.substr(0, slash)];
      child.folder = folder + file.substr(0, slash + 1);
      child.files.push_back(file.substr(slash + 1));
    }
    return all;
  }

  /// Goes into a lone folder that holds the real ones, as unpacking an archive leaves.
  Tree unwrapped() const {
    const auto inner = children();
    return inner.size() == 1 && !inner.begin()->second.children().empty() ? inner.begin()->second.unwrapped() : *this;
  }
};

Part part_of(const Tree& tree, Purpose purpose) {
  Part part{Part::Kind::pictures, tree.folder};
  const auto classes = purpose == Purpose::prediction ? std::map<std::string, Tree>{} : tree.children();
  std::vector<std::string> nests;
  for (const auto& [name, child] : classes) {
    const bool has_own =
        std::ranges::any_of(child.files, [](auto& file) { return file.find('/') == std::string::npos; });
    if (!has_own && child.unwrapped().children().size() > 1) nests.push_back(name);
  }
  if (!nests.empty() && nests.size() < classes.size()) {
    bad_file(tree.folder,
             "{} holds folders of pictures, and the folders beside it hold pictures. Name {}{} if its "
             "folders are the classes, or move its pictures up if it is one.",
             escaped(nests[0]), tree.folder, nests[0]);
  }
  for (const std::string& file : tree.files) {
    if (!classes.empty() && file.find('/') == std::string::npos) continue;
    part.files.push_back(tree.folder + file);
    if (!classes.empty()) part.folders.push_back(file.substr(0, file.find('/')));
  }
  part.notes = {fmt::format("{} pictures{}", part.files.size(), nests.empty() ? "" : ", in subfolders of the classes")};
  const std::size_t loose = tree.files.size() - part.files.size();
  if (loose > 0) part.notes.push_back(fmt::format("left out: {} pictures that are in no class's folder", loose));
  return part;
}

}  // namespace

Manifest locate_pictures(const std::string& folder, const std::vector<std::string>& files, Purpose purpose) {
  Tree all{folder.ends_with('/') ? folder : folder + '/'};
  for (const std::string& file : files) {
    const Meaning meaning = meaning_of(file);
    if (meaning.is_picture() || (meaning.extension.empty() && is_picture(Input(all.folder + file).start())))
      all.files.push_back(file);
  }
  Manifest manifest;
  if (all.files.empty()) return manifest;
  std::size_t others = files.size();
  if (purpose != Purpose::prediction) {
    all = all.unwrapped();
    for (const auto& [name, child] : all.children()) {
      const auto split = meaning_of(name).split;
      if (split == nullptr || child.children().empty()) continue;  // A class may be called "train" too.
      std::optional<Part>& part = manifest.*split;
      if (part) bad_file(folder, "both {} and {} look like one split. Name one.", part->path, child.folder);
      part = part_of(child.unwrapped(), purpose);
      others -= child.files.size();
    }
  }
  if (others == files.size()) {
    manifest.train = part_of(all, purpose);
    others -= all.files.size();
  }
  if (manifest.train && others > 0) {
    manifest.train->notes.push_back(fmt::format("left out: {} files that are not pictures of a split", others));
  }
  return manifest;
}

}  // namespace reel::data
