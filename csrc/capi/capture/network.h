// One network in ONNX Runtime, through its C API. Threads may run it at once.
#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace privface {

template <class T>
using Owned = std::shared_ptr<T>;

// An output of float32.
struct Tensor {
  Owned<OrtValue> owner;
  const float* values;
  size_t size;
};

class Network {
 public:
  // `name` is the file's, for messages.
  Network(std::string_view model, std::string name, const char* input, std::vector<const char*> outputs,
          int threads);

  std::vector<Tensor> run(std::vector<float>& input, const std::vector<int64_t>& shape) const;
  std::vector<Tensor> run(std::vector<int8_t>& input, const std::vector<int64_t>& shape) const;

 private:
  std::vector<Tensor> run(void* input, size_t bytes, ONNXTensorElementDataType type,
                          const std::vector<int64_t>& shape) const;
  Tensor tensor_of(const Owned<OrtValue>& value) const;
  void check(OrtStatus* status) const;

  const OrtApi& api_;
  std::string name_;
  const char* input_;
  std::vector<const char*> outputs_;
  Owned<OrtEnv> environment_;  // outlives the session
  Owned<OrtSession> session_;
  Owned<OrtMemoryInfo> memory_;
};

}  // namespace privface
