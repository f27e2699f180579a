"""The Conan 2 recipe of the library. The programs are not part of it."""

import re
from pathlib import Path
from typing import Any, ClassVar

from conan import ConanFile
from conan.errors import ConanException, ConanInvalidConfiguration
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, CMakeDeps, CMakeToolchain, cmake_layout
from conan.tools.files import copy, load, rmdir
from conan.tools.system.package_manager import Apt, Dnf, Yum, Zypper


class AsioRdma(ConanFile):
    name = "asio_rdma"
    description = "RDMA for Boost.Asio programs"
    license = "BSL-1.0"
    topics = ("rdma", "asio", "roce", "iwarp", "networking")
    package_type = "library"
    # Conan replaces settings and options with objects of its own.
    settings: Any = ("os", "arch", "compiler", "build_type")
    options: ClassVar[Any] = {
        "shared": [True, False],
        "standalone": [True, False],
        "system_asio": [True, False],
        "system_boost": [True, False],
    }
    default_options: ClassVar[dict[str, bool]] = dict.fromkeys(options, False)

    def set_version(self) -> None:
        project = load(self, Path(self.recipe_folder).parent / "CMakeLists.txt")
        found = re.search(r"project\(asio_rdma VERSION ([0-9.]+)", project)
        if found is None:
            raise ConanException("CMakeLists.txt names no version")
        self.version = found[1]

    def export_sources(self) -> None:
        root = Path(self.recipe_folder).parent
        for pattern in ("CMakeLists.txt", "LICENSE", "cmake/*", "include/*", "src/*"):
            copy(self, pattern, root, self.export_sources_folder, excludes="build/*")

    def requirements(self) -> None:
        # The library and its user share Asio's objects, so each Asio gets its own binary.
        shared = {"transitive_headers": True, "libs": False, "package_id_mode": "full_version_mode"}
        standalone = self.options.get_safe("standalone")
        if standalone and not self.options.get_safe("system_asio"):
            self.requires("asio/[>=1.26.0 <2]", **shared)
        if self.options.get_safe("system_boost"):
            return
        if standalone:
            self.requires("boost/[>=1.74.0 <2]", libs=False, visible=False)
        else:
            self.requires("boost/[>=1.81.0 <2]", **shared)

    def system_requirements(self) -> None:
        # libibverbs loads the drivers that were installed with it, so it must be the system's.
        Apt(self).install(["librdmacm-dev", "libibverbs-dev"])
        for tool in (Dnf, Yum, Zypper):
            tool(self).install(["rdma-core-devel"])

    def validate(self) -> None:
        if self.settings.get_safe("os") != "Linux":
            raise ConanInvalidConfiguration("asio_rdma needs Linux")
        check_min_cppstd(self, 20)

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        CMakeDeps(self).generate()
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables["BUILD_TESTING"] = False
        toolchain.cache_variables["ASIO_RDMA_BUILD_PROGRAMS"] = False
        toolchain.cache_variables["ASIO_RDMA_STANDALONE"] = bool(self.options.standalone)
        if "asio" in self.dependencies:
            folder = self.dependencies["asio"].cpp_info.includedirs[0]
            toolchain.cache_variables["StandaloneAsio_INCLUDE_DIR"] = folder
        toolchain.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        package = Path(self.package_folder)
        CMake(self).install()
        copy(self, "LICENSE", self.source_folder, package / "licenses")
        # Conan writes these for each user, from package_info.
        rmdir(self, package / "lib" / "cmake")
        rmdir(self, package / "lib" / "pkgconfig")

    def package_info(self) -> None:
        self.cpp_info.libs = ["asio_rdma"]
        self.cpp_info.system_libs = ["pthread", "dl"]
        if self.options.get_safe("standalone"):
            self.cpp_info.defines = ["ASIO_RDMA_STANDALONE"]
        elif not self.options.get_safe("system_boost"):
            self.cpp_info.requires = ["boost::headers"]
