#include "shardlens/json/document_stream.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "shardlens/json/document.hpp"
#include "shardlens/json/syntax.hpp"
#include "shardlens/json/utf8.hpp"

namespace shardlens {
namespace {

/// How long a pipe may leave a line unfinished before the line is taken to be broken. A script
/// that waits for its answer would otherwise wait for ever.
constexpr int kUnfinishedLineMilliseconds = 1000;

constexpr ByteSet kShapesDocument("{}[]\"/\n");

bool is_one_of(int c, std::string_view characters) {
  return c > 0 && characters.find(static_cast<char>(c)) != std::string_view::npos;
}

/// The length of the first line, if it can only be one whole document or one broken one: it is in
/// braces, the next line opens another, and it has no comment and no second document. A few quick
/// searches then stand in for a look at every byte.
std::optional<std::size_t> length_of_plain_line(std::string_view text) {
  const std::size_t newline = text.find('\n');
  if (newline >= text.size() - 1 || text[newline + 1] != '{') return std::nullopt;
  const std::string_view line = text.substr(0, text[newline - 1] == '\r' ? newline - 1 : newline);
  if (!line.ends_with('}')) return std::nullopt;
  for (std::size_t at = 0; (at = line.find('/', at + 1)) != std::string_view::npos;) {
    if (line[at + 1] == '/' || line[at + 1] == '*') return std::nullopt;
  }
  for (std::size_t at = 0; (at = line.find('}', at + 1)) + 1 < line.size();) {
    if (line[at + 1] == '{' || line[at + 1] <= ' ') return std::nullopt;
  }
  return line.size();
}

}  // namespace

/// What is known so far of the document whose end is being looked for.
struct DocumentStream::Scan {
  int depth = 0;
  /// The bracket that closes each level.
  std::array<char, limits::kJsonNesting + 1> closers;
  int newlines = 0;
  bool broken = false;
  /// The first line end after which a new document could have begun.
  std::optional<std::size_t> restart;
  /// The last character outside blanks and comments, as of the last line end or comment.
  char last = 0;
  /// Where the text that `last` does not yet cover begins.
  std::size_t unseen = 0;

