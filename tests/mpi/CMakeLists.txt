# These programs run under mpiexec, so the script `run` is the test.
find_package(MPI REQUIRED COMPONENTS CXX)

add_executable(mpi_ranks ranks.cpp)
target_link_libraries(mpi_ranks PRIVATE reel::mpi reel_test_support)
target_precompile_headers(mpi_ranks REUSE_FROM reel_test_support)
set_target_properties(mpi_ranks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME mpi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run
         ${MPIEXEC_EXECUTABLE} $<TARGET_FILE:mpi_ranks> $<TARGET_FILE:reel_cli> $<TARGET_FILE:mnist_mpi>)
set_tests_properties(mpi PROPERTIES LABELS mpi PROCESSORS 2)
