// A libFuzzer target for the search and the follower, with frames of any shape and a detector that says
// anything. Most of its answers are like faces, since others are thrown out at once.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "capture/follower.h"
#include "capture/visit.h"
#include "cpu/targets.h"

using namespace privface;

namespace {

constexpr int kMaxLooks = 60;  // for each input, to keep runs short

// The input, read round and round.
class Choices {
 public:
  Choices(const uint8_t* data, size_t size) : data_(data), size_(size) {}

  int below(int limit) { return (byte() << 16 | byte() << 8 | byte()) % limit; }

  // Usually within `reach` of `usual`, and now and then any bits at all.
  float near(float usual, float reach) {
    if (byte() < 250) return usual + reach * float(byte() - 128) / 128;
    const uint32_t bits = uint32_t(below(1 << 16)) << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
  }

 private:
  int byte() { return data_[next_++ % size_]; }

  const uint8_t* data_;
  size_t size_, next_ = 0;
};

struct Answer {
  std::array<std::vector<float>, kOutputNames.size()> values;
  Outputs outputs;

  Answer(const View& view, Choices& choose) {
    for (size_t i = 0; i < values.size(); ++i) {
      values[i].resize(output_size(view, i));
      outputs[i] = values[i].data();
    }
    for (int faces = choose.below(4); faces > 0; --faces) add_face(view, choose);
  }

  // Half of them lie where a close-up expects its face.
  void add_face(const View& view, Choices& choose) {
    const int level = choose.below(3), stride = 8 << level, columns = view.width / stride;
    const bool expected = choose.below(2);
    const int cell =
        expected ? view.height / stride / 2 * columns + columns / 2 : choose.below(int(values[level].size()));
    const float side = choose.near(83, expected ? 40 : 82) / float(stride);
    values[level][cell] = choose.near(0.9f, expected ? 0.1f : 0.8f);
    values[3 + level][cell] = 1;
    float *box = &values[6 + level][4 * cell], *points = &values[9 + level][10 * cell];
    for (int i = 0; i < 4; ++i) box[i] = choose.near(i < 2 ? 0 : std::log(side), 0.2f);
    const Point step =
        std::exp(Point(choose.near(0, expected ? 0.1f : 1.5f), choose.near(0, expected ? 0.1f : 3))) *
        (side / 108.0);
    for (int i = 0; i < 5; ++i) {
      const Point point = (kTemplate[i] - Point(55.5, 65)) * step;
      points[2 * i] = choose.near(float(point.real()), side / 50);
      points[2 * i + 1] = choose.near(float(point.imag()), side / 50);
    }
  }
};

// Whether it came to its end.
template <class Looker, class... Reduction>
bool drive(Looker& looker, const Frame& frame, Choices& choose, int& looks, Reduction... reduction) {
  for (; !looker.done(); ++looks) {
    if (looks == kMaxLooks) return false;
    const View view = looker.view();
    if (view.width > 704 || view.height > 704) abort();
    if (choose.below(8) == 0) {  // rendering takes most of the time
      std::vector<float> input(size_t(3) * view.width * view.height);
      looker.render(frame, reduction..., input.data());
    }
    looker.see(Answer(view, choose).outputs);
  }
  return true;
}

void check(const Guidance& guidance, const Frame& frame) {
  if (!guidance.face) return;
  const Box& box = guidance.face->box;
  const double quality = guidance.face->assessment.quality;
  const bool within = box.x >= 0 && box.y >= 0 && box.x + box.width <= frame.width + 1e-6 &&
                      box.y + box.height <= frame.height + 1e-6;
  if (!(within && quality >= 0 && quality <= 1)) abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  Choices choose(data, size);
  const int target = choose.below(target_count());
  if (target_runs(target)) force_target(target_name(target));

  // From a strip one pixel wide to a square.
  int width = 1 + choose.below(2 << choose.below(20));
  int height = 1 + choose.below(std::clamp((1 << 17) / width, 1, 512));
  if (choose.below(2)) std::swap(width, height);
  const auto format = PixelFormat(choose.below(7));
  const int stride = (width + width % 2) * pixel_bytes(format),
            rows = is_yuv(format) ? height + (height + 1) / 2 : height;
  std::vector<uint8_t> pixels(size_t(stride) * rows);
  for (size_t i = 0; i < pixels.size(); i += 7) pixels[i] = data[i % size];
  const Frame frame =
      checked_frame(int(format), width, height, {{{pixels.data(), pixels.size(), stride}}}, false, false);

  const auto choice = Choice(choose.below(3));
  int looks = 0;
  if (choose.below(2)) {
    Search search(width, height, choice);
    drive(search, frame, choose, looks, 1);
    check(guide(frame, search.faces()), frame);
    return 0;
  }
  Follower follower(choice);
  Visit visit;
  for (double seconds = 0; seconds < 5; seconds += choose.below(8) / 16.0 + 0.01) {
    follower.start(width, height, seconds);
    if (!drive(follower, frame, choose, looks)) break;
    const Guidance guidance = follower.finish(frame);
    check(guidance, frame);
    visit.offer(guidance, seconds);
  }
  return 0;
}
