if(NNSL_PYTHON)
  add_subdirectory(python)
endif()
