// The Linux calls that Swift's Glibc module lacks. Each forwards, and reports failure as -1 and errno.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

typedef struct {
  uint64_t device, inode, mount, size, blocks, node_device;
  int64_t modified_seconds, changed_seconds, born_seconds;
  uint32_t modified_nanoseconds, changed_nanoseconds, born_nanoseconds, mode, links, owner, group;
} linux_status;

typedef struct {
  uint32_t round_trip_microseconds, least_round_trip_microseconds, segments_sent, segments_resent, bytes_unsent;
  uint32_t segments_in_flight, segment_size, peer_window, segments_received;
  uint64_t bytes_acknowledged;
} linux_tcp_info;

typedef struct {
  int64_t token;
  bool readable, writable;
} linux_epoll_event;

#define LINUX_EPOLL_BATCH 64

extern const int linux_o_path, linux_at_empty_path, linux_seek_data, linux_seek_hole;

int linux_statx(int folder, const char *name, int flags, linux_status *status);
int linux_rename_exclusive(int folder, const char *name, int new_folder, const char *new_name);
ssize_t linux_getdents(int folder, void *buffer, size_t size);
bool linux_is_static(void);
int linux_syncfs(int file);
int linux_start_write_back(int file);
int linux_finish_write_back(int file);
ssize_t linux_write_uncached(int file, const void *bytes, size_t count, int64_t offset);
int linux_reserve(int file, int64_t offset, int64_t length);
int linux_punch_hole(int file, int64_t offset, int64_t length);
int linux_lock_byte(int file, int64_t offset, int type, bool wait);
int linux_volume_status(int file, int64_t *type, uint64_t *free_bytes);
int linux_inode_flags(int file, int *flags);
int linux_project(int file, uint32_t *project);
bool linux_is_known_to_lack_attributes(int folder, const char *path, bool follow);
ssize_t linux_list_attributes(int file, const char *path, bool follow, char *names, size_t size);
ssize_t linux_get_attribute(int file, const char *path, bool follow, const char *name, void *value, size_t size);
int linux_set_attribute(int file, const char *path, const char *name, const void *value, size_t size);
int linux_remove_attribute(int file, const char *path, const char *name);
int linux_clone(int file, int source);
int linux_try_read_lease(int file);
int linux_pipe(int *ends);
int linux_set_pipe_size(int pipe, int size);
int linux_eventfd(void);
int linux_epoll_create(void);
int linux_epoll_add(int epoll, int file, bool changes, int64_t token);
int linux_epoll_remove(int epoll, int file);
int linux_epoll_wait(int epoll, linux_epoll_event events[LINUX_EPOLL_BATCH], int milliseconds);
int linux_accept(int listener);
int linux_tcp_status(int socket, linux_tcp_info *status);
int linux_usable_cores(void);
int linux_limit_malloc_arenas(int count);
int linux_set_malloc_padding(int bytes);
int linux_name_thread(const char *name);
ssize_t linux_random(void *buffer, size_t size);
int linux_character_columns(uint32_t character);
bool linux_parse_time(const char *text, const char *format, struct tm *parts);
