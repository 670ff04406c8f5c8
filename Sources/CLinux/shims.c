#define _GNU_SOURCE
#include "CLinux.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/tcp.h>
#include <malloc.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <wchar.h>

const int linux_o_path = O_PATH, linux_at_empty_path = AT_EMPTY_PATH,
          linux_seek_data = SEEK_DATA, linux_seek_hole = SEEK_HOLE;

int linux_statx(int folder, const char *name, int flags, linux_status *status) {
  struct statx s = {0};
  int result = statx(folder, name, flags, STATX_BASIC_STATS | STATX_MNT_ID | STATX_BTIME, &s);
  struct statx_timestamp born = s.stx_mask & STATX_BTIME ? s.stx_btime : s.stx_ctime;
  *status = (linux_status){
      makedev(s.stx_dev_major, s.stx_dev_minor), s.stx_ino, s.stx_mnt_id, s.stx_size, s.stx_blocks,
      makedev(s.stx_rdev_major, s.stx_rdev_minor), s.stx_mtime.tv_sec, s.stx_ctime.tv_sec, born.tv_sec,
      s.stx_mtime.tv_nsec, s.stx_ctime.tv_nsec, born.tv_nsec, s.stx_mode, s.stx_nlink, s.stx_uid, s.stx_gid};
  return result;
}

int linux_rename_exclusive(int folder, const char *name, int new_folder, const char *new_name) {
  return renameat2(folder, name, new_folder, new_name, RENAME_NOREPLACE);
}

ssize_t linux_getdents(int folder, void *buffer, size_t size) { return getdents64(folder, buffer, size); }

int linux_syncfs(int file) { return syncfs(file); }

int linux_start_write_back(int file) { return sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE); }

int linux_finish_write_back(int file) {
  return sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
}

#ifndef RWF_DONTCACHE
#define RWF_DONTCACHE 0x80
#endif

ssize_t linux_write_uncached(int file, const void *bytes, size_t count, int64_t offset) {
  return pwritev2(file, &(struct iovec){(void *)bytes, count}, 1, offset, RWF_DONTCACHE);
}

int linux_reserve(int file, int64_t offset, int64_t length) {
  return fallocate(file, FALLOC_FL_KEEP_SIZE, offset, length);
}

int linux_punch_hole(int file, int64_t offset, int64_t length) {
  return fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length);
}

int linux_lock_byte(int file, int64_t offset, int type, bool wait) {
  struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
  return fcntl(file, wait ? F_OFD_SETLKW : F_OFD_SETLK, &lock);
}

int linux_volume_status(int file, int64_t *type, uint64_t *free_bytes) {
  struct statfs s = {0};
  int result = fstatfs(file, &s);
  *type = s.f_type;
  // Root may use the reserve, and a volume without a size has no limit.
  *free_bytes = s.f_blocks ? (uint64_t)(geteuid() ? s.f_bavail : s.f_bfree) * s.f_frsize : UINT64_MAX;
  return result;
}

int linux_inode_flags(int file, int *flags) { return ioctl(file, FS_IOC_GETFLAGS, flags); }

int linux_project(int file, uint32_t *project) {
  struct fsxattr a = {0};
  int result = ioctl(file, FS_IOC_FSGETXATTR, &a);
  *project = a.fsx_projid;
  return result;
}

// listxattrat, which Linux has from 6.13 on. The C library does not know it yet.
bool linux_is_known_to_lack_attributes(int folder, const char *path, bool follow) {
  return syscall(465, folder, path, follow ? 0 : AT_SYMLINK_NOFOLLOW, NULL, (size_t)0) == 0;
}

// Each of these four is about `path`, or about `file` if there is no path.
ssize_t linux_list_attributes(int file, const char *path, bool follow, char *names, size_t size) {
  return path ? (follow ? listxattr : llistxattr)(path, names, size) : flistxattr(file, names, size);
}

