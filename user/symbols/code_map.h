/* What kind of code lies at an address of a running process, and for ReadyToRun code, which method. It keeps
 * the mapped images open, so it can still answer after the process has died or a file has been replaced. */
#pragma once

#include <limits.h>

#include "base/buffer.h"
#include "base/map.h"
#include "symbols/r2r.h"
#include "target/proc.h"

enum code_kind {
    CODE_NONE,      /* nothing executable is known there */
    CODE_GENERATED, /* by the JIT, or a stub */
    CODE_NATIVE,
    CODE_IMAGE,
};

/* A whole file, or one within a single-file application, which shares the descriptor of the whole. */
struct code_file {
    int fd; /* a handle for the file reader */
    uint64_t offset;
    uint64_t size; /* 0 for a whole file */
    bool tried;
    bool readable;
    struct r2r image;
    char name[NAME_MAX + 1];
    char *folder; /* with its last slash; NULL unless the map keeps all */
};

struct code_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    struct file_id file_id;
    enum code_kind kind;
    struct code_file *file;       /* of an image */
    struct code_file *other_file; /* of native code, or of the runtime's heaps, if the map keeps all */
};

struct code_map {
    struct proc proc;
    struct code_mapping *ranges; /* in order of address */
    size_t count;
    size_t capacity;
    struct map files; /* struct file_key -> struct code_file */
    size_t read_bytes;

    bool keeps_all;
    int root;
    int memory;
    /* Its JIT code and loader heaps, which under W^X are mapped from one file. */
    GROWING(struct code_mapping, runtime_heaps);
};

/* A process that cannot be read gives an empty map. With `keeps_all` it also keeps what source lines and
 * native frames are read from. */
void code_map_open(struct code_map *map, pid_t pid, bool keeps_all);
void code_map_close(struct code_map *map);

/* Reads the mappings again. False if the process has gone, in which case the map stays as it was. */
bool code_map_refresh(struct code_map *map);

/* NULL if nothing executable is known there. */
const struct code_mapping *code_map_find(const struct code_map *map, uint64_t address);
enum code_kind code_map_kind(const struct code_map *map, uint64_t address);

/* Copies code of an image from its file. What cannot be read stays as it is. */
void code_map_read(const struct code_map *map, uint64_t address, void *bytes, size_t size);

/* These two need a map that keeps all. The first returns how many bytes it read, and can read the runtime's
 * heaps after the process has died. The second is file_reader_copy_path in the process's root, or else in
 * this process's: check that the file is the right one. */
size_t code_map_read_memory(const struct code_map *map, uint64_t address, void *bytes, size_t size);
int code_map_copy_path(const struct code_map *map, const struct code_file *neighbour, const char *path,
                       uint64_t max_bytes);

/* NULL if the file is no assembly. */
const struct r2r *code_map_image(struct code_map *map, struct code_file *file);

struct image_method {
    struct r2r_method method;
    uint64_t address;
    struct code_file *file;
};

/* The caller frees `found->method`. */
bool code_map_method(struct code_map *map, uint64_t address, struct image_method *found);
