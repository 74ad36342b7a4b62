# A project of your own: copy this folder anywhere.
#   With reel installed:  cmake -B build
#   Without:              cmake -B build -DREEL_GIT_URL=<reel's git URL>
# Then:                   cmake --build build --parallel && build/starter
cmake_minimum_required(VERSION 3.21)
project(starter LANGUAGES CXX)

set(REEL_GIT_URL "" CACHE STRING "Fetch reel from here and build it, instead of using an installed one")
set(REEL_GIT_TAG main CACHE STRING "The branch, tag or commit to fetch")

if(REEL_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(reel GIT_REPOSITORY ${REEL_GIT_URL} GIT_TAG ${REEL_GIT_TAG})
  FetchContent_MakeAvailable(reel)
else()
  find_package(reel 0.1 REQUIRED)
endif()

add_executable(starter main.cpp)
target_link_libraries(starter PRIVATE reel::reel)
