// libmicrohttpd, which is loaded only for --web: it brings GnuTLS, and loading that takes milliseconds.

#include <dlfcn.h>
#include <microhttpd.h>
#include <stdbool.h>

#define MICROHTTPD_CALLS(X) \
  X(add_connection) X(add_response_header) X(create_response_from_buffer) X(create_response_from_callback) \
  X(destroy_response) X(get_connection_info) X(get_connection_values) X(http_unescape) \
  X(lookup_connection_value_n) X(queue_response) X(start_daemon)
#define MICROHTTPD_FIELD(name) __typeof__(MHD_##name) *name;
#define MICROHTTPD_FIND(name) && (calls->name = dlsym(library, "MHD_" #name))
typedef struct {
  MICROHTTPD_CALLS(MICROHTTPD_FIELD)
} microhttpd_calls;

/// False if the library is not installed.
static inline bool microhttpd_load(microhttpd_calls *calls) {
  void *library = dlopen("libmicrohttpd.so.12", RTLD_LAZY);
  return library MICROHTTPD_CALLS(MICROHTTPD_FIND);
}

// Typed forms of the variadic calls and macros, which Swift cannot import.

static const uint64_t microhttpd_size_unknown = MHD_SIZE_UNKNOWN;
static const ssize_t microhttpd_end_of_stream = MHD_CONTENT_READER_END_OF_STREAM;
static const ssize_t microhttpd_end_with_error = MHD_CONTENT_READER_END_WITH_ERROR;

// What Swift calls these depends on the library's version, since only later ones mark their enums as closed.
static const enum MHD_Result microhttpd_yes = MHD_YES, microhttpd_no = MHD_NO;
static const enum MHD_ValueKind microhttpd_header = MHD_HEADER_KIND, microhttpd_argument = MHD_GET_ARGUMENT_KIND;
static const enum MHD_RequestTerminationCode microhttpd_answered = MHD_REQUEST_TERMINATED_COMPLETED_OK;
static const enum MHD_ConnectionNotificationCode microhttpd_closed = MHD_CONNECTION_NOTIFY_CLOSED;
static const enum MHD_ResponseMemoryMode microhttpd_copy = MHD_RESPMEM_MUST_COPY;

typedef struct {
  unsigned flags, connections;
  size_t connection_memory, stack;
  void *context;
  MHD_AccessHandlerCallback on_request;
  MHD_RequestCompletedCallback on_completion;
  MHD_NotifyConnectionCallback on_connection;
  size_t (*unescape)(void *context, struct MHD_Connection *connection, char *text);
} microhttpd_settings;

/// Without TLS, the options end before those that are about it.
static inline struct MHD_Daemon *microhttpd_start(const microhttpd_calls *calls, microhttpd_settings s,
                                                  const char *chain, const char *key, const char *priorities) {
  return calls->start_daemon(
      s.flags, 0, NULL, NULL, s.on_request, s.context, MHD_OPTION_CONNECTION_LIMIT, s.connections,
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, s.connection_memory, MHD_OPTION_THREAD_STACK_SIZE, s.stack,
      MHD_OPTION_NOTIFY_COMPLETED, s.on_completion, s.context, MHD_OPTION_NOTIFY_CONNECTION, s.on_connection, s.context,
      MHD_OPTION_UNESCAPE_CALLBACK, s.unescape, s.context,
      s.flags & MHD_USE_TLS ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, chain, MHD_OPTION_HTTPS_MEM_KEY, key,
      MHD_OPTION_HTTPS_PRIORITIES, priorities, MHD_OPTION_END);
}

/// The daemon closes the socket, also if it does not take it.
static inline bool microhttpd_add(const microhttpd_calls *calls, struct MHD_Daemon *daemon, int socket) {
  struct sockaddr_storage address = {0};
  socklen_t length = sizeof address;
  getpeername(socket, (struct sockaddr *)&address, &length);
  return calls->add_connection(daemon, socket, (struct sockaddr *)&address, length) == MHD_YES;
}

static inline int microhttpd_socket(const microhttpd_calls *calls, struct MHD_Connection *connection) {
  return calls->get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}
