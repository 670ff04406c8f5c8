// Moves or writes bytes and does nothing else, to show how fast this machine lets any transfer be.
// `python3 Tools/bench limits` builds and times it. Its TLS checks no certificate: it is only for measuring.

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "usage: limits send    MIB THREADS tcp|tls ADDRESS PORT [FILE]\n"
    "       limits receive MIB THREADS tcp|tls ADDRESS PORT [FILE cached|direct]\n"
    "       limits write   MIB THREADS FILE cached|direct\n"
    "Each thread takes one part of the bytes, and one port from PORT upwards.\n"
    "Without a FILE, the bytes come from one buffer, or go nowhere.";

enum {
  MIB = 1 << 20,
  // Small enough to stay in a core's cache from one copy to the next. Direct writes take a whole MiB.
  PIECE = 256 << 10,
  // How many cached bytes a thread gathers before it starts the disk on them.
  WRITE_BEHIND = 8 * MIB,
  MAX_THREADS = 64,
};

struct part {
  pthread_t thread;
  off_t start, end;
  int socket;
  char *buffer;
};

// Set before the threads start.
static struct part parts[MAX_THREADS];
static int part_count;
static off_t total;
static int file = -1;
static bool direct;
static SSL_CTX *tls;

static void check(bool ok, const char *what) {
  if (ok) return;
  if (!ERR_peek_error()) err(1, "%s", what);
  ERR_print_errors_fp(stderr);
  errx(1, "%s", what);
}

// Arguments

static long number(const char *text, long most) {
  char *rest;
  long value = strtol(text, &rest, 10);
  if (*rest || value < 1 || value > most) errx(2, "'%s' is not a number from 1 to %ld", text, most);
  return value;
}

static bool is_second(const char *text, const char *first, const char *second) {
  if (strcmp(text, first) && strcmp(text, second)) errx(2, "'%s' is neither %s nor %s", text, first, second);
  return !strcmp(text, second);
}

// Parts

static void divide(long mebibytes) {
  total = (off_t)mebibytes * MIB;
  for (int i = 0; i < part_count; i++) {
    parts[i].start = (off_t)mebibytes * i / part_count * MIB;
    parts[i].end = (off_t)mebibytes * (i + 1) / part_count * MIB;
    parts[i].buffer = aligned_alloc(MIB, MIB);
    check(parts[i].buffer, "allocate");
  }
}

static void run_parts(void *(*work)(void *)) {
  for (int i = 0; i < part_count; i++) {
    if (pthread_create(&parts[i].thread, NULL, work, &parts[i])) errx(1, "cannot start a thread");
  }
  for (int i = 0; i < part_count; i++) pthread_join(parts[i].thread, NULL);
}

// Writing

static void create_file(const char *path) {
  file = open(path, O_WRONLY | O_CREAT | O_EXCL | (direct ? O_DIRECT : 0), 0644);
  check(file >= 0, path);
  // Direct writes that lengthen a file would run one at a time.
  if (direct) check(!fallocate(file, 0, 0, total), "fallocate");
}

static int write_size(void) { return direct ? MIB : PIECE; }

static void write_piece(const struct part *part, off_t offset) {
  check(pwrite(file, part->buffer, write_size(), offset) == write_size(), "pwrite");
  off_t end = offset + write_size();
  if (!direct && (end - part->start) % WRITE_BEHIND == 0) {
    check(!sync_file_range(file, end - WRITE_BEHIND, WRITE_BEHIND, SYNC_FILE_RANGE_WRITE), "sync_file_range");
  }
}

static void *write_part(void *argument) {
  struct part *part = argument;
  // Not zeros, which some disks do not store.
  check(RAND_bytes((unsigned char *)part->buffer, MIB) == 1, "random bytes");
  for (off_t offset = part->start; offset < part->end; offset += write_size()) write_piece(part, offset);
  return NULL;
}

// Streams

static void set_up_tls(bool is_server) {
  tls = SSL_CTX_new(TLS_method());
  check(tls && SSL_CTX_set_min_proto_version(tls, TLS1_3_VERSION) &&
            SSL_CTX_set_ciphersuites(tls, "TLS_AES_128_GCM_SHA256") && SSL_CTX_set_num_tickets(tls, 0),
        "set up TLS");
  if (!is_server) return;

  // Many records to one recv. Not for the client, whose buffering BIO would wait for all that is asked of it.
  SSL_CTX_set_read_ahead(tls, 1);
  SSL_CTX_set_default_read_buffer_len(tls, PIECE);

  EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
  X509 *certificate = X509_new();
  check(key && certificate && X509_gmtime_adj(X509_getm_notBefore(certificate), 0) &&
            X509_gmtime_adj(X509_getm_notAfter(certificate), 3600) && X509_set_pubkey(certificate, key) &&
            X509_sign(certificate, key, NULL) && SSL_CTX_use_certificate(tls, certificate) &&
            SSL_CTX_use_PrivateKey(tls, key),
        "make a certificate");
}

