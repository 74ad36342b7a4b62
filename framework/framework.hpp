#pragma once
// Modules, optimizers and checkpoints.

#include "reel/framework/attention.hpp"
#include "reel/framework/checkpoint.hpp"
#include "reel/framework/clip.hpp"
#include "reel/framework/containers.hpp"
#include "reel/framework/data_parallel.hpp"
#include "reel/framework/init.hpp"
#include "reel/framework/layers.hpp"
#include "reel/framework/optim.hpp"
#include "reel/framework/schedules.hpp"
#include "reel/framework/stateless.hpp"
