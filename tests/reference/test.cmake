# The training runs describe their models as the reel command's files do, and need the dataset readers.
if(REEL_DATASETS)
  target_sources(reference_test PRIVATE ${PROJECT_SOURCE_DIR}/examples/cli/layers.cpp)
else()
  set_source_files_properties(reference/training_test.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
