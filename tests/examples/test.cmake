if(TARGET lesson_1)
  get_directory_property(example_programs DIRECTORY ${PROJECT_SOURCE_DIR}/examples BUILDSYSTEM_TARGETS)
  add_dependencies(examples_test ${example_programs})
  # On the one file that needs it, so that the precompiled header still fits the others.
  set_source_files_properties(examples/programs.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                              COMPILE_DEFINITIONS REEL_PROGRAM_DIR="$<TARGET_FILE_DIR:lesson_1>")
else()
  set_target_properties(examples_test PROPERTIES EXCLUDE_FROM_ALL ON)
  set_tests_properties(examples PROPERTIES DISABLED ON)
endif()
