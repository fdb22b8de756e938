"""The numba type of `get_substruct`'s result: a pair of the parent struct and a copy's index."""

from typing import Any

from numba.core import cgutils, types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import Signature, infer_getattr, signature
from numba.extending import lower_builtin, models, register_model

from regretlab.core.compiler.ir_utils import Builder, Context, Value, Values, make_array_view
from regretlab.core.compiler.simd import register_typer
from regretlab.core.compiler.struct_type import FieldTemplate, StructType, assign_array_field
from regretlab.core.functions import register_compiler_module
from regretlab.core.substruct import PER_COPY_PREFIX, SHARED_PREFIX, get_substruct

register_compiler_module()


class SubstructType(types.Type):
    def __init__(self, parent: StructType | SubstructType) -> None:
        self.parent = parent
        super().__init__(f"Copy_of_{parent}")

    def get_parent_name(self, name: str) -> str:
        """Return the name of the parent's field that stores the field `name`."""
        candidates = (PER_COPY_PREFIX + name, SHARED_PREFIX + name)
        return next((n for n in candidates if self.parent.get_field_type(n) is not None), name)

    def is_per_copy(self, name: str) -> bool:
        return self.get_parent_name(name) == PER_COPY_PREFIX + name

    def get_field_type(self, name: str) -> Any:
        """Return the field's numba type, or None if there is no such field."""
        stored = self.parent.get_field_type(self.get_parent_name(name))
        if not self.is_per_copy(name):
            return stored
        return stored.copy(ndim=stored.ndim - 1) if stored.ndim > 1 else stored.dtype


@register_model(SubstructType)
class _SubstructModel(models.StructModel):
    def __init__(self, manager: Any, struct: SubstructType) -> None:
        super().__init__(manager, struct, [("parent", struct.parent), ("index", types.int64)])


@infer_getattr
class _SubstructFieldTemplate(FieldTemplate):
    key = SubstructType


def _get_from_parent(context: Context, builder: Builder, struct: Any, s: Value, name: str) -> Value:
    parent, name = builder.extract_value(s, 0), struct.get_parent_name(name)
    return context.get_getattr(struct.parent, name)(context, builder, struct.parent, parent, name)


def _get_row(context: Context, builder: Builder, struct: Any, s: Value, name: str) -> Any:
    """Emit the (data pointer, shape, strides) of the copy's row of a per-copy field."""
    rows = _get_from_parent(context, builder, struct, s, name)
    array = context.make_helper(builder, struct.parent.get_field_type(PER_COPY_PREFIX + name), rows)
    shape, strides = (cgutils.unpack_tuple(builder, t) for t in (array.shape, array.strides))
    offset = builder.mul(builder.extract_value(s, 1), strides[0])
    start = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [offset])
    return builder.bitcast(start, array.data.type), shape[1:], strides[1:]


@lower_getattr_generic(SubstructType)
def _get_field(context: Context, builder: Builder, struct: Any, s: Value, name: str) -> Value:
    if not struct.is_per_copy(name):
        return _get_from_parent(context, builder, struct, s, name)
    data, shape, strides = _get_row(context, builder, struct, s, name)
    if not shape:
        return builder.load(data)
    return make_array_view(context, builder, struct.get_field_type(name), data, shape, strides)


@lower_setattr_generic(SubstructType)
def _set_field(context: Context, builder: Builder, sig: Signature, args: Values, name: str) -> None:
    (struct, value_type), (s, value) = sig.args, args
    if isinstance(field_type := struct.get_field_type(name), types.Array):
        assign_array_field(context, builder, sig, args, name)
    elif struct.is_per_copy(name):
        data = _get_row(context, builder, struct, s, name)[0]
        builder.store(context.cast(builder, value, value_type, field_type), data)
    else:
        parent_signature = types.none(struct.parent, value_type)
        set_in_parent = context.get_setattr(struct.get_parent_name(name), parent_signature)
        set_in_parent(builder, [builder.extract_value(s, 0), value])


register_typer(get_substruct, lambda s, index: signature(SubstructType(s), s, types.int64))


@lower_builtin(get_substruct, types.Any, types.Integer)
def _lower_get_substruct(context: Context, builder: Builder, sig: Signature, args: Values) -> Value:
    return cgutils.make_anonymous_struct(builder, args, context.get_value_type(sig.return_type))
