import Glibc
import P2PSystem

/// What can be known of the terminal on standard error.
enum Terminal {
  static let isPresent = isatty(STDERR_FILENO) == 1
  static var canRedraw: Bool { isPresent && Machine.environment("TERM") != "dumb" }
  static var usesColour: Bool { Machine.environment("NO_COLOR") == nil }

  /// A job in the background must not draw over the shell's prompt.
  static var isInForeground: Bool { [-1, getpgrp()].contains(tcgetpgrp(STDERR_FILENO)) }

  static var size: (columns: Int, rows: Int) {
    var size = winsize()
    _ = ioctl(STDERR_FILENO, UInt(TIOCGWINSZ), &size)
    return (size.ws_col > 0 ? Int(size.ws_col) : 80, size.ws_row > 0 ? Int(size.ws_row) : 24)
  }

  /// Whether the two outputs lead to one terminal, pipe or file, so that their order matters.
  static var outputsAreJoined: Bool {
    var (output, error) = (stat(), stat())
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &error) == 0
      && (output.st_dev, output.st_ino) == (error.st_dev, error.st_ino)
      && fcntl(STDERR_FILENO, F_GETFL) & O_ACCMODE != O_RDONLY
  }
}
