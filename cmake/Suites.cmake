# add_suite(NAME PROGRAM [ARGUMENT...] [ON PLACE...] [LABELS LABEL...] [SEAM] [ENVIRONMENT NAME=VALUE...]
#           [NEEDS TARGET...] [PACKAGES GROUP...] [SECONDS N] [LOCK RESOURCE])
#
# Registers a suite with ctest, as the test NAME.PLACE for each place. PROGRAM is a target, or a script's
# path from the current source folder.
#   ON           rxe and siw (the default) are guests with that device; host is this machine.
#                tcp is this machine with every socket on TCP, and without the cases marked only_rdma.
#   LABELS       The place is a label too.
#   SEAM         Preloads libseam.so.
#   NEEDS        Other targets that the suite runs. The target NAME_suite builds them and PROGRAM.
#   PACKAGES     Groups of scripts/lib/packages.sh, without which the suite is skipped.
#   SECONDS      About how long it takes, so that the long suites start first.
#   LOCK         Suites that name the same resource never run at once.
function(add_suite name program)
  cmake_parse_arguments(PARSE_ARGV 2 suite SEAM "SECONDS;LOCK" "ON;LABELS;ENVIRONMENT;NEEDS;PACKAGES")
  if(TARGET ${program})
    list(APPEND suite_NEEDS ${program})
    set(program ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${program}>)
  else()
    cmake_path(ABSOLUTE_PATH program NORMALIZE)
  endif()
  if(suite_SEAM)
    list(APPEND suite_NEEDS seam)
    list(APPEND suite_ENVIRONMENT LD_PRELOAD=$<TARGET_FILE:seam>)
  endif()
  if(NOT DEFINED suite_ON)
    set(suite_ON rxe siw)
  endif()
  if(NOT suite_SECONDS)
    set(suite_SECONDS 10)
  endif()
  list(JOIN suite_PACKAGES "," packages)

  foreach(place IN LISTS suite_ON)
    # The environment is part of the command, since a guest outlives the test that started it.
    add_test(NAME ${name}.${place} WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
      COMMAND ${PROJECT_SOURCE_DIR}/test/bed/run-suite.sh --packages=${packages} ${place}
        env ${suite_ENVIRONMENT} ${program} ${suite_UNPARSED_ARGUMENTS})
    set_tests_properties(${name}.${place} PROPERTIES LABELS "${place};${suite_LABELS}"
      COST ${suite_SECONDS} RESOURCE_LOCK "${suite_LOCK}" SKIP_RETURN_CODE 77 TIMEOUT 1800)
  endforeach()

  if(NOT TARGET ${name}_suite)
    add_custom_target(${name}_suite)
  endif()
  if(suite_NEEDS)
    add_dependencies(${name}_suite ${suite_NEEDS})
  endif()
endfunction()
