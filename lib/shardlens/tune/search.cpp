#include "shardlens/tune/search.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "shardlens/core/quantity.hpp"
#include "shardlens/planner/planner.hpp"
#include "shardlens/tune/bounds.hpp"
#include "shardlens/tune/parallel.hpp"
#include "shardlens/tune/sketch.hpp"

// Best first. A lead stands for some plans, and has a lower bound on the best of them. The lead
// with the lowest is replaced by closer ones, so a plan that comes first when it has been worked
// out in full is the best that is left.

namespace shardlens {
namespace {

/// So many leads are kept ready for other threads to work on.
constexpr int kLeadsInView = 16;
/// The smallest plan is only advice, and many come close to it.
constexpr int kMostSolvedForMemory = 12;
/// What a bound gives away, for sums that are taken in another order.
constexpr double kBoundRounding = 1e-9;

/// How much is known of a lead. A step from kSketched or kPlayed runs the planner.
enum class LeadDepth : std::uint8_t {
  kVariant,   ///< A sketch, as if all devices shared a node.
  kOrdered,   ///< A sketch for one order of the mesh dims.
  kSketched,  ///< With the schedule played.
  kSolved,    ///< Its own layers, stacked for one interleaving.
  kPlayed,    ///< With the schedule played.
  kRated,
};

struct LeadKey {
  double bound = 0;
  bool is_rated = false;
  /// Of equal plans, the one that the space lists first wins.
  int family = 0;
  int order = 0;
  Size virtual_stages = 1;

  auto operator<=>(const LeadKey&) const = default;
};

/// What the planner made of a lead.
struct Finding {
  std::shared_ptr<const LayerStack> stack;
  std::optional<RatedPlan> plan;
  std::optional<Error> refusal;
};

struct Lead {
  LeadDepth depth = LeadDepth::kVariant;
  std::shared_ptr<const LayerStack> stack;
  std::shared_future<Finding> finding;

  [[nodiscard]] bool needs_planner() const {
    return depth == LeadDepth::kSketched || depth == LeadDepth::kPlayed;
  }
};

struct SearchedMesh {
  SlotSizes sizes;
  std::vector<Axes> orders;
};

struct Family {
  int mesh = 0;
  Variant variant;
};

/// What became of a candidate's plans.
struct Fate {
  bool is_shown = false;
  bool is_rated = false;
  bool is_slower = false;
  bool is_too_large = false;
  std::optional<Error> refusal;
  std::optional<BoundedPlan> promise;
};

class PlanSearch {
 public:
  PlanSearch(const Job& job, const SearchOptions& options)
      : job_(job), options_(options), space_(job), sketcher_(job, space_), one_node_(job.machine) {
    one_node_.devices_per_node = job.devices;
    one_node_.link_bandwidth = std::max(one_node_.link_bandwidth, one_node_.network_bandwidth);
  }

  SearchResult run() && {
    list_families();
    options_.exhaustive ? lead_to_every_plan() : sketch_families();
    while (length(result_.plans) < options_.top && prepare_leads()) follow_first();
    if (options_.bounds_the_rest && seeks_speed() && !options_.exhaustive) bound_the_rest();
    return std::move(*this).finish();
  }

 private:
  [[nodiscard]] bool seeks_speed() const { return options_.goal == SearchGoal::kFastest; }
  [[nodiscard]] bool allows(Size needed_bytes) const {
    return options_.goal == SearchGoal::kSmallest ||
           static_cast<double>(needed_bytes) <= job_.machine.memory;
  }
  Fate& fate_of(int family) {
    return fates_[result_.compares_meshes ? families_[family].mesh : family];
  }
  [[nodiscard]] const SearchedMesh& mesh_of(const LeadKey& key) const {
    return meshes_[families_[key.family].mesh];
  }
  [[nodiscard]] Setup setup_of(const LeadKey& key) const {
    const SearchedMesh& mesh = mesh_of(key);
    Setup setup =
        space_.setup_of(mesh.sizes, mesh.orders[key.order], families_[key.family].variant);
    setup.train.virtual_stages = key.virtual_stages;
    return setup;
  }
  [[nodiscard]] std::vector<Size> interleavings(const Setup& setup) const {
    return space_.interleavings(setup.devices_in({Role::kPipeline}), setup.train.micro_batches);
  }

