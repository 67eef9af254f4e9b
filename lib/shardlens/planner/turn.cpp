#include "shardlens/planner/turn.hpp"

#include <map>

#include "shardlens/planner/min_sum.hpp"

namespace shardlens {
namespace {

/// Layouts in sections that the readers and the maker of one tensor are asked to try.
constexpr int kMostSectionedLayouts = 6;

using LayoutOptions = SmallVector<LayoutId, 12>;

void include_layout(LayoutOptions& options, LayoutId layout) {
  if (!options.contains(layout)) options.push_back(layout);
}

/// Each unit is a variable whose values are its choices, and each source one whose values are its
/// layouts. A tensor that several units read has a variable too, its hub: the one layout that it is
/// resharded to and that they are all served from.
class Turn {
 public:
  Turn(const Problem& problem, const Solution& solution, MeshDimSet mesh_dims)
      : problem_(problem),
        links_(problem.folded.links),
        layouts_(problem.bench.layouts),
        solution_(solution),
        mesh_dims_(mesh_dims) {
    for (int unit = 0; unit < length(solution.choices); ++unit) {
      choices_.push_back(problem.choices_near(unit, solution.choices[unit], mesh_dims));
      keep_allowed(unit);
    }
    share_sections();
  }

  [[nodiscard]] Size count_prices() const {
    Size count = 0;
    for (const TensorLink& link : links_) {
      Size widest = link.is_source() ? 1 : length(choices_[link.producer.unit]);
      Size wanted = 0;
      for (const UnitPort& use : link.uses) {
        wanted += length(choices_[use.unit]);
        widest = std::max<Size>(widest, length(choices_[use.unit]));
      }
      count += widest * wanted;
    }
    return count;
  }

  Solution solve(std::set<int>& held) && {
    for (int unit = 0; unit < length(choices_); ++unit) {
      MinSum::Costs costs;
      for (const Choice& choice : choices_[unit]) costs.push_back(problem_.unit_cost(unit, choice));
      sum_.add_variable(std::move(costs));
    }
    for (int link = 0; link < length(links_); ++link) add_link(link);
    const std::vector<int> values = std::move(sum_).solve(held);
    Solution best = solution_;
    for (int unit = 0; unit < length(choices_); ++unit) {
      best.choices[unit] = choices_[unit][values[unit]];
    }
    for (int link = 0; link < length(links_); ++link) {
      if (!links_[link].is_source()) continue;
      best.sources[link] = homes_[link].layouts[values[homes_[link].variable]];
    }
    return best;
  }

 private:
  /// A layout for each value of a variable.
  struct End {
    MinSum::Variable variable = 0;
    LayoutOptions layouts;
  };

  /// Where the roles allow no choice, it keeps those that stray least.
  void keep_allowed(int unit) {
    std::vector<Choice>& choices = choices_[unit];
    int kept = 0;
    int fewest = std::numeric_limits<int>::max();
    for (Choice& choice : choices) {
      const int faults = problem_.faults(unit, choice);
      if (faults < fewest) kept = 0;
      fewest = std::min(fewest, faults);
      if (faults == fewest) choices[kept++] = std::move(choice);
    }
    choices.resize(kept);
  }

  [[nodiscard]] End end_at(const UnitPort& port) const {
    End end{port.unit, {}};
    for (const Choice& choice : choices_[port.unit]) {
      end.layouts.push_back(Problem::layout_at(choice, port));
    }
    return end;
  }

  /// An operator has no way in sections of its own accord, unless it makes or undoes them. So each
  /// such layout is offered to the tensor's other operators, and on through them.
  void share_sections() {
    std::vector<LayoutOptions> offered(links_.size());
    for (bool changed = true; changed;) {
      changed = false;
      for (int link = 0; link < length(links_); ++link) {
        changed = offer_sections(links_[link], offered[link]) || changed;
      }
    }
  }

