#pragma once

#include <functional>
#include <memory>

#include "shardlens/json/document.hpp"
#include "shardlens/run/bystanders.hpp"
#include "shardlens/run/console.hpp"
#include "shardlens/run/sources.hpp"

// The machinery under `run_batch`, for a command that needs more than a result per document.

namespace shardlens {

namespace limits {
inline constexpr int kJobs = 256;
}  // namespace limits

/// Those that this process may run on.
int usable_processors();

/// What a batch reads, and with how many threads.
struct BatchInput {
  /// As `find_sources` takes them.
  std::vector<std::string> paths;
  /// If set, the one document, in place of any path.
  std::optional<std::string> document;
  /// 0 is one for each processor that this process may use.
  int jobs = 0;
  TakenKinds taken;
};

/// Where a document stands in its source.
struct Entry {
  std::int64_t line = 0;
  /// The document's `name`, if it has one.
  std::string_view name;
};

/// The work on some consecutive documents of one source.
class Parcel {
 public:
  virtual ~Parcel() = default;

  /// Called for each document, on any thread. An Error that it throws goes to `refuse`.
  virtual void process(const Entry& entry, const JsonDocument& document) = 0;
  /// Likewise for a document, or a whole source, that could not be read or processed.
  virtual void refuse(const Entry& entry, const LocatedError& error) = 0;
  /// Called last, on one parcel at a time, in the order of the input.
  virtual void deliver() = 0;
};

/// Called for one parcel at a time, in the order of the input. `in_list` says that its documents
/// are from an array or a folder. The source outlives the parcel.
using ParcelMaker = std::function<std::unique_ptr<Parcel>(const Source& source, bool in_list)>;

/// Reads, parses and processes every document, in parallel and in bounded memory. A parcel is
/// never kept waiting for more input, so a pipe's lines are answered as they come.
/// Returns how many documents were not passed over.
std::int64_t run_pipeline(const BatchInput& input, const std::vector<Source>& sources,
                          const Console& console, const ParcelMaker& make_parcel);

/// One source with no path stands for `input.document`.
FoundFiles find_sources(const BatchInput& input);

/// For an input in which everything was passed over.
[[noreturn]] void refuse_batch_of_bystanders();

}  // namespace shardlens
