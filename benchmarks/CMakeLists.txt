# reel's worker for ./run bench. It spells the ops through the table of the reference tests.
add_executable(reel_bench worker/main.cpp worker/models.cpp worker/ops.cpp worker/peak.cpp
               ${PROJECT_SOURCE_DIR}/tests/reference/calls.cpp)
target_include_directories(reel_bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(reel_bench PRIVATE reel::reel nlohmann_json::nlohmann_json Threads::Threads)
target_compile_definitions(reel_bench PRIVATE
                           REEL_VERSION="${PROJECT_VERSION}" REEL_BENCH_CASES="${PROJECT_BINARY_DIR}/bench/cases.json")
set_source_files_properties(worker/peak.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
# One unit reads the JSON library once.
set_target_properties(reel_bench PROPERTIES UNITY_BUILD ON)
