cpdef empty(layout, Py_ssize_t rows=*)
