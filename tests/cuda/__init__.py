"""Running the GPU back end in tests: on a device, or on the CPU through a stand-in for CuPy."""