  bool offer_sections(const TensorLink& link, LayoutOptions& offered) {
    SmallVector<UnitPort, 4> ports;
    if (!link.is_source()) ports.push_back(link.producer);
    ports.append(link.uses.begin(), link.uses.end());
    const int known = offered.size();
    const auto notice = [&](LayoutId layout) {
      if (offered.size() < kMostSectionedLayouts && !layouts_[layout].sections.empty() &&
          !(layouts_[layout].sections.dims() & mesh_dims_).empty()) {
        include_layout(offered, layout);
      }
    };
    notice(problem_.intent.pins[link.tensor].layout);
    for (const UnitPort& port : ports) {
      if (port.member > 0) continue;
      for (const Choice& choice : choices_[port.unit]) notice(Problem::layout_at(choice, port));
    }
    for (int i = known; i < offered.size(); ++i) {
      for (const UnitPort& port : ports) {
        if (port.member == 0) offer(port, offered[i]);
      }
    }
    return offered.size() > known;
  }

  void offer(const UnitPort& port, LayoutId layout) {
    const Choice& now = solution_.choices[port.unit];
    Catalogue& catalogue = problem_.bench.catalogue;
    Candidate& bare = catalogue.without(*now.ways[0], mesh_dims_);
    Candidate& leader = catalogue.offered(
        bare, port.slot, layouts_.restricted(layout, bare.launch.split | mesh_dims_));
    if (&leader == &bare) return;
    problem_.add_choices(port.unit, leader, now.passing, mesh_dims_, choices_[port.unit]);
    keep_allowed(port.unit);
  }

  /// Adds `cost(a, b)` for each pair of values, of two variables or of one.
  template <typename CostOf>
  void connect(const End& from, const End& to, const CostOf& cost_of) {
    MinSum::Costs costs;
    if (from.variable == to.variable) {
      for (int a = 0; a < from.layouts.size(); ++a) costs.push_back(cost_of(a, a));
      sum_.add_costs(from.variable, costs);
      return;
    }
    costs.reserve(static_cast<std::size_t>(from.layouts.size()) * to.layouts.size());
    const auto columns = static_cast<std::size_t>(to.layouts.size());
    for (int a = 0; a < from.layouts.size(); ++a) {
      // A row depends on nothing but its layout, which many choices share.
      const auto alike = static_cast<std::size_t>(
          std::find(from.layouts.begin(), from.layouts.end(), from.layouts[a]) -
          from.layouts.begin());
      for (int b = 0; b < to.layouts.size(); ++b) {
        costs.push_back(std::cmp_less(alike, a) ? costs[alike * columns + b] : cost_of(a, b));
      }
    }
    sum_.add_costs(from.variable, to.variable, std::move(costs));
  }

  void add_reshards(const TensorLink& link, const End& from, const End& to, Size times) {
    const double count = static_cast<double>(times) * link.count;
    connect(from, to, [&](int a, int b) {
      return problem_.prices.reshard(link.tensor, from.layouts[a], to.layouts[b]) * count;
    });
  }

  End add_variable(const LayoutOptions& layouts) {
    return {sum_.add_variable(MinSum::Costs(static_cast<std::size_t>(layouts.size()))), layouts};
  }

  End add_home(int index) {
    const TensorLink& link = links_[index];
    const Intent& intent = problem_.intent;
    if (link.like >= 0 || !link.is_source()) {
      End home = link.like >= 0 ? homes_[link.like] : end_at(link.producer);
      for (LayoutId& layout : home.layouts) {
        layout = link.like >= 0 ? intent.home_like(link.tensor, layout)
                                : intent.home_of_result(link.tensor, layout);
      }
      return home;
    }
    LayoutOptions options{solution_.sources[index]};
    const auto consider = [&](LayoutId wanted) {
      include_layout(options, intent.home_of_source(link.tensor, wanted));
    };
    LayoutId common = kNoLayout;
    for (const UnitPort& use : link.uses) {
      for (const LayoutId layout : end_at(use).layouts) {
        consider(layout);
        common = layouts_.shared(common == kNoLayout ? layout : common, layout);
      }
    }
    if (common != kNoLayout) consider(common);
    return add_variable(options);
  }

