"""Links a kernel and its helpers into one LLVM module, and substitutes compile-time constants.

numba would optimize and compile each helper again at every level of the call graph. Built-in
helpers are always inlined, so they stay unoptimized IR until the outermost kernel links them.
Constants are substituted only then, so all variants of a kernel reuse the helpers' type inference.
"""

from typing import Any, ClassVar

from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from regretlab.core.compiler.ir_utils import I64, Builder, Context, Value
from regretlab.core.functions import register_compiler_module
from regretlab.core.struct import CompileTimeConstants

register_compiler_module()

_STUB_PREFIX, _STUB_TYPE = "regretlab.constant.", ir.FunctionType(I64, [I64])


class _KernelLibrary(JITCodeLibrary):
    """The code of an outermost kernel."""

    constants: CompileTimeConstants = ()

    def _optimize_final_module(self) -> None:
        """Define each stub of `specialize_integer` to return its constant, or else its argument."""
        final_module, constants = self._final_module, dict(self.constants)
        names = [f.name for f in final_module.functions if f.name.startswith(_STUB_PREFIX)]
        stub_module = self.create_ir_module("constants")
        for name in names:
            stub = ir.Function(stub_module, _STUB_TYPE, name)
            stub.attributes.add("alwaysinline")
            value = constants.get(name.removeprefix(_STUB_PREFIX))
            builder = ir.IRBuilder(stub.append_basic_block())
            builder.ret(stub.args[0] if value is None else I64(value))
        self.add_ir_module(stub_module)
        for name in names:
            final_module.get_function(name).linkage = "internal"
        super()._optimize_final_module()


class _HelperLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        """Keep the IR for callers to link, and generate no machine code for this library."""
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),
        ):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


class KernelCompiler(Compiler):
    """numba's default pipeline, emitting into a `library_class`."""

    library_class: ClassVar[type[_KernelLibrary]] = _KernelLibrary
    constants: ClassVar[CompileTimeConstants] = ()

    def compile_extra(self, function: Any) -> Any:
        library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library, library.constants = library, self.constants
        library.enable_object_caching()
        return super().compile_extra(function)


class HelperCompiler(KernelCompiler):
    """Compiles a function that only other kernels can call."""

    library_class = _HelperLibrary


def specialize_compiler(constants: CompileTimeConstants) -> type[KernelCompiler]:
    """Return a compiler that substitutes `constants` in a kernel and in all its helpers."""
    return type("KernelCompiler", (KernelCompiler,), {"constants": constants})


def specialize_integer(context: Context, builder: Builder, name: str, value: Value) -> Value:
    """Emit the outermost kernel's constant for `name`, or `value` if that kernel has none."""
    if not isinstance(context.active_code_library, _KernelLibrary):
        return value
    stub = cgutils.get_or_insert_function(builder.module, _STUB_TYPE, _STUB_PREFIX + name)
    stub.attributes.add("readnone")
    stub.attributes.add("nounwind")
    return builder.call(stub, [value])
