#include "capture/yunet.h"

#include <algorithm>
#include <cmath>

#include "capture/level.h"
#include "core/error.h"

namespace privface {
namespace {

// An output is one of these kinds at one of three strides, with a row of values for each cell of a grid.
enum Kind { kClass, kObject, kBox, kLandmarks };
constexpr int kValues[] = {1, 1, 4, 10};
constexpr int kStrides[] = {8, 16, 32};
constexpr int kStrideCount = 3;

constexpr int kMinSide = 64;  // OpenCV 4 returns random boxes for a side of 32

// Cells whose scores lie this close to a face's best one are averaged, which takes a third off the jitter.
constexpr double kAveragedScores = 0.1;

// Around the photo. Beside repeated edges, the detector misplaces or misses a face that fills the frame.
constexpr float kBackdrop = 128;

// Of the columns in one row of a view.
struct Span {
  double first, end;

  // Leaves those for which start + column * step falls on one of `size` pixels.
  void keep_within(double start, double step, int size) {
    const double slope = std::abs(step) < 1e-9 ? 1e-9 : step;
    const double one = (-0.5 - start) / slope, other = (size - 0.5 - start) / slope;
    first = std::clamp(std::ceil(std::min(one, other)), first, end);
    end = std::clamp(std::ceil(std::max(one, other)), first, end);
  }
};

Tones tones_for(const View& view, const std::vector<uint8_t>& rgb) {
  if (view.light == View::kOnFace) {
    const int reach = view.width / 4;
    const Region middle{view.width / 2 - reach, view.height / 2 - reach, 2 * reach, 2 * reach};
    return levelled_tones(rgb.data(), view.width, view.height, middle);
  }
  uint8_t darkest = 255, brightest = 0;
  for (const uint8_t value : rgb) {
    darkest = std::min(darkest, value);
    brightest = std::max(brightest, value);
  }
  const float range = std::max(float(brightest - darkest), 255 / kMaxGain);
  Tones tones{};
  for (int value = darkest; value <= brightest; ++value) {
    const float share = float(value - darkest) / range;
    tones[value] = uint8_t(255 * (view.light == View::kLifted ? std::sqrt(share) : share) + 0.5f);
  }
  return tones;
}

Detection read_cell(const View& view, const Outputs& outputs, int level, size_t cell, double score) {
  const double stride = kStrides[level], scale = std::abs(view.placement.step);
  const size_t columns = view.width / kStrides[level];
  const auto in_photo = [&](const float* offset) {
    const double x = (double(cell % columns) + offset[0]) * stride;
    const double y = (double(cell / columns) + offset[1]) * stride;
    return view.placement.at({view.mirrored ? view.width - 1 - x : x, y});
  };
  const float* box = outputs[kBox * kStrideCount + level] + kValues[kBox] * cell;
  const float* points = outputs[kLandmarks * kStrideCount + level] + kValues[kLandmarks] * cell;
  constexpr int kMirrorImage[] = {1, 0, 2, 4, 3};
  Detection found{
      score, in_photo(box), std::exp(box[2]) * stride * scale, std::exp(box[3]) * stride * scale, {}};
  for (int i = 0; i < 5; ++i) found.landmarks[view.mirrored ? kMirrorImage[i] : i] = in_photo(points + 2 * i);
  return found;
}

// A network that is damaged, or is not YuNet, must not send the search to places that cannot be sampled.
bool plausible(const Detection& found, const View& view) {
  const double pixel = std::abs(view.placement.step), size = std::max(found.width, found.height);
  const double crop = 112 * std::abs(fit_template(found.landmarks).step);
  const double reach = (view.width + view.height) * pixel;
  // Each look is placed by the one before, so without these bounds a face could grow or drift for ever.
  constexpr double kSmallest = 0.5, kLargest = 16.0 * kMaxFrameSide;
  if (!(size > kSmallest && size < kLargest && std::abs(found.centre) < kLargest)) return false;
  return size > pixel && size < reach && crop > size / 4 && crop < size * 4 &&
         std::abs(found.centre - view.placement.at(view.middle())) < reach &&
         std::abs(centroid(found.landmarks) - found.centre) < size;
}

bool same_face(const Detection& best, const Detection& other) {
  return std::abs(best.centre - other.centre) < 0.4 * std::min(best.height, other.height) &&
         other.height < 2 * best.height && best.height < 2 * other.height;
}

// Moves `mean`, of `count` - 1 detections, to take in one more. The score stays the best one.
void average_in(Detection& mean, const Detection& other, double count) {
  mean.centre += (other.centre - mean.centre) / count;
  mean.width += (other.width - mean.width) / count;
  mean.height += (other.height - mean.height) / count;
  for (size_t i = 0; i < mean.landmarks.size(); ++i) {
    mean.landmarks[i] += (other.landmarks[i] - mean.landmarks[i]) / count;
  }
}

}  // namespace

// The box around the oval that fills the detection's own.
Box Detection::box_within(int photo_width, int photo_height) const {
  const Point turn = std::polar(0.5, std::arg(fit_template(landmarks).step));
  const double across = std::hypot(width * turn.real(), height * turn.imag());
  const double down = std::hypot(width * turn.imag(), height * turn.real());
  const auto x = [&](double offset) { return std::clamp<double>(centre.real() + offset, 0, photo_width); };
  const auto y = [&](double offset) { return std::clamp<double>(centre.imag() + offset, 0, photo_height); };
  return {x(-across), y(-down), x(across) - x(-across), y(down) - y(-down)};
}

int view_side(double pixels) { return std::max(kMinSide, 32 * int(std::ceil(pixels / 32 - 1e-9))); }

void render(const View& view, const Frame& frame, int reduction, float* input) {
  const Placement placement = view.placement.reduced(reduction);
  const size_t plane = size_t(view.width) * view.height;
  std::vector<uint8_t> rgb(3 * plane);
  // A bilinear sample spans two pixels, and the detector bears more aliasing than a recogniser.
  resample(frame, placement, std::abs(placement.step) > 3 ? 2 : 1, view.width, view.height, rgb.data());
  const Tones tones = tones_for(view, rgb);
  std::array<float, 256> levels;
  std::copy(tones.begin(), tones.end(), levels.begin());
  std::fill_n(input, 3 * plane, kBackdrop);
  for (int row = 0; row < view.height; ++row, input += view.width) {
    const Point start = placement.at(Point(0, row));
    Span columns{0, double(view.width)};
    columns.keep_within(start.real(), placement.step.real(), frame.width);
    columns.keep_within(start.imag(), placement.step.imag(), frame.height);
    for (int column = int(columns.first); column < int(columns.end); ++column) {
      const uint8_t* pixel = &rgb[3 * (row * view.width + column)];
      float* blue = input + (view.mirrored ? view.width - 1 - column : column);
      for (int c = 0; c < 3; ++c) blue[c * plane] = levels[pixel[2 - c]];
    }
  }
}

size_t output_size(const View& view, size_t output) {
  const int stride = kStrides[output % kStrideCount];
  return size_t(view.width / stride) * (view.height / stride) * kValues[output / kStrideCount];
}

void check_output_size(const View& view, size_t output, size_t size) {
  if (size != output_size(view, output)) {
    throw Error(Error::kModel, "This detector's outputs are not of YuNet's sizes. Use YuNet's ONNX file.");
  }
}

std::vector<Detection> decode(const View& view, const Outputs& outputs, double min_score) {
  std::vector<Detection> cells;
  for (int level = 0; level < kStrideCount; ++level) {
    const float* classes = outputs[kClass * kStrideCount + level];
    const float* objects = outputs[kObject * kStrideCount + level];
    for (size_t cell = 0, count = output_size(view, level); cell < count; ++cell) {
      const double square = classes[cell] * objects[cell];
      if (!(square >= min_score * min_score)) continue;
      const Detection found = read_cell(view, outputs, level, cell, std::sqrt(std::min(square, 1.0)));
      if (plausible(found, view)) cells.push_back(found);
    }
  }
  std::stable_sort(cells.begin(), cells.end(), [](auto& a, auto& b) { return a.score > b.score; });

  std::vector<Detection> faces;
  std::vector<int> counts;
  for (const Detection& cell : cells) {
    const auto face =
        std::find_if(faces.begin(), faces.end(), [&](auto& best) { return same_face(best, cell); });
    if (face == faces.end()) {
      faces.push_back(cell);
      counts.push_back(1);
    } else if (cell.score > face->score - kAveragedScores) {
      average_in(*face, cell, ++counts[face - faces.begin()]);
    }
  }
  return faces;
}

}  // namespace privface
