#include "shardlens/model/key.hpp"

namespace shardlens {

void append_op_key(std::string& key, const Model& model, const ModelOp& op) {
  append_key(key, op.signature == nullptr ? -1 : op.signature->id);
  for (const std::vector<TensorId>* ids : {&op.inputs, &op.outputs}) {
    append_key(key, length(*ids));
    for (const TensorId id : *ids) {
      append_key(key, id != kNoTensor);
      if (id != kNoTensor) append_keys(key, model.tensors[id].dtype, model.tensors[id].shape);
    }
  }
  append_attributes_key(key, op.attributes);
}

void append_attributes_key(std::string& key, const Attributes& attributes) {
  for (const Attribute& attribute : attributes) {
    append_keys(key, attribute.name, attribute.value.index());
    std::visit([&](const auto& value) { append_key(key, value); }, attribute.value);
  }
}

}  // namespace shardlens
