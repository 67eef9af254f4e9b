#pragma once

#include <deque>
#include <unordered_map>

#include "shardlens/import/value.hpp"

namespace shardlens {

namespace limits {
/// Tensors that an import may make, helpers and folded ones included.
inline constexpr int kImportedTensors = 1 << 19;
/// Operands, attribute values and folded elements that an import may handle. Functions that call
/// one another can ask for far more than their file's size suggests.
inline constexpr Size kImportWork = Size{1} << 25;
/// Functions and bodies of control flow within one another.
inline constexpr int kImportNesting = 64;
}  // namespace limits

/// Puts a Model together from registered operators, which work out the shapes. An operator whose
/// inputs are all constants is left out, and its outputs are constants too.
class ModelBuilder {
 public:
  /// Says for which of the file's operators the next operators and tensors are made.
  void begin(std::string_view name, std::string_view type);
  /// Say where the next operators stand, until they are called again; see ModelOp.
  void set_module(std::string_view module);
  void set_source(std::string_view source);
  void set_times(Size times) { times_ = times; }
  [[nodiscard]] Size times() const { return times_; }

  /// It is internal until it is named.
  Value tensor(Shape shape, DType dtype, TensorRole role);
  /// A constant. `elements` are all of them, or one that fills it, or none if they are not known.
  Value constant(Shape shape, DType dtype, const Elements& elements = {});
  Value list(const Values& items);

  /// Absent optional outputs are null.
  Values apply_all(std::string_view op, const Values& inputs, Attributes attributes = {});
  /// The first output.
  Value apply(std::string_view op, const Values& inputs, Attributes attributes = {}) {
    return apply_all(op, inputs, std::move(attributes)).front();
  }
  /// Records an operator that has no rule.
  void run_replicated(const Values& inputs, const Values& outputs);

  /// Gives a value the file's name for it. One that already has such a name is copied.
  Value named(Value value, std::string_view name);

  /// With `undo`, takes back the operators of a conversion that failed or was only a trial.
  [[nodiscard]] std::size_t mark() const { return steps_.size(); }
  void undo(std::size_t mark) { steps_.resize(mark); }

  /// Whether an operator that was recorded since `mark` reads `value`.
  [[nodiscard]] bool is_read_since(std::size_t mark, Value value) const;

  void charge(Size work);
  /// Tells the user, once, what the import leaves out or assumes.
  void warn(const std::string& sentence);
  /// Gives `value` a layout. One that has another already is copied.
  Value pinned(Value value, const DistAttr& layout);

  /// Has `finish` also leave out named values, unless they lead to its outputs or to `others`.
  void keep_only_what_leads_to(const Values& others) { kept_ = others; }
  /// Leaves out constants, parameters and side outputs that no operator reads.
  Model finish(const Values& outputs);

 private:
  struct Step {
    ModelOp op;
    Values inputs;
    Values outputs;
  };

  /// What an operator's rule says of one call, which repeated layers make again.
  struct Description {
    struct Output {
      Shape shape;
      DType dtype = DType::kFloat32;
    };

    Call call;
    std::vector<std::optional<Output>> outputs;
  };

  const Description& description_of(std::string_view op, const Values& inputs,
                                    Attributes attributes);
  void record(const Signature* signature, Values inputs, Values outputs, Attributes attributes);
  void drop_unread(const Values& outputs);

  std::deque<ImportedValue> values_;
  std::vector<Step> steps_;
  std::unordered_map<std::string, Description> descriptions_;
  std::string key_;
  std::string op_name_;
  std::string op_type_;
  std::string module_;
  std::string source_;
  Size times_ = 1;
  Size work_ = 0;
  std::vector<std::string> warnings_;
  std::optional<Values> kept_;
};

/// Spreads lists in place, and leaves out what is absent.
Values tensors_in(const Values& values);

}  // namespace shardlens
