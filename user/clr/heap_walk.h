/* Numbers in the events of a walk of the heap. */
#pragma once

/* GCRootKind */
enum {
    WALKED_ROOT_STACK,
    WALKED_ROOT_FINALIZER,
    WALKED_ROOT_HANDLE,
};

/* A type with more fields that refer to objects gets no names for them. */
#define MAX_REFERENCE_FIELDS 4096
/* In an EdgeField: the GC gives an object of an unloadable type a first reference that is in no field. */
#define FIELD_LOADER_ALLOCATOR 0xfffe