  void note_last_in(std::string_view text, std::size_t end) {
    const std::string_view seen = trim(text.substr(unseen, end - unseen));
    if (!seen.empty()) last = seen.back();
    unseen = end;
  }
  void open(int bracket) {
    broken = broken || depth == length(closers);
    if (!broken) closers[depth] = bracket == '{' ? '}' : ']';
    ++depth;
  }
  /// Whether a line that begins with `c` can go on with this document.
  [[nodiscard]] bool can_continue_with(int c) const {
    if (broken) return false;
    if (c != '{') return is_one_of(last, "{[,:");
    return last == ':' || (closers[depth - 1] == ']' && is_one_of(last, "[,"));
  }
};

DocumentStream::DocumentStream(const std::string& path)
    : name_(display_name(path)), reader_(path) {}

std::optional<SourceText> DocumentStream::next(bool may_read) {
  may_read_ = may_read;
  starved_ = false;
  while (!ended_ && !starved_ && step_between_documents()) {
  }
  if (ended_ || starved_) return std::nullopt;

  const std::size_t size = end_of_document();
  if (size >= size_limit_) {
    within_ = Within::kOverlongLine;
    saw_document_ = true;
    throw fault(ErrorCode::kLimitExceeded,
                cat("This request is too long; the limit is ", size_limit_ >> 20U, " MiB."));
  }
  if (starved_) return std::nullopt;
  const SourceText document{text_.substr(0, size), name_, line_, column_};
  advance(size);
  saw_document_ = true;
  if (within_ != Within::kFile) within_ = Within::kArrayAfterItem;
  return document;
}

std::string_view DocumentStream::head() {
  peek(0);
  return text_;
}

std::string DocumentStream::enter_inner_list() {
  size_limit_ = limits::kWholeFileBytes;
  is_inner_list_ = true;
  std::size_t at = end_of_blanks(0, Lines::kAny);
  while (peek(at) != kNoByte && peek(at) != '[') at = end_of_blanks(end_of_token(at), Lines::kAny);
  ended_ = peek(at) == kNoByte;
  std::string passed(text_.substr(0, at + 1));
  advance(passed.size());
  within_ = Within::kArrayAtItem;
  return passed;
}

std::string DocumentStream::after_inner_list() {
  peek(size_limit_ - 1);
  return std::string(text_);
}

bool DocumentStream::fill_to(std::size_t at) {
  while (at >= text_.size()) {
    if (input_ended_ || at >= size_limit_) return false;
    if (!may_read_) {
      starved_ = true;
      return false;
    }
    buffer_.erase(0, buffer_.size() - text_.size());
    // If reading fails, it is not tried again.
    const bool had_ended = std::exchange(ended_, true);
    input_ended_ = !reader_.read_more(buffer_);
    ended_ = had_ended;
    text_ = buffer_;
  }
  return true;
}

void DocumentStream::advance(std::size_t count) {
  std::string_view passed = text_.substr(0, count);
  text_.remove_prefix(passed.size());
  for (std::size_t newline = 0; (newline = passed.find('\n')) != std::string_view::npos;) {
    passed.remove_prefix(newline + 1);
    ++line_;
    column_ = 1;
  }
  if (text_.starts_with('\n')) return;
  column_ += length(passed) - std::count_if(passed.begin(), passed.end(), is_utf8_continuation);
}

LocatedError DocumentStream::fault(ErrorCode code, std::string_view message) const {
  return LocatedError(Error(code, {}, std::string(message)),
                      location_at({text_, name_, line_, column_}, 0));
}

std::size_t DocumentStream::skip_string(std::size_t at, Scan& scan) {
  const StringEnd end = end_of_string(at);
  scan.broken = scan.broken || !end.closed;
  return end.offset;
}

std::size_t DocumentStream::end_of_document() {
  Scan scan;
  if (peek(0) != '{' && peek(0) != '[') {
    if (within_ == Within::kFile) return end_of_line(0);
    std::size_t at = peek(0) == '"' ? skip_string(0, scan) : 1;
    while (peek(at) != kNoByte && !is_one_of(peek(at), ",]\n")) ++at;
    return at;
  }
  if (within_ == Within::kFile && text_.front() == '{') {
    if (const auto size = length_of_plain_line(text_)) return *size;
  }
  for (std::size_t at = 0;;) {
    at = kShapesDocument.find_in(text_, at);
    std::optional<std::size_t> end;
    switch (const int c = peek(at)) {
      case kNoByte: return scan.restart.value_or(at);
      case '"': at = skip_string(at, scan); continue;
      case '/':
        if (const std::size_t after = end_of_comment(at); after > at) {
          scan.note_last_in(text_, at);
          at = scan.unseen = after;
          continue;
        }
        break;
      case '{':
      case '[': scan.open(c); break;
      case '}':
      case ']': end = end_at_closer(at, scan); break;
      case '\n': end = end_at_newline(at, scan); break;
      default: break;
    }
    if (end) return *end;
    ++at;
  }
}

std::optional<std::size_t> DocumentStream::end_at_closer(std::size_t at, Scan& scan) {
  --scan.depth;
  scan.broken = scan.broken || scan.closers[scan.depth] != text_[at];
  if (scan.broken && scan.restart) return scan.restart;
  if (scan.depth != 0) return std::nullopt;
  if (within_ != Within::kFile) return at + 1;
  const int follower = peek(end_of_blanks(at + 1, Lines::kOne));
  if (follower == '\n' || follower == kNoByte || (follower == '{' && !scan.broken)) return at + 1;
  // The rest of the line belongs to this document's error, not to one of its own.
  scan.broken = true;
  return scan.restart;
}

/// Decides whether the next line begins a new document, leaving this one unfinished.
std::optional<std::size_t> DocumentStream::end_at_newline(std::size_t at, Scan& scan) {
  scan.note_last_in(text_, at);
  // A pretty-printer puts nothing after the first bracket.
  const bool looks_like_line = scan.newlines++ == 0 && trim(text_.substr(0, at)).size() > 1;
  if (looks_like_line && within_ == Within::kFile) {
    if (scan.depth <= 0) return at;
    const bool must_wait = at + 1 == text_.size() && may_read_ && !input_ended_;
    if (must_wait && reader_.stays_silent(kUnfinishedLineMilliseconds)) return at;
  }
  std::size_t first = at + 1;
  while (peek(first) == ' ' || peek(first) == '\t' || peek(first) == '\r') ++first;
  const int c = peek(first);
  const bool outdented = std::cmp_less_equal(first - at, column_);
  const bool could_begin = c == '{' || (looks_like_line && !is_one_of(c, "}]\",:/\n"));
  if (!outdented || !could_begin) return std::nullopt;
  if (!scan.restart) scan.restart = at;
  return scan.can_continue_with(c) ? std::nullopt : scan.restart;
}

/// Drops input until a line begins with a brace.
void DocumentStream::skip_overlong_line() {
  const std::size_t found = text_.find("\n{");
  if (found != std::string_view::npos || input_ended_) {
    advance(std::min(found, text_.size()));
    within_ = Within::kFile;
  } else {
    advance(text_.size() - (text_.ends_with('\n') ? 1 : 0));
    peek(text_.size());
  }
}

/// Moves past one thing that is no document. Returns false, without moving, at a document.
bool DocumentStream::step_between_documents() {
  if (within_ == Within::kOverlongLine) {
    skip_overlong_line();
    return true;
  }
  // A line at a time, so that endless blank lines and comments take no memory.
  const std::size_t blanks = peek(0) == '\n' ? 1 : end_of_blanks(0, Lines::kOne);
  if (starved_) return true;
  if (blanks > 0) {
    advance(blanks);
    return true;
  }
  const int c = peek(0);
  if (within_ != Within::kFile) return step_in_array(c);
  if (c == kNoByte) {
    ended_ = true;
    if (saw_document_) return true;
    throw in_file(Error(ErrorCode::kInvalidRequest, {}, "It is empty: it holds no request."),
                  name_);
  }
  // Joining files leaves their byte-order marks in the middle.
  if (c == 0xEF && peek(1) == 0xBB && peek(2) == 0xBF) {
    text_.remove_prefix(3);
    return true;
  }
  // Among JSON Lines, a list of anything but objects is one bad line.
  if (c != '[' || (saw_document_ && peek(end_of_blanks(1, Lines::kAny)) != '{')) return false;
  advance(1);
  within_ = Within::kArrayAtItem;
  saw_array_ = true;
  return true;
}

bool DocumentStream::step_in_array(int c) {
  if (c == kNoByte) {
    ended_ = true;
    throw fault(ErrorCode::kSyntax, "The JSON ends too soon: the list's closing ] is missing.");
  }
  if (c == ']' && is_inner_list_) {
    ended_ = true;
    return true;
  }
  if (c == ']') {
    advance(1);
    within_ = Within::kFile;
    return true;
  }
  if (within_ == Within::kArrayAtItem) return false;
  if (c != ',') {
    within_ = Within::kArrayAtItem;
    throw fault(ErrorCode::kSyntax, kMissingCommaMessage);
  }
  const bool trailing = peek(end_of_blanks(1, Lines::kAny)) == ']';
  if (starved_) return true;
  within_ = Within::kArrayAtItem;
  if (trailing) {
    LocatedError error = fault(ErrorCode::kSyntax, kTrailingCommaMessage);
    advance(1);
    throw std::move(error);
  }
  advance(1);
  return true;
}

}  // namespace shardlens
