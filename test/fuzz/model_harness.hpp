#pragma once

#include <string_view>

#include "shardlens/model/model.hpp"

namespace shardlens::fuzz {

/// Lays a model out, with its backward pass if `backward`, and prints it in every form.
void check_model(Model model, bool backward);

/// Lists a model's file, fixes its run-time sizes, splits its inputs, and checks it.
void check_import(std::string_view bytes);

}  // namespace shardlens::fuzz
