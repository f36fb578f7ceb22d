#include "capture/pixels.h"

namespace privface {

#define PRIVFACE_DECLARE_LOOPS(name) \
  namespace name {                   \
  extern const PixelLoops loops;     \
  }
PRIVFACE_EACH_TARGET(PRIVFACE_DECLARE_LOOPS)

const PixelLoops& pixel_loops() {
#define PRIVFACE_LOOPS_OF(name) &name::loops,
  static constexpr const PixelLoops* table[] = {PRIVFACE_EACH_TARGET(PRIVFACE_LOOPS_OF)};
  return *table[active_target()];
}

}  // namespace privface
