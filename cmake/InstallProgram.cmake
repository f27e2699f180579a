# install_program(TARGET) installs a program and its manual page.

function(install_manual_page target)
  # The program prints its own page, so it must be able to run here.
  if(NOT ASIO_RDMA_MANUAL_PAGES OR (CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR))
    return()
  endif()
  set(page ${CMAKE_CURRENT_BINARY_DIR}/${target}.1)
  add_custom_command(TARGET ${target} POST_BUILD COMMAND ${target} --manual > ${page} VERBATIM)
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endfunction()

function(install_program target)
  if(NOT ASIO_RDMA_INSTALL)
    return()
  endif()
  get_target_property(library_type asio_rdma TYPE)
  if(library_type STREQUAL "SHARED_LIBRARY")
    # The program finds the library wherever the prefix is moved.
    file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${libraries}")
  endif()
  install(TARGETS ${target})
  install_manual_page(${target})
endfunction()
