#pragma once

#include "shardlens/tune/advice.hpp"

namespace shardlens {

/// `32 micro-batches, 5 virtual stages, sequence parallel`: what a plan has besides its mesh.
std::string options_text(const Setup& setup);

/// `--devices 128`, or another change as a user would make it.
std::string change_text(const JobChange& change);

/// The members of `train` that the search takes as they are, in a sentence.
std::string fixed_text(const TrainOptions& train);

}  // namespace shardlens
