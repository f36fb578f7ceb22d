// What a client must do to an ONNX file before a runtime sees it.
#pragma once

#include <string>
#include <string_view>

namespace privface {

// Refuses a model that keeps tensors in other files: a runtime would read them from wherever the model
// points, past any digest. `name` is the file's, for the message.
void require_self_contained(std::string_view model, const std::string& name);

// A runtime holds a graph to the shapes that it declares, even if it could take any, as the detector can.
std::string without_shapes(std::string_view model);

}  // namespace privface
