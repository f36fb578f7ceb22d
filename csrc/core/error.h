#pragma once

#include <stdexcept>
#include <string>

namespace privface {

// An expected failure. The bindings and the C API translate the kind.
struct Error : std::runtime_error {
  enum Kind { kInput, kFormat, kEntropy, kDevice, kModel };
  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind(kind) {}
  Kind kind;
};

}  // namespace privface
