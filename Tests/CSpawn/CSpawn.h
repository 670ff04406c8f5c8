// What glibc declares only under _GNU_SOURCE, which Swift's Glibc module is built without.
#include <spawn.h>

static const short posix_spawn_setsid = 0x80;

int pipe2(int descriptors[2], int flags);
int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t *actions, const char *path);
int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions, int first);
