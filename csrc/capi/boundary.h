// Between the C functions and the core: statuses for exceptions, and checked arguments.
#pragma once

#include <string_view>

#include "capi/privface.h"
#include "capture/frame.h"
#include "core/error.h"

namespace privface {

// Keeps the message for privface_error.
privface_status fail(privface_status status, const char* message);

// For the exception that is being handled.
privface_status fail_with_exception() noexcept;

// No exception crosses the boundary.
template <class Body>
privface_status guarded(const Body& body) noexcept {
  try {
    return body();
  } catch (...) {
    return fail_with_exception();
  }
}

void require(bool holds, const char* otherwise = "An argument is NULL.");

Frame frame_of(const privface_image& image);

inline std::string_view text_of(const void* bytes, size_t size) {
  return {static_cast<const char*>(bytes), size};
}

inline const uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

}  // namespace privface
