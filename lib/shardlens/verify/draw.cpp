#include "shardlens/verify/draw.hpp"

#include <cmath>
#include <numeric>

namespace shardlens {

Array random_array(const Shape& shape, DType dtype, Random& random) {
  Array array(shape);
  for (double& value : array.values) {
    const double sign = random.sign();
    if (dtype == DType::kBool) {
      value = sign > 0 ? 1 : 0;
    } else if (is_floating(dtype)) {
      value = sign * random.between(0.1, 2);
    } else {
      value = sign * static_cast<double>(1 + random.below(12));
    }
  }
  return array;
}

Draw::Draw(const Call& call, Random& random) : call_(call), random_(random) {
  for (const std::optional<Tensor>& tensor : call.inputs()) {
    inputs_.emplace_back();
    if (tensor) inputs_.back() = random_array(tensor->shape, tensor->dtype, random);
  }
}

void Draw::between(int input, double low, double high) {
  if (!inputs_[input]) return;
  for (double& value : inputs_[input]->values) value = random_.between(low, high);
}

void Draw::truths(int input, double chance) {
  if (!inputs_[input]) return;
  for (double& value : inputs_[input]->values) value = random_.chance(chance) ? 1 : 0;
}

void Draw::indices(int input, Size count, Size first) {
  if (!inputs_[input]) return;
  Array pool(Shape{std::max<Size>(count, 1)});
  std::iota(pool.values.begin(), pool.values.end(), static_cast<double>(first));
  Size left = 0;
  for (double& value : inputs_[input]->values) {
    if (left == 0) left = pool.count();
    std::swap(pool.values[random_.below(left)], pool.values[left - 1]);
    value = pool.values[--left];
  }
}

void Draw::coordinates(int input, const Shape& shape) {
  Array& array = *inputs_[input];
  for (const Index& at : Indices(array.shape)) {
    const Size size = shape[at.empty() ? 0 : static_cast<int>(at.back())];
    array[at] = static_cast<double>(random_.below(std::max<Size>(size, 1)));
  }
}

}  // namespace shardlens
