#include "shardlens/check/graph_change.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <map>
#include <tuple>

#include "shardlens/core/text.hpp"

namespace shardlens {
namespace {

/// `layers.#.w1` for `layers.12.w1`. Where no number stands alone, the first is the layer's, as in
/// `block12_w1`.
std::string without_layer(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789";
  const auto joins_word = [&](std::size_t at) {
    const char c = at < name.size() ? name[at] : '.';
    return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  const auto with_numbers_hidden = [&](const auto& hides) {
    std::string pattern;
    std::size_t end = 0;
    for (std::size_t begin = name.find_first_of(kDigits); begin != std::string_view::npos;
         begin = name.find_first_of(kDigits, end)) {
      pattern += name.substr(end, begin - end);
      end = std::min(name.find_first_not_of(kDigits, begin), name.size());
      pattern += hides(begin, end) ? "#" : name.substr(begin, end - begin);
    }
    return pattern.append(name.substr(end));
  };
  std::string pattern = with_numbers_hidden([&](std::size_t begin, std::size_t end) {
    return (begin == 0 || !joins_word(begin - 1)) && !joins_word(end);
  });
  if (pattern != name) return pattern;
  return with_numbers_hidden(
      [&](std::size_t begin, std::size_t) { return begin == name.find_first_of(kDigits); });
}

std::string text_under(JsonValue object, std::string_view key) {
  const auto member = object.find(key);
  return member ? std::string(member->text()) : std::string();
}

using MeshDimNames = std::vector<std::string_view>;

MeshDimNames mesh_dim_names_in(JsonValue result) {
  MeshDimNames names;
  const auto mesh = result.find("mesh");
  if (const auto given = mesh ? mesh->find("dim_names") : std::nullopt) {
    for (const JsonValue name : given->items()) names.push_back(name.text());
  }
  return names;
}

std::string mesh_dims_of(JsonValue object, const MeshDimNames& names) {
  std::vector<std::string> over;
  for (const JsonValue dim : object.at("mesh_dims").items()) {
    const Size index = dim.integer();
    over.push_back(index >= 0 && index < length(names) ? cat(names[index]) : cat(index));
  }
  return join(over, "+");
}

struct ListedCollective {
  ChangedCollective facts;
  std::string module;
  /// The other result has one like it.
  bool is_paired = false;
};

std::vector<ListedCollective> collectives_in_result(JsonValue result, const MeshDimNames& names) {
  std::vector<ListedCollective> listed;
  for (const JsonValue each : result.at("collectives").items()) {
    const CollectiveUse use{
        text_under(each, "phase"), {text_under(each, "consumer")}, each.at("bytes").integer()};
    listed.push_back({{.kind = text_under(each, "kind"),
                       .over = mesh_dims_of(each, names),
                       .tensor = {text_under(each, "tensor")},
                       .use = use,
                       .source = text_under(each, "source"),
                       .reason = text_under(each, "reason")},
                      text_under(each, "module")});
  }
  return listed;
}

/// How much two collectives of one kind, mesh dims and tensor must share besides, to be paired.
enum class Likeness : std::uint8_t { kAll, kPlace, kNothing };

void pair_collectives(std::vector<ListedCollective>& earlier, std::vector<ListedCollective>& later,
                      Likeness likeness) {
  using Key = std::pair<std::array<std::string_view, 5>, Size>;
  const auto key_of = [&](const ChangedCollective& each) {
    Key key{{each.kind, each.over, each.tensor.first, each.use.phase, each.use.consumer.first},
            likeness == Likeness::kAll ? each.use.bytes : 0};
    if (likeness == Likeness::kNothing) key.first[3] = key.first[4] = {};
    return key;
  };
  std::map<Key, std::deque<ListedCollective*>> waiting;
  for (ListedCollective& each : earlier) {
    if (!each.is_paired) waiting[key_of(each.facts)].push_back(&each);
  }
  for (ListedCollective& each : later) {
    const auto like = each.is_paired ? waiting.end() : waiting.find(key_of(each.facts));
    if (like == waiting.end() || like->second.empty()) continue;
    ListedCollective& partner = *like->second.front();
    like->second.pop_front();
    each.is_paired = partner.is_paired = true;
    if (likeness != Likeness::kAll) each.facts.earlier_use = partner.facts.use;
  }
}

/// Those that pass the test, folded by layer, with the largest change first.
template <typename Test>
std::vector<ChangedCollective> folded_collectives(const std::vector<ListedCollective>& listed,
                                                  const Test& test) {
  std::map<std::tuple<std::array<std::string, 8>, Size, Size>, int> groups;
  std::vector<std::pair<ChangedCollective, int>> folded;
  for (const ListedCollective& each : listed) {
    if (!test(each)) continue;
    const ChangedCollective& facts = each.facts;
    const CollectiveUse earlier = facts.earlier_use.value_or(CollectiveUse());
    const auto [group, is_new] = groups.try_emplace(
        {{facts.kind, facts.over, facts.use.phase, earlier.phase, without_layer(facts.tensor.first),
          without_layer(facts.use.consumer.first), without_layer(each.module), facts.source},
         facts.use.bytes,
         earlier.bytes},
        length(folded));
    if (is_new) {
      folded.emplace_back(facts, length(folded));
      continue;
    }
    ChangedCollective& all = folded[group->second].first;
    ++all.count;
    all.tensor.last = facts.tensor.first;
    all.use.consumer.last = facts.use.consumer.first;
    if (all.earlier_use) all.earlier_use->consumer.last = earlier.consumer.first;
  }
  const auto rank = [](const std::pair<ChangedCollective, int>& group) {
    const ChangedCollective& each = group.first;
    const double earlier = each.earlier_use ? static_cast<double>(each.earlier_use->bytes) : 0;
    return std::pair(-std::abs(static_cast<double>(each.use.bytes) - earlier) * each.count,
                     group.second);
  };
  std::sort(folded.begin(), folded.end(),
            [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  std::vector<ChangedCollective> sorted;
  sorted.reserve(folded.size());
  for (auto& [collective, position] : folded) sorted.push_back(std::move(collective));
  return sorted;
}

/// `&TotalChange::before` or `&TotalChange::after`
using TotalSide = std::optional<double> TotalChange::*;

TotalChange& total_like(std::vector<TotalChange>& totals, TotalChange fresh) {
  const auto found = std::find_if(totals.begin(), totals.end(),
                                  [&](const TotalChange& each) { return each.name == fresh.name; });
  return found != totals.end() ? *found : totals.emplace_back(std::move(fresh));
}

void add_totals(std::vector<TotalChange>& totals, JsonValue result, TotalSide side) {
  for (const JsonValue each : result.at("totals").members()) {
    if (!each.is_number() && !each.is_bool()) continue;
    total_like(totals, {.name = std::string(each.key()), .is_flag = each.is_bool()}).*side =
        each.is_bool() ? static_cast<double>(each.boolean()) : each.number();
  }
}

void add_traffic(std::vector<TotalChange>& totals, JsonValue result, const MeshDimNames& names,
                 TotalSide side) {
  for (const JsonValue each : result.at("totals").at("by_mesh_dims").items()) {
    total_like(totals, {cat("bytes over ", mesh_dims_of(each, names)), 0.0, 0.0}).*side =
        each.at("bytes").number();
  }
}

}  // namespace

bool TotalChange::is_cost() const {
  constexpr std::array<std::string_view, 5> kCosts{"bytes", "flops", "memory_bytes", "peak_bytes",
                                                   "seconds"};
  return std::find(kCosts.begin(), kCosts.end(), name) != kCosts.end();
}

bool GraphChange::has_same_collectives() const {
  return gained.empty() && lost.empty() && changed.empty();
}

bool GraphChange::grows_too_much() const {
  return std::any_of(totals.begin(), totals.end(),
                     [](const TotalChange& total) { return total.exceeds; });
}

GraphChange change_between(JsonValue before, JsonValue after) {
  MeshDimNames old_names = mesh_dim_names_in(before);
  MeshDimNames new_names = mesh_dim_names_in(after);
  // Where only one has names, its mesh dims are taken to be the other's.
  if (old_names.empty()) old_names = new_names;
  if (new_names.empty()) new_names = old_names;
  auto earlier = collectives_in_result(before, old_names);
  auto later = collectives_in_result(after, new_names);
  for (const Likeness likeness : {Likeness::kAll, Likeness::kPlace, Likeness::kNothing}) {
    pair_collectives(earlier, later, likeness);
  }
  const auto is_alone = [](const ListedCollective& each) { return !each.is_paired; };
  const auto differs = [](const ListedCollective& each) {
    return each.facts.earlier_use.has_value();
  };
  GraphChange change{.lost = folded_collectives(earlier, is_alone),
                     .gained = folded_collectives(later, is_alone),
                     .changed = folded_collectives(later, differs)};
  add_totals(change.totals, after, &TotalChange::after);
  add_totals(change.totals, before, &TotalChange::before);
  add_traffic(change.totals, after, new_names, &TotalChange::after);
  add_traffic(change.totals, before, old_names, &TotalChange::before);
  return change;
}

std::vector<SettingChange> folded_by_layer(std::vector<SettingChange> settings) {
  std::map<std::array<std::string, 3>, int> groups;
  std::vector<SettingChange> folded;
  for (SettingChange& each : settings) {
    const auto [group, is_new] = groups.try_emplace(
        {without_layer(each.name.first), each.before, each.after}, length(folded));
    if (is_new) {
      folded.push_back(std::move(each));
    } else {
      ++folded[group->second].count;
      folded[group->second].name.last = each.name.first;
    }
  }
  return folded;
}

void limit_growth(GraphChange& change, double share) {
  change.max_growth = share;
  for (TotalChange& total : change.totals) {
    if (!total.before || !total.after) continue;
    const double growth = *total.after - *total.before;
    total.exceeds = total.is_flag ? growth < 0 : total.is_cost() && growth > *total.before * share;
  }
}

}  // namespace shardlens
