#include "shardlens/run/pipeline.hpp"

#include <sched.h>

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "shardlens/formats/core_json.hpp"
#include "shardlens/json/document_stream.hpp"

namespace shardlens {

int usable_processors() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

namespace {

/// Consecutive documents of one source, copied out of its stream.
struct DocumentRun {
  struct Piece {
    /// Where its text ends in `text`.
    std::size_t end = 0;
    std::int64_t line = 0;
    std::int64_t column = 0;
  };

  const Source* source = nullptr;
  /// The source as errors name it.
  std::string file;
  bool in_list = false;
  std::string text;
  std::vector<Piece> pieces;
  /// Met after the last piece.
  std::optional<LocatedError> fault;

  [[nodiscard]] int size() const { return length(pieces) + (fault ? 1 : 0); }
};

/// Walks through the sources, handing out their documents.
class DocumentFeed {
 public:
  DocumentFeed(const BatchInput& input, const std::vector<Source>& sources, const Console& console)
      : sources_(sources), document_(input.document), console_(console) {}

  /// Fills `run` with up to `wanted` documents. Returns false when there are none left.
  bool take(DocumentRun& run, int wanted) {
    run.text.clear();
    run.pieces.clear();
    run.fault.reset();
    while (run.size() == 0 && current_ < sources_.size()) {
      run.source = &sources_[current_];
      run.file = display_name(run.source->path);
      run.in_list = run.source->from_folder;
      take_from_source(run, wanted);
      if (!stream_ || stream_->ended()) {
        stream_.reset();
        ++current_;
      }
    }
    return run.size() > 0;
  }

 private:
  void take_from_source(DocumentRun& run, int wanted) {
    run.fault = run.source->fault;
    if (document_) add(run, {.text = *document_});
    if (run.size() > 0) return;
    try {
      if (!stream_) {
        console_.log("reading ", run.file);
        open(run);
      }
      while (run.size() < wanted) {
        const std::optional<SourceText> document = stream_->next(/*may_read=*/run.pieces.empty());
        if (!document) break;
        add(run, *document);
      }
    } catch (const LocatedError& error) {
      run.fault = error;
    }
    run.in_list = run.in_list || (stream_ && stream_->saw_array());
  }

  void open(const DocumentRun& run) {
    try {
      check_is_json_text(stream_.emplace(run.source->path).head(), run.file);
    } catch (const LocatedError&) {
      stream_.reset();
      throw;
    }
  }

  static void add(DocumentRun& run, const SourceText& document) {
    run.text += document.text;
    run.pieces.push_back({run.text.size(), document.line, document.column});
  }

  const std::vector<Source>& sources_;
  const std::optional<std::string>& document_;
  const Console& console_;
  std::size_t current_ = 0;
  std::optional<DocumentStream> stream_;
};

/// What one thread needs to take a run's documents to its parcel.
class RunProcessor {
 public:
  explicit RunProcessor(const BatchInput& input) : input_(input) {}

  /// Returns how many documents the parcel was given.
  int process(const DocumentRun& run, Parcel& parcel) {
    int given = 0;
    std::size_t begin = 0;
    for (const DocumentRun::Piece& piece : run.pieces) {
      const SourceText text{std::string_view(run.text).substr(begin, piece.end - begin), run.file,
                            piece.line, piece.column};
      if (process_one(*run.source, text, {piece.line}, parcel)) ++given;
      begin = piece.end;
    }
    if (!run.fault) return given;
    parcel.refuse({run.fault->location().line}, *run.fault);
    return given + 1;
  }

 private:
  bool process_one(const Source& source, const SourceText& text, Entry entry, Parcel& parcel) {
    try {
      document_.parse(text);
      if (is_bystander(source, text.text, document_.root(), input_.taken)) return false;
      entry.name = name_in(document_.root());
      parcel.process(entry, document_);
    } catch (const Error& error) {
      parcel.refuse(entry, document_.locate(error));
    } catch (const std::bad_alloc&) {
      const Error error(ErrorCode::kLimitExceeded, {},
                        "There is not enough memory for this request.");
      parcel.refuse(entry, LocatedError(error, location_at(text, 0)));
    }
    return true;
  }

