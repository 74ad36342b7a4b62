# The tests write gzip, zip and JPEG files of their own.
find_package(ZLIB REQUIRED)
target_link_libraries(datasets_test PRIVATE ZLIB::ZLIB PkgConfig::LIBZIP PkgConfig::STB)
