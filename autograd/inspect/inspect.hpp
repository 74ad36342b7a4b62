#pragma once
// The tools that look into a tape. docs/inspect.md shows each at work.

#include "reel/autograd/inspect/anomaly.hpp"
#include "reel/autograd/inspect/explain.hpp"
#include "reel/autograd/inspect/graphviz.hpp"
#include "reel/autograd/inspect/hook.hpp"
#include "reel/autograd/inspect/profile.hpp"
#include "reel/autograd/inspect/replay.hpp"
#include "reel/autograd/inspect/stepper.hpp"
