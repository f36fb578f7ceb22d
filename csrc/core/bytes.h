// Bounds-checked reading of the little-endian formats in docs/formats.md.
#pragma once

#include <cstring>
#include <string_view>

#include "core/error.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "pyprivface needs a little-endian machine");

namespace privface {

class Reader {
 public:
  Reader(std::string_view data, const char* what) : rest_(data), what_(what) {}

  std::string_view take(size_t size) {
    require(size <= rest_.size(), "it is cut short");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  size_t left() const { return rest_.size(); }

  void require(bool holds, const char* otherwise) const {
    if (!holds)
      throw Error(Error::kFormat, std::string("This is not a usable ") + what_ + ": " + otherwise + ".");
  }

 private:
  std::string_view rest_;
  const char* what_;
};

}  // namespace privface