  void list_families() {
    for (const SlotSizes& sizes : space_.meshes()) {
      if (const auto obstacle = space_.obstacle_to(sizes)) {
        ++reasons_[*obstacle];
        continue;
      }
      for (const Variant& variant : space_.variants(sizes)) {
        families_.push_back({length(meshes_), variant});
      }
      if (length(families_) > limits::kSearchedVariants) refuse_too_many_plans(job_);
      meshes_.push_back({sizes, space_.orders(sizes)});
      if (!seeks_speed()) meshes_.back().orders.resize(1);
    }
    result_.compares_meshes = meshes_.size() != 1;
    if (!result_.compares_meshes) reasons_.clear();
    fates_.resize(result_.compares_meshes ? meshes_.size() : families_.size());
  }

  void lead_to_every_plan() {
    for (int family = 0; family < length(families_); ++family) {
      for (LeadKey key{.family = family}; key.order < length(mesh_of(key).orders); ++key.order) {
        lead_to_each_interleaving(key);
      }
    }
  }

  void lead_to_each_interleaving(LeadKey key) {
    for (const Size count : interleavings(setup_of(key))) {
      key.virtual_stages = count;
      leads_[key] = {LeadDepth::kPlayed};
    }
  }

  [[nodiscard]] std::optional<LayerCosts> sketch_of(const LeadKey& key, const Setup& setup) const {
    const SearchedMesh& mesh = mesh_of(key);
    return sketcher_.sketch(mesh.sizes, mesh.orders[key.order], families_[key.family].variant,
                            setup);
  }

  /// Nothing if no interleaving can fit.
  [[nodiscard]] std::optional<double> sketched_bound(const LeadKey& key, LeadDepth depth) const {
    const Setup setup = setup_of(key);
    const auto costs = sketch_of(key, setup);
    if (!costs) return 0;
    const LayerStack stack(*costs, setup, depth == LeadDepth::kVariant ? one_node_ : job_.machine);
    std::vector<std::pair<double, Size>> counts;
    for (const Size count : interleavings(setup)) {
      counts.emplace_back(seeks_speed() ? stack.least_seconds(count) : 0, count);
    }
    std::sort(counts.begin(), counts.end());
    std::optional<double> least;
    for (const auto& [seconds, count] : counts) {
      if (least && seconds >= *least) break;
      const Size bytes = stack.needed_bytes(count);
      if (!allows(bytes)) continue;
      const double bound = !seeks_speed()                  ? static_cast<double>(bytes)
                           : depth == LeadDepth::kSketched ? stack.played_seconds(count)
                                                           : seconds;
      least = std::min(bound, least.value_or(bound));
    }
    return least;
  }

  void add_lead(LeadKey key, std::optional<double> bound, Lead lead) {
    if (!bound) {
      fate_of(key.family).is_too_large = true;
      return;
    }
    key.bound = std::max(key.bound, *bound * (1 - kBoundRounding));
    leads_[key] = std::move(lead);
  }

  void sketch_families() {
    for (const Family& family : families_) {
      sketcher_.expect(meshes_[family.mesh].sizes, family.variant);
    }
    sketcher_.solve(options_.threads);
    std::vector<std::optional<double>> bounds(families_.size());
    for_each_index(length(families_), options_.threads, [&](int family) {
      bounds[family] = sketched_bound({.family = family}, LeadDepth::kVariant);
    });
    for (int family = 0; family < length(families_); ++family) {
      add_lead({.family = family}, bounds[family], {LeadDepth::kVariant});
    }
  }

  [[nodiscard]] Finding find(const LeadKey& key, LeadDepth depth) const {
    const Setup setup = setup_of(key);
    try {
      if (depth == LeadDepth::kSketched) {
        const LayerCosts costs = solve_layers(job_, setup, LayerPart::kEverything);
        return {.stack = std::make_shared<LayerStack>(costs, setup, job_.machine)};
      }
      Estimate estimate = estimate_of(plan_step(job_.model_under(setup)));
      return {.plan = RatedPlan{setup, std::move(estimate.totals), estimate.time.value()}};
    } catch (const Error& error) {
      return {.refusal = error};
    }
  }

  [[nodiscard]] bool is_pointless(const LeadKey& key, const Lead& lead) {
    return fate_of(key.family).is_shown || (!seeks_speed() && lead.depth <= LeadDepth::kSketched &&
                                            result_.solved >= kMostSolvedForMemory);
  }

