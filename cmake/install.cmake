# What `cmake --install` and `cpack` deliver.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/shardlens)

install(TARGETS shardlens EXPORT shardlens INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(shardlens_uses_lto)
  # Another version of GCC would find this one's intermediate code in the archive, and refuse it.
  install(CODE "
    set(folder \"${CMAKE_INSTALL_LIBDIR}\")
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    execute_process(COMMAND \"${CMAKE_OBJCOPY}\" -R .gnu.lto_* -R .gnu.debuglto_*
                            \"\$ENV{DESTDIR}\${folder}/$<TARGET_FILE_NAME:shardlens>\"
                    COMMAND_ERROR_IS_FATAL ANY)")
endif()
install(CODE "set(SHARDLENS_SOURCE \"${PROJECT_SOURCE_DIR}\")
              set(SHARDLENS_INCLUDEDIR \"${CMAKE_INSTALL_INCLUDEDIR}\")")
install(SCRIPT cmake/install_headers.cmake)

install(EXPORT shardlens NAMESPACE shardlens:: FILE shardlens-targets.cmake
        DESTINATION ${package_folder})
configure_file(cmake/shardlens-config.cmake.in shardlens-config.cmake @ONLY)
write_basic_package_version_file(shardlens-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/libraries.cmake ${PROJECT_BINARY_DIR}/shardlens-config.cmake
              ${PROJECT_BINARY_DIR}/shardlens-config-version.cmake
        DESTINATION ${package_folder})

if(NOT TARGET shardlens_cli)
  return()
endif()

install(TARGETS shardlens_cli)
install(DIRECTORY schemas samples DESTINATION ${CMAKE_INSTALL_DATADIR}/shardlens)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(FILES packaging/completion.bash RENAME shardlens
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "shardlens" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Infers, explains and verifies how tensors are laid out over a mesh of devices.")
# For linking the library; the program needs nothing of them.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libminizip-dev, zlib1g-dev, libpugixml-dev, libutf8proc-dev")
if(SHARDLENS_WITH_ONNX)
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS ", libprotobuf-dev")
endif()
include(CPack)