ssize_t linux_get_attribute(int file, const char *path, bool follow, const char *name, void *value, size_t size) {
  return path ? (follow ? getxattr : lgetxattr)(path, name, value, size) : fgetxattr(file, name, value, size);
}

int linux_set_attribute(int file, const char *path, const char *name, const void *value, size_t size) {
  return path ? lsetxattr(path, name, value, size, 0) : fsetxattr(file, name, value, size, 0);
}

int linux_remove_attribute(int file, const char *path, const char *name) {
  return path ? lremovexattr(path, name) : fremovexattr(file, name);
}

int linux_clone(int file, int source) { return ioctl(file, FICLONE, source); }

// A file that is open for writing takes none. An open in between is signalled, by SIGURG, which is ignored by default.
int linux_try_read_lease(int file) {
  if (fcntl(file, F_SETSIG, SIGURG) != 0 || fcntl(file, F_SETLEASE, F_RDLCK) != 0) return -1;
  return fcntl(file, F_SETLEASE, F_UNLCK);
}

int linux_pipe(int *ends) { return pipe2(ends, O_CLOEXEC); }

int linux_set_pipe_size(int pipe, int size) { return fcntl(pipe, F_SETPIPE_SZ, size); }

int linux_eventfd(void) { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }

int linux_epoll_create(void) { return epoll_create1(EPOLL_CLOEXEC); }

int linux_epoll_add(int epoll, int file, bool changes, int64_t token) {
  struct epoll_event event = {.events = changes ? EPOLLIN | EPOLLOUT | EPOLLET : EPOLLIN, .data.u64 = token};
  return epoll_ctl(epoll, EPOLL_CTL_ADD, file, &event);
}

int linux_epoll_remove(int epoll, int file) { return epoll_ctl(epoll, EPOLL_CTL_DEL, file, NULL); }

int linux_epoll_wait(int epoll, linux_epoll_event events[LINUX_EPOLL_BATCH], int milliseconds) {
  struct epoll_event ready[LINUX_EPOLL_BATCH];
  int count = epoll_wait(epoll, ready, LINUX_EPOLL_BATCH, milliseconds);
  for (int i = 0; i < count; i++) {
    events[i] = (linux_epoll_event){ready[i].data.u64, ready[i].events & ~EPOLLOUT, ready[i].events & ~EPOLLIN};
  }
  return count;
}

int linux_accept(int listener) {
  return accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

int linux_tcp_status(int socket, linux_tcp_info *status) {
  struct tcp_info i = {0};
  socklen_t length = sizeof i;
  int result = getsockopt(socket, IPPROTO_TCP, TCP_INFO, &i, &length);
  *status = (linux_tcp_info){i.tcpi_rtt, i.tcpi_min_rtt, i.tcpi_segs_out, i.tcpi_total_retrans, i.tcpi_notsent_bytes,
                             i.tcpi_unacked, i.tcpi_snd_mss, i.tcpi_snd_wnd, i.tcpi_segs_in, i.tcpi_bytes_acked};
  return result;
}

int linux_usable_cores(void) {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) ? -1 : CPU_COUNT(&cores);
}

int linux_limit_malloc_arenas(int count) { return mallopt(M_ARENA_MAX, count); }

int linux_set_malloc_padding(int bytes) { return mallopt(M_TOP_PAD, bytes); }

int linux_name_thread(const char *name) { return pthread_setname_np(pthread_self(), name); }

ssize_t linux_random(void *buffer, size_t size) { return getrandom(buffer, size, 0); }
int linux_character_columns(uint32_t character) { return wcwidth((wchar_t)character); }

bool linux_parse_time(const char *text, const char *format, struct tm *parts) {
  const char *rest = strptime(text, format, parts);
  return rest && !*rest;
}

// Only a program that has libraries is started by a loader.
bool linux_is_static(void) { return getauxval(AT_BASE) == 0; }