  /// Takes the cheap steps for the leads in view, and starts threads on the dear ones. Returns
  /// whether there are any.
  bool prepare_leads() {
    int seen = 0;
    for (auto at = leads_.begin(); at != leads_.end() && seen < kLeadsInView;) {
      auto& [key, lead] = *at;
      const bool is_dropped = is_pointless(key, lead);
      if (!is_dropped && (lead.needs_planner() || lead.depth == LeadDepth::kRated)) {
        ++seen;
        ++at;
        continue;
      }
      const auto taken = leads_.extract(at);
      if (!is_dropped) take_cheap_step(taken.key(), taken.mapped());
      at = leads_.lower_bound(taken.key());
    }
    start_threads();
    return !leads_.empty();
  }

  void take_cheap_step(LeadKey key, const Lead& lead) {
    if (lead.depth == LeadDepth::kSolved) {
      const double bound = seeks_speed() ? lead.stack->played_seconds(key.virtual_stages) : 0;
      return add_lead(key, bound, {LeadDepth::kPlayed});
    }
    if (lead.depth == LeadDepth::kOrdered) {
      return add_lead(key, sketched_bound(key, LeadDepth::kSketched), {LeadDepth::kSketched});
    }
    for (; key.order < length(mesh_of(key).orders); ++key.order) {
      add_lead(key, sketched_bound(key, LeadDepth::kOrdered), {LeadDepth::kOrdered});
    }
  }

