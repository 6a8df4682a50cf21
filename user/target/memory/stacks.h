/* Where the stacks of a process's threads are. */
#pragma once

#include "target/memory/address_space.h"

/* Returns the number of threads. */
uint64_t stacks_claim(struct address_space *space);

/* As "thread 4242 (name)". The caller frees it. */
char *stack_name(const struct proc *proc, uint64_t tid);
