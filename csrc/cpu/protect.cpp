#include "cpu/protect.h"

#include <memory>

#include "cpu/kernels.h"
#include "cpu/parallel.h"

namespace privface {

#define PRIVFACE_DECLARE(name)  \
  namespace name {              \
  extern const Kernels kernels; \
  }
PRIVFACE_EACH_TARGET(PRIVFACE_DECLARE)

const Kernels& active_kernels() {
#define PRIVFACE_ADDRESS(name) &name::kernels,
  static constexpr const Kernels* table[] = {PRIVFACE_EACH_TARGET(PRIVFACE_ADDRESS)};
  return *table[active_target()];
}

namespace cpu {
namespace {

template <class Work>
void each_part(Layout layout, size_t faces, size_t threads, const Work& work) {
  const size_t parts = part_count(layout), items = faces * parts;
  const size_t repays_a_thread = layout == Layout::kCompact ? 16 : 3;  // items; about 100 us
  threads = std::max<size_t>(1, std::min(threads, items / repays_a_thread));
  // In runs: a dctdp plane of eight parts is then converted once, and a compact crop was prefetched.
  const size_t run = std::clamp<size_t>(items / threads / 8, 1, layout == Layout::kCompact ? 64 : 8);
  const std::unique_ptr<Scratch[]> scratch(new Scratch[threads]);
  parallel_for((items + run - 1) / run, threads, [&](size_t index, size_t worker) {
    for (size_t item = index * run; item < std::min(items, (index + 1) * run); ++item) {
      work(item / parts, int(item % parts), scratch[worker]);
    }
  });
}

}  // namespace

void transform(Layout layout, const uint8_t* crops, size_t faces, size_t threads, float* out) {
  const Kernels& kernels = active_kernels();
  each_part(layout, faces, threads, [&](size_t face, int part, Scratch& scratch) {
    kernels.transform(layout, crops + face * kCropBytes, part, scratch,
                      out + face * coefficient_count(layout));
  });
}

void protect(const MechanismView& mechanism, const NoiseKey& key, const uint8_t* crops, size_t faces,
             size_t threads, int8_t* out) {
  const Kernels& kernels = active_kernels();
  each_part(mechanism.layout, faces, threads, [&](size_t face, int part, Scratch& scratch) {
    kernels.protect(mechanism, key, face, crops + face * kCropBytes, part, scratch,
                    out + face * mechanism.count);
  });
}

}  // namespace cpu
}  // namespace privface