  End add_hub(int index, const End& home, const std::vector<End>& wanted) {
    const TensorLink& link = links_[index];
    // The hub of the present solution comes first, so that a variable that is held keeps it.
    const LayoutId now = problem_.home_of(index, solution_);
    SmallVector<LayoutId, 4> wanted_now;
    for (const End& end : wanted) {
      if (!wanted_now.contains(end.layouts[0])) wanted_now.push_back(end.layouts[0]);
    }
    const Route route = problem_.prices.route(link.tensor, now, wanted_now);
    LayoutOptions options{route.legs.empty() || wanted_now.contains(now) ? now : route.legs[0].to};
    for (const LayoutId layout : home.layouts) include_layout(options, layout);
    for (const End& end : wanted) {
      for (const LayoutId layout : end.layouts) include_layout(options, layout);
    }
    const End hub = add_variable(options);
    add_reshards(link, home, hub, link.read_times);
    return hub;
  }

  /// What a unit pays to read a tensor, whose home may serve it better than the hub does. A second
  /// read, as by its gradient, can start from the copy that the first made.
  void add_reader(const TensorLink& link, const End& supply, const End& home,
                  std::span<const End> reads) {
    const double count = static_cast<double>(link.read_times) * link.count;
    const bool is_fixed = home.layouts.size() == 1;
    const std::optional<End> made = reads[0].variable == link.producer.unit
                                        ? std::optional(end_at(link.producer))
                                        : std::nullopt;
    connect(made ? home : supply, reads[0], [&](int a, int b) {
      Cost total;
      for (int i = 0; i < length(reads); ++i) {
        const LayoutId wanted = reads[i].layouts[b];
        if (made && made->layouts[b] == wanted) continue;
        const auto from = [&](LayoutId layout) {
          return problem_.prices.reshard(link.tensor, layout, wanted);
        };
        Cost least = from((made ? home : supply).layouts[a]);
        if (is_fixed) least = std::min(least, from(home.layouts[0]));
        for (int j = 0; j < i; ++j) least = std::min(least, from(reads[j].layouts[b]));
        total += least;
      }
      return total * count;
    });
  }

  void add_link(int index) {
    const TensorLink& link = links_[index];
    const End home = homes_.emplace_back(add_home(index));
    if (!link.is_source()) {
      const End made = end_at(link.producer);
      const bool stays = made.variable == home.variable && made.layouts == home.layouts;
      if (!stays) add_reshards(link, made, home, link.made_times);
    }
    std::map<int, std::vector<End>> readers;
    std::vector<End> wanted;
    for (const UnitPort& use : link.uses) {
      readers[use.unit].push_back(end_at(use));
      if (use.unit != link.producer.unit) wanted.push_back(readers[use.unit].back());
    }
    const bool has_several = readers.size() - readers.count(link.producer.unit) > 1;
    const End supply = has_several ? add_hub(index, home, wanted) : home;
    for (const auto& [unit, reads] : readers) add_reader(link, supply, home, reads);
  }

  const Problem& problem_;
  const std::vector<TensorLink>& links_;
  LayoutPool& layouts_;
  const Solution& solution_;
  MeshDimSet mesh_dims_;
  /// By unit. The present choice is the first, if it is allowed.
  std::vector<std::vector<Choice>> choices_;
  /// By link.
  std::vector<End> homes_;
  MinSum sum_;
};

}  // namespace

std::optional<Solution> take_turn(const Problem& problem, const Solution& solution,
                                  MeshDimSet mesh_dims, Size& budget, std::set<int>& held) {
  Turn turn(problem, solution, mesh_dims);
  budget -= turn.count_prices();
  if (budget < 0) return std::nullopt;
  return std::move(turn).solve(held);
}

}  // namespace shardlens
