# The scalar loops see millions of elements, under an emulator too.
set_source_files_properties(contracts/scalar_loops.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
