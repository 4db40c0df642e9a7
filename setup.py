"""Everything else is in pyproject.toml; the extension is described by build_ffi.py."""

import runpy

from setuptools import setup

ffi_build = runpy.run_path("build_ffi.py")
setup(cffi_modules=["build_ffi.py:ffi"], cmdclass={"build_ext": ffi_build["BuildWithBackends"]})
