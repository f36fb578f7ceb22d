// Reading an exception that has reached JavaScript. Emscripten's own way would add a demangler.
#include "wasm/arrays.h"

namespace privface {
namespace {

// Everything that the core and the standard library throw derives from std::exception alone.
val describe(uintptr_t thrown) {
  const auto* exception = reinterpret_cast<const std::exception*>(thrown);
  val description = val::object();
  description.set("message", exception->what());
  description.set("expected", dynamic_cast<const Error*>(exception) != nullptr);
  return description;
}

}  // namespace

EMSCRIPTEN_BINDINGS(errors) { emscripten::function("describe", describe); }

}  // namespace privface
