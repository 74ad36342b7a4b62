#pragma once
// All of reel.

#include "reel/autograd/gradcheck.hpp"
#include "reel/autograd/observer.hpp"
#include "reel/autograd/record.hpp"
#include "reel/autograd/tape.hpp"
#include "reel/ops/derivatives.hpp"
#include "reel/ops/ops.hpp"
#include "reel/tensor/create.hpp"
#include "reel/tensor/random.hpp"
#include "reel/tensor/runtime.hpp"
#include "reel/tensor/tensor.hpp"
