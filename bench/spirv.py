"""Reads the little of SPIR-V that the corpora and RADV's pipelines need."""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum

MAGIC = b"\x03\x02\x23\x07"
STAGES = {0: "vert", 4: "frag", 5: "comp", 6: "kernel"}
# The length that a descriptor array gets if it declares none.
RUNTIME_DESCRIPTORS = 1024
DIM_BUFFER, DIM_SUBPASS_DATA = 5, 6
LINKAGE_IMPORT = 1

Words = Sequence[int]
# "float", "sint" or "uint", and a number of components.
Slot = tuple[str, int]


class Op(IntEnum):
    NAME = 5
    LINE = 8
    ENTRY_POINT = 15
    CAPABILITY = 17
    TYPE_VOID = 19
    TYPE_INT = 21
    TYPE_VECTOR = 23
    TYPE_MATRIX = 24
    TYPE_IMAGE = 25
    TYPE_SAMPLER = 26
    TYPE_SAMPLED_IMAGE = 27
    TYPE_ARRAY = 28
    TYPE_RUNTIME_ARRAY = 29
    TYPE_STRUCT = 30
    TYPE_FUNCTION = 33
    CONSTANT = 43
    CONSTANT_NULL = 46
    SPEC_CONSTANT = 50
    FUNCTION = 54
    FUNCTION_END = 56
    VARIABLE = 59
    STORE = 62
    DECORATE = 71
    NO_LINE = 317
    TYPE_ACCELERATION_STRUCTURE = 5341


class Decoration(IntEnum):
    SPEC_ID = 1
    BUFFER_BLOCK = 3
    LOCATION = 30
    BINDING = 33
    SET = 34
    LINKAGE = 41


class Storage(IntEnum):
    UNIFORM_CONSTANT = 0
    INPUT = 1
    OUTPUT = 3
    WORKGROUP = 4
    STORAGE_BUFFER = 12


class Descriptor(IntEnum):
    """VkDescriptorType."""

    SAMPLER = 0
    COMBINED_IMAGE_SAMPLER = 1
    SAMPLED_IMAGE = 2
    STORAGE_IMAGE = 3
    UNIFORM_TEXEL_BUFFER = 4
    STORAGE_TEXEL_BUFFER = 5
    UNIFORM_BUFFER = 6
    STORAGE_BUFFER = 7
    INPUT_ATTACHMENT = 10
    ACCELERATION_STRUCTURE = 1000150000


def instructions(data: bytes) -> Iterator[tuple[int, Words]]:
    """Each opcode, with its operands."""
    words, at = array("I", data), 5
    while at < len(words) and (count := words[at] >> 16):
        yield words[at] & 0xFFFF, words[at + 1 : at + count]
        at += count


def rewrite(data: bytes, edit: Callable[[int, Words], Words | None]) -> bytes:
    """The module with the operands that `edit` gives for each instruction; None drops it."""
    out = array("I", data[:20])
    for opcode, operands in instructions(data):
        if (edited := edit(opcode, operands)) is not None:
            out.extend([opcode | (len(edited) + 1) << 16, *edited])
    return out.tobytes()


def string(words: Words) -> str:
    return array("I", words).tobytes().split(b"\0")[0].decode()


def carve(blob: bytes) -> list[bytes]:
    """The distinct modules that a binary has inside, in order."""
    found: dict[bytes, None] = {}
    for match in re.finditer(re.escape(MAGIC) + rb"\x00[\x00-\x06]\x01\x00", blob):
        tail = blob[match.start() : match.start() + (4 << 20)]
        at, end, is_between = 5, 0, False
        for opcode, operands in instructions(tail[: len(tail) & ~3]):
            if is_between and opcode not in (Op.LINE, Op.NO_LINE, Op.FUNCTION):
                break
            at += 1 + len(operands)
            is_between = opcode == Op.FUNCTION_END or (is_between and opcode != Op.FUNCTION)
            end = at if opcode == Op.FUNCTION_END else end
        if end:
            found[tail[: 4 * end]] = None
    return list(found)


