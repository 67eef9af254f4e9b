#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "shardlens/core/limits.hpp"
#include "shardlens/core/text.hpp"

namespace shardlens {

/// One dim of a mesh, by position.
class MeshDim {
 public:
  constexpr MeshDim() = default;
  constexpr explicit MeshDim(int index) : index_(static_cast<std::uint8_t>(index)) {}

  [[nodiscard]] constexpr int index() const { return index_; }
  friend constexpr auto operator<=>(MeshDim, MeshDim) = default;

 private:
  std::uint8_t index_ = 0;
};

/// Mesh dims in no particular order. Iterates by ascending index.
class MeshDimSet {
 public:
  struct Iterator {
    std::uint32_t rest;
    MeshDim operator*() const { return MeshDim(std::countr_zero(rest)); }
    void operator++() { rest &= rest - 1; }
    bool operator==(const Iterator&) const = default;
  };

  /// Mesh dims 0 to `count - 1`.
  static MeshDimSet first(int count) { return MeshDimSet((1U << count) - 1); }
  MeshDimSet() = default;

  [[nodiscard]] bool empty() const { return bits_ == 0; }
  [[nodiscard]] int size() const { return std::popcount(bits_); }
  [[nodiscard]] bool contains(MeshDim dim) const { return (bits_ & bit(dim)) != 0; }
  void insert(MeshDim dim) { bits_ |= bit(dim); }
  void erase(MeshDim dim) { bits_ &= ~bit(dim); }
  [[nodiscard]] Iterator begin() const { return {bits_}; }
  [[nodiscard]] static Iterator end() { return {0}; }

  friend MeshDimSet operator|(MeshDimSet a, MeshDimSet b) { return MeshDimSet(a.bits_ | b.bits_); }
  friend MeshDimSet operator&(MeshDimSet a, MeshDimSet b) { return MeshDimSet(a.bits_ & b.bits_); }
  friend MeshDimSet operator-(MeshDimSet a, MeshDimSet b) { return MeshDimSet(a.bits_ & ~b.bits_); }
  friend auto operator<=>(MeshDimSet, MeshDimSet) = default;

 private:
  explicit MeshDimSet(std::uint32_t bits) : bits_(bits) {}
  static std::uint32_t bit(MeshDim dim) { return 1U << dim.index(); }

  std::uint32_t bits_ = 0;
};

/// The mesh dims that split one tensor dim, major first. Empty means not split.
class MeshDims {
 public:
  MeshDims() = default;
  MeshDims(std::initializer_list<MeshDim> dims) {
    for (const MeshDim dim : dims) push_back(dim);
  }
  explicit MeshDims(MeshDimSet dims) {
    for (const MeshDim dim : dims) push_back(dim);
  }

  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] const MeshDim* begin() const { return dims_.data(); }
  [[nodiscard]] const MeshDim* end() const { return dims_.data() + size_; }
  MeshDim operator[](int position) const { return begin()[position]; }
  [[nodiscard]] MeshDim back() const { return end()[-1]; }
  [[nodiscard]] bool contains(MeshDim dim) const { return std::find(begin(), end(), dim) != end(); }
  [[nodiscard]] bool starts_with(const MeshDims& prefix) const {
    return prefix.empty() ||
           (prefix.size_ <= size_ && std::equal(prefix.begin(), prefix.end(), begin()));
  }
  [[nodiscard]] MeshDimSet as_set() const {
    MeshDimSet set;
    for (const MeshDim dim : *this) set.insert(dim);
    return set;
  }

  /// Refuses more entries than any mesh has dims.
  void push_back(MeshDim dim) {
    if (size_ == dims_.size()) refuse_too_many();
    dims_[size_++] = dim;
  }
  void pop_back() { dims_[--size_] = MeshDim(); }

  // Unused slots stay zero, so whole values compare.
  friend bool operator==(const MeshDims& a, const MeshDims& b) {
    return std::memcmp(&a, &b, sizeof a) == 0;
  }
  friend bool operator<(const MeshDims& a, const MeshDims& b) {
    return std::memcmp(&a, &b, sizeof a) < 0;
  }

 private:
  [[noreturn]] static void refuse_too_many();

  std::uint8_t size_ = 0;
  std::array<MeshDim, limits::kMeshRank + 1> dims_{};
};

inline void append(std::string& out, MeshDim dim) { append(out, dim.index()); }

/// As an entry of a dims_mapping: `-1`, `0` or `[0, 1]`.
void append(std::string& out, const MeshDims& dims);

}  // namespace shardlens
