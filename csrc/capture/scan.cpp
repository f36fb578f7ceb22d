#include "capture/scan.h"

#include <algorithm>
#include <cmath>

namespace privface {
namespace {

constexpr int kMaxSide = 640;  // the detector slows down as its layers outgrow the cache
constexpr int kOverlap = 64;   // a larger face than this is found by a coarser scan
constexpr float kBusyContrast = 14;

struct Tiling {
  int count, side;
  double pitch;

  explicit Tiling(double pixels) {
    count = std::max(1, int(std::ceil((pixels - kOverlap) / (kMaxSide - kOverlap) - 1e-9)));
    side = view_side((pixels + (count - 1) * kOverlap) / count);
    pitch = count > 1 ? (pixels - side) / (count - 1) : 0;
  }

  double offset(int index) const { return (index - (count - 1) / 2.0) * pitch; }  // from the middle
};

}  // namespace

std::vector<View> Scan::views(const Box& area) const {
  const Point direction = std::polar(1.0, turn * kDegree);
  const double along = std::abs(direction.real()), across = std::abs(direction.imag());
  const Tiling columns((along * area.width + across * area.height) / step + 2 * margin);
  const Tiling rows((across * area.width + along * area.height) / step + 2 * margin);
  const Placement whole{{area.x + area.width / 2 - 0.5, area.y + area.height / 2 - 0.5}, step * direction};
  std::vector<View> views;
  for (int row = 0; row < rows.count; ++row) {
    for (int column = 0; column < columns.count; ++column) {
      View view{{}, columns.side, rows.side, light};
      const Point centre = whole.at({columns.offset(column), rows.offset(row)});
      view.placement = Placement::pinning(view.middle(), centre, whole.step);
      views.push_back(view);
    }
  }
  return views;
}

Box busy_area(const View& view, const float* input, const Box& photo) {
  const float* green = input + view.width * view.height;
  int left = view.width, top = view.height, right = 0, bottom = 0;
  // The photo's edge against the backdrop does not count.
  const Point corner = view.placement.pixel_of({photo.x, photo.y});
  const int edge_x = int(corner.real()) + 2, edge_y = int(corner.imag()) + 2;
  for (int y = edge_y; y < view.height - edge_y; ++y) {
    for (int x = edge_x; x < view.width - edge_x; ++x) {
      const float* pixel = green + y * view.width + x;
      if (std::abs(*pixel - pixel[-1]) + std::abs(*pixel - pixel[-view.width]) < kBusyContrast) continue;
      left = std::min(left, x);
      right = std::max(right, x);
      top = std::min(top, y);
      bottom = std::max(bottom, y);
    }
  }
  constexpr int kMargin = 6;
  const Point first = view.placement.at(Point(left - kMargin, top - kMargin));
  const Point size = view.placement.at(Point(right + kMargin, bottom + kMargin)) - first;
  return {first.real(), first.imag(), std::max(size.real(), 0.0), std::max(size.imag(), 0.0)};
}

}  // namespace privface
