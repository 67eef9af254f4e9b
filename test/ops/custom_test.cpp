#include "support/ask.hpp"
#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("a custom rule runs forward, in reverse and as a gradient", "[ops]") {
  CHECK(layouts_for("custom 2 4,6,8:-1,-1,0 rule=b_s_(h_d)_->_b_h_s_d sizes=h=2") ==
        "[-1, -1, 0] -> [-1, 0, -1, -1]");
  CHECK(shapes_for("custom 2 4,6,8 rule=b_s_(h_d)_->_b_h_s_d sizes=h=2") == "[4, 2, 6, 4]");
  CHECK(layouts_for("custom 2 4,8 rule=b_(h_d)_->_h_b_d <- 2,4,4:0,-1,-1") ==
        "[-1, 0] -> [0, -1, -1]");
  CHECK(layouts_for("custom_grad 2 4,6:0,-1 6 4 rule=m_k,k_->_m") ==
        "[0, -1] [-1] [0] -> [0, -1] [-1] sum(0)");
}

TEST_CASE("a custom rule has whole factors, a reduction and an ellipsis", "[ops]") {
  CHECK(layouts_for("custom 2,3 4,6:0,1 rule=..._t_->_..._t whole=t") == "[0, -1] -> [0, -1]");
  CHECK(layouts_for("custom 2 4,6:-1,0 rule=m_k_->_m reduction=max") == "[-1, 0] -> [-1] max(0)");
  CHECK_THAT(explanation_for("custom 2 4,6:0,-1 rule=batch_width_->_batch"),
             has_text("batch takes mesh dim 0 from x_0 dim 0"));
}

TEST_CASE("a custom rule that does not fit is refused with its cause", "[ops]") {
  CHECK_THAT(refusal_for("custom 2 4,6 rule=a_b"), has_text("there should be \"->\""));
  CHECK_THAT(refusal_for("custom 2 4,6 rule=a_a_->_a"), has_text("at character 3"));
  CHECK_THAT(refusal_for("custom 2 4,6 rule=ab_->_a"), has_text("with spaces between the names"));
  CHECK_THAT(refusal_for("custom 2 4,6 rule=a_(h_d)_->_a_h_d"),
             has_text("do not settle the size of h"));
  CHECK_THAT(refusal_for("custom 2 4,6 rule=a_(h_d)_->_a_h_d sizes=h=4"),
             has_text("invalid_shape"));
  CHECK_THAT(refusal_for("custom 2 4,6 rule=a_b_->_a whole=c"),
             has_text("the rule has no factor \"c\""));
}

TEST_CASE("einsum takes an ellipsis, an implicit output and diagonals", "[ops]") {
  CHECK(shapes_for("einsum 2 2,3,4 4,5 equation=...ij,jk") == "[2, 3, 5]");
  CHECK(layouts_for("einsum 2,2 4,4,6:0,-1,1 equation=iij->i") == "[-1, -1, 1] -> [-1] sum(1)");
  CHECK_THAT(refusal_for("einsum 2 4,4 equation=ij->ik"), has_text("in some input"));
}

TEST_CASE("the fallbacks take their output shapes from the request", "[ops]") {
  CHECK(layouts_for("replicated 2 4,6:0,-1 <- 4:0") == "[-1, -1] -> [-1]");
  CHECK(layouts_for("default_data_parallel 2,3 4,6 <- 4,3:0,1") == "[0, -1] -> [0, -1]");
  CHECK_THAT(refusal_for("replicated 2 4,6 <- :0"), has_text("Give each one a \"shape\""));
}

}  // namespace shardlens
