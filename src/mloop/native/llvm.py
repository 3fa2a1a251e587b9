"""From LLVM's text to machine code in this process, by way of the user's cache. Slow to import."""

import threading
from functools import cache, lru_cache
from typing import Any

import llvmlite.binding as binding

from mloop.native.cache import cached

# LLVM's global context is not for several threads at once.
_LOCK = threading.Lock()
_OPTIONS = {"opt": 1, "reloc": "pic", "codemodel": "small", "jit": True}
# LLVM's own lists take twice as long, and give no quicker code for what is written here.
_PASSES = """sroa simplify_cfg always_inliner ipsccp global_dead_code_eliminate simplify_cfg
instruction_combine jump_threading simplify_cfg"""
# On x86, LLVM reserves nothing for the addresses of C functions. They fit in the page that this brings.
_WRITABLE = "\n@writable = global i64 1"


@cache
def _processor() -> tuple[str, str]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def _machine() -> Any:
    name, features = _processor()
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(name, features, **_OPTIONS)


# An engine takes over the machine that it is given, but compiling can keep one, which is slow to start.
_kept_machine = cache(_machine)


def _compile(text: str) -> bytes:
    machine, module = _kept_machine(), binding.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(1))
    passes = binding.create_new_module_pass_manager()
    for name in _PASSES.split():
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, builder)
    return bytes(machine.emit_object(module))


@lru_cache(32)
def load(text: str) -> Any:
    """Return an engine that has the module's code for as long as it is kept."""
    text += _WRITABLE
    with _LOCK:
        maker = binding.llvm_version_info, binding.get_process_triple(), _processor(), _OPTIONS, _PASSES
        code = cached(f"{maker} {text}", lambda: _compile(text))
        # LLVM's own memory manager may put code and its tables too far apart for 32-bit offsets.
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _machine(), use_lmm=True)
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return engine
