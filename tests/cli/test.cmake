if(TARGET reel_cli)
  add_dependencies(cli_test reel_cli)
  # On the one file that needs it, so that the precompiled header still fits the others.
  set_source_files_properties(cli/process.cpp PROPERTIES COMPILE_DEFINITIONS REEL_COMMAND="$<TARGET_FILE:reel_cli>"
                                                         SKIP_PRECOMPILE_HEADERS ON)
else()
  set_target_properties(cli_test PROPERTIES EXCLUDE_FROM_ALL ON)
  set_tests_properties(cli PROPERTIES DISABLED ON)
endif()
