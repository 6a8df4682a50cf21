/* The framing of the runtime's diagnostics protocol. */
#pragma once

#include "base/cursor.h"

#define IPC_MAGIC "DOTNET_IPC_V1"
#define IPC_SET_EVENT_PIPE 0x02
#define IPC_STOP_TRACING 0x01
#define IPC_COLLECT_TRACING_2 0x03
#define IPC_COLLECT_TRACING_4 0x05
#define IPC_SET_PROFILER 0x03
#define IPC_ATTACH_PROFILER 0x01
#define IPC_SET_PROCESS 0x04
#define IPC_PROCESS_INFO_2 0x04
#define IPC_SET_REPLY 0xff
#define IPC_REPLY_OK 0x00

struct ipc_header {
    char magic[sizeof(IPC_MAGIC)];
    uint16_t size; /* with this header */
    uint8_t command_set;
    uint8_t command;
    uint16_t reserved;
};

/* Reads the header of a reply. The body of an error is an HRESULT. */
static inline bool ipc_read_reply(struct cursor *reply, bool *succeeded)
{
    struct ipc_header header;

    cursor_copy(reply, &header, sizeof(header));
    *succeeded = header.command == IPC_REPLY_OK;
    return !memcmp(header.magic, IPC_MAGIC, sizeof(header.magic)) && header.command_set == IPC_SET_REPLY;
}