  const BatchInput& input_;
  JsonDocument document_;
};

/// Every thread does the same: take a run, process it, and deliver whatever is next in order.
class Pipeline {
 public:
  Pipeline(const BatchInput& input, const std::vector<Source>& sources, const Console& console,
           const ParcelMaker& make_parcel)
      : jobs_(std::min(input.jobs > 0 ? input.jobs : usable_processors(), limits::kJobs)),
        input_(input),
        console_(console),
        make_parcel_(make_parcel),
        feed_(input, sources, console) {}

  std::int64_t run() {
    work_until_failure();
    for (std::thread& helper : helpers_) helper.join();
    if (failure_) std::rethrow_exception(failure_);
    return documents_done_;
  }

 private:
  struct Ticket {
    std::int64_t number = 0;
    std::unique_ptr<Parcel> parcel;
    int documents = 0;
  };

  void work_until_failure() {
    try {
      work();
    } catch (...) {
      const std::scoped_lock lock(output_mutex_);
      if (!failure_) failure_ = std::current_exception();
      room_.notify_all();
    }
  }

  void work() {
    // Runs grow until one takes this long, so that cheap documents share the cost of locking and
    // writing, and costly ones still spread over all threads.
    constexpr std::chrono::milliseconds kRunTime{2};
    constexpr int kLongestRun = 512;
    DocumentRun run;
    RunProcessor processor(input_);
    for (int wanted = 1; std::optional<Ticket> ticket = take(run, wanted);) {
      const auto start = std::chrono::steady_clock::now();
      ticket->documents = processor.process(run, *ticket->parcel);
      const bool quick = std::chrono::steady_clock::now() - start < kRunTime;
      wanted = std::clamp(quick ? wanted * 2 : wanted / 2, 1, kLongestRun);
      if (!hand_in(std::move(*ticket))) return;
    }
  }

  std::optional<Ticket> take(DocumentRun& run, int wanted) {
    const std::scoped_lock lock(input_mutex_);
    if (!feed_.take(run, wanted)) return std::nullopt;
    // A single question is answered without starting a thread.
    if (taken_ == 1) start_helpers();
    return Ticket{taken_++, make_parcel_(*run.source, run.in_list)};
  }

  void start_helpers() {
    try {
      while (length(helpers_) + 1 < jobs_) helpers_.emplace_back([this] { work_until_failure(); });
    } catch (const std::system_error&) {
      console_.log("could start only ", counted(length(helpers_) + 1, "job"));
    }
  }

  /// Waits while too much is queued behind a slow run. Returns false if another thread failed.
  bool hand_in(Ticket ticket) {
    std::unique_lock lock(output_mutex_);
    finished_.emplace(ticket.number, std::move(ticket));
    while (!failure_ && !delivering_ && finished_.contains(delivered_)) {
      const Ticket next = std::move(finished_.extract(delivered_++).mapped());
      delivering_ = true;
      lock.unlock();
      next.parcel->deliver();
      documents_done_ += next.documents;
      if (console_.progress) console_.progress(documents_done_);
      lock.lock();
      delivering_ = false;
      room_.notify_all();
    }
    room_.wait(lock, [&] { return failure_ || length(finished_) < 8 * jobs_; });
    return !failure_;
  }

  const int jobs_;
  const BatchInput& input_;
  const Console& console_;
  const ParcelMaker& make_parcel_;
  std::vector<std::thread> helpers_;

  std::mutex input_mutex_;
  DocumentFeed feed_;
  std::int64_t taken_ = 0;

  std::mutex output_mutex_;
  std::condition_variable room_;
  std::map<std::int64_t, Ticket> finished_;
  std::int64_t delivered_ = 0;
  std::int64_t documents_done_ = 0;
  bool delivering_ = false;
  std::exception_ptr failure_;
};

}  // namespace

std::int64_t run_pipeline(const BatchInput& input, const std::vector<Source>& sources,
                          const Console& console, const ParcelMaker& make_parcel) {
  return Pipeline(input, sources, console, make_parcel).run();
}

FoundFiles find_sources(const BatchInput& input) {
  return input.document ? FoundFiles{std::vector<Source>(1)} : find_sources(input.paths);
}

void refuse_batch_of_bystanders() {
  refuse(ErrorCode::kInvalidRequest, {},
         "There is no request here, only models, plans or reshards for other commands.");
}

}  // namespace shardlens