class Module:
    """What a module declares before its first function."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.stage: str | None = None
        self.entries: list[str] = []
        self.imports: list[str] = []
        self.capabilities: set[int] = set()
        self.nulls: set[int] = set()
        self.names: dict[int, str] = {}
        self.constants: dict[int, int] = {}
        # Each type's opcode and operands.
        self.types: dict[int, Words] = {}
        # The id, the storage class and the type that is pointed to.
        self.variables: list[tuple[int, int, int]] = []
        # By kind, and then by target.
        self.decorations: dict[int, dict[int, int]] = {kind: {} for kind in Decoration}
        for opcode, operands in instructions(data):
            if opcode == Op.FUNCTION:
                break
            self._declare(opcode, operands)

    def _declare(self, opcode: int, operands: Words) -> None:
        match opcode:
            case Op.NAME:
                self.names[operands[0]] = string(operands[1:])
            case Op.ENTRY_POINT:
                self.stage = self.stage or STAGES.get(operands[0])
                self.entries.append(string(operands[2:]))
            case Op.CAPABILITY:
                self.capabilities.add(operands[0])
            case Op.DECORATE if operands[1] == Decoration.LINKAGE and operands[-1] == LINKAGE_IMPORT:
                self.imports.append(string(operands[2:]))
            case Op.DECORATE if operands[1] in self.decorations:
                self.decorations[operands[1]][operands[0]] = operands[-1]
            case Op.CONSTANT_NULL:
                self.nulls.add(operands[1])
            case Op.CONSTANT | Op.SPEC_CONSTANT:
                self.constants[operands[1]] = operands[2]
            case Op.VARIABLE:
                self.variables.append((operands[1], operands[2], self.types[operands[0]][2]))
            case _ if Op.TYPE_VOID <= opcode <= Op.TYPE_FUNCTION or opcode == Op.TYPE_ACCELERATION_STRUCTURE:
                self.types[operands[0]] = (opcode, *operands[1:])

    def spec_ids(self) -> dict[str, int]:
        """Of the specialisation constants that have a name."""
        ids = self.decorations[Decoration.SPEC_ID]
        return {self.names[target]: spec_id for target, spec_id in ids.items() if target in self.names}

    def bindings(self) -> dict[tuple[int, int], list[tuple[Descriptor, int]]]:
        """For each set and binding, the type and the count of the resources that are there."""
        found: dict[tuple[int, int], list[tuple[Descriptor, int]]] = {}
        for variable, storage, type_id in self.variables:
            if (binding := self.decorations[Decoration.BINDING].get(variable)) is None:
                continue
            count = 1
            while (outer := self.types[type_id])[0] in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY):
                length = self.constants.get(outer[2]) if outer[0] == Op.TYPE_ARRAY else None
                count, type_id = count * (length or RUNTIME_DESCRIPTORS), outer[1]
            place = self.decorations[Decoration.SET].get(variable, 0), binding
            found.setdefault(place, []).append((self._descriptor(storage, type_id), count))
        return found

    def _descriptor(self, storage: int, type_id: int) -> Descriptor:
        if storage != Storage.UNIFORM_CONSTANT:
            is_storage = storage == Storage.STORAGE_BUFFER or type_id in self.decorations[Decoration.BUFFER_BLOCK]
            return Descriptor.STORAGE_BUFFER if is_storage else Descriptor.UNIFORM_BUFFER
        match self.types[type_id]:
            case [Op.TYPE_SAMPLER]:
                return Descriptor.SAMPLER
            case [Op.TYPE_SAMPLED_IMAGE, image]:
                is_buffer = self.types[image][2] == DIM_BUFFER
                return Descriptor.UNIFORM_TEXEL_BUFFER if is_buffer else Descriptor.COMBINED_IMAGE_SAMPLER
            case [Op.TYPE_IMAGE, _, dim, *_] if dim == DIM_SUBPASS_DATA:
                return Descriptor.INPUT_ATTACHMENT
            case [Op.TYPE_IMAGE, _, dim, _, _, _, 2, *_]:
                return Descriptor.STORAGE_TEXEL_BUFFER if dim == DIM_BUFFER else Descriptor.STORAGE_IMAGE
            case [Op.TYPE_IMAGE, _, dim, *_]:
                return Descriptor.UNIFORM_TEXEL_BUFFER if dim == DIM_BUFFER else Descriptor.SAMPLED_IMAGE
        return Descriptor.ACCELERATION_STRUCTURE

    def _slots(self, type_id: int) -> list[Slot]:
        """One for each location that a value of the type takes."""
        match self.types[type_id]:
            case [Op.TYPE_STRUCT, *members]:
                return [slot for member in members for slot in self._slots(member)]
            case [Op.TYPE_ARRAY, element, length]:
                return self._slots(element) * self.constants.get(length, 1)
            case [Op.TYPE_MATRIX, column, columns]:
                return self._slots(column) * columns
            case [Op.TYPE_VECTOR, component, components]:
                return [(self._slots(component)[0][0], components)]
            case [Op.TYPE_INT, _, is_signed]:
                return [("sint" if is_signed else "uint", 1)]
        return [("float", 1)]

    def interface(self, wanted: Storage) -> dict[int, Slot]:
        """The inputs or the outputs, by location."""
        locations = self.decorations[Decoration.LOCATION]
        return {
            location: slot
            for variable, storage, type_id in self.variables
            if storage == wanted and variable in locations
            for location, slot in enumerate(self._slots(type_id), locations[variable])
        }
