# The vector loops: one set of sources, compiled for each instruction set. tensor/kernels/launch.cpp picks one at run
# time, and asks the processor for the features that are turned on here.
reel_find(Eigen3 3.4)

set(REEL_INSTRUCTION_SETS baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND REEL_INSTRUCTION_SETS avx2 avx512)
  set(flags_baseline -march=x86-64)
  set(flags_avx2 ${flags_baseline} -mavx2 -mfma -mbmi2)
  set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512)
  list(APPEND flags_avx512 -mavx512bf16)  # Only its intrinsics emit it, and they run only if has_fast_bf16().
endif()

file(GLOB simd_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tensor/kernels/simd/*.cpp)
foreach(set IN LISTS REEL_INSTRUCTION_SETS)
  list(FIND REEL_INSTRUCTION_SETS ${set} number)
  add_library(reel_${set} OBJECT ${simd_sources})
  target_include_directories(reel_${set} PRIVATE ${REEL_INCLUDE_DIR})
  target_link_libraries(reel_${set} PRIVATE Eigen3::Eigen)
  # Each build has namespaces of its own, Eigen's too, so the linker cannot swap in another's copy of a function, or
  # the application's.
  target_compile_definitions(reel_${set} PRIVATE
                             REEL_ISA=${set} REEL_ISA_NUMBER=${number} Eigen=reel_eigen_${set} EIGEN_NO_DEBUG)
  # Optimised whatever the build type: the loops are useless unless they are inlined.
  target_compile_options(reel_${set} PRIVATE ${flags_${set}} -O2 -fno-math-errno -Wno-psabi)
  target_sources(reel PRIVATE $<TARGET_OBJECTS:reel_${set}>)
endforeach()
