#include "capi/boundary.h"

#include <cstdio>

namespace privface {
namespace {

thread_local char last_error[1024];

}  // namespace

privface_status fail(privface_status status, const char* message) {
  snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

privface_status fail_with_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    constexpr privface_status statuses[] = {PRIVFACE_BAD_ARGUMENT, PRIVFACE_BAD_FORMAT, PRIVFACE_NO_ENTROPY,
                                            PRIVFACE_BAD_ARGUMENT, PRIVFACE_BAD_FORMAT};
    return fail(statuses[error.kind], error.what());
  } catch (...) {
    return fail(PRIVFACE_NO_MEMORY, "There is not enough memory.");
  }
}

void require(bool holds, const char* otherwise) {
  if (!holds) throw Error(Error::kInput, otherwise);
}

Frame frame_of(const privface_image& image) {
  require((image.flags & ~(PRIVFACE_VIDEO_RANGE | PRIVFACE_BT709)) == 0,
          "The image has unknown flags. Start from a struct of zeros.");
  std::array<Plane, 3> planes;
  for (size_t i = 0; i < planes.size(); ++i) {
    const privface_plane& plane = image.planes[i];
    planes[i] = {plane.bytes, plane.size, plane.stride, plane.step};
  }
  return checked_frame(image.format, image.width, image.height, planes, image.flags & PRIVFACE_VIDEO_RANGE,
                       image.flags & PRIVFACE_BT709);
}

}  // namespace privface

const char* privface_error() { return privface::last_error; }
