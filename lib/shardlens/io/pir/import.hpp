#pragma once

#include "shardlens/io/model_import.hpp"

namespace shardlens {

Model import_pir(std::string_view text, const SizeBindings& bindings, UnfixedSizes unfixed);

}  // namespace shardlens
