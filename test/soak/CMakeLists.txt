add_test_program(soak ${CMAKE_CURRENT_SOURCE_DIR})
