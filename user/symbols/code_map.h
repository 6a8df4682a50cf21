/* What kind of code lies at an address of a running process, and for ReadyToRun code, which method. It keeps
 * the mapped images open, so it can still answer after the process has died or a file has been replaced. */
#pragma once

#include "base/map.h"
#include "symbols/r2r.h"
#include "target/proc.h"

enum code_kind {
    CODE_NONE,      /* nothing executable is known there */
    CODE_GENERATED, /* by the JIT, or a stub */
    CODE_NATIVE,
    CODE_IMAGE,
};

struct code_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    struct file_id file_id;
    enum code_kind kind;
    struct mapped_file *file;
};

struct code_map {
    struct proc proc;
    struct code_mapping *ranges; /* in order of address */
    size_t count;
    size_t capacity;
    struct map files; /* struct file_key -> struct mapped_file */
    size_t read_bytes;
};

/* A process that cannot be read gives an empty map. */
void code_map_open(struct code_map *map, pid_t pid);
void code_map_close(struct code_map *map);

/* Reads the mappings again. False if the process has gone, in which case the map stays as it was. */
bool code_map_refresh(struct code_map *map);

/* NULL if nothing executable is known there. */
const struct code_mapping *code_map_find(const struct code_map *map, uint64_t address);
enum code_kind code_map_kind(const struct code_map *map, uint64_t address);

/* Copies code of an image from its file. What cannot be read stays as it is. */
void code_map_read(const struct code_map *map, uint64_t address, void *bytes, size_t size);

struct image_method {
    struct r2r_method method;
    uint64_t address;
    const char *file_name;
};

/* The caller frees `found->method`. */
bool code_map_method(struct code_map *map, uint64_t address, struct image_method *found);
