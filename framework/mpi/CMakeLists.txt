set(MPI_CXX_SKIP_MPICXX ON)  # Only the C interface is used.
find_package(MPI REQUIRED COMPONENTS CXX)

add_library(reel_mpi world.cpp)
add_library(reel::mpi ALIAS reel_mpi)
set_target_properties(reel_mpi PROPERTIES EXPORT_NAME mpi)
target_link_libraries(reel_mpi PUBLIC reel PRIVATE MPI::MPI_CXX fmt::fmt)