static BIO *open_stream(int socket, bool is_client) {
  check(!setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "TCP_NODELAY");
  BIO *wire = BIO_new_socket(socket, BIO_CLOSE);
  check(wire, "open a stream");
  if (!tls) return wire;

  if (is_client) {
    // Many records to one send.
    BIO *gatherer = BIO_new(BIO_f_buffer());
    check(gatherer && BIO_set_write_buffer_size(gatherer, PIECE) == 1, "make a buffer");
    wire = BIO_push(gatherer, wire);
  }
  BIO *cipher = BIO_new_ssl(tls, is_client);
  check(cipher && BIO_do_handshake(BIO_push(cipher, wire)) == 1, "TLS handshake");
  return cipher;
}

static void put(BIO *stream, const char *bytes, int count) {
  for (int done = 0, step; done < count; done += step) {
    step = BIO_write(stream, bytes + done, count - done);
    check(step > 0, "send");
  }
}

static void get(BIO *stream, char *bytes, int count) {
  for (int done = 0, step; done < count; done += step) {
    step = BIO_read(stream, bytes + done, count - done);
    if (!step) errx(1, "the other end closed early");
    check(step > 0, "receive");
  }
}

static void *send_part(void *argument) {
  struct part *part = argument;
  BIO *stream = open_stream(part->socket, true);
  memset(part->buffer, 1, PIECE);
  for (off_t offset = part->start; offset < part->end; offset += PIECE) {
    ssize_t count = file < 0 ? PIECE : pread(file, part->buffer, PIECE, offset);
    check(count >= 0, "pread");
    if (count < PIECE) errx(1, "the file is too short");
    put(stream, part->buffer, PIECE);
  }
  check(BIO_flush(stream) == 1, "send");
  // Waits for the receipt, so that the sender's time includes the last write.
  get(stream, part->buffer, 1);
  return NULL;
}

static void *receive_part(void *argument) {
  struct part *part = argument;
  BIO *stream = open_stream(part->socket, false);
  for (off_t offset = part->start; offset < part->end; offset += write_size()) {
    get(stream, part->buffer, write_size());
    if (file >= 0) write_piece(part, offset);
  }
  put(stream, "!", 1);
  return NULL;
}

// Takes the words tcp|tls, ADDRESS and PORT.
static void connect_parts(char **words, bool is_server) {
  if (is_second(words[0], "tcp", "tls")) set_up_tls(is_server);
  struct sockaddr_in address = {.sin_family = AF_INET};
  if (inet_pton(AF_INET, words[1], &address.sin_addr) != 1) errx(2, "'%s' is not an IPv4 address", words[1]);
  long port = number(words[2], 65536 - part_count);

  for (int i = 0; i < part_count; i++) {
    address.sin_port = htons(port + i);
    int end = parts[i].socket = socket(AF_INET, SOCK_STREAM, 0);
    check(end >= 0, "socket");
    if (is_server) {
      check(!setsockopt(end, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), "SO_REUSEADDR");
      check(!bind(end, (struct sockaddr *)&address, sizeof address) && !listen(end, 1), "listen");
    } else {
      check(!connect(end, (struct sockaddr *)&address, sizeof address), "connect");
    }
  }
  for (int i = 0; is_server && i < part_count; i++) {
    int listener = parts[i].socket;
    parts[i].socket = accept(listener, NULL, NULL);
    check(parts[i].socket >= 0, "accept");
    close(listener);
  }
}

int main(int count, char **words) {
  bool sends = (count == 7 || count == 8) && !strcmp(words[1], "send");
  bool receives = (count == 7 || count == 9) && !strcmp(words[1], "receive");
  bool writes = count == 6 && !strcmp(words[1], "write");
  if (!sends && !receives && !writes) {
    fprintf(stderr, "%s\n", usage);
    return 2;
  }
  part_count = number(words[3], MAX_THREADS);
  divide(number(words[2], 1 << 24));

  if (sends) {
    if (count == 8) check((file = open(words[7], O_RDONLY)) >= 0, words[7]);
    connect_parts(words + 4, false);
    run_parts(send_part);
  } else if (receives) {
    direct = count == 9 && is_second(words[8], "cached", "direct");
    connect_parts(words + 4, true);
    // Only now, so that it counts towards the sender's time.
    if (count == 9) create_file(words[7]);
    run_parts(receive_part);
  } else {
    direct = is_second(words[5], "cached", "direct");
    create_file(words[4]);
    run_parts(write_part);
    check(!fsync(file), "fsync");
  }
  return 0;
}
