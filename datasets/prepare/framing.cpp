// Bringing pictures to one size, and a drawn figure to where a model expects it.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "reel/datasets/prepare/stages.hpp"

namespace reel::data {
namespace {

/// Where the output's pixels lie along one axis of the source, in the source's pixels.
struct Sampling {
  int count;
  double origin;
  double step;
};

/// Each output pixel is the mean of a box `blur` pixels of the output wide, or 0 outside the picture. The box is never
/// narrower than a pixel of the source, which makes enlarging a linear interpolation.
Picture resample(const Picture& source, Sampling across, Sampling down, double blur = 1) {
  const auto each_covered = [blur](Sampling axis, int i, int size, const auto& take) {
    const double centre = axis.origin + (i + 0.5) * axis.step;
    const double reach = std::max(1.0, axis.step * blur) / 2;
    const double begin = std::clamp<double>(centre - reach, 0, size);
    const double end = std::clamp<double>(centre + reach, 0, size);
    for (int at = static_cast<int>(begin); at < end; ++at) {
      take(at, (std::min(end, at + 1.0) - std::max<double>(begin, at)) / (end - begin));
    }
  };
  Picture result{source.channels, down.count, across.count};
  std::vector<float> line(source.width);
  for (int channel = 0; channel < source.channels; ++channel) {
    for (int y = 0; y < down.count; ++y) {
      std::ranges::fill(line, 0);
      each_covered(down, y, source.height, [&](std::size_t row, float weight) {
        const std::uint8_t* pixels = &source.pixels[channel * source.area() + row * source.width];
        for (int x = 0; x < source.width; ++x) line[x] += weight * pixels[x];
      });
      for (int x = 0; x < across.count; ++x) {
        double sum = 0;
        each_covered(across, x, source.width, [&](int column, double weight) { sum += weight * line[column]; });
        result.pixels.push_back(std::lround(sum));
      }
    }
  }
  return result;
}

Picture stretch(const Picture& picture, int height, int width) {
  if (picture.height == height && picture.width == width) return picture;
  return resample(picture, {width, 0, 1.0 * picture.width / width}, {height, 0, 1.0 * picture.height / height});
}

void make_gray(Picture& picture) {
  const std::size_t area = picture.area();
  std::vector<std::uint8_t>& p = picture.pixels;
  for (std::size_t i = 0; i < area; ++i) p[i] = (299 * p[i] + 587 * p[area + i] + 114 * p[2 * area + i] + 500) / 1000;
  p.resize(area);
  picture.channels = 1;
}

template <class T>
T median(std::vector<T> values) {
  const auto middle = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

std::vector<int> border_of(const Picture& gray) {
  std::vector<int> border;
  for (int x = 0; x < gray.width; ++x) border.insert(border.end(), {gray.pixels[x], gray.pixels.rbegin()[x]});
  for (std::size_t row = 0; row < gray.area(); row += gray.width) {
    border.insert(border.end(), {gray.pixels[row], gray.pixels.rbegin()[row]});
  }
  return border;
}

/// Whether a good part of the border has this level. A figure may touch the rest.
bool has_ground(const Picture& gray, int level) {
  const std::vector<int> border = border_of(gray);
  return 3 * std::ranges::count_if(border, [&](int value) { return std::abs(value - level) <= 16; }) >=
         std::ssize(border);
}

/// The figure from 0 to 255 on black, whether it was lighter or darker than its ground. What is faint is dropped,
/// and the more so the more the ground varies, as a photographed page does.
Picture ink_of(Picture gray, int ground) {
  const auto [darkest, lightest] = std::ranges::minmax(gray.pixels);
  const double contrast = lightest - ground >= ground - darkest ? lightest - ground : darkest - ground;
  std::vector<int> unevenness = border_of(gray);
  for (int& value : unevenness) value = std::abs(value - ground);
  const double faint = std::min(0.15 + 2 * median(unevenness) / std::max(1.0, std::abs(contrast)), 0.6);
  for (std::uint8_t& value : gray.pixels) {
    const double strength = contrast == 0 ? 0 : (value - ground) / contrast;
    value = strength < faint ? 0 : std::lround(255 * strength);
  }
  return gray;
}

/// Measures the figure. Its box leaves out the outermost 0.3% of the ink on each side, so that a speck does not count.
Framing measure_figure(const Picture& ink, bool by_mass) {
  std::array profiles = {std::vector<double>(ink.width), std::vector<double>(ink.height)};
  const std::uint8_t* pixel = ink.pixels.data();
  for (double& row : profiles[1]) {
    for (double& column : profiles[0]) {
      row += *pixel;
      column += *pixel++;
    }
  }
  Framing figure{.by_mass = by_mass};
  const double total = std::accumulate(profiles[0].begin(), profiles[0].end(), 0.0);
  if (total == 0) return figure;
  const auto centre_of = [&](const std::vector<double>& profile) {
    double moment = 0;
    double before = 0;
    double begin = 0;
    double end = 0;
    for (std::size_t i = 0; i < profile.size(); ++i) {
      if (before <= 0.003 * total) begin = i;
      if (before < 0.997 * total) end = i + 1;
      before += profile[i];
      moment += profile[i] * (i + 0.5);
    }
    figure.extent = std::max(figure.extent, end - begin);
    return by_mass ? moment / total : (begin + end) / 2;
  };
  figure.x = centre_of(profiles[0]);
  figure.y = centre_of(profiles[1]);
  return figure;
}

bool is_placed_like(const Framing& figure, const Framing& usual, double slack = 1) {
  const auto near = [&](double a, double b, double share) { return std::abs(a - b) <= slack * share * usual.extent; };
  return near(figure.extent, usual.extent, 0.15) && near(figure.x, usual.x, 0.06) && near(figure.y, usual.y, 0.06);
}

Picture reframe(const Picture& gray, int height, int width, const Framing& framing) {
  const Picture ink = ink_of(gray, median(border_of(gray)));
  const Framing figure = measure_figure(ink, framing.by_mass);
  Picture framed;
  if (framing.extent == 0 || figure.extent == 0) {
    framed = stretch(ink, height, width);
  } else {
    const double step = figure.extent / framing.extent;
    const Sampling across{width, figure.x - framing.x * step, step};
    const Sampling down{height, figure.y - framing.y * step, step};
    framed = resample(ink, across, down);
    // A fine pen on a large sheet leaves strokes thinner than a pixel, which only a wider box makes solid.
    if (std::ranges::count_if(framed.pixels, [](int value) { return value > 200; }) < framing.extent / 2) {
      framed = resample(ink, across, down, 2);
    }
  }
  const int peak = std::max<int>(1, std::ranges::max(framed.pixels));
  const int pen = framing.background < 128 ? 255 : 0;
  for (std::uint8_t& value : framed.pixels) value = framing.background + (pen - framing.background) * value / peak;
  return framed;
}

}  // namespace

Picture picture_in(const Tensor& pictures, int64_t row) {
  const auto size = [&](int axis) { return static_cast<int>(pictures.size(axis)); };
  const std::uint8_t* first = pictures.span<std::uint8_t>().data();
  const int64_t length = pictures.numel() / pictures.size(0);
  return {size(1), size(2), size(3), {first + row * length, first + (row + 1) * length}};
}

std::optional<Framing> find_framing(const Tensor& pictures, const std::vector<int64_t>& rows) {
  if (pictures.dtype() != DType::u8 || pictures.rank() != 4 || pictures.size(1) != 1) return {};
  const int64_t count = std::min<int64_t>(std::ssize(rows), 200);
  std::vector<Picture> examples(count);
  std::vector<int> grounds(count);
  for (int64_t i = 0; i < count; ++i) {
    examples[i] = picture_in(pictures, rows[i * rows.size() / count]);
    grounds[i] = median(border_of(examples[i]));
  }
  const int ground = median(grounds);
  const auto grounded = std::ranges::count_if(examples, [&](const Picture& one) { return has_ground(one, ground); });
  if ((ground > 32 && ground < 224) || grounded < 0.9 * count) return {};

  // Size and place are taken over only if nearly all the pictures agree: otherwise they may be what tells the classes.
  Framing best{.background = ground};
  double most = 0.9 * count;
  for (const bool by_mass : {false, true}) {
    std::vector<Framing> figures;
    figures.reserve(count);
    for (const Picture& one : examples) figures.push_back(measure_figure(ink_of(one, ground), by_mass));
    const auto usual = [&](double Framing::* part) {
      std::ranges::sort(figures, {}, part);
      return figures[count / 2].*part;
    };
    const Framing framing{ground, usual(&Framing::extent), usual(&Framing::x), usual(&Framing::y), by_mass};
    const auto alike = std::ranges::count_if(figures, [&](const Framing& one) { return is_placed_like(one, framing); });
    if (alike <= most) continue;
    best = framing;
    most = alike;
  }
  return best;
}

Picture fit_picture(Picture picture, const Preprocessing& form) {
  const Shape& shape = form.input_shape;
  const std::optional<Framing>& framing = form.framing;
  const int height = static_cast<int>(shape[1]);
  const int width = static_cast<int>(shape[2]);
  if (shape[0] == 1 && picture.channels == 3) make_gray(picture);
  Picture plain = stretch(picture, height, width);
  if (framing) {
    const double distortion = 1.0 * picture.width * height / picture.height / width;
    // One of the very size is likely from the same source, and gets the answer that its array would.
    const double slack = form.version > 1 && picture.height == height && picture.width == width ? 3 : 1;
    const auto is_placed = [&] {
      return std::abs(distortion - 1) < 0.1 &&
             is_placed_like(measure_figure(ink_of(plain, framing->background), framing->by_mass), *framing, slack);
    };
    const bool ready = has_ground(plain, framing->background) && (framing->extent == 0 || is_placed());
    if (!ready) return reframe(picture, height, width, *framing);
  }
  return plain;
}

}  // namespace reel::data
