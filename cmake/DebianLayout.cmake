# Run by cpack: rearranges the installed files as a Debian system needs them.

if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})

# rdmacm-utils owns these two names. They stay available to whoever puts the folder on the PATH.
foreach(program rdma_server rdma_client)
  if(EXISTS ${prefix}/bin/${program})
    file(MAKE_DIRECTORY ${prefix}/libexec/asio_rdma)
    file(RENAME ${prefix}/bin/${program} ${prefix}/libexec/asio_rdma/${program})
    file(CREATE_LINK ../libexec/asio_rdma/${program} ${prefix}/bin/asio_${program} SYMBOLIC)
  endif()
endforeach()

# The pages' examples must start our programs, not rdma-core's.
function(use_debian_names variable)
  string(REGEX REPLACE "rdma_(server|client)" "asio_\\0" text "${${variable}}")
  string(REGEX REPLACE "RDMA_(SERVER|CLIENT)" "ASIO_\\0" text "${text}")
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

set(manual ${prefix}/share/man/man1)
file(GLOB pages RELATIVE ${manual} ${manual}/*.1)
foreach(page IN LISTS pages)
  file(READ ${manual}/${page} text)
  file(REMOVE ${manual}/${page})
  use_debian_names(page)
  use_debian_names(text)
  file(WRITE ${manual}/${page} "${text}")
  execute_process(COMMAND gzip --best --no-name ${manual}/${page} COMMAND_ERROR_IS_FATAL ANY)
endforeach()

configure_file(${CPACK_RESOURCE_FILE_LICENSE} ${prefix}/share/doc/${CPACK_PACKAGE_NAME}/copyright
  COPYONLY NO_SOURCE_PERMISSIONS)
