// The input is a Paddle program file.

#include "harness.hpp"
#include "model_harness.hpp"

void shardlens::fuzz::run_one(std::string_view input) { check_import(input); }
