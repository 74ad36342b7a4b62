# Each source file here and in lessons/ is one program of the same name.
file(GLOB programs CONFIGURE_DEPENDS *.cpp lessons/*.cpp)
if(NOT REEL_DATASETS)
  message(STATUS "reel: the examples and the command need REEL_DATASETS, and are left out")
  return()
endif()
foreach(source IN LISTS programs)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE reel::reel)
endforeach()

# The reel command. Its files are compiled together, since they all need the same large headers, and lightly
# optimised, since its time is spent in the library.
find_package(cxxopts REQUIRED)
find_package(ZLIB REQUIRED)
file(GLOB command_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(reel_cli ${command_sources})
set_target_properties(reel_cli PROPERTIES OUTPUT_NAME reel UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_definitions(reel_cli PRIVATE CXXOPTS_NO_REGEX REEL_VERSION="${PROJECT_VERSION}")
target_compile_options(reel_cli PRIVATE $<$<CONFIG:Release>:-Og>)
target_link_libraries(reel_cli PRIVATE reel::reel cxxopts::cxxopts fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB)
