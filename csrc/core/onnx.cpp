#include "core/onnx.h"

#include <cstdint>
#include <vector>

#include "core/error.h"

namespace privface {
namespace {

// The messages of onnx.proto that can lead to a tensor, and the fields by which they do.
enum Message { kModel, kTraining, kFunction, kGraph, kNode, kAttribute, kSparse, kTensor, kExternalData };
constexpr struct {
  Message from;
  uint32_t field;
  Message to;
} kRoutes[] = {
    {kModel, 7, kGraph},         {kModel, 20, kTraining},      {kModel, 25, kFunction},
    {kTraining, 1, kGraph},      {kTraining, 2, kGraph},       {kFunction, 7, kNode},
    {kFunction, 11, kAttribute}, {kGraph, 1, kNode},           {kGraph, 5, kTensor},
    {kGraph, 15, kSparse},       {kNode, 5, kAttribute},       {kAttribute, 5, kTensor},
    {kAttribute, 6, kGraph},     {kAttribute, 10, kTensor},    {kAttribute, 11, kGraph},
    {kAttribute, 22, kSparse},   {kAttribute, 23, kSparse},    {kSparse, 1, kTensor},
    {kSparse, 2, kTensor},       {kTensor, 13, kExternalData},
};

enum WireType { kVarint = 0, kEightBytes = 1, kWithLength = 2, kFourBytes = 5 };

struct Field {
  uint32_t number;
  std::string_view contents;  // if it has a length
  std::string_view whole;
};

// The fields of a protocol buffer, one after another.
class Fields {
 public:
  Fields(std::string_view message, const std::string& name) : rest_(message), name_(name) {}

  bool done() const { return rest_.empty(); }

  Field next() {
    const std::string_view start = rest_;
    const auto tag = uint32_t(varint());
    std::string_view contents;
    switch (tag % 8) {
      case kVarint:
        varint();
        break;
      case kWithLength:
        contents = take(varint());
        break;
      case kEightBytes:
        take(8);
        break;
      case kFourBytes:
        take(4);
        break;
      default:
        refuse();
    }
    return {tag / 8, contents, start.substr(0, start.size() - rest_.size())};
  }

 private:
  [[noreturn]] void refuse() const {
    throw Error(Error::kFormat, name_ + " is not an ONNX model. Export the release again.");
  }

  std::string_view take(uint64_t size) {
    if (size > rest_.size()) refuse();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = uint8_t(take(1)[0]);
      value |= uint64_t(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    refuse();
  }

  std::string_view rest_;
  const std::string& name_;
};

void append_varint(std::string& message, uint64_t value) {
  for (; value >= 0x80; value >>= 7) message += char(value | 0x80);
  message += char(value);
}

void append_field(std::string& message, uint32_t number, const std::string& contents) {
  append_varint(message, 8 * number + kWithLength);
  append_varint(message, contents.size());
  message += contents;
}

using Edit = std::string (*)(std::string_view);

// The message with the fields at the end of this path of field numbers edited or, for no edit, left out.
std::string edited(std::string_view message, const std::vector<uint32_t>& path, Edit edit, size_t depth = 0) {
  const std::string name = "The detector";
  std::string kept;
  for (Fields fields(message, name); !fields.done();) {
    const Field field = fields.next();
    if (field.number != path[depth]) {
      kept += field.whole;
    } else if (depth + 1 < path.size()) {
      append_field(kept, field.number, edited(field.contents, path, edit, depth + 1));
    } else if (edit) {
      append_field(kept, field.number, edit(field.contents));
    }
  }
  return kept;
}

// Batch and channels stay: a runtime that knows the channels keeps its fast layout through the pooling.
std::string with_open_sides(std::string_view shape) {
  const std::string name = "The detector";
  std::string opened;
  int axis = 0;
  for (Fields fields(shape, name); !fields.done(); ++axis) {
    const Field size = fields.next();
    append_field(opened, size.number, axis < 2 ? std::string(size.contents) : "");
  }
  return opened;
}

}  // namespace

void require_self_contained(std::string_view model, const std::string& name) {
  std::vector<std::pair<Message, std::string_view>> pending = {{kModel, model}};
  while (!pending.empty()) {
    const auto [kind, message] = pending.back();
    pending.pop_back();
    if (kind == kExternalData) {
      throw Error(Error::kFormat, name + " keeps tensors in other files. Export it again as one file.");
    }
    for (Fields fields(message, name); !fields.done();) {
      const Field field = fields.next();
      for (const auto& route : kRoutes) {
        if (route.from == kind && route.field == field.number) pending.emplace_back(route.to, field.contents);
      }
    }
  }
}

std::string without_shapes(std::string_view model) {
  constexpr uint32_t graph = 7, inputs = 11, outputs = 12, inner_values = 13, type = 2, tensor = 1, shape = 2;
  std::string kept = edited(model, {graph, inner_values}, nullptr);
  kept = edited(kept, {graph, inputs, type, tensor, shape}, with_open_sides);
  return edited(kept, {graph, outputs, type, tensor, shape}, nullptr);
}

}  // namespace privface
