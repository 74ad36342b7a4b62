set_tests_properties(browser PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped, because chromium")