  /// One more than there are threads, so that none idles while the first lead is waited for.
  void start_threads() {
    std::erase_if(running_, [](const std::shared_future<Finding>& finding) {
      return finding.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    const bool is_alone = options_.threads == 1;
    auto at = leads_.begin();
    for (int i = 0; i < kLeadsInView && at != leads_.end(); ++i, ++at) {
      Lead& lead = at->second;
      const bool ends_search =
          lead.depth == LeadDepth::kRated && length(result_.plans) + 1 == options_.top;
      if (ends_search || (i > 0 && (is_alone || length(running_) > options_.threads))) return;
      if (!lead.needs_planner() || lead.finding.valid()) continue;
      lead.finding = std::async(is_alone ? std::launch::deferred : std::launch::async,
                                &PlanSearch::find, this, at->first, lead.depth);
      if (!is_alone) running_.push_back(lead.finding);
    }
  }

  void follow_first() {
    const auto taken = leads_.extract(leads_.begin());
    const LeadKey& key = taken.key();
    const Lead& lead = taken.mapped();
    const Finding& finding = lead.finding.get();
    Fate& fate = fate_of(key.family);
    if (lead.depth == LeadDepth::kRated) {
      fate.is_shown = true;
      const auto is_faster = [](const RatedPlan& a, const RatedPlan& b) {
        return a.time.seconds < b.time.seconds;
      };
      const RatedPlan& plan = finding.plan.value();
      result_.plans.insert(
          std::upper_bound(result_.plans.begin(), result_.plans.end(), plan, is_faster), plan);
    } else if (lead.depth == LeadDepth::kSketched) {
      ++result_.solved;
      // Only the whole model can say for certain that a plan cannot run.
      finding.stack ? lead_to_stackings(key, finding.stack) : lead_to_each_interleaving(key);
    } else if (finding.plan) {
      ++result_.rated;
      lead_to_rated(key, lead, *finding.plan);
    } else if (!fate.refusal) {
      fate.refusal = finding.refusal;
    }
    if (options_.progress) options_.progress(result_);
  }

  void lead_to_stackings(LeadKey key, const std::shared_ptr<const LayerStack>& stack) {
    for (const Size count : interleavings(setup_of(key))) {
      key.virtual_stages = count;
      const double seconds = stack->least_seconds(count);
      const Size bytes = stack->needed_bytes(count);
      const double bound = seeks_speed() ? seconds : static_cast<double>(bytes);
      add_lead(key, allows(bytes) ? std::optional(bound) : std::nullopt,
               {LeadDepth::kSolved, stack});
      offer_promise(key, seconds, bytes);
    }
  }

  void offer_promise(const LeadKey& key, double seconds, Size bytes) {
    const auto rank = [&](double time, Size needed) {
      return allows(needed) ? std::pair(Size{0}, time) : std::pair(needed, time);
    };
    std::optional<BoundedPlan>& promise = fate_of(key.family).promise;
    if (!promise || rank(seconds, bytes) < rank(promise->seconds, promise->needed_bytes)) {
      promise = BoundedPlan{setup_of(key), seconds, bytes};
    }
  }

  void offer_sketched_promise(LeadKey key) {
    const Setup setup = setup_of(key);
    const auto costs = sketch_of(key, setup);
    if (!costs) return;
    const LayerStack stack(*costs, setup, job_.machine);
    for (const Size count : interleavings(setup)) {
      key.virtual_stages = count;
      const Size bytes = stack.needed_bytes(count);
      // A lead's bound is only of its plans that may fit.
      offer_promise(key, std::max(stack.least_seconds(count), allows(bytes) ? key.bound : 0),
                    bytes);
    }
  }

  /// Each candidate is sketched by its first lead or, if it has none left, by all its variants.
  void bound_the_rest() {
    std::set<const Fate*> settled;
    for (const auto& [key, lead] : leads_) {
      const bool is_first = settled.insert(&fate_of(key.family)).second;
      if (is_first && lead.depth <= LeadDepth::kSketched) offer_sketched_promise(key);
    }
    for (const Fate& fate : fates_) {
      if (fate.promise || fate.is_rated || fate.refusal) settled.insert(&fate);
    }
    for (int family = 0; family < length(families_); ++family) {
      if (!settled.contains(&fate_of(family))) offer_sketched_promise({.family = family});
    }
  }

  void lead_to_rated(LeadKey key, const Lead& lead, const RatedPlan& plan) {
    Fate& fate = fate_of(key.family);
    fate.is_rated = true;
    result_.others.push_back(plan);
    if (!allows(plan.time.needed_bytes)) {
      fate.is_too_large = true;
      return;
    }
    key.is_rated = true;
    key.bound = seeks_speed() ? plan.time.seconds : static_cast<double>(plan.time.needed_bytes);
    if (options_.goal == SearchGoal::kAnyThatFits) key.bound = 0;
    leads_[key] = {.depth = LeadDepth::kRated, .finding = lead.finding};
  }

  SearchResult finish() && {
    for (const auto& [key, lead] : leads_) fate_of(key.family).is_slower = true;
    const std::string too_large =
        "over " + human_bytes(static_cast<Size>(std::min(job_.machine.memory, 0x1p62)));
    for (Fate& fate : fates_) {
      if (fate.promise && !fate.is_rated) result_.bounded.push_back(std::move(*fate.promise));
      if (fate.is_shown) continue;
      ++reasons_[fate.is_slower                       ? "slower"
                 : fate.is_too_large || !fate.refusal ? too_large
                                                      : fate.refusal->message()];
    }
    result_.candidates = length(result_.plans);
    for (const auto& [reason, count] : reasons_) {
      result_.dropped.push_back({reason, count});
      result_.candidates += count;
    }
    std::sort(result_.dropped.begin(), result_.dropped.end(), [](const auto& a, const auto& b) {
      return std::tie(b.count, a.reason) < std::tie(a.count, b.reason);
    });
    std::erase_if(result_.others, [&](const RatedPlan& other) {
      return std::any_of(result_.plans.begin(), result_.plans.end(),
                         [&](const RatedPlan& plan) { return plan.setup == other.setup; });
    });
    mark_close_plans();
    return std::move(result_);
  }

  void mark_close_plans() {
    std::vector<RatedPlan>& plans = result_.plans;
    for (int i = 1; i < length(plans); ++i) {
      const StepTime& fastest = plans[0].time;
      plans[i].is_close = plans[i].time.seconds <= fastest.seconds * (1 + margin_of_doubt(fastest));
    }
  }

  const Job& job_;
  const SearchOptions& options_;
  PlanSpace space_;
  Sketcher sketcher_;
  Machine one_node_;
  std::vector<SearchedMesh> meshes_;
  std::vector<Family> families_;
  /// By candidate.
  std::vector<Fate> fates_;
  std::map<std::string, Size> reasons_;
  SearchResult result_;
  /// These two come last, so that their threads end before what they read goes.
  std::map<LeadKey, Lead> leads_;
  std::vector<std::shared_future<Finding>> running_;
};

}  // namespace

SearchResult search_plans(const Job& job, const SearchOptions& options) {
  return PlanSearch(job, options).run();
}

double margin_of_doubt(const StepTime& time) {
  constexpr double kUncheckedMargin = 0.1;
  return time.checked.runs > 0 ? time.checked.error_of_nine_in_ten : kUncheckedMargin;
}

}  // namespace shardlens
