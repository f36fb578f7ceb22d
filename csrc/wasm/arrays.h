// Typed arrays at the boundary. clients/web/src/worker/core.ts gives the types of all that is bound.
#pragma once

#include <emscripten/bind.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace privface {

using emscripten::val;

// It shows this module's memory, and is good until the next call into it.
template <class T>
val view_of(const std::vector<T>& values) {
  return val(emscripten::typed_memory_view(values.size(), values.data()));
}

template <class T>
val copy_of(const std::vector<T>& values) {
  return view_of(values).template call<val>("slice");
}

inline val copy_of(std::string_view bytes) {
  return copy_of(std::vector<uint8_t>(bytes.begin(), bytes.end()));
}

template <class T>
std::vector<T> vector_of(const val& array) {
  return emscripten::convertJSArrayToNumberVector<T>(array);
}

}  // namespace privface
