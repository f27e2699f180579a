# Lets cpack make one .deb of all that is installed.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME asio-rdma)
set(CPACK_PACKAGE_CONTACT "asio_rdma <asio_rdma@example.invalid>")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/DebianLayout.cmake)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"A C++20 library with its headers, and programs that check and measure a link.
rdma_server and rdma_client are called asio_rdma_server and asio_rdma_client
here, since rdmacm-utils has those names.")

# dpkg-shlibdeps adds what the programs link. It cannot see rdma-core, which is opened at first use.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
string(REGEX MATCH "^[0-9]+\\.[0-9]+" boost_release ${Boost_VERSION})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libboost${boost_release}-dev, libibverbs1 (>= ${least_rdma_core}), librdmacm1 (>= ${least_rdma_core})")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ibverbs-providers)
# For a shared library, this also has ldconfig run.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ${BUILD_SHARED_LIBS})

include(CPack)
