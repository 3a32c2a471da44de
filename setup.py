"""Compile each kernel once per instruction level, with OpenMP where the compiler has it."""

import copy
import os
import shutil
import sysconfig
import tempfile
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

# The slowest to compile come first, so that parallel jobs finish together.
FAMILIES = ["pool", "sequence", "unpool", "resize", "pool_tables", "pool_lines", "vote"]
FAMILIES += ["pool_planes", "crop", "nearest"]
PLUMBING = ["_cache", "_shortcuts", "_plans.sparse"]  # which one instruction level serves
PLUMBING += [f"_kernels.{name}" for name in ("allocate", "machine", "parallel", "pool_join")]

# machine.pyx tests the CPU for exactly these features.
LEVELS = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64"):
    LEVELS["avx2"] = ["-mavx2", "-mf16c"]
    LEVELS["avx512"] = [*LEVELS["avx2"], "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]

FLAGS = [
    "-std=c++17",
    "-O3",
    "-g0",
    "-fvisibility=hidden",
    "-ffp-contract=off",  # a fused multiply-add would round differently between levels
    "-fno-trapping-math",  # this and the next let loops vectorise and change no result
    "-fno-wrapv",
    # Kernels specialise their own loops. These two spare GCC more copies, and Clang ignores them.
    "-fno-unswitch-loops",
    "--param=vect-epilogues-nomask=0",
]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
}

LINK_FLAGS = []
if os.environ.get("PYX_OPS_SANITIZE"):  # see .ci/sanitize
    LINK_FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    FLAGS += [*LINK_FLAGS, "-O1", "-g1"]
    DIRECTIVES["boundscheck"] = True


class BuildExtensions(build_ext):
    def finalize_options(self):
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extensions(self):
        if self.has_openmp():
            for extension in self.extensions:
                if extension.name.endswith(".parallel"):
                    extension.extra_compile_args.append("-fopenmp")
                    extension.extra_link_args.append("-fopenmp")
        else:
            self.warn("the compiler has no OpenMP: pyx_ops will run on one thread")
        super().build_extensions()

    def has_openmp(self):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.cpp")
            source.write_text("#include <omp.h>\nint probe() { return omp_get_max_threads(); }\n")
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_shared_object(
                    objects, "probe.so", folder, extra_postargs=["-fopenmp"], target_lang="c++"
                )
            except (CompileError, LinkError):
                return False
        return True


def translated(modules):
    described = [
        Extension(
            f"pyx_ops.{module}",
            [f"pyx_ops/{module.replace('.', '/')}.pyx"],
            language="c++",
            include_dirs=["pyx_ops/_kernels", numpy.get_include()],
            depends=[str(header) for header in Path("pyx_ops/_kernels").glob("*.h")],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
            extra_compile_args=list(FLAGS),
            extra_link_args=list(LINK_FLAGS),
        )
        for module in modules
    ]
    return cythonize(
        described, build_dir="build/cpp", compiler_directives=DIRECTIVES, nthreads=os.cpu_count()
    )


def at_level(kernel, level):
    """The same C++ as a module of another name. Its file is a copy, to get an object of its own."""
    source, built = Path(kernel.sources[0]), copy.deepcopy(kernel)
    built.name = f"{kernel.name}_{level}"
    built.sources = [str(shutil.copy2(source, source.with_stem(f"{source.stem}_{level}")))]
    built.define_macros.append((f"PyInit_{source.stem}", f"PyInit_{source.stem}_{level}"))
    built.extra_compile_args += LEVELS[level]
    return built


if __name__ == "__main__":  # Cython's worker processes may import this file
    kernels = translated(f"_kernels.{family}" for family in FAMILIES)
    setup(
        ext_modules=[
            *(at_level(kernel, level) for kernel in kernels for level in LEVELS),
            *translated(PLUMBING),
        ],
        cmdclass={"build_ext": BuildExtensions},
    )
