/* Usage: name-addresses PID. Names each hexadecimal address on standard input by the image reader alone. */
#include <stdlib.h>

#include "base/json.h"
#include "symbols/code_map.h"

int main(int argc, char **argv)
{
    struct code_map map;
    char text[32];

    code_map_open(&map, argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0, false);
    while (fgets(text, sizeof(text), stdin)) {
        struct json_object *line = json_line("method");
        struct image_method found;

        if (code_map_method(&map, strtoull(text, NULL, 16), &found)) {
            json_put_text(line, "owner", found.method.owner);
            json_put_text(line, "name", found.method.name);
            json_put_count(line, "token", found.method.token);
            json_put_count(line, "address", found.address);
            json_put_count(line, "size", found.method.size);
            r2r_method_free(&found.method);
        }
        json_write(stdout, line);
    }
    code_map_close(&map);
    return 0;
}
